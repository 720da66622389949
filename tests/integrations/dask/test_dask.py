"""aucplug_dask on a real LocalCluster of two worker processes."""

import math
import os
import signal
import threading
from collections import Counter

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback
from distributed import Client, LocalCluster
from sklearn.metrics import roc_auc_score

import aucplug
from aucplug import AUC, GAUC, MRR, BucketedAUC, InputError, LogLoss, PerColumn, SumMetric
from aucplug.distributed import sizing
from aucplug_dask import aggregate, evaluate
from aucplug_dask import cluster as dask_cluster
from tests import oracle
from tests.core.distributed.clicks import assert_same_table, click_log, gauc_of

COLUMNS = {"label": "click", "score": "p"}
LOG = click_log()
EXACT = roc_auc_score(LOG["click"], LOG["p"])


@pytest.fixture(scope="module", autouse=True)
def client():
    # The scheduler serves HTTP even with no dashboard, so that gets an address too.
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def small_ranges(monkeypatch):
    monkeypatch.setattr(sizing, "_FEWEST_RANGE_ROWS", 100)


def frame_of(*partitions):
    return dd.from_delayed([*map(dask.delayed, partitions)], partitions[0][:0], verify_meta=False)


@pytest.mark.parametrize("partitions", [1, 11])
def test_values_equal_one_machines(partitions):
    frame = dd.from_pandas(LOG, partitions)
    assert evaluate(frame, AUC(), **COLUMNS) == aucplug.auc(LOG["click"], LOG["p"])
    assert evaluate(frame, BucketedAUC(), **COLUMNS) == pytest.approx(EXACT, abs=1e-12)
    weighted = roc_auc_score(LOG["click"], LOG["p"], sample_weight=LOG["w"])
    value = evaluate(frame, AUC(), **COLUMNS, sample_weight="w")
    assert value == pytest.approx(weighted, abs=1e-12)


@pytest.mark.parametrize("group_id", ["user", "name", ["slot", "day"]])
def test_gauc(group_id):
    value = evaluate(dd.from_pandas(LOG, 5), GAUC(), **COLUMNS, group_id=group_id)
    assert value == pytest.approx(gauc_of(LOG, group_id), abs=1e-12)


@pytest.mark.parametrize("level", [None, 0.95])
def test_the_table_with_a_metric_of_the_users_own(level):
    class Brier(SumMetric):  # local, as in a notebook, so plain pickle cannot name it
        def terms(self, rows):
            return [(rows.scores - rows.labels) ** 2]

    log = LOG.assign(q=LOG["p"] / (1 + LOG["w"]), slot=LOG["slot"].astype("Int64").replace(2, None))
    metrics = [AUC(), GAUC(), MRR(), LogLoss(), Brier()]
    keywords = {"label": "click", "score": ["q", "p"], "group_id": "name", "by": "slot"}
    found = evaluate(dd.from_pandas(log, 19), metrics, **keywords, level=level)
    assert_same_table(found, aucplug.evaluate(log, metrics, **keywords, level=level))


def test_grouped_metrics_and_losses_read_each_partition_once(tmp_path):
    def read(partition):
        (tmp_path / os.urandom(8).hex()).touch()
        return partition

    frame = dd.from_pandas(LOG.assign(q=LOG["p"] ** 2), 4)
    frame = frame.map_partitions(read, meta=frame)
    keywords = {"score": ["p", "q"], "group_id": "user", "by": "day", "level": 0.95}
    assert evaluate(frame, [GAUC(), MRR(), LogLoss()], label="click", **keywords).row_count == 24
    assert len(os.listdir(tmp_path)) == 4


def test_ids_in_the_index():
    value = evaluate(dd.from_pandas(LOG.set_index("name"), 3), GAUC(), **COLUMNS, group_id="name")
    assert value == pytest.approx(gauc_of(LOG, "name"), abs=1e-12)


