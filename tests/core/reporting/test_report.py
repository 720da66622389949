"""The report's verdict, checks and limits, and one look at it in a real browser."""

import re
import shutil
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from playwright.sync_api import sync_playwright
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import aucplug
from aucplug.reporting import page

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 6000
RNG = np.random.default_rng(0)
USER, SETS = RNG.integers(0, 200, ROWS), RNG.choice(["validation", "test"], ROWS)
LOGIT, NOISE = RNG.normal(size=(2, ROWS))
Y, LATER = RNG.random(ROWS) < expit(LOGIT), SETS == "test"
# The rarer a user's positives, the lower all of their scores.
HABIT = RNG.normal(scale=2, size=200)[USER]
HABIT_Y = RNG.random(ROWS) < expit(HABIT + LOGIT / 2)


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes most of a report's time, and these tests read only its words."""
    monkeypatch.setattr(page, "figure", lambda *arguments: "")


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ({"a": LOGIT + NOISE, "b": LOGIT}, "“b” is better than “a”"),
        ({"a": LOGIT, "b": LOGIT + NOISE}, "“b” is worse than “a”"),
        ({"a": LOGIT + NOISE, "b": LOGIT - NOISE}, "“b” is not distinguishable from “a”"),
        ({"a": LOGIT}, "“a” is better than chance"),
        (NOISE, "“score” is not distinguishable from chance"),
        ({"a": Y}, "“a” cannot be judged against chance"),
    ],
)
def test_the_verdict(undrawn, scores, verdict):
    result = aucplug.report(Y, scores, group_id=USER)
    assert result.verdict == verdict
    assert f"<h2>{verdict}</h2>" in result.html


def test_a_lone_model_shows_its_own_value_and_interval(undrawn):
    text = re.sub("<[^>]*>", "", aucplug.report(Y, LOGIT).html)
    interval = aucplug.auc_interval(Y, LOGIT)
    value, ends = roc_auc_score(Y, LOGIT), f"{interval.low:.4f} to {interval.high:.4f}"
    assert f"{value:.4f} better95% interval {ends}" in text


def test_metrics_that_disagree_are_both_told(undrawn):
    result = aucplug.report(HABIT_Y, {"habit": HABIT, "item": LOGIT}, group_id=USER)
    assert result.verdict == "“item” is worse than “habit” on AUC, but is better on GAUC"


def test_the_page_says_by_how_much_and_where(undrawn):
    weights, day = np.abs(NOISE), np.array(["day 10", "day 2", "day 3"])[USER % 3]
    old, new = LOGIT + NOISE, np.where(day == "day 3", -LOGIT, LOGIT)
    labels = np.where(Y, "yes", "no")
    html = aucplug.report(
        labels, {"a": old, "b": new}, by={"day": day}, sample_weight=weights, pos_label="yes"
    ).html
    text = re.sub("<[^>]*>", "", html)
    before, after = (roc_auc_score(Y, scores, sample_weight=weights) for scores in (old, new))
    assert f"{before:.4f} → {after:.4f}" in text
    assert "better in 2 of 3 slices (“day 2”, “day 10”); worse in 1 (“day 3”)" in text


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({"sample_weight": np.exp(NOISE)}, []),
        ({"scores": expit(LOGIT).round(1)}, ["Many duplicate scores"]),
        ({"scores": -LOGIT}, ["AUC under 0.5"]),
        ({"scores": 4 * Y + NOISE}, ["AUC suspiciously near 1"]),
        ({"scores": np.where(LATER, NOISE, LOGIT)}, ["A gap between sets"]),
        ({"scores": LOGIT + LATER / 2}, ["A shifted score distribution"]),
        ({"scores": expit(LOGIT - 1)}, ["Poor calibration"]),
        ({"scores": expit(3 * LOGIT)}, ["Poor calibration"]),
        ({"y_true": HABIT_Y, "scores": HABIT + LOGIT / 2}, ["Global AUC far above GAUC"]),
        ({"group_id": np.arange(ROWS) * 2 // 3}, ["Most groups skipped"]),
        ({"group_id": np.arange(ROWS)}, ["Most groups skipped"]),
    ],
)
def test_each_check_finds_its_own_fault_alone(undrawn, changes, expected):
    healthy = {"y_true": Y, "scores": expit(LOGIT), "group_id": USER, "sets": SETS}
    result = aucplug.report(**healthy | changes)
    assert [check.title for check in result.checks if check.status == "attention"] == expected
    assert result.html.count("Next: ") == len(expected)


