"""One crowded page in a real browser: on a desktop, on a phone and on paper."""

import io
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from pypdf import PdfReader

import aucplug
from tests.core.reporting.pages import ROWS, SIX, USER, Y

NAMES = ["<img src=x>", "$5 to $10", "_hidden", "東京", "</svg>&amp;", 'a "b" id="c"']
MODELS = ["a_very_long_name_" * 4, "bravo", "charlie", "delta", "_new $x^$ <i>", "foxtrot"]
TITLE = "</title><script>document.title = 'ran'</script>"
CAMPAIGNS = [f"campaign_of_the_spring_sale_{number:02}" for number in range(60)]
# The words whose letters the browser has put on more than one line.
BROKEN_WORDS = """() => {
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
    for (const range = new Range(); texts.nextNode(); )
        for (const word of texts.currentNode.data.matchAll(/[A-Za-z0-9.]+/g)) {
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            if (range.getClientRects().length > 1) broken.push(word[0]);
        }
    return broken;
}"""
SCROLLING = """() => [...document.querySelectorAll("main *:not(svg, svg *)")]
    .filter(box => getComputedStyle(box).overflow != "visible").length"""


@pytest.fixture(scope="module")
def page():
    scores = dict(zip(MODELS, SIX.values(), strict=True))
    scores[MODELS[4]] = np.where(np.arange(ROWS) % 60 == 1, -1.0 * Y, SIX["e"])
    by = {
        "<b>plan": np.array([*NAMES, "\0\ud800", "長" * 80], object)[USER % 8],
        "campaign": np.array(CAMPAIGNS)[np.arange(ROWS) % 60],
    }
    scores[MODELS[5]] = SIX["b"].round()
    return aucplug.report(Y, scores, group_id=USER, by=by, title=TITLE)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )


@pytest.fixture
def tab(browser, page, tmp_path):
    page.save(tmp_path / "report.html")
    tab, requests, messages = browser.new_page(offline=True), [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: messages.append(message.text))
    tab.goto((tmp_path / "report.html").as_uri())
    assert (requests, messages) == ([tab.url], [])
    return tab


def test_text_stays_text(tab, page):
    assert tab.title() == tab.inner_text("h1") == TITLE
    assert tab.inner_text("h2").startswith(f"The leader “{MODELS[4]}” is better than")
    assert tab.locator("script, img").count() == 0
    assert any(text.endswith(MODELS[4]) for text in tab.locator("svg text").all_text_contents())
    names = {text.partition("\n")[0] for text in tab.locator("tbody th").all_inner_texts()}
    assert set(NAMES) <= names
    tab.goto("about:blank")
    tab.set_content(page._repr_html_())
    assert tab.frame_locator("iframe").locator("h1").inner_text() == TITLE


@pytest.mark.parametrize(("width", "last"), [(1280, ".losses"), (390, ".ranking")])
def test_on_a_screen_nothing_is_hidden_or_broken(tab, width, last):
    tab.set_viewport_size({"width": width, "height": 844})
    assert tab.evaluate("document.documentElement.scrollWidth") == width
    assert (tab.evaluate(SCROLLING), tab.evaluate(BROKEN_WORDS)) == (0, [])
    for part in ".warnings", last:
        box = tab.locator(part).bounding_box()
        assert box["y"] + box["height"] < 844
    assert min(svg.bounding_box()["width"] for svg in tab.locator("svg").all()) > 250
    swatches = tab.locator(".ranking .swatch").evaluate_all("all => all.map(s => s.style.cssText)")
    assert len(set(swatches)) == 6


def test_on_paper_it_is_whole(tab):
    sheets = [sheet.extract_text() for sheet in PdfReader(io.BytesIO(tab.pdf(format="A4"))).pages]
    sheets = [re.sub(r"\s", "", sheet) for sheet in sheets]
    whole = "".join(sheets)
    assert all(whole.count(name) >= 2 for name in CAMPAIGNS)
    for text in tab.locator("td, .tile .big, .check h3").all_inner_texts():
        assert re.sub(r"[\s▲▼○✕]", "", text) in whole
    for model in MODELS:
        assert re.sub(r"\s", "", f"Scores of “{model}”") in whole
    for sheet in sheets:
        assert sheet.count("Scoresof“") == sheet.count("Shareoftheclass")
        assert "bycampaign" in sheet or not any(name in sheet for name in CAMPAIGNS[2:])
