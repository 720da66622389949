import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax, softmax
from sklearn.metrics import average_precision_score, roc_auc_score

import aucplug
from aucplug import (
    AUC,
    GAUC,
    NDCG,
    AveragePrecision,
    BucketedAUC,
    BucketedGAUC,
    InputError,
    PerColumn,
    UndefinedMetricError,
    UndefinedMetricWarning,
)
from tests import oracle

RNG = np.random.default_rng(0)
CLASSES = RNG.choice(3, 120, p=[0.6, 0.3, 0.1])
TASKS = (RNG.random((120, 3)) < [0.2, 0.5, 0.7]).astype(int)
SCORES = RNG.multinomial(16, [1 / 3] * 3, 120) / 16
WEIGHTS, USERS = RNG.random(120), RNG.integers(0, 6, 120)
averages = pytest.mark.parametrize("average", ["macro", "weighted"])


def close(value):
    return pytest.approx(value, abs=1e-12)


@averages
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("labels", [CLASSES, TASKS], ids=["classes", "tasks"])
@pytest.mark.parametrize("inner", [AUC(), BucketedAUC(), AveragePrecision()], ids=repr)
def test_matches_scikit_learn(inner, labels, weights, average):
    def expected(average):
        if isinstance(inner, AveragePrecision):
            return average_precision_score(labels, SCORES, average=average, sample_weight=weights)
        return roc_auc_score(
            labels, SCORES, average=average, sample_weight=weights, multi_class="ovr"
        )

    metric = PerColumn(inner, average).update(labels, SCORES, sample_weight=weights)
    assert metric.compute() == close(expected(average))
    assert_allclose(metric.per_column()["value"], expected(None))
    assert metric.bind(labels, sample_weight=weights)(SCORES) == close(expected(average))


def test_classes_name_the_columns_in_their_order():
    names = np.array(["dog", "ant", "cat"])
    metric = PerColumn(AUC(), classes=names).update(pd.Series(names[CLASSES]), SCORES)
    assert metric.compute() == close(roc_auc_score(CLASSES, SCORES, multi_class="ovr"))
    assert aucplug.from_bytes(metric.to_bytes()).per_column()["column"].tolist() == names.tolist()
    assert_array_equal(metric.per_column()["positives"], np.bincount(CLASSES))


def test_the_inner_pos_label_applies_to_binary_columns():
    metric = PerColumn(AUC(pos_label="yes")).update(np.where(TASKS, "yes", "no"), SCORES)
    assert metric.compute() == close(roc_auc_score(TASKS, SCORES))


def named(matrix):
    return {str(index): column for index, column in enumerate(matrix.T)}


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        pd.DataFrame,
        pl.DataFrame,
        lambda matrix: pl.Series(matrix),
        lambda matrix: pa.table(named(matrix)),
        lambda matrix: torch.tensor(matrix).bfloat16().requires_grad_(),
    ],
)
def test_containers(convert):
    for labels, given in ((TASKS, convert(TASKS)), (CLASSES, convert(CLASSES[:, None]))):
        expected = close(roc_auc_score(labels, SCORES, multi_class="ovr"))
        assert PerColumn(AUC()).update(given, convert(SCORES)).compute() == expected


@averages
@pytest.mark.parametrize("inner", [GAUC(), BucketedGAUC()], ids=repr)
def test_any_split_merge_and_copy_gives_the_grouped_value(inner, average):
    values = [oracle.gauc(TASKS[:, c], SCORES[:, c], USERS, WEIGHTS) for c in range(3)]
    expected = close(np.average(values, weights=WEIGHTS @ TASKS if average == "weighted" else None))
    whole = PerColumn(inner, average)
    assert whole.needs_groups and whole.multi_column
    for rows in np.split(np.random.default_rng(1).permutation(120), [0, 1, 50, 50]):
        part = whole.fresh().update(
            TASKS[rows], SCORES[rows], USERS[rows], sample_weight=WEIGHTS[rows]
        )
        whole.merge(aucplug.from_bytes(pickle.loads(pickle.dumps(part)).to_bytes()))
    assert whole.compute() == expected
    assert whole.merge(whole).compute() == expected
    assert whole.bind(TASKS, group_id=USERS, sample_weight=WEIGHTS)(SCORES) == expected


def test_no_state_is_shared():
    labels, scores, inner = CLASSES.copy(), SCORES.copy(), AUC().update([0, 1], [1, 0])
    source = PerColumn(inner).update(labels, scores)
    merged, bound = source.fresh().merge(source), source.bind(labels)
    labels[:], scores[:] = 0, 0
    source.update(CLASSES, 1 - SCORES).per_column()["positives"][:] = 0
    expected = close(roc_auc_score(CLASSES, SCORES, multi_class="ovr"))
    assert (merged.compute(), bound(SCORES), inner.compute()) == (expected, expected, 0)
    assert_array_equal(source.per_column()["positives"], 2 * np.bincount(CLASSES))
    assert source.reset().update([[1, 0], [0, 1]], [[1, 0], [0, 1]]).compute() == 1


