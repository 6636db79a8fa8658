"""The built site, read from disk as a reader without a network would."""

import json
import os
import re
from urllib.parse import unquote, urlsplit

import lxml.html
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from print_pdf import QUIET, find_chromium
from samples import ROOT

import recal
from recal.study.cohorts import PAPER

pytestmark = pytest.mark.release

SITE = ROOT / "_build" / "html"
PAGES = sorted(path.stem for path in (ROOT / "book").iterdir() if path.suffix in (".ipynb", ".md"))
PHONE = {"width": 375, "height": 700}


def parsed(name):
    return lxml.html.fromstring((SITE / name).read_bytes())


@pytest.fixture(scope="module")
def browser():
    if not (chromium := find_chromium()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Open a page offline; fail afterwards on any error or any request beyond the disk."""
    faults, context = [], browser.new_context(offline=True, viewport=PHONE)

    def open_page(name):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("requestfailed", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on(
            "request", lambda sent: sent.url.startswith(("file:", "data:")) or faults.append(sent)
        )
        page.goto((SITE / f"{name}.html").as_uri())
        return page

    yield open_page
    context.close()
    assert faults == []


@pytest.mark.parametrize("name", PAGES)
def test_a_page_renders_cleanly_on_a_phone(visit, name):
    page = visit(name)
    expect(page.locator(".math mjx-container")).to_have_count(page.locator(".math").count())
    assert page.locator("mjx-merror, .stderr, .traceback").count() == 0
    leaks = r"np\.(float|int)\d|\bnan\b|\w+Warning|\{(eval|glue|numref|cite)|it/s|\$\w+\$|:::"
    assert re.findall(leaks, page.inner_text("article")) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


@pytest.mark.parametrize("name", PAGES)
def test_every_internal_link_leads_somewhere(name):
    for _, _, link, _ in parsed(f"{name}.html").iterlinks():
        url = urlsplit(link)
        if not url.scheme:
            target = unquote(url.path) or f"{name}.html"
            assert (SITE / target).is_file(), link
            if url.fragment and target.endswith(".html"):
                assert parsed(target).xpath("//*[@id=$id]", id=unquote(url.fragment)), link


@pytest.mark.parametrize("name", PAGES)
def test_every_exhibit_has_alt_text_and_a_download(name):
    page = parsed(f"{name}.html")
    outputs = "//div[contains(@class, 'cell_output')]"
    for image in page.xpath(f"{outputs}//img"):
        assert image.get("src").endswith(".svg")
        assert " " in image.get("alt")
    links = [link.rpartition(".")[2] for link in page.xpath("//p[@class='download']/a/@href")]
    assert links.count("csv") >= len(page.xpath(f"{outputs}//table"))
    assert links.count("svg") >= len(page.xpath(f"{outputs}//img"))


def test_exhibits_keep_the_manuscripts_numbers_and_names():
    numbered = {
        element.get("id").replace("-", "_"): element.find_class("caption-number")[0].text.strip()
        for name in PAGES
        for element in parsed(f"{name}.html").xpath("//figure | //table[caption]")
    }
    figures = [
        "aggregate_delta",
        "delta_by_events",
        "reliability_worst_cell",
        "base_model_contrast",
    ]
    assert [numbered[name] for name in [*figures, "simulations"]] == [
        f"Figure {n}" for n in range(1, 6)
    ]
    assert [numbered[f"table{n}"] for n in range(1, 6)] == [f"Table {n}" for n in range(1, 6)]
    for name in [*figures, "scaling", "breakeven", *(f"ece_{cohort}" for cohort in PAPER)]:
        assert b"<svg" in (SITE / "downloads" / f"{name}.svg").read_bytes()


def test_the_downloads_hold_this_codes_results(grid):
    rows = pd.read_csv(SITE / "downloads" / "results.csv").query("learner == 'logistic'")
    pd.testing.assert_frame_equal(rows.drop(columns="learner"), grid)
    notebook = json.loads((SITE / "_sources" / "pooling.ipynb").read_bytes())
    assert any(cell.get("outputs") for cell in notebook["cells"])


def test_the_phone_menu_opens(visit):
    page = visit("methods")
    link = page.locator("nav.bd-links").get_by_role("link", name="Abstract")
    expect(link).not_to_be_in_viewport()
    page.locator(".primary-toggle:visible").click()
    link.click()
    expect(page).to_have_title(re.compile("Abstract"))


def test_the_explorer_shows_the_chosen_cell_and_prints_as_a_figure(visit):
    page = visit("index")
    choices = {"cohort": "ILPD", "learner": "Naive Bayes", "measure": "ECE", "size": "200"}
    for menu, choice in choices.items():
        page.select_option(f"#explorer [name={menu}]", choice)
    change = recal.run_grid("naive_bayes", ["ilpd"], [200]).query("map == 'beta'")["delta_ece"]
    shown = re.search(r"Beta: mean (\S+),", page.get_attribute("#explorer svg", "aria-label"))[1]
    assert float(shown.replace("−", "-")) == pytest.approx(change.mean(), abs=2e-4)
    expect(page.locator("#explorer circle")).to_have_count(200)
    page.select_option("#explorer [name=cohort]", "Cleveland")
    expect(page.locator("#explorer [name=size]")).to_have_value("100")

    fallback = page.locator(".tag_explorer-fallback img")
    expect(fallback).to_be_hidden()
    page.emulate_media(media="print")
    expect(fallback).to_be_visible()
    expect(page.locator("#explorer")).to_be_hidden()
