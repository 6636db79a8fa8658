"""Print the one-page build of the book through Chromium. Run by `make pdf`."""

import os
import re
import shutil
from pathlib import Path
from urllib.parse import unquote

from playwright.sync_api import Page, sync_playwright

BUILD = Path(__file__).resolve().parents[1] / "_build"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

# A link to a file on this disk would be dead for every other reader.
KEEP_LINKS_INSIDE = """for (const link of document.querySelectorAll('a[href]')) {
    if (link.protocol !== 'file:') continue;
    const target = link.hash.split('#').pop();
    if (target) link.setAttribute('href', '#' + target); else link.removeAttribute('href');
}"""
# Sphinx puts a chapter's anchor before its heading, which may be on the next sheet.
ANCHOR_HEADINGS = """for (const anchor of document.querySelectorAll('span[id^="document-"]')) {
    anchor.nextElementSibling?.querySelector('h1, h2, h3, h4')?.prepend(anchor);
}"""


def find_chromium() -> str | None:
    names = [os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


def destinations(pdf: bytes) -> dict[str, int]:
    """The page number of each link's target. Chromium writes these uncompressed, pages in order."""
    pages = re.findall(rb"(\d+) 0 obj\s*<<\s*/Type\s*/Page\b", pdf)
    targets = re.findall(rb"/([^\s/\[]+)\s*\[(\d+) 0 R\s*/XYZ", pdf)
    return {unquote(name.replace(b"#", b"%")): pages.index(page) + 1 for name, page in targets}


def printed(page: Page, source: Path) -> bytes:
    """Printed twice, since only the first printing can tell where each chapter starts."""
    page.goto(source.as_uri())
    page.evaluate("window.MathJax?.startup?.promise.then(() => null)")
    page.evaluate("document.fonts.ready.then(() => null)")
    page.evaluate(KEEP_LINKS_INSIDE)
    page.evaluate(ANCHOR_HEADINGS)
    starts = destinations(page.pdf(prefer_css_page_size=True))
    for link in page.locator("#printed-contents a").all():
        number = starts[(link.get_attribute("href") or "").removeprefix("#")]
        link.locator(".page").evaluate("(slot, number) => slot.textContent = number", number)
    return page.pdf(prefer_css_page_size=True, outline=True, tagged=True)


def main() -> None:
    if not (chromium := find_chromium()):
        raise SystemExit("The PDF needs Chromium: put it on PATH, or set CHROMIUM to its path.")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page()
        (BUILD / "recal.pdf").write_bytes(printed(page, BUILD / "singlehtml" / "index.html"))
    print("Wrote", BUILD / "recal.pdf")


if __name__ == "__main__":
    main()
