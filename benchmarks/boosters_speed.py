"""One evaluation of 1M rows in LightGBM and XGBoost, beside each host's built-in `auc`.

Each time is that of the host's own evaluation call after a new tree, so it includes fetching
the predictions. The first evaluation, which binds the metric, is left out. The model has 100
trees; with only a few, scores tie often and LightGBM's built-in is several times faster.
"""

import time

import lightgbm as lgb
import numpy as np
import xgboost as xgb
from harness import clicks, duration, heading, report, rows_argument, users

import aucplug
import aucplug_lightgbm as al
import aucplug_xgboost as ax

TRAINING_ROWS, ROWS = 50_000, rows_argument(1_000_000)
WARM_UP_ROUNDS, TIMED_ROUNDS = 100, 10

labels, signal = clicks(TRAINING_ROWS + ROWS)
noise = np.random.default_rng(3).standard_normal((len(labels), 7), np.float32)
features = np.column_stack([signal, noise])
X, y = features[:TRAINING_ROWS], labels[:TRAINING_ROWS]
valid_X, valid_y, user = features[TRAINING_ROWS:], labels[TRAINING_ROWS:], users(ROWS)


def lightgbm_calls():
    """Functions that add a tree and that predict, and one that evaluates for each contender."""
    params = {"objective": "binary", "verbose": -1}
    train = lgb.Dataset(X, y, params=params)
    valid = al.with_groups(train.create_valid(valid_X, valid_y), user)
    # A Booster always runs its built-in metric, so ours need an equal Booster that has none.
    theirs, ours = (
        lgb.Booster(params | {"metric": name}, train).add_valid(valid, "valid")
        for name in ("auc", "None")
    )

    def evaluate(booster, feval):
        return lambda: booster.eval_valid(feval)[0][2]

    calls = {
        "built-in": evaluate(theirs, None),
        "host": evaluate(ours, lambda preds, dataset: ("nothing", 0.0, True)),
        "AUC": evaluate(ours, al.feval(aucplug.AUC())),
        "GAUC": evaluate(ours, al.feval(aucplug.GAUC())),
    }
    return lambda: (theirs.update(), ours.update()), lambda: ours.predict(valid_X), calls


def xgboost_calls():
    train, valid = xgb.DMatrix(X, y), ax.with_groups(xgb.DMatrix(valid_X, valid_y), user)
    theirs, ours = (
        xgb.Booster({"objective": "binary:logistic"} | choice, [train, valid])
        for choice in ({"eval_metric": "auc"}, {"disable_default_eval_metric": True})
    )

    def evaluate(booster, feval):
        return lambda: float(booster.eval_set([(valid, "v")], 0, feval, False).split(":")[-1])

    calls = {
        "built-in": evaluate(theirs, None),
        "host": evaluate(ours, lambda predt, matrix: ("nothing", 0.0)),
        "AUC": evaluate(ours, ax.custom_metric(aucplug.AUC())),
        "GAUC": evaluate(ours, ax.custom_metric(aucplug.GAUC())),
    }

    def grow():
        theirs.update(train, 0)
        ours.update(train, 0)

    return grow, lambda: ours.predict(valid), calls


def time_rounds(grow, predict, calls):
    """Each contender's median time to evaluate a new tree. Checks the values."""
    for _ in range(WARM_UP_ROUNDS):
        grow()
    values = {name: call() for name, call in calls.items()}
    expected = {"AUC": values["built-in"], "GAUC": aucplug.gauc(valid_y, predict(), user)}
    for name, value in expected.items():
        if abs(values[name] - value) > 1e-6:
            raise AssertionError(f"{name}: the plugin gives {values[name]}, expected {value}")
    times = {name: [] for name in calls}
    for name, call in [*calls.items()] * TIMED_ROUNDS:
        grow()
        calls["built-in" if name != "built-in" else "host"]()  # keep the other Booster in step
        start = time.perf_counter()
        call()
        times[name].append(time.perf_counter() - start)
    return {name: np.median(own) for name, own in times.items()}


def main():
    heading()
    floors = []
    for host, calls in (("LightGBM", lightgbm_calls), ("XGBoost", xgboost_calls)):
        times = time_rounds(*calls())
        for name in ("AUC", "GAUC"):
            work = f"{host}, one evaluation of {ROWS:,} rows, {name}"
            report(work, times[name], "built-in `auc`", times["built-in"])
        floors.append(
            f"{host} takes {duration(times['host'])} to call a metric that does nothing, so no "
            f"plugin can pass {times['built-in'] / times['host']:.1f}×."
        )
    print("", *floors, sep="\n")


if __name__ == "__main__":
    main()
