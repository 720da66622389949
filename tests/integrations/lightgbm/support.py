"""Short ways to call `lightgbm.train`."""

import lightgbm as lgb
import pytest

import aucplug_lightgbm as al
from tests.integrations.boosters import TRAIN

PARAMS = {"objective": "binary", "verbose": -1, "num_threads": 1, "min_data_in_leaf": 5}
NO_METRIC = PARAMS | {"metric": "None"}


def exactly(value):
    return pytest.approx(value, abs=1e-12)


def dataset(data, **options):
    return al.with_groups(lgb.Dataset(data.X, data.y, **options), data.user)


def train(sets, params=PARAMS, rounds=4, train_set=None, callbacks=(), **options):
    log = {}
    booster = lgb.train(
        params,
        dataset(TRAIN) if train_set is None else train_set,
        rounds,
        valid_sets=sets,
        callbacks=[lgb.record_evaluation(log), *callbacks],
        **options,
    )
    return booster, log
