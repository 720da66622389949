"""Losses, sets of metrics and other kinds of label, against scikit-learn's own scorers."""

import numpy as np
import pytest
from scipy.stats import somersd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer, log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from aucplug import AUC, XAUC, CalibrationRatio, InputError, LogLoss, MetricSet, PerColumn
from aucplug_sklearn import scorer
from tests.integrations.boosters import TRAIN, Brier, rows

X, y = TRAIN.X.astype(float), TRAIN.y
NAMED, GRID = np.array(["no", "yes"])[y], {"alpha": [1e4, 1]}
near = pytest.approx


@pytest.mark.parametrize(
    ("metric", "built_in"),
    [
        (LogLoss(), "neg_log_loss"),
        (LogLoss(from_logits=True), "neg_log_loss"),
        (LogLoss(pos_label="no"), "neg_log_loss"),
        (LogLoss(from_logits=True, pos_label="no"), "neg_log_loss"),
        (PerColumn(LogLoss()), "neg_log_loss"),
        (Brier(), "neg_brier_score"),
    ],
)
def test_a_loss_is_negated_so_a_search_finds_the_lowest(metric, built_in):
    ours = GridSearchCV(LogisticRegression(), GRID, scoring=scorer(metric)).fit(X, NAMED)
    theirs = GridSearchCV(LogisticRegression(), GRID, scoring=built_in).fit(X, y)
    assert ours.cv_results_["mean_test_score"] == near(theirs.cv_results_["mean_test_score"])
    assert ours.best_params_ == {"alpha": 1}


@pytest.mark.parametrize("from_logits", [False, True])
def test_decision_values_are_neither_probabilities_nor_logits(from_logits):
    scoring = scorer(LogLoss(from_logits))
    with pytest.raises(InputError, match=r"no predict_proba.*CalibratedClassifierCV"):
        GridSearchCV(LinearSVC(), {"C": [1]}, scoring=scoring).fit(X, y)
    model = CalibratedClassifierCV(LinearSVC()).fit(X, y)
    assert scoring(model, X, y) == near(get_scorer("neg_log_loss")(model, X, y))


@pytest.mark.parametrize(
    "metric", [LogLoss(True), LogLoss(True, pos_label=0), PerColumn(LogLoss(), from_logits=True)]
)
def test_a_named_decision_function_is_taken_for_logits(metric):
    model = LogisticRegression().fit(X, y)
    scoring = scorer(metric, response_method="decision_function")
    assert scoring(model, X, y) == near(get_scorer("neg_log_loss")(model, X, y))
    with pytest.raises(InputError, match="omit response_method"):
        scorer(LogLoss(), response_method="decision_function")


def test_a_regressor_predicts_probabilities_only_on_the_users_word():
    model = LinearRegression().fit(X[:, 1:], y)
    with pytest.raises(InputError, match="response_method='predict'"):
        scorer(LogLoss())(model, X[:, 1:], y)
    value = scorer(LogLoss(), response_method="predict")(model, X[:, 1:], y)
    assert value == near(-log_loss(y, model.predict(X[:, 1:])))


@pytest.mark.parametrize("from_logits", [False, True])
def test_a_list_over_named_classes(from_logits):
    labels = np.array(["c", "a", "b"])[rows(0, 400, classes=3).y]
    model = LogisticRegression().fit(X, labels)
    metrics = [PerColumn(inner, from_logits=from_logits) for inner in (AUC(), LogLoss())]
    chances = model.predict_proba(X)
    losses = [log_loss(labels == name, chances[:, k]) for k, name in enumerate("abc")]
    expected = [roc_auc_score(labels, chances, multi_class="ovr"), -np.mean(losses)]
    assert [*scorer(metrics)(model, X, labels).values()] == near(expected)


@pytest.mark.parametrize("pos_label", [None, 0])
def test_tasks_of_a_multi_label_model(pos_label):
    labels = np.column_stack([y, rows(0, 400, classes=3).y == 0])
    model = OneVsRestClassifier(LogisticRegression()).fit(X, labels)
    values = scorer(MetricSet([LogLoss(pos_label=pos_label)], ["click", "buy"]))(model, X, labels)
    assert [key.partition("/")[0] for key in values] == ["click", "buy"]
    losses = map(log_loss, labels.T, model.predict_proba(X).T)
    assert [*values.values()] == near([-loss for loss in losses])


def test_a_regressor_on_xauc():
    grades = rows(0, 400, classes=20).y
    model = LinearRegression().fit(X, grades)
    expected = (somersd(grades, model.predict(X).round(9)).statistic + 1) / 2
    assert scorer(XAUC())(model, X, grades) == near(expected)


def test_a_list_is_reported_whole_but_searched_only_on_a_metric_with_a_direction():
    scoring = scorer([AUC(), LogLoss(), CalibrationRatio()])
    ours, theirs = (
        cross_validate(LogisticRegression(), X, y, scoring=each)
        for each in (scoring, ["roc_auc", "neg_log_loss"])
    )
    assert ours["test_auc_exact"] == near(theirs["test_roc_auc"])
    assert ours["test_log_loss"] == near(theirs["test_neg_log_loss"])
    assert ours["test_calibration_ratio"] == near(np.ones(5), abs=0.2)
    search = GridSearchCV(LogisticRegression(), GRID, scoring=scoring, refit="log_loss")
    assert search.fit(X, y).best_params_ == {"alpha": 1}
    for jobs in (None, 2):
        with pytest.raises(InputError, match="give refit the name of another"):
            search.set_params(refit="calibration_ratio", n_jobs=jobs).fit(X, y)
    with pytest.raises(InputError, match="neither high nor low"):
        scorer(CalibrationRatio())
