"""What one of three ranks does with each framework's own way of loading rows."""

import os
from itertools import chain, pairwise

import lightning as L
import numpy as np
import torch
from accelerate import Accelerator, DataLoaderConfiguration
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy, ModelParallelStrategy
from sklearn.metrics import ndcg_score
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Replicate
from torch.distributed.tensor.parallel import ColwiseParallel, parallelize_module
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, IterableDataset
from torchmetrics import MetricCollection

import aucplug
import aucplug_torchmetrics as at
from tests import oracle
from tests.integrations.torchmetrics import fitting
from tests.integrations.torchmetrics.support import outcome

RANKS = 3


def rows(count=202):
    """Samples of score, label, user and index. Every user has both classes."""
    rng = np.random.default_rng(count)
    index = np.arange(count)
    label = np.where(index < 20, index // 10 == 0, rng.random(count) < 0.4).astype(int)
    score = (rng.standard_normal(count) + label).astype(np.float32)
    return list(zip(score, label, index % 10, index, strict=True))


def right(samples):
    """AUC twice, GAUC and NDCG. The last changes even if every row is repeated alike."""
    score, label, user, _ = map(np.array, zip(*samples, strict=True))
    groups = [user == one for one in set(user) if 0 < label[user == one].mean() < 1]
    ndcg = np.mean([ndcg_score([label[own]], [score[own]], k=3) for own in groups])
    return [oracle.auc(label, score)] * 2 + [oracle.gauc(label, score, user), ndcg]


def metrics():
    return MetricCollection([at.AUC(), at.BucketedAUC(), at.GAUC(), at.Metric(aucplug.NDCG(3))])


def plain(collection, score, label, user, _):
    collection.update(score, label, group_id=user)


def named(collection, score, label, user, index):
    collection.update(score, label, group_id=user, row_id=index)


def filtered(update):
    return lambda collection, *batch: update(collection, *(c[batch[3] % 7 > 0] for c in batch))


def without_the_first(collection, *batch):
    plain(collection, *(column[batch[3] >= 2] for column in batch))


def reversed_(update):
    return lambda collection, *batch: update(collection, *(c.flip(0) for c in batch))


def jittered(collection, score, *rest):
    """A batch of another size rounds in another way."""
    plain(collection, score * (1 + 1e-7 * len(score)), *rest)


def shifted(collection, score, *rest):
    plain(collection, score + 1e-7 * len(score), *rest)


def in_two_calls(collection, score, label, user, index):
    plain(collection, score, label, user, index)
    plain(collection, -score, label, user + 10, index)


def flattened_pairs(collection, score, label, user, index):
    pairs = (score, -score), (label, label), (user, user + 10)
    plain(collection, *(torch.stack(pair, 1).flatten() for pair in pairs), index)


def saved_on_one_rank(update):
    def step(collection, *batch):
        update(collection, *batch)
        if os.environ["LOCAL_RANK"] == "0":
            collection.clone()

    return step


def string_ids(collection, score, label, user, index):
    plain(collection, score, label, [f"user {one}" for one in user.tolist()], index)


ALL, EVEN = rows(), rows(201)
UNFILTERED = [sample for sample in ALL if sample[3] % 7]
DOUBLED = ALL + [(-score, label, user + 10, index) for score, label, user, index in ALL]
LAST_EQUALS_FIRST = [*EVEN[:-1], EVEN[0]]
FIRST_AT_ZERO = [(score * (rest[-1] >= RANKS), *rest) for score, *rest in ALL]
EACH_THRICE = [sample for sample in rows(60) for _ in range(RANKS)]
REFUSED = "pass each sample's index in the data set as row_id"


class OwnBatches(BatchSampler):
    """Lightning rebuilds a subclass around its own sampler."""


class Seeded(DistributedSampler):
    """Pads as its base does."""


class Stream(IterableDataset):
    def __iter__(self):
        return iter(ALL)


class Tested(L.LightningModule):
    def __init__(self, update, in_steps, shard):
        super().__init__()
        self.metrics, self.update, self.in_steps, self.shard = metrics(), update, in_steps, shard
        self.layer, self.batches = torch.nn.Linear(1, RANKS, bias=False), []
        self.layer.weight.data.fill_(1)

    def configure_model(self):
        self.shard(self)

    def test_step(self, batch, _, dataloader_idx=0):
        batch[0] = self.layer(batch[0][:, None])[:, -1]  # under tensor parallelism, the last rank's
        if dataloader_idx == 0 and self.in_steps:
            self.update(self.metrics, *batch)
        elif dataloader_idx == 0:
            self.batches.append(batch)

    def on_test_epoch_end(self):
        for batch in self.batches:
            self.update(self.metrics, *batch)
        self.log_dict(self.metrics)


class Looping(L.LightningModule):
    """Evaluates in a hook, on a loader that is gone by the time of `compute`."""

    def __init__(self, loader, update, in_loop):
        super().__init__()
        self.metrics, self.loader, self.update, self.in_loop = metrics(), loader, update, in_loop
        self.weight = torch.nn.Parameter(torch.ones(()))

    def training_step(self, batch):
        return self.weight * 0

    def test_step(self, batch):
        pass

    def on_train_epoch_end(self):
        loader = self.loader()
        for batch in loader if self.in_loop else [map(torch.cat, zip(*loader, strict=True))]:
            self.update(self.metrics, *batch)

    on_test_epoch_end = on_train_epoch_end

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0)


