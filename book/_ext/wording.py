"""Remember how each role, such as {eval} or {numref}, finally reads on its page."""

from dataclasses import dataclass, field
from typing import Any

from docutils import nodes
from myst_nb.sphinx_ import SphinxNbRenderer  # type: ignore[import-untyped]
from myst_parser.mdit_to_docutils.base import token_line
from myst_parser.mdit_to_docutils.sphinx_ import SphinxRenderer
from sphinx.application import Sphinx

LINES_PER_CELL = 10_000  # myst-nb numbers the lines of its nth cell from n times this


@dataclass
class Wording:
    """A page's roles by cell, name and content; its exhibits' numbers by cell; its sources."""

    roles: dict[tuple[int, str, str], str] = field(default_factory=dict)
    figures: dict[int, list[str]] = field(default_factory=dict)
    tables: dict[int, list[str]] = field(default_factory=dict)
    references: set[str] = field(default_factory=set)


# Every page is resolved in every build, so nothing here outlives the values that it quotes.
PAGES: dict[str, Wording] = {}


def render_marked_role(renderer: Any, token: Any) -> None:
    cell = token_line(token, 0) // LINES_PER_CELL - 1
    marker = nodes.inline(role=(cell, token.meta["name"], token.content))
    with renderer.current_node_context(marker, append=True):
        SphinxRenderer.render_myst_role(renderer, token)


def collect(app: Sphinx, doctree: nodes.document, page: str) -> None:
    wording = PAGES[page] = Wording()
    for marker in list(doctree.findall(nodes.inline)):
        if key := marker.get("role"):
            wording.roles[key] = marker.astext()
            if key[1].startswith("cite"):
                links = marker.findall(nodes.reference)
                wording.references |= {link["reftitle"] for link in links if "reftitle" in link}
            marker.parent.replace(marker, marker.children)

    numbers = app.env.toc_fignumbers.get(page, {})
    for cell in doctree.findall(nodes.container):
        if "cell_index" in cell:
            for kind, found in (("figure", wording.figures), ("table", wording.tables)):
                found[cell["cell_index"]] = [
                    app.config.numfig_format[kind] % ".".join(map(str, numbers[kind][name]))
                    for exhibit in cell.findall(nodes.Element)
                    for name in exhibit["ids"]
                    if name in numbers.get(kind, {})
                ]


def setup(app: Sphinx) -> None:
    # No event reports a role, and myst-nb offers no way to choose another renderer.
    SphinxNbRenderer.render_myst_role = render_marked_role
    app.connect("doctree-resolved", collect)