def test_nullable_ids_and_categories_that_differ_by_partition():
    parts = [LOG[start::3].astype({"user": "Int64"}) for start in range(3)]
    for part in parts:
        part["name"] = pd.Categorical(part["name"], part["name"].unique())
    for group_id in ("user", "name"):
        value = evaluate(frame_of(*parts), GAUC(), **COLUMNS, group_id=group_id)
        assert value == pytest.approx(gauc_of(LOG, "user"), abs=1e-12)


def test_empty_partitions_and_no_rows():
    frame = frame_of(LOG[:0], LOG[:1], LOG[:0].astype(object), LOG[1:])
    for metric in (AUC(), BucketedAUC()):
        assert evaluate(frame, metric, **COLUMNS) == pytest.approx(EXACT, abs=1e-12)
        with pytest.warns(aucplug.UndefinedMetricWarning, match="no rows"):
            assert math.isnan(evaluate(frame_of(LOG[:0], LOG[:0]), metric, **COLUMNS))


def test_aggregate_gives_bounds():
    merged = aggregate(dd.from_pandas(LOG, 20), BucketedAUC(64), **COLUMNS)
    low, high = merged.bounds()
    assert (low, high) == BucketedAUC(64).update(LOG["click"], LOG["p"]).bounds()
    assert low < EXACT < high


def test_arrays_with_unlike_chunks():
    sizes = {"click": 1000, "p": 1700, "user": -1, "slot": 900}
    arrays = {name: da.from_array(LOG[name].to_numpy(), size) for name, size in sizes.items()}
    value = evaluate(arrays, GAUC(), **COLUMNS, group_id=["user", "slot"])
    assert value == pytest.approx(gauc_of(LOG, ["user", "slot"]), abs=1e-12)
    matrix = da.from_array(LOG[["p", "click"]].to_numpy(float), (2500, 1))
    assert evaluate(matrix, AUC(), label=1, score=0) == pytest.approx(EXACT, abs=1e-12)
    with pytest.raises(InputError, match="unequal lengths"):
        evaluate(arrays | {"p": arrays["p"][1:]}, AUC(), **COLUMNS)


def test_per_column_on_a_matrix_and_on_lists_of_columns():
    expected = (EXACT + roc_auc_score(LOG["click"], LOG["w"])) / 2
    scores = da.from_array(LOG[["p", "w"]].to_numpy(), (2500, 1))
    arrays = {"click": da.from_array(LOG[["click", "click"]].to_numpy()), "p": scores}
    assert evaluate(arrays, PerColumn(AUC()), **COLUMNS) == pytest.approx(expected, abs=1e-12)
    frame = dd.from_pandas(LOG, 3)
    value = evaluate(frame, PerColumn(AUC()), label=["click", "click"], score=["p", "w"])
    assert value == pytest.approx(expected, abs=1e-12)


def test_arrays_of_unknown_size():
    frame = dd.from_pandas(LOG, 3)
    arrays = {name: frame[name].to_dask_array() for name in ("click", "p")}
    assert evaluate(arrays, AUC(), **COLUMNS) == pytest.approx(EXACT, abs=1e-12)
    with pytest.raises(InputError, match="unequal lengths"):
        evaluate(arrays | {"p": arrays["p"][arrays["p"] > 0.1]}, AUC(), **COLUMNS)


def test_a_random_source_is_read_once_for_all_columns():
    noise = da.zeros(4000, chunks=1000).map_blocks(lambda b: np.random.default_rng().random(len(b)))
    assert evaluate({"click": noise > 0.5, "p": noise * 2}, AUC(), **COLUMNS) == 1


@pytest.mark.parametrize(
    ("column", "kind", "bad", "message"),
    [
        ("p", "Float64", None, "y_score is NaN or missing at row 7.*partition 1.*'p'"),
        ("user", "Int64", None, "group_id is NaN or missing at row 7"),
        ("user", "float64", 1, "cannot stand for an id exactly"),
        ("click", "int64", 2, "non-binary value 2 at row 7"),
    ],
)
def test_bad_rows_give_the_cores_error(column, kind, bad, message):
    spoiled = LOG[:100].astype({column: kind})
    spoiled.loc[7, column] = bad
    with pytest.raises(InputError, match=message):
        evaluate(frame_of(LOG, spoiled), GAUC(), **COLUMNS, group_id="user")


