import pickle
from contextlib import nullcontext
from copy import deepcopy

import lightning as L
import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from sklearn.metrics import log_loss
from torch.utils.data import DataLoader, DistributedSampler

import aucplug_torchmetrics as at
from aucplug import AUC, CalibrationRatio, InputError, LogLoss
from aucplug_torchmetrics import lightning_host, torch_host
from aucplug_torchmetrics.steps import Step
from tests.integrations.torchmetrics import tasks
from tests.integrations.torchmetrics.fitting import (
    Ranker,
    check,
    check_a_set,
    fit,
    fit_a_set,
    trainer,
)
from tests.integrations.torchmetrics.support import close, expected, needs_cuda, sample

pytestmark = pytest.mark.filterwarnings("ignore:.*does not have many workers")


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "bf16-true"])
def test_fit_logs_exact_values_for_two_dataloaders(tmp_path, precision):
    model = Ranker(sets=2)
    check(fit(model, tmp_path, precision=precision))
    logged = model.trainer.callback_metrics["train_auc_epoch"].item()
    assert logged == close(expected(model.trained_on))  # the last epoch, not a mean of batches


@pytest.mark.gpu
@needs_cuda
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_fit_on_cuda(tmp_path, precision):
    on_cuda = {"accelerator": "cuda", "devices": 1, "precision": precision}
    check(fit(Ranker(sets=2), tmp_path / "alone", **on_cuda))
    check_a_set(*fit_a_set(tmp_path / "set", **on_cuda))


def test_a_checkpoint_holds_no_rows_and_loads(tmp_path):
    result = fit(Ranker(), tmp_path)
    check(result)
    stored = torch.load(result[-1], weights_only=True)["state_dict"]
    assert all(name.startswith("layers.") for name in stored)
    model = Ranker.load_from_checkpoint(result[-1])
    assert torch.equal(model.layers[0].weight, stored["layers.0.weight"])


@pytest.mark.parametrize("in_steps", [True, False])
def test_one_call_logs_a_set_and_callbacks_follow_its_loss(tmp_path, in_steps):
    check_a_set(*fit_a_set(tmp_path, in_steps))


def test_a_set_reaches_the_logger_the_bar_and_the_results_of_each_loader(tmp_path):
    class Both(tasks.Scaled):
        def __init__(self):
            super().__init__()
            self.sets = torch.nn.ModuleList([tasks.metric_set(), tasks.metric_set()])

        def training_step(self, batch):
            self.metrics(*batch[:3], segment=batch[3])
            self.log_dict(self.metrics, on_step=True, on_epoch=True)
            return self.weight * 0

        def validation_step(self, batch, _, dataloader_idx):
            self.sets[dataloader_idx].update(*batch[:3], segment=batch[3])
            self.log_dict(self.sets[dataloader_idx], prog_bar=True)

    run = trainer(max_epochs=1, enable_checkpointing=False, limit_val_batches=0)
    run.logger = CSVLogger(tmp_path)
    run.fit(Both(), tasks.loader())
    wanted = tasks.right(tasks.columns())
    assert {key: run.callback_metrics[f"{key}_epoch"].item() for key in wanted} == close(wanted)
    last = {name: column[144:] for name, column in tasks.columns().items()}
    of_batch = expected({"preds": last["preds"][:, 0], "target": last["target"][:, 0]})
    assert run.callback_metrics["val/click/auc_exact_step"].item() == close(of_batch)
    assert f"val/buy/{tasks.LOSS}/2_epoch" in next(tmp_path.rglob("metrics.csv")).read_text()

    run = trainer()
    results = run.validate(Both(), [tasks.loader(0), tasks.loader(1)], verbose=False)
    for index, logged in enumerate(results):
        wanted = tasks.right(tasks.columns(index))
        assert logged == close({f"{key}/dataloader_idx_{index}": v for key, v in wanted.items()})
    assert run.progress_bar_metrics == results[0] | results[1]


class Logs(L.LightningModule):
    def __init__(self, log):
        super().__init__()
        self.metric, self.log_batch = at.AUC(), log

    def validation_step(self, batch):
        self.log_batch(self, self.metric(*batch))


def validate(log, runs=1, **loader):
    model, run = Logs(log), trainer(use_distributed_sampler=False)
    rows = DataLoader(list(zip(*sample().values(), strict=True)), 20, **loader)
    return [run.validate(model, rows, verbose=False) for _ in range(runs)][-1]


