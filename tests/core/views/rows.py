"""Seeded rows for the tests of views."""

import numpy as np
import pytest

import aucplug


def make_rows(seed, rows=300, weighted=False, levels=None, dtype=np.float64):
    """Labels, probabilities with about `levels` distinct values, and weights with some zeros."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(rows) < rng.uniform(0.15, 0.85)).astype(int)
    scores = 1 / (1 + np.exp(0.4 - 0.8 * labels - rng.standard_normal(rows)))
    if levels:
        scores = np.round(scores * levels) / levels
    weights = rng.exponential(size=rows) * (rng.random(rows) > 0.1) if weighted else None
    return labels, scores.astype(dtype), weights


def weighty(labels, scores, weights):
    """The rows without those of weight zero, which a table leaves out."""
    if weights is None:
        return labels, scores, np.ones(len(labels))
    return labels[weights > 0], scores[weights > 0], weights[weights > 0]


def band_weights(scores, weights, start, stop):
    """Each row's weight between two shares from the top, from the ranks that its tie covers."""
    above = np.array([weights[scores > score].sum() for score in scores]) / weights.sum()
    tied = np.array([weights[scores == score].sum() for score in scores]) / weights.sum()
    inside = np.minimum(above + tied, stop) - np.maximum(above, start)
    return weights * np.where(inside > 1e-13, inside, 0) / tied


def bucketed_table(labels, scores, sample_weight=None):
    return aucplug.BucketedAUC().update(labels, scores, sample_weight=sample_weight).table()


either_table = pytest.mark.parametrize("table_of", [aucplug.score_table, bucketed_table])
any_rows = pytest.mark.parametrize(
    ("labels", "scores", "weights"),
    [
        pytest.param(*make_rows(seed, 300, weighted, levels, dtype), id=f"{weighted}-{levels}")
        for seed, (levels, dtype) in enumerate([(None, "f8"), (40, "f4"), (4, "f8")])
        for weighted in (False, True)
    ],
)
