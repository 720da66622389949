"""Everything else that TorchMetrics and torch do with a metric."""

import io
import pickle
import subprocess
import sys
import tracemalloc
import warnings

import numpy as np
import pytest
import torch
from torchmetrics import MetricCollection, MetricTracker, retrieval
from torchmetrics.classification import BinaryAccuracy, BinaryAUROC
from torchmetrics.wrappers import MultioutputWrapper, Running

import aucplug
import aucplug_torchmetrics as at
from aucplug import InputError, UndefinedMetricWarning
from tests.integrations.torchmetrics.support import (
    all_kinds,
    all_paths,
    close,
    expected,
    rows_of,
    sample,
    tensors,
)


@all_paths
@all_kinds
def test_forward_gives_the_batch_and_keeps_the_epoch(path, kind):
    columns, metric = sample(grouped=kind is at.GAUC), path.make(kind)
    columns["target"][:10] = 1
    for rows in slice(10), slice(10, 10), slice(10, 50), slice(50, 90):
        batch = rows_of(columns, rows)
        with warnings.catch_warnings(action="error"):
            value = metric(**{name: path.tensor(column) for name, column in batch.items()})
        assert value.item() == close(expected(batch))
    assert metric.update_count == 4
    assert metric.compute().item() == close(expected(columns))


@all_kinds
@pytest.mark.parametrize("call", ["forward", "update"])
def test_a_bad_batch_loses_nothing(kind, call):
    columns, metric = sample(grouped=kind is at.GAUC), kind()
    metric(**tensors(columns))
    with pytest.raises(InputError, match="NaN"):
        getattr(metric, call)(**tensors(columns | {"preds": np.full(90, np.nan)}))
    assert metric.compute().item() == close(expected(columns))


@all_kinds
def test_forward_does_not_touch_earlier_rows(kind):
    metric, small = kind(), tensors(sample(grouped=kind is at.GAUC))
    metric(**tensors(sample(300_000, grouped=kind is at.GAUC)))
    metric(**small)
    tracemalloc.start()
    metric(**small)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000


def test_a_subclass_can_change_the_inputs():
    class SecondColumn(at.AUC):
        def update(self, logits, target):
            super().update(logits[:, 1], target)

    logits, target = torch.tensor([[9.0, 0.0], [0.0, 1.0]]), torch.tensor([0, 1])
    metric = SecondColumn()
    assert metric(logits, target) == metric.compute() == 1


@all_paths
@pytest.mark.parametrize("call", ["forward", "update"])
def test_a_collection_keeps_look_alikes_apart(path, call):
    members = {
        "auc": path.make(at.AUC),
        "bucketed": path.make(at.BucketedAUC),
        "gauc": path.make(at.GAUC),
        "uniform": path.make(at.Metric, aucplug.GAUC("uniform")),
        "flipped": path.make(at.AUC, pos_label=0),
        "accuracy": BinaryAccuracy().to(path.device),
    }
    collection, columns = MetricCollection(members).clone(prefix="val_"), sample(grouped=True)
    for _ in range(2):
        collection.reset()
        for rows in np.split(np.arange(90), 3):
            preds, target, ids = map(path.tensor, rows_of(columns, rows).values())
            getattr(collection, call)(preds, target, group_id=ids)
        values = {name: value.item() for name, value in collection.compute().items()}
        auc = expected(sample())
        assert values["val_auc"] == values["val_bucketed"] == close(auc)
        assert values["val_flipped"] == close(1 - auc)
        assert values["val_gauc"] == close(expected(columns))
        assert values["val_uniform"] == close(expected(columns, "uniform"))


def test_misspelt_ids_in_a_collection_never_give_the_global_auc():
    preds, target, ids = tensors(sample(grouped=True)).values()
    with pytest.raises(InputError, match="GAUC needs group_id"):
        MetricCollection([at.AUC(), at.GAUC()]).update(preds, target, indexes=ids)


