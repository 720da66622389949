"""Two tasks in three scenes, with the second labelled only where the first is positive."""

import lightning as L
import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset

import aucplug
import aucplug_torchmetrics as at
from tests import oracle

ROWS, TASKS = 151, ["click", "buy"]
LOSS = aucplug.LogLoss(from_logits=True).name


def metric_set(**settings):
    metrics = [aucplug.AUC(), aucplug.GAUC(), aucplug.LogLoss(from_logits=True)]
    return at.MetricSet(metrics, tasks=TASKS, ignore_index=-1, prefix="val/", **settings)


def columns(seed=0):
    rng, index = np.random.default_rng(seed), np.arange(ROWS)
    target = (rng.random((ROWS, 2)) < 0.6).astype(int)
    preds = rng.standard_normal((ROWS, 2)) + 2 * target - 1
    target[target[:, 0] == 0, 1] = -1
    # On three ranks, each sees only one scene.
    return {"preds": preds, "target": target, "group_id": index % 4, "segment": index % 3}


def right(columns, scene_name="{}"):
    values = {}
    for index, task in enumerate(TASKS):
        label, score = columns["target"][:, index], columns["preds"][:, index]
        for scene in None, 0, 1, 2:
            rows = (label >= 0) & ((columns["segment"] == scene) | (scene is None))
            y, p, user = label[rows], score[rows], columns["group_id"][rows]
            end = "" if scene is None else "/" + scene_name.format(scene)
            values[f"val/{task}/auc_exact{end}"] = oracle.auc(y, p)
            values[f"val/{task}/auc_grouped{end}"] = oracle.gauc(y, p, user)
            values[f"val/{task}/{LOSS}{end}"] = np.logaddexp(0, np.where(y, -p, p)).mean()
    return values


def loader(seed=0):
    return DataLoader(TensorDataset(*map(torch.tensor, columns(seed).values())), 16)


class Scaled(L.LightningModule):
    """Multiplies the scores by each epoch's factor, and logs one object with one call."""

    FACTORS = 0.2, 0.6, 2.0, 8.0, 20.0, 2.0

    def __init__(self, in_steps=True):
        super().__init__()
        self.metrics, self.in_steps = metric_set(), in_steps
        self.weight = torch.nn.Parameter(torch.ones(()))

    def training_step(self, batch):
        return self.weight * 0

    def validation_step(self, batch):
        preds, target, user, scene = batch
        preds = preds * self.FACTORS[self.current_epoch]
        self.metrics.update(preds, target, group_id=user, segment=scene)
        if self.in_steps:
            self.log_dict(self.metrics)

    def on_validation_epoch_end(self):
        if not self.in_steps:
            self.log_dict(self.metrics)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0)
