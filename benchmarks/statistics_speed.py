"""Speed against MLstatkit and rapidstats, and the cost of each interval beside its metric."""

import numpy as np
import rapidstats
from harness import clicks, duration, heading, in_turn, race, rows_argument, users
from MLstatkit import Delong_test

import aucplug
from aucplug import AUC, GAUC, KS, NDCG, AveragePrecision, LogLoss

RESAMPLES = 200


def rival_of(scores):
    noise = np.random.default_rng(2).lognormal(sigma=0.05, size=len(scores))
    return (scores**noise).astype(scores.dtype)


def against_mlstatkit():
    labels, baseline = clicks(1_000_000)
    candidate = rival_of(baseline)

    def ours():
        result = aucplug.compare_auc(labels, baseline, candidate)
        return abs(result.difference) / result.stderr

    def theirs():
        return abs(Delong_test(labels, baseline, candidate, return_ci=False, return_auc=False)[0])

    race("`compare_auc`, 1M rows", ours, {"MLstatkit": theirs}, tolerance=1e-6, least=2)


def against_rapidstats():
    labels, scores = clicks(100_000)

    def ours():
        result = aucplug.interval(KS(), labels, scores, resamples=RESAMPLES)
        return result.low, result.high

    def peer(sampling):
        bootstrap = rapidstats.Bootstrap(RESAMPLES, sampling_method=sampling, seed=0)
        return lambda: bootstrap.max_ks(labels, scores)[::2]

    peers = {f"rapidstats, {sampling}": peer(sampling) for sampling in ("poisson", "multinomial")}
    race(
        f"Bootstrap of `KS`, 100k rows, {RESAMPLES} resamples", ours, peers, tolerance=0.01, least=2
    )


def cost(work, metric, y, *scores, group_id=None, sample_weight=None):
    """One row: an interval or a comparison, over the time of the metric on each of the scores."""
    call = aucplug.interval if len(scores) == 1 else aucplug.compare
    ids = group_id if metric.needs_groups else None
    (values, result), (alone, time) = in_turn(
        [
            lambda: [
                metric.fresh().update(y, s, ids, sample_weight=sample_weight).compute()
                for s in scores
            ],
            lambda: call(metric, y, *scores, group_id=group_id, sample_weight=sample_weight),
        ],
        seconds=0.3,
    )
    ours = [result.value] if len(scores) == 1 else [result.baseline, result.candidate]
    np.testing.assert_allclose(ours, values, rtol=0, atol=1e-12)
    cells = f"`{call.__name__}` of {metric.title}, {work}", duration(time), duration(alone)
    print("| " + " | ".join(cells) + f" | {time / alone:.1f}× |", flush=True)


def against_the_metrics(rows):
    print("\n| Work | With its interval | The metric alone | Cost |\n" + "|---" * 4 + "|")
    (y, scores), ids, size = clicks(rows), users(rows), f"{rows:,} rows"
    rival, weights = rival_of(scores), np.random.default_rng(3).random(rows)
    cost(f"{size}, float64, 50% positive", AUC(), *clicks(rows, rate=0.5, dtype=np.float64))
    cost(f"{size}, weighted", AUC(), y, scores, sample_weight=weights)
    for columns in [scores], [scores, rival]:
        for metric in AUC(), AveragePrecision(), LogLoss():
            cost(size, metric, y, *columns)
        for metric in AUC(), LogLoss(), GAUC(), NDCG(10):
            cost(f"{size} of users", metric, y, *columns, group_id=ids)


if __name__ == "__main__":
    heading()
    against_mlstatkit()
    against_rapidstats()
    against_the_metrics(rows_argument(1_000_000))
