import datetime
import pickle
import tracemalloc
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import average_precision_score

import aucplug
from aucplug import AUC, GAUC, BucketedAUC, InputError, ReservoirAUC, StateFileError, Window
from aucplug.metrics.bucketed_gauc import BucketedGAUC
from aucplug.metrics.per_column import PerColumn
from aucplug.metrics.precision import AveragePrecision
from tests import oracle


def plain_auc(y, s, g, w):
    return oracle.auc(y, s, w)


def column_mean(value_of):
    return lambda y, s, g, w: np.mean([value_of(y[:, j], s[:, j], g, w) for j in range(3)])


METRICS = [
    (AUC(), plain_auc),
    (BucketedAUC(), plain_auc),
    (ReservoirAUC(), plain_auc),
    (AveragePrecision(), lambda y, s, g, w: average_precision_score(y, s, sample_weight=w)),
    (GAUC(), oracle.gauc),
    (BucketedGAUC(), oracle.gauc),
    (PerColumn(AUC()), column_mean(plain_auc)),
    (PerColumn(GAUC()), column_mean(oracle.gauc)),
]
each_metric = pytest.mark.parametrize(
    ("metric", "expected"), METRICS, ids=[metric.name for metric, _ in METRICS]
)


class Stream:
    def __init__(self, metric, rows=400, seed=0):
        self.rng = rng = np.random.default_rng(seed)
        shape = (rows, 3) if metric.multi_column else rows
        self.y = rng.integers(2, size=shape)
        self.s = (rng.integers(12, size=shape) + 3 * self.y).astype(np.float32)
        self.g = rng.choice(["ann", "bo", "çy"], rows) if metric.needs_groups else None
        self.w = rng.integers(1, 4, rows) / 2

    def __getitem__(self, rows):
        return self.y[rows], self.s[rows], None if self.g is None else self.g[rows], self.w[rows]

    def feed(self, window, rows, times=None):
        *columns, weights = self[rows]
        when = None if times is None else times[rows]
        return window.update(*columns, sample_weight=weights, timestamp=when)


def restored(window):
    return pickle.loads(pickle.dumps(aucplug.from_bytes(window.to_bytes())))


@each_metric
def test_a_window_of_rows_is_exact_at_any_batch_size(metric, expected):
    stream, window = Stream(metric, 500), Window(metric, rows=40)
    for start, stop in pairwise([0, 30, 31, 31, 70, 200, 239, 240, *range(241, 501)]):
        stream.feed(window, slice(start, stop))
        if stop <= 240 or stop == 500:
            last = stream[max(stop - 40, 0) : stop]
            assert window.compute() == pytest.approx(expected(*last), abs=1e-12)
            assert window.row_count == min(stop, 40)
            window = restored(window)


@each_metric
def test_small_batches_stay_in_order_when_they_are_joined(metric, expected):
    stream, window = Stream(metric, 330), Window(metric, rows=150)
    for row in range(330):
        stream.feed(window, slice(row, row + 1))
    whole = stream.feed(Window(metric, rows=150), slice(180, 330))
    assert window.compute() == pytest.approx(whole.compute(), abs=1e-12)


@each_metric
@pytest.mark.parametrize("batch", [1, 37, 400])
def test_a_window_of_time_keeps_the_late_rule_at_any_batch_size(metric, expected, batch):
    stream, window = Stream(metric), Window(metric, duration=30)
    times = np.arange(400) // 2 - stream.rng.choice([0, 5, 29, 30, 70], 400) - 100
    times[:2] = -101, -100  # a lone first timestamp would be in doubt
    for start in range(0, 400, batch):
        stream.feed(window, slice(start, start + batch), times)
        window = restored(window) if start == 185 else window
    inside = times > times.max() - 30
    assert window.compute() == pytest.approx(expected(*stream[inside]), abs=1e-12)
    assert window.row_count == inside.sum()
    assert window.late_rows == sum(t <= times[: i + 1].max() - 30 for i, t in enumerate(times)) > 0
    assert f"{window.late_rows} left out as late" in repr(window)


@each_metric
def test_windows_of_time_merge_to_the_window_of_both_streams(metric, expected):
    stream, times = Stream(metric), np.arange(400) // 4
    shard = np.where(times > 90, 0, stream.rng.integers(3, size=400))
    for order in ([0, 1, 2], [2, 1, 0]):
        parts = [stream.feed(Window(metric, duration=20), shard == i, times) for i in order]
        before = parts[1].compute()
        whole = parts[0].fresh().merge(parts[0]).merge(parts[1].fresh()).merge(parts[1])
        whole.merge(parts[2])
        assert whole.compute() == pytest.approx(expected(*stream[times >= 80]), abs=1e-12)
        stream.feed(whole, times == 85, times)
        assert (parts[1].compute(), whole.late_rows) == (before, 0)