@pytest.mark.parametrize(
    ("labels", "scores", "ids", "message"),
    [
        ([[1, 0, 1]], [[0.1, 0.2, np.nan]], [1], r"y_score\[:, 2\] is NaN or missing at row 0"),
        ([[1, 0, 2]], [[0.1, 0.2, 0.3]], [1], "in column 2, y_true holds the non-binary value 2"),
        ([[1, 0, -1]], [[0.1, 0.2, 0.3]], [1], "in column 2, y_true holds a third value"),
        ([[1, 1, -1]], [[0.1, 0.2, 0.3]], [1], "third value, -1, at row 0"),
        ([[1, 0]], [[0.1, 0.2]], [1], "2 columns, but earlier rows had 3"),
        ([[1, 0]], [[0.1, 0.2, 0.3]], [1], r"unequal lengths or columns, \(1, 2\) and \(1, 3\)"),
        ([0, 1], [[0.1, 0.2, 0.3]], [1, 1], "unequal lengths"),
        ([0, 3], [[0.1, 0.2, 0.3]] * 2, [1, 1], "holds 3 at row 1; that is none of the 3 classes"),
        (["a"], [[0.1, 0.2, 0.3]], [1], "holds 'a' at row 0"),
        ([0, np.nan], [[0.1, 0.2, 0.3]] * 2, [1, 1], "y_true is NaN or missing at row 1"),
        ([0, 1], [[0.1, 0.2, 0.3], [0.1]], [1, 1], "rows of unequal length"),
        ([0, 1], [0.1, 0.2], [1, 1], "for one column use the metric itself"),
        ([0], np.zeros((1, 3, 1)), [1], r"shape \(1, 3, 1\)"),
        ([0], [[0.1, 0.2, 0.3]], ["ann"], "group_id mixes"),
        ([0], [[0.1, 0.2, 0.3]], None, "needs group_id"),
    ],
)
@pytest.mark.parametrize("inner", [GAUC(), BucketedGAUC()], ids=repr)
def test_a_refused_batch_leaves_every_column_untouched(inner, labels, scores, ids, message):
    metric = PerColumn(inner).update(TASKS, SCORES, USERS)
    before = repr(metric), repr(metric.per_column())
    with pytest.raises(InputError, match=message):
        metric.update(labels, scores, ids)
    assert (repr(metric), repr(metric.per_column())) == before


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (PerColumn(AUC()).update([[1, 1, -1]], [[1, 2, 3]]), "third value"),
        (PerColumn(AUC()).update([0], [[0.25, 0.75]]), "2 columns"),
        (PerColumn(AUC(), "weighted"), "cannot merge"),
        (PerColumn(AUC(max_fpr=0.5)), "cannot merge"),
        (PerColumn(AUC(), classes=[2, 1, 0]), "cannot merge"),
    ],
)
def test_a_refused_merge_leaves_every_column_untouched(other, message):
    metric = PerColumn(AUC()).update(TASKS, SCORES)
    before = repr(metric), repr(metric.per_column())
    with pytest.raises(InputError, match=message):
        metric.merge(other)
    assert (repr(metric), repr(metric.per_column())) == before


def test_an_absent_class_undefines_the_macro_average_and_has_no_weight():
    labels = CLASSES % 2
    with pytest.warns(UndefinedMetricWarning, match="in column 2, .*no positive labels"):
        assert np.isnan(PerColumn(AUC()).update(labels, SCORES).compute())
    with pytest.raises(UndefinedMetricError, match="in column 2"):
        PerColumn(AUC()).bind(labels)(SCORES)
    metric = PerColumn(AUC(), "weighted").update(labels, SCORES)
    values = [roc_auc_score(labels == c, SCORES[:, c]) for c in range(2)]
    assert metric.compute() == close(np.average(values, weights=np.bincount(labels)))
    with pytest.warns(UndefinedMetricWarning, match="in column 2"):
        assert_allclose(metric.per_column()["value"], [*values, np.nan])


@averages
def test_no_rows_or_no_positives_are_undefined(average):
    with pytest.warns(UndefinedMetricWarning, match="no rows"):
        assert np.isnan(PerColumn(AUC(), average).update([], []).compute())
    with pytest.warns(UndefinedMetricWarning, match="no positive"):
        assert np.isnan(PerColumn(AUC(), average).update(TASKS * 0, SCORES).compute())


def test_names_start_with_the_inner_name_and_tell_settings_apart():
    assert PerColumn(AUC()).name == "auc_exact_macro"
    assert PerColumn(NDCG(5), "weighted", ["a b", "c"]).name == "ndcg_5_weighted_a_b_c"


