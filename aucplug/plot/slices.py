"""The plot of a gain in each slice."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from aucplug.errors import InputError
from aucplug.plot.axes import LITERAL, PlainTicks, axes_or_new, entry, finish, literal
from aucplug.statistics.results import BETTER, REVERSED, UNCLEAR, WORSE
from aucplug.statistics.slices import SliceComparison

_MOST_NAMED, _FEWEST_LANDMARKS = 30, 6
# Colour tells models apart, so shape tells verdicts apart.
_MARKS: dict[str, dict[str, Any]] = {
    BETTER: {"marker": "^"},
    WORSE: {"marker": "v"},
    UNCLEAR: {"marker": "o", "markerfacecolor": "white", "markersize": 4},
    REVERSED: {"marker": "x"},
}


class _Gains(LineCollection):
    """One model's intervals and marks, which move aside when another model joins them."""

    def __init__(self, slices: SliceComparison, ax: Axes, **style: Any) -> None:
        self.slices = slices
        (line,) = ax.plot([], [], **style)  # takes the next colour, and stands in the legend
        super().__init__([], colors=line.get_color(), linewidths=line.get_linewidth())
        self.marks = {
            verdict: ax.plot([], [], linestyle="", color=line.get_color(), zorder=3, **mark)[0]
            for verdict, mark in _MARKS.items()
        }

    def place(self, heights: list[float]) -> None:
        slices, y = self.slices, np.array(heights)
        ends = np.column_stack([slices["low"], y, slices["high"], y]).reshape(-1, 2, 2)
        self.set_segments(list(ends[np.isin(slices["verdict"], [*_MARKS])]))
        for verdict, marks in self.marks.items():
            rows = slices["verdict"] == verdict
            marks.set_data(slices["difference"][rows], y[rows])


def _to_name(names: list[str], models: list[SliceComparison]) -> set[str]:
    """All names if there is room. Otherwise the worse slices, worst first, and a few landmarks."""
    if len(names) <= _MOST_NAMED:
        return set(names)
    losses = sorted(
        (-abs(slices["difference"][row]), slices.names[row])
        for slices in models
        for row in np.flatnonzero(
            (slices["verdict"] == WORSE) | (slices["verdict"] == REVERSED) & (slices["high"] < 0)
        )
    )
    worst = [*dict.fromkeys(name for _, name in losses)][:_MOST_NAMED]
    landmarks = max(_MOST_NAMED // 2 - len(worst), _FEWEST_LANDMARKS)
    return {*worst, *names[:: -(-len(names) // landmarks)]}


def gain_by_slice(
    slices: SliceComparison, *, label: Any = None, ax: Axes | None = None, **style: Any
) -> Axes:
    """Each slice's difference with its interval, from `compare_by_slice`, marked by verdict.

    A slice without a verdict keeps its place and has no mark. Past 30 slices, the 30 worst and a
    few others are named. The other arguments are as for `roc`.
    """
    if not isinstance(slices, SliceComparison):
        raise InputError(f"cannot plot a {type(slices).__name__}; pass compare_by_slice's result")
    ax = axes_or_new(ax)
    ax.add_collection(_Gains(slices, ax, label=entry("Interval", label), **style), autolim=False)
    layers = [layer for layer in ax.collections if isinstance(layer, _Gains)]
    models = [layer.slices for layer in layers]
    names = [*dict.fromkeys(name for model in models for name in model.names)]
    named = _to_name(names, models)
    # A named slice gets a whole line, so that no two names overlap. The rest share ten lines.
    squeezed = min(1, 10 / max(len(names) - len(named), 1))
    room = {name: 1 if name in named else squeezed for name in names}
    ends = np.cumsum([*room.values()])
    middle = {name: end - room[name] / 2 - 0.5 for name, end in zip(names, ends, strict=True)}
    for index, layer in enumerate(layers):
        aside = 0.7 * ((index + 0.5) / len(layers) - 0.5)
        layer.place([middle[name] + aside * room[name] for name in layer.slices.names])
        ax.update_datalim(np.concatenate([[[0, 0]], *layer.get_segments()]))

    judged = {m.names[row] for m in models for row in np.isin(m["verdict"], [*_MARKS]).nonzero()[0]}
    shown = [name for name in names if name in named]
    ticks = ax.set_yticks([middle[name] for name in shown], literal(shown, ax, 6), **LITERAL)
    for tick, name in zip(ticks, shown, strict=True):
        tick.label1.set_alpha(1 if name in judged else 0.45)
    ax.axvline(0, color="0.2", linewidth=0.8)
    ax.autoscale(axis="x")
    ax.set_ylim(ends[-1] - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=4)
    ax.xaxis.set_major_formatter(PlainTicks())
    words = [word for word in _MARKS if any(word in model["verdict"] for model in models)]
    key = [Line2D([], [], ls="", color="0.2", label=word, **_MARKS[word]) for word in words]
    key += [Line2D([], [], ls="", label="no mark: no verdict")] * (len(judged) < len(names))
    first = slices.comparisons[0]
    return finish(ax, f"Gain in {first.metric}, {100 * first.level:g}% interval", "", key)
