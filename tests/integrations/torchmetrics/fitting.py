"""A small ranking model under a real Trainer, which remembers what it predicted."""

import lightning as L
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from torch.utils.data import DataLoader, TensorDataset
from torchmetrics import MetricCollection

import aucplug_torchmetrics as at
from tests.integrations.torchmetrics import tasks
from tests.integrations.torchmetrics.support import close, expected, sample, tensors

ROWS = 61  # no number of ranks divides it
WAYS = "default", "row_id", "unpadded"  # of counting each row once
SIGNAL_BY_EPOCH = [-1.0, 0.0, 3.0, 0.0, -1.0, 3.0]


def dataset(seed):
    preds, target, user = tensors(sample(ROWS, seed, grouped=True)).values()
    features = torch.stack([preds / 4 + target, torch.arange(ROWS).sin()], 1)
    return TensorDataset(features, target, user, torch.arange(ROWS))


class Ranker(L.LightningModule):
    def __init__(self, way="default", sets=1):
        super().__init__()
        self.way, self.seen = way, {}
        self.layers = torch.nn.Sequential(torch.nn.Linear(2, 1), torch.nn.BatchNorm1d(1))
        self.train_auc = at.AUC()
        metrics = {"auc": at.AUC(), "gauc": at.GAUC(), "device": at.GAUC(force_device_path=True)}
        metrics = MetricCollection(metrics | {"bucketed": at.BucketedAUC()})
        self.metrics = torch.nn.ModuleList(metrics.clone(postfix=f"_{i}") for i in range(sets))

    def on_train_epoch_start(self):
        # Steers the model, so that the best epoch is neither the first nor the last.
        signal = SIGNAL_BY_EPOCH[self.current_epoch]
        self.layers[0].weight.data.copy_(torch.tensor([[signal, 1.0]]))
        self.layers[0].bias.data.zero_()
        self.trained_on = {"preds": [], "target": []}

    def training_step(self, batch, _):
        logits = self.layers(batch[0])[:, 0]
        self.trained_on["preds"] += logits.tolist()
        self.trained_on["target"] += batch[1].tolist()
        self.train_auc(logits, batch[1])
        self.log("train_auc", self.train_auc, on_step=True, on_epoch=True)
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, batch[1].to(logits))

    def validation_step(self, batch, _, dataloader_idx=0):
        features, target, user, row = batch
        logits, metrics = self.layers(features)[:, 0], self.metrics[dataloader_idx]
        metrics.update(logits, target, group_id=user, row_id=row if self.way == "row_id" else None)
        self.log_dict(metrics, add_dataloader_idx=False)
        if not self.trainer.sanity_checking:
            seen = self.seen.setdefault((self.current_epoch, dataloader_idx), {})
            columns = (column.tolist() for column in (logits, target, user))
            seen.update(zip(row.tolist(), zip(*columns, strict=True), strict=True))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


class History(L.Callback):
    def __init__(self):
        self.epochs = []

    def on_validation_end(self, trainer, _):
        if not trainer.sanity_checking:
            self.epochs.append({name: v.item() for name, v in trainer.callback_metrics.items()})


def trainer(**settings):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return L.Trainer(**{"accelerator": "cpu"} | quiet | settings)


def fit(model, folder, **settings):
    """Train until stopped, and return what `check` needs."""
    history, best = History(), ModelCheckpoint(folder, monitor="gauc_0", mode="max")
    callbacks = [history, best, EarlyStopping("gauc_0", mode="max", patience=2)]
    sets = [dataset(seed + 1) for seed in range(len(model.metrics))]
    # On three ranks, 21, 20 and 20 rows make uneven numbers of batches.
    loaders = [
        DataLoader(rows, 10, sampler=at.UnpaddedSampler(rows) if model.way == "unpadded" else None)
        for rows in sets
    ]
    training = DataLoader(dataset(0), 8, drop_last=True)
    trainer(max_epochs=6, callbacks=callbacks, **settings).fit(model, training, loaders)
    return history.epochs, model.seen, best.best_model_score.item(), best.best_model_path


def check(*ranks):
    """Every logged value is the oracle's over all rows, and both callbacks followed GAUC."""
    history, _, best_score, best_path = ranks[0]
    for epoch, index in ranks[0][1]:
        rows = {row: values for rank in ranks for row, values in rank[1][epoch, index].items()}
        assert len(rows) == ROWS
        preds, target, user = zip(*rows.values(), strict=True)
        columns = {"preds": preds, "target": target}
        auc, gauc = expected(columns), expected(columns | {"group_id": user})
        for logged in (rank[0][epoch] for rank in ranks):
            assert logged[f"auc_{index}"] == logged[f"bucketed_{index}"] == auc
            assert [logged[f"gauc_{index}"], logged[f"device_{index}"]] == close([gauc, gauc])
    values = [logged["gauc_0"] for logged in history]
    assert len(values) == 5 and best_score == values[2] == max(values) and "epoch=2-" in best_path


def fit_a_set(folder, in_steps=True, **settings):
    """Stop and checkpoint on one scene's loss, in the callbacks' default direction."""
    history, watched = History(), f"val/buy/{tasks.LOSS}/2"
    best = ModelCheckpoint(folder, monitor=watched)
    callbacks = [history, best, EarlyStopping(watched, patience=2)]
    run = trainer(max_epochs=6, callbacks=callbacks, num_sanity_val_steps=3, **settings)
    run.fit(tasks.Scaled(in_steps), tasks.loader(), tasks.loader())
    return history.epochs, best.best_model_path


def check_a_set(history, best_path):
    rows = tasks.columns()
    assert len(history) == 5 and "epoch=2-" in best_path
    for logged, factor in zip(history[:4], tasks.Scaled.FACTORS, strict=False):
        assert logged == close(tasks.right(rows | {"preds": rows["preds"] * factor}), abs=1e-9)
