"""The Results page follows the learner on its marked line."""

import re
import threading
from functools import partial
from types import SimpleNamespace

import document
import lxml.html
import nbformat
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from samples import ROOT
from scipy.special import expit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from small_book import SmallBook

import recal
from paper import chosen, protocol
from paper.reliability_figure import Reliability, rate_errors
from recal.display import captions
from recal.display.exhibits import table

AWKWARD = "*a* <b>$f$ [c](d)"


def logistic(X, y):
    """Not ours. Its risks lie between 0.4 and 0.6."""
    return lambda new: 0.4 + 0.2 * expit((new[:, 1] - X[:, 1].mean()) / (1 + X[:, 1].std()))


def _private(X, y):
    return logistic(X, y)


@pytest.fixture
def stub_grids(monkeypatch):
    monkeypatch.setattr(protocol, "grids", lambda: {"logistic": "sound", "naive_bayes": "poor"})


@pytest.mark.parametrize(
    ("learner", "name"),
    [
        ("naive_bayes", "naive Bayes"),
        (make_pipeline(StandardScaler(), GaussianNB()), "GaussianNB"),
        (logistic, "logistic()"),
        (partial(logistic), "logistic()"),
        (_private, "private()"),
        (lambda X, y: None, "user-defined"),
    ],
)
def test_a_learner_has_a_name(learner, name):
    assert chosen.name_of(learner) == name


def test_the_papers_learner_keeps_its_words_and_has_no_notice(stub_grids):
    page = chosen.Chosen("logistic")
    assert page.grid == "sound"
    assert page.if_logistic("harm", "change") == "harm"
    assert page.notice() is None


def test_naive_bayes_is_not_set_beside_itself(stub_grids):
    page = chosen.Chosen("naive_bayes")
    assert page.grid == "poor"
    assert list(page.contrast) == ["logistic", "naive_bayes"]
    assert page.others == "the logistic model"
    assert page.if_logistic("harm") == ""


def test_the_notice_names_the_learner_and_its_training_sizes(stub_grids):
    notice = chosen.Chosen("naive_bayes").notice()
    for form in (notice.html, notice.myst):
        assert "This page shows the naive Bayes model" in form
        assert "trained on 90 to 230 patients" in form


def test_every_run_follows_a_function_that_cannot_be_sent_to_workers(stub_grids, monkeypatch):
    lock = threading.Lock()

    def locked(X, y):
        with lock:
            return logistic(X, y)

    monkeypatch.setattr(chosen, "worker_count", lambda: 2)
    page = chosen.Chosen(locked)
    assert list(page.contrast) == ["logistic", "naive_bayes", "locked()"]
    pima = page.grid.query("cohort == 'pima' and n_cal == 25 and map == 'none'")
    errors = (page.reliability.risks["none"] - page.reliability.y) ** 2
    assert pima["brier"].tolist() == pytest.approx(errors.mean(axis=1))


def test_the_histogram_keeps_empty_bins_in_their_places():
    curves, spread = Figure().subplots(1, 2)
    Reliability(logistic, "pima", 25).draw(curves, spread)
    assert np.flatnonzero(spread.containers[0].datavalues).tolist() == [4, 5]


def test_a_resample_that_misses_a_bin_is_left_out_of_its_error():
    p = np.array([[0.15], [0.15], [0.95]])
    y = np.array([[0.0], [1.0], [1.0]])
    resamples = np.array([[0, 0], [1, 1], [2, 2]])
    assert rate_errors(y, p, resamples).tolist() == [0.5, 0]


def test_a_tables_caption_is_markup_unless_it_says_otherwise():
    frame = pd.DataFrame({"n": [1]})
    assert table(frame, "t", "*a*").myst.startswith(":::{table} *a*\n")
    assert table(frame, "t", "*a*", markup=False).myst.startswith(":::{table} \\*a\\*\n")


def test_jupyterlab_fills_in_a_figures_caption_as_text(monkeypatch):
    shown = []
    metadata = {"mystnb": {"figure": {"caption": "The {eval}`name` model."}}}
    shell = SimpleNamespace(
        kernel=SimpleNamespace(get_parent=lambda: {"metadata": metadata}),
        display_pub=SimpleNamespace(publish=shown.append),
        ev={"name": "*a*"}.get,
    )
    monkeypatch.setattr("IPython.get_ipython", lambda: shell)
    captions._show_caption(SimpleNamespace(success=True))
    assert shown == [{"text/markdown": "**Figure.** The \\*a\\* model."}]


@pytest.mark.release
def test_the_site_the_download_and_the_print_follow_the_marked_line(tmp_path):
    book = SmallBook(tmp_path, "results", "try_your_own_learner", "references")
    for name in ("index", "try_your_own_learner", "references"):
        book.page(name, "Nothing.")
    elsewhere = (
        "(every-repeat)=\n## Repeats\n\n```{table} T\n:name: each_cohort\n\n|a|\n|-|\n|1|\n```"
    )
    book.page("references", elsewhere)
    notebook = nbformat.read(ROOT / "book" / "results.ipynb", 4)
    (line,) = (cell for cell in notebook.cells if "learner" in cell.metadata.get("tags", []))
    line.source = (
        "import numpy as np\n"
        "learner = lambda X, y: lambda new: np.where(new[:, 1] > X[:, 1].mean(), 0.55, 0.25)\n"
        f"learner.__name__ = {AWKWARD!r}"
    )
    book.write("book/results.ipynb", nbformat.writes(notebook))
    book.build()

    page = lxml.html.fromstring((book.site / "results.html").read_bytes())
    texts = [one.text_content() for one in page.xpath("//caption | //figcaption")]
    texts += page.xpath("//figure//img/@alt")
    assert [f"{AWKWARD}() model" in text for text in texts] == [True] * 12
    assert "learner.__name__" in book.text("results")

    printed = document.body(book.site, ["results"]).text_content()
    assert f"This page shows the {AWKWARD}() model" in printed
    assert re.findall(r"learner\.__name__|change the line below", printed) == []

    cells = book.download("results").cells
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert r"**Figure 3.** The \*a\* \<b>\$f\$ [c]\(d)() model on Pima" in prose
    conclusions = r"do harm|gets worse|fades|bad luck|as predicted|needs repair|prediction holds"
    for text in (printed, prose):
        assert re.findall(conclusions + r"|\{eval\}", text) == []

    means = pd.read_csv(book.site / "downloads" / "table5.csv", index_col="Cohort")["ECE alone"]
    defined = {}
    exec(line.source, defined)
    pima = recal.run_grid(defined["learner"], ["pima"], [25]).query("map == 'none'")
    assert means["Pima"] == pytest.approx(pima["ece"].mean())
