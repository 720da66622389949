"""Callbacks that evaluate metrics, and stop on them, whatever `params` says."""

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import lightgbm as lgb
import numpy as np
from lightgbm.callback import CallbackEnv, EarlyStopException

from aucplug import GroupIds, InputError, Metric
from aucplug.boosting import Best, Evaluator, PerObject, StoppingRule, deciding_set
from aucplug_lightgbm.datasets import targets_of
from aucplug_lightgbm.functions import Results, as_results, refuse_distributed


def _boosters(env: CallbackEnv) -> list[lgb.Booster]:
    return env.model.boosters if isinstance(env.model, lgb.CVBooster) else [env.model]


def _validation_names(booster: lgb.Booster) -> list[str]:
    sets = zip(booster.name_valid_sets, booster.valid_sets, strict=True)
    return [name for name, dataset in sets if dataset is not booster.train_set]


class evaluation:
    """A callback that adds metrics to the results of every evaluation set.

    For `lightgbm.train`, `lightgbm.cv` and the `fit` of the scikit-learn estimators.

    Parameters
    ----------
    metric : Metric, or a list of them
    group_id : array-like, or a dict of them, optional
        For the estimators, which build their own Datasets: the ids of the only validation set,
        or each set's ids by its name (``valid_0``, ``training``, or one from `eval_names`).
        A Dataset gets its ids from `with_groups` instead.
    """

    order = -1000  # ahead of every callback that reads the results
    before_iteration = False

    def __init__(self, metric: Metric | Sequence[Metric], *, group_id: Any = None) -> None:
        self._evaluate = Evaluator(
            metric,
            "wrap each Dataset in aucplug_lightgbm.with_groups(dataset, group_id), or with a "
            "scikit-learn estimator give this callback group_id={set name: ids}",
        )
        self._ids: dict[str, GroupIds] | GroupIds = {}
        if isinstance(group_id, Mapping):
            self._ids = {name: GroupIds(ids) for name, ids in group_id.items()}
        elif isinstance(group_id, list | tuple) and group_id and np.ndim(group_id[0]):
            # This could be one composite key, or one column per set in an order we are not told.
            raise InputError('pass group_id as a dict by set name, such as {"valid_0": ids}')
        elif group_id is not None:
            self._ids = GroupIds(group_id)

    def __call__(self, env: CallbackEnv) -> None:
        self._report(env, sys._getframe(1).f_locals)

    def _report(self, env: CallbackEnv, loop: Mapping[str, Any]) -> dict[tuple[str, str], float]:
        """Add this round's results, and return their values by set and metric.

        `loop` holds the variables of the LightGBM function that is training.
        """
        assert env.evaluation_result_list is not None
        folds = [self._results(booster, env) for booster in _boosters(env)]
        keys = [(result[0], result[1]) for result in folds[0]]
        is_cv = isinstance(env.model, lgb.CVBooster)
        results: list[Any] = lgb.engine._agg_cv_result(folds) if is_cv else folds[0]
        from_feval = {(result[0], result[1]) for result in env.evaluation_result_list}
        for (set_name, metric_name), result in zip(keys, results, strict=True):
            if (result[0], result[1]) in from_feval:
                continue
            env.evaluation_result_list.append(result)
            if is_cv and "results" in loop:  # cv fills what it returns before any callback runs
                loop["results"][f"{set_name} {metric_name}-mean"].append(result[2])
                loop["results"][f"{set_name} {metric_name}-stdv"].append(result[4])
        return {key: float(result[2]) for key, result in zip(keys, results, strict=True)}

    def _results(self, booster: lgb.Booster, env: CallbackEnv) -> list[Any]:
        refuse_distributed(booster)
        sets = self._sets(booster, env)
        ids = self._ids_by_name(booster, env, list(sets))
        results = []
        for name, dataset in sets.items():
            try:
                ours = partial(self._score, ids.get(name))
                results += booster.eval(dataset, name, ours)[-len(self._evaluate.metrics) :]
            except ValueError as error:
                error.add_note(f"The evaluation set is {name!r}.")
                raise
        return results

    def _score(self, ids: GroupIds | None, preds: Any, dataset: lgb.Dataset) -> Results:
        targets = targets_of(dataset)
        if ids is not None:
            targets = targets._replace(group_id=ids)
        return as_results(self._evaluate(targets, preds, dataset))

    def _sets(self, booster: lgb.Booster, env: CallbackEnv) -> dict[str, lgb.Dataset]:
        sets = list(zip(booster.name_valid_sets, booster.valid_sets, strict=True))
        # A Booster does not say whether its training set is evaluated, so go by the signs.
        training = booster._train_data_name
        if training not in booster.name_valid_sets and (
            training != "training"
            or any(result[0] == training for result in env.evaluation_result_list or ())
            or (isinstance(self._ids, dict) and training in self._ids)
            or booster.name_valid_sets[:1] == ["valid_1"]
        ):
            sets.insert(0, (training, booster.train_set))
        if len(dict(sets)) < len(sets):
            names = [name for name, _ in sets]
            raise InputError(f"the evaluation sets are named {names}; give each its own name")
        return dict(sets)

    def _ids_by_name(
        self, booster: lgb.Booster, env: CallbackEnv, names: list[str]
    ) -> dict[str, GroupIds]:
        if self._ids != {} and isinstance(env.model, lgb.CVBooster):
            raise InputError("cv cannot split a callback's group_id into folds; use with_groups")
        if isinstance(self._ids, GroupIds):
            if len(only := _validation_names(booster)) == 1:
                return {only[0]: self._ids}
        elif self._ids.keys() <= set(names):
            return self._ids
        raise InputError(
            f"the evaluation sets are named {names}; pass group_id as a dict with those keys"
        )


