"""Every error and warning that aucplug raises."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any


class InputError(ValueError):
    """An argument cannot be used. The metric is as it was before the call.

    The message reads "`argument` `cause` at row `row`; `cure`", less the parts that are None.
    """

    def __init__(
        self,
        cause: str,
        cure: str | None = None,
        *,
        argument: str | None = None,
        row: int | None = None,
    ) -> None:
        self.cause, self.cure, self.argument, self.row = cause, cure, argument, row
        fault = cause if argument is None else f"{argument} {cause}"
        fault = fault if row is None else f"{fault} at row {row}"
        super().__init__(fault if cure is None else f"{fault}; {cure}")

    def restated(self, **changes: Any) -> "InputError":
        """The same error with other fields, such as the caller's own name for the argument."""
        fields = {name: getattr(self, name) for name in ("cause", "cure", "argument", "row")}
        return InputError(**fields | changes)


class StateFileError(ValueError):
    """A saved state is damaged, is not ours, or comes from a newer release."""


class UndefinedMetricError(ValueError):
    """The rows give the metric no value, and NaN would do harm here."""


class UndefinedMetricWarning(RuntimeWarning):
    """The rows give the metric no value, so the result is NaN."""


class PrecisionWarning(RuntimeWarning):
    """A bucketed value may be further than 0.001 from the exact one."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's own line, however deep in aucplug the cause was found."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith("aucplug"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def undefined(error: UndefinedMetricError) -> float:
    """Turn an undefined result into NaN and a warning that names the cause."""
    warn(f"{error}; the result is NaN", UndefinedMetricWarning)
    return float("nan")


@contextmanager
def calling(**names: str) -> Iterator[None]:
    """Give arguments the caller's names in an InputError, as in `calling(y_true="label")`."""
    try:
        yield
    except InputError as error:
        if error.argument not in names:
            raise
        raise error.restated(argument=names[error.argument]) from None


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the import of an optional dependency, so that its absence names the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error}. Install aucplug with its '{extra}' extra, aucplug[{extra}]; "
            f"in a clone: pip install '.[{extra}]'",
            name=error.name,
        ) from error
