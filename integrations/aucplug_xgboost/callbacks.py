"""Callbacks that evaluate metrics and stop on them, and the way to give an estimator ids."""

import copy
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import xgboost as xgb

from aucplug import GroupIds, InputError, boosting
from aucplug.boosting import EarlyStopping, Evaluator, Metrics, PerObject
from aucplug_xgboost import internals
from aucplug_xgboost.functions import results
from aucplug_xgboost.matrices import targets_of


class evaluation(xgb.callback.TrainingCallback):
    """A callback that adds metrics, unrounded, to the results of every evaluation set.

    For `xgboost.train`, `xgboost.cv`, the scikit-learn estimators and their Dask forms. It holds
    only settings, so an estimator that has it pickles and clones. Grouped metrics take their ids
    from `with_groups`, `fit` or `dask_groups`, or else from a ranking matrix's `qid`.
    """

    def __init__(self, metric: Metrics) -> None:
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
        for booster in internals.boosters(model):
            internals.add_to_next_evaluation(booster, partial(self._results, booster))
        return False

    def _results(
        self,
        booster: xgb.Booster,
        evals: Sequence[tuple[xgb.DMatrix, str]],
        dtrain: xgb.DMatrix,
        custom_objective: bool,
    ) -> Iterator[tuple[str, str, float]]:
        self._validation_names[booster] = [name for matrix, name in evals if matrix is not dtrain]
        for name, matrix in boosting.named_sets([pair[::-1] for pair in evals]).items():
            targets = targets_of(matrix)
            if name in self._ids:
                targets = targets._replace(group_id=self._ids[name])
            current = internals.Evaluation(booster, matrix, custom_objective)
            with boosting.naming_set(name):
                yield from ((name, *each) for each in results(self._evaluate, targets, current))


class early_stopping(EarlyStopping, evaluation):
    """A callback that evaluates metrics and stops when the first no longer improves.

    It sets `best_iteration` and `best_score`, as `early_stopping_rounds` does. An estimator then
    predicts with the best round; for a Booster, take ``booster[: booster.best_iteration + 1]``.
    """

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
        booster = internals.boosters(model)[0]
        if internals.rewrites_earlier_rounds(booster):
            raise InputError(
                "dropout and gblinear rewrite earlier rounds, so the best round's model cannot be "
                "recovered; follow the metric with aucplug_xgboost.evaluation, and retrain for "
                "that many rounds"
            )

        def value_of(set_name: str, name: str) -> Any:
            direction = self._evaluate.metrics[name].higher_is_better
            value = evals_log[set_name][internals.logged_name(name, direction)][-1]
            return value[0] if isinstance(value, tuple) else value  # cv logs a mean and a deviation

        iteration, sets = model.num_boosted_rounds() - 1, self._validation_names[booster]
        _, is_over = self.judge(model, epoch + 1, iteration, sets, value_of)
        if is_over:
            self.after_training(model)  # cv reads the best round before it would call this
        return is_over

    def after_training(self, model: Any) -> Any:
        if best := self._best.pop(model, None):
            model.set_attr(best_iteration=str(best.record), best_score=repr(best.value))
        return model


def fit[Estimator: xgb.sklearn.XGBModel](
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
    if not isinstance(model, xgb.sklearn.XGBModel) or hasattr(type(model), "client"):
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
        f"validation_{index}": boosting.checked_ids(group_id, len(labels))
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
