"""Paired tests against MLstatkit, and what each interval costs beside its own metric."""

import numpy as np
from harness import best_time, clicks, duration, heading, race, users
from MLstatkit import Delong_test

import aucplug

MOST_COST = 5


def rival_of(scores):
    noise = np.random.default_rng(2).lognormal(sigma=0.05, size=len(scores))
    return (scores * noise).astype(scores.dtype)


def against_mlstatkit():
    labels, baseline = clicks(1_000_000)
    candidate = rival_of(baseline)

    def ours():
        result = aucplug.compare_auc(labels, baseline, candidate)
        return abs(result.difference) / result.stderr, result.p_value

    def theirs():
        z, p_value = Delong_test(labels, baseline, candidate, return_ci=False, return_auc=False)[:2]
        return abs(z), p_value

    heading()
    race("`compare_auc`, 1M rows", ours, {"MLstatkit": theirs}, target=20, tolerance=1e-6, least=2)


def cost(work, interval, metric, *scores, y, **options):
    """One row: `interval` of the scores, over the time that `metric` takes on each of them."""
    plain = {k: v for k, v in options.items() if k != "group_id" or metric is aucplug.gauc}
    values, metric_time = best_time(lambda: [metric(y, s, **plain) for s in scores], seconds=0.3)
    result, time = best_time(lambda: interval(y, *scores, **options), seconds=0.3)
    ours = [result.value] if len(scores) == 1 else [result.baseline, result.candidate]
    np.testing.assert_allclose(ours, values, rtol=0, atol=1e-12)
    ratio = time / metric_time
    goal = f"at most {MOST_COST}×" + ("" if ratio <= MOST_COST else " (missed)")
    cells = f"`{interval.__name__}`, {work}", duration(time), duration(metric_time), f"{ratio:.1f}×"
    print("| " + " | ".join([*cells, goal]) + " |", flush=True)


def against_the_metrics():
    print("\n| Work | With its interval | The metric alone | Cost | Target |\n" + "|---" * 5 + "|")
    auc, gauc = aucplug.auc, aucplug.gauc
    for rows, size in (1_000_000, "1M"), (10_000_000, "10M"):
        (y, scores), ids = clicks(rows), users(rows)
        rival, weights = rival_of(scores), np.random.default_rng(3).random(rows)
        even, wide = clicks(rows, rate=0.5, dtype=np.float64)
        cost(f"{size} rows", aucplug.auc_interval, auc, scores, y=y)
        cost(f"{size} float64, 50% positive", aucplug.auc_interval, auc, wide, y=even)
        cost(f"{size} weighted", aucplug.auc_interval, auc, scores, y=y, sample_weight=weights)
        cost(f"{size} clustered", aucplug.auc_interval, auc, scores, y=y, group_id=ids)
        cost(f"{size} rows", aucplug.compare_auc, auc, scores, rival, y=y)
        cost(f"{size} clustered", aucplug.compare_auc, auc, scores, rival, y=y, group_id=ids)
        cost(f"{size} rows", aucplug.gauc_interval, gauc, scores, y=y, group_id=ids)
        cost(f"{size} rows", aucplug.compare_gauc, gauc, scores, rival, y=y, group_id=ids)


if __name__ == "__main__":
    against_mlstatkit()
    against_the_metrics()
