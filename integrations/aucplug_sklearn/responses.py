"""Get scores from a fitted estimator, and tell the metric which classes they stand for."""

from typing import Any

import numpy as np

from aucplug import InputError, Metric


def scores_for(
    metric: Metric, estimator: Any, X: Any, y_true: Any, response_method: str | None
) -> tuple[Metric, Any]:
    """An empty `metric` that knows the estimator's classes, and the scores to give it."""
    classes = getattr(estimator, "classes_", None)
    multi_label = metric.multi_column and np.shape(y_true)[1:] > (1,)
    # The orders are those of scoring="roc_auc" and, for several classes, "roc_auc_ovr".
    methods = ["decision_function", "predict_proba"]
    if classes is None:
        methods.append("predict")  # a regressor or ranker; a classifier's would be hard labels
    elif metric.multi_column and not multi_label:
        methods.reverse()
    method = _first_method(estimator, [response_method] if response_method else methods)
    scores = getattr(estimator, method)(X)

    if classes is None:
        # Scores rise with the larger label, as an outlier detector's do with 1 against -1.
        pos_label = metric.pos_label
        falls = isinstance(pos_label, int | float) and np.any(np.asarray(y_true) > pos_label)
        return metric.fresh(), -np.asarray(scores, np.float64) if falls else scores
    if method == "predict":
        raise InputError("a classifier's predict gives labels, not scores; omit response_method")
    if multi_label:
        return metric.fresh(), _label_scores(metric, scores, classes)
    if np.ndim(classes[0]):
        raise InputError(
            f"the estimator has several outputs; use PerColumn({metric.specification})"
        )
    classes = np.asarray(classes).tolist()
    if metric.multi_column:
        if method == "decision_function" and len(classes) > 2:
            _refuse_pairwise(estimator)
        return _for_classes(metric, classes), _class_columns(scores)
    if len(classes) != 2:
        raise InputError(
            f"{metric.specification} needs two classes, and the estimator has {len(classes)}; "
            f"for more, or for several labels, use PerColumn({metric.specification})"
        )
    positive = _positive_index(metric, classes)
    metric = _told(metric, pos_label=classes[positive])
    return metric, _class_columns(scores)[:, positive]


def _first_method(estimator: Any, methods: list[str]) -> str:
    for method in methods:
        if hasattr(estimator, method):
            return method
    raise InputError(
        f"{type(estimator).__name__} has no {' or '.join(methods)}, so it gives no scores to rank"
    )


def _told(metric: Metric, **facts: Any) -> Metric:
    """An empty `metric` with those of `facts` for which it, or the metric in it, has a setting."""
    settings = metric.settings
    if "metric" in settings and not facts.keys() & settings:
        return metric.fresh(metric=_told(settings["metric"], **facts))
    return metric.fresh(**{name: facts[name] for name in facts.keys() & settings})


def _for_classes(metric: Metric, classes: list[Any]) -> Metric:
    named = metric.settings.get("classes")
    if named is not None and set(named) != set(classes):
        raise InputError(
            f"the metric has classes={list(named)}, but the estimator has {classes}; "
            "leave classes out, and the estimator's are used"
        )
    return _told(metric, classes=classes)


def _positive_index(metric: Metric, classes: list[Any]) -> int:
    if metric.pos_label is None:
        return -1
    if metric.pos_label not in classes:
        raise InputError(
            f"pos_label is {metric.pos_label!r}; pass one of the estimator's classes, {classes}"
        )
    return classes.index(metric.pos_label)


def _class_columns(scores: Any) -> Any:
    """One column per class. A lone column, as a binary margin is, speaks for the second class."""
    scores = np.asarray(scores)
    return np.column_stack([-scores, scores]) if scores.shape[1:] <= (1,) else scores


def _label_scores(metric: Metric, scores: Any, classes: Any) -> Any:
    """One column per label, in which higher means the positive value."""
    if isinstance(scores, list):  # a table of class probabilities for each label
        return np.column_stack(
            [
                table[:, _positive_index(metric, known.tolist()) if len(known) > 1 else 0]
                for table, known in zip(scores, classes, strict=True)
            ]
        )
    return -scores if _positive_index(metric, [0, 1]) == 0 else scores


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
