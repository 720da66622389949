"""What all plots share: their axes, ticks and legend."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import Formatter

from aucplug.names import shortened, visible

# With these, `\$` is a dollar sign whatever the user's Matplotlib settings.
LITERAL: dict[str, Any] = {"usetex": False, "parse_math": True}


class PlainTicks(Formatter):
    """Ticks that need no multiplier or offset in the corner, where it would cover the title."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.fix_minus(f"{x:.15g}")

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        step = np.diff(values).max(initial=0) or 1.0
        return [self(round(float(value), 3 - int(np.log10(step))) + 0.0) for value in values]


def percent(share: float, position: float) -> str:
    """A tick's label."""
    return f"{100 * share:.3g}%"


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # only here: it picks a backend and keeps every figure

    return pyplot.subplots(layout="constrained")[1]


def literal(names: Sequence[str], ax: Axes, letters_per_inch: int) -> list[str]:
    """The names, never read as maths, and shortened if they would crowd the figure."""
    room = int(letters_per_inch * ax.figure.bbox.width / ax.figure.dpi)
    distinct = dict.fromkeys(names)
    short = dict(zip(distinct, shortened(distinct, room), strict=True))
    return [short[name].replace("$", r"\$") for name in names]


def entry(fact: str, label: object) -> str:
    """A legend entry. The name comes last, since Matplotlib hides what starts with `_`."""
    return fact if label is None else f"{fact} · " + visible(label).replace("$", r"\$")


def finish(ax: Axes, xlabel: str, ylabel: str, key: Sequence[Artist] = ()) -> Axes:
    """Label the axes, and make the legend afresh: how a name is cut depends on the others."""
    ax.set(xlabel=xlabel, ylabel=ylabel)
    handles = [*ax.get_legend_handles_labels()[0], *key]
    entries = [str(handle.get_label()).partition(" · ") for handle in handles]
    names = literal([name.replace(r"\$", "$") for _, _, name in entries], ax, 8)
    labels = [fact + dot + name for (fact, dot, _), name in zip(entries, names, strict=True)]
    for text in ax.legend(handles, labels, loc="best").get_texts():
        text.set(**LITERAL)
    return ax
