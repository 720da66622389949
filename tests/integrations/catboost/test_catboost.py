"""The evaluation metric inside real CatBoost training, against scikit-learn's values."""

import pickle

import catboost
import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostError, CatBoostRanker, CatBoostRegressor, Pool
from scipy.stats import somersd
from sklearn.base import clone
from sklearn.metrics import average_precision_score, brier_score_loss, log_loss, roc_auc_score

from aucplug import (
    AUC,
    GAUC,
    XAUC,
    AveragePrecision,
    BucketedAUC,
    CalibrationRatio,
    InputError,
    LogLoss,
    MetricSet,
    PerColumn,
)
from aucplug_catboost import eval_metric
from tests import oracle
from tests.integrations.boosters import Brier

# CatBoost warns when it fails to compile a custom metric with Numba.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

QUICK = {"iterations": 4, "depth": 4, "thread_count": 2, "allow_writing_files": False}


def sample(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, 4))
    return X, (X[:, 0] + rng.standard_normal(rows) > 0.7).astype(int), rng.integers(4, size=rows)


(X, y, w), (Xv, yv, wv) = sample(600, 0), sample(500, 1)


def model_with(metric, kind=CatBoostClassifier, **params):
    return kind(**QUICK | {"use_best_model": False} | params, eval_metric=metric, verbose=0)


def close(value):
    return pytest.approx(value, abs=1e-12)


@pytest.mark.parametrize(
    ("metric", "reference"),
    [
        (AUC(), roc_auc_score),
        (BucketedAUC(), roc_auc_score),
        (AUC(max_fpr=0.3), lambda *rows, **more: roc_auc_score(*rows, **more, max_fpr=0.3)),
        (AveragePrecision(), average_precision_score),
    ],
)
@pytest.mark.parametrize("weights", [None, wv])
def test_every_round_has_the_right_value_under_the_metrics_name(metric, reference, weights, capfd):
    model = model_with(eval_metric(metric)).fit(X, y, eval_set=Pool(Xv, yv, weight=weights))
    rounds = model.staged_predict(Xv, "RawFormulaVal")
    expected = [reference(yv, scores, sample_weight=weights) for scores in rounds]
    assert model.evals_result_["validation"][metric.name] == close(expected)
    assert capfd.readouterr() == ("", "")


def test_large_sets_are_scored_whole_and_apart():
    sets = {name: sample(120_000, seed)[:2] for seed, name in enumerate(["learn", "0", "1"])}
    for features, labels in sets.values():
        order = labels.argsort()  # so that a block would hold one class
        features[:], labels[:] = features[order], labels[order]
    model = model_with(eval_metric(AUC()), iterations=2)
    model.fit(*sets["learn"], eval_set=[sets["0"], sets["1"]])
    for name, (features, labels) in sets.items():
        logged = model.evals_result_[name if name == "learn" else f"validation_{name}"]
        exact = roc_auc_score(labels, model.predict(features, "RawFormulaVal"))
        assert logged["auc_exact"][-1] == close(exact)


def test_early_stopping_keeps_the_highest_round():
    model = model_with(eval_metric(AUC()), iterations=300, learning_rate=0.3, use_best_model=True)
    model.fit(X, y, eval_set=(Xv, yv), early_stopping_rounds=5)
    history = model.evals_result_["validation"]["auc_exact"]
    assert 0 < model.best_iteration_ == np.argmax(history) == len(history) - 6
    assert roc_auc_score(yv, model.predict_proba(Xv)[:, 1]) == close(max(history))


@pytest.mark.parametrize(
    ("names", "params"),
    [
        ([-1, 1], {}),
        ([1, 2], {}),
        (["no", "yes"], {}),
        (["skip", "click"], {"class_names": ["skip", "click"]}),
    ],
)
def test_the_last_class_is_the_positive_one(names, params):
    names, metric = np.array(names), AveragePrecision()  # which, unlike AUC, tells the two apart
    model = model_with(eval_metric(metric), **params).fit(X, names[y], eval_set=(Xv, names[yv]))
    expected = average_precision_score(yv, model.predict_proba(Xv)[:, 1])
    assert model.evals_result_["validation"][metric.name][-1] == close(expected)


def test_class_weights_multiply_the_rows_weights():
    metric = AveragePrecision()
    model = model_with(eval_metric(metric), class_weights=[1, 4])
    scores = model.fit(X, y, eval_set=Pool(Xv, yv, weight=wv)).predict_proba(Xv)[:, 1]
    expected = average_precision_score(yv, scores, sample_weight=wv * (1 + 3 * yv))
    assert model.evals_result_["validation"][metric.name][-1] == close(expected)


