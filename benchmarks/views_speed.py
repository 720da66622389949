"""Average precision, curves, KS, NDCG and one-vs-rest AUC beside their peers."""

import numpy as np
import polars as pl
import rapidstats
import scors
from harness import clicks, heading, race, users
from scipy.stats import ks_2samp
from sklearn import metrics as sklearn

import aucplug

MILLION = 1_000_000
# scikit-learn takes seconds at 10M rows, so one timed call has to do.
BRIEF = {"seconds": 0.3, "least": 1}


def race_precision(size, labels, scores, weights=None, slow_too=True):
    def ours():
        return aucplug.average_precision(labels, scores, sample_weight=weights)

    def usual():
        return sklearn.average_precision_score(labels, scores, sample_weight=weights)

    flags = labels.astype(np.uint8)
    peers = {
        "scors": lambda: scors.average_precision(flags, scores, weights=weights),
        "rapidstats": lambda: rapidstats.metrics.average_precision(flags, scores, weights),
    }
    # Peers keep float32 input in float32, which limits how well they can agree.
    race(f"`average_precision`, {size}", ours, peers, tolerance=1e-5, seconds=0.3, least=2)
    if slow_too:
        race("the same", ours, {"scikit-learn": usual}, tolerance=1e-5, **BRIEF)


def race_curves(size, labels, scores):
    def roc():
        return aucplug.score_table(labels, scores).roc_curve()["tpr"]

    def precision():
        return aucplug.score_table(labels, scores).precision_recall_curve()["precision"]

    def usual_roc():
        return sklearn.roc_curve(labels, scores, drop_intermediate=False)[1]

    def usual_precision():
        return sklearn.precision_recall_curve(labels, scores)[0][-2::-1]

    rough = BRIEF | {"tolerance": 1e-6}  # scikit-learn keeps float32 input in float32
    race(f"ROC curve, {size}", roc, {"scikit-learn": usual_roc}, **rough)
    race(f"precision-recall curve, {size}", precision, {"scikit-learn": usual_precision}, **rough)


def polars_ndcg(frame, k):
    """NDCG of scores without ties, over the groups that have both classes."""
    ideal = np.cumsum(1 / np.log2(np.arange(k) + 2))
    top = pl.col("y").top_k_by("s", k)
    groups = (
        frame.group_by("g")
        .agg(rows=pl.len(), positives=pl.col("y").sum(), top=top)
        .filter(pl.col("positives").is_between(0, pl.col("rows"), closed="none"))
    )
    ranks = (pl.col("top").list.get(i, null_on_oob=True) / np.log2(i + 2) for i in range(k))
    gains = groups.select(pl.sum_horizontal(ranks)).to_series().to_numpy()
    return np.mean(gains / ideal[np.minimum(groups["positives"].to_numpy(), k) - 1])


def race_others():
    labels, scores = clicks(MILLION, dtype=np.float64)
    peers = {"SciPy": lambda: ks_2samp(scores[labels == 1], scores[labels == 0]).statistic}
    race("`KS`, 1M rows", lambda: aucplug.KS().update(labels, scores).compute(), peers, **BRIEF)

    ids = users(MILLION)
    frame = pl.DataFrame({"y": labels, "s": scores, "g": ids})
    race(
        "`NDCG(10)`, 1M rows, 33k groups",
        lambda: aucplug.NDCG(10).update(labels, scores, ids).compute(),
        {"Polars": lambda: polars_ndcg(frame, 10)},
    )

    rng = np.random.default_rng(3)
    classes, shares = rng.integers(0, 10, 200_000), rng.dirichlet(np.ones(10), 200_000)
    race(
        "`PerColumn(AUC())`, 200k rows, 10 classes",
        lambda: aucplug.PerColumn(aucplug.AUC()).update(classes, shares).compute(),
        {"scikit-learn": lambda: sklearn.roc_auc_score(classes, shares, multi_class="ovr")},
        **BRIEF,
    )


def main():
    heading()
    for size, rows in (("1,000 rows", 1000), ("100k rows", 100_000), ("10M rows", 10 * MILLION)):
        labels, scores = clicks(rows)
        race_precision(size, labels, scores)
        race_curves(size, labels, scores)
    weights = np.random.default_rng(2).random(len(labels), np.float32)
    race_precision("10M rows, weighted", labels, scores, weights, slow_too=False)
    balanced = clicks(10 * MILLION, 0.5, np.float64)
    race_precision("10M float64, 50% positive", *balanced, slow_too=False)
    race_others()


if __name__ == "__main__":
    main()
