"""Stop LightGBM on the AUC within each student's ratings: in `train`, `cv` and an estimator."""

import lightgbm as lgb
from insteval import load

import aucplug_lightgbm as al
from aucplug import AUC, GAUC, gauc

train, valid = load()
params = {"objective": "binary", "verbose": -1}
train_set = al.with_groups(lgb.Dataset(train.features, train.liked), train.student)
valid_set = al.with_groups(lgb.Dataset(valid.features, valid.liked), valid.student)
stop = al.early_stopping([GAUC(), AUC()], rounds=20, min_rounds=10)

booster = lgb.train(params, train_set, 300, valid_sets=[valid_set], callbacks=[stop])
best = booster.best_score["valid_0"]
print(
    f"train: round {booster.best_iteration}, "
    f"GAUC {best['auc_grouped']:.4f}, AUC {best['auc_exact']:.4f}"
)

means = lgb.cv(params, train_set, 300, nfold=3, callbacks=[stop])["valid auc_grouped-mean"]
print(f"cv: round {len(means)}, mean GAUC {means[-1]:.4f}")

model = lgb.LGBMClassifier(n_estimators=300, verbose=-1).fit(
    train.features,
    train.liked,
    eval_X=valid.features,
    eval_y=valid.liked,
    callbacks=[al.early_stopping(GAUC(), rounds=20, min_rounds=10, group_id=valid.student)],
)
value = gauc(valid.liked, model.predict_proba(valid.features)[:, 1], valid.student)
print(f"LGBMClassifier: round {model.best_iteration_}, GAUC of its predictions {value:.4f}")
