"""Train a small network with Lightning, stopping and checkpointing on GAUC by student."""

import tempfile

import lightning as L
import torch
from insteval import load
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from torch.utils.data import DataLoader, TensorDataset

import aucplug
import aucplug_torchmetrics as at


class Recommender(L.LightningModule):
    def __init__(self, features):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(features, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1)
        )
        self.metrics = at.MetricSet([aucplug.AUC(), aucplug.GAUC(), aucplug.NDCG(5)], prefix="val_")

    def training_step(self, batch):
        features, liked, _ = batch
        logits = self.layers(features)[:, 0]
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, liked.float())

    def validation_step(self, batch):
        features, liked, student = batch
        self.metrics.update(self.layers(features), liked, group_id=student)
        self.log_dict(self.metrics)  # the set itself, so the epoch is scored as a whole

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.01)


def main():
    train, valid = load()
    mean, spread = train.features.mean(), train.features.std()

    def loader(ratings):
        columns = ((ratings.features - mean) / spread).to_numpy(), ratings.liked, ratings.student
        rows = TensorDataset(*map(torch.tensor, columns))
        return DataLoader(rows, batch_size=1024)

    L.seed_everything(0, verbose=False)
    with tempfile.TemporaryDirectory() as folder:
        best = ModelCheckpoint(folder, monitor="val_auc_grouped", mode="max")
        trainer = L.Trainer(
            accelerator="cpu",
            max_epochs=8,
            callbacks=[best, EarlyStopping("val_auc_grouped", mode="max", patience=2)],
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(Recommender(len(mean)), loader(train), loader(valid))
    last = trainer.callback_metrics
    print(f"Last of {trainer.current_epoch} epochs:", end=" ")
    print(f"AUC {last['val_auc_exact']:.4f}, GAUC {last['val_auc_grouped']:.4f}")
    print(f"Best checkpoint: GAUC {best.best_model_score:.4f}")


if __name__ == "__main__":
    main()
