"""`xgboost.train` and `xgboost.cv`."""

import pickle
import weakref

import numpy as np
import optuna
import pytest
import xgboost as xgb
from optuna_integration import XGBoostPruningCallback
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold

import aucplug
import aucplug_xgboost as ax
from aucplug import AUC, GAUC, InputError, UndefinedMetricError
from tests.integrations import boosters
from tests.integrations.boosters import TRAIN, VALID, best_round

PARAMS = {"objective": "binary:logistic", "nthread": 1, "eta": 0.1, "max_depth": 3}


def matrix(data, kind=xgb.DMatrix, **options):
    return ax.with_groups(kind(data.X, data.y, **options), data.user)


def train(sets, params=PARAMS, rounds=4, dtrain=None, **options):
    log = {}
    booster = xgb.train(
        params,
        matrix(TRAIN) if dtrain is None else dtrain,
        rounds,
        evals=[(data, name) for name, data in sets.items()],
        evals_result=log,
        verbose_eval=False,
        **options,
    )
    return booster, log


class Way:
    """One of the two ways to hand metrics to XGBoost, and how exact its values are."""

    def __init__(self, is_callback):
        self.is_callback = is_callback

    def __call__(self, metric):
        if self.is_callback:
            return {"callbacks": [ax.evaluation(metric)]}
        return {"custom_metric": ax.custom_metric(metric)}

    def gives(self, value):
        return pytest.approx(value, abs=1e-12 if self.is_callback else 5.01e-7)


@pytest.fixture(params=[False, True], ids=["custom_metric", "callback"])
def using(request):
    return Way(request.param)


@pytest.mark.parametrize(("weighted", "kind"), [(False, xgb.DMatrix), (True, xgb.QuantileDMatrix)])
def test_every_round_of_every_set_is_exact(using, weighted, kind):
    data, sets = {"train": TRAIN, "valid": VALID, "twin": VALID.twin()}, {}
    for name, rows in data.items():
        options = {"weight": rows.weight, "ref": sets.get("train")} if weighted else {}
        sets[name] = matrix(rows, kind, **options)
        assert isinstance(sets[name], kind)
    params = PARAMS | {"eval_metric": "auc"}
    booster, log = train(sets, params, dtrain=sets["train"], **using([AUC(), GAUC()]))
    for name, rows in data.items():
        scores = [booster[:count].inplace_predict(rows.X) for count in range(1, 5)]
        assert log[name]["auc_exact"] == using.gives([rows.auc(s, weighted) for s in scores])
        assert log[name]["auc_grouped"] == using.gives([rows.gauc(s, weighted) for s in scores])
        assert log[name]["auc"] == pytest.approx(log[name]["auc_exact"], abs=1e-6)
    assert log["valid"]["auc_grouped"] != log["twin"]["auc_grouped"]


def test_a_custom_objective_is_scored_on_margins(using):
    booster, log = train(
        {"valid": matrix(VALID)},
        obj=lambda margins, data: boosters.logistic_gradients(data.get_label(), margins),
        **using(GAUC()),
    )
    margins = booster.inplace_predict(VALID.X, predict_type="margin")
    assert log["valid"]["auc_grouped"][-1] == using.gives(VALID.gauc(margins))


def test_hinge_is_scored_on_margins_and_not_on_its_hard_labels(using):
    params = PARAMS | {"objective": "binary:hinge"}
    booster, log = train({"valid": matrix(VALID)}, params, 9, **using(AUC()))
    margins = booster.inplace_predict(VALID.X, predict_type="margin")
    assert log["valid"]["auc_exact"][-1] == using.gives(VALID.auc(margins))
    assert VALID.auc(margins) > VALID.auc(booster.inplace_predict(VALID.X)) + 0.02


def test_the_hard_labels_of_two_class_softmax_are_refused(using):
    params = PARAMS | {"objective": "multi:softmax", "num_class": 2}
    with pytest.raises(InputError, match="multi:softprob"):
        train({"valid": matrix(VALID)}, params, **using(AUC()))


def test_optunas_pruner_finds_the_metric_though_it_is_listed_first():
    def objective(trial):
        pruner = XGBoostPruningCallback(trial, "valid-auc_grouped")
        train({"valid": matrix(VALID)}, callbacks=[pruner, ax.early_stopping(GAUC(), 9)])

    study = optuna.create_study(direction="maximize", pruner=optuna.pruners.ThresholdPruner(0.99))
    study.optimize(objective, n_trials=1)
    assert study.trials[0].state == optuna.trial.TrialState.PRUNED


