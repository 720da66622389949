"""Direction, scale, grades and users' own metrics, by every way into LightGBM and XGBoost."""

import pickle
import pickletools
from types import SimpleNamespace

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from scipy.special import expit, softmax
from scipy.stats import somersd
from sklearn.metrics import log_loss, ndcg_score, roc_auc_score

import aucplug
import aucplug_catboost
import aucplug_lightgbm as al
import aucplug_sklearn
import aucplug_xgboost as ax
from aucplug import AUC, GAUC, NDCG, CalibrationRatio, InputError, LogLoss, MetricSet, PerColumn
from aucplug.views.groups import Layout
from tests.integrations import boosters
from tests.integrations.boosters import TRAIN, VALID, Brier, best_round

pytestmark = pytest.mark.filterwarnings("ignore:.*eval_set.*deprecated")

PATIENCE = 4
XGBOOST_OBJECTIVES = {
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
    "regression": "reg:squarederror",
    "poisson": "count:poisson",
    "lambdarank": "rank:ndcg",
}


def own_objective(labels, margins):
    if margins.ndim == 1:
        return boosters.logistic_gradients(labels, margins)
    chances = softmax(margins, axis=1)
    return chances - np.eye(3)[labels.astype(int)], 2 * chances * (1 - chances)


def in_lightgbm(way, metric, objective, train, valid, rounds, stop):
    params = {"objective": objective, "verbose": -1, "num_threads": 1, "min_data_in_leaf": 5}
    params |= {"num_class": 3} if np.ptp(train.y) == 2 else {}
    if objective == "own":
        params["objective"] = lambda margins, data: own_objective(data.get_label(), margins)
    log, sets = {}, [lgb.Dataset(*rows[:2]) for rows in (train, valid)]
    callbacks, feval = [lgb.record_evaluation(log)], None
    if way == "callback":
        callbacks += [al.early_stopping(metric, PATIENCE) if stop else al.evaluation(metric)]
    else:
        callbacks += [lgb.early_stopping(PATIENCE, verbose=False)] * stop
        feval = al.feval(metric)
    al.with_groups(sets[1], valid.user)
    model = lgb.train(params, sets[0], rounds, sets[1:], feval=feval, callbacks=callbacks)
    margins = model.predict(valid.X, raw_score=True)
    return SimpleNamespace(log=log["valid_0"], best=model.best_iteration, margins=margins)


def in_xgboost(way, metric, objective, train, valid, rounds, stop):
    params = {"objective": XGBOOST_OBJECTIVES.get(objective), "nthread": 1, "max_depth": 3}
    params |= {"num_class": 3, "objective": "multi:softprob"} if np.ptp(train.y) == 2 else {}
    log, options = {}, {"verbose_eval": False}
    if objective == "own":
        options["obj"] = lambda margins, data: own_objective(data.get_label(), margins)
    if way == "callback":
        callback = ax.early_stopping(metric, PATIENCE) if stop else ax.evaluation(metric)
        options["callbacks"] = [callback]
    else:
        options["custom_metric"] = ax.custom_metric(metric)
        options["early_stopping_rounds"] = PATIENCE * stop
    evals = [(ax.with_groups(xgb.DMatrix(*valid[:2]), valid.user), "valid")]
    model = xgb.train(
        params, xgb.DMatrix(*train[:2]), rounds, evals=evals, evals_result=log, **options
    )
    best = model.best_iteration + 1 if stop else rounds
    margins = model[:best].inplace_predict(valid.X, predict_type="margin").astype(float)
    return SimpleNamespace(log=log["valid"], best=best, margins=margins)


@pytest.fixture(params=["callback", "function"])
def way(request):
    return request.param


@pytest.fixture(params=[in_lightgbm, in_xgboost])
def run(request, way):
    def run(metric, objective="binary", train=TRAIN, valid=VALID, rounds=4, stop=False):
        return request.param(way, metric, objective, train, valid, rounds, stop)

    return run


def near(value):
    return pytest.approx(value, abs=1e-6)


def last(result, count):
    return [curve[-1] for curve in result.log.values()][-count:]


class PredictionError(Brier):
    """A loss with a name that XGBoost would maximise."""


