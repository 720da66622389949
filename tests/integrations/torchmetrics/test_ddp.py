"""Three real processes on gloo. They meet through a file, and talk on the loopback interface."""

import os
import pickle
import subprocess
import sys

import pytest

from tests.integrations.torchmetrics import fitting, ranks
from tests.integrations.torchmetrics.support import all_kinds, close, expected, rows_of, sample

both_paths = pytest.mark.parametrize("forced", [False, True], ids=["cpu", "device-path"])


@pytest.fixture(scope="module")
def results(tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("ddp")
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    shared = {"GLOO_SOCKET_IFNAME": loopback, "MASTER_ADDR": "127.0.0.1", "OMP_NUM_THREADS": "1"}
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


@pytest.mark.parametrize("padded", [False, True], ids=["unpadded-sampler", "row-id"])
def test_fit_logs_exact_values_and_stops_on_them(results, padded):
    fitting.check(*results["fit", padded])


@pytest.mark.parametrize(
    "case", ["default", "bucketed", "own sampler", "batch sampler", "at epoch end"]
)
def test_padding_without_row_id_is_refused_on_every_rank(results, case):
    (message,) = {of_rank[case] for of_rank in results["without row_id"]}
    assert "pads 91 samples to 93" in message and "UnpaddedSampler" in message


def test_the_default_sampler_is_accepted_where_it_repeats_nothing(results):
    (value,) = {of_rank["no padding"] for of_rank in results["without row_id"]}
    assert value == close(expected(rows_of(sample(91), slice(90))))


def test_fit_with_an_empty_rank(results):
    values, seen = zip(*results["empty"], strict=True)
    assert list(map(len, seen)) == [0, 45, 16]
    columns = zip(*(seen[1] | seen[2]).values(), strict=True)
    wanted = expected(dict(zip(["preds", "target", "group_id"], columns, strict=True)))
    assert values == close((wanted,) * ranks.RANKS)


def test_fit_with_bad_input_on_one_rank_raises_on_all(results):
    assert all("on rank 1, preds (y_score) is NaN" in text for text in results["spoils"])
