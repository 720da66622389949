"""Guards that read LightGBM's internals, so that a change there fails here.

The refusal of distributed training is in test_estimators.py.
"""

import lightgbm as lgb
import numpy as np
import optuna
import pytest
from optuna_integration import LightGBMPruningCallback
from sklearn.metrics import log_loss

import aucplug_lightgbm as al
from aucplug import AUC, GAUC, InputError, LogLoss
from tests.integrations.boosters import TRAIN, VALID, best_round
from tests.integrations.lightgbm.support import NO_METRIC, PARAMS, dataset, exactly, train

pytestmark = pytest.mark.filterwarnings("ignore:.*eval_set.*deprecated")

WAYS = {
    "feval": lambda stop: {"feval": al.feval(GAUC()), "callbacks": stop},
    "callback": lambda stop: {"callbacks": [*stop, al.evaluation(GAUC())]},
}


@pytest.fixture(scope="module")
def rounds():
    """The best round by each metric, with a patience of 5."""
    log = train([dataset(VALID)], rounds=40, feval=al.feval([GAUC(), AUC()]))[1]["valid_0"]
    log["binary_logloss"] = -np.array(log["binary_logloss"])
    best = {name: best_round(curve, 5)[0] for name, curve in log.items()}
    assert best["binary_logloss"] not in (best["auc_grouped"], best["auc_exact"])
    return best


def own_stopping(**options):
    return [lgb.early_stopping(5, verbose=False, **options)]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("params", "stop", "decider"),
    [
        ({}, own_stopping(), "auc_grouped"),
        ({"metric": None}, own_stopping(first_metric_only=True), "auc_grouped"),
        ({"n_iter_no_change": 5, "first_metric_only": True}, [], "auc_grouped"),
        ({"metrics": "binary_logloss"}, own_stopping(first_metric_only=True), "binary_logloss"),
    ],
)
def test_the_default_loss_has_a_say_only_when_named(rounds, way, params, stop, decider):
    booster, log = train([dataset(VALID)], PARAMS | params, 40, **WAYS[way](stop))
    assert booster.best_iteration == rounds[decider]
    assert booster.best_score["valid_0"] == {
        name: log["valid_0"][name][rounds[decider] - 1]
        for name in ("binary_logloss", "auc_grouped")
    }


@pytest.mark.parametrize("way", WAYS)
def test_the_default_loss_has_no_say_in_cv(way):
    default, without = (
        lgb.cv(params, dataset(TRAIN), 40, 3 * [(range(200), range(200, 400))], **WAYS[way](stop))
        for params, stop in ((PARAMS, own_stopping(first_metric_only=True)), (NO_METRIC, []))
    )
    curve = without["valid auc_grouped-mean"]
    assert default["valid auc_grouped-mean"] == curve[: best_round(curve, 5)[0]]
    assert len(default["valid binary_logloss-mean"]) == best_round(curve, 5)[0]


@pytest.mark.parametrize(
    ("settings", "named", "decider"),
    [
        ({}, [], "auc_exact"),
        ({"metric": "binary_logloss"}, [], "binary_logloss"),
        ({}, ["binary_logloss"], "binary_logloss"),
    ],
)
def test_the_same_in_an_estimator(rounds, settings, named, decider):
    model = lgb.LGBMClassifier(n_estimators=40, min_child_samples=5, verbose=-1, **settings).fit(
        *TRAIN[:2],
        eval_set=[VALID[:2]],
        eval_metric=[al.eval_metric(AUC()), *named],
        callbacks=own_stopping(first_metric_only=True),
    )
    assert model.best_iteration_ == rounds[decider]


@pytest.mark.parametrize(
    "params",
    [{"application": "xentropy"}, {"objective": "binary", "sigmoid": 2.0}, {"loss": "BINARY"}],
)
def test_the_objective_is_known_under_any_alias(params):
    own = dataset(TRAIN)
    booster = lgb.Booster(params | {"verbose": -1}, own)
    booster.update()
    value = booster.eval_train(al.feval(LogLoss()))[-1][2]
    assert value == exactly(log_loss(TRAIN.y, booster.predict(TRAIN.X)))


def test_a_subset_takes_its_ids_from_the_whole_and_from_nowhere_else():
    picked = np.random.default_rng(0).permutation(400)[:200].tolist()
    whole, rows = lgb.Dataset(*TRAIN[:2]), TRAIN.take(picked)
    with pytest.raises(InputError, match=r"with_groups\(whole, group_id\).subset"):
        al.with_groups(whole.subset(picked), rows.user)
    by_name = al.evaluation(GAUC(), group_id=rows.user)
    with pytest.raises(InputError, match="sorts its rows"):
        train([whole.subset(picked)], train_set=whole, callbacks=[by_name])
    valid = al.with_groups(whole, TRAIN.user).subset(picked)
    booster, log = train([valid], train_set=whole, callbacks=[al.evaluation(GAUC())])
    assert log["valid_0"]["auc_grouped"][-1] == exactly(rows.gauc(booster.predict(rows.X)))


def test_the_training_set_is_scored_wherever_it_is_listed_and_only_then():
    own, callbacks = dataset(TRAIN), [al.evaluation(AUC())]
    for sets, names in (([dataset(VALID), own], {"training"}), ([dataset(VALID)], set())):
        assert set(train(sets, NO_METRIC, 1, own, callbacks)[1]) == {"valid_0", *names}


@pytest.mark.parametrize("in_cv", [False, True])
def test_optunas_pruner_finds_the_metric_though_it_is_listed_first(in_cv):
    def objective(trial):
        callbacks = [LightGBMPruningCallback(trial, "auc_grouped"), al.early_stopping(GAUC(), 9)]
        if in_cv:
            return lgb.cv(PARAMS, dataset(TRAIN), 3, callbacks=callbacks)
        return train([dataset(VALID)], callbacks=callbacks)

    study = optuna.create_study(direction="maximize", pruner=optuna.pruners.ThresholdPruner(0.99))
    study.optimize(objective, n_trials=1)
    (trial,) = study.trials
    assert trial.state == optuna.trial.TrialState.PRUNED
    assert 0.5 < trial.intermediate_values[0] < 0.99