@pytest.mark.parametrize("objective", ["binary:logitraw", "binary:logistic"])
@pytest.mark.parametrize(("from_logits", "offset"), [(False, 0.0), (True, 30.0)])
def test_a_loss_gets_its_scale_even_where_float32_saturates(using, objective, from_logits, offset):
    valid = matrix(VALID, base_margin=offset * (np.arange(240) < 5))
    metric = aucplug.LogLoss(from_logits)
    booster, log = train({"valid": valid}, PARAMS | {"objective": objective}, **using(metric))
    margins = booster.predict(valid, output_margin=True).astype(float)
    expected = np.logaddexp(0, np.where(VALID.y, -margins, margins)).mean()
    assert log["valid"][metric.name][-1] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("metric", "maximize"), [(AUC(), False), (aucplug.LogLoss(), True)])
def test_a_maximize_that_contradicts_the_metric_is_refused(using, metric, maximize):
    options = {"early_stopping_rounds": 2, **using(metric)}
    with pytest.raises(InputError, match="leave maximize out"):
        xgb.cv(PARAMS, matrix(TRAIN), maximize=maximize, **options)
    assert train({"valid": matrix(VALID)}, maximize=not maximize, **options)[0].best_iteration


def test_xgboosts_stopper_may_follow_a_built_in_beside_any_metric(using):
    stop = xgb.callback.EarlyStopping(rounds=2, metric_name="logloss")
    options = using(aucplug.CalibrationRatio())
    options["callbacks"] = [*options.get("callbacks", []), stop]
    booster, log = train({"valid": matrix(VALID)}, **options)
    assert booster.best_score == min(log["valid"]["logloss"])


def test_a_set_of_tasks_scores_each_target(using):
    rows, valid = (d._replace(y=np.column_stack([d.y, d.X[:, 2] > d.y])) for d in (TRAIN, VALID))
    metrics = aucplug.MetricSet([AUC(), aucplug.LogLoss()], tasks=["click", "add to cart"])
    booster, log = train({"valid": matrix(valid)}, dtrain=matrix(rows), **using(metrics))
    labels, scores = valid.y[:, 1], booster.inplace_predict(valid.X)[:, 1].astype(float)
    assert log["valid"]["auc_add_to_cart/auc_exact"][-1] == using.gives(
        roc_auc_score(labels, scores)
    )
    assert log["valid"]["add_to_cart/log_loss"][-1] == using.gives(log_loss(labels, scores))


def test_bad_sets_raise_at_the_first_round(using):
    with pytest.raises(InputError, match="with_groups"):
        train({"valid": xgb.DMatrix(*VALID[:2])}, **using(GAUC()))
    with pytest.raises(InputError, match="non-binary"):
        train({"valid": matrix(VALID._replace(y=VALID.y / 2))}, **using(AUC()))
    with pytest.raises(InputError, match="scores rise with the largest label, 1,"):
        train({"valid": matrix(VALID)}, **using(GAUC(pos_label=0)))
    with pytest.raises(UndefinedMetricError, match="no group has both classes"):
        train({"valid": matrix(VALID._replace(user=np.arange(240)))}, **using(GAUC()))


def test_with_groups_checks_ids_and_keeps_no_matrix_alive():
    with pytest.raises(InputError, match="239 and 240"):
        ax.with_groups(xgb.DMatrix(*VALID[:2]), VALID.user[1:])
    valid, metric = matrix(VALID), ax.custom_metric(GAUC())
    metric(VALID.X[:, 0], valid)
    alive = weakref.ref(valid)
    del valid
    assert alive() is None


def test_a_set_is_bound_once_and_again_when_it_changes(monkeypatch):
    binds, valid = boosters.count_binds(monkeypatch), matrix(VALID)
    metric = ax.custom_metric(GAUC())
    booster, _ = train({"valid": valid}, custom_metric=metric)
    assert len(binds) == 1
    scores, rows = booster.predict(valid), VALID._replace(y=1 - VALID.y)
    valid.set_label(rows.y)
    assert metric(scores, valid)[0][1] == pytest.approx(rows.gauc(scores))
    valid.set_weight(rows.weight)
    assert metric(scores, valid)[0][1] == pytest.approx(rows.gauc(scores, weighted=True))
    ax.with_groups(valid, rows.twin().user)
    assert metric(scores, valid)[0][1] == pytest.approx(rows.twin().gauc(scores, weighted=True))
    assert not boosters.holds_ids(pickle.dumps((booster, metric)))


