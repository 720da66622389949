"""All that the plugin reads of scikit-learn beyond its documented interface."""

import inspect
import sys
from traceback import walk_stack
from typing import Any, NoReturn

from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.feature_selection._rfe import _rfe_single_fit
from sklearn.inspection import permutation_importance
from sklearn.linear_model._logistic import _log_reg_scoring_path
from sklearn.model_selection._validation import _fit_and_score, _score

from aucplug import InputError
from aucplug.boosting import running

_SELECTORS = _rfe_single_fit, SequentialFeatureSelector.fit, _log_reg_scoring_path


class _Fault:
    """A score that raises its error when scikit-learn looks at it."""

    def __init__(self, error: Exception) -> None:
        self.error = error

    @property
    def item(self) -> NoReturn:
        raise self.error


def stop_with(error: Exception) -> Any:
    """Raise `error`, or return a score that does so where a raise would become NaN.

    `_score` swallows what a scorer raises, and a search then picks its first candidate. But it
    reads the result's `item` outside that guard, in a dict of scorers and in workers too.
    """
    call = running(_score)
    if call and call["error_score"] != "raise":
        return _Fault(error)
    raise error


def is_choosing() -> bool:
    """Whether the score will pick a candidate or a feature, and not merely be reported."""
    fold = running(_fit_and_score)
    in_search = fold and fold["candidate_progress"]
    return bool(in_search or running(*_SELECTORS))


def is_selecting_features(scorer: Any) -> bool:
    """Whether a `SequentialFeatureSelector`, in any thread, is being fitted with this scorer.

    Its workers see only plain cross-validation, and are sent the scorer from a thread of joblib's.
    """
    fit = inspect.unwrap(SequentialFeatureSelector.fit).__code__
    frames = (frame for top in sys._current_frames().values() for frame, _ in walk_stack(top))
    return any(f.f_code is fit and f.f_locals["self"].scoring is scorer for f in frames)


def may_refit_on(name: str) -> bool:
    """Whether a search asks for this score, and chooses by `name` or cannot be seen not to."""
    fold = running(_fit_and_score)
    search = fold.get("caller")
    return bool(fold and fold["candidate_progress"]) and getattr(search, "refit", name) == name


def is_shuffling_columns() -> bool:
    return bool(running(permutation_importance))


class _NoThreshold(InputError, AttributeError):
    """Also an AttributeError, since `LogisticRegressionCV` asks by `hasattr`."""


class ScorerProtocol:
    """The private members that scikit-learn reads of a scorer."""

    def _accept_sample_weight(self) -> bool:
        """A weighted search with a dict of scorers and no routing asks each of them this."""
        return True

    @property
    def _score_func(self) -> NoReturn:
        raise _NoThreshold(
            f"{self} takes scores, and TunedThresholdClassifierCV would give it hard labels; "
            "tune the threshold with a scoring such as 'balanced_accuracy' or 'f1', and keep this "
            "scorer for choosing the model"
        )
