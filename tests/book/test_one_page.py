"""The one-page build, and the PDF that is printed from it."""

import shutil
import subprocess

import lxml.html
import pytest
from print_pdf import destinations, printed
from samples import ROOT
from small_book import SmallBook

FILLER = "\n\n".join(["Words."] * 70)
PAGES = {
    "index": "# Front\n\n{cite:p}`singh2026` {cite:p}`cox1958` {cite:p}`platt1999`",
    "first": f"# Opening\n\n## Summary\n\nA note.[^a]\n\n[^a]: Of the first.\n\n{FILLER}",
    "second": f"# Middle\n\n## Summary\n\nA note.[^a]\n\n[^a]: Of the second.\n\n{FILLER}",
    "references": "# Sources\n\n```{bibliography}\n```",
    "api": "# Names\n\n```{eval-rst}\n.. automethod:: recal.Platt.predict\n```",
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    book = SmallBook(tmp_path_factory.mktemp("book"), *list(PAGES)[1:])
    shutil.copytree(ROOT / "book" / "_static", book.root / "book" / "_static")
    for name, text in PAGES.items():
        book.write(f"book/{name}.md", text)
    book.build("--builder", "singlehtml")
    return book.site.with_name("singlehtml") / "index.html"


def test_citations_and_notes_lead_to_their_own_entries(source):
    page = lxml.html.fromstring(source.read_bytes())

    def entry(link):
        """As in a browser, the first element with the id is the target."""
        target = page.xpath("//*[@id=$id]", id=link.get("href").rpartition("#")[2])[0]
        return target.xpath("string(ancestor-or-self::*[self::div or self::aside][1]/p)")

    citations = page.xpath("//article//a[@title][contains(@class, 'internal')]")
    assert [entry(link).split(",")[0] for link in citations] == ["Singh", "Cox", "Platt"]
    notes = page.find_class("footnote-reference")
    assert [entry(link) for link in notes] == ["Of the first.", "Of the second."]


def test_the_reference_names_array_types_briefly(source):
    signature = lxml.html.fromstring(source.read_bytes()).find_class("sig")[0].text_content()
    assert "predict(p: ArrayLike) → ndarray" in signature


@pytest.mark.release
def test_the_contents_give_the_page_on_which_each_chapter_starts(source, browser):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not installed")
    pdf = printed(browser.new_page(), source)
    text = subprocess.check_output(["pdftotext", "-layout", "-", "-"], input=pdf).decode()
    contents, *sheets = ([line.split() for line in one.splitlines()] for one in text.split("\f"))
    starts = {
        title: next(number for number, lines in enumerate(sheets, 2) if [title] in lines)
        for title in ("Opening", "Middle", "Sources")
    }
    assert len(set(starts.values())) == 3
    assert all([title, str(number)] in contents for title, number in starts.items())
    cited = [page for name, page in destinations(pdf).items() if name.startswith("references--")]
    assert set(cited) == {starts["Sources"]}
