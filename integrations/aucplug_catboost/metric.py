"""The object that CatBoost asks for a value after each round, with all its undocumented parts."""

from functools import partial
from typing import Any, Self

import numpy as np
from catboost import MultiTargetCustomMetric
from scipy.special import expit

from aucplug import InputError, Metric
from aucplug.boosting import Predictions, Scale, require_direction

_BINARY_LOSSES = ("Logloss", "CrossEntropy")
_MULTI_LABEL_LOSSES = ("MultiLogloss", "MultiCrossEntropy")
_COLUMN_LOSSES = ("MultiClass", "MultiClassOneVsAll", *_MULTI_LABEL_LOSSES)


def eval_metric(metric: Metric, *, loss_function: str | None = None) -> Any:
    """A value for CatBoost's `eval_metric`: logged as `metric.name`, followed in its direction.

    Parameters
    ----------
    metric : Metric
        Only its settings are used. The positive class is the last of the model's `classes_`.
    loss_function : str, optional
        The model's loss, which decides how its raw values become probabilities. A metric that
        needs those takes "Logloss" or "CrossEntropy". `PerColumn` takes "MultiClass",
        "MultiClassOneVsAll", "MultiLogloss" or "MultiCrossEntropy".
    """
    if not isinstance(metric, Metric):
        raise InputError(f"metric is {metric!r}; pass an aucplug metric, and only one")
    require_direction(metric, "stop on LogLoss(), and score predict_proba afterwards")
    if metric.needs_groups:
        raise InputError(
            f"{metric.specification} needs group_id, but CatBoost gives a custom metric no ids, "
            "shuffles rows, and does not say which set it is scoring; after training, score "
            "model.staged_predict(X), for a classifier with prediction_type='RawFormulaVal', by "
            "metric.bind(y, group_id=...), and model.shrink() to the best round"
        )
    if metric.pos_label is not None or (metric.multi_column and metric.settings.get("classes")):
        raise InputError(
            f"{metric.specification} names classes, but CatBoost gives a custom metric only their "
            "positions; leave out pos_label and classes, and order the classes with the model's "
            "class_names=[negative, positive]"
        )
    losses = _COLUMN_LOSSES if metric.multi_column else _BINARY_LOSSES
    needs_loss = metric.multi_column or metric.score_scale == "probability"
    if loss_function not in losses and (needs_loss or loss_function is not None):
        raise InputError(
            f"loss_function is {loss_function!r}; CatBoost gives {metric.specification} raw "
            f"values, so pass the model's loss, one of {', '.join(losses)}"
            + ("" if needs_loss else ", or leave it out")
        )
    # CatBoost logs a metric under the name of its class, and knows multi-label ones by their base.
    bases = (MultiTargetCustomMetric,) if loss_function in _MULTI_LABEL_LOSSES else ()
    return type(metric.name, (_EvalMetric, *bases), {})(metric.fresh(), loss_function)


class _EvalMetric:
    no_jit = True  # or CatBoost tries to compile these methods with Numba, and warns

    def __init__(self, metric: Metric, loss_function: str | None) -> None:
        self._metric, self._loss_function = metric, loss_function

    def is_max_optimal(self) -> bool:
        return bool(self._metric.higher_is_better)

    def is_additive(self) -> bool:
        """An additive metric would be given blocks of rows, not whole sets."""
        return False

    def evaluate(self, approxes: Any, target: Any, weight: Any) -> tuple[float, float]:
        """The value of one set, from raw values with one array per class or label."""
        values = np.transpose(approxes) if len(approxes) > 1 else np.asarray(approxes[0])
        labels = np.transpose(target)
        scale: Scale = "logit" if self._loss_function else "margin"
        if self._loss_function == "MultiClassOneVsAll":  # its classes do not share a softmax
            values, scale = expit(values), "probability"
        scores = Predictions(values, scale, "CatBoost").scores_for(self._metric, labels)
        # Raises where the metric is undefined: a first-round NaN would stay the best for ever.
        return self._metric.bind(labels, sample_weight=weight)(scores), 1.0

    def get_final_error(self, error: float, weight: float) -> float:
        return error

    def __deepcopy__(self, memo: Any) -> Self:
        # It never changes, and scikit-learn's clone needs CatBoost's copy to be the same object.
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(eval_metric, loss_function=self._loss_function), (self._metric,)

    def __repr__(self) -> str:
        loss = f", loss_function={self._loss_function!r}" if self._loss_function else ""
        return f"eval_metric({self._metric.specification}{loss})"


def _unpickle(metric: Metric, loss_function: str | None) -> Any:
    """What the pickles of release 0.1.0 call."""
    return eval_metric(metric, loss_function=loss_function)
