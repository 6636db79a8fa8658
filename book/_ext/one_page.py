"""Give the one-page build, from which the PDF is printed, its contents and unambiguous links."""

from collections import Counter
from collections.abc import Iterable, Iterator
from html import escape

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment


def separate_ids(doctree: nodes.document, root: str) -> None:
    """Pages reuse ids such as `id2` and `summary`, and a link would go to the first of them."""
    elements = list(with_pages(doctree, root))
    uses = Counter(name for element, _ in elements for name in element["ids"])
    for element, page in elements:
        # The old id stays, since Sphinx finds an exhibit's number by it.
        element["ids"] += [f"{page}--{name}" for name in element["ids"] if uses[name] > 1]
        element["backrefs"] = [f"{page}--{n}" if uses[n] > 1 else n for n in element["backrefs"]]
        if not isinstance(element, nodes.reference | nodes.footnote_reference):
            continue
        name = element.get("refid", "")
        if element.get("refuri", "").startswith("#document-"):
            page, _, name = element["refuri"].removeprefix("#document-").partition("#")
        if uses[name] > 1:
            element.attributes.pop("refuri", None)
            element["refid"] = f"{page}--{name}"


def with_pages(element: nodes.Element, page: str) -> Iterator[tuple[nodes.Element, str]]:
    """Each element and its page, found from above: Sphinx leaves the parents of pages unset."""
    if isinstance(element, addnodes.start_of_file):
        page = element["docname"]
    yield element, page
    for child in element.children:
        if isinstance(child, nodes.Element):
            yield from with_pages(child, page)


def contents(env: BuildEnvironment, root: str) -> str:
    """The page numbers are left for `print_pdf.py` to fill in."""

    def listed(pages: Iterable[str]) -> str:
        items = (
            f'<li><a href="#document-{escape(page)}">{escape(env.titles[page].astext())}'
            f'<span class="page"></span></a>{listed(env.toctree_includes.get(page, []))}</li>'
            for page in pages
        )
        return f"<ul>{''.join(items)}</ul>" if pages else ""

    parts = (
        f"<p>{escape(part.get('caption') or '')}</p>{listed(part['includefiles'])}"
        for part in env.tocs[root].findall(addnodes.toctree)
    )
    return f'<nav id="printed-contents"><h2>Contents</h2>{"".join(parts)}</nav>'


def prepare(app: Sphinx, doctree: nodes.document, root: str) -> None:
    if app.builder.name == "singlehtml":
        separate_ids(doctree, root)
        title = next(iter(doctree.findall(nodes.title)))
        listing = nodes.raw("", contents(app.env, root), format="html")
        title.parent.insert(title.parent.index(title) + 1, listing)


def setup(app: Sphinx) -> None:
    app.connect("doctree-resolved", prepare, priority=900)
