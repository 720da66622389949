"""The three main metrics under their own names."""

from typing import Any

import aucplug
from aucplug_torchmetrics.metric import Metric


class AUC(Metric):
    """Exact AUC; takes the place of `BinaryAUROC`.

    Parameters
    ----------
    max_fpr, pos_label
        As for `aucplug.AUC`.
    thresholds : None
        Accepted as in `BinaryAUROC`. In place of any other value, use `BucketedAUC`.
    validate_args : bool
        Accepted as in `BinaryAUROC`. Input is checked either way.
    **kwargs
        As for `Metric`, such as `ignore_index`.

    Examples
    --------
    >>> import torch
    >>> AUC()(torch.tensor([9.0, 0.6, 0.7, -4.0]), torch.tensor([1, 1, 0, 0]))
    tensor(0.7500, dtype=torch.float64)
    """

    def __init__(
        self,
        max_fpr: float | None = None,
        *,
        pos_label: float | None = None,
        thresholds: None = None,
        validate_args: bool = True,
        **kwargs: Any,
    ) -> None:
        if thresholds is not None:
            raise aucplug.InputError("AUC is exact; in place of thresholds, use BucketedAUC()")
        super().__init__(aucplug.AUC(max_fpr=max_fpr, pos_label=pos_label), **kwargs)


class BucketedAUC(Metric):
    """AUC in fixed memory.

    Parameters
    ----------
    max_buckets, pos_label
        As for `aucplug.BucketedAUC`.
    **kwargs
        As for `Metric`, such as `ignore_index`.
    """

    def __init__(
        self, max_buckets: int = 65536, *, pos_label: float | None = None, **kwargs: Any
    ) -> None:
        super().__init__(aucplug.BucketedAUC(max_buckets, pos_label=pos_label), **kwargs)


class GAUC(Metric):
    """The weighted mean of each group's AUC. `update` needs `group_id`.

    Parameters
    ----------
    weighting, pos_label
        As for `aucplug.GAUC`.
    **kwargs
        As for `Metric`, such as `ignore_index`.
    """

    def __init__(
        self, weighting: str = "impressions", *, pos_label: float | None = None, **kwargs: Any
    ) -> None:
        super().__init__(aucplug.GAUC(weighting, pos_label=pos_label), **kwargs)