def test_tracker():
    tracker, epochs = MetricTracker(at.GAUC()), [sample(seed=s, grouped=True) for s in range(3)]
    for columns in epochs:
        tracker.increment()
        tracker.update(**tensors(columns))
    values = [expected(columns) for columns in epochs]
    assert tracker.compute_all().tolist() == close(values)
    assert tracker.best_metric(return_step=True) == (close(max(values)), np.argmax(values))


def test_other_wrappers_work_or_refuse():
    columns = sample()
    preds, target = tensors(columns).values()
    both = MultioutputWrapper(at.AUC(), 2)
    both.update(torch.stack([preds, -preds], 1), torch.stack([target, target], 1))
    assert both.compute().tolist() == close([expected(columns), 1 - expected(columns)])
    assert (1 - at.AUC())(preds, target) == close(1 - expected(columns))
    with pytest.raises(ValueError, match="full_state_update"):
        Running(at.AUC(), window=2)


def through_state_dict(metric):
    file, model = io.BytesIO(), torch.nn.ModuleDict({"metric": metric})
    assert not model.state_dict()
    metric.persistent(True)
    torch.save(model.state_dict(), file)
    loaded = model["metric"] = metric.clone()
    loaded.reset()
    with pytest.warns(UndefinedMetricWarning):
        loaded.compute()  # must not be remembered
    model.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    return loaded


@all_paths
@all_kinds
@pytest.mark.parametrize(
    "copy", [lambda m: m.clone(), lambda m: pickle.loads(pickle.dumps(m)), through_state_dict]
)
def test_copies_are_complete_and_independent(path, kind, copy):
    columns = sample(grouped=kind is at.GAUC, weighted=True)
    first, second = rows_of(columns, slice(40)), rows_of(columns, slice(40, 90))
    metric = path.feed(path.make(kind), first)
    twin = copy(metric)
    assert twin.compute().item() == close(expected(first))
    assert path.feed(twin, second).compute().item() == close(expected(columns))
    assert metric.compute().item() == close(expected(first))
    metric.merge_state(path.feed(path.make(kind), second))
    assert metric.cpu().compute().item() == close(expected(columns))


@pytest.mark.parametrize("other", [at.GAUC("uniform"), at.GAUC(ignore_index=-1), at.AUC()], ids=str)
def test_other_settings_neither_merge_nor_load(other):
    columns, metric = sample(grouped=True), at.GAUC()
    metric.update(**tensors(columns))
    other.persistent(True)
    for incoming in other, other.metric_state, BinaryAUROC(), {}:
        with pytest.raises(InputError, match="cannot merge"):
            metric.merge_state(incoming)
    with pytest.raises(InputError, match="settings"):
        metric.load_state_dict(other.state_dict())
    assert metric.compute().item() == close(expected(columns))


@all_paths
@all_kinds
def test_casting_the_model_leaves_the_state_alone(path, kind):
    columns = sample(grouped=kind is at.GAUC, weighted=True)
    columns["preds"] = 1000 + columns["preds"]  # all equal in bfloat16
    metric = path.feed(path.make(kind), columns, [30])
    metric.compute()
    torch.nn.Sequential(metric).to(torch.bfloat16).half()
    with torch.autocast(path.device, torch.bfloat16):
        assert metric.compute().item() == close(expected(columns))


@all_paths
@pytest.mark.parametrize("shape", [(60,), (60, 1), (10, 2, 3)])
@pytest.mark.parametrize(
    "settings", [{}, {"max_fpr": 0.4}, {"ignore_index": -1, "validate_args": False}]
)
def test_swapping_for_binary_auroc(path, shape, settings):
    rng = np.random.default_rng(0)
    preds = path.tensor(rng.random(shape))
    target = path.tensor(rng.integers(settings.get("ignore_index", 0), 2, shape))
    theirs = BinaryAUROC(**settings).to(path.device)(preds, target).item()
    assert path.make(at.AUC, **settings)(preds, target).item() == pytest.approx(theirs, abs=1e-6)


