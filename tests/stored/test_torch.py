"""Torch metrics, state dicts and a checkpoint from release 0.1.0 open whole, and carry on."""

import io

import pytest
import torch

from tests import oracle
from tests.stored.contents import (
    ALL,
    LABELS,
    LATER,
    SCORES,
    STORED,
    USERS,
    WEIGHTS,
    opened,
    stored_bytes,
)
from tests.stored.torch_contents import Scorer, feed_torch, torch_metrics


def check_and_carry_on(name, metric):
    def expected(rows):
        ids = USERS[rows] * ("gauc" in name)
        return pytest.approx(oracle.gauc(LABELS[rows], SCORES[rows], ids, WEIGHTS[rows]))

    assert metric.compute().item() == expected(STORED)
    feed_torch(name, metric, slice(100, None) if "row_id" in name else LATER)  # repeats count once
    assert metric.compute().item() == expected(ALL)


@pytest.mark.parametrize("name", torch_metrics())
def test_a_pickle(name):
    metric = opened("torch", name)
    check_and_carry_on(name, metric)
    assert metric.higher_is_better is True
    again = torch_metrics()[name]
    again.load_state_dict(metric.state_dict())
    assert again.compute().item() == pytest.approx(metric.compute().item())


@pytest.mark.parametrize("name", torch_metrics())
def test_a_state_dict(name):
    metric = torch_metrics()[name]
    metric.load_state_dict(torch.load(io.BytesIO(stored_bytes("torch", f"{name}.pt"))))
    check_and_carry_on(name, metric)


def test_a_lightning_checkpoint():
    checkpoint = io.BytesIO(stored_bytes("torch", "lightning.ckpt"))
    module = Scorer.load_from_checkpoint(checkpoint, weights_only=False)
    assert module.hparams.watched.settings["weighting"] == "uniform"
    for name, metric in module.metrics.items():
        check_and_carry_on(name, metric)
