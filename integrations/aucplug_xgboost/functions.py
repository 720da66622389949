"""Metrics in the two forms of function that XGBoost calls."""

from functools import partial
from typing import Any

import xgboost as xgb

from aucplug import InputError, Metric
from aucplug.boosting import Evaluator, Metrics, Predictions, Scale, Targets, require_direction
from aucplug_xgboost import internals
from aucplug_xgboost.internals import Evaluation, logged_name
from aucplug_xgboost.matrices import targets_of
from aucplug_xgboost.workers import across_workers

_USE_A_CALLBACK = (
    "give the estimator callbacks=[aucplug_xgboost.evaluation(metric)], or early_stopping, "
    "and pass any ids through aucplug_xgboost.fit"
)
_SCALES: dict[str, Scale] = {
    "binary:logistic": "probability",
    "reg:logistic": "probability",
    "multi:softprob": "probability",
    "binary:logitraw": "logit",
}


def _predictions(evaluation: Evaluation, given: Any) -> Predictions:
    """What to score: the model's output, `given` or not, but never hard labels."""
    booster, matrix, custom_objective = evaluation
    margins = partial(booster.predict, matrix, output_margin=True)
    if custom_objective:
        return Predictions(margins() if given is None else given, "margin", "a custom objective")
    objective = internals.objective(booster)
    if objective == "multi:softmax":
        raise InputError(
            "multi:softmax predicts a class, not a score for each; use the objective "
            "multi:softprob, which trains the same model"
        )
    if objective == "binary:hinge":
        given = margins()
    values = booster.predict(matrix) if given is None else given
    return Predictions(
        values, _SCALES.get(objective, "order"), f"the objective {objective}", margins
    )


def _check_own_stopping(logged: dict[str, Metric]) -> None:
    for name, maximize in internals.own_stoppers():
        if metric := logged.get(name or [*logged][-1]):
            require_direction(
                metric,
                "XGBoost's early stopping follows the last metric, so put one such as LogLoss() "
                "last, or use aucplug_xgboost.early_stopping",
            )
            if maximize not in (None, metric.higher_is_better):
                raise InputError(
                    f"maximize is {maximize}, so early stopping would keep the round with the "
                    f"worst {metric.specification}; leave maximize out"
                )


def results(
    evaluate: Evaluator, targets: Targets, evaluation: Evaluation | None, y_score: Any = None
) -> list[tuple[str, float]]:
    """The values in XGBoost's form. `evaluation` is None if the user is the caller."""
    logged = {logged_name(key, m.higher_is_better): m for key, m in evaluate.metrics.items()}
    if evaluation:
        _check_own_stopping(logged)
        y_score = _predictions(evaluation, y_score)
    if xgb.collective.get_world_size() > 1:
        values = across_workers(evaluate, targets, y_score)
    else:
        values = evaluate(targets, y_score, evaluation and evaluation.matrix)
    return list(zip(logged, values.values(), strict=True))


class custom_metric:
    """Metrics as the `custom_metric` of `xgboost.train`, `xgboost.cv` and `xgboost.dask.train`.

    XGBoost rounds the values to six decimals. Its `early_stopping_rounds` follows the last
    metric on the last set, in that metric's direction. Ids come as for `evaluation`.
    """

    def __init__(self, metric: Metrics) -> None:
        self._evaluate = Evaluator(
            metric, "wrap each DMatrix in aucplug_xgboost.with_groups(matrix, group_id)"
        )
        self.__name__ = "custom_metric"  # an estimator reads this before the refusal below

    def __call__(self, predt: Any, matrix: xgb.DMatrix, **estimator_only: Any) -> Any:
        if not isinstance(matrix, xgb.DMatrix):
            raise InputError(f"custom_metric is for xgboost.train and cv; {_USE_A_CALLBACK}")
        return results(self._evaluate, targets_of(matrix), internals.current_evaluation(), predt)


class eval_metric:
    """One ungrouped metric as the `eval_metric` of a scikit-learn estimator.

    For grouped metrics, several at once or `XGBRanker`, use the callback `early_stopping` or
    `evaluation`.
    """

    def __init__(self, metric: Metric) -> None:
        self._evaluate = Evaluator(metric, _USE_A_CALLBACK)
        if self._evaluate.needs_groups or len(self._evaluate.metrics) > 1:
            raise InputError(
                "an estimator takes one value from eval_metric, and does not tell it which set "
                f"it scores; for {self._evaluate!r}, {_USE_A_CALLBACK}"
            )
        ((name, only),) = self._evaluate.metrics.items()
        self.__name__ = logged_name(name, only.higher_is_better)

    def __repr__(self) -> str:
        return f"eval_metric({self._evaluate!r})"

    def __call__(self, y_true: Any, y_score: Any, sample_weight: Any = None) -> float:
        if internals.is_one_query():
            raise InputError(
                "XGBRanker calls eval_metric once per query and averages, which is another "
                f"metric; {_USE_A_CALLBACK}"
            )
        if y_true.size == y_score.size:  # XGBoost flattens the labels of several targets
            y_true = y_true.reshape(y_score.shape)
        targets = Targets(y_true, sample_weight)
        return results(self._evaluate, targets, internals.current_evaluation(), y_score)[0][1]
