"""The scorer inside scikit-learn's own tools, against the oracle and its own metrics."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import average_precision_score, get_scorer, roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    KFold,
    RandomizedSearchCV,
    cross_val_score,
    cross_validate,
)
from sklearn.multiclass import OneVsRestClassifier, OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import aucplug
from aucplug import AUC, GAUC, AveragePrecision, InputError, PerColumn
from aucplug_sklearn import scorer
from tests import oracle

ROWS = 240
rng = np.random.default_rng(0)
user = rng.integers(12, size=ROWS) * 1001 + 2**60  # neighbours would share a float
X = rng.standard_normal((ROWS, 3))
y = (X[:, 0] + X[:, 1] + rng.standard_normal(ROWS) > 0.5).astype(int)
three = y + (X[:, 2] > 0)
weight = rng.integers(1, 9, ROWS).astype(float)
plain = pd.DataFrame(X, columns=["a", "b", "c"])
indexed = plain.set_index(pd.Index(user, name="user"))
FOLDS = KFold(3, shuffle=True, random_state=0)
GRID = {"alpha": [1e3, 10, 0.1]}


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def close(value):
    return pytest.approx(value, abs=1e-12)


def by_hand(model, features, labels, ids=None, weights=None):
    """A scorer that finds the ids from the first feature, which no two rows share."""
    rows = [X[:, 0].tolist().index(value) for value in np.asarray(features)[:, 0]]
    ids = user if ids is None else ids
    scores = model.decision_function(features)
    return oracle.gauc(labels, scores, ids[rows], None if weights is None else weights[rows])


def splits(search):
    return np.array([search.cv_results_[f"split{fold}_test_score"] for fold in range(3)])


def test_by_hand_differs_from_global_and_weighted_auc():
    model = LogisticRegression().fit(X, y)
    rivals = get_scorer("roc_auc")(model, X, y), by_hand(model, X, y, weights=weight)
    assert np.abs(np.subtract(rivals, by_hand(model, X, y))).min() > 1e-4


@pytest.mark.parametrize("routed", [False, True])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (GridSearchCV, {}),
        (RandomizedSearchCV, {"n_iter": 2, "random_state": 0}),
        (HalvingGridSearchCV, {"min_resources": 120, "factor": 2, "random_state": 0}),
        (HalvingRandomSearchCV, {"min_resources": 120, "factor": 2, "random_state": 0}),
    ],
)
def test_searches(kind, options, routed):
    def search(scoring):
        model = LogisticRegression()
        return kind(model, GRID, scoring=scoring, cv=FOLDS, error_score="raise", **options)

    with sklearn.config_context(enable_metadata_routing=routed):
        if routed:
            ours = search(scorer(GAUC())).fit(X, y, group_id=user)
            final = ours.score(X, y, group_id=user)
        else:
            ours = search(scorer(GAUC(), index="user")).fit(indexed, y)
            final = ours.score(indexed, y)
    expected = search(by_hand).fit(X, y)
    assert splits(ours) == close(splits(expected))
    assert (ours.best_params_, final) == (expected.best_params_, close(expected.score(X, y)))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("column", ["user", "name", ["odd", "half"]])
def test_ids_in_a_column_of_a_pipelines_input(frame, column):
    ids = {"user": user, "name": [f"u{i}" for i in user], "odd": user % 2, "half": user // 2002}
    table = frame({"a": X[:, 0], "b": X[:, 1], "c": X[:, 2]} | ids)
    keep = make_column_transformer((StandardScaler(), ["a", "b", "c"]))
    ours = cross_val_score(
        make_pipeline(keep, LogisticRegression()),
        table,
        y,
        scoring=scorer(GAUC(), column=column),
        cv=FOLDS,
    )
    model = make_pipeline(StandardScaler(), LogisticRegression())
    assert ours == close(cross_val_score(model, X, y, scoring=by_hand, cv=FOLDS))


def test_levels_of_a_multi_index():
    frame = plain.assign(row=range(ROWS), user=user, day=weight > 4)
    frame = frame.set_index(["row", "user", "day"])
    model = LogisticRegression().fit(frame, y)
    assert scorer(GAUC(), index="user")(model, frame, y) == close(by_hand(model, frame, y))
    expected = by_hand(model, frame, y, ids=user * 2 + (weight > 4))
    assert scorer(GAUC(), index=["user", "day"])(model, frame, y) == close(expected)


def test_nested_cv_with_routed_ids_and_weights_in_worker_processes(routing):
    def nested(scoring, **options):
        model = LogisticRegression().set_fit_request(sample_weight=True)
        inner = GridSearchCV(model, GRID, scoring=scoring, cv=FOLDS, error_score="raise")
        return cross_validate(
            inner, X, y, scoring=scoring, cv=FOLDS, return_estimator=True, **options
        )

    ours = nested(scorer(GAUC()), params={"group_id": user, "sample_weight": weight}, n_jobs=2)
    expected = nested(
        lambda *rows: by_hand(*rows, weights=weight), params={"sample_weight": weight}
    )
    assert ours["test_score"] == close(expected["test_score"])
    for mine, theirs in zip(ours["estimator"], expected["estimator"], strict=True):
        assert splits(mine) == close(splits(theirs))


def test_the_splitters_groups_are_not_the_scorers(routing):
    params = {"groups": np.arange(ROWS) % 7}
    model, folds = LogisticRegression(), GroupKFold(3)
    expected = cross_val_score(model, X, y, scoring=by_hand, cv=folds, params=params)
    params["group_id"] = pd.Series(user, index=np.arange(ROWS)[::-1])
    ours = cross_val_score(model, X, y, scoring=scorer(GAUC()), cv=folds, params=params)
    assert ours == close(expected)


def test_requests_can_be_renamed_or_declined(routing):
    scoring = scorer(GAUC()).set_score_request(group_id="student", sample_weight=False)
    model = LogisticRegression().set_fit_request(sample_weight=True)
    params = {"sample_weight": weight}
    expected = cross_val_score(model, X, y, scoring=by_hand, cv=FOLDS, params=params)
    params["student"] = user
    assert cross_val_score(model, X, y, scoring=scoring, cv=FOLDS, params=params) == close(expected)
    with pytest.raises(InputError, match="takes only"):
        scoring.set_score_request(groups=True)


@pytest.mark.parametrize("routed", [False, True])
def test_weighted_search_on_several_metrics(routed):
    with sklearn.config_context(enable_metadata_routing=routed):
        model, built_in = LogisticRegression(), get_scorer("roc_auc")
        if routed:
            model.set_fit_request(sample_weight=True)
            built_in.set_score_request(sample_weight=True)
        scoring = {
            "score": scorer(GAUC()) if routed else scorer(GAUC(), index="user"),
            "flipped": scorer(AUC(pos_label=0)),
            "auc": scorer(AUC()),
            "built_in": built_in,
        }
        search = GridSearchCV(model, {"alpha": [1]}, scoring=scoring, refit=False, cv=FOLDS)
        search.fit(indexed, y, sample_weight=weight, **({"group_id": user} if routed else {}))
    for fold, (train, test) in enumerate(FOLDS.split(X)):
        model = LogisticRegression().fit(X[train], y[train], sample_weight=weight[train])
        got = {name: search.cv_results_[f"split{fold}_test_{name}"][0] for name in scoring}
        assert got.pop("score") == close(by_hand(model, X[test], y[test], weights=weight))
        expected = oracle.auc(y[test], model.decision_function(X[test]), weight[test])
        assert list(got.values()) == close([expected] * 3)


@pytest.mark.parametrize("options", [{}, {"max_samples": 0.8}, {"sample_weight": weight}])
def test_permutation_importance_by_index(options):
    model = LogisticRegression().fit(indexed, y)

    def reference(model, frame, labels, sample_weight=None):
        return oracle.gauc(labels, model.decision_function(frame), frame.index, sample_weight)

    ours, expected = (
        permutation_importance(
            model, indexed, y, scoring=scoring, n_repeats=1, random_state=0, **options
        )
        for scoring in (scorer(GAUC(), index="user"), reference)
    )
    assert ours.importances == close(expected.importances)


def test_permutation_importance_refuses_an_id_column_and_its_cure_works():
    frame = plain.assign(user=user)
    keep = make_column_transformer(("passthrough", ["a", "b"]))
    model = make_pipeline(keep, LogisticRegression()).fit(frame, y)
    with pytest.raises(InputError, match=r"set_index\('user', drop=False\)"):
        permutation_importance(model, frame, y, scoring=scorer(GAUC(), column="user"))
    frame = frame.set_index("user", drop=False)
    drops = permutation_importance(model, frame, y, scoring=scorer(GAUC(), index="user"))
    assert (drops.importances_mean > 0).tolist() == [True, True, False, False]


@pytest.mark.parametrize("model", [LogisticRegression(), GaussianNB()])
@pytest.mark.parametrize("names", [[0, 1], [-1, 1], [1, 2], [False, True], ["no", "yes"]])
def test_any_two_labels_and_either_as_the_positive(model, names):
    labels = np.array(names)[y]
    probabilities = model.fit(X, labels).predict_proba(X)
    # Unlike AUC, average precision changes with the choice of positive class.
    for pos_label, side in [(None, 1), (names[1], 1), (names[0], 0)]:
        expected = average_precision_score(y == side, probabilities[:, side])
        assert scorer(AveragePrecision(pos_label=pos_label))(model, X, labels) == close(expected)


class Disagreeing(LogisticRegression):
    def decision_function(self, X):
        return read_only(X[:, 0])

    def predict_proba(self, X):
        return read_only(np.column_stack([-X[:, 1], X[:, 1]]))


def read_only(scores):
    scores = scores.copy()
    scores.setflags(write=False)
    return scores


@pytest.mark.parametrize("pos_label", [0, 1])
def test_decision_function_comes_first_and_predictions_are_not_written_to(pos_label):
    model, metric = Disagreeing().fit(X, y), AUC(pos_label=pos_label)
    assert scorer(metric)(model, X, y) == close(get_scorer("roc_auc")(model, X, y))
    chosen = scorer(metric, response_method="predict_proba")
    assert chosen(model, X, y) == close(roc_auc_score(y, X[:, 1]))


def test_estimators_without_classes():
    model = LinearRegression().fit(X, y)
    assert scorer(AUC())(model, X, y) == close(roc_auc_score(y, model.predict(X)))
    model = IsolationForest(n_estimators=5, random_state=0).fit(X)
    assert scorer(AUC())(model, X, 2 * y - 1) == close(roc_auc_score(y, model.score_samples(X)))
    outliers = roc_auc_score(1 - y, -model.score_samples(X))
    assert scorer(AUC(pos_label=-1))(model, X, 2 * y - 1) == close(outliers)


def test_predict_is_for_estimators_without_classes():
    scoring, model = scorer(AUC(), response_method="predict"), LinearRegression().fit(X, y)
    assert scoring(model, X, y) == close(roc_auc_score(y, model.predict(X)))
    with pytest.raises(InputError, match="labels, not scores"):
        scoring(GaussianNB().fit(X, y), X, y)


@pytest.mark.parametrize(
    ("average", "built_in"), [("macro", "roc_auc_ovr"), ("weighted", "roc_auc_ovr_weighted")]
)
@pytest.mark.parametrize("classes", [None, ["c", "a", "b"]])
def test_multi_class(average, built_in, classes):
    scoring = {"ours": scorer(PerColumn(AUC(), average, classes)), "theirs": built_in}
    labels = np.array(["b", "c", "a"])[three]
    result = cross_validate(LogisticRegression(), X, labels, scoring=scoring, error_score="raise")
    assert result["test_ours"] == close(result["test_theirs"])


def test_grouped_multi_class_from_margins():
    model = RidgeClassifier().fit(indexed, three + 5)
    margins = model.decision_function(indexed)
    expected = np.mean([oracle.gauc(three == k, margins[:, k], user) for k in range(3)])
    assert scorer(PerColumn(GAUC()), index="user")(model, indexed, three + 5) == close(expected)


@pytest.mark.parametrize("model", [RidgeClassifier(), GaussianNB()])
def test_per_column_on_two_classes(model):
    expected = get_scorer("roc_auc")(model.fit(X, y), X, y)
    assert scorer(PerColumn(AUC()))(model, X, y) == close(expected)


@pytest.mark.parametrize("pos_label", [None, 0])
@pytest.mark.parametrize(
    "model",
    [
        OneVsRestClassifier(LogisticRegression()),
        OneVsRestClassifier(GaussianNB()),
        RandomForestClassifier(4, max_depth=2, random_state=0),
    ],
)
def test_multi_label(model, pos_label):
    labels = np.column_stack([y, three == 1, X[:, 1] > 1])
    expected = get_scorer("roc_auc")(model.fit(X, labels), X, labels)
    scoring = scorer(PerColumn(AUC(pos_label=pos_label)))
    assert scoring(model, X, pd.DataFrame(labels)) == close(expected)


def test_a_search_pickles_and_clones_without_rows_or_ids(routing):
    used = GAUC().update([1, 0], [0.1, 0.9], ["private", "private"])
    search = GridSearchCV(LogisticRegression(), GRID, scoring=scorer(used), cv=FOLDS)
    ids = np.char.add("private", user.astype(str))
    stored = pickle.dumps(search.fit(X, y, group_id=ids))
    assert b"private" not in stored and "private".encode("utf-32-le") not in stored
    for copy in (pickle.loads(stored), clone(search)):
        assert splits(copy.fit(X, y, group_id=user)) == close(splits(search))
    assert repr(used) == "<GAUC(): 2 rows>"


@pytest.mark.parametrize(
    ("metric", "options", "cause"),
    [
        (GAUC(), {}, "no way to reach.*enable_metadata_routing"),
        (PerColumn(GAUC()), {}, "no way to reach"),
        (GAUC(), {"index": "user", "column": "user"}, "both given"),
        (GAUC(), {"index": True}, "takes the name"),
        (GAUC(), {"column": 0}, "takes the name"),
        (GAUC(), {"column": []}, "takes the name"),
        (GAUC(), {"index": user}, "not the ids themselves"),
        (AUC(), {"index": "user"}, "takes no group_id"),
        (AUC(), {"response_method": "score"}, "response_method"),
        (AUC, {}, "pass an aucplug metric"),
    ],
)
def test_refused_at_construction(metric, options, cause):
    with pytest.raises(InputError, match=cause):
        scorer(metric, **options)


@pytest.mark.parametrize(
    ("options", "features", "params", "cause"),
    [
        ({}, X, {}, "no group_id reached"),
        ({}, indexed, {}, "no group_id reached"),
        ({}, X, {"group_id": user[:-1]}, "unequal lengths"),
        ({"index": "user"}, plain, {}, "no index level 'user'"),
        ({"index": "user"}, X, {}, "no index level 'user'"),
        ({"index": "user"}, X.tolist(), {}, "no index level 'user'"),
        ({"column": "user"}, indexed, {}, "no column 'user'"),
        ({"column": "user"}, X, {}, "no column 'user'"),
    ],
)
def test_missing_ids_never_become_global_auc(options, features, params, cause, routing):
    search = GridSearchCV(LogisticRegression(), {"alpha": [1]}, scoring=scorer(GAUC(), **options))
    with pytest.raises(InputError, match=cause):
        clone(search).set_params(error_score="raise").fit(features, y, **params)
    with pytest.raises(InputError, match=cause):
        search.fit(features, y, **params)


@pytest.mark.parametrize(
    ("metric", "model", "labels", "cause"),
    [
        (
            AUC(),
            OutputCodeClassifier(RidgeClassifier()),
            y,
            "no decision_function or predict_proba",
        ),
        (AUC(), GaussianNB(), three, r"use PerColumn\(AUC\(\)\)"),
        (AUC(), RandomForestClassifier(1), np.column_stack([y, 1 - y]), "use PerColumn"),
        (AUC(pos_label="yes"), GaussianNB(), y, "one of the estimator's classes"),
        (PerColumn(AUC(), classes=[0, 1, 7]), GaussianNB(), three, "the estimator has"),
        (PerColumn(AUC()), make_pipeline(SVC(decision_function_shape="ovo")), three, "pairs"),
    ],
)
def test_an_estimator_that_does_not_suit_the_metric(metric, model, labels, cause):
    with pytest.raises(InputError, match=cause):
        scorer(metric)(model.fit(X, labels), X, labels)


def test_a_class_that_the_model_never_saw_is_an_error():
    with pytest.raises(InputError, match="y_true holds"):
        scorer(AUC())(GaussianNB().fit(X, y), X, three)
    with pytest.raises(InputError, match="y_true holds"):
        scorer(PerColumn(AUC()))(GaussianNB().fit(X, three), X, three + 1)


def test_ids_from_two_places_are_refused():
    with pytest.raises(InputError, match="as well"):
        scorer(GAUC(), index="user")(GaussianNB().fit(indexed, y), indexed, y, group_id=user)


def test_a_fold_with_one_class_is_nan_with_a_warning():
    with pytest.warns(aucplug.UndefinedMetricWarning, match="only one class"):
        assert np.isnan(scorer(AUC())(GaussianNB().fit(X, y), X[y == 0], y[y == 0]))
