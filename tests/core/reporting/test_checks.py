"""Each check finds its own fault, at its stated threshold, and says so beside the verdict."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtri
from scipy.stats import ks_2samp

import aucplug
from aucplug.inputs.batch import check_batch
from aucplug.reporting.parts import Parts
from aucplug.views.rows import RowView
from tests.core.reporting.pages import (
    HABIT,
    HABIT_Y,
    LATER,
    LOGIT,
    NOISE,
    ROWS,
    SETS,
    USER,
    Y,
    attention,
    first_screen,
    text_of,
)

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("undrawn")]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({"sample_weight": np.exp(NOISE)}, []),
        ({"sample_weight": LATER}, []),
        ({"scores": expit(LOGIT).round(1)}, ["Many duplicate scores"]),
        ({"scores": expit(-LOGIT)}, ["AUC under 0.5"]),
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
def test_each_check_finds_its_own_fault_alone(changes, expected):
    healthy = {"y_true": Y, "scores": expit(LOGIT), "group_id": USER, "sets": SETS}
    page = aucplug.report(**healthy | changes)
    assert attention(page) == expected
    assert page.html.count("Next:") == len(page.warnings) == len(expected)


# Rows on a grid of quantiles have no noise, so that each figure is what it was made to be.
SIZE = 40_000
GRID, HALF = np.tile(ndtri((np.arange(SIZE) + 0.5) / SIZE), 2), np.arange(2 * SIZE) >= SIZE
EVEN = np.arange(2 * SIZE) % 2 == 0


def with_auc(auc):
    return {"y_true": HALF, "scores": GRID + HALF * 2**0.5 * ndtri(auc)}


def with_ties(share):
    return {"y_true": HALF, "scores": np.maximum(GRID + HALF / 1e9, ndtri(share**0.5))}


def with_set_gap(gap):
    return with_auc(np.where(EVEN, 0.97, 0.97 + gap)) | {"sets": EVEN}


def with_ks(distance):
    return {"y_true": EVEN, "scores": GRID + HALF * 2 * ndtri(0.5 + distance / 2), "sets": HALF}


def with_psi(psi):
    """The lowest tenth of one set thins out in the other, which moves the KS distance less."""
    moved = np.linspace(0, 0.09, 1000)
    moved = np.interp(psi, moved * np.log((0.1 + moved) / (0.1 - moved)), moved)
    lifted = HALF & (ndtri(moved) > GRID)
    return {"y_true": EVEN, "scores": np.where(lifted, -1.0, GRID), "sets": HALF}


def with_slice_off(share):
    scores = np.where(HALF, 0.5 - share / 2, 0.5) + GRID / 1e6
    return {"y_true": EVEN, "scores": scores, "by": HALF}


def with_band_off(share):
    scores = np.where(HALF, 0.5 - share / 2, 0.5 + share / 2) + GRID / 1e6
    return {"y_true": EVEN, "scores": scores}


def with_gauc_gap(gap):
    """A group of nothing but positives stands above the rest, which are ranked by chance."""
    easy = HALF & (np.arange(2 * SIZE) * 37 % 100 < 200 * gap)
    groups = np.where(easy, -1, np.arange(2 * SIZE) % SIZE // 100)
    return {"y_true": HALF, "scores": np.where(easy, 9, GRID), "group_id": groups}


def with_skipped(share):
    pair = np.arange(2 * SIZE) // 2
    return {"y_true": EVEN & (pair >= share * SIZE), "scores": GRID, "group_id": pair}


@pytest.mark.parametrize(
    ("title", "rows", "under", "over"),
    [
        ("Many duplicate scores", with_ties, 0.004, 0.006),
        ("AUC under 0.5", with_auc, 0.499, 0.485),
        ("AUC suspiciously near 1", with_auc, 0.988, 0.992),
        ("A gap between sets", with_set_gap, 0.008, 0.012),
        ("A shifted score distribution", with_ks, 0.09, 0.11),
        ("A shifted score distribution", with_psi, 0.08, 0.12),
        ("Poor calibration", with_slice_off, 0.08, 0.12),
        ("Poor calibration", with_band_off, 0.17, 0.23),
        ("Global AUC far above GAUC", with_gauc_gap, 0.04, 0.06),
        ("Most groups skipped", with_skipped, 0.45, 0.55),
    ],
)
def test_each_threshold_is_the_manuals(title, rows, under, over):
    assert [title in attention(aucplug.report(**rows(x))) for x in (under, over)] == [False, True]


def test_an_auc_just_under_a_half_is_chance():
    page = aucplug.report(**with_auc(0.499))
    assert page.verdict == "“score” is not distinguishable from chance"
    assert "AUC 0.4990 (within the noise of chance)" in page.html


def test_reversed_scores_are_called_so_and_not_sent_to_be_calibrated():
    page = aucplug.report(Y, {"good": expit(LOGIT), "credit": expit(-LOGIT)})
    (warning,) = page.warnings
    assert "“credit”: the scores are reversed" in warning and "isotonic" not in page.html


def test_the_shift_is_measured_right():
    scores = (LOGIT + LATER / 2).round(1)
    (finding,) = next(
        c for c in aucplug.report(Y, scores, sets=SETS).checks if "shift" in c.title
    ).findings
    assert f"KS distance {ks_2samp(scores[LATER], scores[~LATER]).statistic:.3f} and PSI" in finding


def test_calibration_names_the_slice_and_its_rates():
    part, chance = USER % 4 == 0, expit(LOGIT)
    scores = np.where(part, 0.7 * chance, chance)
    (warning,) = aucplug.report(Y, scores, by={"country": np.where(part, "BR", "NZ")}).warnings
    rates = f"predicts {100 * scores[part].mean():.3g}% and sees {100 * Y[part].mean():.3g}%"
    assert f"in country “BR” it {rates}" in warning and "NZ" not in warning


def test_a_users_own_luck_is_no_fault_of_calibration_and_no_shift():
    habit = HABIT - HABIT.mean()
    rows = {"y_true": HABIT_Y, "scores": 0.5 + habit / 1e3, "by": USER % 40, "sets": USER % 10}
    faults = {"Poor calibration", "A shifted score distribution"}
    assert faults <= {*attention(aucplug.report(**rows))}
    rows["scores"] = 0.5 + np.roll(np.unique(habit), 7)[USER] / 1e3
    assert not faults & {*attention(aucplug.report(**rows, cluster_id=USER))}


def test_a_leak_is_named_beside_the_verdict():
    page = aucplug.report(Y, {"old": LOGIT, "leak": Y + NOISE / 100})
    assert str(page) == (
        "“leak” is better than “old”\nWarning: AUC suspiciously near 1: “leak”: AUC 1.0000"
    )
    screen = first_screen(page)
    assert 'class="verdict warn"' in screen and "near 1 : “leak”" in text_of(screen)
    (anchor,) = re.findall(r'href="#(check.*?)"', screen)
    assert re.search(f'(?s)id="{anchor}".*?<h3>(.*?)<', page.html)[1] == "AUC suspiciously near 1"


def test_checks_that_lack_their_input_say_so():
    checks = aucplug.report(Y, LOGIT).checks
    assert [check.findings[0][:5] for check in checks if check.status == "not run"] == ["Needs"] * 5


def test_the_worth_of_a_part_counts_each_users_rows_in_it_together():
    part, weight, pull = (LOGIT > 0) + 2 * LATER, np.exp(NOISE), HABIT + LOGIT
    rows = pd.DataFrame({"part": part, "user": USER, "weight": weight, "pull": weight * pull})
    squares = (rows[["weight", "pull"]] ** 2).groupby(part).sum()
    together = (rows.groupby(["part", "user"])["pull"].sum() ** 2).groupby("part").sum()
    alone = rows.groupby("part")["weight"].sum() ** 2 / squares["weight"]
    parts = Parts(RowView(check_batch(Y, LOGIT, USER, weight)), part, 5)
    expected = [*(alone * squares["pull"] / together), np.nan]
    np.testing.assert_allclose(parts.worth(pull), expected)
