"""HTML in which everything is text unless it was built here."""

import io
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any
from zlib import crc32

from aucplug.plot.axes import visible

# isort: split
import matplotlib.style
from matplotlib.figure import Figure

# Colours that readers with colour blindness can tell apart.
COLORS = [
    *("#e08a00", "#1f5fbf", "#009e73", "#cc79a7", "#56b4e9"),
    *("#d55e00", "#6a3d9a", "#8c6d31", "#222222", "#999933"),
]
_STYLE = {
    "svg.fonttype": "none",  # the browser draws the text, in any script for which it has a font
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 10,
    "axes.edgecolor": "#98a2b3",
    "axes.labelcolor": "#475467",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": "#667085",
    "ytick.color": "#667085",
    "legend.frameon": False,
    "legend.handlelength": 1.2,
}
_WIDTH = 3.4  # inches: near its natural size on a phone, and four to a row on a desktop


class Html(str):
    """Markup, as opposed to text."""


def tag(name: str, *children: Any, kind: str = "") -> Html:
    """An element of the CSS class `kind`. Children that are not Html are escaped."""
    inside = "".join(c if isinstance(c, Html) else escape(visible(c)) for c in children)
    start = f'{name} class="{kind}"' if kind else name
    return Html(f"<{start}>{inside}</{name}>")


def table(headings: Sequence[Any], rows: Iterable[Sequence[Any]]) -> Html:
    """A table whose rows start with their names, and that scrolls sideways where it must."""
    head = tag("thead", tag("tr", *(tag("th", heading) for heading in headings)))
    body = [tag("tr", tag("th", name), *(tag("td", c) for c in cells)) for name, *cells in rows]
    return tag("div", tag("table", head, tag("tbody", *body)), kind="scroll")


def figure(title: str, caption: str, draw: Callable[..., Any], height: float = 2.7) -> Html:
    """An inline SVG of what `draw(ax=...)` draws, whatever the user's Matplotlib settings."""
    drawn = io.StringIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        matplotlib.rcParams["svg.hashsalt"] = "aucplug"
        canvas = Figure((_WIDTH, height), layout="constrained")
        ax = canvas.subplots()
        draw(ax=ax)
        if (legend := ax.get_legend()) is not None:
            # Under the axes, a legend covers no curve however many models there are.
            legend.remove()
            canvas.set_figheight(height + 0.21 * len(legend.get_texts()))
            canvas.legend(loc="outside lower left")
        canvas.savefig(drawn, format="svg")
    svg = drawn.getvalue()
    box = re.findall(r'viewBox="[^"]*"', svg)[0]
    body = re.sub(r'<g id="[^"]*"', "<g", svg.partition("</metadata>")[2])
    # Ids are shared by the whole page, so each plot gets its own.
    own = f"\\g<0>{crc32((title + body).encode()):x}"
    body = re.sub(r"<[^>]*>", lambda m: re.sub(r' id="|href="#|url\(#', own, m[0]), body)
    picture = Html(f'<svg role="img" aria-label="{escape(visible(title))}" {box}>{body}')
    return tag("figure", tag("figcaption", tag("b", title), tag("span", caption)), picture)
