import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient
from samples import ROOT
from sklearn.neighbors import KNeighborsClassifier

import recal

BOOK = ROOT / "book"


@pytest.mark.parametrize("path", sorted(BOOK.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_stored_without_outputs_and_listed(path):
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") or "sys.path" in cell.source for cell in notebook.cells)
    assert path.stem in (ROOT / "_toc.yml").read_text().split()


def run_learner_page(folder, **edits):
    notebook = nbformat.read(BOOK / "try_your_own_learner.ipynb", 4)
    for tag, source in edits.items():
        (cell,) = (cell for cell in notebook.cells if tag in cell.metadata.get("tags", []))
        cell.source = source
    notebook.cells.append(nbformat.v4.new_code_cell("results[name].to_pickle('results.pickle')"))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.output_type == "stream"] == []
    assert sum("image/svg+xml" in output.data for output in outputs) == 3
    assert sum("<table" in output.data.get("text/html", "") for output in outputs) == 3
    return pd.read_pickle(folder / "results.pickle")


def test_the_learner_page_with_another_estimator(tmp_path):

    edit = (
        "from sklearn.neighbors import KNeighborsClassifier\n"
        "learner, name, repeats, jobs = KNeighborsClassifier(9), 'k$_$NN <b>', 3, 1"
    )
    shown = run_learner_page(tmp_path, learner=edit).query("map != 'anchored'")
    expected = recal.run_grid(KNeighborsClassifier(9), repeats=3)
    assert shown["ece"].tolist() == pytest.approx(expected["ece"].tolist())


def test_the_learner_page_with_a_function_on_workers_and_a_small_csv(tmp_path):
    rows = pd.read_csv(ROOT / "data" / "paper" / "haberman.csv").rename(columns={"y": "died"})
    rows.to_csv(tmp_path / "mine.csv", sep=";", index=False)
    results = run_learner_page(
        tmp_path,
        learner="def learner(X, y):\n    return lambda new: [y.mean()] * len(new)\n"
        "name, repeats, jobs = 'Prevalence', 4, 2",
        cohorts="cohorts = [recal.load_cohort('mine.csv', outcome='died')]",
    )
    assert set(zip(results["cohort"], results["n_cal"], strict=True)) == {
        ("mine", n) for n in (25, 50, 100)
    }
