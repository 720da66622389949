"""BucketedGAUC against the oracle, with buckets both ample and scarce."""

import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import aucplug
from aucplug import GAUC, BucketedAUC, InputError, PrecisionWarning, StateFileError
from aucplug.metrics.bucketed_gauc import BucketedGAUC
from aucplug.state import group_buckets as group_state
from tests import oracle

WEIGHTINGS = ["impressions", "positives", "uniform", "pairs"]
coarse = pytest.mark.filterwarnings("ignore::aucplug.PrecisionWarning")


def sample(rows, groups, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.random(rows) < 0.3
    scores = rng.standard_normal(rows) + labels
    weights = rng.exponential(size=rows) * (rng.random(rows) < 0.9)
    return labels, scores, rng.integers(groups, size=rows) << 40, weights


@pytest.fixture
def small_blocks(monkeypatch):
    """Takes a few hundred rows down the paths that millions would take."""
    monkeypatch.setattr(group_state, "_FEWEST_BLOCK_ROWS", 16)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_exact_while_the_distinct_scores_fit(weighting, weighted):
    labels, scores, ids, weights = sample(300, 40)
    scores, weights = scores.round(), weights if weighted else None
    scores[:4] = np.inf, -np.inf, 0.0, -0.0
    metric = BucketedGAUC(weighting, max_buckets=10)
    value = metric.update(labels, scores, ids, sample_weight=weights).compute()
    assert value == pytest.approx(oracle.gauc(labels, scores, ids, weights, weighting), abs=1e-14)
    assert metric.bounds() == (value, value)


@pytest.mark.parametrize("seed", range(24))
def test_bounds_hold_with_few_buckets(seed):
    labels, scores, ids, weights = sample(120, 4, seed)
    scores = [scores, 1 / (1 + np.exp(-9 * scores)), 1e9 + scores][seed % 3]
    weighting, weights = WEIGHTINGS[seed % 4], weights if seed >= 12 else None
    metric = BucketedGAUC(weighting, max_buckets=2 + seed % 7)
    low, high = metric.update(labels, scores, ids, sample_weight=weights).bounds()
    assert 0 <= low <= oracle.gauc(labels, scores, ids, weights, weighting) <= high <= 1
    with pytest.warns(PrecisionWarning, match="raise max_buckets, or use GAUC"):
        assert low < metric.compute() < high


@coarse
def test_each_group_is_bucketed_as_if_alone():
    labels, scores, ids, _ = sample(3000, 3)
    scores = scores * np.where(ids, 1, 1e-9) + ids  # no one set of buckets would suit all three
    metric = BucketedGAUC("uniform", max_buckets=50).update(labels, scores, ids)
    alone = [BucketedAUC(50).update(labels[ids == i], scores[ids == i]) for i in np.unique(ids)]
    assert metric.per_group()["auc"] == pytest.approx([one.compute() for one in alone], abs=1e-14)
    assert metric.bounds() == pytest.approx(np.mean([one.bounds() for one in alone], 0), abs=1e-11)


@pytest.mark.parametrize(
    "shape",
    [
        lambda z: z,
        lambda z: z - 3,
        lambda z: 1 / (1 + np.exp(12 - z)),
        lambda z: 1 / (1 + np.exp(-12 - z)),
        lambda z: (1 / (1 + np.exp(-z))).astype(np.float32),
        lambda z: 0.5 + z * 1e-6,
        lambda z: 1e9 + z,
    ],
)
def test_ordinary_scores_need_no_setting(shape):
    labels, scores, ids, _ = sample(320_000, 2)
    scores = shape(scores)
    metric = BucketedGAUC("uniform").update(labels, scores, ids)
    exact = np.mean([roc_auc_score(labels[ids == i], scores[ids == i]) for i in np.unique(ids)])
    low, high = metric.bounds()
    assert exact - 5e-4 < low < exact < high < exact + 5e-4
    assert metric.compute() == pytest.approx(exact, abs=1e-5)


@coarse
@pytest.mark.parametrize("seed", range(20))
def test_any_split_order_and_merge_tree_agree(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    labels, scores, ids, weights = sample(600, [1, 5, 150][seed % 3], seed)
    ids = ids.astype(str) if seed % 4 == 0 else ids
    weights = weights if seed % 2 else np.ones(600)
    whole = BucketedGAUC(max_buckets=8).update(labels, scores, ids, sample_weight=weights)
    expected = whole.compute(), *whole.bounds()

    monkeypatch.setattr(group_state, "_FEWEST_BLOCK_ROWS", 16)
    order = np.argsort(ids) if seed % 5 == 0 else rng.permutation(600)
    states = [whole.fresh() for _ in range(8)]
    for rows in np.split(order, np.sort(rng.integers(600, size=40))):
        state = states[rng.integers(7)]
        state.update(labels[rows], scores[rows], ids[rows], sample_weight=weights[rows])
    while len(states) > 1:
        other = states.pop(rng.integers(len(states)))
        other = aucplug.from_bytes(other.to_bytes()) if rng.random() < 0.3 else other
        states[rng.integers(len(states))].merge(other)
    assert (states[0].compute(), *states[0].bounds()) == pytest.approx(expected, abs=1e-12)
    assert repr(states[0]) == "<BucketedGAUC(max_buckets=8): 600 rows>"


def test_per_group_and_skipped_groups():
    metric = BucketedGAUC("positives").update(
        [1, 0, 1, 1, 0, 1, 0],
        [0.9, 0.5, 0.1, 0.3, 0.3, 0.8, 0.2],
        ["nz", "nz", "nz", "ch", "fr", "de", "de"],
        sample_weight=[3, 2, 1, 1, 0, 1, 0],
    )
    table = metric.per_group()
    assert table["id"].tolist() == ["ch", "de", "fr", "nz"]
    np.testing.assert_array_equal(table["auc"], [np.nan, np.nan, np.nan, 0.75])
    assert table["positives"].tolist() == [1, 1, 0, 4]
    assert table["negatives"].tolist() == [0, 0, 0, 2]
    assert table["weight"].tolist() == [0, 0, 0, 4]
    assert (metric.groups_used, metric.groups_skipped) == (1, 3)
    assert aucplug.from_bytes(metric.to_bytes()).groups_skipped == 3


ID_KINDS = {
    "uint64": lambda n: n.astype(np.uint64) + np.uint64(2**64 - 9),
    "text": lambda n: [f"país {i}" for i in n],
    "bytes": lambda n: [b"\0" * i for i in n],
    "categorical": lambda n: pd.Categorical(n.astype(str)),
    "polars": lambda n: pl.Series(n.astype(str)),
    "dates": lambda n: n.astype("datetime64[D]"),
    "composite": lambda n: [n % 2, (n // 2).astype(str)],
}


@pytest.mark.parametrize("kind", ID_KINDS)
def test_any_kind_of_id_is_keyed_across_batches(kind, small_blocks):
    labels, scores, numbers, _ = sample(200, 9)
    scores, numbers, metric = scores.round(), numbers >> 40, BucketedGAUC(max_buckets=21)
    for rows in np.split(np.arange(200), [3, 5, 60, 64, 70, 190]):
        metric.update(labels[rows], scores[rows], ID_KINDS[kind](numbers[rows]))
        metric = pickle.loads(pickle.dumps(metric)) if len(rows) == 4 else metric
    assert metric.compute() == pytest.approx(oracle.gauc(labels, scores, numbers), abs=1e-14)
    ours, exact = metric.per_group(), GAUC().update(labels, scores, ID_KINDS[kind](numbers))
    pd.testing.assert_frame_equal(*map(pd.DataFrame, (ours, exact.per_group())), check_dtype=False)


def test_kept_ids_change_type_when_they_must():
    metric = BucketedGAUC().update([1, 0], [0.9, 0.1], [7, 7])
    assert metric.compute() == 1
    metric.update([0, 1], [0.95, 0.5], np.array([7, 2**64 - 1], np.uint64))
    assert metric.update([0], [0.99], [7]).compute() == pytest.approx(1 / 3)
    assert metric.per_group()["id"].tolist() == [7, 2**64 - 1]


@pytest.mark.parametrize("settled", [False, True])
@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize("merging", [False, True])
@pytest.mark.parametrize(
    ("label", "group", "cause"),
    [(-1, -5, "third value"), (0, "a", "mixes"), (0, np.uint64(2**63), "mixes")],
)
def test_refused_rows_change_nothing(label, group, cause, merging, rows, settled, small_blocks):
    metric = BucketedGAUC().update([1, 0, 1], [0.9, 0.5, 0.1], [-5, -5, -5])
    if settled:
        metric.compute()
    bad = [label] * rows, [0.3] * rows, [group] * rows
    other = BucketedGAUC().update(*bad)
    with pytest.raises(InputError, match=cause):
        metric.merge(other) if merging else metric.update(*bad)
    assert (metric.compute(), repr(metric)) == (0.5, "<BucketedGAUC(): 3 rows>")


def test_a_refused_batch_does_not_fix_the_negative_label(small_blocks):
    metric = BucketedGAUC().update([1], [0.9], [5])
    with pytest.raises(InputError, match="mixes"):
        metric.update([-1] * 40, [0.1] * 40, ["a"] * 40)
    assert metric.update([0], [0.1], [5]).compute() == 1


def test_nothing_is_shared_with_inputs_or_other_states(small_blocks):
    labels, scores, ids, _ = sample(100, 3)
    expected = oracle.gauc(labels, scores, ids)
    first = BucketedGAUC().update(labels, scores, ids)
    second, third = BucketedGAUC().merge(first), copy.copy(first)
    scores[:], ids[:] = 0, 0
    first.update(labels, scores, ids).merge(first)
    assert second.compute() == third.compute() == pytest.approx(expected) != first.compute()


@pytest.mark.parametrize(("rows", "cause"), [(0, "no rows"), (3, "no group has both")])
def test_undefined_is_nan_with_a_warning(rows, cause):
    metric = BucketedGAUC().update([1] * rows, range(rows), range(rows))
    metric = aucplug.from_bytes(metric.to_bytes())
    assert len(metric.per_group()["id"]) == rows
    for result in (metric.compute, metric.bounds):
        with pytest.warns(aucplug.UndefinedMetricWarning, match=cause):
            assert np.isnan(result()).all()


@pytest.mark.parametrize("settings", [{"max_buckets": 1}, {"max_buckets": 2.5}, {"weighting": "x"}])
def test_bad_settings(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        BucketedGAUC(**settings)


def test_counts_past_int64_pairs():
    metric = BucketedGAUC("pairs").update(
        [1, 1, 0, 0, 1, 0], [9, 6, 7, 4, 1, 2], [0, 0, 0, 0, 1, 1]
    )
    for _ in range(36):
        metric.merge(metric)
    assert metric.compute() == pytest.approx(3 / 5, abs=1e-15)
    assert metric.per_group()["positives"].tolist() == [2**37, 2**36]


@pytest.mark.parametrize(
    ("field", "damage"),
    [
        ("sizes", lambda sizes: sizes + 1),
        ("sizes", lambda sizes: np.array([-1, 5])),
        ("sizes", lambda sizes: np.array([4, 0])),
        ("sizes", lambda sizes: sizes[:1] * 2),
        ("sizes", lambda sizes: sizes / 1),
        ("levels", lambda levels: levels[:1]),
        ("levels", lambda levels: levels - 1),
        ("levels", lambda levels: levels + 64),
        ("levels", lambda levels: levels + 65),
        ("buckets", lambda buckets: buckets[:, ::-1]),
        ("buckets", lambda buckets: buckets[:3]),
        ("buckets", lambda buckets: buckets * [[1], [1.01], [1], [1]]),
        ("buckets", lambda buckets: buckets * [[np.nan], [np.nan], [1], [1]]),
        ("buckets", lambda buckets: buckets * [[1], [1], [-1], [1]]),
        ("buckets", lambda buckets: np.maximum(buckets, [[0], [0], [0], [np.inf]])),
        ("ids", lambda ids: [{"values": np.array([4, 4])}]),
        ("ids", lambda ids: [{"values": np.array([4])}]),
        ("ids", lambda ids: None),
        ("spans", lambda spans: spans[:1]),
    ],
)
def test_inconsistent_state_is_refused(field, damage):
    metric = BucketedGAUC(max_buckets=3).update(
        [1, 0, 1, 0] * 2, [0.9, 0.1, 0.2, 0.7] * 2, [4, 4, 5, 5] * 2
    )
    state = metric.snapshot()
    metric.snapshot = lambda: state | {field: damage(state[field])}
    data = metric.to_bytes()
    with pytest.raises(StateFileError, match="damaged"):
        aucplug.from_bytes(data)


def test_memory_does_not_grow_with_rows():
    labels, scores, ids, _ = sample(50_000, 10)
    metric, held = BucketedGAUC(max_buckets=256), []
    metric.fresh().update(np.tile(labels, 6), np.tile(scores, 6), np.tile(ids, 6)).bounds()
    tracemalloc.start()
    try:
        for batch in range(60):
            metric.update(labels, scores + batch * 1e-3, ids)
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert max(held[40:]) < 1.1 * max(held[:20])
    assert len(metric.to_bytes()) < 10 * 256 * 32 + 4096


@pytest.mark.parametrize("merging", [False, True])
def test_ever_more_groups_are_not_rewritten_for_every_batch(merging, small_blocks, monkeypatch):
    swept, crowded = [], group_state.crowded
    monkeypatch.setattr(
        group_state, "crowded", lambda keys, *rest: swept.append(len(keys)) or crowded(keys, *rest)
    )
    metric, batches = BucketedGAUC(), 1000
    for first in range(0, 4 * batches, 4):
        rows = [0, 1] * 4, range(8), np.repeat(np.arange(first, first + 4), 2)
        metric.merge(BucketedGAUC().update(*rows)) if merging else metric.update(*rows)
    assert (metric.compute(), metric.groups_used) == (1, 4 * batches)
    assert 8 * batches < sum(swept) < 8 * batches * 4  # sweeping them all each time would give 500


def test_small_groups_are_stored_as_exact_gauc_stores_them():
    labels, scores, ids, _ = sample(30_000, 3000)
    ours, exact = (kind().update(labels, scores, ids) for kind in (BucketedGAUC, GAUC))
    assert len(ours.to_bytes()) < len(exact.to_bytes()) + 2048
    assert ours.bounds() == (exact.compute(),) * 2


@pytest.mark.parametrize("merging", [False, True])
def test_ids_must_suit_those_of_the_large_groups(merging):
    metric = BucketedGAUC(max_buckets=2).update([1, 0, 1], [0.9, 0.5, 0.9], [-5, -5, -5])
    assert metric.compute() == 1
    for ids in (["a"], np.array([2**63], np.uint64)):
        other = metric.fresh().update([0], [0.95], ids)
        for first, second in (metric, other), (other, metric):
            with pytest.raises(InputError, match="mixes"):
                first.merge(second) if merging else metric.update([0], [0.95], ids)
    assert (metric.compute(), metric.groups_skipped) == (1, 0)
