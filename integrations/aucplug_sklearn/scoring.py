"""The scorer, and the three ways in which group ids reach it."""

from typing import Any, Self

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRequest

from aucplug import InputError, Metric, MetricSet, UndefinedMetricError
from aucplug.boosting import Metrics, require_direction
from aucplug_sklearn import internals
from aucplug_sklearn.responses import rows_for

Names = str | list[str]

_RESPONSE_METHODS = ("decision_function", "predict_proba", "predict")
_ROUTING = (
    "call sklearn.set_config(enable_metadata_routing=True) before making the scorer, and pass "
    "group_id= to fit (params={'group_id': ...} to cross_validate)"
)
_WAYS_FOR_IDS = f"name a level of X's index with index=, or a column with column=; or {_ROUTING}"


def _listed(names: Any) -> list[Any]:
    return list(names) if isinstance(names, list | tuple) else [names]


class scorer(internals.ScorerProtocol):
    """A value for `scoring=` that scores each fold by `metric`, negated if it is a loss.

    A grouped metric takes its ids from `index` or `column`, or else as `group_id` by metadata
    routing, which must then be enabled already. `sample_weight` is always requested.
    A scorer holds no rows and no ids, so a fitted search has none of them.

    Parameters
    ----------
    metric : Metric, a list of them or a MetricSet
        Only its settings are used. Unless it has a `pos_label`, the positive class is the last
        of the estimator's `classes_`. Several give a dict by name, from one prediction.
    index : str or list of str, optional
        The level of X's pandas index that holds the ids; several make a composite key.
    column : str or list of str, optional
        The column of X, a pandas or Polars frame, that holds the ids. The estimator gets it too.
    response_method : {"decision_function", "predict_proba", "predict"}, optional
        Where scores come from. By default as for ``"roc_auc"``, or for ``"roc_auc_ovr"`` with
        several classes, or `predict_proba` for a metric that needs probabilities or logits.
        `predict` is for regressors and rankers only.
    """

    _selects_features = False  # true of the copies that a selector sends to its workers

    def __init__(
        self,
        metric: Metrics,
        *,
        index: Names | None = None,
        column: Names | None = None,
        response_method: str | None = None,
    ) -> None:
        if isinstance(metric, list | tuple):
            metric = MetricSet(metric)
        if isinstance(metric, Metric):
            require_direction(metric, "to report it, pass a list with one such as LogLoss()")
        elif not isinstance(metric, MetricSet):
            raise InputError(f"metric is {metric!r}; pass an aucplug metric, such as GAUC()")
        if response_method not in (None, *_RESPONSE_METHODS):
            raise InputError(
                f"response_method is {response_method!r}; choose one of {_RESPONSE_METHODS}"
            )
        if response_method == "decision_function" and metric.score_scale == "probability":
            raise InputError(
                f"{metric.specification} needs probabilities, which decision_function does not "
                "give; omit response_method"
            )
        if index is not None and column is not None:
            raise InputError("index and column are both given; the ids come from one or the other")
        names = column if index is None else index
        if names is None:
            if metric.needs_groups and not get_config()["enable_metadata_routing"]:
                raise InputError(
                    f"group_id has no way to reach {metric.specification}: {_WAYS_FOR_IDS}"
                )
        elif not metric.needs_groups:
            raise InputError(
                f"{metric.specification} takes no group_id; leave out index and column, or use GAUC"
            )
        elif not _listed(names) or not all(isinstance(name, str) for name in _listed(names)):
            raise InputError(
                f"{'column' if index is None else 'index'} takes the name under which X holds the "
                "ids, or a list of names; not the ids themselves, nor a position"
            )
        self.metric, self.index, self.column = metric.fresh(), index, column
        self.response_method = response_method
        # Asking for ids alone would let a weighted search be scored without its weights.
        self._requests: dict[str, bool | str | None] = {"sample_weight": True}
        if metric.needs_groups and names is None:
            self._requests["group_id"] = True

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y_true: Any,
        *,
        group_id: Any = None,
        sample_weight: Any = None,
    ) -> Any:
        """The metric of `estimator` on these rows. Outside a search, NaN if it has none."""
        try:
            group_id = self._ids(X, group_id)
            metric, y, scores = rows_for(self.metric, estimator, X, y_true, self.response_method)
            metric.update(y, scores, group_id, sample_weight=sample_weight)
            # A fold that has no value for one candidate has none for any, so none can be chosen.
            chooses = self._selects_features or internals.is_choosing()
            strict = chooses or internals.is_selecting_features(self)
            return self._upward(metric.compute(strict=strict))
        except (InputError, UndefinedMetricError) as error:
            if str(getattr(error, "argument", "")).startswith("y_score"):
                raise  # this candidate's own failure, which `error_score` is for
            return internals.stop_with(error)

    def _upward(self, value: Any) -> Any:
        """The value, or each of a set's, with the sign at which higher is better."""
        if isinstance(self.metric, Metric):
            return value if self.metric.higher_is_better else -value
        metrics = self.metric.members()
        for key in filter(internals.may_refit_on, metrics):
            require_direction(metrics[key], "give refit the name of another metric")
        return {
            key: -own if metric.higher_is_better is False else own
            for (key, metric), own in zip(metrics.items(), value.values(), strict=True)
        }

    def _ids(self, X: Any, group_id: Any) -> Any:
        if self.index is None and self.column is None:
            if group_id is None and self.metric.needs_groups:
                raise InputError(f"no group_id reached {self}: {_WAYS_FOR_IDS}")
            return group_id
        if group_id is not None:
            raise InputError(f"{self} takes its ids from X; do not pass group_id as well")
        if self.column is None:
            index = getattr(X, "index", None)
            self._require(X, "index level", self.index, getattr(index, "names", ()))
            return [X.index.get_level_values(name) for name in _listed(self.index)]
        # Nothing in X shows the shuffle, which would pass for the importance of the id column.
        if internals.is_shuffling_columns():
            raise InputError(
                "permutation_importance shuffles every column, the ids too; pass "
                f"X.set_index({self.column!r}, drop=False), and use index= in place of column="
            )
        self._require(X, "column", self.column, getattr(X, "columns", ()))
        return [X[name] for name in _listed(self.column)]

    def _require(self, X: Any, kind: str, names: Any, present: Any) -> None:
        for name in _listed(names):
            if name not in present:
                raise InputError(
                    f"X, of type {type(X).__name__}, has no {kind} {name!r} to take group_id "
                    "from; pass a frame that has it. Some selectors and a pipeline's earlier "
                    f"steps turn X into an array: there leave out index and column, {_ROUTING}"
                )

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Change what routing sends, as for scikit-learn's own scorers, and return this scorer.

        ``sample_weight=False`` scores without the weights that the estimator is fitted with,
        and a string is the name under which the metadata is passed.
        """
        if not get_config()["enable_metadata_routing"]:
            raise InputError("call sklearn.set_config(enable_metadata_routing=True) first")
        if unknown := requests.keys() - self._requests.keys():
            raise InputError(f"{self} takes only {list(self._requests)}, not {sorted(unknown)}")
        self._requests |= requests
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """The metadata that scikit-learn should slice and send here."""
        request = MetadataRequest(owner=repr(self))
        for name, alias in self._requests.items():
            request.score.add_request(param=name, alias=alias)
        return request

    def __getstate__(self) -> dict[str, Any]:
        is_selecting = internals.is_selecting_features(self)
        return vars(self) | ({"_selects_features": True} if is_selecting else {})

    def __repr__(self) -> str:
        options = {name: getattr(self, name) for name in ("index", "column", "response_method")}
        given = [f"{name}={value!r}" for name, value in options.items() if value is not None]
        return f"scorer({', '.join([self.metric.specification, *given])})"
