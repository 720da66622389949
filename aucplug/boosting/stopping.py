"""When to stop training, and which round to keep."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from aucplug.boosting.evaluator import Evaluator, Metrics
from aucplug.boosting.hosts import PerObject
from aucplug.errors import InputError
from aucplug.inputs.settings import check_count
from aucplug.metrics.base import Metric


class Best(NamedTuple):
    """The best round so far, counted from 1, its value and whatever the host keeps of it."""

    round: int
    value: float
    record: Any = None


@dataclass(frozen=True)
class StoppingRule:
    """Stop once `rounds` rounds have passed without a gain of more than `min_delta`.

    No round before `min_rounds` stays the best, so a lucky first round cannot end a run.
    """

    rounds: int
    min_rounds: int = 0
    min_delta: float = 0.0

    def __post_init__(self) -> None:
        check_count("rounds", self.rounds)
        check_count("min_rounds", self.min_rounds, 0)
        if not (isinstance(self.min_delta, Real) and 0 <= self.min_delta < math.inf):
            raise InputError(f"min_delta is {self.min_delta!r}; pass a number of 0 or more")

    def better(self, best: Best | None, latest: Best, higher_is_better: bool = True) -> Best:
        """Whichever of the two is now the best."""
        if best is None or latest.round <= self.min_rounds:
            return latest
        sign = 1 if higher_is_better else -1
        return latest if sign * latest.value > sign * best.value + self.min_delta else best

    def is_over(self, best: Best, round_: int) -> bool:
        """Whether training should end after this round."""
        return round_ - best.round >= self.rounds


def require_direction(metric: Metric, cure: str) -> None:
    """Refuse to choose a round or a model by a metric that is best neither high nor low."""
    if metric.higher_is_better is None:
        cause = f"{metric.specification} is best neither high nor low, so it cannot choose a model"
        raise InputError(cause, cure)


class EarlyStopping:
    """The part of a stopping callback that is the same in every host.

    List it before the host's evaluating callback, which takes `metric` and any `options`.
    """

    _evaluate: Evaluator

    def __init__(
        self,
        metric: Metrics,
        rounds: int,
        *,
        min_rounds: int = 0,
        min_delta: float = 0.0,
        stop_on: str | None = None,
        **options: Any,
    ) -> None:
        """Stop when the first metric no longer improves.

        Parameters
        ----------
        metric : Metric, a list of them or a MetricSet
        rounds : int
            Stop after this many rounds without a gain.
        min_rounds : int
            Choose no round before this one as the best. Counted from the start of this run.
        min_delta : float
            A gain must be larger than this.
        stop_on : str, optional
            The name of the validation set that decides. By default the last one.
        """
        super().__init__(metric, **options)  # type: ignore[call-arg]
        first = next(iter(self._evaluate.metrics.values()))
        require_direction(first, "to report it, list it after a metric such as LogLoss()")
        self._rule = StoppingRule(rounds, min_rounds, min_delta)
        self._stop_on = stop_on
        self._best: PerObject[Best] = PerObject()  # by model, since runs may share one callback

    def judge(
        self,
        model: Any,
        round_: int,
        record: Any,
        sets: Sequence[str],
        value_of: Callable[[str, str], float],
    ) -> tuple[Best, bool]:
        """The best round of `model` after this one, and whether training should end.

        `sets` names the validation sets, and `value_of` takes a set's name and a metric's.
        """
        if not sets:
            raise InputError("early stopping needs a validation set; pass one to the training call")
        if self._stop_on not in (None, *sets):
            raise InputError(
                f"stop_on is {self._stop_on!r}; choose one of the validation sets {list(sets)}"
            )
        name, metric = next(iter(self._evaluate.metrics.items()))
        latest = Best(round_, float(value_of(self._stop_on or sets[-1], name)), record)
        best = self._rule.better(self._best.get(model), latest, bool(metric.higher_is_better))
        self._best[model] = best
        return best, self._rule.is_over(best, round_)
