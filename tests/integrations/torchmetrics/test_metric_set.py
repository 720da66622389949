"""Many metrics at once: a set, a collection, and each metric's own description."""

import math
import pickle
import pickletools

import numpy as np
import pytest
import torch
from torchmetrics import MetricCollection, MetricTracker
from torchmetrics.wrappers import MultitaskWrapper

import aucplug
import aucplug_torchmetrics as at
from aucplug import InputError
from tests.integrations.torchmetrics import tasks
from tests.integrations.torchmetrics.support import (
    all_paths,
    close,
    expected,
    rows_of,
    sample,
    tensors,
)


def plain(values):
    return {key: value.item() for key, value in values.items()}


@all_paths
@pytest.mark.parametrize("scenes", ["numbers", "names", "crossed"])
@pytest.mark.parametrize("named", [False, True])
def test_tasks_and_segments(path, scenes, named):
    columns, metrics = tasks.columns(), path.make(tasks.metric_set)
    for rows in np.split(np.arange(tasks.ROWS + 9 * named) % tasks.ROWS, [7, 8, 50]):
        batch = {name: path.tensor(c) for name, c in rows_of(columns, rows).items()}
        scene = batch["segment"]
        names = list(map(str, scene.tolist()))
        batch["segment"] = {"numbers": scene, "names": names, "crossed": [scene, names]}[scenes]
        metrics.update(**batch, row_id=path.tensor(rows) if named else None)
    wanted = tasks.right(columns, "{0}/{0}" if scenes == "crossed" else "{}")
    for copy in metrics, pickle.loads(pickle.dumps(metrics)):
        assert plain(copy.compute()) == close(wanted)


@all_paths
def test_dicts_by_task_and_a_weight_for_each_cell(path):
    columns, metrics = tasks.columns(), path.make(tasks.metric_set)
    batch = {name: path.tensor(column) for name, column in columns.items()}
    for name in "preds", "target":
        batch[name] = {"buy": batch[name][:, 1], "click": batch[name][:, 0]}
    weights = path.tensor(np.tile([2.0, 3.0], (tasks.ROWS, 1)))
    assert plain(metrics(**batch, sample_weight=weights)) == close(tasks.right(columns))
    with pytest.raises(InputError, match="no column for the task 'buy'"):
        metrics.update(**batch | {"preds": {"click": batch["preds"]["click"]}})


@all_paths
def test_a_set_without_tasks_ignores_rows_and_names_missing_segments(path):
    metrics = path.make(at.MetricSet, [aucplug.AUC()], ignore_index=-1).clone(prefix="test_")
    preds, target = path.tensor([9, 1, math.nan, 2, 7.0]), path.tensor([1, 0, -1, 1, 0])
    metrics.update(preds, target, segment=["BR", "BR", "BR", None, None])
    wanted = {"test_auc_exact": 0.75, "test_auc_exact/BR": 1, "test_auc_exact/_missing_": 0}
    assert plain(metrics.compute()) == plain(dict(metrics.items())) == wanted


def test_forward_gives_nan_for_the_undefined_values_alone():
    metrics = at.MetricSet([aucplug.AUC(), aucplug.LogLoss()])
    values = plain(metrics(torch.tensor([0.5]), torch.tensor([1])))
    assert values == close({"auc_exact": math.nan, "log_loss": math.log(2)})


def test_a_core_set_is_sent_to_our_set():
    with pytest.raises(InputError, match=r"use aucplug_torchmetrics\.MetricSet"):
        at.Metric(aucplug.MetricSet([aucplug.AUC()]))


class Brier(aucplug.SumMetric):
    higher_is_better, value_range = False, (0, 1)

    def terms(self, rows):
        return [(rows.scores - rows.labels) ** 2]

    def from_sums(self, weight, errors):
        return errors / weight


@all_paths
def test_a_metric_of_your_own_is_tracked_in_its_direction(path):
    metric = path.make(at.Metric, Brier())
    assert (metric.higher_is_better, metric.plot_lower_bound, metric.plot_upper_bound) == (0, 0, 1)
    tracker = MetricTracker(metric, maximize=metric.higher_is_better)
    for score in 0.5, 0.75, 0.25:
        tracker.increment()
        tracker.update(path.tensor([score]), path.tensor([1]))
    assert tracker.best_metric(return_step=True) == (0.0625, 1)


def test_the_description_is_the_core_metrics():
    loss, ratio = at.Metric(aucplug.LogLoss()), at.Metric(aucplug.CalibrationRatio())
    assert (loss.higher_is_better, loss.plot_upper_bound) == (False, None)
    assert (ratio.clone().higher_is_better, at.AUC().higher_is_better) == (None, True)


def test_a_list_of_ours_makes_a_collection_that_pickles_by_public_names():
    cores = [aucplug.GAUC("uniform"), aucplug.GAUC("pairs"), aucplug.AUC(max_fpr=0.5)]
    collection, columns = MetricCollection([at.AUC(), *map(at.Metric, cores)]), sample(grouped=True)
    collection.update(**tensors(columns))
    stored = pickle.dumps(collection)
    words = {word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)}
    assert {word for word in words if word.startswith("aucplug")} == {"aucplug", at.__name__}
    values = plain(pickle.loads(stored).compute())
    assert [*values] == ["AUC", "auc_grouped_uniform", "auc_grouped_pairs", "auc_exact_0_5"]
    assert values["auc_grouped_pairs"] == close(expected(columns, "pairs"))


def test_ids_pass_through_a_multitask_wrapper():
    columns = sample(grouped=True)
    preds, target, user = tensors(columns).values()
    both = MetricCollection([at.AUC(), at.GAUC()])
    wrapper = MultitaskWrapper({"click": at.GAUC(), "buy": both})
    targets = {"target": target, "group_id": user}
    wrapper.update({"click": preds, "buy": -preds}, {"click": targets, "buy": targets})
    values = wrapper.compute()
    assert values["click"].item() == close(expected(columns))
    wanted = {"AUC": 1 - expected(sample()), "GAUC": 1 - expected(columns)}
    assert plain(values["buy"]) == close(wanted)
    with pytest.raises(InputError, match=r"the keys \['target', 'user'\]"):
        at.GAUC().update(preds, {"target": target, "user": user})


def test_tasks_of_unequal_length_and_torch_members_are_refused():
    metrics, scores = at.MetricSet([aucplug.AUC()], ["a", "b"]), torch.rand(4)
    with pytest.raises(aucplug.InputError, match=r"the tasks have \[4, 3\] rows"):
        metrics.update({"a": scores, "b": scores[:3]}, torch.ones(4, 2))
    with pytest.raises(aucplug.InputError, match="a set holds core metrics"):
        at.MetricSet([at.AUC()])
