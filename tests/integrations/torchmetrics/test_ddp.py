"""Three real processes on gloo. They meet through a file, and talk on the loopback interface."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.integrations.torchmetrics import fitting, loaders, ranks, tasks
from tests.integrations.torchmetrics.support import LOOPBACK, all_kinds, close, expected, sample

both_paths = pytest.mark.parametrize("forced", [False, True], ids=["cpu", "device-path"])


@pytest.fixture(scope="module")
def results(tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("ddp")
    shared = {"GLOO_SOCKET_IFNAME": LOOPBACK, "MASTER_ADDR": "127.0.0.1", "OMP_NUM_THREADS": "1"}
    with open(folder / "log", "w") as log:
        processes = [
            subprocess.Popen(
                [sys.executable, "-m", ranks.__name__, str(rank), str(folder)],
                # With LOCAL_RANK set, Lightning starts no processes of its own, as under torchrun.
                env=os.environ | shared | {"LOCAL_RANK": str(rank), "MASTER_PORT": "0"},
                cwd=pytestconfig.rootpath,
                stdout=log,
                stderr=log,
            )
            for rank in range(ranks.RANKS)
        ]
    try:
        codes = [process.wait(400) for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert not any(codes), (folder / "log").read_text()
    loaded = [pickle.loads((folder / f"{r}.pickle").read_bytes()) for r in range(ranks.RANKS)]
    return {key: [of_rank[key] for of_rank in loaded] for key in loaded[0]}


@all_kinds
@both_paths
@pytest.mark.parametrize("scenario", [scenario.__name__ for scenario in ranks.EXACT])
def test_every_rank_gets_the_exact_value(results, scenario, kind, forced):
    (value,) = set(results[scenario, kind.__name__, forced])
    assert value == close(expected(ranks.data(kind)))


@all_kinds
@both_paths
def test_a_process_group_of_some_ranks(results, kind, forced):
    value = close(expected(ranks.data(kind)))
    assert results["in_a_subgroup", kind.__name__, forced] == [None, value, value]


@all_kinds
@both_paths
@pytest.mark.parametrize(
    ("scenario", "cause"), [("nan_score", "NaN"), ("short_column", "on rank 1, ")]
)
def test_bad_input_on_one_rank_raises_on_all(results, scenario, cause, kind, forced):
    ((message, after_reset),) = set(results[scenario, kind.__name__, forced])
    assert cause in message
    assert after_reset == close(expected(ranks.data(kind)))


@all_kinds
@both_paths
def test_ranks_that_disagree_all_raise(results, kind, forced):
    assert all("-1" in text for text in results["labels_differ_by_rank", kind.__name__, forced])
    for text in results["settings_differ_by_rank", kind.__name__, forced]:
        assert "settings must be the same" in text


@all_kinds
@both_paths
def test_row_ids_that_restart_on_each_rank_raise_on_all(results, kind, forced):
    (message,) = set(results["row_ids_restart_on_each_rank", kind.__name__, forced])
    assert "names rows with different labels or groups" in message


@pytest.mark.parametrize("kind", ["AUC", "GAUC"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("named", [False, True])
def test_several_rounds_of_the_exchange(results, kind, weighted, named):
    (value,) = set(results["many", kind, weighted, named])
    columns = sample(60_000, grouped=True, weighted=True)
    weights = columns["sample_weight"] if weighted else np.ones(60_000)
    ids = columns["group_id"] * (kind == "GAUC")
    groups = [ids == one for one in np.unique(ids)]
    values = [
        roc_auc_score(columns["target"][own], columns["preds"][own], sample_weight=weights[own])
        for own in groups
    ]
    assert value == close(np.average(values, weights=[weights[own].sum() for own in groups]))


def test_a_group_that_does_not_serve_the_cpu(results):
    assert results["no cpu"] == close([expected(ranks.data(ranks.at.GAUC))] * ranks.RANKS)


def test_states_that_the_plan_cannot_split_are_merged_whole(results):
    for values in results["whole"]:
        assert values == close([expected(ranks.data(ranks.at.AUC))] * len(values))


@pytest.mark.parametrize("way", fitting.WAYS)
def test_fit_logs_exact_values_and_stops_on_them(results, way):
    fitting.check(*results["fit", way])


def test_every_rank_logs_every_scene_of_a_set_though_it_saw_only_one(results):
    for of_rank in results["set"]:
        fitting.check_a_set(*of_rank)


def test_a_set_exchanges_its_rows_once(results):
    assert results["exchanges"] == [(close(tasks.right(tasks.columns())), 1)] * ranks.RANKS


def test_segments_on_only_some_ranks_are_refused(results):
    assert all("with some rows only" in text for text in results["some segments"])


def test_the_unpadded_sampler_refuses_to_train(results):
    assert all("cannot serve training" in text for text in results["trains unpadded"])


@pytest.mark.parametrize("case", loaders.CASES)
def test_a_loader_counts_each_row_once_or_every_rank_refuses(results, case):
    first, *others = results[case]
    assert others == [first, first]
    wanted = loaders.CASES[case][1]
    assert wanted in first if isinstance(wanted, str) else first == close(loaders.right(wanted))


def test_fit_with_an_empty_rank(results):
    values, seen = zip(*results["empty"], strict=True)
    assert list(map(len, seen)) == [0, 45, 16]
    columns = zip(*(seen[1] | seen[2]).values(), strict=True)
    wanted = expected(dict(zip(["preds", "target", "group_id"], columns, strict=True)))
    assert values == close((wanted,) * ranks.RANKS)


def test_fit_with_bad_input_on_one_rank_raises_on_all(results):
    assert all("on rank 1, preds (y_score) is NaN" in text for text in results["spoils"])
