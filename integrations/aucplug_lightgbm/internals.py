"""All that the plugin reads of LightGBM beyond its documented interface."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import lightgbm as lgb
from lightgbm.basic import _ConfigAliases
from lightgbm.callback import CallbackEnv, EarlyStopException, _EarlyStoppingCallback
from lightgbm.engine import _agg_cv_result, cv, train

from aucplug import InputError
from aucplug.boosting import running


def setting(params: Mapping[str, Any], name: str) -> Any:
    """A parameter's value under any of its aliases, or None."""
    values = (params.get(alias) for alias in _ConfigAliases.get_sorted(name))
    return next((value for value in values if value is not None), None)


def parent_of(dataset: lgb.Dataset) -> tuple[lgb.Dataset, Any] | None:
    """For a subset or a fold: the Dataset that it was taken from, and its rows there."""
    # A validation set has a reference too, but shares only its bins, not its rows.
    if dataset.used_indices is None or dataset.reference is None:
        return None
    return dataset.reference, dataset.used_indices


def evaluating_booster() -> lgb.Booster | None:
    """The Booster that is calling a metric function, which LightGBM does not pass to it."""
    call = running(lgb.Booster.eval, lgb.Booster.eval_train, lgb.Booster.eval_valid)
    return call["self"] if call else None


def is_distributed(booster: lgb.Booster) -> bool:
    return booster._network


def evaluated_sets(booster: lgb.Booster) -> list[tuple[str, lgb.Dataset]]:
    """The sets that this round reports on, by name. The training set may be among them."""
    sets = list(zip(booster.name_valid_sets, booster.valid_sets, strict=True))
    loop = running(train, cv)
    if any(dataset is booster.train_set for dataset in loop.get("valid_sets") or ()):
        sets.insert(0, (booster._train_data_name, booster.train_set))
    return sets


def add_results(env: CallbackEnv, folds: list[list[Any]]) -> dict[tuple[str, str], float]:
    """Add the results of the folds, or of the one Booster, and give values by set and metric."""
    assert env.evaluation_result_list is not None
    is_cv = isinstance(env.model, lgb.CVBooster)
    results: list[Any] = _agg_cv_result(folds) if is_cv else folds[0]
    from_feval = {result[:2] for result in env.evaluation_result_list}
    for result in results:
        if result[:2] not in from_feval:
            env.evaluation_result_list.append(result)
            if is_cv and (loop := running(cv)):  # cv fills what it returns before any callback
                loop["results"][f"{result[0]} {result[1]}-mean"].append(result[2])
                loop["results"][f"{result[0]} {result[1]}-stdv"].append(result[4])
    return {result[:2]: result[2] for result in results}


def _callbacks() -> list[Any]:
    loop = running(train, cv)
    return loop["callbacks_after_iter"] if loop else []


def after_the_callbacks(action: Callable[[CallbackEnv], None], env: CallbackEnv) -> None:
    """Run `action` once every other callback has logged and recorded this round."""
    if callbacks := _callbacks():
        callbacks.append(action)
    else:
        action(env)


def stops_by_itself() -> bool:
    """Whether LightGBM's own early stopping, as a callback or in `params`, is in this run."""
    return any(isinstance(other, _EarlyStoppingCallback | _Guided) for other in _callbacks())


def guide_own_stopping(booster: lgb.Booster, directions: Mapping[str, bool | None]) -> None:
    """Tell LightGBM's own early stopping, if it is in this run, that these metrics are ours."""
    callbacks = _callbacks()
    for place, callback in enumerate(callbacks):
        if isinstance(callback, _EarlyStoppingCallback):
            unasked = [] if _names_a_built_in() else booster.eval_valid()
            callback = callbacks[place] = _Guided(callback, {result[1] for result in unasked})
        if isinstance(callback, _Guided):
            callback.directions |= directions


def _names_a_built_in() -> bool:
    """Whether the user asked for a built-in metric, or LightGBM merely added its default."""
    params, fit = running(train, cv)["params"], running(lgb.LGBMModel.fit)
    if fit:  # an estimator writes the default into params
        params, asked = fit["self"].get_params(), fit["eval_metric"]
        if any(isinstance(each, str) for each in (asked if isinstance(asked, list) else [asked])):
            return True
    return bool(setting(params, "metric"))


@dataclass
class _Guided:
    """LightGBM's stopper, which follows every result, shown only those that should decide."""

    stopper: _EarlyStoppingCallback
    unasked: set[str]
    directions: dict[str, bool | None] = field(default_factory=dict)
    history: dict[int, Any] = field(default_factory=dict)

    def __call__(self, env: CallbackEnv) -> None:
        results = self.history[env.iteration] = env.evaluation_result_list or []
        silent = {name for name, direction in self.directions.items() if direction is None}
        if any(self.directions.get(row[1]) is not None for row in results):
            silent |= self.unasked - self.directions.keys()
        deciding = [row for row in results if row[1] not in silent]
        if results and not deciding:
            raise InputError(
                f"early stopping has only {', '.join(silent)} to follow, which is best neither "
                "high nor low; add a metric such as LogLoss()"
            )
        try:
            self.stopper(replace(env, evaluation_result_list=deciding))
        except EarlyStopException as stop:
            best = stop.best_iteration
            raise EarlyStopException(best, self.history[best]) from None
