"""Plots of one model's scores."""

from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from aucplug.errors import InputError, UndefinedMetricError
from aucplug.kernels.jit import Array
from aucplug.metrics.base import Metric
from aucplug.plot.axes import PlainTicks, axes_or_new, entry, finish, percent
from aucplug.views.score_table import ScoreTable, score_table

# A guide line, such as that of chance.
_GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "linestyle": "--", "zorder": 1}
_DOTS: dict[str, Any] = {"marker": "."}
_OUTLINE: dict[str, Any] = {"linewidth": 1.5}
_STEPS = 400
_TAIL, _MOST_BINS = 0.001, 10_000
_FURTHEST = 1e300  # an axis that reaches much further overflows
_UNIT = -0.01, 1.01
_RARE = 0.03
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
    name = entry(f"AUC {table.auc():.4f}", label)
    ax.plot(curve["fpr"][kept], curve["tpr"][kept], label=name, **style)
    ax.plot([0, 1], [0, 1], **_GUIDE)
    ax.set(xlim=_UNIT, ylim=_UNIT)
    return finish(ax, "False-positive rate", "True-positive rate")


def precision_recall(
    source: Any, y_score: Any = None, *, label: Any = None, ax: Axes | None = None, **style: Any
) -> Axes:
    """The precision-recall curve, over a line at the rate of positives. Arguments as for `roc`.

    Under 3% of positives, where the curve would lie along the axis, the scale is logarithmic.
    """
    table, ax = _table(source, y_score), axes_or_new(ax)
    curve = table.precision_recall_curve()
    kept = _thinned(curve["recall"])
    recall, precision = curve["recall"][kept], curve["precision"][kept]
    name = entry(f"AP {table.average_precision():.4f}", label)
    # Steps, as average precision counts them: a straight line between thresholds flatters.
    ax.step([0, *recall], [precision[0], *precision], where="pre", label=name, **style)
    ax.axhline(precision[-1], **_GUIDE)
    if precision[-1] >= _RARE and ax.get_yscale() != "log":
        ax.set(xlim=_UNIT, ylim=_UNIT)
        return finish(ax, "Recall", "Precision")
    ax.set(xlim=_UNIT, yscale="log", ylim=(min(precision[-1], ax.dataLim.minposy) / 2, 1.1))
    ax.yaxis.set_major_formatter(percent)
    ax.yaxis.set_minor_formatter("")
    return finish(ax, "Recall", "Precision (log scale)")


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
    negatives, positives = (
        counts[side] / counts[side].sum() for side in ("negatives", "positives")
    )
    line = ax.stairs(positives, edges, label=entry("Positives", label), **_OUTLINE | style)
    # A wash of the model's own colour, through which other models show.
    name, color = entry("Negatives", label), line.get_edgecolor()
    ax.stairs(negatives, edges, label=name, fill=True, color=color, alpha=0.25, linewidth=0)
    ax.yaxis.set_major_formatter(percent)
    ax.xaxis.set_major_formatter(PlainTicks())
    ax.locator_params(axis="x", nbins=4)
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
    name = entry(f"{times[0]:.2f}× at {100 * depth[0]:.3g}%", label)
    ax.plot(depth, times, label=name, **_DOTS | style)
    ax.axhline(1, **_GUIDE)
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
    name = entry(f"Ratio {table.calibration_ratio():.2f}", label)
    ax.plot(rates["predicted"], rates["observed"], label=name, **_DOTS | style)
    ends = [pick([rates["predicted"], rates["observed"]]) for pick in (np.nanmin, np.nanmax)]
    ax.plot(ends, ends, **_GUIDE)
    ax.locator_params(axis="x", nbins=4)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PlainTicks())
    return finish(ax, "Predicted rate", "Observed rate")


def group_auc(source: Any, *, label: Any = None, ax: Axes | None = None, **style: Any) -> Axes:
    """The spread of AUC over the groups that are not skipped, each counting once.

    `source` is a GAUC metric that has its rows, or its `per_group()` table. The other arguments
    are as for `roc`.
    """
    table = source.per_group() if hasattr(source, "per_group") else source
    if not isinstance(table, dict) or "auc" not in table:
        raise InputError(f"cannot plot a {type(source).__name__}; pass a GAUC or its per_group()")
    values = table["auc"][~np.isnan(table["auc"])]
    if not len(values):
        raise UndefinedMetricError("there is nothing to plot: no group has both classes")
    # Small groups pile up on 0, 0.5 and 1, so those are the middles of bins.
    counts, edges = np.histogram(values, 21, (-0.025, 1.025))
    ax = axes_or_new(ax)
    name = entry(f"Median {np.median(values):.3f}", label)
    ax.stairs(counts / len(values), edges, label=name, **_OUTLINE | style)
    ax.axvline(0.5, **_GUIDE)
    ax.yaxis.set_major_formatter(percent)
    return finish(ax, "AUC within a group", "Share of groups")
