"""Users' own metrics, whose formulas and settings the plan must not second-guess."""

import pickle
import sys

import cloudpickle
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from aucplug import AUC, GAUC, LogLoss, MetricSet, SumMetric, from_bytes
from aucplug.distributed import evaluate, sizing
from tests.core.distributed.engine import spread

rng = np.random.default_rng(0)
Y, USER = rng.integers(0, 2, 600), np.arange(600) % 10
P = (rng.random(600) + 0.3 * Y) / 1.3


class Odds(AUC):
    def value(self, rows):
        return (area := super().value(rows)) / (1 - area)


class WorstUser(GAUC):
    def value(self, rows):
        return self.each_group(rows).values.min()


class Distance(SumMetric):
    def __init__(self, metric="l1", seed=None, metrics=None):
        self.metric, self.seed, self.metrics = metric, seed, metrics
        super().__init__()

    def terms(self, rows):
        return [np.abs(rows.scores - rows.labels)]


def test_a_new_formula_is_not_split_as_its_base_would_be(monkeypatch):
    monkeypatch.setattr(sizing, "_FEWEST_RANGE_ROWS", 1)
    monkeypatch.setattr(sizing, "_ONE_IN", 4)
    area = roc_auc_score(Y, P)
    assert evaluate(spread(y_true=Y, y_score=P), Odds()) == pytest.approx(area / (1 - area))


def test_a_new_formula_over_groups_is_the_value_everywhere():
    worst = pytest.approx(min(roc_auc_score(Y[user::10], P[user::10]) for user in range(10)))
    assert evaluate(spread(y_true=Y, y_score=P, group_id=USER), WorstUser()) == worst
    assert WorstUser().update(Y, P, USER).compute() == worst


@pytest.mark.parametrize("metric", [Distance(), Distance(seed=3), Distance(LogLoss())])
def test_settings_may_have_any_names(metric):
    engine, expected = spread(y_true=Y, y_score=P), pytest.approx(np.abs(P - Y).mean())
    assert evaluate(engine, metric) == expected
    assert evaluate(engine, MetricSet([metric, AUC()]))[metric.name] == expected


def test_a_class_of_a_script_still_loads_once_it_has_come_back_from_a_worker(monkeypatch):
    body = {"__module__": "__main__", "terms": Distance.terms}
    own = type("OfAScript", (SumMetric,), body)
    monkeypatch.setattr(sys.modules["__main__"], "OfAScript", own, raising=False)
    returned = pickle.loads(cloudpickle.dumps(own().update(Y, P)))
    assert from_bytes(returned.to_bytes()).compute() == pytest.approx(np.abs(P - Y).mean())
