"""Offer each table as CSV, each figure as SVG and each page as an executed notebook."""

import json
import posixpath
import shutil
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from docutils import nodes
from live_paper import commit
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from standalone import standalone
from wording import PAGES

LOAD = "document.head.append(Object.assign(document.createElement('script'), {src: '%s.js'}))"
SAVE = """Object.assign(document.createElement("a"), {
  download: %(name)s,
  href: URL.createObjectURL(new Blob([%(text)s], {type: "application/x-ipynb+json"})),
}).click();
"""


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
        write_notebook(app, page, executed)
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


def write_notebook(app: Sphinx, page: str, executed: Path) -> None:
    notebook = standalone(
        json.loads(executed.read_bytes()),
        PAGES[page],
        app.config.html_title,
        partial(chapter_of, app.env, page),
    )
    text = json.dumps(notebook, indent=1, ensure_ascii=False).replace("`COMMIT`", f"`{commit()}`")
    script = SAVE % {"text": json.dumps(text), "name": json.dumps(executed.name)}
    for suffix, content in ((".ipynb", text), (".ipynb.js", script)):
        Path(app.outdir, "_sources", page + suffix).write_bytes(content.encode())


def chapter_of(env: BuildEnvironment, page: str, link: str) -> str | None:
    """The title of the page to which a link leads, unless that is `page` itself."""
    file, _, label = link.partition("#")
    if file:
        target = posixpath.normpath(posixpath.join(page, "..", posixpath.splitext(file)[0]))
    else:
        target = env.domaindata["std"]["anonlabels"].get(label, [page])[0]
    return env.titles[target].astext() if target != page and target in env.titles else None


def save_on_click(
    app: Sphinx, page: str, template: str, context: dict[str, Any], _: object
) -> None:
    """From a disk, browsers show a linked file whatever the link asks, and refuse to fetch it."""
    for group in context.get("header_buttons", []):
        for button in group.get("buttons", []):
            if button.get("url", "").endswith(f"_sources/{page}.ipynb"):
                button.update(type="javascript", javascript=LOAD % quote(button.pop("url")))


def setup(app: Sphinx) -> None:
    app.setup_extension("wording")
    app.connect("html-page-context", save_on_click, priority=900)
    app.connect("doctree-read", link_figures)
    app.connect("build-finished", write_files)
