"""How often intervals hold a known truth, and how often verdicts are wrong, in seeded simulations.

The first argument is the method, and any others pick the cases whose names hold them. The tests run
the same cases with fewer trials.
"""

import sys
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

import aucplug
from aucplug import AUC, GAUC, MRR, NDCG, AveragePrecision, LogLoss

COVERS, RARELY_BETTER, RARELY_ANY, NOMINAL = (0.93, 1), (0, 0.04), (0, 0.06), (0.03, 0.07)


class Case(NamedTuple):
    trial: Callable  # of a generator and a method; the case's figure is the mean of its results
    target: tuple[float, float]
    trials: int = 1000


# Each family turns a normal variable for each row into scores, with the positives raised by `lift`.
FAMILIES = {
    "binormal": lambda z, y, lift: z + lift * y,
    "unequal spread": lambda z, y, lift: np.where(y, 2 * z + lift, z),
    "exponential": lambda z, y, lift: -special.log_ndtr(-z) * np.where(y, 1 + lift, 1),
    "heavy tails": lambda z, y, lift: np.tan(np.pi * (special.ndtr(z) - 0.5)) + lift * y,
    "tied": lambda z, y, lift: np.round(z + lift * y),
}


def labels(positives, negatives):
    return np.arange(positives + negatives) < positives


@cache
def lift_for(family, auc):
    """The lift at which a family has this AUC, from a fine and even grid of each class."""
    z = np.tile(special.ndtri((np.arange(50_000) + 0.5) / 50_000), 2)
    y = labels(50_000, 50_000)
    return optimize.brentq(lambda lift: aucplug.auc(y, FAMILIES[family](z, y, lift)) - auc, 0, 1e3)


def scores(rng, y, auc, family="binormal", blind=0.0, z=None):
    """Scores with this true AUC. A `blind` share of the positives scores like negatives."""
    z = rng.normal(size=len(y)) if z is None else z
    lift = lift_for(family, (auc - blind / 2) / (1 - blind))
    return FAMILIES[family](z, y & (rng.random(len(y)) >= blind), lift)


def holds(result, truth):
    return result.low <= truth <= result.high


def auc_covered(positives, negatives, auc, rng, method, **shape):
    y = labels(positives, negatives)
    return holds(aucplug.auc_interval(y, scores(rng, y, auc, **shape), method=method), auc)


def width(auc, rng, method):
    y = labels(1000, 5000)
    result = aucplug.auc_interval(y, scores(rng, y, auc), method=method)
    return (result.high - result.low) / (2 * 1.959964 * result.stderr)


def called_better(positives, old, new, rng, method, family="binormal", blind=0.0):
    y = labels(positives, 10_000 if old != new else 1000)
    first = rng.normal(size=len(y))
    second = 0.8 * first + 0.6 * rng.normal(size=len(y))
    pair = scores(rng, y, old, family, z=first), scores(rng, y, new, family, blind, second)
    return aucplug.compare_auc(y, *pair, method=method).verdict == "better"


def zipf_gauc_covered(exponent, rng, method):
    """Each user has an AUC of their own, so that a heavy user's rows do not average out."""
    user = np.repeat(np.arange(1000), 3 + (3000 / np.arange(1, 1001) ** exponent).astype(int))
    y = rng.random(len(user)) < 0.3
    score = rng.normal(size=len(y)) + y * rng.normal(1, 0.7, 1000)[user]
    return holds(aucplug.gauc_interval(y, score, user, method=method), special.ndtr(2.49**-0.5))


def equal_models(rng, rows, count):
    y = rng.random(rows) < 0.3
    return y, y + 0.8 * rng.normal(size=rows) + 0.6 * rng.normal(size=(count, rows))


def some_slice_differs(rng, method):
    y, (old, new) = equal_models(rng, 30_000, 2)
    counts = aucplug.compare_by_slice(y, old, new, np.arange(len(y)) % 30, method=method).counts
    return counts["not distinguishable"] < 30


