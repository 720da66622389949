"""Metrics in the two forms of function that LightGBM calls."""

import inspect
from collections.abc import Sequence
from typing import Any

import lightgbm as lgb

from aucplug import InputError, Metric
from aucplug.boosting import Evaluator, Targets
from aucplug_lightgbm.datasets import targets_of

Results = list[tuple[str, float, bool]]


def refuse_distributed(booster: lgb.Booster) -> None:
    if booster._network:
        raise InputError(
            "distributed LightGBM shows a metric only one worker's rows, so its value would be "
            "wrong; train without it, then score the predictions with aucplug_dask.evaluate"
        )


def _refuse_distributed_caller() -> None:
    """LightGBM does not tell a function which Booster it serves, so look among its callers."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") != "lightgbm.basic":
        frame = frame.f_back
    if frame and isinstance(booster := frame.f_locals.get("self"), lgb.Booster):
        refuse_distributed(booster)


def as_results(values: dict[str, float]) -> Results:
    return [(name, value, True) for name, value in values.items()]


class feval:
    """Metrics as the `feval` of `lightgbm.train`, `lightgbm.cv` and `Booster.eval`.

    LightGBM's own early stopping also watches its built-in loss, unless `params` has
    ``"metric": "None"``. `early_stopping` needs no such setting.

    Parameters
    ----------
    metric : Metric, or a list of them
        Grouped metrics take their ids from `with_groups`, or else from a ranking Dataset's
        `group`.
    """

    def __init__(self, metric: Metric | Sequence[Metric]) -> None:
        self._evaluate = Evaluator(
            metric, "wrap each Dataset in aucplug_lightgbm.with_groups(dataset, group_id)"
        )

    def __call__(self, preds: Any, dataset: lgb.Dataset) -> Results:
        if not isinstance(dataset, lgb.Dataset):
            raise InputError(
                "feval is for lightgbm.train and cv; give a scikit-learn estimator "
                "aucplug_lightgbm.eval_metric, or the callback early_stopping or evaluation"
            )
        _refuse_distributed_caller()
        return as_results(self._evaluate(targets_of(dataset), preds, dataset))


class eval_metric:
    """Metrics as the `eval_metric` of a scikit-learn estimator's `fit`.

    Parameters
    ----------
    metric : Metric, or a list of them
        Grouped metrics work here only with `LGBMRanker`, by its `eval_group`. For other ids use
        the callback `early_stopping` or `evaluation`.
    """

    def __init__(self, metric: Metric | Sequence[Metric]) -> None:
        self._evaluate = Evaluator(
            metric,
            "eval_metric is not told which set it scores, so pass callbacks="
            "[aucplug_lightgbm.evaluation(metric, group_id=...)], or early_stopping, instead",
        )

    # LightGBM counts these parameters to decide what to pass.
    def __call__(self, y_true: Any, y_pred: Any, weight: Any, group: Any) -> Results:
        _refuse_distributed_caller()
        return as_results(self._evaluate(Targets(y_true, weight, query_sizes=group), y_pred))