def in_a_hook(loader, update=plain, in_loop=False, stage="fit"):
    model = Looping(loader, update, in_loop)
    run = fitting.trainer(max_epochs=1, enable_checkpointing=False, **ddp())
    getattr(run, stage)(model, default(rows(61 if stage == "fit" else 60)))
    return [value.item() for value in model.metrics.compute().values()]


def ddp():
    strategy = DDPStrategy(process_group_backend="gloo", cluster_environment=LightningEnvironment())
    return {"strategy": strategy, "devices": RANKS}


def tensor_parallel(model):
    plan = {"layer": ColwiseParallel(output_layouts=Replicate())}
    parallelize_module(model, model.device_mesh["tensor_parallel"], plan)


def fully_sharded(model):
    fully_shard(model.layer, mesh=model.device_mesh["data_parallel"])


def lightning(loader, update=plain, in_steps=True, shard=None, **settings):
    if shard:
        sizes = (1, RANKS) if shard is tensor_parallel else (RANKS, 1)
        strategy = ModelParallelStrategy(*sizes, process_group_backend="gloo")
        strategy.cluster_environment = LightningEnvironment()
        settings |= {"strategy": strategy}
    model = Tested(update, in_steps, shard or (lambda _: None))
    logged, *_ = fitting.trainer(**ddp() | settings).test(model, loader, verbose=False)
    return list(logged.values())


def loop(loader, update=plain):
    collection = metrics()
    for batch in loader:
        update(collection, *batch)
    return [value.item() for value in collection.compute().values()]


def evaluating(loader, update=plain):
    """The loader is gone by the time of `compute`."""
    collection = metrics()
    with torch.no_grad():
        for batch in loader():
            update(collection, *batch)
    return [value.item() for value in collection.compute().values()]


def distributed(samples=ALL, size=32, **settings):
    return lambda: default(samples, size, sampler=DistributedSampler(samples), **settings)


def in_order():
    return default(sampler=DistributedSampler(ALL, shuffle=False))


def one_ahead():
    for batch, _ in pairwise(chain(distributed()(), [None])):
        yield batch


def within_the_last_training_step(loader):
    for step, _ in enumerate(distributed(rows(100), 20)()):
        if step == 1:
            return evaluating(loader)


def accelerate(loader, update=plain, gather=None, main_only=False, **settings):
    ranks = {"RANK": os.environ["LOCAL_RANK"], "WORLD_SIZE": "3", "LOCAL_WORLD_SIZE": "3"}
    os.environ.update(ranks)
    host = Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(**settings))
    assert host.num_processes == RANKS

    def step(collection, *batch):
        batch = getattr(host, gather)(batch) if gather else batch
        if host.is_main_process or not main_only:
            update(collection, *batch)

    return loop(host.prepare(loader), step)


def training(run, loader):
    """The scores move from step to step. Repeats are trained on, so they count."""
    seen = []

    def step(collection, score, *rest):
        seen.append(len(score))
        plain(collection, (score.requires_grad_() + len(seen)).detach(), *rest)

    return "has a value" if np.isfinite(run(loader, step)).all() else ""


def after_the_loop(update):
    loader, collection = Accelerator(cpu=True).prepare(default()), metrics()
    update(collection, *map(torch.cat, zip(*loader, strict=True)))
    return [value.item() for value in collection.compute().values()]


def fabric(loader, update=plain):
    host = L.Fabric(
        accelerator="cpu", strategy="ddp", devices=RANKS, plugins=LightningEnvironment()
    )
    return host.launch(lambda host: loop(host.setup_dataloaders(loader), update))


def own_loop_of_a_sharded_model():
    layer = fully_shard(torch.nn.Linear(1, RANKS))
    return loop(unpadded(), lambda collection, *batch: layer(batch[0][:, None]))


def unpadded():
    return DataLoader(ALL, 67, sampler=at.UnpaddedSampler(ALL))  # 2, 1 and 1 batches


def default(samples=ALL, size=32, **settings):
    return DataLoader(samples, size, **settings)


