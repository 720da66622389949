"""What the device path promises beyond right values."""

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

import aucplug
import aucplug_torchmetrics as at
from aucplug import InputError
from aucplug_torchmetrics import device, ranks
from tests.integrations.torchmetrics import tasks
from tests.integrations.torchmetrics.support import (
    LOOPBACK,
    Path,
    all_kinds,
    close,
    device_paths,
    expected,
    needs_cuda,
    rows_of,
    sample,
)


class Calls(TorchFunctionMode):
    """Records the name of each torch function called."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.names.append(function.__name__)
        return function(*args, **(kwargs or {}))


EVERY_KIND = [aucplug.AUC(), aucplug.GAUC(), aucplug.BucketedAUC(), aucplug.BucketedGAUC()]
EVERY_KIND += [aucplug.LogLoss(from_logits=True), aucplug.MRR(), aucplug.XAUC(), None]
every_kind = pytest.mark.parametrize("core", EVERY_KIND, ids=lambda m: m.name if m else "set")


def updates(path, core):
    """A call that gives a metric more rows than its buffer holds, in each way that it takes."""
    metric = path.make(at.Metric, core, ignore_index=-1) if core else path.make(tasks.metric_set)
    columns = sample(grouped=core.needs_groups, weighted=True) if core else tasks.columns()
    columns = {name: path.tensor(np.repeat(c, 1000, axis=0)) for name, c in columns.items()}
    row_id = torch.arange(len(columns["preds"]), device=path.device)

    def run():
        for _ in range(4):
            metric.update(**columns)
        metric.update(**columns, row_id=row_id)
        if core and device.can_compute(core):
            metric.reset()
            assert metric(**columns).device.type == path.device
        assert metric.update_called

    return run


@every_kind
def test_update_never_reads_a_value(core):
    # Meta tensors have no values, so whatever would make the host wait for one raises.
    updates(Path("meta", False), core)()


@pytest.mark.gpu
@needs_cuda
@every_kind
def test_update_never_waits_for_cuda(core):
    run = updates(Path("cuda", False), core)
    torch.cuda.set_sync_debug_mode("error")
    try:
        run()
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_rows_on_their_way_to_the_host_are_read_only_at_compute(monkeypatch):
    waits = []
    monkeypatch.setattr(torch.cpu.Event, "query", lambda _: False)
    monkeypatch.setattr(torch.cpu.Event, "synchronize", lambda _: waits.append("waited"))
    columns, path = sample(600_000), Path("cpu", True)
    with Calls() as recorded:
        metric = path.feed(path.make(at.BucketedAUC), columns, [300_000])
    assert not waits and "numpy" not in recorded.names
    assert metric.compute().item() == close(aucplug.auc(columns["target"], columns["preds"]))
    assert len(waits) == 2


@pytest.mark.parametrize(
    ("backend", "place"),
    [("gloo", "cpu"), pytest.param("nccl", "cuda", marks=[pytest.mark.gpu, needs_cuda])],
)
def test_the_exchange_on_each_backend_after_the_metric_has_left_the_device(
    backend, place, monkeypatch
):
    monkeypatch.setenv(f"{backend.upper()}_SOCKET_IFNAME", LOOPBACK)
    columns, path = sample(grouped=True) | {"row_id": np.arange(90)}, Path(place, False)
    metric = path.feed(path.make(at.GAUC), columns, [40]).cpu()
    torch.distributed.init_process_group(backend, None, None, 1, 0, torch.distributed.HashStore())
    try:
        # Called directly, since `compute` sees that a lone rank has nothing to exchange.
        value = ranks.value(metric._state, ranks.Ranks(None, metric.device, None))
    finally:
        torch.distributed.destroy_process_group()
    assert value == close(expected(columns))


class NoRoom(TorchFunctionMode):
    """The first call of one torch function finds the device full."""

    def __init__(self, name):
        super().__init__()
        self.name = name

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ == self.name:
            self.name = None
            raise torch.cuda.OutOfMemoryError("out of memory")
        return function(*args, **(kwargs or {}))


@device_paths
@pytest.mark.parametrize("function", ["clone", "cat", "sort", "searchsorted"])
def test_a_device_with_no_room_leaves_the_work_to_the_host(path, function):
    columns = sample(grouped=True)
    metric = path.feed(path.make(at.GAUC), rows_of(columns, slice(40)))
    with NoRoom(function) as full:
        value = path.feed(metric, rows_of(columns, slice(40, 90))).compute()
    assert full.name is None and value.item() == close(expected(columns))


@device_paths
@pytest.mark.parametrize("kind", [at.AUC, at.GAUC])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("named", [False, True])
def test_compute_stays_in_torch_whatever_the_number_of_groups(path, kind, weighted, named):
    def calls(groups):
        columns = sample(3000, grouped=kind is at.GAUC, weighted=weighted)
        if kind is at.GAUC:
            columns["group_id"] = np.arange(3000) % groups
        columns |= {"row_id": np.arange(3000)} if named else {}
        metric = path.make(kind)
        metric.merge_state(path.feed(path.make(kind), columns, [1000]).metric_state)
        with Calls() as recorded:
            value = metric.compute()
        assert value.item() == close(metric.to_core().compute())
        return recorded.names

    names = calls(2)
    assert "searchsorted" in names and not {"numpy", "cpu", "tolist"} & set(names)
    assert names == calls(700)


@device_paths
@pytest.mark.parametrize("weighting", ["impressions", "uniform"])
def test_light_groups_keep_their_digits_beside_heavy_ones(path, weighting):
    columns = sample(600, grouped=True, weighted=True)
    columns["group_id"] = np.arange(600) % 60
    columns["sample_weight"] *= 10.0 ** (100 * (columns["group_id"] % 3 - 1))
    metric = path.feed(path.make(at.GAUC, weighting), columns)
    assert metric.compute().item() == close(expected(columns, weighting))


@device_paths
@pytest.mark.parametrize("weight", [1e-200, 1e200])
def test_pair_weights_beyond_float64_are_refused(path, weight):
    columns = sample(grouped=True) | {"sample_weight": np.full(90, weight)}
    with pytest.raises(InputError, match="rescale"):
        path.feed(path.make(at.GAUC, "pairs"), columns).compute()


@device_paths
@pytest.mark.parametrize("kind", [at.BucketedAUC, at.AUC])
@pytest.mark.parametrize("named", [False, True])
def test_the_buffer_on_the_device_has_a_fixed_size(path, kind, named):
    columns, metric, fullest = sample(700_000), path.make(kind, compute_on_cpu=kind is at.AUC), 0
    columns |= {"row_id": np.arange(700_000)} if named else {}
    for start in range(0, 700_000, 50_000):
        path.feed(metric, rows_of(columns, slice(start, start + 50_000)))
        fullest = max(fullest, sum(len(batch["preds"]) for batch in metric._state.waiting))
    assert 0 < fullest < 2**18
    assert metric.compute().item() == close(aucplug.auc(columns["target"], columns["preds"]))


@device_paths
@all_kinds
def test_bad_values_are_reported_at_compute_until_reset(path, kind):
    good = sample(grouped=kind is at.GAUC)
    bad = sample(2**18, grouped=kind is at.GAUC)  # enough to flush a buffer
    bad["preds"][3] = np.nan
    metric = path.feed(path.make(kind), bad)
    for _ in range(2):
        with pytest.raises(InputError, match=r"preds \(y_score\) is NaN or missing at row 3"):
            path.feed(metric, good).compute()
    metric.reset()
    assert path.feed(metric, good).compute().item() == close(expected(good))


def test_a_device_without_float64_computes_on_the_host(monkeypatch):
    monkeypatch.setattr(device, "_WITHOUT_FLOAT64", {"cpu"})
    columns, path = sample(), Path("cpu", True)
    metric = path.feed(path.make(at.AUC), columns)
    with Calls() as recorded:
        value = metric.compute()
    assert "searchsorted" not in recorded.names
    assert value.dtype == torch.float32 and value.item() == np.float32(expected(columns))


class Renamed(aucplug.AUC):
    base_name = "renamed"


class Negated(aucplug.AUC):
    def read_scores(self, targets, y_score, name="y_score"):
        return super().read_scores(targets, -y_score, name)


@pytest.mark.parametrize(("kind", "sign"), [(Renamed, 1), (Negated, -1)])
def test_the_device_serves_any_metric_that_only_counts_pairs(kind, sign):
    columns, path = sample(), Path("cpu", True)
    metric = path.feed(path.make(at.Metric, kind()), columns)
    with Calls() as recorded:
        value = metric.compute()
    assert ("searchsorted" in recorded.names) == (kind is Renamed)
    assert value.item() == close(expected(columns | {"preds": sign * columns["preds"]}))


def test_cpu_tensors_go_to_the_core_kernels():
    with Calls() as recorded:
        at.Metric(aucplug.GAUC())(torch.rand(4), torch.arange(4) % 2, torch.arange(4) // 2)
    assert "numpy" in recorded.names and "sort" not in recorded.names