@pytest.mark.parametrize("nested", [False, True])
def test_ids_and_weights_follow_their_rows_into_folds(using, nested, monkeypatch):
    whole, rows = matrix(TRAIN, weight=TRAIN.weight), TRAIN
    if nested:
        picked = np.random.default_rng(0).permutation(400)[:300]
        whole, rows = whole.slice(picked.tolist()), TRAIN.take(picked)
    splits = KFold(3, shuffle=True, random_state=0).split(rows.X)
    folds = [(inside, outside[::-1].copy()) for inside, outside in splits]
    binds = boosters.count_binds(monkeypatch)
    result = xgb.cv(PARAMS, whole, 3, folds=folds, as_pandas=False, **using(GAUC()))
    assert len(binds) == 6
    values = []
    for inside, outside in ((rows.take(a), rows.take(b)) for a, b in folds):
        model = xgb.train(PARAMS, xgb.DMatrix(*inside[:2], weight=inside.weight), 3)
        values.append(outside.gauc(model.inplace_predict(outside.X), weighted=True))
    assert result["test-auc_grouped-mean"][-1] == using.gives(np.mean(values))


def test_a_ranking_set_is_grouped_by_its_queries_unless_it_has_ids(using):
    (rows, sizes), (valid, valid_sizes) = TRAIN.by_user(), VALID.by_user()
    query_weight = np.arange(1.0, len(valid_sizes) + 1)
    sets = {
        "queries": xgb.DMatrix(*valid[:2], group=valid_sizes),
        "weighted": xgb.DMatrix(*valid[:2], group=valid_sizes, weight=query_weight),
        "ids": matrix(valid.twin(), group=valid_sizes),
    }
    params = PARAMS | {"objective": "rank:pairwise"}
    ranked = xgb.DMatrix(*rows[:2], group=sizes)
    booster, log = train(sets, params, dtrain=ranked, **using(GAUC()))
    scores = booster.inplace_predict(valid.X)
    weighted = valid._replace(weight=np.repeat(query_weight, valid_sizes))
    assert log["queries"]["auc_grouped"][-1] == using.gives(valid.gauc(scores))
    assert log["weighted"]["auc_grouped"][-1] == using.gives(weighted.gauc(scores, weighted=True))
    assert log["ids"]["auc_grouped"][-1] == using.gives(valid.twin().gauc(scores))

    by_query = xgb.cv(params, ranked, 2, as_pandas=False, **using(GAUC()))
    by_id = xgb.cv(params, matrix(rows, group=sizes), 2, as_pandas=False, **using(GAUC()))
    assert by_query["test-auc_grouped-mean"] == using.gives(by_id["test-auc_grouped-mean"])


def test_several_classes_go_through_per_column(using):
    rows, valid = boosters.rows(0, classes=3), boosters.rows(1, classes=3)
    params, sets = PARAMS | {"objective": "multi:softprob", "num_class": 3}, {"v": matrix(valid)}
    metrics = [aucplug.PerColumn(AUC()), aucplug.PerColumn(GAUC())]
    booster, log = train(sets, params, 3, matrix(rows), **using(metrics))
    _, plain, grouped = log["v"].values()
    scores = booster.inplace_predict(valid.X)
    each = [valid._replace(y=valid.y == k).gauc(scores[:, k]) for k in range(3)]
    assert plain[-1] == using.gives(roc_auc_score(valid.y, scores, multi_class="ovr"))
    assert grouped[-1] == using.gives(np.mean(each))
    with pytest.raises(InputError, match="multi:softprob"):
        train(sets, params | {"objective": "multi:softmax"}, 3, matrix(rows), **using(metrics))


def test_several_targets_go_through_per_column(using):
    rows, valid = (d._replace(y=np.column_stack([d.y, d.X[:, 2] > d.y])) for d in (TRAIN, VALID))
    metric = aucplug.PerColumn(AUC())
    booster, log = train({"valid": matrix(valid)}, dtrain=matrix(rows), **using(metric))
    curve = list(log["valid"].values())[-1]
    assert curve[-1] == using.gives(valid.auc(booster.inplace_predict(valid.X)))


@pytest.fixture(scope="module")
def curve():
    """The validation set's GAUC over a run that does not stop."""
    _, log = train({"valid": matrix(VALID)}, rounds=40, callbacks=[ax.evaluation(GAUC())])
    return log["valid"]["auc_grouped"]


