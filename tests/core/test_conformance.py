"""One suite that holds every public metric to its oracle and to the laws in `Metric`."""

import copy
import inspect
import io
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aucplug
from aucplug import InputError, Metric, UndefinedMetricError, UndefinedMetricWarning
from tests.core.conformance_table import OF_LOGITS, RELEASED
from tests.core.conformance_table import SUBJECTS as OF_RANKS
from tests.faults import failing_at_each_step

SUBJECTS = OF_RANKS + OF_LOGITS

STORED = Path(__file__).parent / "stored"
SCORES = st.one_of(
    st.sampled_from([0.0, -0.0, 0.25, 0.5, 0.75, 1.0, np.inf, -np.inf]), st.floats(allow_nan=False)
)
ROWS = st.lists(
    st.tuples(
        st.tuples(st.booleans(), st.booleans()),
        st.tuples(SCORES, SCORES),
        st.sampled_from([0, -1, 2**62, 2**62 + 1]),
        st.sampled_from([0, 0.125, 1, 1, 2.5, 1024]),
    ),
    min_size=6,
    max_size=30,
)
every_metric = pytest.mark.parametrize(
    ("spec", "oracle"), SUBJECTS, ids=[spec.specification for spec, _ in SUBJECTS]
)


def columns_for(spec, rows, weighted=True):
    labels, scores, ids, weights = map(np.array, zip(*rows, strict=True))
    if not spec.multi_column:
        labels, scores = labels[:, 0].copy(), scores[:, 0].copy()
    scores = scores if spec.score_scale == "any" else scores.clip(-50, 50)
    return labels.astype(int), scores, ids, weights if weighted else None


def sample(spec):
    """Fixed rows, on which the files in `stored` were made too."""
    rows = [
        ((n % 3 == 0, n % 4 == 1), (n * 7 % 11 / 8, n * 5 % 13 - 6.5), n % 5 << 60, 1 + n % 7 / 4)
        for n in range(60)
    ]
    return columns_for(spec, rows)


def feed(metric, columns, rows=slice(None)):
    labels, scores, ids, weights = (None if column is None else column[rows] for column in columns)
    when = {"timestamp": 0} if metric.settings.get("duration") else {}
    ids = ids if metric.needs_groups else None
    return metric.update(labels, scores, ids, sample_weight=weights, **when)


def value_of(metric):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        value = metric.compute()
    assert type(value) is float
    assert [w.category for w in caught] == [UndefinedMetricWarning] * int(np.isnan(value))
    return value


def close_to(expected):
    return pytest.approx(expected, abs=1e-12, rel=1e-12, nan_ok=True)


def merges(spec):
    return not spec.settings.get("rows")  # two streams' rows have no common order


def test_every_public_metric_is_a_subject():
    public = {getattr(aucplug, name) for name in aucplug.__all__ if name != "__version__"}
    metrics = {kind for kind in public if inspect.isclass(kind) and issubclass(kind, Metric)}
    assert {kind for kind in metrics if not inspect.isabstract(kind)} == {
        type(s) for s, _ in SUBJECTS
    }


@every_metric
@given(rows=ROWS, weighted=st.booleans(), data=st.data())
def test_any_split_order_and_merge_tree_matches_the_oracle(spec, oracle, rows, weighted, data):
    columns = columns_for(spec, rows, weighted)
    whole = value_of(feed(spec.fresh(), columns))
    assert whole == close_to(oracle(*columns))

    order = np.array(data.draw(st.permutations(range(len(rows)))))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(rows)), max_size=5)))
    parts = [spec.fresh()]
    for batch in np.split(order, cuts):
        if merges(spec) and data.draw(st.booleans()):
            parts.append(spec.fresh())
        feed(parts[-1], columns, batch)
        if data.draw(st.booleans()):
            value_of(parts[-1])
    while len(parts) > 1:
        other = parts.pop(data.draw(st.integers(0, len(parts) - 1)))
        target = data.draw(st.sampled_from(parts))
        assert target.merge(other) is target
    assert value_of(parts[0]) == close_to(whole)
    if not weighted and type(spec) in (aucplug.AUC, aucplug.BucketedAUC):
        np.testing.assert_equal(value_of(parts[0]), whole)


@every_metric
def test_no_memory_is_shared(spec, oracle):
    columns = sample(spec)
    expected = oracle(*columns)
    metric = feed(spec.fresh(), columns)
    assert all(map(np.array_equal, columns, sample(spec)))
    others = [copy.copy(metric), copy.deepcopy(metric)]
    others += [spec.fresh().merge(metric)] if merges(spec) else []
    for column in columns:
        column[...] = column[::-1] * 0 + 1
    for other in others:
        assert other.compute() == close_to(expected)
        assert feed(other, sample(spec), slice(25)).compute() != close_to(expected)
    assert metric.compute() == metric.compute() == close_to(expected)


@every_metric
@pytest.mark.parametrize(("column", "bad"), [(0, 2), (0, -1), (1, np.nan), (3, -1), (3, np.inf)])
def test_bad_input_leaves_the_state_alone(spec, oracle, column, bad):
    metric, columns = feed(spec.fresh(), sample(spec)), sample(spec)
    before = metric.to_bytes()
    if column == 0 and spec.label_kind != "binary":
        columns, bad = (columns[0].astype(float), *columns[1:]), np.inf * bad
    columns[column].reshape(-1)[-1] = bad
    with pytest.raises(InputError, match=r"(y_true|y_score|sample_weight).* row 59"):
        feed(metric, columns)
    assert metric.to_bytes() == before


