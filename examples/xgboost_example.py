"""Stop XGBoost on the AUC within each student's ratings: in `train`, `cv` and an estimator."""

import xgboost as xgb
from insteval import load

import aucplug_xgboost as ax
from aucplug import GAUC, gauc

train, valid = load()
params = {"objective": "binary:logistic", "eta": 0.1, "max_depth": 4}
dtrain = ax.with_groups(xgb.DMatrix(train.features, train.liked), train.student)
dvalid = ax.with_groups(xgb.DMatrix(valid.features, valid.liked), valid.student)
stop = ax.early_stopping(GAUC(), rounds=20, min_rounds=10)

booster = xgb.train(
    params, dtrain, 300, evals=[(dvalid, "valid")], callbacks=[stop], verbose_eval=False
)
print(f"train: round {booster.best_iteration + 1}, GAUC {booster.best_score:.4f}")

folds = xgb.cv(params, dtrain, 300, nfold=3, callbacks=[stop])
print(f"cv: round {len(folds)}, mean GAUC {folds['test-auc_grouped-mean'].iloc[-1]:.4f}")

model = ax.fit(
    xgb.XGBClassifier(n_estimators=300, learning_rate=0.1, max_depth=4, callbacks=[stop]),
    train.features,
    train.liked,
    eval_set=[(valid.features, valid.liked, valid.student)],
    verbose=False,
)
value = gauc(valid.liked, model.predict_proba(valid.features)[:, 1], valid.student)
print(f"XGBClassifier: round {model.best_iteration + 1}, GAUC of its predictions {value:.4f}")
