"""A scorer's cost beside scoring="roc_auc": in one call, in a search, and in worker processes."""

from functools import partial

import numpy as np
import pandas as pd
from harness import clicks, heading, in_turn, report, rows_argument, users
from joblib.externals.loky import get_reusable_executor
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV

from aucplug import AUC, GAUC
from aucplug_sklearn import scorer

BUILT_IN = 'scoring="roc_auc"'


def data(rows):
    labels, scores = clicks(rows, rate=0.2)
    noise = np.random.default_rng(2).standard_normal(rows, np.float32)
    return pd.DataFrame({"a": scores, "b": noise}, pd.Index(users(rows), name="user")), labels


def search(scoring, X, y, jobs=None, new_workers=False):
    """Twenty fits of a very cheap model, so that scoring is a visible share of the time."""
    if new_workers:
        get_reusable_executor(reuse=True).shutdown()
    grid = {"alpha": [0.1, 1, 10, 100]}
    options = {"scoring": scoring, "n_jobs": jobs, "refit": False}
    return GridSearchCV(RidgeClassifier(), grid, **options).fit(X, y).cv_results_["mean_test_score"]


def compare(work, run, rounds):
    """AUC must agree with the built-in. GAUC has no built-in, and is held to the same time."""
    scorers = {
        BUILT_IN: get_scorer("roc_auc"),
        "AUC": scorer(AUC()),
        "GAUC": scorer(GAUC(), index="user"),
    }
    values, times = in_turn([partial(run, each) for each in scorers.values()], 0, rounds)
    np.testing.assert_allclose(values[1], values[0], rtol=0, atol=1e-9)
    for name, own in list(zip(scorers, times, strict=True))[1:]:
        report(f"{work}, {name}", own, BUILT_IN, times[0])


def main(rows):
    X, y = data(rows)
    model = RidgeClassifier().fit(X, y)
    compare(f"one scorer call, {rows:,} rows", lambda scoring: scoring(model, X, y), 5)
    work = f"search of 20 fits, {rows:,} rows"
    compare(work, lambda scoring: search(scoring, X, y), 5)
    compare(f"{work}, 2 new workers", lambda scoring: search(scoring, X, y, 2, True), 1)
    compare(f"{work}, 2 running workers", lambda scoring: search(scoring, X, y, 2), 5)


if __name__ == "__main__":
    heading()
    main(rows_argument(100_000))
