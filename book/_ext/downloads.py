"""Offer each table as CSV, each figure as SVG and each page as an executed notebook."""

import json
import shutil
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx


def link_figures(app: Sphinx, doctree: nodes.document) -> None:
    for figure in list(doctree.findall(nodes.figure)):
        for name in figure["names"]:
            link = (
                f'<p class="download"><a href="downloads/{name}.svg" download>Download SVG</a></p>'
            )
            figure.parent.insert(
                figure.parent.index(figure) + 1, nodes.raw("", link, format="html")
            )


def write_files(app: Sphinx, error: Exception | None) -> None:
    site = Path(app.outdir)
    if error or app.builder.name != "html":
        return
    folder = site / "downloads"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for page in app.env.found_docs:
        executed = site.parent / "jupyter_execute" / f"{page}.ipynb"
        if not executed.exists():
            continue
        shutil.copyfile(executed, site / "_sources" / executed.name)
        for cell in json.loads(executed.read_bytes())["cells"]:
            settings = cell["metadata"].get("mystnb", {})
            figure = settings.get("figure", {}).get("name") or cell["metadata"].get("download")
            for output in cell.get("outputs", []):
                offered, svg = (
                    output.get("metadata", {}),
                    output.get("data", {}).get("image/svg+xml"),
                )
                if name := offered.get("download"):
                    # Excel needs the byte-order mark to read a CSV as UTF-8.
                    encoding = "utf-8-sig" if name.endswith(".csv") else "utf-8"
                    (folder / name).write_bytes(offered["content"].encode(encoding))
                if figure and svg:
                    (folder / f"{figure}.svg").write_bytes("".join(svg).encode())


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", link_figures)
    app.connect("build-finished", write_files)
