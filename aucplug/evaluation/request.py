"""What `evaluate` was asked for, and the checked rows of a frame that answer it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from aucplug.errors import InputError, calling
from aucplug.inputs.batch import Batch, length_error
from aucplug.inputs.containers import named_columns
from aucplug.inputs.ids import GroupIds
from aucplug.metrics.metric_set import MetricSet
from aucplug.views.slices import Slices

_MOST_SLICES = 1_000_000
OWN_COLUMNS = (
    *("score", "metric", "value", "rows", "positives", "stderr", "low", "high"),
    *("difference", "difference_low", "difference_high", "p_value", "verdict"),
)


def column_names(given: Any, argument: str, fewest: int = 0) -> list[Any]:
    if hasattr(given, "get_loc"):  # part of a pandas frame's columns
        given = given.tolist()
    names = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    if len(names) < fewest or not all(isinstance(name, str | int) for name in names):
        raise InputError(
            f"{argument} is given as {type(given).__name__}; pass the name of a column of the frame"
        )
    return names


def _names(given: Any, argument: str, fewest: int = 0) -> list[Any]:
    names = column_names(given, argument, fewest)
    if len(set(names)) < len(names):
        raise InputError(f"{argument} is {given!r}; name each column once")
    return names


class Checked(NamedTuple):
    """The same rows under each column of scores, model by model, with their slices."""

    batches: list[Batch]
    slices: Slices | None


@dataclass(frozen=True)
class Request:
    """The metrics, and the names of the columns in each role."""

    metrics: MetricSet
    label: list[Any]
    models: dict[str, list[Any]]  # a column for each training seed
    group_id: list[Any]
    cluster_id: list[Any]
    sample_weight: list[Any]
    by: list[Any]

    @classmethod
    def of(
        cls,
        metrics: Any,
        *,
        label: Any,
        score: Any,
        group_id: Any = None,
        by: Any = None,
        sample_weight: Any = None,
        cluster_id: Any = None,
    ) -> "Request":
        """Check the arguments of `evaluate`, apart from the frame."""
        if not isinstance(score, Mapping) or not score:
            score = {name: name for name in _names(score, "score", 1)}
        metrics = metrics.fresh() if isinstance(metrics, MetricSet) else MetricSet(metrics)
        if metrics.tasks is not None or metrics.ignore_label is not None:
            raise InputError(
                "evaluate scores one task; for each, pass a list of metrics and the rows that "
                "have its label, or use MetricSet.update"
            )
        request = cls(
            metrics,
            _names(label, "label", 1),
            {str(model): _names(seeds, "score", 1) for model, seeds in score.items()},
            _names(group_id, "group_id"),
            _names(cluster_id, "cluster_id"),
            _names(sample_weight, "sample_weight"),
            _names(by, "by"),
        )
        metrics.check_groups(request.group_id or None)
        if taken := [name for name in request.by if name in OWN_COLUMNS]:
            raise InputError(f"by names {taken[0]!r}, as does a column of the result; rename it")
        return request

    @property
    def scores(self) -> list[Any]:
        return [name for seeds in self.models.values() for name in seeds]

    @property
    def seeds(self) -> list[int]:
        return [*map(len, self.models.values())]

    @property
    def columns(self) -> list[Any]:
        """Every column that is read, once."""
        ids = [*self.group_id, *self.cluster_id]
        return [*dict.fromkeys([*self.label, *self.scores, *ids, *self.sample_weight, *self.by])]

    def _pick(self, frame: Any) -> dict[Any, Any]:
        if hasattr(type(frame), "collect_schema") and not hasattr(frame, "__len__"):
            known = frame.collect_schema().names()  # a lazy Polars frame, read once
            frame = frame.select([n for n in self.columns if n in known] or known).collect()
        named = named_columns(frame)
        if named is None:
            raise InputError(
                f"frame is a {type(frame).__name__}; pass a pandas, Polars or Arrow frame, or a "
                "dict of arrays"
            )
        names = [name for name, _ in named]
        for name in self.columns:
            if (count := names.count(name)) != 1:
                shown = ", ".join(map(repr, names[:30])) + ", ..." * (len(names) > 30)
                cure = "rename one" if count else f"it has {shown}"
                if not count and name in getattr(getattr(frame, "index", None), "names", ()):
                    cure = "that names its index, so call reset_index() first"
                raise InputError(
                    f"the frame has {count or 'no'} column{'s' * bool(count)} {name!r}; {cure}"
                )
        return dict(named)

    def read(self, frame: Any) -> Checked:
        """Check the frame's columns."""
        columns = self._pick(frame)

        def picked(names: list[Any]) -> Any:
            return columns[names[0]] if len(names) == 1 else {n: columns[n] for n in names} or None

        def shown(role: str, names: list[Any]) -> str:
            return f"{role} {', '.join(map(repr, names))}"

        ids = [columns[name] for name in self.group_id] or None
        with calling(
            y_true=shown("label", self.label),
            group_id=shown("group_id", self.group_id),
            sample_weight=shown("sample_weight", self.sample_weight),
        ):
            targets = self.metrics.read_targets(
                picked(self.label), ids and _ids(ids), picked(self.sample_weight)
            )
            batches = [
                self.metrics.scored(targets, columns[name], shown("score", [name]))
                for name in self.scores
            ]
        if self.cluster_id:
            with calling(group_id=shown("cluster_id", self.cluster_id)):
                clusters = _ids([columns[name] for name in self.cluster_id])
            if len(clusters) != len(targets):
                raise length_error("cluster_id", len(clusters), len(targets))
            batches = [replace(batch, clusters=clusters) for batch in batches]
        return Checked(batches, self.slices(columns, len(targets)) if self.by else None)

    def slices(self, columns: dict[Any, Any], rows: int) -> Slices:
        by = {name: columns[name] for name in self.by}
        return Slices(by, rows, f"by {', '.join(map(repr, self.by))}", _MOST_SLICES)


def _ids(columns: list[Any]) -> GroupIds:
    parts = [GroupIds.read(column) for column in columns]
    if len({*map(len, parts)}) > 1:
        raise InputError("the columns of an id have unequal lengths; give each one value per row")
    return GroupIds.of([column for part in parts for column in part.columns])
