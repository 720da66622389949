"""All that the plugin reads of XGBoost beyond its documented interface."""

import json
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import xgboost as xgb
from xgboost.callback import CallbackContainer, EarlyStopping
from xgboost.sklearn import ltr_metric_decorator

from aucplug.boosting import PerObject, running

_MAXIMISED = "auc", "pre", "map", "ndcg"
_BUILT_IN_LOSSES = re.compile("rmsl?e|mae|mphe|m?logloss|m?error|quantile|expectile")

_configs: PerObject[dict[str, Any]] = PerObject()


class Evaluation(NamedTuple):
    """One set in one round: what XGBoost knows of it and does not pass to a metric."""

    booster: xgb.Booster
    matrix: xgb.DMatrix
    custom_objective: bool


def current_evaluation() -> Evaluation | None:
    """The evaluation for which XGBoost is calling a metric function, if it is."""
    call = running(xgb.Booster.eval_set)
    return Evaluation(call["self"], call["dmat"], call["output_margin"]) if call else None


def is_one_query() -> bool:
    """Whether `XGBRanker` is calling a metric function, as it does for each query in a thread."""
    return sys._getframe(2).f_code.co_qualname.startswith(ltr_metric_decorator.__qualname__)


def logged_name(name: str, higher_is_better: bool | None) -> str:
    """A name from whose prefix XGBoost guesses the right direction, and that no built-in has."""
    name = re.sub(r"[\s:]+", "_", name)  # these would break its parser
    if higher_is_better:
        return name if name.startswith(("auc_", "ndcg_")) else f"auc_{name}"
    misread = name.startswith(_MAXIMISED) or _BUILT_IN_LOSSES.fullmatch(name)
    return f"loss_{name}" if misread and higher_is_better is not None else name


def own_stoppers() -> list[tuple[str | None, bool | None]]:
    """The metric and `maximize` of XGBoost's own early stopping in this run. None is a default."""
    call = running(CallbackContainer.after_iteration)
    callbacks = call["self"].callbacks if call else []
    return [(one.metric_name, one.maximize) for one in callbacks if isinstance(one, EarlyStopping)]


def boosters(model: Any) -> list[xgb.Booster]:
    """The Booster that a callback is shown, or in cv that of each fold."""
    return [model] if isinstance(model, xgb.Booster) else [fold.bst for fold in model.cvfolds]


def add_to_next_evaluation(
    booster: Any, more: Callable[[Sequence[tuple[xgb.DMatrix, str]], xgb.DMatrix, bool], Any]
) -> None:
    """Log with this round the (set, metric, value) triples of `more`.

    It takes the evaluation sets, the training matrix and whether the objective is a custom one.
    Callbacks are not shown those, so stand in for the Booster's `update` and then its
    `eval_set`. Each stand-in removes itself, so that no checkpoint can pickle it.
    """
    real_update = booster.update

    def update(dtrain: xgb.DMatrix, iteration: int, fobj: Any = None) -> None:
        vars(booster).pop("update", None)
        real_update(dtrain, iteration, fobj)
        real_eval_set = booster.eval_set

        def eval_set(evals: Any, *arguments: Any, **keywords: Any) -> str:
            vars(booster).pop("eval_set", None)
            line: str = real_eval_set(evals, *arguments, **keywords)
            for set_name, name, value in more(evals, dtrain, fobj is not None):
                if (label := f"\t{set_name}-{name}:") not in line:
                    line += f"{label}{float(value)!r}"
            return line

        booster.eval_set = eval_set

    booster.update = update


def _learner(booster: xgb.Booster) -> dict[str, Any]:
    if booster not in _configs:
        _configs[booster] = json.loads(booster.save_config())["learner"]
    return _configs[booster]


def objective(booster: xgb.Booster) -> str:
    return str(_learner(booster)["objective"]["name"])


def rewrites_earlier_rounds(booster: xgb.Booster) -> bool:
    config = _learner(booster)["gradient_booster"]
    dropout = config.get("dart_train_param", {})
    return config["name"] == "gblinear" or any(
        float(dropout.get(name, 0)) for name in ("rate_drop", "one_drop")
    )