def test_windows_of_rows_refuse_to_merge_and_name_the_way_to_pool_them():
    first = Window(AUC(), rows=2).update([0, 1, 0], [9, 4, 3])
    second = Window(AUC(), rows=2).update([1, 0], [2, 1])
    with pytest.raises(InputError, match=r"no common order.*current"):
        first.merge(second)
    assert first.current().merge(second.current()).compute() == 0.75
    with pytest.raises(InputError, match="cannot merge"):
        Window(AUC(), duration=1).merge(Window(AUC(), duration=2))


NOON = datetime.datetime(2030, 5, 1, 12)
MOMENTS = [NOON + datetime.timedelta(minutes=minutes) for minutes in (0, 1, 30, 60)]
ZONE = datetime.timezone(datetime.timedelta(hours=5))


@pytest.mark.parametrize(
    "duration",
    [3600, "1h", "60 min", datetime.timedelta(hours=1), np.timedelta64(1, "h"), pd.Timedelta("1h")],
)
@pytest.mark.parametrize(
    "times",
    [
        MOMENTS,
        [moment.replace(tzinfo=datetime.UTC).astimezone(ZONE) for moment in MOMENTS],
        np.array(MOMENTS, "M8[ns]"),
        np.array(MOMENTS, "M8[m]"),
        pd.Series(MOMENTS).dt.tz_localize("Asia/Tokyo"),
        pl.Series(MOMENTS),
        pa.array(MOMENTS),
        [moment - NOON for moment in MOMENTS],
        pd.Series(MOMENTS) - NOON,
        [0, 60.0, 1800, 3600],
    ],
)
def test_every_form_of_time(duration, times):
    y, s = [1, 1, 0, 1], [0, 5, 3, 2]
    whole = Window(AUC(), duration=duration).update(y, s, timestamp=times)
    singly = restored(whole.fresh())
    for row, moment in enumerate(times.to_pylist() if isinstance(times, pa.Array) else times):
        singly.update([y[row]], [s[row]], timestamp=moment)
    assert whole.compute() == singly.compute() == 0.5
    assert whole.row_count == singly.row_count == 3


def test_an_empty_batch_moves_the_window_on():
    window = Window(AUC(), duration=10).update([1, 0], [2, 1], timestamp=0)
    assert window.update([], [], timestamp=9).compute() == 1
    with pytest.warns(aucplug.UndefinedMetricWarning, match="no rows"):
        assert np.isnan(window.update([], [], timestamp=10).compute())


@each_metric
@pytest.mark.parametrize("batch", [1, 37, 400])
@pytest.mark.parametrize("strays", [[0], [350], [350, 351, 380], range(300, 330), range(3, 390, 9)])
def test_stray_timestamps_lose_no_other_row(metric, expected, batch, strays):
    stream, window = Stream(metric), Window(metric, duration=120)
    times = 1_900_000_000 + np.arange(400) // 2
    inside = (times > times.max() - 120) & ~np.isin(np.arange(400), strays)
    times[strays] *= 1000
    for start in range(0, 400, batch):
        stream.feed(window, slice(start, start + batch), times)
        window = restored(window) if start in (333, 351) else window
    assert window.compute() == pytest.approx(expected(*stream[inside]), abs=1e-12)
    assert window.row_count == inside.sum()
    assert window.late_rows == len(strays) or len(strays) == 30  # those expire one another


@pytest.mark.parametrize("stray_rows", [0, 2, 5000])
def test_one_stray_timestamp_for_a_whole_batch_loses_no_other_row(stray_rows):
    window = Window(AUC(), duration="1h").update([1, 0], [2, 1], timestamp=NOON)
    window.update(np.ones(stray_rows), np.zeros(stray_rows), timestamp=NOON.replace(year=2099))
    window = window.fresh().merge(window)
    window.update([1, 0], [4, 3], timestamp=MOMENTS[1]).update([1], [5], timestamp=MOMENTS[2])
    assert (window.compute(), window.row_count, window.late_rows) == (5 / 6, 5, stray_rows)


def test_a_stream_resumes_at_once_after_a_pause_and_stragglers_stay_late():
    window = Window(AUC(), duration=10).update([1, 0], [2, 1], timestamp=0)
    assert window.update([1, 0], [1, 2], timestamp=10**6).compute() == 0
    window.update([1] * 50, [9] * 50, timestamp=1)
    assert (window.compute(), window.row_count, window.late_rows) == (0, 2, 50)


def test_a_backlog_just_after_a_pause_loses_none_of_the_new_rows():
    window = Window(AUC(), duration=10).update([1, 0], [2, 1], timestamp=0)
    window.update([1, 0], [1, 4], timestamp=1000).update([1] * 9, [9] * 9, timestamp=range(9))
    assert (window.update([1], [5], timestamp=1001).compute(), window.row_count) == (0.5, 3)


def test_a_settled_clock_stays_and_warns_if_all_rows_are_late():
    window = Window(AUC(), duration=10).update([1, 0], [2, 1], timestamp=[1000, 1001])
    with pytest.warns(RuntimeWarning, match="set back"):
        window.update([1, 0] * 50, [1, 2] * 50, timestamp=range(100))
    assert (window.compute(), window.late_rows) == (1, 100)


