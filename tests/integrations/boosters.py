"""Data and expected values for the tests of both boosters."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

import aucplug
from tests import oracle
from tests.core.conformance_table import SUBJECTS

FIRST_ID = 0x5EC2E7_00_5EC2E700
# No host has timestamps to give a window of a duration.
TIMELESS = [subject for subject in SUBJECTS if not subject[0].settings.get("duration")]


class Rows(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    user: np.ndarray
    weight: np.ndarray

    def take(self, rows):
        return Rows(*(column[rows] for column in self))

    def auc(self, scores, weighted=False):
        return roc_auc_score(self.y, scores, sample_weight=self.weight if weighted else None)

    def gauc(self, scores, weighted=False):
        return oracle.gauc(self.y, scores, self.user, self.weight if weighted else None)

    def by_user(self):
        """These rows with each user's together, and the length of each run."""
        return self.take(self.user.argsort()), np.unique(self.user, return_counts=True)[1]

    def twin(self, seed=9):
        """A set with the same features and labels, whose rows belong to other users."""
        other = np.random.default_rng(seed).permutation(self.user)
        return Rows(self.X.copy(), self.y.copy(), other, self.weight)


def rows(seed, count=240, classes=2):
    """Shuffled rows of 30 users, with ids too close for float64 and weights exact in float32."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((count, 4)).astype(np.float32)
    signal = X[:, 0] + X[:, 1] / 2 + rng.standard_normal(count)
    y = signal.argsort().argsort() * classes // count
    return Rows(X, y, FIRST_ID + rng.integers(0, 30, count), rng.integers(1, 9, count) / 4)


TRAIN, VALID = rows(0, 400), rows(1)


class Brier(aucplug.SumMetric):
    """A user's own loss, with no settings at all."""

    higher_is_better, score_scale = False, "probability"

    def __init__(self):
        super().__init__()

    def terms(self, rows):
        return [(rows.scores - rows.labels) ** 2]


def logistic_gradients(labels, margins):
    chance = 1 / (1 + np.exp(-margins))
    return chance - labels, chance * (1 - chance)


def holds_ids(pickled):
    return (FIRST_ID >> 8).to_bytes(7, "little") in pickled


def best_round(values, patience, min_rounds=1):
    """The round, from 1, that early stopping must choose, and the round at which it must end."""
    for end in range(min_rounds, len(values) + 1):
        best = min_rounds + int(np.argmax(values[min_rounds - 1 : end]))
        if end - best == patience:
            break
    return best, end


def count_binds(monkeypatch):
    calls, bind = [], aucplug.MetricSet.bind

    def counted(*arguments, **keywords):
        calls.append(1)
        return bind(*arguments, **keywords)

    monkeypatch.setattr(aucplug.MetricSet, "bind", counted)
    return calls
