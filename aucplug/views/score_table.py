"""The sorted table of positive and negative weight per score, under every curve and area."""

from collections.abc import Callable
from numbers import Real
from typing import Any, Self

import numpy as np

from aucplug.errors import InputError, UndefinedMetricError, undefined
from aucplug.inputs.batch import Batch, check_batch
from aucplug.inputs.labels import Label, check_pos_label
from aucplug.inputs.settings import check_fraction, check_share
from aucplug.kernels import curves, pairs, tally
from aucplug.kernels.jit import Array, frozen
from aucplug.kernels.placements import weighted_outline
from aucplug.kernels.spans import Spans, flattened
from aucplug.state.buckets import Buckets
from aucplug.table import Table
from aucplug.views import bands as banding
from aucplug.views import bounds, calibration


def require_both_classes(negatives: float, positives: float, positive: Array | None = None) -> None:
    """Raise UndefinedMetricError unless both classes have weight.

    The rows' labels, where they are at hand, tell an absent class from one of zero weight.
    """
    if negatives and positives:
        return
    absent = "positive" if negatives else "negative"
    if positive is not None and len(positive) and not (negatives or positives):
        cause = "each class has zero total weight"
    elif not (negatives or positives):
        cause = "there are no rows" + (" with any weight" if positive is None else "")
    elif positive is None:
        cause = f"there are no {absent} labels, or the {absent} class has zero total weight"
    elif positive.any() and not positive.all():
        cause = f"the {absent} class has zero total weight"
    else:
        cause = f"y_true holds only one class, with no {absent} labels"
    raise UndefinedMetricError(f"the metric is undefined: {cause}")


def check_fpr_range(min_fpr: Any, max_fpr: Any) -> tuple[float, float]:
    max_fpr = check_fraction(max_fpr, "max_fpr")
    if not isinstance(min_fpr, Real) or not 0 <= float(min_fpr) < max_fpr:
        raise InputError(f"min_fpr is {min_fpr!r}; pass a number from 0 to below max_fpr")
    return float(min_fpr), max_fpr


def _area_or_nan(entries: tally.Tally) -> float:
    totals = bounds.class_totals(entries)
    return tally.area(entries[0], entries[2], entries[3], *totals) if all(totals) else np.nan


