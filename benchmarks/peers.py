"""Other ways to get AUC and GAUC. Each gets its input ready-made, in the form it likes best."""

import numpy as np
import polars as pl
import polars_ds
import rapidstats
import scors
from sklearn.metrics import roc_auc_score


def auc_peers(labels, scores, weights=None, slow_too=False):
    flags = labels.astype(np.uint8)
    frame = pl.DataFrame({"y": labels.astype(np.uint32), "s": scores})
    typed = None if weights is None else weights.astype(scores.dtype)
    peers = {
        "scors": lambda: scors.roc_auc(flags, scores, weights=typed),
        "rapidstats": lambda: rapidstats.metrics.roc_auc(flags, scores, weights),
    }
    if weights is None:
        peers["polars-ds"] = lambda: frame.select(polars_ds.query_roc_auc("y", "s")).item()
    if slow_too:
        peers["scikit-learn"] = lambda: roc_auc_score(labels, scores, sample_weight=weights)
    return peers


def polars_gauc(frame):
    """GAUC by impressions from the columns y, s and g, with the rank-sum formula."""
    rows, positives = pl.col("rows"), pl.col("positives").cast(pl.Float64)
    auc = (pl.col("ranks") - positives * (positives + 1) / 2) / (positives * (rows - positives))
    return (
        frame.lazy()
        .group_by("g")
        .agg(
            rows=pl.len(),
            positives=pl.col("y").sum(),
            ranks=(pl.col("s").rank().cast(pl.Float64) * pl.col("y")).sum(),
        )
        .filter(positives > 0, positives < rows)
        .select((auc * rows).sum() / rows.sum())
        .collect()
        .item()
    )


def gauc_peers(labels, scores, ids):
    frame = pl.DataFrame({"y": labels, "s": scores, "g": ids})
    return {"Polars": lambda: polars_gauc(frame)}
