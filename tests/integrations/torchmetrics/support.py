"""Data, and the ways in which rows can travel through the plugin."""

import sys
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pytest
import torch

import aucplug
import aucplug_torchmetrics as at
from tests import oracle


class Path(NamedTuple):
    device: str
    forced: bool

    @property
    def defers(self):
        return self.forced or self.device != "cpu"

    def make(self, kind, *args, **settings):
        return kind(*args, force_device_path=self.forced, **settings).to(self.device)

    def tensor(self, values, dtype=None):
        return torch.as_tensor(values, dtype=dtype, device=self.device)

    def feed(self, metric, columns, cuts=()):
        """Update with the columns, split at `cuts`."""
        edges = [0, *cuts, len(columns["preds"])]
        for start, stop in pairwise(edges):
            metric.update(**{name: self.tensor(c[start:stop]) for name, c in columns.items()})
        return metric


LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
DEVICE_PATHS = [
    pytest.param(Path("cpu", True), id="device-path-on-cpu"),
    pytest.param(Path("cuda", False), id="cuda", marks=[pytest.mark.gpu, needs_cuda]),
]
device_paths = pytest.mark.parametrize("path", DEVICE_PATHS)
all_paths = pytest.mark.parametrize(
    "path", [pytest.param(Path("cpu", False), id="cpu"), *DEVICE_PATHS]
)
all_kinds = pytest.mark.parametrize("kind", [at.AUC, at.BucketedAUC, at.GAUC])
close = partial(pytest.approx, rel=0, abs=1e-12, nan_ok=True)


def outcome(call, *args, catch=aucplug.InputError):
    try:
        return call(*args)
    except catch as error:
        return str(error)


def sample(rows=90, seed=0, grouped=False, weighted=False):
    """Columns by the names that `update` gives them: tied logits, and ids that need 64 bits."""
    rng = np.random.default_rng(seed)
    target = rng.integers(0, 2, rows)
    columns = {
        "preds": (np.round(4 * rng.standard_normal(rows)) / 2 + target).astype(np.float32),
        "target": target,
        "group_id": rng.integers(0, 7, rows) + 2**62,
        "sample_weight": rng.random(rows) * (rng.random(rows) < 0.9),
    }
    unwanted = {"group_id": not grouped, "sample_weight": not weighted}
    return {name: column for name, column in columns.items() if not unwanted.get(name)}


def rows_of(columns, rows):
    return {name: column[rows] for name, column in columns.items()}


def tensors(columns):
    return {name: torch.as_tensor(column) for name, column in columns.items()}


def expected(columns, weighting="impressions"):
    labels, scores, weights = columns["target"], columns["preds"], columns.get("sample_weight")
    if "group_id" in columns:
        return oracle.gauc(labels, scores, columns["group_id"], weights, weighting)
    return oracle.auc(labels, scores, weights)
