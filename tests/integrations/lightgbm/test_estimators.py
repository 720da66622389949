"""The scikit-learn estimators, on one machine and on Dask."""

import inspect
import pickle
import socket

import lightgbm as lgb
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

import aucplug
import aucplug_lightgbm as al
from aucplug import AUC, GAUC, InputError
from tests.integrations import boosters
from tests.integrations.boosters import TRAIN, VALID, best_round

pytestmark = pytest.mark.filterwarnings("ignore:.*eval_set.*deprecated", "ignore:Parameter n_jobs")

SETTINGS = {"n_estimators": 4, "verbose": -1, "n_jobs": 1, "min_child_samples": 5}
HAS_EVAL_Y = "eval_y" in inspect.signature(lgb.LGBMClassifier.fit).parameters


def classifier(**changes):
    return lgb.LGBMClassifier(**SETTINGS | changes)


def evaluated_on(*sets):
    if HAS_EVAL_Y:
        return {"eval_X": tuple(rows.X for rows in sets), "eval_y": tuple(rows.y for rows in sets)}
    return {"eval_set": [rows[:2] for rows in sets]}


def scores_of(model, rows):
    return model.predict_proba(rows.X)[:, 1]


def test_sets_of_equal_length_and_labels_keep_their_own_ids_and_weights():
    sets = {"b": VALID, "a": VALID.twin()}
    ids = {name: sets[name].user for name in ("a", "b")}
    model = classifier().fit(
        *TRAIN[:2],
        **evaluated_on(*sets.values()),
        eval_names=list(sets),
        eval_sample_weight=[VALID.weight, np.ones(240)],
        callbacks=[al.evaluation([GAUC(), AUC()], group_id=ids)],
    )
    scores, last = scores_of(model, VALID), model.best_score_
    assert last["b"]["auc_grouped"] == pytest.approx(VALID.gauc(scores, weighted=True), abs=1e-12)
    assert last["a"]["auc_grouped"] == pytest.approx(sets["a"].gauc(scores), abs=1e-12)
    assert last["b"]["auc_exact"] == pytest.approx(VALID.auc(scores, weighted=True), abs=1e-12)


@pytest.mark.parametrize("metric", [None, "None"])
def test_the_training_rows_may_be_any_of_the_sets(metric):
    stop = al.early_stopping(GAUC(), 3, group_id={"valid_0": VALID.user, "training": TRAIN.user})
    model = classifier(n_estimators=40, metric=metric)
    model.fit(*TRAIN[:2], eval_set=[VALID[:2], TRAIN[:2]], callbacks=[stop])
    curve = model.evals_result_["valid_0"]["auc_grouped"]
    assert (model.best_iteration_, len(curve)) == best_round(curve, 3)
    assert len(curve) < 40
    for name, rows in (("valid_0", VALID), ("training", TRAIN)):
        expected = rows.gauc(scores_of(model, rows))
        assert model.best_score_[name]["auc_grouped"] == pytest.approx(expected, abs=1e-12)


def test_an_unnamed_training_set_is_reported_with_the_built_in_metric_off():
    model = classifier(metric="None")
    model.fit(*TRAIN[:2], eval_set=[TRAIN[:2], VALID[:2]], callbacks=[al.evaluation(AUC())])
    assert set(model.evals_result_) == {"training", "valid_1"}


def test_a_fitted_model_pickles_and_clones_and_holds_no_ids():
    stop = al.early_stopping(GAUC(), 2, group_id=VALID.user)
    model = classifier().fit(*TRAIN[:2], **evaluated_on(VALID), callbacks=[stop])
    assert boosters.holds_ids(pickle.dumps(stop))
    assert not boosters.holds_ids(pickle.dumps(model))
    assert (scores_of(pickle.loads(pickle.dumps(model)), VALID) == scores_of(model, VALID)).all()
    again = clone(model).fit(*TRAIN[:2], **evaluated_on(VALID), callbacks=[stop])
    assert again.evals_result_ == model.evals_result_


def test_one_callback_serves_a_whole_search():
    options = evaluated_on(VALID) | {
        "callbacks": [al.early_stopping(GAUC(), 2, group_id=VALID.user)]
    }
    search = GridSearchCV(classifier(n_estimators=20), {"max_depth": [1, 3]}, cv=2)
    found = search.set_params(error_score="raise").fit(*TRAIN[:2], **options).best_estimator_
    assert found.evals_result_ == clone(found).fit(*TRAIN[:2], **options).evals_result_


