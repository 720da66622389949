"""Plots of a ScoreTable."""

from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from aucplug.errors import InputError
from aucplug.kernels.jit import Array
from aucplug.metrics.base import Metric
from aucplug.plot.axes import DOTS, GUIDE, OUTLINE, axes_or_new, entry, finish, percent
from aucplug.views.score_table import ScoreTable, score_table

_STEPS = 400
_TAIL, _MOST_BINS = 0.001, 10_000
_FURTHEST = 1e300  # an axis that reaches much further overflows
_UNIT = -0.01, 1.01
_SHARES = np.linspace(0, 1, _STEPS + 1)


def _table(source: Any, y_score: Any) -> ScoreTable:
    if y_score is not None:
        source = score_table(source, y_score)
    elif isinstance(source, Metric) and hasattr(source, "table"):
        source = source.table()
    if not isinstance(source, ScoreTable):
        raise InputError(
            f"cannot plot a {type(source).__name__}; pass labels and scores, a ScoreTable, "
            "or a metric that has table()"
        )
    source.totals()  # raises, naming the absent class, where there would be nothing to draw
    return source


def _thinned(*rising: Array) -> Array:
    """The few points of a curve that stand on either side of each step of its rising rates."""
    last = len(rising[0]) - 1
    steps = np.concatenate([rate.searchsorted(_SHARES) for rate in rising])
    # The top of the ranking, where a curve swings most, keeps its detail.
    top = np.geomspace(1, last + 1, _STEPS // 4).astype(np.intp)
    return np.unique(np.concatenate([steps - 1, steps, top - 1, [last]]).clip(0, last))


def _bin_edges(table: ScoreTable, bins: int) -> Array:
    if not isinstance(bins, Integral) or not 1 <= bins <= _MOST_BINS:
        raise InputError(f"bins is {bins!r}; pass a whole number from 1 to {_MOST_BINS:,}")
    drawn = slice(table.low.searchsorted(-_FURTHEST), table.high.searchsorted(_FURTHEST))
    ends = []
    for side in table.negatives[drawn], table.positives[drawn]:
        if side.any():
            below = side.cumsum()
            first, last = below.searchsorted(below[-1] * np.array([_TAIL, 1 - _TAIL]))
            ends += [table.low[drawn][first], table.high[drawn][last]]
    low, high = min(ends, default=0), max(ends, default=0)
    slack = max(0.5, abs(low) / 2) * (low == high)
    return np.unique(np.linspace(low - slack, high + slack, bins + 1))


def roc(
    source: Any, y_score: Any = None, *, label: Any = None, ax: Axes | None = None, **style: Any
) -> Axes:
    """The ROC curve, within 1/400 of the exact one.

    Parameters
    ----------
    source : array-like of labels, ScoreTable or Metric
        For weights or `pos_label`, pass ``aucplug.score_table(...)``.
    y_score : array-like, optional
        The scores, when `source` holds labels.
    label : str, optional
        The model's name in the legend.
    ax : Axes, optional
        Where to draw; a new figure by default.
    **style
        Passed to Matplotlib, such as `color`.
    """
    table, ax = _table(source, y_score), axes_or_new(ax)
    curve = table.roc_curve()
    kept = _thinned(curve["fpr"], curve["tpr"])
    name = entry(f"AUC {table.auc():.4f}", label, ax)
    ax.plot(curve["fpr"][kept], curve["tpr"][kept], label=name, **style)
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.set(xlim=_UNIT, ylim=_UNIT)
    return finish(ax, "False-positive rate", "True-positive rate")


def precision_recall(
    source: Any, y_score: Any = None, *, label: Any = None, ax: Axes | None = None, **style: Any
) -> Axes:
    """The precision-recall curve, over a line at the rate of positives. Arguments as for `roc`."""
    table, ax = _table(source, y_score), axes_or_new(ax)
    curve = table.precision_recall_curve()
    kept = _thinned(curve["recall"])
    recall, precision = curve["recall"][kept], curve["precision"][kept]
    name = entry(f"AP {table.average_precision():.4f}", label, ax)
    # Steps, as average precision counts them: a straight line between thresholds flatters.
    ax.step([0, *recall], [precision[0], *precision], where="pre", label=name, **style)
    ax.axhline(precision[-1], **GUIDE)
    ax.set(xlim=_UNIT, ylim=_UNIT)
    return finish(ax, "Recall", "Precision")


def score_distribution(
    source: Any,
    y_score: Any = None,
    *,
    bins: int = 30,
    label: Any = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Each class's scores, as shares of that class, in `bins` equal bins.

    The outermost 0.1% of each class is counted in the end bins, so that an outlier cannot squeeze
    all else into one bar. The other arguments are as for `roc`.
    """
    table = _table(source, y_score)
    edges = _bin_edges(table, bins)
    counts, ax = table.histogram([-np.inf, *edges[1:-1], np.inf]), axes_or_new(ax)
    for side, look in ("negatives", {"facecolor": "0.8"}), ("positives", OUTLINE | style):
        shares, name = counts[side] / counts[side].sum(), entry(side.capitalize(), label, ax)
        ax.stairs(shares, edges, fill=side == "negatives", label=name, **look)
    ax.yaxis.set_major_formatter(percent)
    ax.locator_params(axis="x", nbins=5)
    return finish(ax, "Score", "Share of the class")


def lift(
    source: Any,
    y_score: Any = None,
    *,
    bands: Any = 20,
    label: Any = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """The cumulative lift down the ranking. `bands` is as for `ScoreTable.lift`."""
    table, ax = _table(source, y_score).lift(bands), axes_or_new(ax)
    depth, times = table["depth"], table["cumulative_lift"]
    name = entry(f"{times[0]:.2f}× at {100 * depth[0]:.3g}%", label, ax)
    ax.plot(depth, times, label=name, **DOTS | style)
    ax.axhline(1, **GUIDE)
    ax.set(xlim=_UNIT)
    ax.xaxis.set_major_formatter(percent)
    return finish(ax, "Share of rows, from the top score", "Cumulative lift")


def calibration(
    source: Any,
    y_score: Any = None,
    *,
    bands: Any = 10,
    label: Any = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Observed against predicted rates in `bands` of equal weight. Needs probabilities."""
    table = _table(source, y_score)
    rates, ax = table.calibration(bands), axes_or_new(ax)
    name = entry(f"Ratio {table.calibration_ratio():.2f}", label, ax)
    ax.plot(rates["predicted"], rates["observed"], label=name, **DOTS | style)
    ends = [pick([rates["predicted"], rates["observed"]]) for pick in (np.nanmin, np.nanmax)]
    ax.plot(ends, ends, **GUIDE)
    ax.locator_params(axis="x", nbins=5)
    return finish(ax, "Predicted rate", "Observed rate")
