"""One rank of the DDP tests. Runs every scenario, since starting a process is the slow part."""

import faulthandler
import pickle
import sys
from datetime import timedelta
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch import distributed
from torch.utils.data import (
    DataLoader,
    DistributedSampler,
    IterableDataset,
)
from torchmetrics import MetricCollection

import aucplug
import aucplug_torchmetrics as at
from aucplug_torchmetrics.ranks import Ranks
from tests.integrations.torchmetrics import fitting, loaders, tasks
from tests.integrations.torchmetrics.loaders import RANKS, ddp
from tests.integrations.torchmetrics.support import close, outcome, rows_of, sample, tensors

KINDS = at.AUC, at.BucketedAUC, at.GAUC
SHARES = slice(0), slice(70), slice(70, 91)  # an empty rank, and users on both of the others
SAMPLER = at.UnpaddedSampler(range(91))  # made before there is a process group


def data(kind):
    return sample(91, grouped=kind is at.GAUC, weighted=True)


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
    rows = list(DistributedSampler(range(91)))
    assert len(rows) * RANKS > 91
    metric.update(**tensors(rows_of(columns, rows)), row_id=torch.tensor(rows))
    return metric.compute().item()


def no_padding(kind, rank, **settings):
    metric = kind(**settings)
    metric.update(**tensors(rows_of(data(kind), list(SAMPLER))))
    return metric.compute().item()


def row_ids_restart_on_each_rank(kind, rank, **settings):
    metric = kind(**settings)
    metric.update(**tensors(rows_of(data(kind), slice(rank, 90, RANKS))), row_id=torch.arange(30))
    return outcome(metric.compute)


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
        assert metric.compute().item() == close(own.compute().item()) != value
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
    no_padding,
    synced_on_step,
    synced_by_hand,
    in_a_collection,
]
OTHERS = [
    in_a_subgroup,
    nan_score,
    short_column,
    labels_differ_by_rank,
    settings_differ_by_rank,
    row_ids_restart_on_each_rank,
]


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
    model, rows = LogsAtEpochEnd(), fitting.dataset(1)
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


def many_rows(rank, kind, weighted, named):
    """Enough for several rounds of the exchange, with one rank far the largest."""
    columns = sample(60_000, grouped=kind is at.GAUC, weighted=weighted)
    columns |= {"row_id": np.arange(60_000)} if named else {}
    mine = [slice(0, 5), slice(5, 50_000), slice(50_000 - 999 * named, None)][rank]
    metric = kind()
    metric.update(**tensors(rows_of(columns, mine)))
    return metric.compute().item()


def on_a_group_without_the_cpu(rank):
    group = distributed.new_group(backend="cuda:gloo")
    return uneven(at.GAUC, rank, process_group=group)


def cannot_be_split(rank):
    metric = filled(at.AUC, rank)
    loaded = at.AUC()
    loaded.merge_state(filled(at.AUC, rank, sync_on_compute=False).metric_state)
    whole = at.Metric(aucplug.XAUC())
    whole.update(**tensors(rows_of(data(at.AUC), SHARES[rank])))
    return [one.compute().item() for one in (metric.clone(), loaded, whole)]


def exchanges_of_a_set(rank):
    """The values, and how often the rows went from rank to rank. Rank 0 has no rows."""
    metrics, columns = tasks.metric_set(), tasks.columns()
    if rank:
        metrics.update(**tensors(rows_of(columns, slice(rank - 1, None, 2))))
    with mock.patch.object(Ranks, "exchange", autospec=True, side_effect=Ranks.exchange) as counted:
        return {key: value.item() for key, value in metrics.compute().items()}, counted.call_count


def segments_on_one_rank(rank):
    metrics, mine = at.MetricSet([aucplug.AUC()]), tensors(sample(seed=rank))
    metrics.update(**mine, segment=torch.arange(90) % 2 if rank == 1 else None)
    return metrics.compute()


def trains_unpadded(folder):
    rows = fitting.dataset(0)
    loader = DataLoader(rows, 10, sampler=at.UnpaddedSampler(rows))
    fitting.trainer(max_epochs=1, default_root_dir=folder, **ddp()).fit(fitting.Ranker(), loader)


def main(rank, folder):
    faulthandler.dump_traceback_later(380, exit=True)  # a rank that hangs says where
    store = distributed.FileStore(str(folder / "store"), RANKS)
    timeout = timedelta(seconds=60)
    distributed.init_process_group("gloo", None, timeout, RANKS, rank, store)
    results = {
        (scenario.__name__, kind.__name__, forced): scenario(kind, rank, force_device_path=forced)
        for scenario in EXACT + OTHERS
        for kind in KINDS
        for forced in (False, True)
    }
    for case in product((at.AUC, at.GAUC), (False, True), (False, True)):
        results["many", case[0].__name__, *case[1:]] = many_rows(rank, *case)
    results["no cpu"] = on_a_group_without_the_cpu(rank)
    results["whole"] = cannot_be_split(rank)
    for way in fitting.WAYS:
        results["fit", way] = fitting.fit(fitting.Ranker(way, sets=2), folder / way, **ddp())
    results["set"] = fitting.fit_a_set(folder / "set", **ddp())
    results["exchanges"] = exchanges_of_a_set(rank)
    results["some segments"] = outcome(segments_on_one_rank, rank)
    results["trains unpadded"] = outcome(trains_unpadded, folder)
    results["empty"] = fit_with_an_empty_rank(rank, folder)
    results["spoils"] = outcome(lambda: fitting.fit(Spoils(), folder / "spoils", **ddp()))
    results |= loaders.run_all()
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(results))
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