class Logloss(Brier):
    """A loss with the name of XGBoost's default."""


@pytest.mark.parametrize(
    "metric", [LogLoss(), LogLoss(from_logits=True), PredictionError(), Logloss()], ids=repr
)
def test_a_loss_stops_downward(run, metric):
    result = run(metric, rounds=60, stop=True)
    _, curve = result.log.values()
    assert 1 < result.best == best_round(-np.array(curve), PATIENCE)[0] < 56
    chances = expit(result.margins)
    squared = np.mean((chances - VALID.y) ** 2)
    expected = squared if isinstance(metric, Brier) else log_loss(VALID.y, chances)
    assert curve[result.best - 1] == near(expected)


def test_a_metric_without_direction_is_reported_and_decides_nothing(run, way):
    listed = [AUC(), CalibrationRatio()][:: 1 if way == "callback" else -1]
    result = run(listed, rounds=60, stop=True)
    assert result.best == best_round(result.log["auc_exact"], PATIENCE)[0]
    ratio = expit(result.margins).sum() / VALID.y.sum()
    assert result.log["calibration_ratio"][result.best - 1] == near(ratio)


def test_nothing_stops_on_a_metric_without_direction_alone():
    for host in (al, ax):
        with pytest.raises(InputError, match="neither high nor low"):
            host.early_stopping([CalibrationRatio(), AUC()], 3)
    for train in (in_xgboost, in_lightgbm):  # under its own objective, LightGBM has no loss
        with pytest.raises(InputError, match="neither high nor low"):
            train("function", CalibrationRatio(from_logits=True), "own", TRAIN, VALID, 3, True)


@pytest.mark.parametrize("together", [list, MetricSet])
def test_several_metrics_share_one_arrangement(run, together, monkeypatch):
    made, make = [], Layout.of
    monkeypatch.setattr(Layout, "of", lambda batch: made.append(1) or make(batch))
    result = run(together([GAUC(), LogLoss(), NDCG(5), aucplug.MRR(), AUC()]))
    assert len(made) == 1
    gauc, loss, *_, auc = last(result, 5)
    scores = expit(result.margins)
    assert [gauc, loss, auc] == near(
        [VALID.gauc(scores), log_loss(VALID.y, scores), VALID.auc(scores)]
    )


def test_a_list_takes_one_scale(run):
    with pytest.raises(InputError, match="from_logits on all or none"):
        run([LogLoss(from_logits=True), LogLoss()])
    result = run([AUC(), LogLoss(from_logits=True)])
    loss = log_loss(VALID.y, expit(result.margins))
    assert last(result, 2) == near([VALID.auc(result.margins), loss])


def test_a_custom_objectives_margins_are_logits_only_on_the_users_word(run):
    with pytest.raises(InputError, match=r"gives margins.*from_logits=True"):
        run(LogLoss(), "own")
    result = run(LogLoss(from_logits=True), "own")
    assert last(result, 1) == near([log_loss(VALID.y, expit(result.margins))])


@pytest.mark.parametrize("from_logits", [False, True])
def test_a_regressor_gives_no_probabilities_even_between_0_and_1(run, from_logits):
    with pytest.raises(InputError, match="gives neither"):
        run(LogLoss(from_logits), "regression")


@pytest.mark.parametrize(
    ("objective", "from_logits"), [("multiclass", False), ("multiclass", True), ("own", True)]
)
def test_classes_are_ranked_by_probability(run, objective, from_logits):
    train, valid = boosters.rows(0, classes=3), boosters.rows(1, classes=3)
    metrics = [PerColumn(inner, from_logits=from_logits) for inner in (AUC(), LogLoss())]
    result = run(metrics, objective, train, valid)
    chances = softmax(result.margins, axis=1)
    auc = roc_auc_score(valid.y, chances, multi_class="ovr")
    loss = np.mean([log_loss(valid.y == k, chances[:, k]) for k in range(3)])
    assert last(result, 2) == near([auc, loss])
    assert abs(roc_auc_score(np.eye(3)[valid.y], result.margins) - auc) > 1e-3