def some_challenger_is_better(rng, method):
    y, models = equal_models(rng, 3000, 10)
    frame, options = {"y": y, **dict(enumerate(models))}, {"level": 0.95, "method": method}
    table = aucplug.evaluate(frame, [AUC()], label="y", score=[*range(10)], **options)
    return "better" in table["verdict"]


def requests_differ(users, rng, method):
    """Twenty requests a user, and each model suits each user by an amount of its own."""
    request = np.arange(users * 20 * 5) // 5
    y, user = rng.random(len(request)) < 0.3, request // 20
    old, new = rng.normal(size=(2, len(y))) + y * rng.normal(1, 0.3, (2, users))[:, user]
    result = aucplug.compare(GAUC(), y, old, new, group_id=request, cluster_id=user, method=method)
    return result.verdict != "not distinguishable"


def seeds_differ(luck, rng, method):
    """Each seed has noise of its own in every row, and may be a better or a worse model."""
    y, runs = equal_models(rng, 4000, 10)
    runs = (runs + y * rng.normal(0, luck, (10, 1))).T
    result = aucplug.compare(AUC(), y, runs[:, :5], runs[:, 5:], method=method)
    return result.verdict != "not distinguishable"


def clicks(rng, rows, rate):
    """Labels, two models' probabilities of which one is overconfident, and groups of ten."""
    logit = special.logit(rate) - 1 + 1.5 * rng.normal(size=rows)
    y = rng.random(rows) < special.expit(logit)
    old, new = logit + rng.normal(size=rows), 1.3 * logit + 0.5 * rng.normal(size=rows)
    return y, special.expit(old), special.expit(new), np.arange(rows) // 10


@cache
def truths(metric, rate):
    y, old, new, group = clicks(np.random.default_rng(1), 2_000_000, rate)
    group = group if metric.needs_groups else None
    return [metric.fresh().update(y, score, group).compute() for score in (old, new)]


def metric_covered(metric, rows, rate, paired, rng, method):
    (y, old, new, group), (before, after) = clicks(rng, rows, rate), truths(metric, rate)
    options = {"group_id": group if metric.needs_groups else None, "method": method}
    options["resamples"] = 100
    if paired:
        return holds(aucplug.compare(metric, y, old, new, **options), after - before)
    return holds(aucplug.interval(metric, y, new, **options), after)


def confident(rng, rows, lift, blind):
    """Probabilities of a model that is nearly always sure, for 2% of positives."""
    y = rng.random(rows) < 0.02
    return y, special.expit(rng.normal(size=rows) - 7 + lift * (y & (rng.random(rows) >= blind)))


@cache
def confident_loss(lift, blind):
    """The true log loss of `confident`, from a fine and even grid."""
    logit = special.ndtri((np.arange(50_000) + 0.5) / 50_000) - 7
    missed, seen, negative = np.logaddexp(0, [-logit, -logit - lift, logit]).mean(axis=1)
    return 0.98 * negative + 0.02 * (blind * missed + (1 - blind) * seen)


def loss_covered(rows, rng, method):
    result = aucplug.interval(LogLoss(), *confident(rng, rows, 9, 0.04), method=method)
    return holds(result, confident_loss(9, 0.04))


def loss_called_better(rows, lift, rng, method):
    y, new = confident(rng, rows, 9, 0.04)
    old = special.expit(rng.normal(size=rows) - 7 + lift * y)
    return aucplug.compare(LogLoss(), y, old, new, method=method).verdict == "better"