@pytest.mark.parametrize("kind", [CatBoostRegressor, CatBoostRanker])
def test_regressors_and_rankers_with_binary_labels(kind):
    train, valid = (Pool(a, b, group_id=np.arange(len(b)) // 10) for a, b in [(X, y), (Xv, yv)])
    model = model_with(eval_metric(AUC()), kind).fit(train, eval_set=valid)
    expected = roc_auc_score(yv, model.predict(Xv))
    assert model.evals_result_["validation"]["auc_exact"][-1] == close(expected)


@pytest.mark.parametrize(
    "loss", ["MultiClass", "MultiClassOneVsAll", "MultiLogloss", "MultiCrossEntropy"]
)
def test_per_column_ranks_as_predict_proba_does(loss):
    classes = [labels + (features[:, 1] > 0) for features, labels in [(X, y), (Xv, yv)]]
    columns = [np.eye(3, dtype=int)[each] for each in classes]
    train, valid = [np.array(list("abc"))[c] for c in classes] if "Class" in loss else columns
    metric = PerColumn(AUC(), "weighted")
    model = model_with(eval_metric(metric, loss_function=loss), loss_function=loss)
    model.fit(X, train, eval_set=Pool(Xv, valid, weight=wv))
    scores = model.predict_proba(Xv)
    expected = roc_auc_score(columns[1], scores, average="weighted", sample_weight=wv)
    assert model.evals_result_["validation"][metric.name][-1] == close(expected)


@pytest.mark.parametrize(
    ("metric", "loss", "reference"),
    [
        (LogLoss(), "Logloss", log_loss),
        (LogLoss(from_logits=True), None, log_loss),
        (Brier(), "CrossEntropy", brier_score_loss),
    ],
)
def test_a_loss_gets_probabilities_and_keeps_the_lowest_round(metric, loss, reference):
    params = {"iterations": 60, "learning_rate": 0.3, "use_best_model": True}
    model = model_with(eval_metric(metric, loss_function=loss), loss_function=loss, **params)
    history = model.fit(X, y, eval_set=(Xv, yv)).evals_result_["validation"][metric.name]
    assert 0 < model.best_iteration_ == np.argmin(history) < 59
    assert min(history) == close(reference(yv, model.predict_proba(Xv)[:, 1]))


def test_a_regressor_on_xauc():
    model = model_with(eval_metric(XAUC()), CatBoostRegressor).fit(X, w + y, eval_set=(Xv, wv + yv))
    expected = (somersd(wv + yv, model.predict(Xv)).statistic + 1) / 2
    assert model.evals_result_["validation"]["xauc"][-1] == close(expected)


def test_cv_agrees_with_the_built_in_auc():
    ours, theirs = (
        catboost.cv(
            Pool(X, y),
            QUICK | {"loss_function": "Logloss", "eval_metric": metric},
            logging_level="Silent",
        )
        for metric in (eval_metric(AUC()), "AUC")
    )
    assert ours["test-auc_exact-mean"].tolist() == close(theirs["test-AUC-mean"].tolist())


def test_a_fitted_model_pickles_and_clones():
    model = model_with(eval_metric(AUC(max_fpr=0.5))).fit(X, y, eval_set=(Xv, yv))
    for copy in (pickle.loads(pickle.dumps(model)), clone(model)):
        assert repr(copy.get_param("eval_metric")) == "eval_metric(AUC(max_fpr=0.5))"
        assert copy.fit(X, y, eval_set=(Xv, yv)).evals_result_ == model.evals_result_


@pytest.mark.parametrize(
    ("metric", "options", "cause"),
    [
        (GAUC(), {}, "no ids.*staged_predict"),
        (PerColumn(GAUC()), {"loss_function": "MultiClass"}, "no ids"),
        (AUC(pos_label="click"), {}, "class_names"),
        (PerColumn(AUC(), classes=["a", "b"]), {"loss_function": "MultiClass"}, "class_names"),
        (PerColumn(AUC()), {}, "loss_function is None"),
        (AUC(), {"loss_function": "MultiClass"}, "leave it out"),
        (LogLoss(), {}, "one of Logloss, CrossEntropy"),
        (LogLoss(from_logits=True), {"loss_function": "RMSE"}, "one of Logloss"),
        (CalibrationRatio(), {"loss_function": "Logloss"}, "neither high nor low"),
        (MetricSet([AUC()]), {}, "only one"),
        (AUC, {}, "pass an aucplug metric"),
    ],
)
def test_refused_before_training(metric, options, cause):
    with pytest.raises(InputError, match=cause):
        eval_metric(metric, **options)


@pytest.mark.parametrize("kind", [CatBoostClassifier, CatBoostRanker])
def test_the_cure_for_a_grouped_metric_finds_the_best_round(kind):
    model = model_with(None, kind, iterations=12).fit(Pool(X, y, group_id=np.arange(600) // 10))
    options = {"prediction_type": "RawFormulaVal"} if kind is CatBoostClassifier else {}
    history = [*map(GAUC().bind(yv, group_id=wv), model.staged_predict(Xv, **options))]
    model.shrink(int(np.argmax(history)) + 1)
    assert oracle.gauc(yv, model.predict(Xv, **options), wv) == close(max(history))


def test_training_stops_rather_than_log_a_meaningless_value():
    with pytest.raises(CatBoostError, match="only one class"):
        model_with(eval_metric(AUC())).fit(X, y, eval_set=(Xv, 0 * yv))
    with pytest.raises(CatBoostError, match="use PerColumn"):
        model_with(eval_metric(AUC())).fit(X, w, eval_set=(Xv, wv))
    with pytest.raises(CatBoostError, match="gives 1 value"):
        model_with(eval_metric(PerColumn(AUC()), loss_function="MultiClass")).fit(X, y)
