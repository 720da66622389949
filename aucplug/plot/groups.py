"""Plots with one value for each group or slice."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from aucplug.errors import InputError, UndefinedMetricError
from aucplug.plot.axes import GUIDE, LITERAL, OUTLINE, axes_or_new, entry, finish, literal, percent
from aucplug.statistics.results import BETTER, NO_VERDICT, UNCLEAR, WORSE
from aucplug.statistics.slices import SliceComparison

MOST_SLICES_NAMED = 30
# Shape as well as colour tells the verdicts apart.
_LOOKS = {BETTER: ("#16794c", "D"), WORSE: ("#c0392b", "s"), UNCLEAR: ("#667085", "o")}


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
    name = entry(f"Median {np.median(values):.3f}", label, ax)
    ax.stairs(counts / len(values), edges, label=name, **OUTLINE | style)
    ax.axvline(0.5, **GUIDE)
    ax.yaxis.set_major_formatter(percent)
    return finish(ax, "AUC within a group", "Share of groups")


def gain_by_slice(slices: SliceComparison, *, ax: Axes | None = None) -> Axes:
    """Each slice's difference with its interval, from `compare_by_slice`, coloured by verdict.

    A slice with too little data keeps its place and has no mark. Past 30 slices, only some are
    named.
    """
    if not isinstance(slices, SliceComparison):
        raise InputError(f"cannot plot a {type(slices).__name__}; pass compare_by_slice's result")
    ax, count = axes_or_new(ax), slices.row_count
    stride = -(-count // MOST_SLICES_NAMED)
    for verdict, (color, marker) in _LOOKS.items():
        rows = np.flatnonzero(slices["verdict"] == verdict)
        ax.hlines(rows, slices["low"][rows], slices["high"][rows], color, lw=1.6 / stride**0.5)
        ax.plot(slices["difference"][rows], rows, marker, color=color, ms=5.5 / stride**0.5)
    unjudged = np.flatnonzero(slices["verdict"] == NO_VERDICT)
    if len(unjudged) == count:
        ax.text(0.5, 0.5, NO_VERDICT, ha="center", color="0.45", transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    for row in unjudged.tolist() if stride == 1 else []:
        where = ax.get_yaxis_transform()
        ax.text(0.02, row, NO_VERDICT, transform=where, va="center", color="0.45", size="small")
    named = range(0, count, stride)
    ax.set_yticks(named, [literal(slices.names[row], ax, 6) for row in named], **LITERAL)
    ax.axvline(0, color="0.2", linewidth=0.8)
    ax.locator_params(axis="x", nbins=4)
    first = slices.comparisons[0]
    ax.set_xlabel(f"Gain in {first.metric}, {100 * first.level:g}% interval", loc="right")
    ax.set_ylim(count - 0.5, -0.5)
    return ax