def cases():
    for family in FAMILIES:
        for positives, auc in (10, 0.99), (30, 0.95), (50, 0.99):
            trial = partial(auc_covered, positives, 1000, auc, family=family)
            yield f"Coverage: {positives} positives, AUC {auc}, {family}", Case(trial, COVERS)
    trial = partial(auc_covered, 100, 1000, 0.98, blind=0.03)
    yield "Coverage: 100 positives, AUC 0.98, 3% blind", Case(trial, COVERS)
    yield "Coverage: 30 negatives, AUC 0.95", Case(partial(auc_covered, 1000, 30, 0.95), COVERS)
    yield "Coverage: 50 of each, AUC 0.9", Case(partial(auc_covered, 50, 50, 0.9), COVERS)
    for exponent in 1, 1.2:
        trial = partial(zipf_gauc_covered, exponent)
        yield f"Coverage: GAUC, 1,000 users of Zipf({exponent}) sizes", Case(trial, COVERS, 500)
    for auc in 0.75, 0.95:
        trial = partial(width, auc)
        yield f"Width over DeLong's: 1,000 positives, AUC {auc}", Case(trial, (0, 1.05), 100)
    for family in "binormal", "exponential":
        for positives in 30, 50, 100, 300:
            trial = partial(called_better, positives, 0.97, 0.97, family=family, blind=0.04)
            name = f"False better: both 0.97, 4% blind, {positives} positives, {family}"
            yield name, Case(trial, RARELY_BETTER)
    lift = optimize.brentq(lambda lift: confident_loss(lift, 0) - confident_loss(9, 0.04), 5, 9)
    for positives in 30, 50, 100:
        name = f"log loss, 4% blind, about {positives} positives"
        yield f"Coverage: {name}", Case(partial(loss_covered, 50 * positives), COVERS)
        trial = partial(loss_called_better, 50 * positives, lift)
        yield f"False better: equal {name}", Case(trial, RARELY_BETTER)
    trial = partial(metric_covered, aucplug.RecallAtPrecision(0.9), 1000, 0.3, False)
    yield "Coverage: Recall at precision 0.9, which few rows reach", Case(trial, COVERS, 500)
    for positives, new, least in (100, 0.83, 0.4), (1000, 0.81, 0.52):
        trial = partial(called_better, positives, 0.8, new)
        yield f"Power: 0.80 to {new}, {positives:,} positives", Case(trial, (least, 1), 2000)
    yield "False verdict: any of 30 slices", Case(some_slice_differs, RARELY_ANY, 300)
    yield "False better: any of nine challengers", Case(some_challenger_is_better, RARELY_ANY, 500)
    yield "False verdict: 200 users of 20 requests", Case(partial(requests_differ, 200), NOMINAL)
    for luck in 0, 0.05:
        name = f"False verdict: five seeds a side, whose lifts vary by {luck}"
        yield name, Case(partial(seeds_differ, luck), NOMINAL)
    metrics = [
        LogLoss(),
        aucplug.NormalizedEntropy(),
        aucplug.CalibrationRatio(),
        AveragePrecision(),
    ]
    metrics += [NDCG(5), MRR(), aucplug.HitRate(5), aucplug.XAUC()]
    resampled = [
        aucplug.KS(),
        aucplug.PartialAUC(max_fpr=0.1),
        aucplug.RecallAtFPR(0.05),
        aucplug.RecallAtPrecision(0.5),
        aucplug.TopAUC(0.3),
    ]
    for metric in metrics + resampled:
        for rate, about in (0.03, 30), (0.3, 200):
            for paired in False, True:
                name = f"Coverage: {metric.title}{' difference' * paired}, about {about} positives"
                trial = partial(metric_covered, metric, 1000, rate, paired)
                yield name, Case(trial, COVERS, 300 if metric in resampled else 1000)


def figure(case, trials, method):
    rng = np.random.default_rng(0)
    with warnings.catch_warnings(action="ignore", category=aucplug.UndefinedMetricWarning):
        return np.mean([case.trial(rng, method) for _ in range(trials)])


if __name__ == "__main__":
    method, *words = sys.argv[1:] or ["guarded"]
    print("| Case | Trials | Result | Target |\n|---|---|---|---|")
    for name, case in cases():
        if any(word in name for word in words or [""]):
            found, (low, high) = figure(case, case.trials, method), case.target
            target = f"{low} to {high}" + ("" if low <= found <= high else " (missed)")
            print(f"| {name} | {case.trials:,} | {found:.3f} | {target} |", flush=True)
