"""Metrics in the two forms of function that XGBoost calls."""

from collections.abc import Sequence
from typing import Any

import xgboost as xgb

from aucplug import InputError, Metric
from aucplug.boosting import Evaluator, Targets
from aucplug_xgboost import internals
from aucplug_xgboost.internals import Evaluation
from aucplug_xgboost.matrices import targets_of
from aucplug_xgboost.workers import across_workers

_USE_A_CALLBACK = (
    "give the estimator callbacks=[aucplug_xgboost.evaluation(metric)], or early_stopping, "
    "and pass any ids through aucplug_xgboost.fit"
)


def logged_name(name: str) -> str:
    """A name that XGBoost maximises, as it goes by the prefix, and that no built-in has."""
    return name if name.startswith(("auc_", "ndcg_")) else f"auc_{name}"


def _scores(evaluation: Evaluation, given: Any) -> Any:
    """What to score: the predictions, `given` or not, unless they are hard labels."""
    booster, matrix, on_margins = evaluation
    objective = None if on_margins else internals.objective(booster)
    if objective == "multi:softmax":
        raise InputError(
            "multi:softmax predicts a class, not a score for each; use the objective "
            "multi:softprob, which trains the same model"
        )
    if objective == "binary:hinge":
        on_margins, given = True, None
    return booster.predict(matrix, output_margin=on_margins) if given is None else given


def results(
    evaluate: Evaluator, targets: Targets, evaluation: Evaluation | None, y_score: Any = None
) -> list[tuple[str, float]]:
    """The values in XGBoost's form. `evaluation` is None if the user is the caller."""
    if evaluation:
        y_score = _scores(evaluation, y_score)
    if xgb.collective.get_world_size() > 1:
        values = across_workers(evaluate, targets, y_score)
    else:
        values = evaluate(targets, y_score, evaluation and evaluation.matrix)
    return [(logged_name(name), value) for name, value in values.items()]


class custom_metric:
    """Metrics as the `custom_metric` of `xgboost.train`, `xgboost.cv` and `xgboost.dask.train`.

    XGBoost rounds the values to six decimals. Its `early_stopping_rounds` follows the last
    metric on the last set, upward.

    Parameters
    ----------
    metric : Metric, or a list of them
        Grouped metrics take their ids from `with_groups` or `dask_groups`, or else from a
        ranking matrix's `qid`.
    """

    def __init__(self, metric: Metric | Sequence[Metric]) -> None:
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

    Parameters
    ----------
    metric : Metric
    """

    def __init__(self, metric: Metric) -> None:
        self._evaluate = Evaluator(metric, _USE_A_CALLBACK)
        if self._evaluate.needs_groups or len(self._evaluate.metrics) > 1:
            raise InputError(
                "an estimator takes one value from eval_metric, and does not tell it which set "
                f"it scores; for {self._evaluate!r}, {_USE_A_CALLBACK}"
            )
        self.__name__ = logged_name(*self._evaluate.metrics)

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
