"""A book of a few tiny pages, with the real settings and extensions."""

import os
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import lxml.html
import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from samples import ROOT


@dataclass
class Build:
    status: int
    ran: set[str]
    log: str


class SmallBook:
    def __init__(self, root, *chapters):
        self.root, self.site = root, root / "_build" / "html"
        self.environment = dict(os.environ)
        shutil.copytree(ROOT / "book" / "_ext", root / "book" / "_ext")
        for name in ("_config.yml", "book/_toc.yml", "book/references.bib"):
            shutil.copy(ROOT / name, root / name)
        self.list_chapters(*chapters)

    def list_chapters(self, *chapters):
        files = "".join(f"- file: {name}\n" for name in chapters)
        self.write("_toc.yml", f"format: jb-book\nroot: index\nchapters:\n{files}")

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")

    def page(self, name, prose, code=None):
        cells = [new_markdown_cell(f"# {name}\n\n{prose}")]
        if code:
            cells.insert(0, new_code_cell(code, outputs=[new_output("stream", text="old output")]))
        self.notebook(name, cells)

    def notebook(self, name, cells):
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        self.write(
            f"book/{name}.ipynb", nbformat.writes(new_notebook(cells=cells, metadata=kernel))
        )

    def start(self, *options):
        return subprocess.Popen(
            [Path(sys.executable).with_name("jupyter-book"), "build", "book", *options],
            cwd=self.root,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            # A shell's background job ignores Ctrl-C, and its children would too.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def attempt(self, *options):
        with self.start(*options) as process:
            log = process.communicate()[0]
        return Build(process.returncode, set(re.findall(r"Ran (\w+) in", log)), log)

    def build(self, *options):
        """Build successfully, and return the pages that ran."""
        done = self.attempt(*options)
        assert done.status == 0, done.log
        return done.ran

    def text(self, page, builder="html"):
        path = self.site.with_name(builder) / f"{page}.html"
        return lxml.html.fromstring(path.read_bytes()).xpath("//article")[0].text_content()

    def download(self, page):
        return nbformat.read(self.site / "_sources" / f"{page}.ipynb", 4)
