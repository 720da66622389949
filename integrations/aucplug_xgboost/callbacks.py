"""Callbacks that evaluate metrics and stop on them, and the way to give an estimator ids."""

import copy
import json
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

import xgboost as xgb

from aucplug import GroupIds, InputError, Metric
from aucplug.boosting import (
    Best,
    Evaluator,
    PerObject,
    StoppingRule,
    checked_ids,
    deciding_set,
)
from aucplug_xgboost.functions import logged_name, results
from aucplug_xgboost.matrices import targets_of

Estimator = TypeVar("Estimator", bound="xgb.XGBModel")


def _boosters(model: Any) -> list[Any]:
    return [fold.bst for fold in getattr(model, "cvfolds", ())] or [model]


class evaluation(xgb.callback.TrainingCallback):
    """A callback that adds metrics, unrounded, to the results of every evaluation set.

    For `xgboost.train`, `xgboost.cv`, the scikit-learn estimators and their Dask forms. It holds
    only settings, so an estimator that has it pickles and clones.

    Parameters
    ----------
    metric : Metric, or a list of them
        Grouped metrics take their ids from `with_groups`, `fit` or `dask_groups`, or else from a
        ranking matrix's `qid`.
    """

    def __init__(self, metric: Metric | Sequence[Metric]) -> None:
        self._evaluate = Evaluator(
            metric,
            "wrap each DMatrix in aucplug_xgboost.with_groups(matrix, group_id), or fit an "
            "estimator with aucplug_xgboost.fit(model, X, y, eval_set=[(X, y, group_id)])",
        )
        self._ids: dict[str, GroupIds] = {}  # filled only in the copy that `fit` makes
        self._validation_names: PerObject[list[str]] = PerObject()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._evaluate!r})"

    def before_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        # Callbacks are not shown the matrices, so stand in for this round's `update` and then its
        # `eval_set`. Each stand-in removes itself, so that no checkpoint can pickle it.
        for booster in _boosters(model):
            booster.update = partial(self._update, booster, booster.update)
        return False

    def _update(
        self, booster: Any, replaced: Any, dtrain: xgb.DMatrix, iteration: int, fobj: Any = None
    ) -> None:
        vars(booster).pop("update", None)
        replaced(dtrain, iteration, fobj)
        on_margins = fobj is not None
        booster.eval_set = partial(self._eval_set, booster, booster.eval_set, dtrain, on_margins)

    def _eval_set(
        self,
        booster: xgb.Booster,
        replaced: Any,
        dtrain: xgb.DMatrix,
        on_margins: bool,
        evals: Sequence[tuple[xgb.DMatrix, str]],
        *arguments: Any,
        **keywords: Any,
    ) -> str:
        vars(booster).pop("eval_set", None)
        names = [name for _, name in evals]
        if len(set(names)) < len(names):
            raise InputError(f"the evaluation sets are named {names}; give each its own name")
        self._validation_names[booster] = [name for matrix, name in evals if matrix is not dtrain]
        line: str = replaced(evals, *arguments, **keywords)
        for matrix, name in evals:
            targets = targets_of(matrix)
            if name in self._ids:
                targets = targets._replace(group_id=self._ids[name])
            scores = booster.predict(matrix, output_margin=on_margins)
            try:
                for metric_name, value in results(self._evaluate, targets, scores, matrix):
                    if (label := f"\t{name}-{metric_name}:") not in line:
                        line += f"{label}{float(value)!r}"
            except ValueError as error:
                error.add_note(f"The evaluation set is {name!r}.")
                raise
        return line


