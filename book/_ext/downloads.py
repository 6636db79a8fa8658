"""Offer each table as CSV, each figure as SVG and each page as an executed notebook."""

import json
import shutil
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx


def figure_name(cell_metadata: dict[str, Any]) -> str | None:
    """A numbered figure's name, or the `download` name given to an unnumbered one."""
    name = cell_metadata.get("mystnb", {}).get("figure", {}).get("name")
    return name or cell_metadata.get("download") or None


def link_figures(app: Sphinx, doctree: nodes.document) -> None:
    for cell in doctree.findall(nodes.container):
        if name := figure_name(cell.get("cell_metadata", {})):
            link = f'<a href="downloads/{name}.svg" download>Download SVG</a>'
            cell.append(nodes.raw("", f'<p class="download">{link}</p>', format="html"))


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
            figure = figure_name(cell["metadata"])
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
