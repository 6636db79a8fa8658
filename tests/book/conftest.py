import os

import pytest
from playwright.sync_api import sync_playwright
from print_pdf import QUIET, find_chromium
from samples import ROOT

from paper import shared


@pytest.fixture(autouse=True)
def keep_shared_results_out_of_the_build(tmp_path, monkeypatch):
    monkeypatch.setattr(shared, "FOLDER", tmp_path / "shared")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := find_chromium()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Open a built page offline, on a phone. Fail on any error or any request beyond the disk."""
    faults = []

    def open_page(name, query="", **options):
        phone = {"width": 375, "height": 700}
        page = browser.new_page(**{"offline": True, "viewport": phone, **options})
        page.on("pageerror", faults.append)
        page.on("requestfailed", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on(
            "request", lambda sent: sent.url.startswith(("file:", "data:")) or faults.append(sent)
        )
        page.goto((ROOT / "_build" / "html" / f"{name}.html").as_uri() + query)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert faults == []