def test_classes_in_another_order_than_the_columns_are_refused(run):
    rows = boosters.rows(0, classes=3)
    with pytest.raises(InputError, match=r"pass classes=\[0, 1, 2\]"):
        run(PerColumn(AUC(), classes=[2, 0, 1]), "multiclass", rows, rows)
    result = run(PerColumn(AUC(), classes=[0, 1, 2]), "multiclass", rows, rows)
    chances = softmax(result.margins, axis=1)
    assert last(result, 1) == near([roc_auc_score(rows.y, chances, multi_class="ovr")])


def test_a_refusal_names_the_metric_as_it_was_given(run):
    with pytest.raises(InputError, match=r"^LogLoss\(\) needs probabilities"):
        run(LogLoss(), "regression")


def test_raw_class_margins_are_refused(run):
    rows = boosters.rows(0, classes=3)
    with pytest.raises(InputError, match="give PerColumn from_logits=True"):
        run(PerColumn(AUC()), "own", rows, rows)


@pytest.mark.parametrize("objective", ["regression", "poisson"])
def test_a_regressor_stops_on_xauc(run, objective):
    train, valid = (boosters.rows(seed, classes=20) for seed in (0, 1))
    result = run(aucplug.XAUC(), objective, train, valid, rounds=40, stop=True)
    *_, curve = result.log.values()
    assert result.best == best_round(curve, PATIENCE)[0]
    assert curve[result.best - 1] == near((somersd(valid.y, result.margins).statistic + 1) / 2)


def queries():
    """Grades 0 to 4, and offsets that break the ties which the hosts settle by position."""
    rows, sizes = boosters.rows(0, 600, classes=5).by_user()
    return rows, sizes, np.random.default_rng(0).normal(0, 0.01, 600)


def test_lambdarank_agrees_with_lightgbms_ndcg():
    rows, sizes, offsets = queries()
    data = lgb.Dataset(*rows[:2], group=sizes, init_score=offsets)
    params = {"objective": "lambdarank", "eval_at": 5, "verbose": -1, "num_threads": 1}
    metrics, log = [NDCG(5, gain="exponential"), NDCG(5)], {}
    callbacks = [al.evaluation(metrics), lgb.record_evaluation(log)]
    scores = lgb.train(params, data, 4, [data], callbacks=callbacks).predict(rows.X) + offsets
    theirs, ours, linear = log["training"].values()
    assert ours == near(theirs)
    own = [rows.user == user for user in np.unique(rows.user)]
    assert linear[-1] == near(np.mean([ndcg_score([rows.y[r]], [scores[r]], k=5) for r in own]))


@pytest.mark.parametrize("gain", ["exponential", "linear"])
def test_rank_ndcg_agrees_with_xgboosts_ndcg(gain):
    rows, sizes, offsets = queries()
    data = xgb.DMatrix(*rows[:2], group=sizes, base_margin=offsets)
    params = {"objective": "rank:ndcg", "eval_metric": "ndcg@5", "ndcg_exp_gain": gain != "linear"}
    callbacks, log = [ax.evaluation(NDCG(5, gain=gain))], {}
    xgb.train(params, data, 4, evals=[(data, "own")], evals_result=log, callbacks=callbacks)
    theirs, ours = log["own"].values()
    assert ours == near(theirs)


def test_new_pickles_name_only_public_paths():
    metrics = [GAUC(), LogLoss()]
    objects = [
        al.early_stopping(metrics, 2),
        al.feval(MetricSet(metrics)),
        al.eval_metric(AUC()),
        ax.early_stopping(metrics, 2),
        ax.custom_metric(metrics),
        ax.eval_metric(AUC()),
        aucplug_catboost.eval_metric(LogLoss(), loss_function="Logloss"),
        aucplug_sklearn.scorer(metrics, index="user"),
    ]
    stored = pickle.dumps(objects, protocol=3)  # which writes each module beside its name
    named = {value.split()[0] for op, value, _ in pickletools.genops(stored) if op.name == "GLOBAL"}
    assert {name for name in named if name.startswith("aucplug") and "." in name} == {
        "aucplug.boosting"
    }
    assert len(pickle.loads(stored)) == len(objects)
