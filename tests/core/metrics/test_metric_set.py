import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import aucplug
from aucplug import (
    AUC,
    GAUC,
    MRR,
    NDCG,
    XAUC,
    BucketedAUC,
    BucketedGAUC,
    InputError,
    LogLoss,
    MetricSet,
    NormalizedEntropy,
    PerColumn,
    UndefinedMetricError,
    UndefinedMetricWarning,
)
from tests import oracle
from tests.faults import failing_at_each_step

RNG = np.random.default_rng(0)
SCORES = RNG.integers(1, 16, (300, 2)) / 16
CLICK = RNG.random(300) < SCORES[:, 0]
LABELS = np.c_[CLICK, np.where(CLICK, RNG.random(300) < SCORES[:, 1], -1)]
USER, COUNTRY = RNG.integers(0, 6, 300), RNG.choice(["BR", "NZ", "CH"], 300)
WEIGHTS, TASKS = RNG.integers(0, 5, (300, 2)) / 2, ["click", "buy"]
kinds = pytest.mark.parametrize(
    "listed",
    [[AUC(), GAUC(), LogLoss()], [BucketedAUC(), BucketedGAUC(), LogLoss()]],
    ids=["rows", "fixed"],
)


def expected(listed, weights=None, tasks=TASKS, segments=("BR", "CH", "NZ")):
    values = {}
    for column, task in enumerate(tasks):
        for segment in (None, *segments):
            own = (LABELS[:, column] != -1) & ((segment == COUNTRY) | (segment is None))
            y, s = LABELS[own, column], SCORES[own, column]
            w = None if weights is None else weights[own, column]
            found = (
                roc_auc_score(y, s, sample_weight=w),
                oracle.gauc(y, s, USER[own], w),
                log_loss(y, s, sample_weight=w),
            )
            for metric, value in zip(listed, found, strict=True):
                values["/".join(filter(None, [task, metric.name, segment]))] = value
    return pytest.approx(values, abs=1e-12)


def fed(metrics, rows=slice(None), weights=None):
    weights = None if weights is None else weights[rows]
    return metrics.update(
        LABELS[rows], SCORES[rows], USER[rows], segment=COUNTRY[rows], sample_weight=weights
    )


@kinds
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_tasks_and_segments_through_splits_merges_and_storage(listed, weights):
    whole, right = MetricSet(listed, TASKS, ignore_label=-1), expected(listed, weights)
    for rows in np.split(RNG.permutation(300), [0, 1, 3, 100, 100]):
        part = fed(fed(whole.fresh(), rows[:2], weights), rows[2:], weights)
        whole.merge(aucplug.from_bytes(pickle.loads(pickle.dumps(part)).to_bytes()))
    assert whole.compute() == right
    assert list(whole.compute()) == list(right.expected)
    bound = whole.bind(LABELS, group_id=USER, segment=COUNTRY, sample_weight=weights)
    assert bound(1 - SCORES) != bound(SCORES) == right


@kinds
def test_keys_leave_out_the_parts_that_are_not_in_use(listed):
    metrics = MetricSet(listed).update(CLICK, SCORES[:, 0], USER)
    assert metrics.compute() == expected(listed, tasks=[""], segments=())
    metrics = MetricSet(listed, ignore_label=-1).update(
        LABELS[:, 1], SCORES[:, 1], USER, segment=COUNTRY
    )
    right = {k[4:]: v for k, v in expected(listed).expected.items() if k.startswith("buy/")}
    assert metrics.compute() == pytest.approx(right)
    assert metrics.bind(LABELS[:, 1], group_id=USER, segment=COUNTRY)(
        SCORES[:, 1]
    ) == pytest.approx(right)


@kinds
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_columns_go_by_name_and_nulls_can_mark_missing_labels(listed, frame):
    buy = [None if label == -1 else label for label in LABELS[:, 1].tolist()]
    labels = frame({"buy": buy, "note": COUNTRY, "click": CLICK})
    scores = frame({"buy": np.where(CLICK, SCORES[:, 1], np.nan), "click": SCORES[:, 0]})
    metrics = MetricSet(listed, TASKS, np.nan).update(labels, scores, USER, segment=COUNTRY)
    assert aucplug.from_bytes(metrics.to_bytes()).compute() == expected(listed)


