"""Callbacks that evaluate metrics, and stop on them, whatever `params` says."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import lightgbm as lgb
import numpy as np
from lightgbm.callback import CallbackEnv, EarlyStopException

from aucplug import GroupIds, InputError
from aucplug.boosting import EarlyStopping, Evaluator, Metrics, named_sets, naming_set
from aucplug_lightgbm import internals
from aucplug_lightgbm.datasets import refuse_subset, targets_of
from aucplug_lightgbm.functions import Results, results

_FIRST = -1000  # ahead of every callback that reads the results


def _boosters(env: CallbackEnv) -> list[lgb.Booster]:
    return env.model.boosters if isinstance(env.model, lgb.CVBooster) else [env.model]


def _validation_names(booster: lgb.Booster) -> list[str]:
    sets = internals.evaluated_sets(booster)
    return [name for name, dataset in sets if dataset is not booster.train_set]


class evaluation:
    """A callback that adds metrics to the results of every evaluation set.

    For `lightgbm.train`, `lightgbm.cv` and the `fit` of the scikit-learn estimators.

    Parameters
    ----------
    metric : Metric, a list of them or a MetricSet
    group_id : array-like, or a dict of them, optional
        For the estimators, which build their own Datasets: the ids of the only validation set,
        or each set's ids by its name (``valid_0``, ``training``, or one from `eval_names`).
        A Dataset gets its ids from `with_groups` instead.
    """

    before_iteration = False

    def __init__(self, metric: Metrics, *, group_id: Any = None) -> None:
        self.order = _FIRST  # LightGBM shadows a class attribute with the place in its list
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

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, order=_FIRST)  # release 0.1.0 stored a place in a list, or none

    def __call__(self, env: CallbackEnv) -> None:
        self._report(env)

    def _report(self, env: CallbackEnv) -> dict[tuple[str, str], float]:
        return internals.add_results(env, [self._results(fold, env) for fold in _boosters(env)])

    def _results(self, booster: lgb.Booster, env: CallbackEnv) -> list[Any]:
        sets = named_sets(internals.evaluated_sets(booster))
        ids = self._ids_by_name(booster, env, list(sets))
        found = []
        for name, dataset in sets.items():
            with naming_set(name):
                ours = partial(self._score, ids.get(name))
                found += booster.eval(dataset, name, ours)[-len(self._evaluate.metrics) :]
        return found

    def _score(self, ids: GroupIds | None, preds: Any, dataset: lgb.Dataset) -> Results:
        targets = targets_of(dataset)
        if ids is not None:
            refuse_subset(dataset)
            targets = targets._replace(group_id=ids)
        return results(self._evaluate, targets, preds, dataset)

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


class early_stopping(EarlyStopping, evaluation):
    """A callback that evaluates metrics and stops when the first no longer improves.

    LightGBM's built-in metrics are still reported, but have no say. `best_iteration`,
    `best_score` and the model are those of the best round, as with `lightgbm.early_stopping`.
    It also takes the `group_id` of `evaluation`.
    """

    def __call__(self, env: CallbackEnv) -> None:
        _refuse_rivals(env.params)
        values = self._report(env)
        best, is_over = self.judge(
            env.model,
            env.iteration - env.begin_iteration + 1,
            env.evaluation_result_list,
            _validation_names(_boosters(env)[0]),
            lambda *key: values[key],
        )

        def stop(env: CallbackEnv) -> None:
            raise EarlyStopException(env.begin_iteration + best.round - 1, best.record)

        if is_over or env.iteration + 1 == env.end_iteration:
            internals.after_the_callbacks(stop, env)


def _refuse_rivals(params: dict[str, Any]) -> None:
    if internals.stops_by_itself():
        raise InputError(
            "lightgbm.early_stopping, or early_stopping_round in params, would also stop, on "
            "other sets or built-in metrics; remove it, and give the rounds to this callback"
        )
    if str(internals.setting(params, "boosting")).lower() == "dart":
        raise InputError(
            "dart rescales earlier trees, so the best round's model cannot be recovered; "
            "follow the metric with aucplug_lightgbm.evaluation, and retrain for that many rounds"
        )
