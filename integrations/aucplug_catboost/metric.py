"""The object that CatBoost asks for a value after each round."""

from typing import Any, Self

import numpy as np
from catboost import MultiTargetCustomMetric
from scipy.special import softmax

from aucplug import InputError, Metric

_MULTI_LABEL_LOSSES = ("MultiLogloss", "MultiCrossEntropy")
_LOSSES = ("MultiClass", "MultiClassOneVsAll", *_MULTI_LABEL_LOSSES)


def eval_metric(metric: Metric, *, loss_function: str | None = None) -> Any:
    """A value for CatBoost's `eval_metric`, which is maximised and logged as `metric.name`.

    Parameters
    ----------
    metric : Metric
        Only its settings are used. The positive class is the last of the model's `classes_`.
    loss_function : {"MultiClass", "MultiClassOneVsAll", "MultiLogloss", "MultiCrossEntropy"}
        For `PerColumn` only: the model's loss, which decides how raw values rank as probabilities.

    Examples
    --------
    >>> from aucplug import AUC
    >>> eval_metric(AUC(max_fpr=0.1))
    eval_metric(AUC(max_fpr=0.1))
    """
    if not isinstance(metric, Metric):
        raise InputError(f"metric is {metric!r}; pass an aucplug metric, such as AUC()")
    if metric.needs_groups:
        raise InputError(
            f"{metric.specification} needs group_id, but CatBoost gives a custom metric no ids, "
            "shuffles rows, and does not say which set it is scoring; after training, score "
            "model.staged_predict(X, 'RawFormulaVal') with metric.bind(y, group_id=...), and "
            "model.shrink() to the best round"
        )
    if metric.pos_label is not None or metric.settings.get("classes") is not None:
        raise InputError(
            f"{metric.specification} names classes, but CatBoost gives a custom metric only their "
            "positions; leave out pos_label and classes, and order the classes with the model's "
            "class_names=[negative, positive]"
        )
    if loss_function not in (_LOSSES if metric.multi_column else (None,)):
        raise InputError(
            f"loss_function is {loss_function!r}; for PerColumn pass the model's, one of "
            f"{', '.join(_LOSSES)}, and for any other metric leave it out"
        )
    # CatBoost logs a metric under the name of its class, and knows multi-label ones by their base.
    bases = (MultiTargetCustomMetric,) if loss_function in _MULTI_LABEL_LOSSES else ()
    return type(metric.name, (_EvalMetric, *bases), {})(metric.fresh(), loss_function)


class _EvalMetric:
    no_jit = True  # or CatBoost tries to compile these methods with Numba, and warns

    def __init__(self, metric: Metric, loss_function: str | None) -> None:
        self._metric, self._loss_function = metric, loss_function

    def is_max_optimal(self) -> bool:
        return True

    def is_additive(self) -> bool:
        """An additive metric would be given blocks of rows, not whole sets."""
        return False

    def evaluate(self, approxes: Any, target: Any, weight: Any) -> tuple[float, float]:
        """The value of one set, from raw values with one array per class or label."""
        if (len(approxes) > 1) != self._metric.multi_column:
            raise InputError(
                f"the model gives {len(approxes)} raw value(s) per row, which does not suit "
                f"{self._metric.specification}; use PerColumn for several, and only then"
            )
        scores = np.transpose(approxes) if self._metric.multi_column else approxes[0]
        if self._loss_function == "MultiClass":
            scores = softmax(scores, axis=1)  # a class's probability depends on the others' values
        # Raises where the metric is undefined: a first-round NaN would stay the best for ever.
        return self._metric.bind(np.transpose(target), sample_weight=weight)(scores), 1.0

    def get_final_error(self, error: float, weight: float) -> float:
        return error

    def __deepcopy__(self, memo: Any) -> Self:
        # It never changes, and scikit-learn's clone needs CatBoost's copy to be the same object.
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._metric, self._loss_function)

    def __repr__(self) -> str:
        loss = f", loss_function={self._loss_function!r}" if self._loss_function else ""
        return f"eval_metric({self._metric.specification}{loss})"


def _unpickle(metric: Metric, loss_function: str | None) -> Any:
    return eval_metric(metric, loss_function=loss_function)