@pytest.mark.parametrize(
    ("log", "runs"),
    [
        (lambda model, value: model.log("x", value), 1),
        (lambda model, value: model.log_dict({"x": 100 * value}), 1),
        (lambda model, _: model.log("x", model.metric.compute()), 1),
        (lambda model, value: model.log("x", value.item()), 1),
        (lambda model, value: model.log_dict({"x": (100 * value).cpu().item()}), 1),
        (lambda model, value: model.log("x", float(value)), 1),
        (lambda model, value: model.log_dict({"y": 0.5, "x": float(100 * value)}), 1),
        (lambda model, _: model.log("x", float(model.metric.compute())), 1),
        (lambda model, value: model.log("x", round(float(value), 3)), 2),
    ],
    ids=[
        *("value", "scaled", "running", "item", "scaled item"),
        *("float", "scaled float", "running float", "rounded"),
    ],
)
def test_a_mean_of_batches_is_refused(log, runs):
    with pytest.raises(InputError, match="a mean of batches is not the epoch's value"):
        validate(log, runs)


def test_a_batch_may_be_logged_as_a_batch():
    def log(model, value):
        model.log("batch", value, on_step=True, on_epoch=False)
        model.log("number", value.item(), on_step=True, on_epoch=False)
        assert f"{deepcopy(value):.3f}" == f"{value:.3f}" == f"{value.item():.3f}"
        assert type(pickle.loads(pickle.dumps(value.item()))) is float
        model.log("x", model.metric)

    assert validate(log, runs=2) == [{"x": close(expected(sample()))}]
    assert validate(lambda m, value: m.log("x", value, on_step=True, on_epoch=False), 2) == [{}]


def test_a_float_that_is_not_averaged_is_let_be():
    def log_the_batch(model, value):
        model.log("x", float(value), on_step=True, on_epoch=False)

    assert validate(log_the_batch, runs=2) == [{}]
    shown = []

    def log_another_number(model, value):
        shown.append(float(value))
        model.log("x", shown[0], batch_size=1)  # which equals one batch's value by chance

    assert validate(log_another_number) == [{"x": pytest.approx(shown[0])}]


class ShowsItsLoss(L.LightningModule):
    """The mean of its loss is sound, though the loss is each batch's value of the metric too."""

    def __init__(self, logs_the_metric):
        super().__init__()
        self.metric, self.logs_the_metric = at.Metric(LogLoss()), logs_the_metric

    def validation_step(self, batch):
        self.log("shown", float(self.metric(*batch)), prog_bar=True)
        self.log("loss", torch.nn.functional.binary_cross_entropy(*batch).float())
        if self.logs_the_metric:
            self.log("x", self.metric)

    def on_validation_epoch_end(self):
        if not self.logs_the_metric:
            self.log("x", self.metric.compute())


@pytest.mark.parametrize("logs_the_metric", [True, False])
def test_floats_may_be_averaged_beside_the_epochs_value(logs_the_metric):
    scores, labels = [0.9, 0.2, 0.6, 0.7, 0.4, 0.3], [1.0, 0.0, 0.0, 1.0, 1.0, 0.0]
    rows = DataLoader(list(zip(scores, labels, strict=True)), 2)
    [logged] = trainer().validate(ShowsItsLoss(logs_the_metric), rows, verbose=False)
    assert logged == pytest.approx(dict.fromkeys(["shown", "loss", "x"], log_loss(labels, scores)))


@pytest.mark.filterwarnings("ignore:You called `self.log")
def test_a_count_may_be_logged_beside_a_float_that_is_nan():
    def log(model, value):
        float(value * torch.nan)
        model.log("count", torch.tensor(3), batch_size=1)

    assert validate(log) == [{"count": 3}]


def test_a_sampler_is_found_though_it_has_no_hash():
    class Comparable(DistributedSampler):
        def __eq__(self, other):
            return self is other

    sampler = Comparable(range(997), 4, 0)
    assert (len(sampler), 3) in torch_host.padded_loaders()


def test_what_we_read_of_the_evaluation_loop():
    """If Lightning moves any of this, padding would be counted in silence."""
    seen, sampler = [], DistributedSampler(range(90), 4, 3, shuffle=False)
    validate(lambda *_: seen.append(lightning_host.current_step()), sampler=sampler)
    first = Step(seen[0].run, 3, 4, 20, last=False, padding=2, deals_batches=False, lenient=False)
    assert seen == [first, first._replace(samples=3, last=True)]
    assert lightning_host.current_step() is None