@pytest.mark.filterwarnings("ignore:the latest rows were all late")
@pytest.mark.parametrize("seed", range(20))
def test_wild_timestamps_give_one_result_at_any_batch_size(seed):
    stream = Stream(AUC(), 80, seed)
    jumps = stream.rng.choice([0, 0, 0, 0, -4, 7, 15, -15, 300, -300], 80)
    times = np.arange(80) // 2 + np.repeat(jumps, stream.rng.integers(1, 5, 80))[:80]
    whole = stream.feed(Window(AUC(), duration=10, steps=10), slice(None), times)
    singly = whole.fresh()
    for row in range(80):
        singly = pickle.loads(pickle.dumps(stream.feed(singly, slice(row, row + 1), times)))
    assert repr(singly) == repr(whole)
    assert whole.row_count + whole.late_rows <= 80


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"timestamp": None}, "needs timestamp"),
        ({"timestamp": [5000, np.nan]}, "timestamp is NaN or missing at row 1"),
        ({"timestamp": [NOON, None]}, "missing at row 1"),
        ({"timestamp": np.array([NOON, "NaT"], "M8[s]")}, "missing at row 1"),
        ({"timestamp": np.inf}, "too large"),
        ({"timestamp": 1.9e12}, "pass datetimes or seconds"),
        ({"timestamp": "noon"}, "pass all numbers"),
        ({"timestamp": [NOON, 3]}, "pass all numbers"),
        ({"timestamp": [1, 2, 3]}, "unequal lengths"),
        ({"y_true": [1, -1]}, "third value, -1, at row 1"),
        ({"y_score": [1, np.nan]}, "y_score"),
        ({"group_id": ["a", "a"]}, "mixes"),
        ({"group_id": np.array([2**63, 1], np.uint64)}, "mixes"),
        ({"group_id": None}, "needs group_id"),
    ],
)
def test_a_refused_batch_changes_nothing(change, message):
    window = Window(GAUC(), duration="1h").update([1, 0], [2, 1], [7, 7], timestamp=0)
    window = restored(window.update([1, 0], [1, 2], [-1, -1], timestamp=100))
    call = {"y_true": [1, 0], "y_score": [1, 2], "group_id": [7, 7], "timestamp": 3650}
    with pytest.raises(InputError, match=message):
        window.update(**call | change)
    assert (window.compute(), window.row_count) == (0.5, 4)


def test_rows_that_could_not_be_joined_are_refused_on_arrival():
    columns = Window(PerColumn(AUC()), rows=9).update([0, 1], np.eye(2))
    with pytest.raises(InputError, match="3 columns"):
        columns.update([0, 1, 2], np.eye(3))
    assert columns.compute() == 1
    numbered = Window(GAUC(), duration=9).update([1, 0], [2, 1], [7, 7], timestamp=0)
    with pytest.raises(InputError, match="mixes"):
        numbered.merge(numbered.fresh().update([1], [1], ["a"], timestamp=50))
    assert numbered.compute() == 1


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"rows": 5, "duration": 5},
        {"rows": 0},
        {"rows": 2.5},
        {"rows": 5, "steps": 3},
        {"duration": 0},
        {"duration": np.nan},
        {"duration": "soon"},
        {"duration": np.timedelta64(1, "M")},
        {"duration": 5, "steps": 10**9},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError):
        Window(AUC(), **settings)


@pytest.mark.parametrize("length", [{"rows": 1000}, {"duration": 10}])
def test_memory_stays_bounded_while_new_users_keep_coming(length):
    window, y = Window(GAUC(), **length), np.arange(100) % 2

    def held_after(start, stop):
        for step in range(start, stop):
            users = [f"user-{step}-{row // 2}" for row in range(100)]
            window.update(y, y, users, timestamp=step if "duration" in length else None)
        return len(pickle.dumps(window)), tracemalloc.get_traced_memory()[0]

    held_after(100, 130)
    tracemalloc.start()
    try:
        early, late = held_after(130, 200), held_after(200, 700)
    finally:
        tracemalloc.stop()
    assert late[0] < 1.1 * early[0]
    assert late[1] < early[1] + 100_000  # the 50,000 later rows would take a megabyte


@pytest.mark.parametrize("when", [None, 0])
def test_the_window_shares_no_memory_with_its_input(when):
    window = Window(AUC(), **({"rows": 2} if when is None else {"duration": 1}))
    scores = np.array([2.0, 1.0])
    window.update([1, 0], scores, timestamp=when)
    scores[0] = 0
    window.current().update([1], [-5])
    assert window.compute() == 1
    assert window.reset().row_count == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state | {"newest": 10**6},
        lambda state: state | {"late_rows": -1},
        lambda state: state | {"steps": state["steps"] * 2},
        lambda state: state | {"steps": [[0, 2, GAUC()]]},
    ],
)
def test_an_inconsistent_file_is_refused(damage):
    window = Window(AUC(), duration=10).update([1, 0], [2, 1], timestamp=0)
    state = damage(window.snapshot())
    window.snapshot = lambda: state
    with pytest.raises(StateFileError):
        aucplug.from_bytes(window.to_bytes())
