"""Exact AUC and GAUC in torch operations of fixed shapes: no loop over groups, and no waiting."""

from typing import Any

import torch
from torch import Tensor

from aucplug import GAUC, RowMetric
from aucplug_torchmetrics.batches import CPU, Batch, Core, columns_of, widened

_INTEGERS = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
_NUMBERS = (*_INTEGERS, torch.float32, torch.float64)
_WITHOUT_FLOAT64 = {"mps"}
# The way from `update` to a metric's formula and back, none of which runs on the device.
_BYPASSED = (
    *("update", "read", "read_targets", "scored", "read_scores", "check_rows", "add"),
    *("compute", "value_of", "measure"),
)

# A group's negatives share this many units of weight. Twice the number still fits in an int64.
_UNITS = 2.0**61


def has_float64(device: torch.device) -> bool:
    return device.type not in _WITHOUT_FLOAT64


def rounds_roughly(scores: Tensor) -> bool:
    """Whether these scores may come of arithmetic in 16 bits, or in a GPU's short float32."""
    return scores.element_size() < 4 or not scores.is_cpu


def sent_to_host(batch: Batch) -> tuple[Batch, Any]:
    """Start a copy to the host, and give an event that tells when it has arrived.

    On a device without events the rows stay, and there is none.
    """
    place = batch["preds"].device
    backend = getattr(torch, place.type, None)
    if backend is None or not hasattr(backend, "Event"):
        return batch, None
    sent = {
        name: c.to(CPU, non_blocking=c.device == place) if isinstance(c, Tensor) else c
        for name, c in batch.items()
    }
    arrival = backend.Event()
    arrival.record(*[backend.current_stream(place)] if hasattr(backend, "current_stream") else [])
    return sent, arrival


def can_compute(metric: Core) -> bool:
    """Whether `value` knows this metric: the share of pairs in order, or its mean over groups."""
    if isinstance(metric.pos_label, str | bytes):
        return False
    if metric.needs_groups:
        return type(metric) is GAUC  # no description tells what is averaged over groups
    return (
        isinstance(metric, RowMetric)
        and metric.counts_pairs
        and (metric.label_kind, metric.score_scale) == ("binary", "any")
        and all(getattr(type(metric), name) is getattr(RowMetric, name) for name in _BYPASSED)
    )


def can_read(batch: Batch) -> bool:
    """Whether `value` knows the types of these columns."""
    id_types = (*_INTEGERS, torch.uint32, torch.uint64)
    return all(
        getattr(column, "dtype", None) in (id_types if "group_id" in name else _NUMBERS)
        for name, column in batch.items()
    )


def value(metric: Core, batch: Batch, ignore_index: int | None) -> Tensor:
    """The value of one or more rows; NaN if it is undefined or if any row is bad."""
    scores, labels, weights = batch["preds"], widened(batch["target"]), batch.get("sample_weight")
    pos_label: Any = 1 if metric.pos_label is None else metric.pos_label
    positive = labels.eq(pos_label)
    negative = ~positive
    if ignore_index is not None:
        kept = labels != ignore_index
        positive, negative = positive & kept, negative & kept
    counted = positive | negative

    negative_label = labels.gather(0, negative.byte().argmax(0, keepdim=True))
    stray = labels != negative_label
    if metric.pos_label is None:
        stray = stray | ((negative_label != 0) & (negative_label != -1))
    bad = (negative & stray) | scores.isnan()
    if weights is not None:
        weights = torch.where(counted, weights.double(), 0.0)
        bad = bad | ~((weights >= 0) & (weights <= 1e280))

    scores, order = (scores if scores.is_floating_point() else scores.long()).sort()
    ids = [column.long() for column in columns_of(batch, "group_id")]
    for column in ids:
        order = order[column[order].argsort(stable=True)]
    positive, negative = positive[order], negative[order]
    if ids or weights is not None:
        result = _mean_over_groups(
            batch["preds"][order] if ids else scores,
            positive,
            negative,
            None if weights is None else weights[order],
            [column[order] for column in ids],
            getattr(metric, "weighting", "uniform"),
        )
    else:
        # Whole counts, so that any order of the rows gives the same bits.
        below = _running_total(negative)
        start, stop = _spans(_run_numbers([scores]))
        half_wins = ((below[start] + below[stop]) * positive).sum()
        result = half_wins.double() / (2 * below[-1] * positive.sum()).double()
    return torch.where((bad & counted).any(), torch.nan, result)


def _running_total(amounts: Tensor) -> Tensor:
    """The int64 sum before each row, then that of all rows."""
    return torch.nn.functional.pad(amounts.cumsum(0, dtype=torch.int64), (1, 0))


def _run_numbers(columns: list[Tensor]) -> Tensor:
    """Counts up from 0 wherever any of the sorted columns changes."""
    return _running_total(torch.stack([column[1:] != column[:-1] for column in columns]).any(0))


def _spans(runs: Tensor) -> tuple[Tensor, Tensor]:
    """For each row, where its run starts and stops."""
    return torch.searchsorted(runs, runs), torch.searchsorted(runs, runs, right=True)


def _mean_over_groups(
    scores: Tensor,
    positive: Tensor,
    negative: Tensor,
    weights: Tensor | None,
    ids: list[Tensor],
    weighting: str,
) -> Tensor:
    """GAUC as a mean over the positives of rows sorted by group, then score."""
    groups = _run_numbers(ids) if ids else torch.zeros_like(scores, dtype=torch.int64)
    first, last = _spans(groups)

    def group_total(rows: Tensor) -> Tensor:
        if weights is None:
            counts = _running_total(rows)
            return (counts[last] - counts[first]).double()
        if not ids:
            return (weights * rows).sum()
        return torch.zeros_like(weights).index_add_(0, groups, weights * rows)[groups]

    negatives, positives = group_total(negative), group_total(positive)
    usable = (negatives > 0) & (positives > 0)
    # A running sum of floats would drown a light group that follows a heavy one. Whole units
    # do not: though their sum wraps round, each difference within a group is exact.
    units = negative
    if weights is not None:
        units = torch.where(negative & usable, weights / negatives * _UNITS, 0.0).round().long()
    below = _running_total(units)
    start, stop = _spans(_run_numbers([*ids, scores]))
    base = below[first]
    half_wins = (below[start] - base) + (below[stop] - base)
    beaten = half_wins.double() / (2 * (below[last] - base)).double()

    counted = positive & usable
    share = (torch.ones_like(beaten) if weights is None else weights) / positives
    if weighting == "impressions":
        share *= negatives + positives
    elif weighting != "uniform":
        share *= positives * negatives if weighting == "pairs" else positives
    share = torch.where(counted, share, 0.0)
    whole = share.sum()
    mean = torch.where(counted, share * beaten, 0.0).sum() / whole
    return torch.where(whole > 1e-290, mean, torch.nan)  # less may have lost digits to underflow
