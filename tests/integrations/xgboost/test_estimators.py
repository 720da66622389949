"""The scikit-learn estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import aucplug
import aucplug_xgboost as ax
from aucplug import AUC, GAUC, InputError
from tests.integrations import boosters
from tests.integrations.boosters import TRAIN, VALID, best_round

SETTINGS = {"n_estimators": 4, "n_jobs": 1, "max_depth": 3, "learning_rate": 0.1}


def classifier(**changes):
    return xgb.XGBClassifier(**SETTINGS | changes)


def last(model, name, index=0):
    return model.evals_result()[f"validation_{index}"][name][-1]


def test_sets_of_equal_length_and_labels_keep_their_own_ids_and_weights():
    sets = [VALID, TRAIN, VALID.twin()]
    model = ax.fit(
        classifier(callbacks=[ax.evaluation([GAUC(), AUC()])]),
        *TRAIN[:2],
        eval_set=[rows[:3] for rows in sets],
        sample_weight_eval_set=[VALID.weight, None, None],
        verbose=False,
    )
    for index, rows in enumerate(sets):
        scores, weighted = model.predict_proba(rows.X)[:, 1], index == 0
        expected = rows.gauc(scores, weighted), rows.auc(scores, weighted)
        values = last(model, "auc_grouped", index), last(model, "auc_exact", index)
        assert values == pytest.approx(expected, abs=1e-12)


def test_the_estimators_own_reading_of_the_data_is_what_is_scored():
    def frame(rows):
        kinds = pd.Categorical(np.where(rows.X[:, 0] > 0, "up", "down"))
        return pd.DataFrame({"kind": kinds, "x": np.where(rows.X[:, 1] > 1, -9, rows.X[:, 1])})

    model = classifier(
        callbacks=[ax.evaluation(GAUC())],
        enable_categorical=True,
        missing=-9,
        objective=boosters.logistic_gradients,
    )
    offset, sets = VALID.X[:, 2].copy(), [(frame(VALID), VALID.y, VALID.user)]
    ax.fit(model, frame(TRAIN), TRAIN.y, eval_set=sets, base_margin_eval_set=[offset], verbose=0)
    margins = model.predict(frame(VALID), output_margin=True, base_margin=offset)
    assert last(model, "auc_grouped") == pytest.approx(VALID.gauc(margins), abs=1e-12)


def test_a_stopped_model_predicts_with_the_best_round_and_holds_no_ids(tmp_path):
    model = classifier(n_estimators=60, callbacks=[ax.early_stopping(GAUC(), 3, min_rounds=5)])
    ax.fit(model, *TRAIN[:2], eval_set=[VALID[:3]], verbose=False)
    curve = model.evals_result()["validation_0"]["auc_grouped"]
    assert (model.best_iteration + 1, len(curve)) == best_round(curve, 3, 5)
    assert not boosters.holds_ids(pickle.dumps(model))

    model.save_model(tmp_path / "model.json")
    loaded = xgb.XGBClassifier()
    loaded.load_model(tmp_path / "model.json")
    again = ax.fit(clone(model), *TRAIN[:2], eval_set=[VALID[:3]], verbose=False)
    for copy in (model, loaded, again, pickle.loads(pickle.dumps(model))):
        value = VALID.gauc(copy.predict_proba(VALID.X)[:, 1])
        assert value == pytest.approx(model.best_score, abs=1e-12)


def test_ids_do_not_outlive_a_fit_even_one_that_fails():
    model = classifier(callbacks=[ax.evaluation(GAUC())])
    with pytest.raises(aucplug.UndefinedMetricError):
        ax.fit(model, *TRAIN[:2], eval_set=[(VALID.X, VALID.y * 0, VALID.user)])
    assert not boosters.holds_ids(pickle.dumps(model))
    with pytest.raises(InputError, match=r"aucplug_xgboost\.fit"):
        model.fit(*TRAIN[:2], eval_set=[VALID[:2]])


@pytest.mark.parametrize(
    ("callbacks", "eval_set", "message"),
    [
        (None, [VALID[:3]], "construct it with callbacks"),
        ([ax.evaluation(GAUC())], [VALID[:2]], "triples"),
        ([ax.evaluation(GAUC())], [(*VALID[:2], TRAIN.user)], "400 and 240"),
    ],
)
def test_fit_refuses_before_it_trains(callbacks, eval_set, message):
    with pytest.raises(InputError, match=message):
        ax.fit(classifier(callbacks=callbacks), *TRAIN[:2], eval_set=eval_set)


def test_eval_metric_gets_weights_stops_upward_and_pickles():
    model = classifier(n_estimators=40, eval_metric=ax.eval_metric(AUC()), early_stopping_rounds=3)
    model = pickle.loads(pickle.dumps(clone(model)))
    model.fit(*TRAIN[:2], eval_set=[VALID[:2]], sample_weight_eval_set=[VALID.weight], verbose=0)
    curve = model.evals_result()["validation_0"]["auc_exact"]
    assert model.best_iteration + 1 == best_round(curve, 3)[0] > 1
    expected = VALID.auc(model.predict_proba(VALID.X)[:, 1], weighted=True)
    assert model.best_score == pytest.approx(expected, abs=5.01e-7)


def test_eval_metric_stops_downward_on_a_loss():
    metric = ax.eval_metric(aucplug.LogLoss())
    model = classifier(n_estimators=80, eval_metric=metric, early_stopping_rounds=3)
    log = model.fit(*TRAIN[:2], eval_set=[VALID[:2]], verbose=0).evals_result()["validation_0"]
    assert log["log_loss"] == pytest.approx(log["logloss"], abs=1e-6)
    assert model.best_iteration == np.argmin(log["logloss"]) > 1


def test_eval_metric_scores_hinge_on_margins():
    model = classifier(objective="binary:hinge", eval_metric=ax.eval_metric(AUC()))
    model.fit(*TRAIN[:2], eval_set=[TRAIN[:2], VALID[:2]], verbose=False)
    for index, rows in enumerate([TRAIN, VALID]):
        expected = rows.auc(model.predict(rows.X, output_margin=True))
        assert last(model, "auc_exact", index) == pytest.approx(expected, abs=5.01e-7)


@pytest.mark.parametrize("targets", ["classes", "columns"])
def test_eval_metric_takes_per_column(targets):
    rows, valid = boosters.rows(0, classes=3), boosters.rows(1, classes=3)
    if targets == "columns":
        rows, valid = (data._replace(y=np.eye(3)[data.y]) for data in (rows, valid))
    metric = ax.eval_metric(aucplug.PerColumn(AUC()))
    model = classifier(eval_metric=metric).fit(*rows[:2], eval_set=[valid[:2]], verbose=False)
    expected = roc_auc_score(valid.y, model.predict_proba(valid.X), multi_class="ovr")
    assert last(model, metric.__name__) == pytest.approx(expected, abs=5.01e-7)


def test_a_function_that_cannot_serve_an_estimator_points_to_the_callbacks():
    for metric in (GAUC(), [AUC(), aucplug.BucketedAUC()]):
        with pytest.raises(InputError, match="early_stopping"):
            ax.eval_metric(metric)
    model = classifier(eval_metric=ax.custom_metric(AUC()))
    with pytest.raises(InputError, match="early_stopping"):
        model.fit(*TRAIN[:2], eval_set=[VALID[:2]], sample_weight_eval_set=[VALID.weight])


def test_a_ranker_is_exact_through_the_callback_and_refuses_eval_metric():
    (rows, sizes), (valid, valid_sizes) = TRAIN.by_user(), VALID.by_user()
    options = {"group": sizes, "eval_set": [valid[:2]], "eval_group": [valid_sizes]}
    model = xgb.XGBRanker(**SETTINGS, callbacks=[ax.evaluation([GAUC(), AUC()])])
    scores = model.fit(*rows[:2], **options).predict(valid.X)
    assert last(model, "auc_grouped") == pytest.approx(valid.gauc(scores), abs=1e-12)
    assert last(model, "auc_exact") == pytest.approx(valid.auc(scores), abs=1e-12)
    with pytest.raises(InputError, match="once per query"):
        xgb.XGBRanker(**SETTINGS, eval_metric=ax.eval_metric(AUC())).fit(*rows[:2], **options)
