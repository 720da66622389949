"""The torch metrics and the Lightning module in the stored files."""

import lightning
import torch

import aucplug
import aucplug_torchmetrics as at
from tests.stored.contents import LABELS, NAMES, ROW, SCORES, USERS, WEIGHTS


def torch_metrics():
    return {
        "auc": at.AUC(),
        "auc_row_id": at.AUC(),
        "auc_device": at.AUC(force_device_path=True, ignore_index=-1),
        "bucketed": at.BucketedAUC(),
        "bucketed_device": at.BucketedAUC(force_device_path=True),
        "gauc_string": at.Metric(aucplug.GAUC()),
        "gauc_row_id_string": at.GAUC(),
        "gauc_row_id": at.GAUC(),
        "gauc_device": at.GAUC(force_device_path=True),
    }


def feed_torch(name, metric, rows):
    keywords = {"sample_weight": torch.tensor(WEIGHTS[rows])}
    if "gauc" in name:
        keywords["group_id"] = list(NAMES[rows]) if "string" in name else torch.tensor(USERS[rows])
    if "row_id" in name:
        keywords["row_id"] = torch.tensor(ROW[rows])
    metric.update(torch.tensor(SCORES[rows]), torch.tensor(LABELS[rows]), **keywords)


class Scorer(lightning.LightningModule):
    """Its checkpoint holds a core metric as a hyperparameter, and rows in the state dict."""

    def __init__(self, watched):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(3, 1)
        self.metrics = torch.nn.ModuleDict(torch_metrics())
        for metric in self.metrics.values():
            metric.persistent(True)

    def training_step(self, batch):
        return self.layer(batch).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)
