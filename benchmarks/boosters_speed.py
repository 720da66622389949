"""One evaluation of 1M rows in LightGBM and XGBoost, beside each host's built-in `auc`.

Each time is that of the host's own evaluation call after a new tree, so it includes fetching
the predictions. The first evaluation, which binds the metric, is left out. The model has 100
trees; with a few dozen, scores tie often and LightGBM's built-in takes about half as long.
"""

import time

import lightgbm as lgb
import numpy as np
import xgboost as xgb
from harness import clicks, heading, report, users

import aucplug
import aucplug_lightgbm as al
import aucplug_xgboost as ax

TRAINING_ROWS, ROWS = 50_000, 1_000_000
WARM_UP_ROUNDS, TIMED_ROUNDS = 100, 15

labels, signal = clicks(TRAINING_ROWS + ROWS)
noise = np.random.default_rng(3).standard_normal((len(labels), 7), np.float32)
features = np.column_stack([signal, noise])
X, y = features[:TRAINING_ROWS], labels[:TRAINING_ROWS]
valid_X, valid_y, user = features[TRAINING_ROWS:], labels[TRAINING_ROWS:], users(ROWS)


def lightgbm_run(metric):
    """Functions that add a tree, evaluate and predict; with no metric, by the built-in."""
    params = {"objective": "binary", "metric": "None" if metric else "auc", "verbose": -1}
    train = lgb.Dataset(X, y, params=params)
    booster = lgb.Booster(params, train)
    booster.add_valid(al.with_groups(train.create_valid(valid_X, valid_y), user), "valid")
    feval = al.feval(metric) if metric else None
    return booster.update, lambda: booster.eval_valid(feval)[0][2], lambda: booster.predict(valid_X)


def xgboost_run(metric):
    params = {"objective": "binary:logistic"}
    params |= {"disable_default_eval_metric": True} if metric else {"eval_metric": "auc"}
    train, valid = xgb.DMatrix(X, y), ax.with_groups(xgb.DMatrix(valid_X, valid_y), user)
    booster = xgb.Booster(params, [train, valid])
    custom = ax.custom_metric(metric) if metric else None

    def evaluate():
        line = booster.eval_set([(valid, "valid")], feval=custom, output_margin=False)
        return float(line.rpartition(":")[2])

    return lambda: booster.update(train, 0), evaluate, lambda: booster.predict(valid)


def time_rounds(grow, evaluate, predict):
    for _ in range(WARM_UP_ROUNDS):
        grow()
    evaluate()
    times = []
    for _ in range(TIMED_ROUNDS):
        grow()
        start = time.perf_counter()
        value = evaluate()
        times.append(time.perf_counter() - start)
    return value, min(times), predict


def main():
    heading()
    for host, run, auc_target, gauc_target in (
        ("LightGBM", lightgbm_run, 4, 6),
        ("XGBoost", xgboost_run, 3, 3),
    ):
        built_in, their_time, predict = time_rounds(*run(None))
        for metric, expected, target in (
            (aucplug.AUC(), built_in, auc_target),
            (aucplug.GAUC(), aucplug.gauc(valid_y, predict(), user), gauc_target),
        ):
            work = f"{host}, one evaluation of 1M rows, {type(metric).__name__}"
            value, our_time, _ = time_rounds(*run(metric))
            if abs(value - expected) > 1e-6:
                raise AssertionError(f"{work}: aucplug gives {value}, expected {expected}")
            report(work, our_time, "built-in `auc`", their_time, target)


if __name__ == "__main__":
    main()