def test_bad_arguments():
    frame = dd.from_pandas(LOG, 2)
    with pytest.raises(InputError, match="no column 'q'"):
        evaluate(frame, AUC(), label="click", score="q")
    with pytest.raises(InputError, match="pass a Dask DataFrame"):
        evaluate(LOG, AUC(), **COLUMNS)
    with pytest.raises(InputError, match="pass the name of a column"):
        evaluate(frame, AUC(), label="click", score=frame["p"])


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
def test_with_no_cluster():
    with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "disk"}):
        value = evaluate(dd.from_pandas(LOG[:300], 4), AUC(), **COLUMNS)
    assert value == oracle.auc(LOG["click"][:300], LOG["p"][:300])


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
@pytest.mark.parametrize("metric", [GAUC(), AUC()], ids=["GAUC", "AUC"])
def test_tasks_and_blocks_grow_as_partitions_do(metric, monkeypatch):
    monkeypatch.setattr(dask_cluster, "CPU_COUNT", 2)
    monkeypatch.setattr(dask_cluster, "_BLOCKS_PER_PARTITION", 2)
    monkeypatch.setattr(sizing, "_FEWEST_RANGE_ROWS", 1)
    frame_of_blocks, work = dask_cluster._frame_of, []

    def counted(blocks):
        packed = frame_of_blocks(blocks)
        work[-1]["blocks"] += len(packed)
        return packed

    monkeypatch.setattr(dask_cluster, "_frame_of", counted)
    log = LOG.assign(user=np.arange(len(LOG)) % 1000, p=LOG["w"])
    ids = {"group_id": "user"} if metric.needs_groups else {}
    expected = gauc_of(log, "user") if ids else roc_auc_score(log["click"], log["p"])
    for partitions in (20, 200):
        work.append(Counter())
        tasks = Callback(pretask=lambda *_: work[-1].update(["tasks"]))
        with dask.config.set({"scheduler": "sync", "dataframe.shuffle.method": "disk"}), tasks:
            value = evaluate(dd.from_pandas(log, partitions), metric, **COLUMNS, **ids)
        assert value == pytest.approx(expected, abs=1e-12)
    assert all(work[1][kind] < 11 * work[0][kind] for kind in ("tasks", "blocks"))


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
def test_threads_read_a_source_that_cannot_be_pickled():
    lock = threading.Lock()
    scores = da.from_array(LOG["p"].to_numpy(), 2000, lock=lock, name=False)
    arrays = {"click": da.from_array(LOG["click"].to_numpy(), 2000), "p": scores}
    with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "disk"}):
        assert evaluate(arrays, AUC(), **COLUMNS) == pytest.approx(EXACT, abs=1e-12)


def test_a_persisted_and_a_shuffled_frame():
    frame = dd.from_pandas(LOG, 4)
    for source in (frame.persist(), frame.shuffle("slot")):
        assert evaluate(source, AUC(), **COLUMNS) == pytest.approx(EXACT, abs=1e-12)


@pytest.mark.parametrize(("metric", "reads"), [(AUC(), 16), (BucketedAUC(), 8)])
def test_a_worker_killed_mid_run_changes_nothing(client, tmp_path, metric, reads):
    client.wait_for_workers(2, timeout=60)
    ours = set(client.run(os.getpid).values())

    def read(partition):
        # The worker dies on the last read, while it holds the work of earlier ones.
        (tmp_path / os.urandom(8).hex()).touch()
        if len(os.listdir(tmp_path)) >= reads and os.getpid() in ours:
            try:
                (tmp_path / "killed").touch(exist_ok=False)
            except FileExistsError:
                return partition
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    frame = dd.from_pandas(LOG, 8).map_partitions(read, meta=LOG[:0])
    assert evaluate(frame, metric, **COLUMNS) == metric.fresh().update(LOG.click, LOG.p).compute()
    assert (tmp_path / "killed").exists()
    assert ours - set(client.run(os.getpid).values())
