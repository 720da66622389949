import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aucplug import AUC, GAUC, GroupIds, InputError
from aucplug.boosting import Best, Evaluator, StoppingRule, Targets
from tests.integrations.boosters import VALID, best_round, holds_ids


class Source:
    pass


@given(st.lists(st.integers(0, 6), min_size=5, max_size=30), st.integers(1, 6), st.integers(1, 5))
def test_the_rule_picks_the_first_highest_round_from_min_rounds_on(values, patience, min_rounds):
    rule, best = StoppingRule(patience, min_rounds), None
    for round_, value in enumerate(values, start=1):
        best = rule.better(best, Best(round_, value))
        if rule.is_over(best, round_):
            break
    assert (best.round, round_) == best_round(values, patience, min_rounds)


def test_a_gain_must_exceed_min_delta():
    rule, best = StoppingRule(5, min_delta=0.25), Best(1, 0.5)
    assert rule.better(best, Best(2, 0.75)).round == 1
    assert rule.better(best, Best(2, 0.76)).round == 2
    assert rule.better(best, Best(2, 0.25), higher_is_better=False).round == 1
    assert rule.better(best, Best(2, 0.24), higher_is_better=False).round == 2


@pytest.mark.parametrize(
    ("name", "value"),
    [("rounds", 0), ("rounds", 2.5), ("rounds", None), ("min_rounds", -1), ("min_delta", np.nan)],
)
def test_a_bad_rule_is_refused(name, value):
    with pytest.raises(InputError, match=f"^{name} is"):
        StoppingRule(**{"rounds": 1, name: value})


@pytest.mark.parametrize("metrics", [GAUC, "auc", [], [AUC(), "auc"], [AUC(), AUC()]])
def test_only_distinct_metrics_are_taken(metrics):
    with pytest.raises(InputError, match="metric"):
        Evaluator(metrics, "")


def test_copies_hold_no_rows_and_a_binding_goes_with_its_source():
    scores, source = VALID.X[:, 0], Source()
    evaluate = Evaluator(GAUC().update(VALID.y, scores, VALID.user), "")
    targets = Targets(VALID.y.copy(), group_id=GroupIds(VALID.user))
    assert evaluate(targets, scores, source) == {"auc_grouped": pytest.approx(VALID.gauc(scores))}
    assert holds_ids(pickle.dumps(targets))
    assert not holds_ids(pickle.dumps(evaluate))
    other, labels = copy.deepcopy(evaluate), weakref.ref(targets.y_true)
    del targets, source
    gc.collect()
    assert labels() is None
    assert repr(other) == "GAUC()"
