"""The report's entry point, which checks the arguments, and the finished page."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import PureWindowsPath
from typing import Any

from aucplug.errors import InputError, UndefinedMetricError, needs_extra
from aucplug.inputs.containers import named_columns
from aucplug.inputs.labels import Label
from aucplug.inputs.settings import check_share
from aucplug.metrics.auc import AUC
from aucplug.metrics.base import Metric
from aucplug.metrics.gauc import GAUC
from aucplug.metrics.metric_set import MetricSet
from aucplug.names import shortened
from aucplug.reporting.checks import ATTENTION, Check, run_checks
from aucplug.reporting.slicing import Slicing
from aucplug.reporting.study import LONGEST_NAME, Study
from aucplug.reporting.wording import Verdict
from aucplug.state.files import replacing
from aucplug.statistics.intervals import read_targets
from aucplug.views.slices import Slices

# Past these a page cannot be read, and a column was probably passed by mistake.
_MOST_SCORES, _MOST_METRICS, _MOST_SLICINGS, _MOST_SLICES, _MOST_SETS = 10, 10, 20, 1000, 100
_LONGEST_TITLE = 300


@dataclass(frozen=True, repr=False)
class Report:
    """A finished report, which a notebook displays. It holds no rows and no group ids.

    Attributes
    ----------
    html : str
        The whole page. It loads nothing and runs no script.
    verdict : str
        What the first screen says, a sentence to a line, and then a line for each other candidate.
    checks : list of Check
        Each has a `title`, a `status` ("attention", "not found" or "not run"), its `findings`,
        `advice`, and the `models` that need attention.
    """

    html: str
    verdict: str
    checks: list[Check]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to `path`. If that fails, any file already there is left as it was."""
        with replacing(path) as file:
            file.write(self.html.encode())

    @property
    def warnings(self) -> list[str]:
        """A line for each finding that needs attention."""
        raised = (check for check in self.checks if check.status == ATTENTION)
        return [f"{check.title}: {finding}" for check in raised for finding in check.findings]

    def __str__(self) -> str:
        return "\n".join([self.verdict, *(f"Warning: {line}" for line in self.warnings)])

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
    named = named_columns(columns)
    if named is not None and len(named) > limit:
        raise InputError(f"{argument} has {len(named)} columns, and a report takes at most {limit}")
    return [(alone, columns)] if named is None else [(str(name), column) for name, column in named]


def _shareable(names: Sequence[str]) -> list[str]:
    """The names, with as little of any absolute path as tells them apart."""
    # A Windows path splits at either kind of slash.
    rooted = {name: path.parts[1:] for name in names if (path := PureWindowsPath(name)).root}
    paths = {name: parts for name, parts in rooted.items() if len(parts) > 1 or ":" in name}
    count, deepest = len({*paths.values()}), max(map(len, paths.values()), default=0)
    depths = (
        n for n in range(1, deepest) if len({parts[-n:] for parts in paths.values()}) == count
    )
    depth = next(depths, deepest)
    tails = {name: "/".join(parts[-depth:]) for name, parts in paths.items()}
    return shortened([tails.get(name) or name for name in names], LONGEST_NAME)


def _metrics(metrics: Any, grouped: bool, weighting: str, pos_label: Label | None) -> MetricSet:
    if metrics is None:
        metrics = [AUC(), GAUC(weighting)][: 1 + grouped]
    elif weighting != "impressions":
        raise InputError(f"with metrics, set weighting on each, as in GAUC({weighting!r})")
    listed = (metrics if isinstance(metrics, MetricSet) else MetricSet(metrics)).metrics
    if len(listed) > _MOST_METRICS or any(metric.multi_column for metric in listed):
        raise InputError(f"a report takes at most {_MOST_METRICS} metrics, each of one column")
    changes = {} if pos_label is None else {"pos_label": pos_label}
    return MetricSet([metric.exact().fresh(**changes) for metric in listed])


def _set_number(deciding_set: Any, sets: Slices | None, shown: list[str]) -> int:
    if sets is None:
        raise InputError("deciding_set names one of the sets; pass each row's set as sets")
    (text,) = Slices([deciding_set], 1, "deciding_set").names
    for names in sets.names, shown:
        if text in names:
            return names.index(text)
    raise InputError(f"deciding_set is {deciding_set!r}; choose one of {', '.join(shown)}")


def report(
    y_true: Any,
    scores: Any,
    *,
    metrics: Sequence[Metric] | None = None,
    group_id: Any = None,
    cluster_id: Any = None,
    sample_weight: Any = None,
    by: Any = None,
    sets: Any = None,
    deciding_set: Any = None,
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
    metrics : list of Metric, optional
        Up to 10; the first ranks the models. By default AUC and, with `group_id`, GAUC.
    group_id : array-like of shape (n,), or a list of them, optional
        Each row's user. The users are then the sample for every interval.
    by : dict of name to array-like, or a data frame, optional
        Up to 20 columns to slice the comparison by, each with up to 1,000 distinct values.
    sets : array-like of shape (n,), optional
        Each row's set, such as "validation" or "test"; up to 100. Sets are sliced by, and checked
        for a gap in AUC and a shift in scores. They are pooled in the verdict only if they agree.
    deciding_set : optional
        The one value of `sets` whose rows give the verdict.
    level : float
        All the page's verdicts hold together at this level.
    y_true, cluster_id, sample_weight, weighting, pos_label
        As for `compare_gauc`.
    title : str

    Returns
    -------
    Report

    Raises
    ------
    UndefinedMetricError
        If no metric has a value, as when a class is absent.
    """
    with needs_extra("plot"):
        from aucplug.reporting.page import render

    level = check_share("level", level, ends=False)
    asked = _metrics(metrics, group_id is not None, weighting, pos_label)
    models = _named_columns(scores, "scores", "score", _MOST_SCORES)
    if not models:
        raise InputError("scores is empty; pass a dict such as {'old': old, 'new': new}")
    targets = read_targets(asked, y_true, group_id, cluster_id, sample_weight)
    if not len(targets):
        raise UndefinedMetricError("there is nothing to report: there are no rows")
    batches = [asked.scored(targets, column, f"scores[{name!r}]") for name, column in models]
    cuts = [
        (name, Slices(column, len(targets), f"by[{name!r}]", _MOST_SLICES))
        for name, column in _named_columns({} if by is None else by, "by", "slice", _MOST_SLICINGS)
    ]
    set_cut = None if sets is None else Slices(sets, len(targets), "sets", _MOST_SETS)
    same = [name for name, cut in cuts if set_cut and cut.same_rows(set_cut)]
    cuts = [(name, cut) for name, cut in cuts if name not in same]
    *columns, heading = _shareable([*(name for name, _ in cuts), same[0] if same else "set"])
    slicings = [
        Slicing(column, _shareable(cut.names), cut.codes)
        for column, (_, cut) in zip(columns, cuts, strict=True)
    ]
    by_set = Slicing(heading, _shareable(set_cut.names), set_cut.codes) if set_cut else None
    if deciding_set is not None:
        deciding_set = _set_number(deciding_set, set_cut, by_set.names if by_set else [])

    named = dict(zip(_shareable([name for name, _ in models]), batches, strict=True))
    study = Study(named, asked.metrics, slicings, by_set, deciding_set, level)
    verdict, checks = Verdict(study), run_checks(study)
    html = render(study, verdict, checks, *shortened([title], _LONGEST_TITLE))
    return Report(html, verdict.text, checks)
