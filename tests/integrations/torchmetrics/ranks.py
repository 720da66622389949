"""One rank of the DDP tests. Runs every scenario, since starting a process is the slow part."""

import pickle
import sys
from datetime import timedelta
from pathlib import Path

import lightning as L
import numpy as np
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from torch import distributed
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    DistributedSampler,
    IterableDataset,
    TensorDataset,
)
from torchmetrics import MetricCollection

import aucplug
import aucplug_torchmetrics as at
from tests.integrations.torchmetrics import fitting
from tests.integrations.torchmetrics.support import rows_of, sample, tensors

RANKS = 3
KINDS = at.AUC, at.BucketedAUC, at.GAUC
SHARES = slice(0), slice(70), slice(70, 91)  # an empty rank, and users on both of the others
SAMPLER = at.UnpaddedSampler(range(91))  # made before there is a process group


def data(kind):
    return sample(91, grouped=kind is at.GAUC, weighted=True)


def outcome(call, *args):
    try:
        return call(*args)
    except aucplug.InputError as error:
        return str(error)


def filled(kind, rank, **settings):
    metric, mine = kind(**settings), rows_of(data(kind), SHARES[rank])
    for start in range(0, len(mine["preds"]), 16):
        metric.update(**tensors(rows_of(mine, slice(start, start + 16))))
    return metric


def uneven(kind, rank, **settings):
    return filled(kind, rank, **settings).compute().item()


def new_rows_on_one_rank(kind, rank, **settings):
    metric = kind(**settings)
    if rank:
        metric.update(**tensors(rows_of(data(kind), slice(30 * rank - 30, 30 * rank))))
    metric.compute()
    if rank == 2:
        metric.update(**tensors(rows_of(data(kind), slice(60, 91))))
    return metric.compute().item()


def types_differ_by_rank(kind, rank, **settings):
    metric, mine = kind(**settings), tensors(rows_of(data(kind), slice(rank, None, RANKS)))
    mine["preds"] = mine["preds"].to([torch.bfloat16, torch.float32, torch.float64][rank])
    mine["target"] = mine["target"].to([torch.bool, torch.int32, torch.float32][rank])
    if kind is at.GAUC:
        mine["group_id"] = [str(user) for user in mine["group_id"].tolist()]
    metric.update(**mine)
    return metric.compute().item()


def padding(kind, rank, **settings):
    metric, columns = kind(**settings), data(kind)
    if kind is at.BucketedAUC:
        metric.update(**tensors(rows_of(columns, list(SAMPLER))))
    else:
        rows = list(DistributedSampler(range(91)))
        assert len(rows) * RANKS > 91
        metric.update(**tensors(rows_of(columns, rows)), row_id=torch.tensor(rows))
    return metric.compute().item()


def synced_on_step(kind, rank, **settings):
    metric = kind(dist_sync_on_step=True, **settings)
    value = metric(**tensors(rows_of(data(kind), SHARES[rank]))).item()
    assert metric.compute().item() == value
    return value


def synced_by_hand(kind, rank, **settings):
    metric = filled(kind, rank, sync_on_compute=False, **settings)
    with metric.sync_context():
        value = metric.compute().item()
    if rank:
        own = filled(kind, rank, distributed_available_fn=lambda: False, **settings)
        assert metric.compute() == own.compute() != value
    return value


def in_a_collection(kind, rank, **settings):
    collection = MetricCollection({"one": kind(**settings), "other": kind(**settings)})
    if rank:
        collection.update(**tensors(rows_of(data(kind), SHARES[rank])))
    return collection.compute()["other"].item()


def in_a_subgroup(kind, rank, **settings):
    group = distributed.new_group([1, 2])
    metric = filled(kind, rank, process_group=group, **settings) if rank else None
    return metric.to_core().compute() if rank else None


def spoiled(kind, rank, change, **settings):
    metric = filled(kind, rank, **settings)
    if rank == 1:
        metric(**tensors(data(kind) | change))
    message = outcome(metric.compute)
    metric.reset()
    metric.merge_state(filled(kind, rank, **settings))
    return message, metric.compute().item()


def nan_score(kind, rank, **settings):
    return spoiled(kind, rank, {"preds": np.full(91, np.nan)}, **settings)


def short_column(kind, rank, **settings):
    return spoiled(kind, rank, {"sample_weight": np.ones(3)}, **settings)