@pytest.mark.parametrize(
    "settings",
    [
        {"metric": AUC},
        {"metric": PerColumn(AUC())},
        {"average": None},
        {"classes": ["a", "a"]},
        {"classes": ["a"]},
        {"classes": [1, np.nan]},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=f"^{next(iter(settings))} is"):
        PerColumn(**{"metric": AUC()} | settings)


def test_logits_of_classes_are_refused_and_the_cure_gives_the_softmax_value():
    logits = RNG.normal(size=(120, 3)) + np.eye(3)[CLASSES] + RNG.normal(0, 9, (120, 1))
    right = close(roc_auc_score(CLASSES, softmax(logits, axis=1), multi_class="ovr"))
    with pytest.raises(InputError, match=r"outside 0 to 1.*from_logits=True.*0/1 column"):
        PerColumn(AUC()).update(CLASSES, logits)
    assert PerColumn(AUC(), from_logits=True).update(CLASSES, logits).compute() == right
    assert PerColumn(AUC()).update(CLASSES, log_softmax(logits, axis=1)).compute() == right
    one_hot = np.eye(3)[CLASSES]
    assert PerColumn(AUC()).update(one_hot, logits).compute() == close(
        roc_auc_score(one_hot, logits)
    )
    with pytest.raises(InputError, match="needs one class label a row"):
        PerColumn(AUC(), from_logits=True).update(one_hot, logits)


def test_two_models_do_not_pass_for_two_classes():
    labels = TASKS[:, 1]
    with pytest.raises(InputError, match=r"do not add up to 1.*two models, use evaluate"):
        PerColumn(AUC()).update(labels, SCORES[:, :2])
    both = np.c_[1 - SCORES[:, 0], SCORES[:, 0]]
    assert PerColumn(AUC()).update(labels, both).compute() == close(
        roc_auc_score(labels, both[:, 1])
    )


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_named_columns_are_matched_and_keep_their_names(frame):
    def table(matrix, order, rows=slice(None)):
        return frame({"abc"[index]: matrix[rows, index] for index in order})

    metric = PerColumn(AUC()).update(
        table(TASKS, [0, 1, 2], slice(50)), table(SCORES, [2, 0, 1], slice(50))
    )
    later = metric.fresh().update(
        table(TASKS, [1, 2, 0], slice(50, None)), table(SCORES, [0, 1, 2], slice(50, None))
    )
    result = aucplug.from_bytes(metric.merge(later).to_bytes()).per_column()
    assert result["column"].tolist() == list("abc")
    assert_allclose(result["value"], roc_auc_score(TASKS, SCORES, average=None))

    window = aucplug.Window(metric, rows=120)
    for order, rows in ([0, 1, 2], slice(50)), ([2, 0, 1], slice(50, None)):
        window.update(table(TASKS, order, rows), table(SCORES, order, rows))
    assert aucplug.from_bytes(window.to_bytes()).compute() == close(metric.compute())

    right = close(roc_auc_score(CLASSES, SCORES, multi_class="ovr"))
    metric = PerColumn(AUC(), classes=list("abc"))
    assert (
        metric.update(np.array(list("abc"))[CLASSES], table(SCORES, [1, 2, 0])).compute() == right
    )
    numbered = frame({str(index): SCORES[:, index] for index in (1, 2, 0)})
    assert PerColumn(AUC()).update(CLASSES, numbered).compute() == right


@pytest.mark.parametrize("ignored", [-1, np.nan])
def test_ignored_cells_and_weights_for_each_cell(ignored):
    rng = np.random.default_rng(2)
    known, weights = rng.random((120, 3)) < [0.7, 1, 0], rng.random((120, 3))
    labels = np.where(known, TASKS, ignored)
    values = [
        roc_auc_score(TASKS[k, c], SCORES[k, c], sample_weight=weights[k, c])
        for c, k in enumerate(known.T[:2])
    ]
    metric = PerColumn(AUC(), ignore_label=ignored, skip_undefined=True)
    for each in metric, aucplug.Window(metric, rows=200):
        each = aucplug.from_bytes(each.update(labels, SCORES, sample_weight=weights).to_bytes())
        assert each.compute() == close(np.mean(values))
    assert metric.bind(labels, sample_weight=weights)(SCORES) == close(np.mean(values))
    with pytest.raises(UndefinedMetricError, match=r"in column 2, .*no rows"):
        metric.fresh(skip_undefined=False).update(labels, SCORES).compute(strict=True)

    rows = known[:, 0]
    metric.reset().update(np.where(rows, CLASSES, ignored), SCORES)
    assert metric.compute() == close(roc_auc_score(CLASSES[rows], SCORES[rows], multi_class="ovr"))


def test_numbered_classes_refuse_named_columns_that_change_places():
    first, second = (pd.DataFrame(SCORES, columns=list(names)) for names in ("abc", "bca"))
    metric = aucplug.from_bytes(PerColumn(AUC()).update(CLASSES, first).to_bytes())
    with pytest.raises(InputError, match="go by position, so keep one order"):
        metric.update(CLASSES, second)
    assert metric.update(CLASSES, first).per_column()["column"].tolist() == list("abc")