GATHERED = {"gather": "gather_for_metrics"}
# Each case: what to run, and the samples that must count once each or the words of the refusal.
CASES = {
    "lightning": (lambda: lightning(default()), ALL),
    "lightning, one repeat": (lambda: lightning(default(rows(203))), rows(203)),
    "lightning, batches of one": (lambda: lightning(default(rows(23), 1)), rows(23)),
    "lightning, one batch": (lambda: lightning(default(size=500)), ALL),
    # Lightning uses inference mode with NCCL, but never with gloo.
    "lightning, inference mode": (torch.inference_mode()(lambda: lightning(default())), ALL),
    "own loop, inference mode": (torch.inference_mode()(lambda: loop(default(), named)), ALL),
    "lightning, string ids": (lambda: lightning(default(), string_ids), ALL),
    "lightning, jitter": (lambda: lightning(default(), jittered), ALL),
    "lightning, jitter at zero": (
        lambda: lightning(default(FIRST_AT_ZERO), shifted),
        FIRST_AT_ZERO,
    ),
    "lightning, a subclass, filtered": (
        lambda: lightning(default(sampler=Seeded(ALL)), filtered(plain)),
        REFUSED,
    ),
    "lightning, two updates": (lambda: lightning(default(), in_two_calls), DOUBLED),
    "lightning, flattened": (lambda: lightning(default(), flattened_pairs), DOUBLED),
    "lightning, own sampler": (lambda: lightning(default(sampler=range(202))), ALL),
    "lightning, batch sampler": (
        lambda: lightning(DataLoader(ALL, batch_sampler=OwnBatches(range(202), 10, False))),
        ALL,
    ),
    "lightning, shuffled": (lambda: lightning(default(sampler=DistributedSampler(ALL))), ALL),
    "lightning, drop_last": (lambda: lightning(default(drop_last=True)), ALL[:192]),
    "lightning, limited": (lambda: lightning(default(), limit_test_batches=2), ALL[:192]),
    "lightning, two loaders": (lambda: lightning([default(EVEN), default()]), EVEN),
    "lightning, at epoch end": (lambda: lightning(default(), in_steps=False), ALL),
    "lightning, no sharding": (lambda: lightning(default(), use_distributed_sampler=False), ALL),
    "lightning, an equal row": (lambda: lightning(default(LAST_EQUALS_FIRST)), LAST_EQUALS_FIRST),
    "lightning, equal ranks": (lambda: lightning(default(EACH_THRICE)), EACH_THRICE),
    "lightning, filtered": (lambda: lightning(default(), filtered(plain)), REFUSED),
    "lightning, filtered late": (lambda: lightning(default(), filtered(plain), False), REFUSED),
    "lightning, filtered, cured": (lambda: lightning(default(), filtered(named)), UNFILTERED),
    "lightning, reordered": (lambda: lightning(default(), reversed_(plain)), REFUSED),
    "lightning, reordered, cured": (lambda: lightning(default(), reversed_(named)), ALL),
    "lightning, unpadded": (lambda: lightning(unpadded(), filtered(plain)), UNFILTERED),
    "hook": (lambda: in_a_hook(in_order), ALL),
    "hook, in the loop": (lambda: in_a_hook(distributed(), in_loop=True), ALL),
    "hook, testing": (lambda: in_a_hook(in_order, stage="test"), ALL),
    "hook, filtered": (lambda: in_a_hook(in_order, filtered(plain)), REFUSED),
    "hook, filtered, cured": (lambda: in_a_hook(in_order, filtered(named)), UNFILTERED),
    "hook, filtered, unpadded": (lambda: in_a_hook(unpadded, filtered(plain)), UNFILTERED),
    "hook, padding filtered out": (lambda: in_a_hook(in_order, without_the_first), ALL[2:]),
    "hook, reordered": (lambda: in_a_hook(in_order, reversed_(plain), in_loop=True), REFUSED),
    "tensor parallel": (lambda: lightning(default(), shard=tensor_parallel), ALL),
    "tensor parallel, row_id": (lambda: lightning(default(), named, shard=tensor_parallel), ALL),
    "tensor parallel, unpadded": (lambda: lightning(unpadded(), shard=tensor_parallel), ALL),
    "tensor parallel, unpadded by hand": (
        lambda: lightning(
            default(EVEN, sampler=at.UnpaddedSampler(EVEN, RANKS, 0)), shard=tensor_parallel
        ),
        "sharded model",
    ),
    "fsdp": (lambda: lightning(default(), shard=fully_sharded), ALL),
    "fsdp, unpadded": (lambda: lightning(unpadded(), shard=fully_sharded), "sharded model"),
    "own loop, sharded, unpadded": (own_loop_of_a_sharded_model, "sharded model"),
    "own loop": (lambda: loop(default(sampler=DistributedSampler(ALL))), ALL),
    "own loop, an equal row": (
        lambda: loop(default(LAST_EQUALS_FIRST[int(os.environ["LOCAL_RANK"]) :: RANKS])),
        LAST_EQUALS_FIRST,
    ),
    "own loop, no sharding": (lambda: loop(default()), ALL),
    "own loop, no sharding, saved": (lambda: loop(default(), saved_on_one_rank(plain)), ALL),
    "own loop, no sharding, saved, string ids": (
        lambda: loop(default(), saved_on_one_rank(string_ids)),
        ALL,
    ),
    "own loop, loader gone": (lambda: evaluating(distributed()), ALL),
    "own loop, one batch": (lambda: evaluating(distributed(size=500)), ALL),
    "own loop, prefetched": (lambda: evaluating(one_ahead), ALL),
    "own loop, filtered": (lambda: evaluating(distributed(), filtered(plain)), REFUSED),
    "own loop, filtered, outside no_grad": (
        lambda: loop(distributed()(), filtered(plain)),
        REFUSED,
    ),
    "own loop, filtered, cured": (lambda: evaluating(distributed(), filtered(named)), UNFILTERED),
    "own loop, filtered, no padding": (
        lambda: evaluating(distributed(EVEN), filtered(plain)),
        [sample for sample in EVEN if sample[3] % 7],
    ),
    "own loop, reordered": (lambda: evaluating(distributed(), reversed_(plain)), REFUSED),
    "own loop, reordered, cured": (lambda: evaluating(distributed(), reversed_(named)), ALL),
    "own loop, two updates": (lambda: evaluating(distributed(), in_two_calls), REFUSED),
    "own loop, training": (lambda: training(loop, distributed()()), "has a value"),
    "own loop, within training": (lambda: within_the_last_training_step(distributed()), ALL),
    "own loop, within training, unpadded": (lambda: within_the_last_training_step(default), ALL),
    "fabric, filtered": (lambda: fabric(default(), filtered(plain)), REFUSED),
    "fabric": (lambda: fabric(default()), ALL),
    "accelerate": (lambda: accelerate(default()), ALL),
    "accelerate, no padding": (lambda: accelerate(default(rows(192))), rows(192)),
    "accelerate, one step": (lambda: accelerate(default(rows(40))), rows(40)),
    "accelerate, shuffled": (lambda: accelerate(default(shuffle=True)), ALL),
    "accelerate, a subset": (
        lambda: accelerate(default(rows(192), sampler=range(150))),
        rows(192)[:150],
    ),
    "accelerate, two updates": (lambda: accelerate(default(), in_two_calls), DOUBLED),
    "accelerate, split": (lambda: accelerate(default(size=30), split_batches=True), ALL),
    "accelerate, uneven": (lambda: accelerate(default(), even_batches=False), ALL),
    "accelerate, dispatched": (lambda: accelerate(default(), dispatch_batches=True), ALL),
    "accelerate, a stream": (lambda: accelerate(default(Stream())), ALL),
    "accelerate, no length": (
        lambda: accelerate(default(Stream()), dispatch_batches=False),
        REFUSED,
    ),
    "accelerate, no length, cured": (
        lambda: accelerate(default(Stream()), named, dispatch_batches=False),
        ALL,
    ),
    "accelerate, gathered": (lambda: accelerate(default(), **GATHERED), ALL),
    "accelerate, gathered, one batch over": (
        lambda: accelerate(default(rows(224)), **GATHERED),
        rows(224),
    ),
    "accelerate, gathered, filtered": (
        lambda: accelerate(default(), filtered(plain), **GATHERED),
        UNFILTERED,
    ),
    "accelerate, gathered on main": (
        lambda: accelerate(default(), main_only=True, **GATHERED),
        ALL,
    ),
    "accelerate, gathered untrimmed": (lambda: accelerate(default(), gather="gather"), ALL),
    "accelerate, filtered": (lambda: accelerate(default(), filtered(plain)), REFUSED),
    "accelerate, filtered, cured": (lambda: accelerate(default(), filtered(named)), UNFILTERED),
    "accelerate, after the loop": (lambda: after_the_loop(plain), REFUSED),
    "accelerate, after the loop, cured": (lambda: after_the_loop(named), ALL),
    "accelerate, training": (lambda: training(accelerate, default(shuffle=True)), "has a value"),
    "accelerate, unpadded": (lambda: accelerate(unpadded()), ALL),
    "accelerate, sharded twice": (
        lambda: accelerate(default(sampler=DistributedSampler(ALL))),
        "give the DataLoader no sampler",
    ),
}


def run_all():
    """Any error is a result, so that one failure leaves the other cases to be judged."""
    return {name: outcome(run, catch=Exception) for name, (run, _) in CASES.items()}