@pytest.mark.parametrize(("patience", "min_rounds"), [(1, 1), (5, 1), (3, 25), (99, 1), (2, 40)])
def test_early_stopping_follows_our_first_metric(curve, patience, min_rounds):
    stop = ax.early_stopping([GAUC(), AUC()], patience, min_rounds=min_rounds)
    best, end = best_round(curve, patience, min_rounds)
    for _ in range(2):  # one callback serves any number of runs
        booster, log = train({"valid": matrix(VALID)}, rounds=40, callbacks=[stop])
        assert (booster.best_iteration + 1, booster.num_boosted_rounds()) == (best, end)
        assert log["valid"]["auc_grouped"] == curve[:end]
        expected = VALID.gauc(booster[:best].inplace_predict(VALID.X))
        assert booster.best_score == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("stop_on", "decider"), [(None, "flipped"), ("plain", "plain")])
def test_the_last_or_the_named_validation_set_decides(stop_on, decider):
    own, stop = matrix(TRAIN), ax.early_stopping(AUC(), 4, stop_on=stop_on)
    sets = {"plain": matrix(VALID), "flipped": matrix(VALID._replace(y=1 - VALID.y)), "own": own}
    booster, log = train(sets, rounds=40, dtrain=own, callbacks=[stop])
    rounds = {name: best_round(log[name]["auc_exact"], 4)[0] for name in log}
    assert booster.best_iteration + 1 == rounds.pop(decider) not in rounds.values()


def test_a_continued_run_counts_min_rounds_from_its_own_start():
    sets, stop = {"valid": matrix(VALID)}, ax.early_stopping(GAUC(), 2, min_rounds=3)
    start, _ = train(sets, rounds=5, callbacks=[stop])
    booster, log = train(sets, rounds=30, callbacks=[stop], xgb_model=start)
    assert booster.best_iteration + 1 == 5 + best_round(log["valid"]["auc_grouped"], 2, 3)[0]


def test_early_stopping_in_cv():
    options = {"num_boost_round": 40, "as_pandas": False}
    whole = xgb.cv(PARAMS, matrix(TRAIN), callbacks=[ax.evaluation(GAUC())], **options)
    stop = ax.early_stopping(GAUC(), 2, min_rounds=4)
    best, end = best_round(whole["test-auc_grouped-mean"], 2, 4)
    assert end < 40
    result = xgb.cv(PARAMS, matrix(TRAIN), callbacks=[stop], **options)
    assert result == {key: values[:best] for key, values in whole.items()}


def test_callbacks_and_custom_metric_together_log_each_metric_once():
    callbacks = [ax.evaluation([AUC(), GAUC()]), ax.early_stopping(GAUC(), 9)]
    _, log = train(
        {"valid": matrix(VALID)}, callbacks=callbacks, custom_metric=ax.custom_metric(AUC())
    )
    assert {name: len(values) for name, values in log["valid"].items()} == dict.fromkeys(
        ["logloss", "auc_exact", "auc_grouped"], 4
    )


def test_a_checkpoint_holds_nothing_of_ours(tmp_path):
    checkpoint = xgb.callback.TrainingCheckPoint(tmp_path, as_pickle=True, interval=1)
    train({"valid": matrix(VALID)}, callbacks=[checkpoint, ax.early_stopping(GAUC(), 9)])
    saved = [path.read_bytes() for path in tmp_path.iterdir()]
    assert saved
    assert not any(b"aucplug" in content for content in saved)


def test_early_stopping_refuses_what_it_cannot_honour():
    stop, valid = ax.early_stopping(AUC(), 3), matrix(VALID)
    with pytest.raises(InputError, match="also choosing the best round"):
        train({"valid": valid}, callbacks=[stop], early_stopping_rounds=5)
    with pytest.raises(InputError, match="needs a validation set"):
        train({"own": valid}, dtrain=valid, callbacks=[stop])
    with pytest.raises(InputError, match=r"\['valid'\]"):
        train({"valid": valid}, callbacks=[ax.early_stopping(AUC(), 3, stop_on="test")])
    for params in ({"booster": "gblinear"}, {"booster": "dart", "rate_drop": 0.1}):
        with pytest.raises(InputError, match="rewrite earlier rounds"):
            train({"valid": valid}, params, callbacks=[stop])
    with pytest.raises(InputError, match="its own name"):
        xgb.train(PARAMS, valid, evals=[(valid, "v"), (valid, "v")], callbacks=[stop])
