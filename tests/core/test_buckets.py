"""Default buckets against exact values, on scores and orders chosen to defeat them."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import aucplug
from aucplug import BucketedAUC, BucketedGAUC, PrecisionWarning, StateFileError

ROWS = 360_000
RNG = np.random.default_rng(0)
Z, U = RNG.standard_normal(ROWS), RNG.random(ROWS)
LABELS = Z + RNG.standard_normal(ROWS) > 1
SPREAD = 1 / (1 + np.exp(2 - Z))
# Rows arrive by ascending U in some orders, so each spike then comes after the grid is coarse.
SCORES = {
    "cold start": np.where(U > 0.25, 0.05 + 1e-7 * Z, SPREAD),
    "float32": np.where(U > 0.25, 0.05 + 1e-6 * Z, SPREAD).astype(np.float32),
    "tiers": (3 * U).astype(int) + 1e-6 * SPREAD,
    "many spikes": 1 + (4000 * U).astype(int) + 1e-9 * (LABELS + RNG.random(ROWS)),
    "spikes within spikes": np.where(U < 0.25, 1e9 * Z, 1 / 3 + Z * 2 ** (-52 * U)),
    "last bits": np.where(U < 0.25, Z, -1 + (2 * Z).round() * 2.0**-52),
    "infinities": np.select([U < 0.25, U < 0.35], [Z, Z * np.inf], 1e300 * (1 + 1e-9 * Z)),
}
ORDERS = {
    "shuffled": lambda scores: np.arange(ROWS),
    "ascending": np.argsort,
    "descending": lambda scores: np.argsort(-scores),
    "spike last": lambda scores: U.argsort(),
    "classes apart": lambda scores: LABELS.argsort(kind="stable"),
}
WEIGHTS = {
    "heavy tail": RNG.pareto(1.1, ROWS) * (RNG.random(ROWS) < 0.9),
    "growing": 10 ** np.linspace(-3, 3, ROWS),
    "extreme": 10 ** np.linspace(-250, 250, ROWS),
}


def streamed(metric, labels, scores, weights=None, ids=None, parts=12, tree=False):
    """Each part is folded as it comes, or is a state of its own in a tree of merges."""
    states = []
    for rows in np.array_split(np.arange(len(labels)), parts):
        own = [None if column is None else column[rows] for column in (ids, weights)]
        part = metric.fresh() if tree else metric
        states.append(part.update(labels[rows], scores[rows], own[0], sample_weight=own[1]))
        part.advance(lambda state: state.settled())
    while tree and len(states) > 1:
        states = [*states[2:], states[0].merge(states[1])]
    return states[0]


def assert_close(metric, exact):
    low, high = metric.bounds()
    assert exact - 5e-4 <= low <= exact + 1e-15 <= high + 2e-15 <= exact + 5e-4
    assert metric.compute() == pytest.approx(exact, abs=1e-4)
    assert low <= metric.compute() <= high


@pytest.mark.parametrize("scores", SCORES.values(), ids=SCORES)
def test_any_order_of_rows_and_tree_of_merges(scores):
    exact = roc_auc_score(LABELS, np.unique(scores, return_inverse=True)[1])
    for name, order in ORDERS.items():
        rows = order(scores)
        assert_close(streamed(BucketedAUC(), LABELS[rows], scores[rows]), exact)
        if name in ("shuffled", "spike last"):
            merged = streamed(BucketedAUC(), LABELS[rows], scores[rows], parts=40, tree=True)
            assert_close(aucplug.from_bytes(merged.to_bytes()), exact)


@pytest.mark.parametrize("weights", WEIGHTS.values(), ids=WEIGHTS)
@pytest.mark.parametrize("name", ["cold start", "spikes within spikes"])
def test_any_weights(name, weights):
    labels, scores = LABELS[U.argsort()], SCORES[name][U.argsort()]
    exact = aucplug.auc(labels, scores, sample_weight=weights)
    for tree in (False, True):
        assert_close(streamed(BucketedAUC(), labels, scores, weights, tree=tree), exact)


@pytest.mark.parametrize("kind", [BucketedAUC, BucketedGAUC])
def test_ever_narrower_spans_do_not_pile_up(kind):
    """Each batch is just light enough to join, and lies mostly below the positives to come."""
    metric, rows = kind(), [(np.zeros(ROWS, bool), 100 * U)]
    for bit in range(14, 52):
        offsets = np.append(-0.1 - U[:20] / 5, 0.15)
        rows.append((np.zeros(21, bool), 1 / 3 + offsets * 2.0**-bit))
    rows.append((np.ones(9, bool), np.full(9, 1 / 3)))
    for labels, scores in rows:
        metric.update(labels, scores, np.zeros(len(labels), int) if kind.needs_groups else None)
        metric.snapshot()
    assert_close(metric, roc_auc_score(*map(np.concatenate, zip(*rows, strict=True))))


@pytest.mark.parametrize("tree", [False, True])
@pytest.mark.parametrize("name", ["cold start", "many spikes", "spikes within spikes"])
def test_groups(name, tree):
    rows = U.argsort()
    labels, scores = LABELS[rows], SCORES[name][rows]
    ids = np.where(np.arange(ROWS) % 10, np.arange(ROWS) % 3, 3 + np.arange(ROWS) // 10 % 4)
    metric = streamed(BucketedGAUC("uniform"), labels, scores, ids=ids, tree=tree)
    exact = [roc_auc_score(labels[ids == i], scores[ids == i]) for i in range(7)]
    assert metric.per_group()["auc"] == pytest.approx(exact, abs=1e-4)
    assert_close(aucplug.from_bytes(metric.to_bytes()), np.mean(exact))


VIEWS = {
    "auc": lambda table: table.auc(),
    "average precision": lambda table: table.average_precision(),
    "partial": lambda table: [table.partial_auc(0, 0.01), table.partial_auc(0.3, 0.6)],
    "top": lambda table: table.top_auc(0.5),
    "ks": lambda table: table.ks(),
    "recall": lambda table: table.recall_at_fpr(0.3),
    "gain": lambda table: table.lift()["gain"],
    "bands": lambda table: table.auc_by_band()["auc"],
    "ratio": lambda table: table.calibration_ratio(),
    "predicted": lambda table: table.calibration()["predicted"],
    "histogram": lambda table: table.histogram([0, 0.05, 0.5, 1])["negatives"] / ROWS,
    "curve": lambda table: np.interp(
        [0.1, 0.3, 0.5], *[table.roc_curve()[k] for k in ("fpr", "tpr")]
    ),
}


@pytest.mark.parametrize(
    "scores",
    [SCORES["cold start"], SCORES["float32"], np.where(U > 0.99, 0.05 + 1e-7 * Z, SPREAD)],
    ids=["cold start", "float32", "too small to move the AUC"],
)
@pytest.mark.parametrize("order", ["shuffled", "spike last", "classes apart"])
def test_views(scores, order):
    rows = ORDERS[order](scores)
    table = streamed(BucketedAUC(), LABELS[rows], scores[rows]).table()
    exact = aucplug.score_table(LABELS, scores)
    assert (table.low <= table.high).all()
    assert (table.high[:-1] < table.low[1:]).all()
    for name, view in VIEWS.items():
        assert view(table) == pytest.approx(view(exact), abs=1e-4), name


@pytest.mark.parametrize("share", [0.75, 0.0001], ids=["most rows", "a few rows"])
def test_rare_positives_in_a_spike_at_the_top(share):
    scores = np.where(share > U, 0.99 + 1e-9 * Z, 0.9 * SPREAD)
    labels = np.isin(np.arange(ROWS), scores.argsort()[-60::3])
    rows = labels.argsort(kind="stable")
    metric = streamed(BucketedAUC(), labels[rows], scores[rows])
    assert_close(metric, roc_auc_score(labels, scores))
    expected = average_precision_score(labels, scores)
    assert metric.table().average_precision() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("label", [False, True])
@pytest.mark.filterwarnings("ignore::aucplug.UndefinedMetricWarning")
def test_views_of_a_spike_of_one_class(label):
    labels, scores = np.full(ROWS, label), SCORES["cold start"]
    table, exact = BucketedAUC().update(labels, scores).table(), aucplug.score_table(labels, scores)
    for name, view in VIEWS.items():
        assert view(table) == pytest.approx(view(exact), abs=1e-4, nan_ok=True), name


@pytest.mark.filterwarnings("ignore::aucplug.PrecisionWarning")
def test_gain_is_exact_at_a_depth_very_near_each_cut():
    """With few positives gain moves in steps, and no summary can tell on which side one lies."""
    labels, scores = LABELS & (np.arange(ROWS) % 200 == 0), SCORES["cold start"]
    lift = streamed(BucketedAUC(), labels, scores).table().lift(100)
    gains = np.append(0, labels[np.argsort(-scores)].cumsum()) / labels.sum()
    least, most = (
        np.interp(lift["depth"] + off, np.arange(ROWS + 1) / ROWS, gains) for off in (-1e-4, 1e-4)
    )
    assert ((least - 1e-12 <= lift["gain"]) & (lift["gain"] <= most + 1e-12)).all()


@pytest.mark.parametrize(
    "view", [lambda table: table.top_auc(0.5), lambda table: table.auc_by_band(2)]
)
def test_a_rare_positive_that_may_lie_on_either_side_of_a_cut_gives_a_warning(view):
    scores = np.arange(ROWS) + 0.0
    labels = np.isin(scores, [100, ROWS // 2 - 1, ROWS - 100])
    with pytest.warns(PrecisionWarning, match="could move this result by 0.[1-5]"):
        view(BucketedAUC().update(labels, scores + 1e9 + 3).table())


def plain_rows(count):
    """Labels, scores and ids from arithmetic alone, so that every platform gets the same."""
    first, second, third = (np.arange(count) * step % 1 for step in (2**0.5, 3**0.5, 5**0.5))
    return second < first * first, first, (third * third * 3).astype(int)


@pytest.mark.parametrize(
    ("metric", "released"),
    [
        (BucketedAUC(), (0.8750384419188197, 0.875034276207, 0.8750426076306395)),
        (BucketedGAUC(), (0.8750385394597345, 0.8750113325002138, 0.8750657464192553)),
    ],
)
def test_a_close_grid_gives_the_released_value_in_any_order(metric, released):
    labels, scores, ids = plain_rows(ROWS)
    for tree, rows in (False, np.arange(ROWS)), (False, scores.argsort()), (True, U.argsort()):
        own = ids[rows] if metric.needs_groups else None
        state = streamed(metric.fresh(), labels[rows], 1 + scores[rows], ids=own, tree=tree)
        assert (state.compute(), *state.bounds()) == released


def test_ordinary_scores_give_one_table_in_any_order():
    first, second = (
        streamed(BucketedAUC(), LABELS[rows], SPREAD[rows]).table().roc_curve()
        for rows in (U.argsort(), SPREAD.argsort())
    )
    np.testing.assert_array_equal(first["threshold"], second["threshold"])
    np.testing.assert_array_equal(first["tpr"], second["tpr"])


def stored_rows():
    """The rows that release 0.1.0 saved in stored/v1_coarse, with max_buckets=1024."""
    labels, scores, ids = plain_rows(6000)
    scores = np.where(np.arange(6000) % 3, 0.05 + 1e-9 * scores, scores)
    ids[:300] = 3 + np.arange(300) // 10
    return labels, scores, ids, 1.0 * (ids != 3)


@pytest.mark.parametrize("kind", [BucketedAUC, BucketedGAUC])
def test_coarse_files_of_version_1_merge_with_honest_bounds(kind):
    labels, scores, ids, weights = stored_rows()
    ids = ids if kind.needs_groups else None
    metric = aucplug.load(Path(__file__).parent / f"stored/v1_coarse/{kind.__name__}.npz")
    exact = metric.exact().update(labels, scores, ids, sample_weight=weights)
    widths = []
    for labels_now in (labels, ~labels, labels):
        low, high = metric.bounds()
        widths.append(high - low)
        assert low < exact.compute() < high
        with pytest.warns(PrecisionWarning, match="bounds on the exact value"):
            metric.compute()
        for each in (metric, exact):
            each.merge(each.fresh().update(labels_now, scores, ids, sample_weight=weights))
        metric = aucplug.from_bytes(metric.to_bytes())
    assert widths[0] > widths[1] > widths[2] > 0.1
    if kind.needs_groups:
        ours, theirs = metric.per_group(), exact.per_group()
        assert ours["id"].tolist() == theirs["id"].tolist()
        assert ours["auc"][3:] == pytest.approx(theirs["auc"][3:], abs=1e-15, nan_ok=True)
    else:
        for name in ("auc", "average precision", "top", "ks", "gain", "bands"):
            with pytest.warns(PrecisionWarning):
                VIEWS[name](metric.table())


@pytest.mark.parametrize(
    "damage",
    [
        lambda spans: spans[:, ::-1],
        lambda spans: spans[:, 1:],
        lambda spans: spans[:2],
        lambda spans: spans[[1, 0, 2]],
        lambda spans: spans[..., None],
        lambda spans: spans - [[9], [0], [0]],
        lambda spans: spans - [[0], [-9], [0]],
        lambda spans: spans * [[1], [1], [-1]],
        lambda spans: spans * [[np.nan], [1], [1]],
    ],
)
def test_inconsistent_spans_are_refused(damage):
    metric = BucketedAUC(1024).update(*stored_rows()[:2])
    state = metric.snapshot()
    metric.snapshot = lambda: state | {"spans": [damage(state["spans"][0]), state["spans"][1]]}
    with pytest.raises(StateFileError, match="damaged"):
        aucplug.from_bytes(metric.to_bytes())


@pytest.mark.parametrize("weights", [None, U], ids=["plain", "weighted"])
@pytest.mark.parametrize("batch", [4096, ROWS])
@pytest.mark.parametrize("name", ["float32", "spikes within spikes"])
def test_memory_is_fixed(name, batch, weights):
    def fill(metric):
        for start in [*range(0, ROWS, batch)] * 3:
            rows = slice(start, start + batch)
            own = None if weights is None else weights[rows]
            metric.update(LABELS[rows], SCORES[name][rows], sample_weight=own)
        metric.compute()

    fill(BucketedAUC())  # loads the kernels
    tracemalloc.start()
    try:
        fill(BucketedAUC())
        assert tracemalloc.get_traced_memory()[1] < 16e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("weights", [None, (3 * U).round()], ids=["plain", "weighted"])
def test_counted_rows_give_the_grid_of_sorted_ones(kind, weights):
    """Later parts fall between, below and above the first one's buckets, and overfill the grid."""
    scores = (0.3 + Z * np.linspace(0.01, 0.08, ROWS)).astype(kind)
    counted = streamed(BucketedAUC(4096), LABELS, scores, weights, parts=60).snapshot()
    merged = streamed(BucketedAUC(4096), LABELS, scores, weights, tree=True).snapshot()
    assert counted["level"] == merged["level"]
    np.testing.assert_array_equal(counted["buckets"], merged["buckets"])
