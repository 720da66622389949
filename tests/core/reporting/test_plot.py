"""The plots draw the right numbers, in few points, under the names that they were given."""

import io
from itertools import pairwise, product
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn import calibration, metrics

import aucplug
from aucplug import plot

NAMES = ["$5 to $10", "_hidden", "$x^$", r"a\$b", "<b>&amp;", "Zürich, Αθήνα"]
OF_SCORES = [plot.roc, plot.precision_recall, plot.score_distribution, plot.lift, plot.calibration]


def rows(count=200):
    rng = np.random.default_rng(0)
    scores = rng.random(count)
    return rng.random(count) < scores, scores


def texts(ax):
    """The text of a figure as it is really drawn."""
    drawn = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(drawn, format="svg")
    return [text.text for text in ElementTree.fromstring(drawn.getvalue()).findall(".//{*}text")]


@pytest.fixture
def ax():
    return Figure().subplots()


def test_a_short_roc_curve_is_exact(ax):
    y, scores = rows()
    fpr, tpr, _ = metrics.roc_curve(y, scores, drop_intermediate=False)
    x, height = plot.roc(y, scores, ax=ax).lines[0].get_data()
    assert set(zip(x, height, strict=True)) <= set(zip(fpr, tpr, strict=True))
    assert np.trapezoid(height, x) == pytest.approx(metrics.roc_auc_score(y, scores))


def test_long_curves_are_thinned_and_keep_their_areas():
    y, scores = rows(200_000)
    table, (left, right) = aucplug.score_table(y, scores), Figure().subplots(2)
    fpr, tpr = plot.roc(table, ax=left).lines[0].get_data()
    recall, precision = plot.precision_recall(table, ax=right).lines[0].get_data()
    assert max(len(fpr), len(recall)) < 2000
    assert np.trapezoid(tpr, fpr) == pytest.approx(metrics.roc_auc_score(y, scores), abs=1e-4)
    expected = metrics.average_precision_score(y, scores)
    assert np.diff(recall) @ precision[1:] == pytest.approx(expected, abs=1e-3)


def test_calibration_and_lift_show_the_bands():
    (y, scores), (left, right) = rows(), Figure().subplots(2)
    observed, predicted = calibration.calibration_curve(y, scores, n_bins=10, strategy="quantile")
    drawn = plot.calibration(y, scores, ax=left).lines[0].get_xydata()
    np.testing.assert_allclose(drawn[::-1], np.column_stack([predicted, observed]))
    top = y[scores.argsort()[::-1]]
    expected = [top[:stop].mean() / y.mean() for stop in range(10, 201, 10)]
    np.testing.assert_allclose(plot.lift(y, scores, ax=right).lines[0].get_ydata(), expected)


@pytest.mark.parametrize("outlier", [1e9, np.finfo(float).max, np.inf])
def test_an_outlier_joins_the_last_bin(ax, outlier):
    y, scores = rows(10_000)
    scores[0] = outlier
    plot.score_distribution(y, scores, ax=ax)
    for patch, side in zip(ax.patches, (y, ~y), strict=True):
        shares, edges, _ = patch.get_data()
        counts, _ = np.histogram(scores[side].clip(edges[0], edges[-1]), edges)
        np.testing.assert_allclose(shares, counts / side.sum())
        assert edges[-1] <= 1


def test_group_auc_leaves_out_skipped_groups(ax):
    metric = aucplug.GAUC().update([1, 0, 1, 0, 1, 0, 1], [2, 1, 2, 1, 1, 1, 1], [*"aabbccd"])
    shares = plot.group_auc(metric, ax=ax).patches[0].get_data().values
    assert {int(bar): shares[bar] for bar in shares.nonzero()[0]} == {10: 1 / 3, 20: 2 / 3}


@pytest.mark.parametrize("draw", OF_SCORES)
def test_legends_show_names_as_written(draw, ax):
    metric = aucplug.BucketedAUC().update(*rows())
    for name in NAMES:
        assert draw(metric, label=name, ax=ax) is ax
    assert set(NAMES) <= {text.partition(" · ")[2] for text in texts(ax)}


def test_slices_show_their_names_and_intervals(ax):
    y, scores = rows(600)
    slices = aucplug.compare_by_slice(y, -scores, scores, NAMES * 100)
    assert set(NAMES) <= set(texts(plot.gain_by_slice(slices, ax=ax)))
    bars = np.array(ax.collections[0].get_segments())
    np.testing.assert_array_equal(bars[:, :, 0].T, [slices["low"], slices["high"]])


