"""Exact AUC."""

from typing import Any

from aucplug.errors import UndefinedMetricError, undefined
from aucplug.inputs.batch import Batch, check_batch, length_error
from aucplug.inputs.labels import Label, check_labels, check_pos_label
from aucplug.inputs.numbers import check_scores, check_weights, unwidened_scores
from aucplug.inputs.settings import check_fraction
from aucplug.kernels import areas, placements
from aucplug.kernels.jit import Array
from aucplug.metrics.base import RowMetric
from aucplug.views.rows import RowView


def _check_max_fpr(max_fpr: Any) -> float | None:
    fraction = 1 if max_fpr is None else check_fraction(max_fpr, "max_fpr")
    return None if fraction == 1 else fraction


def exact_auc(batch: Batch) -> float:
    """The AUC of checked rows. Raises UndefinedMetricError if they have none."""
    value = areas.exact_auc(batch.positive, batch.scores, batch.weights)
    if value != value:
        RowView(batch).require_both_classes()
    return value


def auc_of(rows: RowView) -> float:
    return exact_auc(rows.batch)


def auc_pulls(rows: RowView) -> tuple[float, Array]:
    rows.require_both_classes()
    return placements.auc_influences(rows.positive, rows.scores, rows.weights)


def auc(
    y_true: Any,
    y_score: Any,
    *,
    sample_weight: Any = None,
    pos_label: Label | None = None,
    max_fpr: float | None = None,
) -> float:
    """The chance that a positive outscores a negative, counting a tie as half.

    Parameters
    ----------
    y_true : array-like of shape (n,)
        Booleans, 0/1 or -1/1, or any two values of which one is `pos_label`.
    y_score : array-like of shape (n,)
        Scores on any real scale.
    sample_weight : array-like of shape (n,), optional
        A pair counts the product of its two weights.
    pos_label : number or str, optional
        The label of the positive class.
    max_fpr : float, optional
        Give the standardised area up to this false-positive rate, as scikit-learn does.

    Returns
    -------
    float
        The AUC, or NaN with a warning if a class is absent.

    Examples
    --------
    >>> auc([1, 1, 0, 0], [0.9, 0.6, 0.7, 0.4])
    0.75
    """
    if pos_label is not None or max_fpr is not None:
        pos_label, max_fpr = check_pos_label(pos_label), _check_max_fpr(max_fpr)
    try:
        if max_fpr is not None:
            rows = RowView(check_batch(y_true, y_score, None, sample_weight, pos_label))
            return rows.outline.partial_auc(max_fpr=max_fpr)
        # No batch is made: short calls would feel its cost, and long ones its wider copies.
        positive, weights, value = check_labels(y_true, pos_label)[0], None, None
        if sample_weight is not None:
            weights = check_weights(sample_weight, widen=False)
            if len(weights) != len(positive):
                raise length_error("sample_weight", len(weights), len(positive))
        if len(positive) >= areas.FEWEST_TO_COUNT:
            scores = unwidened_scores(y_score, len(positive))
            value = None if scores is None else areas.counted_auc(positive, scores, weights)
        if value is None:
            scores = check_scores(y_score)
            if len(scores) != len(positive):
                raise length_error("y_score", len(scores), len(positive))
            value = areas.exact_auc(positive, scores, weights)
        if value != value:  # the labels and weights alone say why
            RowView(Batch(positive, positive, weights)).require_both_classes()
        return value
    except UndefinedMetricError as error:
        return undefined(error)


class AUC(RowMetric):
    """Exact AUC over batches; see `auc`. Keeps each row's label, score and any weight.

    Examples
    --------
    >>> metric = AUC().update([1, 0], [0.9, 0.7])
    >>> metric.merge(AUC().update([1, 0], [0.6, 0.4])).compute()
    0.75
    """

    base_name, value_range, chance, over_scores = "auc_exact", (0, 1), 0.5, "sum"

    def __init__(self, *, max_fpr: float | None = None, pos_label: Label | None = None) -> None:
        self.max_fpr = _check_max_fpr(max_fpr)
        self.counts_pairs = self.max_fpr is None and type(self).value is AUC.value
        super().__init__(pos_label=pos_label)

    @property
    def title(self) -> str:
        return "AUC" if self.max_fpr is None else f"AUC to FPR {self.max_fpr:g}"

    def value(self, rows: RowView) -> float:
        if self.max_fpr is None:
            return rows.shared(auc_of)
        return rows.outline.partial_auc(max_fpr=self.max_fpr)

    @property
    def has_influence(self) -> bool:
        return self.max_fpr is None and super().has_influence

    def influence(self, rows: RowView) -> tuple[float, Array]:
        return rows.shared(auc_pulls)
