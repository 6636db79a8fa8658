"""The real settings and extensions, on a book of two tiny pages."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from samples import ROOT

GLUE = "from myst_nb import glue\nglue('value', open('../data/value').read(), display=False)"


def write_page(root, name, prose, code):
    saved = new_output("stream", text="stale output")
    cells = [new_code_cell(code, outputs=[saved]), new_markdown_cell(f"# {name}\n\n{prose}")]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(new_notebook(cells=cells, metadata=kernel), root / "book" / f"{name}.ipynb")


def build(root):
    command = [Path(sys.executable).with_name("jupyter-book"), "build", "book"]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    executed = set(re.findall(r"(\w+)\.ipynb: Executed", done.stdout))
    return done.returncode, executed, done.stdout + done.stderr


@pytest.fixture
def root(tmp_path):
    shutil.copytree(ROOT / "book" / "_ext", tmp_path / "book" / "_ext")
    for name in ("_config.yml", "book/_toc.yml", "book/references.bib"):
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / "_toc.yml").write_text("format: jb-book\nroot: index\nchapters:\n- file: result\n")
    for folder in ("data", "recal"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "value").write_text("first")
    write_page(tmp_path, "index", "It is {glue:text}`result.ipynb::value:`.", "pass")
    write_page(tmp_path, "result", "Two is {eval}`1 + 1`.", GLUE)
    return tmp_path


def test_only_what_an_edit_affects_runs_again(root):
    assert build(root)[:2] == (0, {"index", "result"})
    write_page(root, "result", "{numref}`typo`", GLUE)
    assert build(root)[:2] == (1, {"result"})
    write_page(root, "result", "Edited.", GLUE.replace(".read()", ".read().upper()"))
    assert build(root)[:2] == (0, {"result"})
    front = (root / "_build" / "html" / "index.html").read_text(encoding="utf-8")
    assert "FIRST" in front
    assert "stale output" not in front
    for folder in ("data", "recal"):
        (root / folder / "value").write_text("second")
        assert build(root)[:2] == (0, {"index", "result"})


@pytest.mark.parametrize(
    ("prose", "code", "cause"),
    [
        ("", "1 / 0", "ZeroDivisionError"),
        ("{numref}`absent`", GLUE, "absent"),
        ("{eval}`absent`", GLUE, "absent"),
        ("{cite:p}`absent`", GLUE, "absent"),
    ],
)
def test_a_fault_fails_the_build(root, prose, code, cause):
    write_page(root, "result", prose, code)
    status, _, log = build(root)
    assert status != 0
    assert cause in log