class early_stopping(evaluation):
    """A callback that evaluates metrics and stops when the first no longer rises.

    LightGBM's built-in metrics are still reported, but have no say. `best_iteration`,
    `best_score` and the model are those of the best round, as with `lightgbm.early_stopping`.

    Parameters
    ----------
    metric : Metric, or a list of them
    rounds : int
        Stop after this many rounds without a gain.
    min_rounds : int
        Choose no round before this one as the best. Counted from the start of this run.
    min_delta : float
        A gain must be larger than this.
    stop_on : str, optional
        The name of the validation set that decides. By default the last one.
    group_id : array-like, or a dict of them, optional
        As for `evaluation`.
    """

    def __init__(
        self,
        metric: Metric | Sequence[Metric],
        rounds: int,
        *,
        min_rounds: int = 0,
        min_delta: float = 0.0,
        stop_on: str | None = None,
        group_id: Any = None,
    ) -> None:
        super().__init__(metric, group_id=group_id)
        self._rule = StoppingRule(rounds, min_rounds, min_delta)
        self._stop_on = stop_on
        self._best: PerObject[Best] = PerObject()  # by model, since searches share one callback

    def __call__(self, env: CallbackEnv) -> None:
        loop = sys._getframe(1).f_locals
        _refuse_rivals(env.params, loop.get("callbacks_after_iter", ()))
        values = self._report(env, loop)
        set_name = deciding_set(_validation_names(_boosters(env)[0]), self._stop_on)
        value = values[set_name, next(iter(self._evaluate.metrics))]
        latest = Best(env.iteration - env.begin_iteration + 1, value, env.evaluation_result_list)
        best = self._best[env.model] = self._rule.better(self._best.get(env.model), latest)

        def stop(env: CallbackEnv) -> None:
            raise EarlyStopException(env.begin_iteration + best.round - 1, best.record)

        if self._rule.is_over(best, latest.round) or env.iteration + 1 == env.end_iteration:
            # Stopping here and now would keep this round from the callbacks that log and record.
            if "callbacks_after_iter" in loop:
                loop["callbacks_after_iter"].append(stop)
            else:
                stop(env)


def _refuse_rivals(params: dict[str, Any], callbacks: Sequence[Any]) -> None:
    built_in = any(isinstance(other, lgb.callback._EarlyStoppingCallback) for other in callbacks)
    if built_in or params.get("early_stopping_round", 0) > 0:
        raise InputError(
            "lightgbm.early_stopping, or early_stopping_round in params, would also stop on "
            "LightGBM's built-in metrics; remove it, and give the rounds to this callback"
        )
    if "dart" in (str(params.get(name)).lower() for name in ("boosting", "boosting_type", "boost")):
        raise InputError(
            "dart rescales earlier trees, so the best round's model cannot be recovered; "
            "follow the metric with aucplug_lightgbm.evaluation, and retrain for that many rounds"
        )
