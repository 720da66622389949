"""The whole evaluation table beside Polars, and the metrics beyond AUC beside their peers."""

import numpy as np
import polars as pl
import polars_ds
import rapidstats
from harness import clicks, heading, race, rows_argument, users
from scipy.stats import kendalltau
from sklearn.metrics import log_loss

import aucplug
from aucplug import (
    AUC,
    GAUC,
    MRR,
    NDCG,
    XAUC,
    CalibrationRatio,
    LogLoss,
    NormalizedEntropy,
    RecallAtK,
)

EIGHT = [
    AUC(),
    GAUC(),
    LogLoss(),
    NormalizedEntropy(),
    CalibrationRatio(),
    NDCG(10),
    MRR(),
    RecallAtK(10),
]
Y, S = pl.col("y"), pl.col("s")


def polars_losses():
    p, rate = S.cast(pl.Float64), Y.mean()
    loss = -pl.when(Y == 1).then(p).otherwise(1 - p).log().mean()
    entropy = -rate * rate.log() - (1 - rate) * (1 - rate).log()
    return {"loss": loss, "ne": loss / entropy, "ratio": p.mean() / rate}


def polars_grouped(frame, by):
    """GAUC, NDCG@10, MRR and recall@10, from one ranking of each group."""
    rank, rows, positives = pl.col("rank"), pl.col("rows"), pl.col("positives")
    groups = (
        frame.lazy()
        .group_by(*by, "g")
        .agg(rows=pl.len(), rank=S.rank(descending=True).filter(Y == 1))
        .with_columns(positives=rank.list.len())
        .filter(positives > 0, positives < rows)
        .explode("rank")
        .group_by(*by, "g")
        .agg(
            rows.first().cast(pl.Float64),
            positives.first(),
            ranks=rank.sum(),
            dcg=((rank <= 10) / (rank + 1).log(2)).sum(),
            first=rank.min(),
            found=(rank <= 10).sum(),
        )
    )
    ideal = pl.lit(pl.Series(np.append(0, np.cumsum(1 / np.log2(np.arange(2, 12))))))
    lost = (pl.col("ranks") - positives * (positives + 1) / 2) / (positives * (rows - positives))
    means = {
        "gauc": ((1 - lost) * rows).sum() / rows.sum(),
        "ndcg": (pl.col("dcg") / pl.col("ideal")).mean(),
        "mrr": (1 / pl.col("first")).mean(),
        "recall": (pl.col("found") / positives).mean(),
    }
    groups = groups.with_columns(ideal=ideal.gather(positives.clip(0, 10)))
    return (groups.group_by(by).agg(**means) if by else groups.select(**means)).collect()


def polars_eight(frame, by):
    if by:
        pooled = frame.group_by(by).agg(
            auc=polars_ds.query_roc_auc(Y.cast(pl.UInt32), S), **polars_losses()
        )
        table = pooled.join(polars_grouped(frame, by), on=by).sort(by)
    else:
        pooled = frame.select(
            auc=rapidstats.metrics.roc_auc(frame["y"], frame["s"]), **polars_losses()
        )
        table = pooled.hstack(polars_grouped(frame, by))
    return (
        table.select("auc", "gauc", "loss", "ne", "ratio", "ndcg", "mrr", "recall")
        .to_numpy()
        .ravel()
    )


def main():
    rows, rng = rows_argument(10_000_000), np.random.default_rng(2)
    labels, scores = clicks(rows)
    frame = pl.DataFrame(
        {"y": labels, "s": scores, "g": users(rows), "day": rng.integers(0, 200, rows)}
    )
    heading()
    for by, work in ([], "Eight metrics"), (["day"], "Eight metrics by 200 slices"):
        race(
            f"{work}, {rows:,} rows",
            lambda by=by: aucplug.evaluate(frame, EIGHT, label="y", score="s", group_id="g", by=by)[
                "value"
            ],
            {"Polars": lambda by=by: polars_eight(frame, by)},
            tolerance=1e-4,  # Polars gives tied rows their mean rank
            least=5,
        )
    loss = polars_losses()["loss"]
    race(
        f"`LogLoss`, {rows:,} rows",
        lambda: LogLoss().update(labels, scores).compute(),
        {
            "Polars": lambda: frame.select(loss).item(),
            "scikit-learn": lambda: log_loss(labels, scores),
        },
        tolerance=1e-6,
    )
    watched = rng.lognormal(size=rows // 10)
    predicted = np.log(watched) + rng.normal(size=rows // 10)
    race(
        f"`XAUC`, {rows // 10:,} continuous labels",
        lambda: XAUC().update(watched, predicted).compute(),
        {"SciPy's `kendalltau`": lambda: (kendalltau(watched, predicted).statistic + 1) / 2},
    )


if __name__ == "__main__":
    main()
