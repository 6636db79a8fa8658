"""Offer each table as CSV, each figure as SVG, each page as a notebook, and the whole project."""

import json
import posixpath
import re
import shutil
import zipfile
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from docutils import nodes
from live_paper import ROOT, commit
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from standalone import standalone
from wording import PAGES

LOAD = "document.head.append(Object.assign(document.createElement('script'), {src: '%s.js'}))"
SAVE = """Object.assign(document.createElement("a"), {
  download: %(name)s,
  href: URL.createObjectURL(new Blob([%(text)s], {type: "application/octet-stream"})),
}).click();
"""
PROJECT = (
    *("README.md", "CONTRIBUTING.md", "CITATION.cff", "LICENSE", "Makefile", "pyproject.toml"),
    *(
        "_*.yml",
        "requirements*.txt",
        "book/*.yml",
        "book/*.bib",
        "book/check_machine.py",
        "data/*/*.md",
        "data/*/sources.json",
    ),
    *(f"{folder}/**/*" for folder in ("recal", "book/_*", "book/paper", "book/printing")),
)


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
                    mark = "\ufeff" if name.endswith(".csv") else ""
                    offer(folder / name, mark + offered["content"])
                if figure and svg:
                    offer(folder / f"{figure}.svg", "".join(svg))
    write_project(app, folder / "recal.zip")


def offer(path: Path, text: str) -> None:
    """From a disk, a browser shows a linked file whatever the link asks. A script can save it."""
    path.write_bytes(text.encode())
    script = SAVE % {"text": json.dumps(text), "name": json.dumps(path.name)}
    path.with_name(f"{path.name}.js").write_bytes(script.encode())


def write_project(app: Sphinx, path: Path) -> None:
    """A reader's own patients may lie beside ours, so a data file must be named in a notice."""
    files = {file for pattern in PROJECT for file in ROOT.glob(pattern)}
    files |= {Path(app.env.doc2path(page)) for page in app.env.found_docs}
    for notice in ROOT.glob("data/*/*.md"):
        words = re.findall(r"\w+", notice.read_text("utf-8"))
        files |= {file for file in notice.parent.glob("*.csv") if file.stem in words}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(files):
            if file.is_file() and "__pycache__" not in file.parts:
                archive.write(file, "recal" / file.relative_to(ROOT))


def write_notebook(app: Sphinx, page: str, executed: Path) -> None:
    notebook = standalone(
        json.loads(executed.read_bytes()),
        PAGES[page],
        app.config.html_title,
        partial(chapter_of, app.env, page),
    )
    text = json.dumps(notebook, indent=1, ensure_ascii=False).replace("`COMMIT`", f"`{commit()}`")
    offer(Path(app.outdir, "_sources", f"{page}.ipynb"), text)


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
    for group in context.get("header_buttons", []):
        for button in group.get("buttons", []):
            if button.get("url", "").endswith(f"_sources/{page}.ipynb"):
                button.update(type="javascript", javascript=LOAD % quote(button.pop("url")))


def setup(app: Sphinx) -> None:
    app.setup_extension("wording")
    app.connect("html-page-context", save_on_click, priority=900)
    app.connect("doctree-read", link_figures)
    app.connect("build-finished", write_files)
