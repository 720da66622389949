"""What all plots share: their axes, and names shown as they are written."""

import re
from typing import Any
from unicodedata import east_asian_width

from matplotlib.axes import Axes

# A guide line, such as that of chance.
GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "linestyle": "--", "zorder": 1}
DOTS: dict[str, Any] = {"marker": "."}
OUTLINE: dict[str, Any] = {"linewidth": 1.5}
# With these, `\$` is a dollar sign whatever the user's Matplotlib settings.
LITERAL: dict[str, Any] = {"usetex": False, "parse_math": True}


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # only here: it picks a backend and keeps every figure

    return pyplot.subplots(layout="constrained")[1]


def visible(name: object) -> str:
    """`name` with escapes for the characters that no font draws and no file holds."""
    return re.sub("[\0-\x1f\x7f-\x9f\ud800-\udfff]", lambda m: ascii(m[0])[1:-1], str(name))


def literal(name: object, ax: Axes, letters_per_inch: int) -> str:
    """`name`, never read as maths, and shortened in the middle if it would crowd the figure."""
    text, room = visible(name), letters_per_inch * ax.figure.bbox.width / ax.figure.dpi
    width = sum(1 + (east_asian_width(letter) in "WF") for letter in text)
    if width > room:
        half = max(int(len(text) * room / width) // 2, 1)
        text = f"{text[: half - 1]}…{text[-half:]}"
    return text.replace("$", r"\$")


def entry(fact: str, label: object, ax: Axes) -> str:
    """A legend entry. The name comes last, since Matplotlib hides what starts with `_`."""
    return fact if label is None else f"{fact} · {literal(label, ax, 8)}"


def percent(share: float, position: float) -> str:
    """A tick's label."""
    return f"{100 * share:.3g}%"


def finish(ax: Axes, xlabel: str, ylabel: str) -> Axes:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    for text in ax.legend(loc="best").get_texts():
        text.set(**LITERAL)
    return ax
