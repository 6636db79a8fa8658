"""Print the one-page build of the book through Chromium. Run by `make pdf`."""

import os
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

BUILD = Path(__file__).resolve().parents[1] / "_build"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


def find_chromium() -> str | None:
    names = [os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


def main() -> None:
    if not (chromium := find_chromium()):
        raise SystemExit("The PDF needs Chromium: put it on PATH, or set CHROMIUM to its path.")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page()
        page.goto((BUILD / "singlehtml" / "index.html").as_uri())
        page.evaluate("MathJax.startup.promise.then(() => document.fonts.ready).then(() => null)")
        # A link to a file on this disk would be dead for every other reader.
        page.evaluate("""for (const link of document.querySelectorAll('a[href]')) {
            if (link.protocol !== 'file:') continue;
            const target = link.hash.split('#').pop();
            if (target) link.setAttribute('href', '#' + target); else link.removeAttribute('href');
        }""")
        page.pdf(path=BUILD / "recal.pdf", prefer_css_page_size=True, outline=True, tagged=True)
    print("Wrote", BUILD / "recal.pdf")


if __name__ == "__main__":
    main()