def test_segments_keep_one_name_whatever_their_type_in_a_batch():
    metrics = MetricSet([AUC()]).update([1, 0], [2, 1], segment=[7, 7])
    metrics.update([1, 0, 1, 0], [0, 3, 1, 0], segment=[7.0, 7.0, np.nan, np.nan])
    metrics.update([1, 0], [1, 2], segment=pl.Series([0.5, 0.5]))
    values = metrics.compute()
    assert list(values) == ["auc_exact", "auc_exact/0.5", "auc_exact/7", "auc_exact/_missing_"]
    assert list(values.values())[1:] == [0, 0.25, 1]
    crossed = MetricSet([AUC()]).update([1, 0], [2, 1], segment={"a": ["x", "x"], "b": [1, 1]})
    assert crossed.compute() == {"auc_exact": 1, "auc_exact/x/1": 1}


@kinds
def test_an_undefined_value_is_nan_under_one_warning(listed):
    metrics = MetricSet(listed, TASKS, -1)
    with pytest.warns(UndefinedMetricWarning, match="6 of 6.*click/auc.*no rows") as caught:
        assert np.isnan([*metrics.compute().values()]).all()
    assert len(caught) == 1
    metrics.update([[1, -1], [0, -1]], [[0.7, 0.1], [0.2, 0.1]], [1, 1])
    with pytest.raises(UndefinedMetricError, match=r"3 of 6.*buy/auc"):
        metrics.compute(strict=True)
    with pytest.raises(UndefinedMetricError, match="buy/auc"):
        metrics.bind([[1, -1], [0, -1]], group_id=[1, 1])([[0.7, 0.1], [0.2, 0.1]])


@kinds
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"y_true": np.where(LABELS == 1, 2, LABELS)},
            "in column 'click', y_true holds the non-binary value 2",
        ),
        ({"y_true": CLICK}, "y_true has 1 columns, but 2 are named"),
        ({"y_score": SCORES * 4}, "y_score is outside 0 to 1.*from_logits=True"),
        ({"y_score": SCORES[:, 0]}, "unequal lengths or columns"),
        ({"y_score": {"buy": SCORES[:, 1], "x": SCORES[:, 0]}}, "name only some"),
        ({"group_id": None}, "needs group_id"),
        ({"group_id": USER.astype(str)}, "mixes"),
        ({"segment": None}, "always or never"),
        ({"segment": COUNTRY[1:]}, "unequal lengths"),
        ({"sample_weight": np.ones((300, 3))}, "sample_weight has shape"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(listed, change, message):
    metrics = fed(MetricSet(listed, TASKS, -1))
    given = {"y_true": LABELS, "y_score": SCORES, "group_id": USER, "segment": COUNTRY}
    with pytest.raises(InputError, match=message):
        metrics.update(**given | change)
    assert metrics.compute() == expected(listed)


@kinds
def test_a_failure_at_any_step_takes_all_rows_or_none(listed):
    start = fed(MetricSet(listed, TASKS, -1), slice(150)).state
    make = lambda: MetricSet(listed, TASKS, -1).holding(start)  # noqa: E731
    counts = {repr(each) for each in failing_at_each_step(make, lambda m: fed(m, slice(150, 153)))}
    assert counts == {repr(make()), repr(fed(make(), slice(150, 153)))}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([],), "pass a list of metrics"),
        (([AUC(), AUC()],), "names repeat"),
        (([AUC(), GAUC(pos_label="a")],), "same pos_label"),
        (([AUC(), PerColumn(GAUC())],), "same columns"),
        (([LogLoss(), NormalizedEntropy(from_logits=True)],), "all or none"),
        (([AUC()], ["a", "a"]), "distinct name"),
        (([PerColumn(AUC())], ["a", "b"]), "columns of its own"),
    ],
)
def test_bad_settings_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        MetricSet(*arguments)


def test_grades_need_every_metric_to_take_them():
    rows = [3, 0, 1], [0.9, 0.1, 0.5], [1, 1, 1]
    assert MetricSet([XAUC(), NDCG(2), MRR()]).update(*rows).compute() == {
        "xauc": 1,
        "ndcg_2": 1,
        "mrr": 1,
    }
    with pytest.raises(InputError, match=r"non-binary value 3.*y >= 4"):
        MetricSet([NDCG(2), GAUC()]).update(*rows)


@pytest.mark.parametrize(("tasks", "bytes_a_row"), [(None, 13), (TASKS, 17)])
def test_each_row_is_kept_once(tasks, bytes_a_row):
    shape = (100_000, 2) if tasks else 100_000
    labels, scores = RNG.integers(0, 2, shape), RNG.random(shape, np.float32)
    users = RNG.integers(0, 999, 100_000)
    metrics = MetricSet([AUC(), GAUC(), LogLoss(), NDCG(10), MRR(), BucketedAUC()], tasks)
    metrics.fresh().update(labels, scores, users)
    tracemalloc.start()
    for _ in range(6):
        metrics.update(labels, scores, users)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 600_000 * bytes_a_row


