"""Average precision."""

from typing import Any

from aucplug.errors import UndefinedMetricError, undefined
from aucplug.inputs.batch import check_batch
from aucplug.inputs.labels import Label, check_pos_label
from aucplug.kernels.jit import Array
from aucplug.kernels.placements import precision_influences
from aucplug.metrics.base import RowMetric
from aucplug.views.rows import RowView


def average_precision(
    y_true: Any, y_score: Any, *, sample_weight: Any = None, pos_label: Label | None = None
) -> float:
    """The mean, over positives, of the precision at their score. Arguments are as for `auc`.

    Tied rows share one threshold, and nothing is interpolated, as in scikit-learn.

    Returns
    -------
    float
        The average precision, or NaN with a warning if a class is absent.

    Examples
    --------
    >>> average_precision([1, 0, 0, 1], [0.9, 0.7, 0.6, 0.4])
    0.75
    """
    if pos_label is not None:
        pos_label = check_pos_label(pos_label)
    batch = check_batch(y_true, y_score, None, sample_weight, pos_label)
    try:
        return RowView(batch).outline.average_precision()
    except UndefinedMetricError as error:
        return undefined(error)


class AveragePrecision(RowMetric):
    """Average precision over batches; see `average_precision`.

    Examples
    --------
    >>> AveragePrecision().update([1, 0], [0.9, 0.7]).update([0, 1], [0.6, 0.4]).compute()
    0.75
    """

    base_name, title = "average_precision", "Average precision"
    value_range, over_scores = (0, 1), "sum"

    def value(self, rows: RowView) -> float:
        return rows.outline.average_precision()

    def influence(self, rows: RowView) -> tuple[float, Array]:
        rows.require_both_classes()
        return precision_influences(rows.positive, rows.scores, rows.weights)
