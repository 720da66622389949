"""The page's plots, as inline SVG."""

import io
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from zlib import crc32

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from aucplug import plot
from aucplug.reporting.study import Study
from aucplug.reporting.wording import quoted

# No two of one hue. Later models are also dashed, for grey paper and colour-blind readers.
COLORS = [
    *("#e08a00", "#1f5fbf", "#009e73", "#cc79a7", "#222222"),
    *("#6a3d9a", "#56b4e9", "#c1121f", "#a6b800", "#8a8f98"),
]
_DASHES = ["-", "--", ":"]
_STYLE = {
    "svg.fonttype": "none",  # the browser draws the text, in any script for which it has a font
    "svg.hashsalt": "aucplug",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 10,
    "axes.edgecolor": "#98a2b3",
    "axes.labelcolor": "#475467",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": "#667085",
    "ytick.color": "#667085",
}
# In inches: near its natural size on a phone, and four to a row on a desktop.
_WIDTH, _HEIGHT, _LEGEND_LINE = 3.4, 2.7, 0.21


class Picture(NamedTuple):
    title: str
    caption: str
    svg: Markup


def _picture(title: str, caption: str, draw: Callable[..., Any], layers: list[Any]) -> Picture:
    """`draw` of each layer's source and options, whatever the user's Matplotlib settings."""
    drawn = io.StringIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        canvas = Figure((_WIDTH, _HEIGHT))
        ax = canvas.subplots()
        for source, options in layers:
            draw(source, ax=ax, **options)
        # Under the axes, a legend covers no curve however many models there are.
        legend = ax.get_legend()
        assert legend is not None
        below = 0.6 + _LEGEND_LINE * len(legend.get_texts())
        canvas.set_figheight(height := _HEIGHT - 0.5 + below)
        canvas.subplots_adjust(left=0.21, right=0.95, top=1 - 0.1 / height, bottom=below / height)
        legend.set(loc="lower left", frame_on=False)
        legend.set_bbox_to_anchor((0, -0.02), canvas.transFigure)
        canvas.savefig(drawn, format="svg")
    svg = drawn.getvalue()
    box = re.findall(r'viewBox="[^"]*"', svg)[0]
    body = re.sub(r'<g id="[^"]*"', "<g", svg.partition("</metadata>")[2])
    # Ids are shared by the whole page, so each plot gets its own.
    own = f"\\g<0>{crc32((title + body).encode()):x}"
    body = re.sub(r"<[^>]*>", lambda m: re.sub(r' id="|href="#|url\(#', own, m[0]), body)
    start = Markup('<svg role="img" aria-label="{}" ').format(title)
    return Picture(title, caption, start + Markup(f"{box}>{body}"))


def pictures(study: Study) -> Iterator[Picture]:
    """The models' curves over each other, then each model's scores."""
    looks = {
        model: {"label": model, "color": COLORS[index], "linestyle": _DASHES[index // 4]}
        for index, model in enumerate(study.models)
    }
    tables = {m: (study.views[m].table, looks[m]) for m in study.ranking if study.binary}
    every = [*tables.values()]
    rates = [layer for model, layer in tables.items() if study.gives_probabilities(model)]
    aucs = {m: auc for m, auc in study.group_aucs.items() if not np.isnan(auc).all()}
    groups = [({"auc": aucs[model]}, looks[model]) for model in study.ranking if model in aucs]
    wanted: list[Any] = [
        ("ROC curve", "The diagonal is chance.", plot.roc, every),
        ("Precision and recall", "The level line is chance.", plot.precision_recall, every),
        ("Lift", "Positives found, over chance.", plot.lift, every),
        ("Calibration", "By tenths; the diagonal is right.", plot.calibration, rates),
        ("AUC by group", "Each group counts once.", plot.group_auc, groups),
    ]
    for model, (table, look) in tables.items():
        title, layer = f"Scores of {quoted(model)}", (table, {"color": look["color"]})
        wanted.append((title, "Less overlap is better.", plot.score_distribution, [layer]))
    return (_picture(*one) for one in wanted if one[-1])
