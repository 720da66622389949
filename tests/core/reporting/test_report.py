"""The report's figures against oracles, its verdicts, and its limits."""

import pickle
import re
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import expit
from scipy.stats import ks_2samp
from sklearn import metrics

import aucplug
from aucplug.reporting import page as template
from aucplug.reporting import slicing
from tests.core.reporting.pages import (
    HABIT,
    HABIT_Y,
    LATER,
    LOGIT,
    NOISE,
    ROWS,
    SETS,
    SIX,
    USER,
    Y,
    first_screen,
    tables,
    text_of,
)

pytestmark = pytest.mark.filterwarnings("error")

DAY = np.array(["day 10", "day 2", "day 3"])[USER % 3]


def value(cell):
    return float(cell.split()[0])


def close(expected):
    return pytest.approx(expected, abs=5.1e-5)


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ({"a": LOGIT + NOISE, "b": LOGIT}, "“b” is better than “a”"),
        ({"a": LOGIT, "b": LOGIT + NOISE}, "“b” is worse than “a”"),
        ({"a": LOGIT + NOISE, "b": LOGIT - NOISE}, "“b” is not distinguishable from “a”"),
        (
            {"a": -LOGIT - NOISE, "b": -LOGIT},
            "“b” cannot be judged against “a”: scores are reversed",
        ),
        ({"a": LOGIT}, "“a” is better than chance"),
        ({"a": -LOGIT}, "“a” cannot be judged against chance: scores are reversed"),
        (NOISE, "“score” is not distinguishable from chance"),
    ],
)
def test_the_verdict(undrawn, scores, verdict):
    page = aucplug.report(Y, scores, group_id=USER)
    assert page.verdict == verdict
    assert f"<h2>{verdict}</h2>" in page.html
    assert "relative" not in text_of(page.html)


