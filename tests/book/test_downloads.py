"""Notebooks read properly and run, in JupyterLab and downloaded into another folder."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_markdown_cell
from playwright.sync_api import expect
from samples import ROOT
from small_book import SmallBook

SOURCES = ROOT / "_build" / "html" / "_sources"
PAGES = sorted(path.stem for path in (ROOT / "book").glob("*.ipynb"))
# Between them these use the book's package, its HTML, the data and the command.
RUN_IN_FULL = ["index", "results", "simulation", "try_your_own_learner", "your_own_predictions"]

SET_UP = """import matplotlib.pyplot as plt
import pandas as pd
from myst_nb import glue
from recal.display.page import download, table, use_book_style

use_book_style()
glue('share', '12%', display=False)
count, name = 6 * 7, 'a*b*'"""
CAPTION = "A line that rises"
FRONT = """# Front

(start)=
## Start

A share of {glue:text}`result.ipynb::share:` ({numref}`line`, {numref}`counts`), as
{cite:t}`singh2026` says. See [the result](result.ipynb), [above](#start) and
[the web](https://example.org). Type `` {eval}`x` `` for a value.

::::{grid} 1 1 3 3
:gutter: 2

:::{grid-item-card} Read on
:link: result
:link-type: doc
It is {eval}`1 + 1` pages.
:::
::::

```{div} aside
Or {eval}`1 + 2`.
```

```text
(kept)=
```"""


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    book = SmallBook(tmp_path_factory.mktemp("book"), "result", "references")
    book.write("book/references.md", "# References\n\n```{bibliography}\n```")
    book.notebook("index", [new_markdown_cell(FRONT)])
    figure = {"mystnb": {"figure": {"name": "line", "caption": CAPTION}}}
    cells = [
        new_markdown_cell("# The result"),
        new_code_cell(SET_UP),
        new_markdown_cell("We count {eval}`count` of {eval}`name`, [as promised](#start)."),
        new_code_cell("plt.plot([0, 1])\nplt.show()", metadata=figure),
        new_code_cell("count += 1\ntable(pd.DataFrame({'n': [count]}), 'counts', 'Counted.')"),
        new_code_cell("download('text', 'file.txt', 'Download this')"),
        new_markdown_cell("Now it is {eval}`count`."),
    ]
    book.notebook("result", cells)
    book.build()
    return book


def prose(notebook):
    return "\n\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


def shown(notebook):
    """The kinds of output that a reader sees, in order."""
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    kinds = ("image/svg+xml", "text/html")
    return [kind for output in outputs for kind in kinds if output.get("data", {}).get(kind)]


def run(notebook, folder):
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    return notebook


@pytest.mark.release
def test_a_download_holds_its_numbers_and_captions(book):
    notebook = book.download("result")
    nbformat.validate(notebook)
    title, note, _, counted, _, caption, number, table, link, later = notebook.cells
    assert title.source == "# The result"
    assert "those of the book's build" in note.source
    assert counted.source == r"We count 42 of a\*b\*, as promised (see “Front” in the book)."
    assert later.source == "Now it is 43."
    assert caption.source == f"**Figure 1.** {CAPTION}"
    assert number.source == "**Table 1**"
    assert set(table.outputs[0].data) == {"text/html", "text/plain"}
    assert link.outputs == []
    assert book.text("result").count(CAPTION) == 1


def test_a_download_needs_no_other_page(book):
    text = " ".join(prose(book.download("index")).split())
    assert "A share of 12% (Figure 1, Table 1), as Singh [2026] says." in text
    assert "the result (see “The result” in the book), above and [the web](https:" in text
    assert "Type `` {eval}`x` `` for a value. **Read on** It is 2 pages. Or 3. ```text" in text
    assert re.findall(r"\(\w+\)=", text) == ["(kept)="]
    assert "## References - Singh, Karanvir." in text


@pytest.mark.release
def test_a_download_runs_in_another_folder(book, tmp_path):
    assert shown(run(book.download("result"), tmp_path)) == ["image/svg+xml", "text/html"]


@pytest.mark.release
def test_the_button_saves_the_notebook_from_a_site_on_disk(book, browser):
    page = browser.new_page()
    page.goto((book.site / "result.html").as_uri())
    page.get_by_label("Download this page").click()
    with page.expect_download() as saving:
        page.locator(".btn-download-source-button").click()
    assert saving.value.suggested_filename == "result.ipynb"
    assert nbformat.read(saving.value.path(), 4) == book.download("result")


@pytest.fixture
def lab(tmp_path):
    """The address of a JupyterLab that serves `tmp_path`, with none of the user's settings."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    options = f"""--ip=127.0.0.1 --port={port} --no-browser --allow-root --expose-app-in-browser
        --IdentityProvider.token=test --LabApp.extension_manager=readonly"""
    command = [sys.executable, "-m", "jupyterlab", *options.split()]
    environment = {**os.environ, "HOME": str(tmp_path)}
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            while True:
                assert server.poll() is None
                with socket.socket() as caller:
                    if caller.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/lab"
        finally:
            server.terminate()


@pytest.mark.release
@pytest.mark.parametrize("folder", ["book", "_build/html/_sources"], ids=["source", "download"])
def test_jupyterlab_shows_the_numbers_and_one_caption(book, browser, lab, tmp_path, folder):
    shutil.copy(book.root / folder / "result.ipynb", tmp_path)
    page = browser.new_page(viewport={"width": 1200, "height": 2400})
    page.goto(f"{lab}/tree/result.ipynb?token=test")
    page.get_by_text("| Idle").wait_for(timeout=120_000)
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")
    expect(page.get_by_text("Now it is 43.").filter(visible=True)).to_have_count(1)
    expect(page.get_by_text(CAPTION).filter(visible=True)).to_have_count(1)
    page.close()


@pytest.mark.release
def test_the_learner_page_in_jupyterlab_has_captions_and_no_red_box(browser, lab, tmp_path):
    notebook = nbformat.read(ROOT / "book" / "try_your_own_learner.ipynb", 4)
    for cell in notebook.cells:
        cell.source = cell.source.replace("raw=raw", "raw=raw, progress=True")
    nbformat.write(notebook, tmp_path / "mine.ipynb")
    page = browser.new_page(viewport={"width": 1200, "height": 9000})
    page.goto(f"{lab}/tree/mine.ipynb?token=test")
    page.get_by_text("| Idle").wait_for(timeout=120_000)
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")
    expect(page.get_by_text("Figure your_").filter(visible=True)).to_have_count(1)
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
    page.close()


@pytest.mark.release
@pytest.mark.parametrize("name", PAGES)
def test_no_markup_of_the_book_is_left_in_a_download(name):
    notebook = nbformat.read(SOURCES / f"{name}.ipynb", 4)
    nbformat.validate(notebook)
    markup = r"\{[a-z:-]+\}`|^:::|^```\{|^\(\S+\)=|\]\((?!https?:)|`COMMIT`"
    assert re.findall(markup, prose(notebook), re.MULTILINE) == []
    cells = nbformat.read(ROOT / "book" / f"{name}.ipynb", 4).cells
    figures = sum("figure" in cell.metadata.get("mystnb", {}) for cell in cells)
    assert (
        len(re.findall(r"^\*\*Figure [SM]?\d+\.\*\* \S", prose(notebook), re.MULTILINE)) == figures
    )


@pytest.mark.release
@pytest.mark.parametrize("name", RUN_IN_FULL)
def test_a_page_of_the_book_runs_in_another_folder(name, tmp_path):
    notebook = nbformat.read(SOURCES / f"{name}.ipynb", 4)
    built = shown(notebook)
    assert built
    assert shown(run(notebook, tmp_path)) == built


@pytest.mark.release
def test_every_download_finds_its_imports_in_another_folder(tmp_path):
    """Running them all in full would take as long as the build."""
    imports = {
        statement[0]
        for name in PAGES
        for cell in nbformat.read(SOURCES / f"{name}.ipynb", 4).cells
        if cell.cell_type == "code"
        for statement in re.finditer(r"^(from \S+ )?import (\([^)]*\)|.*)", cell.source, re.M)
    }
    assert any("paper" in statement for statement in imports)
    subprocess.run([sys.executable, "-c", "\n".join(imports)], cwd=tmp_path, check=True)
