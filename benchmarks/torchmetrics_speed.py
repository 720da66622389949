"""One TorchMetrics epoch (reset, every update, compute) beside the host's own metrics."""

import torch
from harness import clicks, heading, race, rows_argument, users
from torchmetrics import MetricCollection
from torchmetrics.classification import BinaryAUROC
from torchmetrics.retrieval import RetrievalAUROC, RetrievalMRR, RetrievalNormalizedDCG

import aucplug
import aucplug_torchmetrics as at


def epoch(metric, batch_size, *columns):
    batches = list(zip(*(column.split(batch_size) for column in columns), strict=True))
    metric.to(columns[0].device)

    def run():
        metric.reset()
        for batch in batches:
            metric.update(*batch)
        values = metric.compute()
        return [v.item() for v in values.values()] if isinstance(values, dict) else values.item()

    return run


def compare(work, ours, name, peer, batch_size, columns, tolerance=1e-5):
    """The peers sum in float32, hence the tolerance."""
    peers = {name: epoch(peer, batch_size, *columns)}
    race(
        f"TorchMetrics epoch, {work}", epoch(ours, batch_size, *columns), peers, tolerance=tolerance
    )


class FourOfTheirs(MetricCollection):
    def __init__(self):
        skip = {"empty_target_action": "skip"}
        grouped = RetrievalAUROC(**skip), RetrievalNormalizedDCG(top_k=10, **skip)
        super().__init__([BinaryAUROC(), *grouped, RetrievalMRR(**skip)])

    def update(self, preds, target, user):
        super().update(preds, target, indexes=user)


def tensors(rows, device="cpu"):
    labels, scores = clicks(rows)
    return torch.from_numpy(scores).to(device), torch.from_numpy(labels).to(device)


def main():
    heading()
    rows = rows_argument(1_000_000)
    columns = tensors(rows)
    for size in 4096, 256:
        work = f"{rows:,} rows, batches of {size:,}"
        compare(work, at.AUC(), "`BinaryAUROC`", BinaryAUROC(), size, columns)

    name, peer = "`BinaryAUROC(thresholds=200)`", BinaryAUROC(thresholds=200)
    work = f"bucketed, {rows:,} rows, batches of 4,096"
    compare(work, at.BucketedAUC(), name, peer, 4096, columns, tolerance=2e-3)

    # RetrievalAUROC gives every group one vote, skips those with no positive and scores those
    # with no negative 0. It is a GAUC only where there are none of the last kind.
    scores, labels = tensors(rows // 10)
    user = torch.from_numpy(users(rows // 10)).unique(return_inverse=True)[1]
    labels *= torch.isin(user, user[labels == 0])
    name, peer = "`RetrievalAUROC`", RetrievalAUROC(empty_target_action="skip")
    work = f"GAUC, {rows // 10:,} rows, batches of 4,096"
    compare(work, at.GAUC("uniform"), name, peer, 4096, (scores, labels, user))

    ours = at.MetricSet([aucplug.AUC(), aucplug.GAUC("uniform"), aucplug.NDCG(10), aucplug.MRR()])
    work = f"AUC, GAUC, NDCG and MRR, {rows // 10:,} rows, batches of 4,096"
    compare(work, ours, "`MetricCollection`", FourOfTheirs(), 4096, (scores, labels, user))

    if torch.cuda.is_available():
        work = f"10M rows on {torch.cuda.get_device_name()}, batches of 4,096"
        columns = tensors(10_000_000, "cuda")
        compare(work, at.AUC(), "`BinaryAUROC`", BinaryAUROC(), 4096, columns)


if __name__ == "__main__":
    main()
