"""Tune a model by how well it ranks each student's own lecturers, and see which features count."""

from insteval import load
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from aucplug import AUC, GAUC
from aucplug_sklearn import scorer

train, valid = load()
# In the index, the ids follow their rows into every fold, and the model never sees them.
X_train, X_valid = (
    part.features.assign(student=part.student).set_index("student") for part in (train, valid)
)
per_student = scorer(GAUC(), index="student")

search = GridSearchCV(
    DecisionTreeClassifier(random_state=0),
    {"min_samples_leaf": [10, 100, 1000]},
    scoring={"gauc": per_student, "auc": scorer(AUC())},
    refit="gauc",
    cv=3,
).fit(X_train, train.liked)
print(f"best {search.best_params_}: GAUC {search.best_score_:.4f} in cross-validation")
print(f"GAUC on held-out ratings: {search.score(X_valid, valid.liked):.4f}")

drops = permutation_importance(search, X_valid, valid.liked, scoring=per_student, random_state=0)
for feature, drop in zip(X_valid.columns, drops.importances_mean, strict=True):
    print(f"  shuffling {feature:<17} costs {drop:+.4f}")
