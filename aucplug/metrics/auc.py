"""Exact AUC."""

from typing import Any

from aucplug.errors import UndefinedMetricError, undefined
from aucplug.inputs.batch import Batch, check_batch
from aucplug.inputs.labels import Label, check_pos_label
from aucplug.inputs.settings import check_fraction
from aucplug.kernels import pairs, placements, tally
from aucplug.kernels.jit import Array
from aucplug.metrics.base import RowMetric
from aucplug.views.rows import RowView
from aucplug.views.score_table import require_both_classes


def _check_max_fpr(max_fpr: Any) -> float | None:
    fraction = 1 if max_fpr is None else check_fraction(max_fpr, "max_fpr")
    return None if fraction == 1 else fraction


def exact_auc(batch: Batch, max_fpr: float | None = None) -> float:
    """The AUC of checked rows. Raises UndefinedMetricError if they have none."""
    if max_fpr is not None:
        return RowView(batch).outline.partial_auc(max_fpr=max_fpr)
    if batch.weights is None:
        half_wins, negatives, positives = pairs.count_pairs(batch.positive, batch.scores)
        require_both_classes(negatives, positives, batch.positive)
        return half_wins / (2 * negatives * positives)
    rows, *totals = tally.weighted_rows(batch.positive, batch.scores, batch.weights)
    require_both_classes(totals[0], totals[1], batch.positive)
    return tally.long_area(rows, *totals)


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
        return exact_auc(check_batch(y_true, y_score, None, sample_weight, pos_label), max_fpr)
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
