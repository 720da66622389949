"""Scorers, searches, boosters and callbacks pickled by release 0.1.0 open, and fit again."""

import lightgbm
import pandas as pd
import pytest
import xgboost
from sklearn import clone, config_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import cross_validate

import aucplug_lightgbm
import aucplug_xgboost
from tests import oracle
from tests.stored import contents
from tests.stored.contents import CLASSES, FEATURES, LABELS, NAMES, ROW, STORED, USERS

TRAIN = FEATURES[STORED], LABELS[STORED]


def opened(name):
    return contents.opened("hosts", name)


def chances(model, X=FEATURES):
    return model.predict_proba(X)[:, 1]


def auc(scores):
    return pytest.approx(oracle.auc(LABELS, scores), abs=1e-6)


def gauc(scores, weighting="impressions"):
    return pytest.approx(oracle.gauc(LABELS, scores, USERS, None, weighting), abs=1e-6)


def ks(scores):
    fpr, tpr, _ = roc_curve(LABELS, scores)
    return pytest.approx(abs(tpr - fpr).max(), abs=1e-6)


def per_class(model):
    return pytest.approx(roc_auc_score(CLASSES, model.predict_proba(FEATURES), multi_class="ovr"))


def test_scorers():
    model = LogisticRegression().fit(*TRAIN)
    assert opened("scorer")(model, FEATURES, LABELS) == auc(chances(model))
    with config_context(enable_metadata_routing=True):
        options = {"scoring": opened("scorer_routed"), "cv": [(ROW[STORED], ROW)]}
        result = cross_validate(model, FEATURES, LABELS, params={"user": USERS}, **options)
    assert result["test_score"][0] == gauc(chances(model), "uniform")
    model.fit(FEATURES, CLASSES)
    assert opened("scorer_per_class")(model, FEATURES, CLASSES) == per_class(model)


def test_searches():
    frame, search = pd.DataFrame(FEATURES, index=pd.Index(USERS, name="user")), opened("search")
    assert search.score(frame, LABELS) == gauc(chances(search))
    # scikit-learn cannot refit its own older estimators, so the stored scorer gets a new one.
    search.estimator, search.param_grid = LogisticRegression(), {"alpha": [100, 0.1]}
    assert clone(search).fit(frame, LABELS).best_score_ == pytest.approx(search.best_score_, 1e-3)
    several = opened("search_several")
    assert several.score(FEATURES, LABELS) == auc(chances(several))
    assert several.scorer_["ks"](several, FEATURES, LABELS) == ks(chances(several))


def test_lightgbm():
    model = opened("lightgbm_model")
    assert model.best_score_["valid_0"]["auc_grouped"] == gauc(chances(model))
    for options in (
        {"callbacks": [opened("lightgbm_early_stopping")]},
        {
            "callbacks": [opened("lightgbm_evaluation")],
            "eval_metric": opened("lightgbm_eval_metric"),
        },
    ):
        again = clone(model).fit(*TRAIN, eval_X=FEATURES, eval_y=LABELS, **options)
        log, best = again.evals_result_["valid_0"], again.best_iteration_ - 1
        assert log["auc_grouped"][best] == gauc(chances(again))
        assert log["auc_exact"][best] == auc(chances(again))
    valid = aucplug_lightgbm.with_groups(lightgbm.Dataset(FEATURES, LABELS), USERS)
    params = {"objective": "binary", "metric": "None", "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(
        params, lightgbm.Dataset(*TRAIN), 3, [valid], feval=opened("lightgbm_feval")
    )
    assert booster.best_score["valid_0"]["auc_grouped"] == gauc(booster.predict(FEATURES))


def test_a_lightgbm_callback_now_runs_first():
    seen = []
    callbacks = [lambda env: seen.append(len(env.evaluation_result_list))]
    callbacks += [opened("lightgbm_early_stopping")]
    sets = lightgbm.Dataset(*TRAIN), 1, [lightgbm.Dataset(FEATURES, LABELS)]
    lightgbm.train({"metric": "None", "verbose": -1}, *sets, callbacks=callbacks)
    assert seen == [2]


def test_xgboost():
    model = opened("xgboost_model")
    assert model.best_score == gauc(chances(model))
    again = aucplug_xgboost.fit(clone(model), *TRAIN, eval_set=[(FEATURES, LABELS, NAMES)])
    assert again.best_score == gauc(chances(again))
    assert again.evals_result()["validation_0"]["auc_ks"][again.best_iteration] == ks(
        chances(again)
    )
    plain = opened("xgboost_model_eval_metric")
    assert plain.best_score == ks(chances(plain))
    assert plain.fit(*TRAIN, eval_set=[(FEATURES, LABELS)]).best_score == ks(chances(plain))
    valid = aucplug_xgboost.with_groups(xgboost.DMatrix(FEATURES, LABELS), USERS)
    params, log = {"objective": "binary:logistic", "nthread": 1}, {}
    for options in (
        {"callbacks": [opened("xgboost_evaluation")]},
        {"custom_metric": opened("xgboost_custom_metric")},
    ):
        booster = xgboost.train(
            params, xgboost.DMatrix(*TRAIN), 3, evals=[(valid, "v")], evals_result=log, **options
        )
        assert log["v"]["auc_grouped"][-1] == gauc(booster.predict(valid))


def test_catboost():
    model = opened("catboost_model")
    assert model.best_score_["validation"]["auc_exact"] == auc(chances(model))
    again = clone(model).fit(*TRAIN, eval_set=(FEATURES, LABELS), verbose=False)
    assert again.best_score_["validation"]["auc_exact"] == auc(chances(again))
    several = clone(opened("catboost_model_per_class"))
    several.fit(FEATURES, CLASSES, eval_set=(FEATURES, CLASSES), verbose=False)
    assert several.best_score_["validation"]["auc_exact_macro"] == per_class(several)
