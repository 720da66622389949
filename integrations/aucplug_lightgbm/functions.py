"""Metrics in the two forms of function that LightGBM calls."""

from typing import Any

import lightgbm as lgb

from aucplug import InputError
from aucplug.boosting import Evaluator, Metrics, Predictions, Scale, Targets
from aucplug_lightgbm import internals
from aucplug_lightgbm.datasets import targets_of

Results = list[tuple[str, float, bool]]

_OF_CLASSES = "multiclass", "softmax", "multiclassova", "multiclass_ova", "ova", "ovr"
_SCALES: dict[str, Scale] = {
    **dict.fromkeys(("binary", "cross_entropy", "xentropy", *_OF_CLASSES), "probability"),
    **dict.fromkeys(("custom", "none", "null", "na"), "margin"),
}


def results(evaluate: Evaluator, targets: Targets, preds: Any, source: Any = None) -> Results:
    """The values in LightGBM's form, for the Booster that is being evaluated."""
    directions = {name: metric.higher_is_better for name, metric in evaluate.metrics.items()}
    if booster := internals.evaluating_booster():
        if internals.is_distributed(booster):
            raise InputError(
                "distributed LightGBM shows a metric only one worker's rows, so its value would be "
                "wrong; train without it, then score the predictions with aucplug_dask.evaluate"
            )
        internals.guide_own_stopping(booster, directions)
        objective = str(internals.setting(booster.params, "objective") or "regression").lower()
        scale = _SCALES.get(objective, "order")
        origin = "a custom objective" if scale == "margin" else f"the objective {objective}"
        preds = Predictions(preds, scale, origin)
    values = evaluate(targets, preds, source)
    return [(name, value, bool(directions[name])) for name, value in values.items()]


class feval:
    """Metrics as the `feval` of `lightgbm.train`, `lightgbm.cv` and `Booster.eval`.

    LightGBM's own early stopping then follows these, and a built-in metric only if you name it.
    Grouped metrics take their ids from `with_groups`, or else from a ranking Dataset's `group`.
    """

    def __init__(self, metric: Metrics) -> None:
        self._evaluate = Evaluator(
            metric, "wrap each Dataset in aucplug_lightgbm.with_groups(dataset, group_id)"
        )

    def __call__(self, preds: Any, dataset: lgb.Dataset) -> Results:
        if not isinstance(dataset, lgb.Dataset):
            raise InputError(
                "feval is for lightgbm.train and cv; give a scikit-learn estimator "
                "aucplug_lightgbm.eval_metric, or the callback early_stopping or evaluation"
            )
        return results(self._evaluate, targets_of(dataset), preds, dataset)


class eval_metric:
    """Metrics as the `eval_metric` of a scikit-learn estimator's `fit`.

    Grouped metrics work here only with `LGBMRanker`, by its `eval_group`. For other ids use the
    callback `early_stopping` or `evaluation`.
    """

    def __init__(self, metric: Metrics) -> None:
        self._evaluate = Evaluator(
            metric,
            "eval_metric is not told which set it scores, so pass callbacks="
            "[aucplug_lightgbm.evaluation(metric, group_id=...)], or early_stopping, instead",
        )

    # LightGBM counts these parameters to decide what to pass.
    def __call__(self, y_true: Any, y_pred: Any, weight: Any, group: Any) -> Results:
        return results(self._evaluate, Targets(y_true, weight, query_sizes=group), y_pred)
