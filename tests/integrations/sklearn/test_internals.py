"""Each guard that reads scikit-learn's internals, so that a change there fails here."""

from copy import deepcopy

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import RFECV, SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    TunedThresholdClassifierCV,
    cross_val_score,
    learning_curve,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from aucplug import AUC, GAUC, InputError, UndefinedMetricError, UndefinedMetricWarning
from aucplug_sklearn import scorer
from tests.integrations.boosters import TRAIN

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

X, y, user = TRAIN.X[:, ::-1], TRAIN.y, TRAIN.user  # the last two columns have the signal
INDEXED = pd.DataFrame(X, pd.Index(user, name="user"))
MODEL, GRID = LogisticRegression(), {"alpha": [10, 1]}
CHOOSERS = {
    "search": lambda **options: GridSearchCV(MODEL, GRID, **options),
    "forward": lambda **options: SequentialFeatureSelector(
        MODEL, n_features_to_select=2, **options
    ),
    "elimination": lambda **options: RFECV(MODEL, min_features_to_select=2, step=2, **options),
    "path": lambda **options: LogisticRegressionCV(Cs=2, **options),
}


@pytest.mark.parametrize(
    "run",
    [
        lambda s: GridSearchCV(MODEL, GRID, scoring=s, n_jobs=2).fit(X, y),
        lambda s: GridSearchCV(MODEL, GRID, scoring={"a": "f1", "b": s}, refit="b").fit(X, y),
        lambda s: HalvingGridSearchCV(MODEL, GRID, scoring=s).fit(X, y),
        lambda s: make_pipeline(StandardScaler(), CHOOSERS["search"](scoring=s)).fit(INDEXED, y),
        lambda s: cross_val_score(MODEL, X, y, scoring=s),
        lambda s: cross_val_score(MODEL, X, y, scoring=lambda *a: -s(*a), error_score="raise"),
        lambda s: learning_curve(MODEL, X, y, scoring=s),
    ],
)
def test_ids_that_never_arrive_stop_the_whole_call(run):
    with pytest.raises(InputError, match="no index level 'user'"):
        run(scorer(GAUC(), index="user"))


def test_elimination_keeps_the_index():
    selector = CHOOSERS["elimination"](scoring=scorer(GAUC(), index="user"), cv=2).fit(INDEXED, y)
    assert selector.get_support().tolist() == [False, False, True, True]


@pytest.mark.parametrize(("kind", "rows"), [("forward", INDEXED), ("elimination", X)])
def test_a_selector_without_the_index_stops_and_the_cure_finds_the_features(kind, rows):
    with pytest.raises(InputError, match="enable_metadata_routing"):
        CHOOSERS[kind](scoring=scorer(GAUC(), index="user")).fit(rows, y)
    with sklearn.config_context(enable_metadata_routing=True):
        selector = CHOOSERS[kind](scoring=scorer(GAUC()), cv=2).fit(INDEXED, y, group_id=user)
    assert selector.get_support().tolist() == [False, False, True, True]


def test_the_same_cure_serves_a_search_within_a_pipeline():
    with sklearn.config_context(enable_metadata_routing=True):
        search = CHOOSERS["search"](scoring=scorer(GAUC()), cv=[(np.arange(400),) * 2])
        model = make_pipeline(StandardScaler(), search).fit(INDEXED, y, group_id=user)
    assert search.best_score_ == pytest.approx(TRAIN.gauc(model.decision_function(INDEXED)))


def test_an_estimator_that_does_not_suit_the_metric_stops_a_search():
    with pytest.raises(InputError, match="use PerColumn"):
        CHOOSERS["search"](scoring=scorer(AUC())).fit(X, user % 3)


class Diverging(LogisticRegression):
    def decision_function(self, X):
        return super().decision_function(X) * (np.nan if self.alpha > 1 else 1)


def test_a_candidate_with_bad_scores_only_drops_out():
    with pytest.warns(UserWarning, match="Scoring failed|non-finite"):
        search = GridSearchCV(Diverging(), GRID, scoring=scorer(AUC())).fit(X, y)
    assert search.best_params_ == {"alpha": 1}


ONE_CLASS = [(np.arange(400), np.arange(400)), (np.arange(400), np.flatnonzero(y))]


@pytest.mark.parametrize("kind", CHOOSERS)
def test_nothing_is_chosen_on_a_fold_that_has_no_value(kind):
    with pytest.raises(UndefinedMetricError, match="only one class"):
        CHOOSERS[kind](scoring=scorer(AUC()), cv=ONE_CLASS).fit(X, y)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_nor_by_a_selector_with_workers(backend):
    scoring = scorer(AUC())
    with joblib.parallel_config(backend), pytest.raises(UndefinedMetricError, match="one class"):
        CHOOSERS["forward"](scoring=scoring, cv=ONE_CLASS, n_jobs=2).fit(X, y)
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(cross_val_score(MODEL, X, y, scoring=deepcopy(scoring), cv=ONE_CLASS)[1])


def test_cross_validation_reports_such_a_fold_as_nan():
    with pytest.warns(UndefinedMetricWarning):
        scores = cross_val_score(MODEL, X, y, scoring=scorer(AUC()), cv=ONE_CLASS)
    assert np.isnan(scores).tolist() == [False, True]


def test_a_threshold_tuner_is_refused_and_the_cure_works():
    with pytest.raises(InputError, match=r"TunedThresholdClassifierCV.*balanced_accuracy"):
        TunedThresholdClassifierCV(MODEL, scoring=scorer(AUC())).fit(X, y)
    tuned = TunedThresholdClassifierCV(MODEL, scoring="balanced_accuracy").fit(X, y)
    assert scorer(AUC())(tuned, X, y) == pytest.approx(TRAIN.auc(tuned.decision_function(X)))


def test_a_regularisation_path_is_scored_as_by_roc_auc():
    ours, theirs = (CHOOSERS["path"](scoring=s).fit(X, y) for s in (scorer(AUC()), "roc_auc"))
    assert ours.scores_[1] == pytest.approx(theirs.scores_[1])
