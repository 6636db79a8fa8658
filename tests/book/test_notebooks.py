import re

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient
from samples import ROOT, patients

import recal

BOOK = ROOT / "book"


@pytest.mark.parametrize("path", sorted(BOOK.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_stored_without_outputs_and_listed(path):
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") or "sys.path" in cell.source for cell in notebook.cells)
    assert path.stem in (ROOT / "_toc.yml").read_text().split()


def run_page(path, folder, last="", **edits):
    """Run a notebook in `folder`, with the cells of the given tags replaced; return its outputs."""
    notebook = nbformat.read(path, 4)
    for tag, source in edits.items():
        (cell,) = (cell for cell in notebook.cells if tag in cell.metadata.get("tags", []))
        cell.source = source
    notebook.cells.append(nbformat.v4.new_code_cell(last))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def shown(outputs, kind):
    return [output.data[kind] for output in outputs if kind in output.get("data", {})]


def test_a_notebook_defines_no_function_of_its_own():
    for path in BOOK.glob("*.ipynb"):
        code = "\n".join(c.source for c in nbformat.read(path, 4).cells if c.cell_type == "code")
        assert not re.search(r"^\s*(def|class) ", code, re.MULTILINE), path.name


@pytest.mark.release
def test_the_learner_page_with_a_named_pipeline_on_workers_and_a_rare_outcome(tmp_path):
    patients(8000, intercept=-5.3).to_csv(tmp_path / "mine.csv", sep=";", index=False)
    learner = """
import recal
from sklearn.compose import make_column_transformer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
columns = make_column_transformer((OneHotEncoder(), ["sex", "stage"]), ("passthrough", ["age"]))
learners, raw = {"k$_$NB <b>": make_pipeline(columns, GaussianNB())}, True
"""
    cohorts = "cohorts, sizes, repeats, jobs = 'mine.csv', None, 3, 2"
    outputs = run_page(
        BOOK / "try_your_own_learner.ipynb", tmp_path, learner=learner, cohorts=cohorts
    )
    assert [output.text for output in outputs if output.output_type == "stream"] == []
    answer, *tables = shown(outputs, "text/html")
    assert "k$_$NB &lt;b&gt;, on mine: for a model trained on all 8,000 patients" in answer
    assert "never redrawn" in answer
    assert (len(tables), len(shown(outputs, "image/svg+xml"))) == (1, 1)


def test_the_learner_pages_code_fits_its_box_on_the_site():
    cells = nbformat.read(BOOK / "try_your_own_learner.ipynb", 4).cells
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    assert max(map(len, code.splitlines())) <= 76


def test_the_learner_page_uses_only_public_names():
    source = (BOOK / "try_your_own_learner.ipynb").read_text("utf-8")
    assert "from recal" not in source
    assert set(re.findall(r"recal\.(\w+)", source)) <= set(recal.__all__)


@pytest.mark.release
@pytest.mark.parametrize("name", ["my file.csv", "my file.dta"])
def test_the_predictions_page_takes_a_readers_file_and_keeps_its_outputs(tmp_path, name):
    rows = pd.read_csv(ROOT / "data" / "example" / "gbsg.csv").rename(columns={"risk": "mine"})
    rows.to_csv(tmp_path / "my file.csv", index=False)
    rows.to_stata(tmp_path / "my file.dta", write_index=False)
    cell = (
        f"file, folder = {name!r}, Path('out')\n"
        "options = '--prediction mine --time years --horizon 5'"
    )
    outputs = run_page(BOOK / "your_own_predictions.ipynb", tmp_path, file=cell)
    assert "686 patients" in "".join(output.get("text", "") for output in outputs)
    assert "Aalen" in shown(outputs, "text/html")[0]
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "report.html",
        "map.json",
        "updated.csv",
    }


def test_every_public_name_has_an_example_and_a_place_in_the_reference():
    reference = (BOOK / "api.md").read_text("utf-8").split()
    for name in recal.__all__:
        assert ">>>" in getattr(recal, name).__doc__, name
        assert f"recal.{name}" in reference
