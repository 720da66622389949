"""The report's entry point, which checks the arguments, and the finished page."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from aucplug.errors import InputError
from aucplug.inputs.batch import check_targets
from aucplug.inputs.containers import frame_columns
from aucplug.inputs.labels import Label, check_pos_label
from aucplug.reporting.checks import Check, run_checks
from aucplug.reporting.study import Study
from aucplug.statistics.intervals import Method
from aucplug.views.slices import Slices

# Past these a page cannot be read, and a column was probably passed by mistake.
_MOST_SCORES, _MOST_SLICINGS, _MOST_SLICES, _MOST_SETS = 10, 20, 1000, 100


@dataclass(frozen=True, repr=False)
class Report:
    """A finished report, which a notebook displays. It holds no rows and no group ids.

    Attributes
    ----------
    html : str
        The whole page. It loads nothing and runs no script.
    verdict : str
        The page's headline, one line for each candidate.
    checks : list of Check
        Each has a `title`, a `status` ("attention", "not found" or "not run"), its `findings` and
        `advice`.
    """

    html: str
    verdict: str
    checks: list[Check]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to `path`."""
        Path(path).write_text(self.html, encoding="utf-8")

    def __repr__(self) -> str:
        return f"<Report: {self.verdict}>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        return (
            f'<iframe sandbox title="aucplug report" srcdoc="{escape(self.html)}" '
            'style="width: 100%; height: 900px; border: 0"></iframe>'
        )


def _named_columns(columns: Any, argument: str, alone: str, limit: int) -> list[tuple[str, Any]]:
    """The columns of a dict or a data frame, or one bare column under the name `alone`."""
    if isinstance(columns, Mapping):
        named = list(columns.items())
    elif (values := frame_columns(columns)) is not None:
        names = columns.column_names if hasattr(type(columns), "column_names") else columns.columns
        named = list(zip(names, values, strict=True))
    else:
        named = [(alone, columns)]
    if len(named) > limit:
        raise InputError(f"{argument} has {len(named)} columns, and a report takes at most {limit}")
    return [(str(name), column) for name, column in named]


def report(
    y_true: Any,
    scores: Any,
    *,
    group_id: Any = None,
    sample_weight: Any = None,
    by: Any = None,
    sets: Any = None,
    weighting: str = "impressions",
    pos_label: Label | None = None,
    level: float = 0.95,
    title: str = "Model evaluation",
) -> Report:
    """Judge one or more models on the same rows, on one self-contained HTML page.

    Needs the `plot` extra.

    Parameters
    ----------
    scores : dict of name to array-like, or a data frame
        Up to 10 models. Each is compared with the first; a lone one, with chance.
    group_id : array-like of shape (n,), or a list of them, optional
        Each row's user. Adds GAUC, and makes the users the sample for every interval.
    by : dict of name to array-like, or a data frame, optional
        Up to 20 columns to slice the comparison by, each with up to 1,000 distinct values.
    sets : array-like of shape (n,), optional
        Each row's set, such as "validation" or "test"; up to 100. Sets are sliced by, and checked
        for a gap in AUC and a shift in scores.
    y_true, sample_weight, weighting, pos_label, level
        As for `compare_auc` and `compare_gauc`.
    title : str

    Returns
    -------
    Report

    Raises
    ------
    UndefinedMetricError
        If a class is absent.
    """
    from aucplug.reporting import page, verdict  # these load Matplotlib

    methods = [Method("AUC", level)]
    if group_id is not None:
        methods.append(Method("GAUC", level, weighting))
    targets = check_targets(y_true, group_id, sample_weight, check_pos_label(pos_label))
    models = [
        (name, targets.with_scores(column, f"scores[{name!r}]"))
        for name, column in _named_columns(scores, "scores", "score", _MOST_SCORES)
    ]
    if not models:
        raise InputError("scores is empty; pass a dict such as {'old': old, 'new': new}")
    slicings = [
        (name, Slices(column, len(targets), f"by[{name!r}]", _MOST_SLICES))
        for name, column in _named_columns({} if by is None else by, "by", "slice", _MOST_SLICINGS)
    ]
    set_slices = None if sets is None else Slices(sets, len(targets), "sets", _MOST_SETS)

    study = Study(models, methods, slicings, set_slices)
    checks = run_checks(study)
    headlines = "\n".join(verdict.headline(contest) for contest in study.contests)
    return Report(page.render(study, checks, title), headlines, checks)