class early_stopping(evaluation):
    """A callback that evaluates metrics and stops when the first no longer rises.

    It sets `best_iteration` and `best_score`, as `early_stopping_rounds` does. An estimator then
    predicts with the best round; for a Booster, take ``booster[: booster.best_iteration + 1]``.

    Parameters
    ----------
    metric : Metric, or a list of them
    rounds : int
        Stop after this many rounds without a gain.
    min_rounds : int
        Choose no round before this one as the best. Counted from the start of this run.
    min_delta : float
        A gain must be larger than this.
    stop_on : str, optional
        The name of the validation set that decides. By default the last one.
    """

    def __init__(
        self,
        metric: Metric | Sequence[Metric],
        rounds: int,
        *,
        min_rounds: int = 0,
        min_delta: float = 0.0,
        stop_on: str | None = None,
    ) -> None:
        super().__init__(metric)
        self._rule = StoppingRule(rounds, min_rounds, min_delta)
        self._stop_on = stop_on
        self._best: PerObject[Best] = PerObject()  # by model, since runs may share one callback

    def before_training(self, model: Any) -> Any:
        model.set_attr(best_iteration=None, best_score=None)  # those of a model being continued
        return model

    def before_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        if model.attr("best_iteration") is not None:
            raise InputError(
                "early_stopping_rounds, or another callback, is also choosing the best round; "
                "remove it, and give the rounds to this callback"
            )
        return super().before_iteration(model, epoch, evals_log)

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        if epoch == 0:
            _refuse_rewriting(_boosters(model)[0])
        log = evals_log[deciding_set(self._validation_names[_boosters(model)[0]], self._stop_on)]
        value = log[logged_name(next(iter(self._evaluate.metrics)))][-1]
        value = value[0] if isinstance(value, tuple) else value  # cv logs a mean and a deviation
        latest = Best(epoch + 1, float(value), model.num_boosted_rounds() - 1)
        best = self._best[model] = self._rule.better(self._best.get(model), latest)
        if is_over := self._rule.is_over(best, latest.round):
            self.after_training(model)  # cv reads the best round before it would call this
        return is_over

    def after_training(self, model: Any) -> Any:
        if best := self._best.pop(model, None):
            model.set_attr(best_iteration=str(best.record), best_score=repr(best.value))
        return model


def _refuse_rewriting(booster: xgb.Booster) -> None:
    config = json.loads(booster.save_config())["learner"]["gradient_booster"]
    dropout = config.get("dart_train_param", {})
    if config["name"] == "gblinear" or any(
        float(dropout.get(name, 0)) for name in ("rate_drop", "one_drop")
    ):
        raise InputError(
            "dropout and gblinear rewrite earlier rounds, so the best round's model cannot be "
            "recovered; follow the metric with aucplug_xgboost.evaluation, and retrain for that "
            "many rounds"
        )


def fit(
    model: Estimator, X: Any, y: Any, *, eval_set: Sequence[tuple[Any, Any, Any]], **options: Any
) -> Estimator:
    """Fit a scikit-learn estimator whose evaluation sets have group ids, and return it.

    The ids are used during this call only, and the fitted model holds none.

    Parameters
    ----------
    model : xgboost.XGBModel
        An estimator with `early_stopping` or `evaluation` among its `callbacks`.
    X, y : array-like
        The training rows.
    eval_set : list of (X, y, group_id)
        The evaluation sets, which XGBoost names ``validation_0``, ``validation_1`` and so on.
    **options
        Passed on to ``model.fit``, such as `sample_weight_eval_set` or `verbose`.
    """
    if not isinstance(model, xgb.XGBModel) or hasattr(type(model), "client"):
        raise InputError(
            f"fit takes an XGBoost estimator for one machine, not {type(model).__name__}; Dask's "
            "estimators cannot carry ids, so there use xgboost.dask.train with dask_groups"
        )
    callbacks = model.callbacks or []
    if not any(isinstance(callback, evaluation) for callback in callbacks):
        raise InputError(
            "the model has no metric to use the ids; construct it with callbacks="
            "[aucplug_xgboost.early_stopping(metric, rounds)], or evaluation(metric)"
        )
    eval_set = list(eval_set)
    if not all(isinstance(triple, tuple | list) and len(triple) == 3 for triple in eval_set):
        raise InputError("eval_set must be a list of (X, y, group_id) triples")
    ids = {
        f"validation_{index}": checked_ids(group_id, len(labels))
        for index, (_, labels, group_id) in enumerate(eval_set)
    }

    def given_ids(callback: Any) -> Any:
        if isinstance(callback, evaluation):
            callback = copy.copy(callback)
            callback._ids = ids
        return callback

    model.callbacks = [given_ids(callback) for callback in callbacks]
    try:
        model.fit(X, y, eval_set=[(rows, labels) for rows, labels, _ in eval_set], **options)
    finally:
        model.callbacks = callbacks
    return model