@every_metric
def test_a_third_label_is_refused_in_a_later_batch_or_a_merge(spec, oracle):
    labels, *rest = sample(spec)
    if spec.label_kind == "real":  # any numbers are labels, -1 among them
        assert feed(spec.fresh(), (2 * labels - 1, *rest)).compute() == close_to(
            oracle(labels, *rest)
        )
        return
    metric = aucplug.from_bytes(feed(spec.fresh(), (labels, *rest)).to_bytes())
    before, signed = metric.to_bytes(), (2 * labels - 1, *rest)
    with pytest.raises(InputError, match="third value"):
        feed(metric, signed)
    with pytest.raises(InputError, match="third value" if merges(spec) else "cannot merge"):
        metric.merge(feed(spec.fresh(), signed))
    assert metric.to_bytes() == before
    assert feed(metric.reset(), signed).compute() == close_to(oracle(labels, *rest))


@every_metric
def test_other_classes_and_settings_refuse_to_merge(spec, oracle):
    for other in [other for other, _ in SUBJECTS if other is not spec] + [0.5]:
        with pytest.raises(InputError, match="cannot merge"):
            spec.fresh().merge(other)
    assert [other.name for other, _ in SUBJECTS].count(spec.name) == 1


@every_metric
def test_undefined_is_nan_with_a_cause(spec, oracle):
    labels, *rest = sample(spec)
    metric = feed(spec.fresh(), (labels, *rest)).reset()
    for state in metric, aucplug.from_bytes(metric.to_bytes()):
        with pytest.warns(UndefinedMetricWarning, match="no rows"):
            assert np.isnan(state.compute())
    if np.isnan(oracle(labels * 0, *rest)):
        with pytest.raises(UndefinedMetricError, match=r"no positive|both classes|same label"):
            feed(metric, (labels * 0, *rest)).compute(strict=True)


@every_metric
def test_saved_and_pickled_states_carry_on(spec, oracle, tmp_path):
    columns = sample(spec)
    metric = feed(spec.fresh(), columns, slice(20))
    metric.save(tmp_path / "state")
    for restored in aucplug.load(tmp_path / "state"), pickle.loads(pickle.dumps(metric)):
        assert repr(restored) == repr(metric)
        assert repr(restored).startswith(f"<{type(spec).__name__}(")
        assert feed(restored, columns, slice(20, None)).compute() == close_to(oracle(*columns))


@every_metric
def test_stored_files_open(spec, oracle):
    columns, version = sample(spec), "v1" if spec in RELEASED else "v2"
    restored = aucplug.load(STORED / version / f"{spec.name}.npz")  # holds the first 40 rows
    assert restored.specification == spec.specification
    assert feed(restored, columns, slice(40, None)).compute() == close_to(oracle(*columns))


@every_metric
def test_bound_metric_scores_many_vectors(spec, oracle):
    labels, scores, ids, weights = sample(spec)
    bound = spec.bind(labels, group_id=ids if spec.needs_groups else None, sample_weight=weights)
    if spec.settings.get("duration"):
        with pytest.raises(InputError, match="needs timestamps"):
            bound(scores)
        return
    vectors = scores, -scores, np.sin(scores * 9).astype(np.float32), scores
    expected = [oracle(labels, vector, ids, weights) for vector in vectors]
    labels[...], ids[...], weights[...] = 0, 0, 0
    assert [bound(vector) for vector in vectors] == close_to(expected)
    with pytest.raises(InputError, match=r"60.*59"):
        bound(scores[1:])


@every_metric
@pytest.mark.parametrize("call", ["update", "merge", "compute", "to_bytes"])
def test_a_failure_at_any_step_takes_all_rows_or_none(spec, oracle, call):
    columns = sample(spec)
    other = feed(spec.fresh(), columns, slice(30, None))
    merging = call == "merge" and merges(spec)
    calls = {
        "compute": lambda metric: metric.compute(),
        "to_bytes": lambda metric: metric.to_bytes(),
    }
    adding = (lambda m: m.merge(other)) if merging else lambda m: feed(m, columns, slice(30, None))
    start = feed(feed(spec.fresh(), columns, slice(10)), columns, slice(10, 30))
    allowed = [copy.copy(start).to_bytes()]
    allowed += [] if call in calls else [adding(copy.copy(start)).to_bytes()]
    steps = 0
    for metric in failing_at_each_step(lambda: copy.copy(start), calls.get(call, adding)):
        assert metric.to_bytes() in allowed
        steps += 1
    assert steps > 5
    assert other.compute() == close_to(oracle(*(column[30:] for column in columns)))


@every_metric
def test_a_metric_describes_itself(spec, oracle):
    labels, scores, *rest = sample(spec)
    low, high = spec.value_range
    good, bad = (
        feed(spec.fresh(), (labels, sign * (labels - 0.5) + scores * 1.5, *rest))
        for sign in (1, -1)
    )
    assert low <= oracle(labels, scores, *rest) <= high
    if (
        spec.higher_is_better is not None and type(spec) is not aucplug.KS
    ):  # KS has no direction of scores
        assert (good.compute() > bad.compute()) == spec.higher_is_better
    if spec.chance and spec.score_scale == "any" and type(spec) is not aucplug.RecallAtFPR:
        assert feed(spec.fresh(), (labels, scores * 0, *rest)).compute() == close_to(spec.chance)


@every_metric
def test_pickles_name_only_public_paths(spec, oracle):
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(feed(spec.fresh(), sample(spec))))).load()
    assert {pair for pair in named if pair[0].startswith("aucplug")} == {("aucplug", "unpickle")}