@pytest.mark.parametrize(
    ("group_id", "message"),
    [
        (None, "group_id={set name: ids}"),
        ({"valid_0": VALID.user}, "The evaluation set is 'valid_1'"),
        ({"valid": VALID.user}, r"named \['valid_0', 'valid_1'\]"),
        (VALID.user, r"named \['valid_0', 'valid_1'\]"),
        ([VALID.user, VALID.user], "dict by set name"),
        ({"valid_0": TRAIN.user, "valid_1": VALID.user}, "240 and 400"),
    ],
)
def test_ids_that_do_not_name_their_sets_are_refused(group_id, message):
    with pytest.raises(InputError, match=message):
        callbacks = [al.evaluation(GAUC(), group_id=group_id)]
        classifier().fit(*TRAIN[:2], **evaluated_on(VALID, VALID.twin()), callbacks=callbacks)


def test_eval_metric_gets_weights_and_the_margins_of_a_custom_objective():
    model = classifier(objective=boosters.logistic_gradients).fit(
        *TRAIN[:2],
        **evaluated_on(VALID),
        eval_sample_weight=[VALID.weight],
        eval_metric=al.eval_metric([AUC(), aucplug.BucketedAUC()]),
    )
    expected = VALID.auc(model.predict(VALID.X, raw_score=True), weighted=True)
    for name in ("auc_exact", "auc_bucketed"):
        assert model.best_score_["valid_0"][name] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("function", [al.eval_metric(GAUC()), al.feval(AUC())])
def test_a_function_that_cannot_serve_an_estimator_points_to_the_callbacks(function):
    with pytest.raises(InputError, match="early_stopping"):
        classifier().fit(*TRAIN[:2], **evaluated_on(VALID), eval_metric=function)


def test_a_ranker_is_grouped_by_eval_group():
    (rows, sizes), (valid, valid_sizes) = TRAIN.by_user(), VALID.by_user()
    for options in (
        {"eval_metric": al.eval_metric(GAUC())},
        {"callbacks": [al.evaluation(GAUC())]},
    ):
        model = lgb.LGBMRanker(**SETTINGS).fit(
            *rows[:2], group=sizes, **evaluated_on(valid), eval_group=[valid_sizes], **options
        )
        expected = valid.gauc(model.predict(valid.X))
        assert model.best_score_["valid_0"]["auc_grouped"] == pytest.approx(expected, abs=1e-12)


def test_eval_set_is_encoded_and_eval_y_is_not():
    def fit(metric, **sets):
        model = classifier().fit(TRAIN.X, TRAIN.y + 1, **sets, eval_metric=al.eval_metric(metric))
        expected = VALID.auc(scores_of(model, VALID))
        assert model.best_score_["valid_0"][metric.name] == pytest.approx(expected, abs=1e-12)

    fit(AUC(), eval_set=[(VALID.X, VALID.y + 1)])
    with pytest.raises(InputError, match="pos_label=2"):
        fit(AUC(pos_label=2), eval_set=[(VALID.X, VALID.y + 1)])
    if HAS_EVAL_Y:
        fit(AUC(pos_label=2), eval_X=VALID.X, eval_y=VALID.y + 1)
        with pytest.raises(InputError, match="pos_label"):
            fit(AUC(), eval_X=VALID.X, eval_y=VALID.y + 1)


def test_several_classes_go_through_per_column():
    rows, valid = boosters.rows(0, classes=3), boosters.rows(1, classes=3)
    rows, valid = (data._replace(y=data.y * 2 + 5) for data in (rows, valid))
    metric = aucplug.PerColumn(AUC(), classes=[5, 7, 9] if HAS_EVAL_Y else None)
    model = classifier().fit(*rows[:2], **evaluated_on(valid), eval_metric=al.eval_metric(metric))
    expected = roc_auc_score(valid.y, model.predict_proba(valid.X), multi_class="ovr")
    assert model.best_score_["valid_0"][metric.name] == pytest.approx(expected, abs=1e-12)


def test_training_on_dask_is_refused_but_a_plain_fit_in_a_dask_task_is_not():
    import dask.array as da
    from distributed import Client, LocalCluster

    # With one machine LightGBM opens no port; with more it would listen on every interface.
    cluster = LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client, socket.create_server(("127.0.0.1", 0)) as reserved:
        machines = f"127.0.0.1:{reserved.getsockname()[1]}"
        X, y, valid_X, valid_y = (da.from_array(column) for column in (*TRAIN[:2], *VALID[:2]))
        for options in (
            {"eval_metric": al.eval_metric(AUC())},
            {"callbacks": [al.early_stopping(AUC(), 2)]},
        ):
            model = lgb.DaskLGBMClassifier(n_estimators=2, machines=machines, verbose=-1)
            with pytest.raises(InputError, match=r"aucplug_dask\.evaluate"):
                model.fit(X, y, eval_set=[(valid_X, valid_y)], **options)
            plain = client.submit(classifier().fit, *TRAIN[:2], **evaluated_on(VALID), **options)
            assert "auc_exact" in plain.result().evals_result_["valid_0"]