@pytest.mark.parametrize("weighting", ["impressions", "uniform", "pairs"])
def test_every_figure_of_two_models(undrawn, weighting):
    weights, scores = np.abs(NOISE), {"old": expit(LOGIT + NOISE), "new": expit(LOGIT - 0.1)}
    user = np.where(USER < 100, USER // 2, USER)  # groups of unlike sizes
    page = aucplug.report(
        np.where(Y, "yes", "no"),
        scores,
        group_id=user,
        by={"day": DAY},
        sample_weight=weights,
        weighting=weighting,
        pos_label="yes",
    )

    def auc(score, rows=slice(None)):
        return metrics.roc_auc_score(Y[rows], score[rows], sample_weight=weights[rows])

    def gauc(score, rows=slice(None)):
        aucs, counts = [], []
        for one in np.unique(user[rows]):
            own = np.intersect1d(np.flatnonzero(user == one), np.arange(ROWS)[rows])
            up, down = own[Y[own]], own[~Y[own]]
            pairs = np.outer(weights[up], weights[down])
            aucs.append(np.average(score[up, None] > score[down], weights=pairs))
            counts.append({"impressions": weights[own].sum(), "pairs": pairs.sum(), "uniform": 1})
        return np.average(aucs, weights=[count[weighting] for count in counts])

    found = tables(page)
    for name, score in scores.items():
        fpr, tpr, _ = metrics.roc_curve(Y, score, sample_weight=weights)
        shown = {title: value(cell) for title, (cell,) in found[name].items()}
        assert shown == {
            "AUC": close(auc(score)),
            "GAUC": close(gauc(score)),
            "Average precision": close(
                metrics.average_precision_score(Y, score, sample_weight=weights)
            ),
            "KS": close(max(tpr - fpr)),
            "Predicted over observed": pytest.approx(weights @ score / (weights @ Y), abs=5e-4),
        }
        assert found["Ranked by AUC"][name] == [f"{shown['AUC']:.4f} {shown['GAUC']:.4f}"]
    for title, measure in ("AUC", auc), ("GAUC", gauc):
        old, new = map(measure, scores.values())
        assert f"{title} {new - old:+.4f} better {old:.4f} → {new:.4f}" in text_of(page.html)
        assert [*found[f"{title} by day"]] == ["day 2", "day 3", "day 10"]
        for day, (rows, baseline, candidate, change, *_) in found[f"{title} by day"].items():
            old, new = (measure(score, day == DAY) for score in scores.values())
            assert rows == f"{np.sum(day == DAY):,}"
            assert [*map(value, (baseline, candidate, change))] == close([old, new, new - old])


def test_one_claim_has_the_intervals_of_compare_and_interval(undrawn):
    units = {"cluster_id": USER, "level": 0.9}
    text = text_of(aucplug.report(Y, {"a": LOGIT + NOISE, "b": LOGIT - NOISE}, **units).html)
    pair = aucplug.compare(aucplug.AUC(), Y, LOGIT + NOISE, LOGIT - NOISE, **units)
    own = aucplug.interval(aucplug.AUC(), Y, LOGIT - NOISE, **units)
    ends = f"Interval {pair.low:+.4f} to {pair.high:+.4f}"
    assert f"{ends} These rows could show a gain of {pair.detectable:.4f}" in text
    assert f"AUC {own.value:.4f} {own.low:.4f} to {own.high:.4f}" in text
    lone = text_of(aucplug.report(Y, LOGIT - NOISE, **units).html)
    assert f"AUC {own.value:.4f} better Interval {own.low:.4f} to {own.high:.4f}" in lone


def test_bars_are_to_scale(undrawn):
    page = aucplug.report(Y, {"a": LOGIT + NOISE, "b": LOGIT}, by={"day": DAY})
    changes = [cells[3].replace("to", "").split() for cells in tables(page)["AUC by day"].values()]
    expected = np.array([[*change, 0] for change in changes], float)
    drawn = re.findall(r"--a:(.*?)%;--b:(.*?)%;--m:(.*?)%;--z:(.*?)%", page.html)
    shares = 100 * expected[:, [1, 2, 0, 3]] / expected.max()
    np.testing.assert_allclose(np.array(drawn, float), shares, atol=0.3)


def test_the_first_screen_ranks_six_models(undrawn):
    page = aucplug.report(Y, SIX)
    aucs = {name: metrics.roc_auc_score(Y, score) for name, score in SIX.items()}
    assert page.verdict.splitlines()[:3] == [
        "The leader “e” is better than “a”",
        "“e” is better than the runner-up “f”",
        "By AUC: " + ", ".join(f"“{name}” {aucs[name]:.4f}" for name in "efbadc"),
    ]
    assert page.verdict.endswith("“d” is worse than “a”\n“c” is worse than “a”")
    ranking = tables(page)["Ranked by AUC"]
    assert [*ranking.items()] == [(name, [f"{aucs[name]:.4f}"]) for name in "efbadc"]
    for rival in "af":
        assert f"{aucs[rival]:.4f} → {aucs['e']:.4f}" in text_of(first_screen(page))
    for name, (_, baseline, candidate, *_) in tables(page)["AUC"].items():
        assert (value(baseline), value(candidate)) == close((aucs["a"], aucs[name]))


def test_a_baseline_that_leads_is_named(undrawn):
    page = aucplug.report(Y, {name: SIX[name] for name in "eab"})
    assert page.verdict.startswith("The baseline leads: the runner-up “b” is worse than “e”\n")


def test_metrics_that_disagree_are_both_told(undrawn):
    scores = {"habit": HABIT, "item": LOGIT}
    page = aucplug.report(HABIT_Y, scores, group_id=USER)
    assert page.verdict == "“item” is worse than “habit” on AUC, but is better on GAUC"
    told = "The metrics disagree: “habit” leads on AUC; “item” leads on GAUC"
    assert told in first_screen(page)
    assert told in aucplug.report(HABIT_Y, {"none": NOISE} | scores, group_id=USER).verdict


def test_worse_slices_come_worst_first(undrawn):
    part = USER % 6
    new = np.select([part == 1, part == 4], [NOISE, -LOGIT], LOGIT)
    page = aucplug.report(Y, {"a": LOGIT + NOISE / 2, "b": new}, by={"part": part})
    assert "\n“b” is worse than “a” in 2 slices: part “4” and part “1”" in page.verdict
    assert re.findall(r"<li><b>part “(.)”", first_screen(page))[-2:] == ["4", "1"]
    assert page.verdict.splitlines()[1].startswith("“a” is worse than “b” in 4 slices")  # it leads


def test_a_fall_that_may_be_chance_is_still_named(undrawn):
    part = np.arange(ROWS) % 50
    new = np.where(part == 7, -NOISE, LOGIT)
    page = aucplug.report(Y, {"a": LOGIT + NOISE, "b": new}, by={"part": part})
    assert page.verdict == "“b” is better than “a”"
    assert "The nearest, which may be chance, is part “7”" in text_of(first_screen(page))


def test_any_metric_decides_by_its_own_direction(undrawn):
    class Brier(aucplug.SumMetric):
        title, higher_is_better, score_scale = "<Brier>", False, "probability"

        def terms(self, rows):
            return [(rows.scores - rows.labels) ** 2]

        def from_sums(self, weight, total):
            return total / weight

    scores = {"sharp": expit(4 * LOGIT), "right": expit(LOGIT + NOISE / 4)}
    asked = [aucplug.CalibrationRatio(), Brier(), aucplug.KS(), aucplug.BucketedAUC()]
    page = aucplug.report(Y, scores, metrics=asked, by={"day": DAY})
    assert page.verdict.startswith("“right” is better than “sharp” on <Brier>, but")
    found = tables(page)
    assert [*found["Ranked by <Brier>"]] == ["right", "sharp"]
    for name, score in scores.items():
        assert value(found[name]["<Brier>"][0]) == close(metrics.brier_score_loss(Y, score))
        assert value(found[name]["KS"][0]) == close(ks_2samp(score[Y], score[~Y]).statistic)


def test_graded_labels_and_metrics_without_chance_or_direction():
    grades = np.digitize(LOGIT + NOISE, [0, 1, 2])
    page = aucplug.report(
        grades, LOGIT, metrics=[aucplug.NDCG(5, weighting="uniform")], group_id=USER
    )
    each = [metrics.ndcg_score([grades[u == USER]], [LOGIT[u == USER]], k=5) for u in range(200)]
    assert page.verdict == f"“score” has NDCG@5 {np.mean(each):.4f}, with no baseline to beat"
    assert {check.status for check in page.checks} == {"not run"}
    scores = {"a": expit(LOGIT), "b": expit(LOGIT + 1)}
    page = aucplug.report(Y, scores, metrics=aucplug.CalibrationRatio())
    assert page.verdict == "“b” is higher than “a” on Calibration ratio"


MEMORISED = {"old": LOGIT + NOISE / 2, "new": np.where(LATER, LOGIT + NOISE, 9.0 * Y - 4)}


def test_sets_that_disagree_give_no_win(undrawn):
    page = aucplug.report(Y, MEMORISED, sets=SETS, by={"day": DAY})
    assert page.verdict.startswith("“new” cannot be judged against “old”: the sets disagree")
    assert "deciding_set" in page.verdict and "leader" not in first_screen(page)
    assert {cells[-1] for cells in tables(page)["AUC by day"].values()} == {"sets disagree"}
    assert [cells[-1] for cells in tables(page)["AUC by set"].values()] == ["worse", "better"]


@pytest.mark.parametrize(
    ("labels", "scores"),
    [
        (Y, {"new": np.where(LATER, NOISE, 9.0 * Y - 4)}),
        (Y, {"old": LOGIT + NOISE, "new": np.where(LATER, LOGIT - NOISE, 9.0 * Y - 4)}),
        (Y & (LATER | (USER < 50)), {"old": LOGIT, "new": LOGIT + LATER}),
    ],
    ids=["alone", "equal on the holdout", "only tells the sets apart"],
)
def test_other_wins_that_pooling_would_make(undrawn, labels, scores):
    assert "“new” is better" in aucplug.report(labels, scores).verdict
    assert "the sets disagree" in aucplug.report(labels, scores, sets=SETS).verdict


def test_a_lead_that_only_pooling_gives_is_not_named(undrawn):
    page = aucplug.report(Y, {"weak": LOGIT + 5 * NOISE} | MEMORISED, sets=SETS)
    assert "“new” cannot be judged against the runner-up “old”" in page.verdict
    assert "leader" not in page.verdict + first_screen(page)


def test_a_win_in_every_set_stands_however_unequal(undrawn):
    scores = {"old": LOGIT + np.where(LATER, 5, 1) * NOISE, "new": LOGIT}
    assert aucplug.report(Y, scores, sets=SETS).verdict == "“new” is better than “old”"


@pytest.mark.parametrize(("sets", "named"), [(SETS, "test"), (LATER * 2.0, 2), (LATER, True)])
def test_the_named_set_decides(undrawn, sets, named):
    page = aucplug.report(Y, MEMORISED, sets=sets, deciding_set=named, by={"day": DAY})
    assert page.verdict.startswith("“new” is worse than “old”\nOnly the set")
    found, rows = tables(page), LATER & (DAY == "day 2")
    for cell, kept in (found["new"]["AUC"][0], LATER), (found["AUC by day"]["day 2"][2], rows):
        assert value(cell) == close(metrics.roc_auc_score(Y[kept], MEMORISED["new"][kept]))


@pytest.mark.parametrize(("models", "slices", "sets"), [(2, 12, 4), (6, 0, 0)])
def test_a_page_of_equal_models_seldom_claims_anything(monkeypatch, models, slices, sets):
    claims = []

    def count(study, verdict, checks, title):
        lines = study.overall + study.runner_up + study.by_set + study.by_slice
        found = {line.verdict for line in lines} - {"not distinguishable", "too little data"}
        claims.append(bool(found) or any(check.models for check in checks))

    monkeypatch.setattr(template, "render", count)
    rng, rows = np.random.default_rng(0), np.arange(2400)
    for _ in range(150):
        y = rng.random(len(rows)) < 0.5
        seen = y + 0.6 * rng.normal(size=len(y)) + 0.8 * rng.normal(size=(models, len(y)))
        cuts = {"by": rows % slices, "sets": rows * sets // len(rows)} if slices else {}
        aucplug.report(y, dict(enumerate(expit(seen - 0.5))), **cuts)
    assert np.mean(claims) <= 0.06


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_with_floats_and_missing_values(undrawn, frame):
    price = [[10.0, None, 2.5, -1.0][user % 4] for user in USER]
    by = frame({"split": SETS, "price": price})
    found = tables(aucplug.report(Y, frame({"a": NOISE, "b": LOGIT}), by=by, sets=SETS))
    assert [title for title in found if title.startswith("AUC by")] == [
        "AUC by split",
        "AUC by price",
    ]
    assert [*found["AUC by price"]] == ["-1", "2.5", "10", "_missing_"]


def test_a_thin_slice_keeps_its_note(undrawn):
    page = aucplug.report(Y, {"a": NOISE, "b": LOGIT}, by={"early": np.arange(ROWS) < 40})
    assert re.search(r"True only \d+ \w+ rows: too few", text_of(page.html))


def test_the_page_holds_no_absolute_path_or_id(undrawn):
    paths = np.where(LATER, "/home/ann/runs/7/part.csv", "/tmp/ann/8/part.csv")
    scores, ids = {r"C:\ann\old.npy": NOISE, "new": LOGIT}, np.char.add("user-", USER.astype(str))
    page = aucplug.report(Y, scores, group_id=ids, sets=paths, deciding_set="/tmp/ann/8/part.csv")
    assert not re.search(r"\bann\b|user-\d", page.html + str(page))
    assert page.verdict == "“new” is better than “old.npy”\nOnly the set “8/part.csv” decides"


def test_slices_lose_their_folders_too(undrawn):
    files = np.array(["/home/ann/logs/a.csv", "/home/ann/logs/b.csv", "/cart", r"\N"])[USER % 4]
    page = aucplug.report(Y, LOGIT, by={"file": files})
    assert {*tables(page)["AUC by file"]} == {"a.csv", "b.csv", "/cart", r"\N"}


def test_no_leader_is_named_while_the_best_model_may_be_the_reversed_one(undrawn):
    page = aucplug.report(Y, {"old": SIX["a"], "fair": SIX["b"], "credit": -SIX["e"]})
    assert page.verdict.splitlines()[:2] == [
        "“fair” is better than “old”",
        "No model is named the leader while some scores are reversed",
    ]
    assert "<small>leader" not in page.html


def test_a_lone_model_faces_chance_by_a_bootstrapped_metric(undrawn):
    metrics = [aucplug.PartialAUC(max_fpr=0.1), aucplug.LogLoss(from_logits=True)]
    for metric, said in zip(metrics, ["is better than chance", "has Log loss"], strict=True):
        assert said in aucplug.report(Y, LOGIT, metrics=[metric], by={"later": LATER}).verdict


@pytest.mark.parametrize(
    "scores", [[0, 0, 0], [-np.inf, np.inf, np.inf], [-1e308, 0, 1e308], [1e9, 1e9, 1e9 + 1e-7]]
)
def test_awkward_scores_still_give_a_page(scores):
    html = aucplug.report([0, 1, 1], scores, by={"day": [1, 1, 2]}, sets=[1, 2, 2]).html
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


def test_the_largest_page_is_small_and_keeps_the_worst_slice(undrawn):
    rng = np.random.default_rng(0)
    y, codes = rng.random(30_000) < 0.5, rng.integers(0, 1000, (20, 30_000))
    codes[7, :150] = 321
    names = np.array([f"{code}" + '"' * 200 for code in range(1000)], object)
    scores = {f"model {n}": y + (1 - n / 12) * rng.normal(size=len(y)) for n in range(10)}
    scores["model 9"] = np.where(codes[7] == 321, -1.0 * y, scores["model 9"])
    page = aucplug.report(y, scores, by=dict(enumerate(names[codes])))
    assert len(page.html.encode()) < 4_500_000  # the plots take under 500,000 more
    assert "“model 9” is worse than “model 0” in 1 slice: 7 “321" in page.verdict
    assert text_of(page.html).count("Summarised: of the 1,000 slices") == 20
    assert "no time to slice “model 8”" in page.html


def test_columns_share_the_room_on_the_page(undrawn, monkeypatch):
    monkeypatch.setattr(slicing, "_MOST_LINES", 30)
    found = tables(aucplug.report(Y, SIX, by={"many": USER, "day": DAY}))
    assert [len(found[f"AUC by {column}"]) for column in ("many", "day")] == [27, 3]


def test_a_shortened_bootstrap_is_told(undrawn):
    page = aucplug.report(Y, SIX, metrics=[aucplug.KS()], sets=USER % 40)
    assert re.search(r"each bootstrap has \d+ resamples", page.html)
    assert page.verdict.startswith("The leader “e” is better than “a”")


def test_a_failed_save_leaves_the_old_file(undrawn, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError("no space left")

    page, path = aucplug.report(Y, LOGIT), tmp_path / "report.html"
    path.write_text("old")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="no space"):
        patch.setattr("os.fsync", full)
        page.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    pickle.loads(pickle.dumps(page)).save(path)
    assert path.read_text(encoding="utf-8") == page.html


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"scores": {}}, "scores is empty"),
        ({"scores": {"new": LOGIT[1:]}}, r"scores\['new'\]"),
        ({"scores": dict.fromkeys(range(11), LOGIT)}, "at most 10"),
        ({"by": {"id": np.arange(ROWS)}}, r"by\['id'\] has 6,000 .* limit is 1,000"),
        ({"sets": USER}, "sets has 200 .* limit is 100"),
        ({"sets": SETS, "deciding_set": "holdout"}, "choose one of test, validation"),
        ({"deciding_set": "test"}, "pass each row's set"),
        ({"metrics": [aucplug.GAUC()]}, "needs group_id"),
        ({"metrics": [aucplug.LogLoss()]}, "from_logits"),
        ({"metrics": [aucplug.PerColumn(aucplug.AUC())]}, "each of one column"),
        ({"metrics": [aucplug.AUC()], "weighting": "uniform"}, "set weighting on each"),
        ({"level": 95}, "level"),
        ({"y_true": np.ones(ROWS)}, "only one class"),
        ({"y_true": [], "scores": [], "by": {"day": []}, "sets": []}, "no rows"),
    ],
)
def test_bad_input_is_named(changes, words):
    with pytest.raises(ValueError, match=words):
        aucplug.report(**{"y_true": Y, "scores": LOGIT} | changes)


def test_matplotlib_and_jinja_are_needed_only_by_a_report():
    hidden = "import sys; sys.modules['matplotlib'] = sys.modules['jinja2'] = None"
    code = f"{hidden}; import aucplug; aucplug.report([], [])"
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "in report" in ended.stderr and "aucplug[plot]" in ended.stderr
