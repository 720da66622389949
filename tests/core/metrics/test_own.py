"""Metrics that users write, in the ways that users write them."""

import numpy as np
import pytest

import aucplug
from aucplug import GroupMetric, InputError, LogLoss, MetricSet, Monitor, SumMetric, Window

RNG = np.random.default_rng(0)
P, USER = RNG.random(400), RNG.integers(20, size=400)
Y = RNG.random(400) < P


class Focal(LogLoss):
    def __init__(self, gamma):
        self.gamma = gamma
        super().__init__()

    def terms(self, rows):
        negative, positive, logs, chances = super().terms(rows)
        return [negative, positive, logs * (1 - np.exp(logs)) ** self.gamma, chances]


class Cost(SumMetric):
    def __init__(self, alarm=1, miss=1):
        self.alarm, self.miss, self.name = alarm, miss, f"cost_{alarm}_{miss}"
        super().__init__()

    def terms(self, rows):
        flagged = rows.scores > 0.5
        return [np.where(rows.positive, self.miss * ~flagged, self.alarm * flagged)]


class Clicks(GroupMetric):
    def __init__(self, discounts=(1, 0.5)):
        self.discounts = discounts
        super().__init__()

    def group_values(self, groups):
        return groups.discounted(self.discounts)


@pytest.mark.parametrize("rows_kept", [[], [aucplug.AUC()]])
def test_terms_that_depend_on_a_setting_are_not_shared(rows_kept):
    values = MetricSet([Focal(1), Focal(3), *rows_kept]).update(Y, P).compute()
    right = np.where(Y, P, 1 - P)
    for gamma in 1, 3:
        loss = -np.mean((1 - right) ** gamma * np.log(right))
        assert values[f"focal_{gamma}"] == pytest.approx(loss)


def test_a_metric_may_name_itself():
    alarms, misses = np.mean(~Y & (P > 0.5)), np.mean(Y & (P <= 0.5))
    assert MetricSet([Cost(alarm=5), Cost(miss=5)]).update(Y, P).compute() == pytest.approx(
        {"cost_5_1": 5 * alarms + misses, "cost_1_5": alarms + 5 * misses}
    )


@pytest.mark.parametrize("discounts", [(1, 0.5), (np.int64(2),), np.array([1, 0.5, 0.2])])
def test_saving_changes_neither_name_nor_merging(discounts):
    half = Clicks(discounts).update(Y[:200], P[:200], USER[:200])
    loaded = aucplug.from_bytes(half.to_bytes())
    loaded.merge(half.fresh().update(Y[200:], P[200:], USER[200:]))
    assert loaded.name == half.name
    assert loaded.compute() == pytest.approx(half.fresh().update(Y, P, USER).compute())


def test_its_interval_is_a_baseline_though_weighting_is_no_setting():
    offline = aucplug.interval(Clicks(), Y, P, group_id=USER)
    monitor = Monitor(Window(Clicks(), rows=400), baseline=offline)
    assert monitor.update(Y, P, USER) == []
    assert [alert.kind for alert in monitor.update(Y, -P, USER)] == ["baseline"]


def test_gains_are_one_for_each_positive():
    def graded(pick):
        class Graded(GroupMetric):
            label_kind = "graded"

            def group_values(self, groups):
                return groups.discounted([1, 0.5], pick(groups.labels))

        return Graded().update([0, 2, 3], [9, 8, 7], [0, 0, 0]).compute()

    assert graded(lambda labels: labels[labels > 0].astype(int).tolist()) == 1
    with pytest.raises(InputError, match="one for each positive"):
        graded(lambda labels: labels)


def test_a_parameter_that_is_not_kept_is_named():
    class Loose(Clicks):
        def __init__(self, **options):
            super().__init__(**options)

    with pytest.raises(TypeError, match="Loose does not keep its parameter 'options'"):
        MetricSet([Loose()])


def test_labels_as_numbers_do_not_change_with_the_company():
    class Hinge(SumMetric):
        label_kind = "real"

        def terms(self, rows):
            return [np.maximum(1 - rows.labels * rows.scores, 0)]

    signs = 2 * Y - 1
    with pytest.raises(InputError, match=r"Hinge takes labels as numbers.*list it apart"):
        MetricSet([aucplug.AUC(), Hinge()]).update(signs, P)
    alone = MetricSet([Hinge()]).update(signs, P).compute()
    assert alone == pytest.approx({"hinge": np.mean(1 - signs * P)})