def test_among_many_slices_the_worse_ones_are_named_and_no_names_overlap(ax):
    (y, scores), day = rows(40_000), np.arange(40_000) % 200
    spoiled = np.where(np.isin(day, [17, 18, 19, 150]), 0.5, scores)
    drawn = texts(plot.gain_by_slice(aucplug.compare_by_slice(y, scores, spoiled, day), ax=ax))
    assert {"17", "18", "19", "150", "worse", "not distinguishable"} <= set(drawn)
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert not any(upper.overlaps(lower) for upper, lower in pairwise(boxes))


def test_two_gains_overlay_by_the_slices_names(ax):
    y, scores = rows(900)
    first = aucplug.compare_by_slice(y, scores[::-1], scores, [*"abc"] * 300)
    second = aucplug.compare_by_slice(y, scores, scores.round(), [*"bcd"] * 300)
    for label, slices in ("one", first), ("two", second):
        plot.gain_by_slice(slices, label=label, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == [*"abcd"]
    one, two = (np.array(layer.get_segments())[:, 0, 1] for layer in ax.collections)
    assert (one.round().tolist(), two.round().tolist()) == ([0, 1, 2], [1, 2, 3])
    assert (one[1:] < two[:-1]).all()
    assert len({tuple(layer.get_color()[0]) for layer in ax.collections}) == 2
    assert ax.get_xlim()[0] < second["low"].min() < first["high"].max() < ax.get_xlim()[1]


def test_two_distributions_overlay_without_hiding_each_other(ax):
    y, scores = rows()
    plot.score_distribution(y, scores**2, ax=plot.score_distribution(y, scores, ax=ax))
    washes = [patch.get_facecolor() for patch in ax.patches if patch.get_fill()]
    assert len(set(washes)) == 2 and all(color[3] < 0.5 for color in washes)


@pytest.mark.parametrize("pattern", ["{0}_rate={1}_{0}_depth={2}_{0}", "{0}{0}/{1}/{2}/{0}{0}"])
def test_long_names_keep_the_parts_that_differ(ax, pattern):
    settings = [*product([0.1, 0.05], [6, 12])]
    for rate, depth in settings:
        plot.roc(*rows(), label=pattern.format("ranker_for_the_home_page", rate, depth), ax=ax)
    for text, (rate, depth) in zip(ax.get_legend().get_texts(), settings, strict=True):
        name = text.get_text().partition(" · ")[2]
        assert len(name) < 55 and str(rate) in name and str(depth) in name


def test_names_with_the_same_words_still_differ(ax):
    for count in 100, 101:
        plot.roc(*rows(), label="ab " * count, ax=ax)
    assert len({text.get_text() for text in ax.get_legend().get_texts()}) == 2


def test_precision_of_rare_positives_fills_the_axes(ax):
    rng = np.random.default_rng(0)
    y = rng.random(200_000) < 0.001
    curve = plot.precision_recall(y, rng.normal(size=len(y)) + y, ax=ax).lines[0].get_xydata()
    heights = (ax.transScale + ax.transLimits).transform(curve[curve[:, 0] > 0.1])[:, 1]
    assert heights.min() > 0 and np.ptp(heights) > 0.15


@pytest.mark.parametrize("draw", [plot.score_distribution, plot.calibration])
@pytest.mark.parametrize("start", [0, 0.5])
def test_ticks_need_no_multiplier(draw, start, ax):
    y, scores = rows()
    texts(draw(y, start + 1e-7 * scores, ax=ax))
    assert ax.xaxis.get_offset_text().get_text() == ""
    shown = [
        float(label.get_text().replace("\N{MINUS SIGN}", "-")) for label in ax.get_xticklabels()
    ]
    np.testing.assert_allclose(shown, ax.get_xticks(), rtol=0, atol=1e-12)


def test_without_axes_a_plot_makes_its_own():
    figure = plot.roc(*rows()).figure
    assert figure is pyplot.gcf()
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: plot.roc([0, 1]), "pass labels and scores"),
        (lambda: plot.roc([1, 1], [0.2, 0.3]), "no negative"),
        (lambda: plot.calibration([0, 1], [-2.0, 3.0]), "needs probabilities"),
        (lambda: plot.score_distribution([0, 1], [1, 2], bins=0), "bins is 0"),
        (lambda: plot.group_auc(aucplug.AUC()), "pass a GAUC"),
        (lambda: plot.group_auc(aucplug.GAUC()), "no group has both"),
        (lambda: plot.gain_by_slice({}), "compare_by_slice"),
    ],
)
def test_what_cannot_be_drawn_is_named(call, words):
    with pytest.raises(ValueError, match=words):
        call()
