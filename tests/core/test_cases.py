"""Small inputs that snippets in circulation get wrong, each with its exact value or its error."""

import json
import math
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch

import aucplug
from aucplug import AUC, GAUC, BucketedAUC, InputError, UndefinedMetricWarning

CASES = json.loads((Path(__file__).parents[1] / "cases.json").read_text())
MESSAGES = {
    "nan_score": "y_score is NaN.* row 1",
    "nan_label": "y_true is NaN.* row 2",
    "labels_1_2": "y_true.* value 2 at row 1.*pos_label",
    "labels_three_classes": "y_true.* value 2 at row 3",
    "labels_soft": "y_true.*non-binary value 0.25 at row 2",
    "length_mismatch": "6 and 5",
    "two_column_scores": r"shape \(6, 2\).*probabilities.*1\].*logits.*1\] - ",
    "weights_negative": "sample_weight is negative.* row 2",
    "weights_nan": "sample_weight is NaN.* row 1",
    "gauc_nan_id": "group_id is NaN or missing at row 5",
    "int64_scores_above_2p53": "y_score.* row 1.*too large",
}


def column(values, dtype=None):
    values = [float(value) if value in ("nan", "inf", "-inf") else value for value in values]
    if dtype == "bfloat16":
        return torch.tensor(values, dtype=torch.bfloat16)
    return np.array(values, dtype) if dtype else values


def arguments(case):
    columns = {"y_true": None, "y_score": "dtype", "group_id": "group_dtype"}
    columns["sample_weight"] = "weight_dtype"
    return {
        name: column(case[name], case.get(key)) for name, key in columns.items() if name in case
    }


def by_function(case, **settings):
    return (aucplug.gauc if "group_id" in case else aucplug.auc)(**arguments(case), **settings)


def by_class(case, ungrouped=AUC, **settings):
    metric = (GAUC if "group_id" in case else ungrouped)(**settings)
    for start, stop in pairwise([0, *case.get("batches", []), None]):
        metric.update(**{name: values[start:stop] for name, values in arguments(case).items()})
    if "groups_skipped" in case:
        assert metric.groups_skipped == case["groups_skipped"]
    return metric.compute()


def by_buckets(case, **settings):
    return by_class(case, BucketedAUC, **settings)


@pytest.mark.parametrize("evaluate", [by_function, by_class, by_buckets])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(case, evaluate):
    if "error_names" in case or case.get("may_refuse"):
        with pytest.raises(InputError, match=MESSAGES[case["id"]]):
            evaluate(case)
    elif case["expected"] == "nan":
        with pytest.warns(UndefinedMetricWarning, match=case["warning_names"]) as caught:
            assert math.isnan(evaluate(case))
        assert [warning.filename for warning in caught] == [__file__]
    else:
        assert evaluate(case) == pytest.approx(case["expected"], abs=1e-15)
        for weighting, expected in case.get("expected_by_weighting", {}).items():
            assert evaluate(case, weighting=weighting) == pytest.approx(expected, abs=1e-15)


def test_known_answers():
    assert aucplug.auc([1, 1, 0, 0, 0], [0.9, 0.6, 0.7, 0.4, 0.2]) == 5 / 6
    scores = [0.9, 0.8, 0.3, 0.1, 0.4, 0.9, 0.66, 0.7]
    assert aucplug.auc([1, 0, 0, 0, 1, 0, 1, 0], scores) == 17 / 30
    assert aucplug.auc([rank in (3, 5, 7, 9) for rank in range(1, 11)], range(1, 11)) == 14 / 24
