"""What all plots share: their axes, and names shown as they are written."""

import re
from typing import Any

from matplotlib.axes import Axes

# A guide line, such as that of chance.
GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "linestyle": "--", "zorder": 1}
# With these, `\$` is a dollar sign whatever the user's Matplotlib settings.
LITERAL: dict[str, Any] = {"usetex": False, "parse_math": True}
_LONGEST_NAME = 28


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # only here: it picks a backend and keeps every figure

    return pyplot.subplots(layout="constrained")[1]


def visible(name: object) -> str:
    """`name` with escapes for the characters that no font draws and no file holds."""
    return re.sub("[\0-\x1f\x7f-\x9f\ud800-\udfff]", lambda m: ascii(m[0])[1:-1], str(name))


def literal(name: object) -> str:
    """`name`, shortened in the middle if it is long, in a form that is never read as maths."""
    text, half = visible(name), _LONGEST_NAME // 2
    if len(text) > _LONGEST_NAME:
        text = f"{text[: half - 1]}…{text[-half:]}"
    return text.replace("$", r"\$")


def entry(fact: str, label: object) -> str:
    """A legend entry. The name comes last, since Matplotlib hides what starts with `_`."""
    return fact if label is None else f"{fact} · {literal(label)}"


def finish(ax: Axes, xlabel: str, ylabel: str) -> Axes:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    for text in ax.legend(loc="best").get_texts():
        text.set(**LITERAL)
    return ax