@all_paths
def test_a_squeezed_batch_of_one(path):
    metric = path.make(at.GAUC)
    for score, label in (0.2, 0), (0.7, 1):
        metric.update(path.tensor(score), path.tensor(label), path.tensor(5))
    assert metric.compute() == 1


def test_logits_are_never_squashed_as_the_host_does():
    preds, target = torch.tensor([0.875, 0.9375, 1.25, 1.5]), torch.tensor([0, 0, 1, 1])
    ours, theirs = at.AUC(), BinaryAUROC()
    for rows in slice(2), slice(2, 4):
        ours.update(preds[rows], target[rows])
        theirs.update(preds[rows], target[rows])
    assert ours.compute() == 1 != theirs.compute()


def test_one_class_groups_are_skipped_where_the_host_scores_them_zero():
    preds, target = torch.tensor([0.9, 0.1, 0.5, 0.6]), torch.tensor([1, 0, 1, 1])
    ids = torch.tensor([0, 0, 1, 1])
    assert at.GAUC()(preds, target, ids) == 1
    if hasattr(retrieval, "RetrievalAUROC"):  # since TorchMetrics 1.3
        assert retrieval.RetrievalAUROC()(preds, target, ids) == 0.5


@all_paths
def test_a_window_of_rows_takes_the_place_of_running(path):
    columns, window = sample(), aucplug.Window(aucplug.AUC(), rows=50)
    metric = through_state_dict(path.feed(path.make(at.Metric, window), columns, [20, 70]))
    assert metric.compute().item() == close(expected(rows_of(columns, slice(40, 90))))


def test_plot_repr_and_reset():
    import matplotlib.pyplot as plt  # here, since `make gpu` does without it

    plt.switch_backend("agg")
    columns, metric = sample(grouped=True), at.GAUC("uniform")
    metric.update(**tensors(columns))
    figure, axes = metric.plot()
    assert axes.lines[0].get_ydata() == close([expected(columns, "uniform")])
    plt.close(figure)
    assert "weighting='uniform'" in repr(metric)
    assert len(metric.to_core().per_group()["id"]) == 7
    metric.reset()
    with pytest.warns(UndefinedMetricWarning, match="no rows"):
        assert metric.compute().isnan()


@pytest.mark.filterwarnings("error:Dynamo does not know")
def test_inside_a_compiled_step():
    columns, metric = sample(grouped=True), at.GAUC()

    def step(preds, target, group_id):
        metric.update(preds * 2, target, group_id)
        return metric(preds * 2, target, group_id) + metric.compute()

    compiled = torch.compile(step, backend="eager")
    assert compiled(**tensors(columns)).item() == close(2 * expected(columns))


@pytest.mark.parametrize(("rows", "ranks"), [(0, 2), (2, 3), (9, 3), (11, 4)])
def test_the_sampler_gives_each_row_once(rows, ranks):
    samplers = [at.UnpaddedSampler(range(rows), ranks, rank) for rank in range(ranks)]
    assert [row for sampler in samplers for row in sampler] == list(range(rows))
    assert max(map(len, samplers)) - min(map(len, samplers)) <= 1
    assert list(at.UnpaddedSampler(range(rows))) == list(range(rows))


def test_bad_settings():
    at.AUC(thresholds=None)
    with pytest.raises(InputError, match="BucketedAUC"):
        at.AUC(thresholds=200)
    with pytest.raises(InputError, match="core metric"):
        at.Metric(aucplug.AUC)
    with pytest.raises(InputError, match="ignore_index"):
        at.AUC(ignore_index="none")
    with pytest.raises(InputError, match="rank is 2"):
        list(at.UnpaddedSampler(range(4), 2, 2))


def test_a_missing_host_names_the_extra():
    code = "import sys; sys.modules['torch'] = None; import aucplug_torchmetrics"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "aucplug[torchmetrics]" in result.stderr


def test_importing_does_not_load_the_compiler():
    code = "import sys, aucplug_torchmetrics; sys.exit('torch._dynamo' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
