"""What the device path promises beyond right values."""

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch.overrides import TorchFunctionMode

import aucplug
import aucplug_torchmetrics as at
from aucplug import InputError
from aucplug_torchmetrics import device
from tests.integrations.torchmetrics.support import (
    Path,
    all_kinds,
    close,
    device_paths,
    expected,
    needs_cuda,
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


def use_without_waiting(path, kind, columns):
    metric = path.make(kind, ignore_index=-1)
    metric.update(**columns)
    if kind is not at.BucketedAUC:
        metric.update(**columns, row_id=columns["target"])
        assert metric(**columns).device.type == path.device
    assert metric.update_called


@all_kinds
@pytest.mark.parametrize("weighted", [False, True])
def test_update_and_forward_never_read_a_value(kind, weighted):
    # Meta tensors have no values, so whatever would make the host wait for one raises.
    path, columns = Path("meta", False), sample(grouped=kind is at.GAUC, weighted=weighted)
    use_without_waiting(path, kind, {name: path.tensor(c) for name, c in columns.items()})


@pytest.mark.gpu
@needs_cuda
@all_kinds
def test_update_and_forward_never_wait_for_cuda(kind):
    path, columns = Path("cuda", False), sample(grouped=kind is at.GAUC, weighted=True)
    columns = {name: path.tensor(column) for name, column in columns.items()}
    torch.cuda.set_sync_debug_mode("error")
    try:
        use_without_waiting(path, kind, columns)
    finally:
        torch.cuda.set_sync_debug_mode("default")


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
@pytest.mark.parametrize(
    "make", [lambda p: p.make(at.BucketedAUC), lambda p: p.make(at.AUC, compute_on_cpu=True)]
)
def test_the_buffer_has_a_fixed_size(path, make):
    columns, metric, fullest = sample(700_000), make(path), 0
    for start in range(0, 700_000, 50_000):
        metric.update(*(path.tensor(column[start : start + 50_000]) for column in columns.values()))
        fullest = max(fullest, sum(len(batch["preds"]) for batch in metric._state.waiting))
    assert 0 < fullest < 2**18
    assert metric.compute().item() == close(roc_auc_score(columns["target"], columns["preds"]))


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


def test_cpu_tensors_go_to_the_core_kernels():
    with Calls() as recorded:
        at.Metric(aucplug.GAUC())(torch.rand(4), torch.arange(4) % 2, torch.arange(4) // 2)
    assert "numpy" in recorded.names and "sort" not in recorded.names
