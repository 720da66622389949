"""Get scores from a fitted estimator, and tell the metric which classes they stand for."""

from typing import Any

import numpy as np

from aucplug import InputError, Metric, MetricSet
from aucplug.boosting import Predictions, Scale

Measure = Metric | MetricSet


def rows_for(
    metric: Measure, estimator: Any, X: Any, y_true: Any, response_method: str | None
) -> tuple[Measure, Any, Any]:
    """An empty `metric` that knows the estimator's classes, with the labels and scores for it."""
    classes = getattr(estimator, "classes_", None)
    multi_label = metric.multi_column and np.shape(y_true)[1:] > (1,)
    method = response_method or _method(metric, estimator, classes is not None, multi_label)
    if not hasattr(estimator, method):
        raise InputError(f"{type(estimator).__name__} has no {method}; omit response_method")
    if classes is not None and method == "predict":
        raise InputError("a classifier's predict gives labels, not scores; omit response_method")
    scores, metric = getattr(estimator, method)(X), metric.fresh()
    # Other methods reach a metric that needs a scale only by name, which is the user's word for it.
    scale: Scale = "probability" if method == "predict_proba" else "margin"
    if method == "predict" and metric.score_scale == "probability":
        scale = "probability"

    def opposite(scores: Any) -> Any:
        ceiling = scale == "probability" and metric.score_scale != "any"
        return ceiling - np.asarray(scores, np.float64)

    if classes is None:
        # Scores rise with the larger label, as an outlier detector's do with 1 against -1.
        pos_label = metric.pos_label
        falls = isinstance(pos_label, int | float) and np.any(np.asarray(y_true) > pos_label)
        scores = opposite(scores) if falls else scores
    elif multi_label and isinstance(scores, list):  # class probabilities for each label
        scores = np.column_stack(
            [
                table[:, _positive_index(metric, known.tolist()) if len(known) > 1 else 0]
                for table, known in zip(scores, classes, strict=True)
            ]
        )
    elif multi_label:
        scores = scores if _positive_index(metric, [0, 1]) else opposite(scores)
    elif np.ndim(classes[0]):
        raise InputError(f"the estimator has several outputs; {_per_column(metric)}")
    else:
        classes, scores = np.asarray(classes).tolist(), np.asarray(scores)
        # A lone column, as a binary margin is, speaks for the second class.
        lone = scores.shape[1:] <= (1,)
        if not metric.multi_column:
            y_true, positive = _binary_labels(metric, y_true, classes)
            scores = (scores if positive else opposite(scores)) if lone else scores[:, positive]
        else:
            scores = np.column_stack([opposite(scores), scores]) if lone else scores
            if scale == "margin" and len(classes) > 2:
                _refuse_pairwise(estimator)
            if scale == "margin" and metric.score_scale == "any":  # each class against the rest
                y_true = _marks(y_true, classes)
            elif lone:  # two logits that differ by the margin
                scores = scores / 2
            metric = _for_classes(metric, classes)
    origin = f"{type(estimator).__name__}.{method}"
    return metric, y_true, Predictions(np.asarray(scores), scale, origin).scores_for(metric, y_true)


def _method(metric: Measure, estimator: Any, is_classifier: bool, multi_label: bool) -> str:
    # The orders are those of scoring="roc_auc" and, for several classes, "roc_auc_ovr".
    methods, cure = ["decision_function", "predict_proba"], "choose a model that gives scores"
    if metric.score_scale != "any":
        methods = ["predict_proba"]
        cure = (
            "wrap a classifier in CalibratedClassifierCV; if a regressor predicts on the metric's "
            "scale, pass response_method='predict'"
        )
    elif not is_classifier:
        methods.append("predict")  # a regressor or ranker; a classifier's would be hard labels
    elif metric.multi_column and not multi_label:
        methods.reverse()
    for method in methods:
        if hasattr(estimator, method):
            return method
    raise InputError(
        f"{type(estimator).__name__} has no {' or '.join(methods)}, which "
        f"{metric.specification} needs; {cure}"
    )


def _per_column(metric: Measure) -> str:
    listed = metric.metrics if isinstance(metric, MetricSet) else [metric]
    return "use " + ", ".join(f"PerColumn({each.specification})" for each in listed)


def _marks(y_true: Any, classes: list[Any]) -> Any:
    """Whether each row is of each class."""
    labels = np.asarray(y_true).ravel()
    marks = np.array([labels == label for label in classes])
    if len(strays := labels[~marks.any(axis=0)]):
        raise InputError(
            f"y_true holds {strays[:1].tolist()[0]!r}, which is none of the estimator's classes, "
            f"{classes}; split the rows so that every class is trained on"
        )
    return marks.T


def _binary_labels(metric: Measure, y_true: Any, classes: list[Any]) -> tuple[Any, int]:
    """Labels that `metric` can read, and the place of its positive class."""
    if len(classes) != 2:
        raise InputError(
            f"{metric.specification} needs two classes, and the estimator has {len(classes)}; for "
            f"more, or for several labels, {_per_column(metric)}; for grades, train a regressor"
        )
    if metric.pos_label is None and classes != [0, 1]:
        y_true = _marks(y_true, classes)[:, 1]
    return y_true, _positive_index(metric, classes)


def _for_classes(metric: Measure, classes: list[Any]) -> Any:
    """An empty `metric` in which each setting named `classes`, however deep, holds these."""
    settings = metric.settings
    if "classes" in settings:
        if set(settings["classes"] or classes) != set(classes):
            raise InputError(
                f"the metric has classes={settings['classes']}, but the estimator has {classes}; "
                "leave classes out, and the estimator's are used"
            )
        return metric.fresh(classes=classes)
    if isinstance(metric, MetricSet):
        return metric.fresh(metrics=[_for_classes(each, classes) for each in metric.metrics])
    if "metric" in settings:
        return metric.fresh(metric=_for_classes(settings["metric"], classes))
    return metric


def _positive_index(metric: Measure, classes: list[Any]) -> int:
    if metric.pos_label is None:
        return -1
    if metric.pos_label not in classes:
        raise InputError(
            f"pos_label is {metric.pos_label!r}; pass one of the estimator's classes, {classes}"
        )
    return classes.index(metric.pos_label)


def _refuse_pairwise(estimator: Any) -> None:
    # Three classes make three pairs, so the shape of the scores would not give this away.
    fitted = getattr(estimator, "best_estimator_", estimator)
    if any(
        name.endswith("decision_function_shape") and value == "ovo"
        for name, value in fitted.get_params().items()
    ):
        raise InputError(
            "decision_function_shape='ovo' scores pairs of classes, not classes; use 'ovr'"
        )
