"""aucplug's metrics for TorchMetrics and Lightning."""

from aucplug import needs_extra

with needs_extra("torchmetrics"):
    from aucplug_torchmetrics.metric import Metric, unpickle
    from aucplug_torchmetrics.metric_set import MetricSet
    from aucplug_torchmetrics.sampler import UnpaddedSampler
    from aucplug_torchmetrics.shortcuts import AUC, GAUC, BucketedAUC

__all__ = ["AUC", "GAUC", "BucketedAUC", "Metric", "MetricSet", "UnpaddedSampler", "unpickle"]
