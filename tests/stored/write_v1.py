"""Wrote the files in v1/.

To run it, copy this folder into a checkout of release 0.1.0 (commit 5f3bb16), and there call
``python -m tests.stored.write_v1``.
"""

import io
import pickle
import tempfile
import zipfile
from pathlib import Path

import catboost
import lightgbm
import lightning
import pandas as pd
import torch
import xgboost
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import aucplug
import aucplug_catboost
import aucplug_lightgbm
import aucplug_sklearn
import aucplug_xgboost
from aucplug import AUC, GAUC, KS, Monitor, PerColumn, Window
from tests.stored.contents import (
    ALL,
    CLASSES,
    FEATURES,
    IDS,
    LABELS,
    NAMES,
    RIVAL,
    ROW,
    SCORES,
    STORED,
    USERS,
    V1,
    WEIGHTS,
    feed,
    metrics,
)
from tests.stored.torch_contents import Scorer, feed_torch, torch_metrics


def core():
    objects = {"empty": GAUC("positives")}
    for name, (metric, *_) in metrics().items():
        feed(name, metric, slice(0, 120))
        feed(name, metric, slice(120, 140))
        metric.to_bytes()  # folds what waits, so that the last rows wait beside folded ones
        objects[name] = feed(name, metric, slice(140, STORED.stop))
    objects["pos_label"] = AUC(pos_label="yes").update(["no", "yes", "no"], [0.1, 0.5, 0.7])
    interval = aucplug.gauc_interval(LABELS, SCORES, USERS)
    monitors = {
        "monitor": Monitor(Window(AUC(), rows=100), floor=0.99),
        "monitor_rules": Monitor(
            Window(GAUC(), rows=100), floor=0.99, baseline=interval, quantile=0.5, recount=True
        ),
    }
    for monitor in monitors.values():
        monitor.update(LABELS[STORED], SCORES[STORED], NAMES[STORED])
    return {
        **objects,
        **monitors,
        **{f"ids_{kind}": aucplug.GroupIds(ids(ALL)) for kind, ids in IDS.items()},
        "alert": monitors["monitor"].alerts[-1],
        "score_table": aucplug.score_table(LABELS, SCORES, sample_weight=WEIGHTS),
        "coarse_table": objects["coarse_auc"].fresh().update(LABELS, SCORES).table(),
        "table": GAUC().update(LABELS, SCORES, NAMES).per_group(),
        "interval": interval,
        "comparison": aucplug.compare_auc(LABELS, SCORES, RIVAL),
        "slice_comparison": aucplug.compare_by_slice(LABELS, SCORES, RIVAL, ROW % 2),
    }


def hosts():
    frame = pd.DataFrame(FEATURES, index=pd.Index(USERS, name="user"))
    scorer = aucplug_sklearn.scorer
    grid = LogisticRegression(), {"C": [0.01, 10.0]}
    with config_context(enable_metadata_routing=True):
        routed = scorer(GAUC("uniform")).set_score_request(sample_weight=False, group_id="user")
    objects = {
        "scorer": scorer(AUC(), response_method="predict_proba"),
        "scorer_routed": routed,
        "scorer_per_class": scorer(PerColumn(AUC())),
        "search": GridSearchCV(*grid, scoring=scorer(GAUC(), index="user"), cv=2),
        "search_several": GridSearchCV(
            *grid, scoring={"auc": scorer(AUC()), "ks": scorer(KS())}, refit="auc", cv=2
        ),
    }
    objects["search"].fit(frame, LABELS)
    objects["search_several"].fit(FEATURES, LABELS)

    train, pair = (FEATURES[STORED], LABELS[STORED]), (FEATURES, LABELS)
    small = {"n_estimators": 4, "max_depth": 2, "n_jobs": 1}
    stop = aucplug_lightgbm.early_stopping([GAUC(), AUC()], 2, min_rounds=2, group_id=NAMES)
    model = lightgbm.LGBMClassifier(**small, verbose=-1)
    objects |= {
        "lightgbm_model": model.fit(*train, eval_X=FEATURES, eval_y=LABELS, callbacks=[stop]),
        "lightgbm_early_stopping": stop,
        "lightgbm_evaluation": aucplug_lightgbm.evaluation(GAUC(), group_id={"valid_0": USERS}),
        "lightgbm_feval": aucplug_lightgbm.feval([GAUC(), AUC()]),
        "lightgbm_eval_metric": aucplug_lightgbm.eval_metric(AUC()),
    }

    stop = aucplug_xgboost.early_stopping([GAUC(), KS()], 2, min_delta=1e-6)
    model = xgboost.XGBClassifier(**small, callbacks=[stop])
    aucplug_xgboost.fit(model, *train, eval_set=[(*pair, NAMES)], verbose=False)
    plain = xgboost.XGBClassifier(
        **small, eval_metric=aucplug_xgboost.eval_metric(KS()), early_stopping_rounds=2
    )
    objects |= {
        "xgboost_model": model,
        "xgboost_model_eval_metric": plain.fit(*train, eval_set=[pair], verbose=False),
        "xgboost_evaluation": aucplug_xgboost.evaluation(GAUC()),
        "xgboost_custom_metric": aucplug_xgboost.custom_metric([AUC(), GAUC()]),
    }

    quiet = {"iterations": 4, "depth": 2, "thread_count": 1, "allow_writing_files": False}
    model = catboost.CatBoostClassifier(**quiet, eval_metric=aucplug_catboost.eval_metric(AUC()))
    per_class = aucplug_catboost.eval_metric(PerColumn(AUC()), loss_function="MultiClass")
    several = catboost.CatBoostClassifier(
        **quiet, loss_function="MultiClass", eval_metric=per_class
    )
    objects["catboost_model"] = model.fit(*train, eval_set=pair, verbose=False)
    objects["catboost_model_per_class"] = several.fit(
        FEATURES, CLASSES, eval_set=(FEATURES, CLASSES), verbose=False
    )
    return objects


def torch_files():
    files = {}
    for name, metric in torch_metrics().items():
        metric.persistent(True)
        feed_torch(name, metric, STORED)
        torch.save(metric.state_dict(), state := io.BytesIO())
        files[f"{name}.pt"], files[f"{name}.pickle"] = state.getvalue(), pickle.dumps(metric)

    module = Scorer(aucplug.GAUC("uniform"))
    for name, metric in module.metrics.items():
        feed_torch(name, metric, STORED)
    trainer = lightning.Trainer(max_steps=1, logger=False, enable_checkpointing=False)
    trainer.fit(module, torch.utils.data.DataLoader(FEATURES.astype("float32")))
    with tempfile.TemporaryDirectory() as folder:
        trainer.save_checkpoint(path := Path(folder) / "lightning.ckpt")
        return files | {path.name: path.read_bytes()}


def pickled(objects):
    return {f"{name}.pickle": pickle.dumps(value) for name, value in objects.items()}


if __name__ == "__main__":
    archives = {"core": pickled(core()), "hosts": pickled(hosts()), "torch": torch_files()}
    for archive, files in archives.items():
        with zipfile.ZipFile(V1 / f"{archive}.zip", "w") as target:
            for name, data in files.items():
                target.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
