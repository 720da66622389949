"""A list of metrics gives the table of `aucplug.evaluate`, which has oracles of its own."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import aucplug
from aucplug import (
    AUC,
    GAUC,
    MRR,
    NDCG,
    XAUC,
    BucketedAUC,
    CalibrationRatio,
    Gini,
    GroupedXAUC,
    GroupMetric,
    InputError,
    LogLoss,
    NormalizedEntropy,
    PerColumn,
    RecallAtFPR,
    RowMetric,
    SumMetric,
)
from aucplug.distributed import sizing
from tests.core.distributed.clicks import assert_same_table
from tests.core.distributed.engine import front


class Brier(SumMetric):
    higher_is_better, value_range, score_scale = False, (0, 1), "probability"

    def terms(self, rows):
        return [(rows.scores - rows.labels) ** 2]


class TopScore(GroupMetric):
    def group_values(self, groups):
        return np.maximum.reduceat(groups.scores, [own.start for own in groups])


class FirstScore(RowMetric):
    def value(self, rows):
        return rows.scores[0]


def make_log(rows=1500):
    rng = np.random.default_rng(0)
    click, user = rng.integers(0, 2, rows), rng.integers(0, 60, rows)
    scores = {
        name: 1 / (1 + np.exp(-rng.normal(skill * (click - 0.5)).round(1)))
        for name, skill in {"old": 0.6, "new": 1.2, "rerun": 1.1, "backward": -2}.items()
    }
    return pd.DataFrame(scores).assign(
        click=click,
        grade=click * rng.integers(1, 4, rows),
        w=rng.exponential(size=rows),
        user=[f"é{number}" for number in user],
        request=user * 3 + rng.integers(0, 3, rows),
        country=rng.choice(["day 10", "day 9", "_missing_", None], rows, p=[0.7, 0.1, 0.1, 0.1]),
        slot=pd.array(rng.choice([10, 9, None], rows), "Int64"),
        price=rng.choice([0.1, 2, np.nan], rows).astype("f4"),
        day=pd.to_datetime(rng.choice([1, 0, np.nan], rows), unit="D"),
        band=pd.cut(rng.random(rows), 3, labels=["low", "mid", "high"]),
        flag=rng.random(rows) < 0.5,
    )


LOG = make_log()
SUMS = [LogLoss(), NormalizedEntropy(), CalibrationRatio(), Brier()]
GROUPED = [GAUC(), NDCG(3), MRR(), TopScore()]
OTHERS = [AUC(), Gini(), RecallAtFPR(0.3), BucketedAUC()]
COLUMNS = {"label": "click", "score": ["old", "new"], "group_id": "request"}


@pytest.fixture(autouse=True)
def small_ranges(monkeypatch):
    monkeypatch.setattr(sizing, "_FEWEST_RANGE_ROWS", 50)
    monkeypatch.setattr(sizing, "_ONE_IN", 3)


def partitions(log):
    return [log[:0], log[:1], log[1:400], log[400:900], log[900:]]


def check(metrics, log=LOG, **keywords):
    table = front.evaluate(partitions(log), metrics, **COLUMNS | keywords)
    assert_same_table(table, aucplug.evaluate(log, metrics, **COLUMNS | keywords))
    return table


@pytest.mark.parametrize("by", [None, "country", ["flag", "slot"]])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("more", [[], [XAUC(), FirstScore()]])
def test_every_kind_of_metric_together(by, weights, more):
    check([*SUMS, *GROUPED, *OTHERS, *more], by=by, sample_weight=weights)


@pytest.mark.parametrize("by", ["country", "slot", "price", "day", "band", ["band", "day"]])
def test_slices_keep_their_types_and_order_though_partitions_see_only_some(by):
    log = LOG.sort_values(by, ascending=False)
    check([LogLoss()], log, by=by)
    pieces = [pa.Table.from_pandas(part) for part in partitions(log)]
    expected = aucplug.evaluate(pa.Table.from_pandas(log), [LogLoss()], **COLUMNS, by=by)
    assert_same_table(front.evaluate(pieces, metrics=[LogLoss()], **COLUMNS, by=by), expected)


def test_grades_though_a_partition_has_only_zeros_and_ones():
    check([NDCG(3), GroupedXAUC(), XAUC()], LOG.sort_values("grade"), label="grade")


@pytest.mark.parametrize("level", [None, 0.9])
def test_columns_of_scores(level):
    frame = {"y": LOG["grade"].to_numpy() % 3, "p": LOG[["old", "new", "rerun"]].to_numpy()}
    frame["flag"] = LOG["flag"].to_numpy()
    pieces = [
        {name: column[at : at + 500] for name, column in frame.items()} for at in (0, 500, 1000)
    ]
    metrics = [PerColumn(AUC(), "weighted"), PerColumn(LogLoss())]
    keywords = {"label": "y", "score": "p", "by": "flag", "level": level}
    expected = aucplug.evaluate(frame, metrics, **keywords)
    assert_same_table(front.evaluate(pieces, metrics, **keywords), expected)


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"by": "country", "sample_weight": "w"},
        {"cluster_id": "user", "by": "flag"},
        {"score": {"old": ["old"], "new": ["new", "rerun"]}, "method": "normal"},
        {"score": ["old", "backward"]},
    ],
)
def test_intervals_and_verdicts(keywords):
    table = check([*SUMS, *GROUPED, AUC(), BucketedAUC()], level=0.9, **keywords)
    assert np.isfinite(table["low"]).all()
    assert {"better", "scores reversed"} & set(table["verdict"])


def test_intervals_with_rows_as_units_and_from_a_bootstrap():
    check([*SUMS, RecallAtFPR(0.3)], LOG[:1000], group_id=None, level=0.9)
    check(SUMS, group_id=None, cluster_id="user", level=0.9)


def test_a_slice_too_large_for_an_interval_says_so(monkeypatch):
    monkeypatch.setattr(sizing, "MOST_WHOLE_ROWS", 600)
    metrics, keywords = [AUC(), GAUC()], COLUMNS | {"by": "country", "level": 0.9}
    with pytest.warns(RuntimeWarning, match="intervals only for grouped means and sums"):
        table = front.evaluate(partitions(LOG), metrics, **keywords)
    expected = aucplug.evaluate(LOG, metrics, **keywords)
    large = (table["rows"] > 600) & (table["metric"] == "auc_exact")
    assert table["verdict"][large].tolist() == ["", "not judged"]
    np.testing.assert_allclose(table["value"], expected["value"], rtol=1e-12)
    np.testing.assert_allclose(table["low"], np.where(large, np.nan, expected["low"]))
    judged = np.isfinite(table["p_value"])
    assert (table["p_value"][judged] >= expected["p_value"][judged] * (1 - 1e-6)).all()
    claims = max(one.claims for one in table.comparisons if one)
    assert claims >= max(one.claims for one in expected.comparisons if one)


@pytest.mark.parametrize("other", range(1, 5))
def test_a_group_in_two_clusters_is_refused_and_the_cure_is_right(other):
    log = LOG.copy()
    log.loc[1400, "user"] = f"stranger {other}"
    keywords = {"cluster_id": "user", "level": 0.9}
    with pytest.raises(InputError, match=r"more than one cluster.*pass both columns"):
        front.evaluate(partitions(log), [GAUC()], **COLUMNS, **keywords)
    check([GAUC()], log, group_id=["user", "request"], **keywords)
    check([GAUC()], log, cluster_id="user")


@pytest.mark.parametrize("level", [None, 0.9])
@pytest.mark.parametrize("by", [None, "click"])
@pytest.mark.parametrize("rows", [0, 1500])
def test_undefined_values(level, by, rows, recwarn):
    log = LOG[:rows].assign(click=1)
    check([AUC(), GAUC(), NormalizedEntropy()], log, by=by, level=level)
    messages = [str(w.message) for w in recwarn if w.category is aucplug.UndefinedMetricWarning]
    assert len(set(messages)) == bool(rows or not by)
    if messages:
        with pytest.raises(aucplug.UndefinedMetricError):
            front.evaluate(partitions(log), [GAUC()], **COLUMNS, level=level, strict=True)


def test_bad_input():
    spoiled = LOG.assign(new=LOG["new"].mask(LOG.index == 407))
    with pytest.raises(
        InputError, match=r"score 'new' is NaN or missing at row 7.*partition 3"
    ) as e:
        front.evaluate(partitions(spoiled), [AUC()], **COLUMNS)
    assert e.value.row == 7
    with pytest.raises(InputError, match="pass a list of metrics"):
        front.evaluate([LOG], AUC(), label="click", score="old", by="country")
    with pytest.raises(InputError, match=r"by 'slot'.*across partitions"):
        front.evaluate([LOG.assign(slot=1), LOG.assign(slot="1")], [AUC()], **COLUMNS, by="slot")