def labels_differ_by_rank(kind, rank, **settings):
    metric, columns = kind(**settings), data(kind)
    metric.update(**tensors(columns | {"target": np.where(columns["target"], 1, -(rank % 2))}))
    return outcome(metric.compute)


def settings_differ_by_rank(kind, rank, **settings):
    return outcome(filled(kind, rank, pos_label=rank % 2, **settings).compute)


EXACT = [
    uneven,
    new_rows_on_one_rank,
    types_differ_by_rank,
    padding,
    synced_on_step,
    synced_by_hand,
    in_a_collection,
]
OTHERS = [in_a_subgroup, nan_score, short_column, labels_differ_by_rank, settings_differ_by_rank]


class Shard(IterableDataset):
    def __init__(self, rows):
        self.rows = rows

    def __iter__(self):
        return iter(self.rows)


class LogsAtEpochEnd(fitting.Ranker):
    """A rank with no batches takes no step, so it must log elsewhere."""

    def log_dict(self, *args, **kwargs):
        pass

    def on_validation_epoch_end(self):
        self.log("gauc_0", self.metrics[0]["gauc"])


def fit_with_an_empty_rank(rank, folder):
    model, rows = LogsAtEpochEnd(padded=False), fitting.dataset(1)
    model.layers[1] = torch.nn.Identity()  # DDP would wait for all ranks, to share its buffers
    mine = Shard([rows[row] for row in [range(0), range(45), range(45, fitting.ROWS)][rank]])
    history = fitting.History()
    trainer = fitting.trainer(max_epochs=1, callbacks=[history], default_root_dir=folder, **ddp())
    trainer.fit(model, DataLoader(fitting.dataset(0), 8), DataLoader(mine, 10))
    return history.epochs[0]["gauc_0"], model.seen.get((0, 0), {})


class Spoils(fitting.Ranker):
    def validation_step(self, batch, index):
        if self.global_rank == 1 and index == 1:
            batch[0][0] = torch.nan
        super().validation_step(batch, index)


class Tested(L.LightningModule):
    """Gives its metric the rows of the first loader, with no row_id."""

    def __init__(self, metric, in_steps):
        super().__init__()
        self.metric, self.in_steps, self.batches = metric, in_steps, []

    def test_step(self, batch, _, dataloader_idx=0):
        if dataloader_idx == 0:
            (self.metric.update if self.in_steps else lambda *b: self.batches.append(b))(*batch)

    def on_test_epoch_end(self):
        for batch in self.batches:
            self.metric.update(*batch)
        self.log("value", self.metric)


def without_row_id():
    columns = list(tensors(sample(91)).values())
    odd, even = TensorDataset(*columns), TensorDataset(*(column[:90] for column in columns))

    def test(loaders, kind=at.AUC, in_steps=True):
        run = fitting.trainer(**ddp()).test
        return outcome(lambda: run(Tested(kind(), in_steps), loaders, verbose=False)[0]["value"])

    return {
        "default": test(DataLoader(odd, 10)),
        "bucketed": test(DataLoader(odd, 10), at.BucketedAUC),
        "own sampler": test(DataLoader(odd, 10, sampler=range(91))),
        "batch sampler": test(DataLoader(odd, batch_sampler=BatchSampler(range(91), 10, False))),
        "at epoch end": test(DataLoader(odd, 10), in_steps=False),
        "no padding": test([DataLoader(even, 10), DataLoader(odd, 10)]),
    }


def ddp():
    strategy = DDPStrategy(process_group_backend="gloo", cluster_environment=LightningEnvironment())
    return {"strategy": strategy, "devices": RANKS}


def main(rank, folder):
    store = distributed.FileStore(str(folder / "store"), RANKS)
    timeout = timedelta(seconds=120)
    distributed.init_process_group("gloo", None, timeout, RANKS, rank, store)
    results = {
        (scenario.__name__, kind.__name__, forced): scenario(kind, rank, force_device_path=forced)
        for scenario in EXACT + OTHERS
        for kind in KINDS
        for forced in (False, True)
    }
    for padded in False, True:
        model = fitting.Ranker(padded, sets=2)
        results["fit", padded] = fitting.fit(model, folder / str(padded), **ddp())
    results["without row_id"] = without_row_id()
    results["empty"] = fit_with_an_empty_rank(rank, folder)
    results["spoils"] = outcome(lambda: fitting.fit(Spoils(False), folder / "spoils", **ddp()))
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(results))
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
