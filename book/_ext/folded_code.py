"""Keep folded code out of a reader's way: out of the search, and below a page's finding."""

from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

FOLDED = {"tag_hide-input", "tag_hide-cell"}


def move_to_end(app: Sphinx, doctree: nodes.document) -> None:
    """A cell tagged `show-last` runs in its place, where the prose after it needs its values."""
    for cell in list(doctree.findall(nodes.container)):
        if "tag_show-last" in cell["classes"]:
            cell.parent.remove(cell)
            *_, last = doctree.findall(nodes.section)
            last.append(cell)


def without_folded_code(doctree: nodes.document) -> nodes.document:
    doctree = doctree.deepcopy()
    for cell in list(doctree.findall(nodes.container)):
        if FOLDED.intersection(cell["classes"]):
            for code in list(cell.findall(nodes.container)):
                if "cell_input" in code["classes"]:
                    code.parent.remove(code)
    return doctree


def index_only_prose(app: Sphinx) -> None:
    """Sphinx has no event for indexing. `_static/search.js` does the same for the excerpts."""
    builder: Any = app.builder
    if index := getattr(builder, "index_page", None):
        builder.index_page = lambda page, tree, title: index(page, without_folded_code(tree), title)


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", move_to_end)
    app.connect("builder-inited", index_only_prose)
