"""The rows that both engines are tested on."""

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu


def click_log(rows=6000):
    """Half the rows share one score, and neighbouring user ids would share one float."""
    rng = np.random.default_rng(0)
    click, user = rng.integers(0, 2, rows), rng.integers(0, 60, rows)
    scores = 1 / (1 + np.exp(-rng.normal(click - 0.5).round(2)))
    return pd.DataFrame(
        {
            "click": click,
            "p": np.where(rng.random(rows) < 0.5, 0.5, scores),
            "w": rng.exponential(size=rows),
            "user": user + (2**63 - 100),
            "name": [f"é{number}" for number in user],
            "slot": user % 2 + rng.integers(0, 2, rows),
            "day": pd.to_datetime(rng.integers(0, 4, rows), unit="D"),
        }
    )


def gauc_of(log, group_id):
    values, sizes = [], []
    for _, rows in log.groupby(group_id):
        clicked, ignored = rows["p"][rows["click"] == 1], rows["p"][rows["click"] == 0]
        if len(clicked) and len(ignored):
            wins = mannwhitneyu(clicked, ignored, method="asymptotic").statistic
            values.append(wins / len(clicked) / len(ignored))
            sizes.append(len(rows))
    return np.average(values, weights=sizes)


def assert_same_table(found, expected):
    assert (list(found), found.slice_texts) == (list(expected), expected.slice_texts)
    pd.testing.assert_frame_equal(found.to_pandas(), expected.to_pandas(), rtol=1e-6, atol=1e-12)
    np.testing.assert_allclose(found["value"], expected["value"], rtol=0, atol=1e-12)
