"""Stop CatBoost on exact AUC, then find the round that ranks each student's lecturers best."""

import numpy as np
from catboost import CatBoostClassifier
from insteval import load

from aucplug import AUC, GAUC
from aucplug_catboost import eval_metric

train, valid = load()
model = CatBoostClassifier(
    iterations=200, learning_rate=0.2, eval_metric=eval_metric(AUC()), allow_writing_files=False
).fit(
    train.features,
    train.liked,
    eval_set=(valid.features, valid.liked),
    early_stopping_rounds=20,
    verbose=False,
)
print(f"AUC {model.best_score_['validation']['auc_exact']:.4f} with {model.tree_count_} trees")

# CatBoost gives a custom metric no ids, so GAUC is read from the rounds afterwards.
score = GAUC().bind(valid.liked, group_id=valid.student)
history = [score(raw) for raw in model.staged_predict(valid.features, "RawFormulaVal")]
model.shrink(int(np.argmax(history)) + 1)
print(f"GAUC {max(history):.4f} with {model.tree_count_} trees")
