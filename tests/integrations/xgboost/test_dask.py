"""Training on two Dask workers, whose shards each give another value than the whole."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from xgboost import dask as dxgb

import aucplug_xgboost as ax
from aucplug import AUC, GAUC, BucketedAUC, InputError, UndefinedMetricError
from tests.integrations.boosters import FIRST_ID, TRAIN, VALID, Brier, best_round

# The tracker's address is set in the one way that every supported XGBoost understands. Workers
# connect over 127.0.0.1 but listen on every interface, which no setting of XGBoost changes.
pytestmark = pytest.mark.filterwarnings("ignore:Use `coll_cfg`")

PARAMS = {"objective": "binary:logistic", "eta": 0.1, "max_depth": 3}
# Users differ in the highest and the lowest of the 48 bits, and have rows on both workers.
NUMBER = VALID.user - FIRST_ID
ROWS = VALID._replace(user=2**48 - 1 - NUMBER % 6 - (NUMBER // 6 << 45))
ROWS = ROWS.take(ROWS.X[:, 0].argsort())


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    tracker = dask.config.set({"xgboost.scheduler_address": "127.0.0.1"})
    with tracker, cluster, Client(cluster) as client:
        yield client


def spread(client, column, workers=2):
    """A Dask array with one equal part on each of the first `workers` workers."""
    parts = zip(np.array_split(column, workers), sorted(client.nthreads()), strict=False)
    return da.concatenate(
        [
            da.from_delayed(client.scatter(part, workers=[at], hash=False), part.shape, part.dtype)
            for part, at in parts
        ]
    )


def matrix(client, rows, workers=2, ids=True, kind=dxgb.DaskDMatrix, **options):
    X, y, user, weight = (spread(client, column, workers) for column in rows)
    data = kind(client, X, y, weight=weight, **(ax.dask_groups(user) if ids else {}), **options)
    assert len(data.worker_map) == workers
    return data


def train(client, valid, rounds=3, dtrain=None, **options):
    dtrain = dtrain or matrix(client, TRAIN, ids=False)
    evals = [(valid, "valid")]
    output = dxgb.train(client, PARAMS, dtrain, rounds, evals=evals, verbose_eval=False, **options)
    return output["booster"], output["history"]["valid"]


@pytest.mark.parametrize("workers", [2, 1], ids=["spread", "one worker empty"])
def test_values_are_those_of_all_rows(client, workers):
    metric = ax.custom_metric([AUC(), BucketedAUC(), GAUC()])
    booster, log = train(client, matrix(client, ROWS, workers), custom_metric=metric)
    scores = booster.inplace_predict(ROWS.X)
    whole = ROWS.auc(scores, weighted=True)
    assert log["auc_exact"][-1] == log["auc_bucketed"][-1] == pytest.approx(whole, abs=5.01e-7)
    assert log["auc_grouped"][-1] == pytest.approx(ROWS.gauc(scores, weighted=True), abs=5.01e-7)
    halves = [ROWS.take(half).auc(scores[half], True) for half in np.split(np.arange(240), 2)]
    assert abs(np.mean(halves) - whole) > 0.01


def test_workers_stop_downward_on_a_metric_that_only_the_client_defines(client):
    class Local(Brier):
        pass

    valid, stop = matrix(client, ROWS, 1), ax.early_stopping(Local(), 2)
    booster, log = train(client, valid, 60, callbacks=[stop])
    assert booster.best_iteration == np.argmin(log["local"]) > 1
    errors = booster[: booster.best_iteration + 1].inplace_predict(ROWS.X) - ROWS.y
    assert booster.best_score == pytest.approx(np.average(errors**2, weights=ROWS.weight))


def test_workers_of_one_class_each_stop_together_on_quantile_matrices(client):
    rows, kind = ROWS.take(ROWS.y.argsort()), dxgb.DaskQuantileDMatrix
    dtrain = matrix(client, TRAIN, ids=False, kind=kind)
    stop = ax.early_stopping(GAUC(), 2, min_rounds=3)
    valid = matrix(client, rows, kind=kind, ref=dtrain)
    booster, log = train(client, valid, 40, dtrain, callbacks=[stop])
    best, end = best_round(log["auc_grouped"], 2, 3)
    assert (booster.best_iteration + 1, booster.num_boosted_rounds()) == (best, end)
    expected = rows.gauc(booster[:best].inplace_predict(rows.X), weighted=True)
    assert booster.best_score == pytest.approx(expected, abs=1e-12)


def test_string_ids_in_a_frame_travel_once_numbered(client):
    table = pd.DataFrame(ROWS.X).add_prefix("x").assign(y=ROWS.y, user=ROWS.user.astype(str))
    frame = dd.from_pandas(table, npartitions=4)
    with pytest.raises(InputError, match="as_known"):
        ax.dask_groups(frame["user"])
    ids = ax.dask_groups(frame["user"].astype("category").cat.as_known().cat.codes)
    data = dxgb.DaskDMatrix(client, frame[["x0", "x1"]], frame["y"], **ids)
    booster, log = train(client, data, dtrain=data, callbacks=[ax.evaluation(GAUC())])
    expected = ROWS.gauc(booster.inplace_predict(table[["x0", "x1"]]))
    assert log["auc_grouped"][-1] == pytest.approx(expected, abs=1e-12)


def test_the_estimator_gives_the_global_auc_and_refuses_ids(client):
    X, y, valid_X, valid_y = (spread(client, column) for column in (*TRAIN[:2], *ROWS[:2]))
    model = dxgb.DaskXGBClassifier(
        n_estimators=3, eval_metric=ax.eval_metric(AUC()), callbacks=[ax.evaluation(BucketedAUC())]
    )
    model.fit(X, y, eval_set=[(valid_X, valid_y)], verbose=False)
    expected = ROWS.auc(model.get_booster().inplace_predict(ROWS.X))
    log = model.evals_result()["validation_0"]
    assert log["auc_exact"][-1] == pytest.approx(expected, abs=5.01e-7)
    assert log["auc_bucketed"][-1] == pytest.approx(expected, abs=1e-12)
    with pytest.raises(InputError, match="dask_groups"):
        ax.fit(model, X, y, eval_set=[(valid_X, valid_y, ROWS.user)])


def test_ids_that_cannot_travel_are_refused(client):
    for ids in ([0, 2**48], [-1, 0], np.array([0, 2**63 + 5], np.uint64)):
        with pytest.raises(InputError, match=r"2\*\*48"):
            ax.dask_groups(da.from_array(np.asarray(ids)))
    with pytest.raises(InputError, match="Dask array or Series"):
        ax.dask_groups(ROWS.user)
    with pytest.raises(InputError, match="dask_groups"):
        ax.with_groups(matrix(client, ROWS), ROWS.user)


@pytest.mark.parametrize(
    ("labels", "ids", "error", "message"),
    [
        (np.append(ROWS.y[:-1], 0.5), True, InputError, "non-binary"),
        (ROWS.y * 0, True, UndefinedMetricError, "no group has both classes"),
        (ROWS.y, False, InputError, "dask_groups"),
    ],
    ids=["one worker's bad label", "undefined", "no ids"],
)
def test_an_error_reaches_the_caller_and_no_worker_hangs(client, labels, ids, error, message):
    valid = matrix(client, ROWS._replace(y=labels), ids=ids)
    with pytest.raises(error, match=message):
        train(client, valid, custom_metric=ax.custom_metric(GAUC()))