def test_checks_that_lack_their_input_say_so(undrawn):
    checks = aucplug.report(Y, LOGIT).checks
    assert [check.findings[0][:5] for check in checks if check.status == "not run"] == ["Needs"] * 5


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_scores_and_slices_may_be_frames(undrawn, frame):
    result = aucplug.report(
        Y, frame({"a": NOISE, "b": LOGIT}), by=frame({"split": SETS}), sets=SETS
    )
    assert result.verdict == "“b” is better than “a”"
    assert re.findall(r"By (\w+), AUC", result.html) == ["split"]


@pytest.mark.parametrize(
    "scores", [[0, 0, 0], [-np.inf, np.inf, np.inf], [-1e308, 0, 1e308], [1e9, 1e9, 1e9 + 1e-7]]
)
def test_awkward_scores_still_give_a_page(scores):
    html = aucplug.report([0, 1, 1], scores, by={"day": [1, 1, 2]}).html
    assert "only one negative row" in html
    assert not re.search(r"\bnan\b", html)


def test_the_page_is_the_same_under_any_matplotlib_settings():
    plain = aucplug.report(Y, LOGIT).html
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "red"}):
        assert aucplug.report(Y, LOGIT).html == plain
        assert matplotlib.rcParams["text.usetex"]


def test_the_page_does_not_grow_with_the_rows():
    scores = np.random.default_rng(1).random(50 * ROWS)
    assert len(aucplug.report(np.tile(Y, 50), scores).html) < 200_000


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"scores": {}}, "scores is empty"),
        ({"scores": {"new": LOGIT[1:]}}, r"scores\['new'\]"),
        ({"scores": dict.fromkeys(range(11), LOGIT)}, "at most 10"),
        ({"by": {"id": np.arange(ROWS)}}, r"by\['id'\] has 6,000 .* limit is 1,000"),
        ({"by": {"day": [None] * ROWS}}, r"by\['day'\] is NaN or missing"),
        ({"sets": USER}, "sets has 200 .* limit is 100"),
        ({"level": 95}, "level"),
        ({"y_true": np.ones(ROWS)}, "only one class"),
    ],
)
def test_bad_input_is_named(changes, words):
    with pytest.raises(ValueError, match=words):
        aucplug.report(**{"y_true": Y, "scores": LOGIT} | changes)


def test_matplotlib_is_needed_only_by_a_report():
    code = "import sys; sys.modules['matplotlib'] = None; import aucplug; aucplug.report([], [])"
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "in report" in ended.stderr and "aucplug[plot]" in ended.stderr


def test_in_a_browser(tmp_path):
    names = ["<img src=x>", "$5 to $10", "_hidden", "東京", "</svg>&amp;", 'a "b" id="c"']
    model, title = "_new $x^$ <i>", "</title><script>document.title = 'ran'</script>"
    result = aucplug.report(
        Y,
        {"a_very_long_name_" * 6: LOGIT + NOISE, model: expit(LOGIT)},
        group_id=USER,
        by={"<b>plan": np.array([*names, "\0\ud800", "長" * 80], object)[USER % 8]},
        title=title,
    )
    result.save(tmp_path / "report.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        tab, requests, messages = browser.new_page(offline=True), [], []
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: messages.append(message.text))
        tab.goto((tmp_path / "report.html").as_uri())
        assert (requests, messages) == ([tab.url], [])
        assert tab.title() == tab.inner_text("h1") == title
        assert tab.inner_text("h2").startswith(f"“{model}” is better than")
        assert tab.locator("script, img").count() == 0
        drawn = tab.locator("svg text").all_text_contents()
        assert set(names) <= set(drawn) and any(text.endswith(model) for text in drawn)
        tab.click("summary")
        assert set(names) <= set(tab.locator("details[open] th").all_inner_texts())
        for width in 1280, 360:
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") == width
            assert tab.locator(".tile").last.bounding_box()["y"] < 800
            assert min(svg.bounding_box()["width"] for svg in tab.locator("svg").all()) > 250
        tab.goto("about:blank")
        tab.set_content(result._repr_html_())
        assert tab.frame_locator("iframe").locator("h1").inner_text() == title
        browser.close()