class ScoreTable:
    """The weight of each class at each distinct score, or in each bucket, lowest first.

    Get one from `score_table` or from a metric's `table()`. A view that the rows leave undefined
    gives NaN and a warning. Where buckets leave an area, KS, gain or calibration ratio in doubt by
    more than 0.001, there is a PrecisionWarning.

    `bands` is a number of bands of equal weight, or a list of the scores at which bands start.
    Band 1 holds the highest scores. Rows tied across a cut count toward both sides in proportion.

    Attributes
    ----------
    low, high : ndarray
        The lowest and highest score of each entry; equal in an exact table.
    negatives, positives : ndarray
        Each entry's weight, or its count of rows.
    """

    # The labels behind a strict table, which raises where the others give NaN.
    _positive: Array | None = None
    # What is certain of each class, where the entries only estimate it.
    _spans: tuple[Spans, Spans] | None = None

    def __init__(self, low: Array, high: Array, negatives: Array, positives: Array) -> None:
        self.low, self.high, self.negatives, self.positives = low, high, negatives, positives

    @classmethod
    def of(cls, batch: Batch) -> Self:
        return cls(*tally.exact_tally(batch.positive, batch.scores, batch.weights))

    @classmethod
    def outline(cls, batch: Batch) -> Self:
        """A table with the areas of `of(batch)`, but not all its thresholds."""
        if batch.weights is None:
            rows = curves.outline(*pairs.sorted_classes(batch.positive, batch.scores))
        elif len(batch) >= 1 << 14 and 0 < 4 * np.count_nonzero(batch.positive) <= len(batch):
            rows = weighted_outline(batch.positive, batch.scores, batch.weights)
        else:  # sorting all the rows is as quick
            return cls.of(batch)
        scores = rows[0]
        return cls(scores, scores, rows[1], rows[2])

    @classmethod
    def of_buckets(cls, buckets: Buckets) -> Self:
        """The grid if it will do, since it does not depend on order; or else the spans."""
        if buckets.span_count:
            spans = buckets.spans(0), buckets.spans(1)
            table = cls(*flattened(*spans))
            if not bounds.hides_nothing(buckets.grid, table._entries):
                table._spans = spans
                return table
        return cls(*(column.copy() for column in buckets.grid))

    def strict(self, positive: Array) -> "ScoreTable":
        """This table for a formula: read-only, and raising UndefinedMetricError for NaN."""
        table = ScoreTable(*map(frozen, self._entries))
        table.high = table.low if self.high is self.low else table.high
        table._positive = positive
        return table

    @property
    def _entries(self) -> tally.Tally:
        return self.low, self.high, self.negatives, self.positives

    def __repr__(self) -> str:
        return f"<ScoreTable of {len(self):,} entries>"

    def __len__(self) -> int:
        return len(self.low)

    def totals(self) -> tuple[float, float]:
        """The weight of the negatives and of the positives, neither of them zero."""
        totals = float(self.negatives.sum()), float(self.positives.sum())
        require_both_classes(*totals, self._positive)
        return totals

    def _auc(self) -> float:
        return tally.area(self.low, self.negatives, self.positives, *self.totals())

    def _rates(self) -> tuple[Array, Array]:
        return curves.shares_from_top(self.negatives), curves.shares_from_top(self.positives)

    def _partial_auc(self, max_fpr: float, min_fpr: float = 0.0) -> float:
        self.totals()
        return curves.partial_area(*self._rates(), min_fpr, max_fpr)

    def _ks(self) -> float:
        fpr, tpr = self._rates()
        return float(np.abs(np.subtract(tpr, fpr, out=tpr), out=tpr).max())

    def _top_auc(self, fraction: float) -> float:
        def of_top(entries: tally.Tally) -> float:
            cuts = banding.cuts_at_shares(entries, np.array([0, fraction]))
            return _area_or_nan(next(banding.between(entries, cuts)))

        if np.isnan(value := of_top(self._entries)):
            raise UndefinedMetricError(
                f"the metric is undefined: the top {100 * fraction:g}% of rows hold only one class"
            )
        bounds.check(self._entries, self._spans, of_top)
        return value

    def _settled(self, view: Callable[["ScoreTable"], float]) -> float:
        """`view` of this table, with a warning if the order inside buckets could change it."""
        bounds.check(self._entries, self._spans, lambda entries: view(ScoreTable(*entries)))
        return view(self)

    def _or_nan(self, value: Callable[[], float]) -> float:
        try:
            self.totals()
            return value()
        except UndefinedMetricError as error:
            if self._positive is not None:
                raise
            return undefined(error)

    def _warn_unless(self, defined: Any) -> None:
        if not defined:
            self._or_nan(self._auc)  # names the absent class

    def auc(self) -> float:
        """The area under the ROC curve."""
        return self._or_nan(lambda: self._settled(ScoreTable._auc))

    def average_precision(self) -> float:
        """The mean, over positives, of the precision at their score."""
        value = curves.average_precision(self.negatives, self.positives)
        self._warn_unless(value == value)
        if self.high is not self.low:
            bounds.warn_if_wide(bounds.precision_margin(self._entries, self._spans))
        return value

    def partial_auc(self, min_fpr: float = 0.0, max_fpr: float | None = None) -> float:
        """The area between two false-positive rates, scaled so that chance is 0.5 and best 1."""
        low, high = check_fpr_range(min_fpr, max_fpr)
        return self._or_nan(lambda: self._settled(lambda table: table._partial_auc(high, low)))

    def top_auc(self, fraction: float) -> float:
        """The AUC among the `fraction` of all weight that has the highest scores."""
        fraction = check_fraction(fraction, "fraction")
        return self._or_nan(lambda: self._top_auc(fraction))

    def ks(self) -> float:
        """The Kolmogorov-Smirnov distance between the two classes' scores."""
        return self._or_nan(lambda: self._settled(ScoreTable._ks))

    def _best_within(self, fpr: float = 1.0, precision: float = 0.0) -> tuple[float, float]:
        """The best recall within both limits, and the highest threshold that gives it."""
        false, true = curves.from_top(self.negatives), curves.from_top(self.positives)
        # A threshold right at the limit meets it, however the weights round.
        allowed = false / false[-1] <= fpr * (1 + banding.ROUNDING)
        allowed[1:] &= true[1:] / (true[1:] + false[1:]) >= precision * (1 - banding.ROUNDING)
        best = int((true * allowed).argmax())
        return float(true[best] / true[-1]), float(self.low[-best]) if best else np.inf

    def _recall_within(self, **limit: float) -> float:
        return self._or_nan(lambda: self._settled(lambda table: table._best_within(**limit)[0]))

    def recall_at_fpr(self, fpr: float) -> float:
        """The best recall among the thresholds with a false-positive rate of at most `fpr`."""
        return self._recall_within(fpr=check_share("fpr", fpr))

    def recall_at_precision(self, precision: float) -> float:
        """The best recall among the thresholds with at least this precision; 0 if none has."""
        return self._recall_within(precision=check_share("precision", precision))

    def threshold_at_fpr(self, fpr: float) -> float:
        """The lowest score to flag for `recall_at_fpr`; infinity if that is 0."""
        fpr = check_share("fpr", fpr)
        return self._or_nan(lambda: self._best_within(fpr=fpr)[1])

    def threshold_at_precision(self, precision: float) -> float:
        """The lowest score to flag for `recall_at_precision`; infinity if that is 0."""
        precision = check_share("precision", precision)
        return self._or_nan(lambda: self._best_within(precision=precision)[1])

    def psi(self, other: "ScoreTable", bands: Any = 10) -> float:
        """The population stability index: how far `other`'s scores have shifted from these.

        A number of `bands` cuts at this table's quantiles, keeping tied rows together. An empty
        band counts as a share of 0.0001.
        """
        if not isinstance(other, ScoreTable):
            raise InputError(f"other is a {type(other).__name__}; pass a ScoreTable")
        if not (len(self) and len(other)):
            return undefined(UndefinedMetricError("the PSI is undefined: there are no rows"))
        return banding.psi(self._entries, other._entries, bands)

    def roc_curve(self) -> Table:
        """threshold, fpr, tpr: the rates when scores of at least `threshold` count as positive.

        Thresholds descend from one that no score reaches: infinity, or NaN if a score is infinite.
        """
        threshold, fpr, tpr = np.empty((3, len(self) + 1))  # one block takes fewer page faults
        threshold[0], threshold[1:] = np.nan if np.inf in self.high[-1:] else np.inf, self.low[::-1]
        curves.shares_from_top(self.negatives, fpr)
        curves.shares_from_top(self.positives, tpr)
        self._warn_unless(fpr[-1] == tpr[-1])
        return Table(threshold=threshold, fpr=fpr, tpr=tpr)

    def precision_recall_curve(self) -> Table:
        """threshold, precision, recall: one row for each score, from the highest down."""
        threshold, flagged, found = np.empty((3, len(self) + 1))
        total = curves.from_top(self.positives, found)[-1]
        curves.from_top(self.negatives, flagged)
        self._warn_unless(total)
        threshold[1:], flagged, found = self.low[::-1], flagged[1:], found[1:]
        flagged += found
        precision = np.divide(found, flagged, out=flagged)
        found /= total or np.nan
        return Table(threshold=threshold[1:], precision=precision, recall=found)

    def histogram(self, bins: Any = 20) -> Table:
        """low, high, positives, negatives: each class's weight in each bin, lowest first.

        `bins` is a number of equal bins over the finite scores, with infinite ones counted at the
        ends, or a list of edges as for `numpy.histogram`.
        """
        return banding.histogram(self._entries, bins)

    def lift(self, bands: Any = 10) -> Table:
        """Each band's `rate` of positives, and its `lift`: that over the overall rate.

        Down to each band, `depth` is the share of all weight, `gain` the share of all positives,
        and `cumulative_lift` their ratio.
        """
        bounds.check(
            self._entries, self._spans, lambda entries: banding.lift(entries, bands)["gain"]
        )
        self._warn_unless(self.positives.any())
        return banding.lift(self._entries, bands)

    def auc_by_band(self, bands: Any = 3) -> Table:
        """The `auc` among the rows of each band, such as high, middle and low risk."""
        parts = banding.split(self._entries, bands)
        table = Table(banding.summary(parts), auc=np.array([*map(_area_or_nan, parts)], float))
        usable = ~np.isnan(table["auc"])
        bounds.check(
            self._entries,
            self._spans,
            lambda entries: [*map(_area_or_nan, banding.split(entries, bands))],
        )
        self._warn_unless(parts)
        if not usable.all():
            undefined(
                UndefinedMetricError(
                    f"the AUC is undefined in {np.sum(~usable):,} of {len(parts):,} bands, "
                    f"first in band {usable.argmin() + 1}, for lack of a class"
                )
            )
        return table

    def _check_calibration(self) -> None:
        calibration.require_probabilities(self._entries)
        bounds.check(self._entries, self._spans, calibration.overall)
        self._warn_unless(self.positives.any())

    def calibration_ratio(self) -> float:
        """The predicted rate of positives over the observed one. Needs probabilities."""
        self._check_calibration()
        return calibration.overall(self._entries)

    def calibration(self, bands: Any = 10) -> Table:
        """Each band's `predicted` and `observed` rate, and their `ratio`. Needs probabilities."""
        self._check_calibration()
        return calibration.by_band(self._entries, bands)

    def isotonic_map(self) -> Table:
        """score, calibrated: the corners of the best rising map from scores to observed rates.

        Apply it with ``np.interp(new_scores, table["score"], table["calibrated"])``.
        Needs probabilities, and SciPy.
        """
        calibration.require_probabilities(self._entries)
        self._warn_unless(len(self))
        return calibration.isotonic(self._entries)


def score_table(
    y_true: Any, y_score: Any, *, sample_weight: Any = None, pos_label: Label | None = None
) -> ScoreTable:
    """Sort the rows once, for any number of curves, areas and bands. Arguments are as for `auc`.

    Examples
    --------
    >>> table = score_table([1, 1, 0, 0], [0.9, 0.6, 0.7, 0.4])
    >>> table.auc(), table.ks()
    (0.75, 0.5)
    """
    return ScoreTable.of(
        check_batch(y_true, y_score, None, sample_weight, check_pos_label(pos_label))
    )
