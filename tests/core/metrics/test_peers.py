"""Each setting that the manual says reproduces a peer, against that peer's value on these rows.

The values are from FuxiCTR 2.3.10, RecBole 1.2.1, TorchRec 1.9.2 and pytrec_eval-terrier 0.5.11.
"""

import numpy as np
import pytest

from aucplug import (
    GAUC,
    MRR,
    NDCG,
    CalibrationRatio,
    HitRate,
    NormalizedEntropy,
    PrecisionAtK,
    RecallAtK,
)

ROW = np.arange(120)
USER, SCORE, WEIGHT = ROW // 10, (ROW * 37 % 127 + 1) / 129, 1 + ROW % 4 / 2
GRADE = np.where((ROW * ROW + 3 * ROW // 7) % 5 < 2, 1 + ROW % 3, 0)
GRADE[:10], GRADE[10:20] = 0, 1  # a user with no positive, and one with nothing else
CLICK, ALL = GRADE > 0, {"keep_all_groups": True}


def close(value):
    return pytest.approx(value, abs=1e-11)


@pytest.mark.parametrize(
    ("metric", "labels", "value"),
    [
        (GAUC(), CLICK, 0.4273534798534799),
        (GAUC("uniform"), CLICK, 0.3514782836211408),
        (MRR(positives="all", **ALL), CLICK, 0.18736908527412902),
        (NDCG(5, gain="exponential", **ALL), CLICK, 0.28434040441692887),
        (NDCG(5, gain="exponential", **ALL), GRADE, 0.22323041576559893),
    ],
)
def test_fuxictr(metric, labels, value):
    assert metric.fresh().update(labels, SCORE, np.minimum(USER, 8)).compute() == close(value)


@pytest.mark.parametrize(
    ("metric", "value"),
    [
        (GAUC("positives"), 0.4129188712522046),
        (HitRate(5, **ALL), 0.8181818181818182),
        (MRR(5, **ALL), 0.503030303030303),
        (PrecisionAtK(5, **ALL), 0.36363636363636365),
        (RecallAtK(5, **ALL), 0.4393939393939394),
        (NDCG(5, **ALL), 0.41453873883213127),
    ],
)
def test_recbole_whose_users_all_have_a_positive(metric, value):
    assert metric.fresh().update(CLICK[10:], SCORE[10:], USER[10:]).compute() == close(value)


@pytest.mark.parametrize(
    ("metric", "value"),
    [(NormalizedEntropy(), 1.4328152881368073), (CalibrationRatio(), 1.2648255813953488)],
)
def test_torchrec(metric, value):
    assert metric.fresh().update(CLICK, SCORE, sample_weight=WEIGHT).compute() == close(value)


@pytest.mark.parametrize(
    ("metric", "value"),
    [
        (MRR(**ALL), 0.4888888888888889),
        (PrecisionAtK(5, **ALL), 0.3333333333333334),
        (RecallAtK(5, **ALL), 0.3986111111111111),
        (NDCG(5, **ALL), 0.3376285834156704),
        (HitRate(5, **ALL), 0.8333333333333334),
    ],
)
def test_trec_eval_with_rows_that_were_not_retrieved(metric, value):
    scores = np.where(ROW % 4, SCORE, -np.inf)
    assert metric.fresh().update(GRADE, scores, USER).compute() == close(value)