@pytest.mark.parametrize("kind", [EarlyStopping, ModelCheckpoint])
@pytest.mark.parametrize(
    ("monitor", "right"),
    [
        ("val", "max"),
        ("val/auc_exact/1", "max"),
        ("val/log_loss", "min"),
        ("val/calibration_ratio", None),
    ],
)
def test_a_callback_against_the_metrics_direction_is_refused(kind, monitor, right, tmp_path):
    class Model(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight, self.auc = torch.nn.Parameter(torch.ones(())), at.AUC()
            self.set = at.MetricSet([AUC(), LogLoss(), CalibrationRatio()], prefix="val/")

        def training_step(self, batch):
            return self.weight * 0

        def validation_step(self, batch):
            self.auc.update(*batch)
            self.set.update(*batch, segment=[1, 1])
            self.log("val", self.auc)
            self.log_dict(self.set)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0)

    rows = DataLoader([(0.9, 1), (0.2, 0)], 2)
    for mode in "min", "max":
        run = trainer(
            max_epochs=1, callbacks=[kind(monitor=monitor, mode=mode)], default_root_dir=tmp_path
        )
        refusal = pytest.raises(
            InputError, match=f"pass mode='{right}'" if right else "no direction"
        )
        with nullcontext() if mode == right else refusal:
            run.fit(Model(), rows, rows)


class ErrorRate(at.AUC):
    higher_is_better = False

    def compute(self):
        return 1 - super().compute()


class Watched(L.LightningModule):
    """Logs what a callback may rightly follow against the direction of some metric."""

    def __init__(self):
        super().__init__()
        self.weight, self.set = torch.nn.Parameter(torch.ones(())), at.MetricSet([AUC()])
        self.scores = torch.nn.ModuleList([at.AUC(), at.Metric(LogLoss())])
        self.trained, self.error, self.adversary = at.AUC(), ErrorRate(), at.AUC()

    def training_step(self, batch):
        self.trained(*batch)
        self.log("train", self.trained, on_step=True, on_epoch=True)
        return self.weight * 0

    def validation_step(self, batch, _, dataloader_idx):
        self.scores[dataloader_idx].update(*batch)
        self.log("score", self.scores[dataloader_idx])
        if dataloader_idx == 0:
            for metric in self.set, self.error, self.adversary:
                metric.update(*batch)
            self.log_dict(self.set, add_dataloader_idx=False)
            self.log("error", self.error, add_dataloader_idx=False)

    def on_validation_epoch_end(self):
        self.log_dict({"auc_exact/gap": 0.1, "adversary": self.adversary.compute()})
        self.adversary.reset()

    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), lr=0)
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, mode="max")
        return {"optimizer": optimizer, "lr_scheduler": plateau, "monitor": "auc_exact"}


def watch(callback, folder, stage="fit"):
    rows = DataLoader([(0.9, 1), (0.2, 0)], 2)
    callbacks = [EarlyStopping("score/dataloader_idx_0", mode="max", strict=False), callback]
    run = trainer(max_epochs=1, callbacks=callbacks, default_root_dir=folder)
    if stage == "fit":
        run.fit(Watched(), rows, [rows, rows])
    else:
        run.validate(Watched(), [rows, rows], verbose=False)


@pytest.mark.parametrize(
    "settings",
    [
        {"monitor": None},
        {"monitor": "score/dataloader_idx_1"},
        {"monitor": "auc_exact/gap"},
        {"monitor": "error"},
        {"monitor": "adversary"},
        {"monitor": "train_epoch", "mode": "max"},
        {"monitor": "auc_exact", "save_top_k": 0, "save_last": True},
    ],
    ids=lambda settings: str(settings["monitor"]),
)
def test_a_callback_that_keeps_no_worse_model_is_let_be(settings, tmp_path):
    watch(ModelCheckpoint(**settings), tmp_path)


@pytest.mark.parametrize("monitor", ["train", "train_epoch", "score/dataloader_idx_0"])
def test_a_wrong_mode_is_refused_under_each_name_but_only_in_fit(monitor, tmp_path):
    with pytest.raises(InputError, match="pass mode='max'"):
        watch(ModelCheckpoint(monitor=monitor), tmp_path)
    watch(ModelCheckpoint(monitor=monitor), tmp_path, "validate")


def test_a_subclass_keeps_the_direction_that_it_declares():
    assert ErrorRate().clone().higher_is_better is False
