"""Every subject of the conformance suite, through each real host, against its oracle."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import aucplug_lightgbm as al
import aucplug_torchmetrics as at
import aucplug_xgboost as ax
from aucplug_sklearn import scorer
from tests.integrations.boosters import TIMELESS, rows
from tests.integrations.torchmetrics.support import all_paths

pytestmark = pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])


class Case:
    """A metric, rows that suit it, and its oracle's value for any scores of those rows."""

    def __init__(self, metric, oracle, weighted):
        self.metric, self.oracle = metric, oracle
        self.classes = 3 if metric.multi_column else 2
        self.X, self.y, self.user, weight = rows(0, classes=3)
        if not metric.multi_column:  # with half the rows positive, a low precision is always met
            self.y = self.y // 2
        self.weight = weight if weighted else None

    def value(self, scores, tolerance=1e-12):
        labels = np.eye(self.classes, dtype=int)[self.y] if self.metric.multi_column else self.y
        expected = self.oracle(labels, scores.astype(float), self.user, self.weight)
        assert self.metric.chance != expected < 1
        return pytest.approx(expected, abs=tolerance)


@pytest.fixture(params=TIMELESS, ids=[metric.specification for metric, _ in TIMELESS])
def case(request, weighted):
    return Case(*request.param, weighted)


@pytest.mark.parametrize("way", ["feval", "callback"])
def test_lightgbm(case, way):
    params = {"objective": "binary", "metric": "None", "verbose": -1, "num_threads": 1}
    if case.metric.multi_column:
        params |= {"objective": "multiclass", "num_class": case.classes}
    valid = al.with_groups(lgb.Dataset(case.X, case.y, weight=case.weight), case.user)
    train = lgb.Dataset(*rows(1, classes=case.classes)[:2])
    options = {"feval": al.feval(case.metric)}
    if way == "callback":
        options = {"callbacks": [al.early_stopping(case.metric, 2)]}
    booster = lgb.train(params, train, 5, valid_sets=[valid], **options)
    assert booster.best_score["valid_0"] == {case.metric.name: case.value(booster.predict(case.X))}


@pytest.mark.parametrize("way", ["custom_metric", "callback"])
def test_xgboost_picks_the_highest_round(case, way):
    params = {"objective": "binary:logistic", "nthread": 1, "max_depth": 2}
    if case.metric.multi_column:
        params |= {"objective": "multi:softprob", "num_class": case.classes}
    valid = ax.with_groups(xgb.DMatrix(case.X, case.y, weight=case.weight), case.user)
    train, log = xgb.DMatrix(*rows(1, classes=case.classes)[:2]), {}
    options = {"custom_metric": ax.custom_metric(case.metric), "early_stopping_rounds": 6}
    if way == "callback":
        options = {"callbacks": [ax.early_stopping(case.metric, 6)]}
    booster = xgb.train(params, train, 6, evals=[(valid, "valid")], evals_result=log, **options)
    *_, curve = log["valid"].values()
    assert booster.best_iteration == np.argmax(curve) != np.argmin(curve)
    scores = booster[: booster.best_iteration + 1].inplace_predict(case.X)
    assert booster.best_score == case.value(scores, 1e-12 if way == "callback" else 5.01e-7)


def test_a_scikit_learn_search_on_named_classes(case):
    frame = pd.DataFrame(case.X, pd.Index(case.user, name="user"))
    search = GridSearchCV(
        LogisticRegression(),
        {"alpha": [1]},
        scoring=scorer(case.metric, index="user" if case.metric.needs_groups else None),
        cv=[(np.arange(len(frame)),) * 2],
        error_score="raise",
    ).fit(frame, np.array(["a", "b", "c"])[case.y], sample_weight=case.weight)
    scores = search.predict_proba if case.metric.multi_column else search.decision_function
    assert search.best_score_ == case.value(scores(frame))


@all_paths
def test_torchmetrics(case, path):
    scores = (case.X[:, : case.classes] if case.metric.multi_column else case.X[:, 0]).round(1)
    scores = expit(scores) if case.metric.multi_column else scores
    ids = case.user if case.metric.needs_groups else None
    columns = {"preds": scores, "target": case.y, "group_id": ids, "sample_weight": case.weight}
    columns = {name: column for name, column in columns.items() if column is not None}
    metric = path.feed(path.make(at.Metric, case.metric), columns, [7, 100])
    assert metric.compute().item() == case.value(scores)
    metric.reset()
    batch = {name: path.tensor(column) for name, column in columns.items()}
    assert metric(**batch).item() == case.value(scores)
