"""What release 0.1.0 pickled opens whole, and carries on."""

import pickle

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import aucplug
from tests import oracle
from tests.core.conformance_table import SUBJECTS
from tests.stored import contents
from tests.stored.contents import (
    ALL,
    IDS,
    LABELS,
    LATER,
    NAMES,
    RIVAL,
    ROW,
    SCORES,
    STORED,
    USERS,
    WEIGHTS,
    feed,
)


def opened(name):
    return contents.opened("core", name)


def gauc(weighting, ids=USERS):
    return lambda r, w: oracle.gauc(LABELS[r], SCORES[r], ids[r], w, weighting)


def auc(r, w):
    return oracle.auc(LABELS[r], SCORES[r], w)


def last_hundred(rows):
    return ROW[rows][-100:]


def per_label(r, w):
    return (gauc("impressions")(r, w) + oracle.gauc(1 - LABELS[r], RIVAL[r], USERS[r])) / 2


def per_class(r, w):
    return roc_auc_score(contents.CLASSES[r], contents.CLASS_SCORES[r], multi_class="ovr")


def as_in_conformance(metric):
    (value,) = (value for other, value in SUBJECTS if other.specification == metric.specification)
    return lambda r, w: value(LABELS[r], SCORES[r], USERS[r], w)


ORACLES = {
    "top_auc": as_in_conformance(aucplug.TopAUC(0.5)),
    "ks": as_in_conformance(aucplug.KS()),
    "ndcg": as_in_conformance(aucplug.NDCG(2)),
    "auc": auc,
    "auc_weighted": auc,
    "auc_max_fpr": lambda r, w: roc_auc_score(LABELS[r], SCORES[r], max_fpr=0.3),
    "average_precision": lambda r, w: average_precision_score(
        LABELS[r], SCORES[r], sample_weight=w
    ),
    "partial_auc": lambda r, w: roc_auc_score(LABELS[r], SCORES[r], max_fpr=0.6),
    "gauc_integer": gauc("impressions"),
    "gauc_string": gauc("uniform"),
    "gauc_composite": gauc("pairs"),
    "bucketed_auc": auc,
    "bucketed_gauc": gauc("impressions"),
    "coarse_auc": auc,
    "coarse_gauc": gauc("impressions", USERS % 2),
    "reservoir": auc,
    "per_label": per_label,
    "per_class": per_class,
    "window_rows": lambda r, w: gauc("impressions")(last_hundred(r), w),
    "window_duration": lambda r, w: auc(last_hundred(r), w[-100:]),
}


def check(name, metric, rows):
    empty, _, weighted = contents.metrics()[name]
    assert type(metric) is type(empty)
    assert metric.specification == empty.specification
    if name not in ORACLES:  # a full reservoir, which must go on drawing the same sample
        assert metric.compute() == pytest.approx(feed(name, empty, rows).compute(), abs=1e-12)
        return
    expected = ORACLES[name](rows, WEIGHTS[rows] if weighted else None)
    if name.startswith("coarse"):
        low, high = metric.bounds()
        assert low <= expected <= high < low + 0.05
    else:
        assert metric.compute() == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("name", contents.metrics())
def test_a_metric_has_its_rows_and_takes_more(name):
    check(name, opened(name), STORED)
    metric = feed(name, opened(name), LATER)
    check(name, metric, ALL)
    check(name, pickle.loads(pickle.dumps(metric)), ALL)
    check(name, aucplug.from_bytes(metric.to_bytes()), ALL)
    if name not in ("window_rows", "reservoir_full"):
        check(name, feed(name, metric.fresh(), LATER).merge(opened(name)), ALL)


def test_settings_survive():
    assert opened("empty").specification == aucplug.GAUC("positives").specification
    metric = opened("pos_label")
    assert metric.update(["yes"], [0.9]).compute() == 0.75
    with pytest.raises(aucplug.InputError):
        metric.update(["maybe"], [0.9])


@pytest.mark.parametrize("name", ["monitor", "monitor_rules"])
def test_a_monitor_keeps_its_alerts_and_raises_more(name):
    monitor = opened(name)
    earlier = monitor.alerts
    assert monitor.rows_seen == 160
    assert earlier[-1].kind == "floor"
    raised = monitor.update(LABELS[LATER], SCORES[LATER], NAMES[LATER])
    assert raised
    assert monitor.alerts == earlier + raised
    value = auc if name == "monitor" else gauc("impressions")
    assert monitor.window.compute() == pytest.approx(value(last_hundred(ALL), None))


def test_an_alert():
    alert = opened("alert")
    assert alert == opened("monitor").alerts[-1]
    assert alert.value == pytest.approx(auc(last_hundred(slice(alert.rows_seen)), None))
    assert "under the floor of 0.9900" in str(alert)


@pytest.mark.parametrize("kind", IDS)
def test_group_ids(kind):
    metric = aucplug.GAUC().update(LABELS[STORED], SCORES[STORED], opened(f"ids_{kind}")[STORED])
    metric.update(LABELS[LATER], SCORES[LATER], IDS[kind](LATER))
    assert metric.compute() == pytest.approx(oracle.gauc(LABELS, SCORES, USERS))


def test_score_tables():
    table = opened("score_table")
    assert isinstance(table, aucplug.ScoreTable)
    assert table.auc() == pytest.approx(auc(ALL, WEIGHTS))
    assert table.average_precision() == pytest.approx(ORACLES["average_precision"](ALL, WEIGHTS))
    assert table.lift(4).row_count == 4
    coarse = opened("coarse_table")
    assert len(coarse) <= 64
    assert np.sum(coarse.positives) == LABELS.sum()
    assert coarse.roc_curve()["tpr"][-1] == 1


def test_a_table():
    frame = opened("table").to_pandas().set_index("id")
    assert len(frame) == 12
    assert frame.loc["usér 5", "auc"] == pytest.approx(auc(USERS == 5, None))


def test_an_interval_prints_and_serves_as_a_baseline():
    interval = opened("interval")
    assert interval.low < interval.value < interval.high
    assert interval.value == pytest.approx(oracle.gauc(LABELS, SCORES, USERS))
    assert str(interval).startswith(f"GAUC {interval.value:.4f} (95% interval")
    monitor = aucplug.Monitor(aucplug.Window(aucplug.GAUC(), rows=100), baseline=interval)
    assert (monitor.baseline, monitor.baseline_stderr) == (interval.value, interval.stderr)


def test_comparisons():
    whole, by_slice = opened("comparison"), opened("slice_comparison")
    assert whole.difference == pytest.approx(oracle.auc(LABELS, RIVAL) - auc(ALL, None))
    assert whole.verdict == "better"
    assert "better" in str(whole)
    halves = [auc(half == ROW % 2, None) for half in (0, 1)]
    assert by_slice["baseline"] == pytest.approx(halves)
    assert [each.baseline for each in by_slice.comparisons] == pytest.approx(halves)
    assert sum(by_slice.counts.values()) == 2
    assert by_slice.summary in str(by_slice)