def test_columns_that_go_by_name_never_part_from_those_that_go_by_position():
    frame = pd.DataFrame(np.c_[LABELS, SCORES], columns=[*TASKS, "p_click", "p_buy"])
    metrics = MetricSet([AUC()], TASKS, -1)
    swapped, scores = frame[["buy", "click"]], frame[["p_buy", "p_click"]]
    named = scores.set_axis(swapped.columns, axis=1)
    for arguments, weights in ((swapped, scores), None), ((swapped, named), scores):
        with pytest.raises(InputError, match=r"put all in the order \['click', 'buy'\]"):
            metrics.update(*arguments, sample_weight=weights)
    values = metrics.update(frame, frame[["p_click", "p_buy"]]).compute()
    assert values["click/auc_exact"] == pytest.approx(roc_auc_score(CLICK, SCORES[:, 0]))


@pytest.mark.parametrize("mark", [-1, np.nan])
def test_a_cell_without_a_label_leads_to_ignore_label_and_its_score_is_not_read(mark):
    labels, scores = np.where(LABELS < 0, mark, LABELS), np.where(LABELS < 0, -1, SCORES)
    with pytest.raises(InputError, match=r"in column 'buy'.*set it as ignore_label"):
        MetricSet([LogLoss()], TASKS).update(labels, scores)
    losses = PerColumn(LogLoss(), ignore_label=mark).update(labels, scores).per_column()["value"]
    assert losses[1] == pytest.approx(log_loss(LABELS[CLICK, 1], SCORES[CLICK, 1]))


def test_the_outputs_of_a_softmax_are_never_taken_for_logits_of_separate_tasks():
    logs = np.log(np.c_[1 - SCORES[:, 0], SCORES[:, 0]])
    with pytest.raises(InputError, match="move from_logits=True to PerColumn"):
        PerColumn(LogLoss(from_logits=True)).update(CLICK, logs)
    loss = PerColumn(LogLoss(), from_logits=True).update(CLICK, logs).compute()
    assert loss == pytest.approx(log_loss(CLICK, SCORES[:, 0]))


def test_a_metric_that_needs_timestamps_is_refused_before_any_rows():
    with pytest.raises(InputError, match="needs timestamps"):
        MetricSet([AUC(), aucplug.Window(AUC(), duration="1h")])


@pytest.mark.parametrize(
    ("first", "second", "name"),
    [
        (np.array([1, 1], "m8[h]"), pd.to_timedelta(["1h", "1h"]), "3600s"),
        (np.full(2, 20_000_000), np.full(2, 2e7, np.float32), "20000000"),
    ],
)
def test_a_segment_is_one_in_any_unit(first, second, name):
    metrics = MetricSet([AUC()]).update([1, 0], [9, 7], segment=first)
    values = metrics.update([1, 0], [6, 4], segment=second).compute()
    assert values == {"auc_exact": 0.75, f"auc_exact/{name}": 0.75}


def test_the_weights_of_one_task_are_not_spread_to_the_others():
    with pytest.raises(InputError, match="names only 'click'"):
        MetricSet([AUC()], TASKS, -1).update(LABELS, SCORES, sample_weight={"click": WEIGHTS[:, 0]})


@pytest.mark.parametrize("damaged", [np.empty(0, np.int64), np.arange(300)])
def test_stored_segments_are_a_name_for_each_row(damaged):
    metrics = MetricSet([AUC()]).update(CLICK, SCORES[:, 0], segment=COUNTRY)
    with pytest.raises(ValueError, match="inconsistent"):
        metrics.fresh().restore(metrics.snapshot() | {"segments": [{"values": damaged}]})


@pytest.mark.parametrize("metric", [AUC(), BucketedAUC()])
@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_named_segment_columns_may_come_in_any_order(metric, frame):
    columns = {"home": COUNTRY, "visiting": COUNTRY[::-1]}

    def part(metrics, rows, names):
        segment = frame({name: columns[name][rows] for name in names})
        return metrics.update(CLICK[rows], SCORES[rows, 0], segment=segment)

    wanted = {metric.name: roc_auc_score(CLICK, SCORES[:, 0])}
    for home, visiting in zip(*columns.values(), strict=True):
        rows = (columns["home"] == home) & (columns["visiting"] == visiting)
        wanted[f"{metric.name}/{home}/{visiting}"] = roc_auc_score(CLICK[rows], SCORES[rows, 0])
    first = part(MetricSet([metric]), np.s_[:150], ["visiting", "home"])
    second = part(MetricSet([metric]), np.s_[150:], ["home", "visiting"])
    assert second.merge(first).compute() == pytest.approx(wanted)
    assert part(first, np.s_[150:], ["home", "visiting"]).compute() == pytest.approx(wanted)
