import dataclasses
import datetime
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, ndtr
from sklearn.metrics import roc_auc_score

import aucplug
from aucplug import (
    AUC,
    GAUC,
    KS,
    NDCG,
    BucketedAUC,
    BucketedGAUC,
    CalibrationRatio,
    InputError,
    LogLoss,
    Monitor,
    PerColumn,
    ReservoirAUC,
    Window,
)
from benchmarks import monitor_alarms
from benchmarks.monitor_alarms import visits
from tests.faults import failing_at_each_step


def kinds(alerts):
    return {alert.kind for alert in alerts}


def with_drop(steady=9000, dropped=6000):
    parts = visits(steady, 1), visits(dropped, 2, skill=0)
    return [np.concatenate(columns) for columns in zip(*parts, strict=True)]


@pytest.fixture(scope="module")
def rules():
    return monitor_alarms.rules(300_000)


@pytest.mark.parametrize(
    "name", ["AUC under baseline", "GAUC under baseline", "Lower quartile of per-user AUC"]
)
def test_steady_clustered_streams_are_quiet_and_a_drop_is_found(rules, name):
    assert monitor_alarms.false_alerts(rules[name], streams=5, windows=20) == 0
    assert monitor_alarms.false_alerts(rules[name], 10, 10, false_alarm_rate=0.1) <= 10
    assert monitor_alarms.delays(rules[name], runs=5, skill=0.5).max() <= 1


def test_those_streams_would_raise_false_alerts_if_users_were_ignored(rules):
    assert monitor_alarms.false_alerts(rules["AUC under baseline, `group_id` left out"], 5, 20) > 2


def test_the_floor_alerts_with_the_windows_value_and_repeats_once_a_window():
    (y, s, _), called = with_drop(), []
    monitor = Monitor(Window(AUC(), rows=2000), floor=0.6, callback=called.append)
    alerts = monitor.update(y, s)
    first = next(
        n for n in range(2000, 15001, 200) if roc_auc_score(y[n - 2000 : n], s[n - 2000 : n]) < 0.6
    )
    assert [alert.rows_seen for alert in alerts] == [*range(first, 15001, 2000)]
    last = slice(first - 2000, first)
    assert alerts[0].value == pytest.approx(roc_auc_score(y[last], s[last]))
    assert alerts == called == monitor.alerts
    assert json.loads(json.dumps(dataclasses.asdict(alerts[0])))["reference"] == 0.6


def test_a_filling_window_breaks_the_floor_only_beyond_noise():
    y, s, _ = visits(900, 1)
    just_above = roc_auc_score(y, s) + 0.01
    assert not Monitor(Window(AUC(), rows=1000), floor=just_above).update(y, s)
    assert Monitor(Window(AUC(), rows=900), floor=just_above).update(y, s)
    assert Monitor(Window(AUC(), rows=9000), floor=just_above).update(y, -s)


@pytest.mark.parametrize("metric", [AUC(), BucketedAUC(), ReservoirAUC(), GAUC(), BucketedGAUC()])
def test_constant_scores_fall_under_the_baseline_though_they_have_no_variance(metric):
    y, s, user = visits(2000, 1)
    (alert,) = Monitor(Window(metric, rows=20_000), baseline=0.7).update(y, s * 0, user)
    assert (alert.kind, alert.value, alert.rows_seen) == ("baseline", 0.5, 2000)


def test_a_noisy_baseline_is_allowed_for():
    y, s, user = visits(50_000, 1)
    window, high = Window(AUC(), rows=50_000), roc_auc_score(y, s) + 0.06
    assert Monitor(window, baseline=high).update(y, s, user)
    assert not Monitor(window, baseline=high, baseline_stderr=0.02).update(y, s, user)


def test_the_quantile_finds_a_minority_that_is_ranked_backwards():
    y, s, user = visits(30_000, 1)
    s[(user % 3 == 0) & (np.arange(30_000) >= 20_000)] *= -1
    (alert,) = Monitor(Window(AUC(), rows=10_000), quantile=0.25).update(y, s, user)
    rows = slice(alert.rows_seen - 10_000, alert.rows_seen)
    groups = [(y[rows][own], s[rows][own]) for own in user[rows] == np.unique(user[rows])[:, None]]
    aucs = [roc_auc_score(*group) for group in groups if 0 < group[0].mean() < 1]
    assert alert.rows_seen > 20_000
    assert alert.value == pytest.approx(np.quantile(aucs, 0.25, method="inverted_cdf"))
    assert alert.value < alert.reference


def test_quiet_hours_with_fewer_rows_a_user_are_no_drop_of_the_quantile():
    y, s, user = visits(200_000, 1)
    awake = (np.arange(200_000) < 100_000) | (np.arange(200_000) % 5 == 0)
    monitor = Monitor(Window(GAUC(), duration=50_000), quantile=0.1)
    assert not monitor.update(y[awake], s[awake], user[awake], timestamp=np.flatnonzero(awake))


@pytest.mark.filterwarnings("ignore::aucplug.PrecisionWarning")
def test_a_recount_finds_coarse_buckets_but_not_the_noise_of_a_sample():
    y, s, _ = visits(20_000, 1)
    for fine in (BucketedAUC(), ReservoirAUC(500)):
        assert not Monitor(Window(fine, rows=5000), recount=True).update(y, s)
    alert = Monitor(Window(BucketedAUC(2), rows=5000), recount=True).update(y, s)[0]
    assert (alert.kind, alert.rows_seen) == ("recount", 500)
    assert alert.reference == pytest.approx(roc_auc_score(y[:500], s[:500]))


def test_reconciling_with_a_log_finds_dropped_rows():
    (y, s, _), called = visits(2000, 1), []
    monitor = Monitor(Window(BucketedAUC(), duration=60), callback=called.append)
    arrived = y | (s < 1)
    monitor.update(y[arrived], s[arrived], timestamp=5)
    assert not monitor.reconcile(roc_auc_score(y[arrived], s[arrived]))
    assert monitor.reconcile(roc_auc_score(y, s)) == called
    assert "full recount" in str(called[0])


def test_a_full_window_with_one_class_is_an_alert():
    monitor = Monitor(Window(AUC(), rows=100), floor=0.5)
    assert not monitor.update(np.zeros(99), np.arange(99))
    assert kinds(monitor.update([0], [1])) == {"undefined"}


def test_one_class_is_an_alert_also_after_a_peak_in_traffic():
    monitor = Monitor(Window(AUC(), duration=10))
    monitor.update([1, 0] * 5000, [2, 1] * 5000, timestamp=0)
    for second in range(1, 15):
        monitor.update([0] * 200, [1] * 200, timestamp=second)
    assert kinds(monitor.alerts) == {"undefined"}


def test_the_floor_serves_any_metric():
    monitor = Monitor(Window(PerColumn(KS()), duration=10), floor=0.5)
    assert not monitor.update([0, 1], np.eye(2), timestamp=0)
    assert not monitor.update([0, 1], np.full((2, 2), 0.5), timestamp=15)
    (alert,) = monitor.update([], [], timestamp=16)
    assert (alert.value, alert.timestamp) == (0, 15)


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("metric", [AUC(), GAUC(), ReservoirAUC(1000)])
def test_neither_restarts_nor_batch_sizes_change_the_alerts(metric, timed, tmp_path):
    y, s, user = with_drop()
    user = user.astype(str)
    seconds = np.arange(len(y)) - np.where(np.arange(len(y)) % 999 == 998, 5000, 0)
    times = np.datetime64("2030-01-01") + seconds.astype("m8[s]")
    length = {"duration": datetime.timedelta(seconds=3000)} if timed else {"rows": 3000}
    rules = {"floor": 0.6, "baseline": 0.75, "quantile": 0.5, "recount": True}
    whole, monitor = (Monitor(Window(metric, **length), **rules) for _ in range(2))
    expected, called = whole.update(y, s, user, timestamp=times if timed else None), []
    while monitor.rows_seen < len(y):
        rows = slice(monitor.rows_seen, monitor.rows_seen + 1777)
        monitor.callback = lambda alert: called.append(alert)
        monitor.update(y[rows], s[rows], user[rows], timestamp=times[rows] if timed else None)
        monitor.save(tmp_path / "monitor.npz")
        monitor = pickle.loads(pickle.dumps(aucplug.load(tmp_path / "monitor.npz")))
    assert kinds(expected) == {"floor", "baseline", "quantile"}
    assert called == monitor.alerts == expected
    assert monitor.window.compute() == whole.window.compute()
    assert monitor.window.late_rows == (15 if timed else 0)


@pytest.mark.parametrize("batch", [101, 15_000])
@pytest.mark.parametrize("strays", [[0], [150], [5050, 5051, 12_120]])
def test_stray_timestamps_neither_silence_the_monitor_nor_raise_alerts(strays, batch):
    (y, s, user), times = with_drop(), 1_900_002_000 + np.arange(15_000)
    clean, monitor = (Monitor(Window(AUC(), duration=3000), floor=0.62) for _ in range(2))
    kept = np.delete(np.arange(15_000), strays)
    expected = clean.update(y[kept], s[kept], user[kept], timestamp=times[kept])
    times[strays] *= 1000
    for rows in np.split(np.arange(15_000), range(batch, 15_000, batch)):
        monitor.update(y[rows], s[rows], user[rows], timestamp=times[rows])
        monitor = pickle.loads(pickle.dumps(monitor))
    found = [(alert.kind, alert.value, alert.timestamp) for alert in monitor.alerts]
    assert found == [(alert.kind, alert.value, alert.timestamp) for alert in expected] != []
    assert monitor.window.compute() == clean.window.compute()


def test_many_strays_cost_one_more_check_a_period(monkeypatch):
    checks, times = [], np.where(np.arange(2000) % 10 == 5, 10**9, np.arange(2000))
    monkeypatch.setattr(
        Monitor, "_findings", lambda self, _, watch: checks.append(watch.schedule.rows_seen) or ()
    )
    Monitor(Window(AUC(), duration=1000)).update(times % 2, times, timestamp=times)
    assert checks == sorted([*range(5, 2000, 100), *range(100, 2000, 100)])


def feed_fixed_rows(monitor, start, stop):
    """Rows that need no random generator. The model breaks at row 500, and more so at row 800."""
    n = np.arange(start, stop)
    y = n % 2
    s = n * 7 % 11 + y * np.select([n < 500, n < 800], [6, 0], -20)
    return monitor.update(y, s, [f"user {i}" for i in n // 6], timestamp=n - 999 * (n == 450))


def test_a_monitor_saved_in_format_1_resumes():
    monitor = aucplug.load(Path(__file__).parents[1] / "stored" / "v1" / "monitor.npz")
    assert (monitor.rows_seen, monitor.window.late_rows) == (700, 1)
    assert monitor.alerts
    whole, called = Monitor(**monitor.settings), []
    monitor.callback = called.append
    feed_fixed_rows(monitor, 700, 1200)
    assert called == monitor.alerts == feed_fixed_rows(whole, 0, 1200)
    assert kinds(called) == {"floor", "baseline", "quantile"}


def test_an_alert_outlives_a_failed_callback_and_a_restart():
    def broken(alert):
        raise ConnectionError

    monitor, called = Monitor(Window(AUC(), rows=2), floor=0.5, callback=broken), []
    with pytest.raises(ConnectionError):
        monitor.update([1, 0, 1, 0], [1, 2, 1, 2])
    monitor = aucplug.from_bytes(monitor.to_bytes())
    monitor.callback = called.append
    assert monitor.update([], []) == []
    assert [alert.rows_seen for alert in called] == [2, 4]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1] * 50 + [-1], [0] * 51, [1] * 51), "third value"),
        (([1, 0], [1, 2]), "always or never"),
        (([1, 0], [1, 2], ["a", "b"]), "mixes"),
        (([1, 0], [1, 2], [1]), "unequal lengths"),
    ],
)
def test_a_refused_batch_changes_nothing(arguments, message):
    monitor = Monitor(Window(AUC(), rows=10), floor=0.9)
    monitor.update([1, 0], [2, 1], [1, 1])
    with pytest.raises(InputError, match=message):
        monitor.update(*arguments)
    assert (monitor.rows_seen, monitor.window.row_count, monitor.alerts) == (2, 2, [])


def test_bad_settings_are_refused():
    window, (y, s, user) = Window(AUC(), rows=10), visits(1000, 1)
    for call in (
        lambda: Monitor(AUC(), floor=0.5),
        lambda: Monitor(window.fresh().update([1], [1]), floor=0.5),
        lambda: Monitor(window, floor=70),
        lambda: Monitor(window, baseline=np.nan),
        lambda: Monitor(window, baseline=aucplug.gauc_interval(y, s, user)),
        lambda: Monitor(Window(GAUC("pairs"), rows=10), baseline=aucplug.gauc_interval(y, s, user)),
        lambda: Monitor(window, false_alarm_rate=0),
        lambda: Monitor(window, callback="print"),
        lambda: Monitor(Window(PerColumn(KS()), rows=10), baseline=0.5),
        lambda: Monitor(window, quantile=0.1).update(y, s),
    ):
        with pytest.raises(InputError):
            call()


@pytest.mark.parametrize(
    "damage",
    [
        {"evidence": None},
        {"schedule": {"rows_seen": 5, "period": 0, "latest": None}},
        {"log": {"alerts": [], "waiting": 1}},
        {"log": {"alerts": [["unknown", "auc", 0.1, 0.2, 3, None]], "waiting": 0}},
        {"reference": [np.array([7.0]), np.array([0])]},
        {"quiet_until": {"floor": "soon"}},
    ],
)
def test_an_inconsistent_file_is_refused(damage):
    monitor = Monitor(Window(AUC(), rows=10), baseline=0.5)
    monitor.update([1, 0], [2, 1], [1, 1])
    state = monitor.snapshot() | damage
    monitor.snapshot = lambda: state
    with pytest.raises(aucplug.StateFileError):
        aucplug.from_bytes(monitor.to_bytes())


def test_one_dominant_user_is_no_evidence_of_a_drop():
    rng = np.random.default_rng(0)
    user = np.append(np.arange(2000) // 10, np.full(8000, -1))
    labels = rng.random(len(user)) < 0.5
    scores = rng.standard_normal(len(user)) + labels * (user >= 0)  # the heavy user is at chance
    assert not Monitor(Window(GAUC("pairs"), rows=len(user)), baseline=0.76).update(
        labels, scores, user
    )


@pytest.mark.parametrize("timed", [False, True])
def test_a_failure_at_any_step_takes_all_rows_and_their_alerts_or_none(timed):
    def feed(monitor, start):
        when = np.arange(start, start + 4) if timed else None
        monitor.update([1, 0, 1, 0], [1, 2 + start, 1, 3], [1, 1, 2, 2], timestamp=when)
        return monitor

    def make():
        monitor = Monitor(**first.settings)
        monitor.window.advance(lambda _: first.window.state)
        return monitor

    def held(monitor):
        kept = monitor.window.state.watch.kept.ring.joined().batch()
        return monitor.rows_seen, len(monitor.alerts), monitor.window.compute(), kept.scores.sum()

    window = Window(BucketedAUC(), **{"duration": 4, "steps": 1} if timed else {"rows": 4})
    first = feed(Monitor(window, floor=0.5, recount=True, checks_per_window=1), 0)
    found = {*map(held, failing_at_each_step(make, lambda m: feed(m, 4)))}
    assert found == {held(first), held(feed(make(), 4))}
    assert len(feed(make(), 4).alerts) > len(first.alerts)


@pytest.mark.parametrize("metric", [LogLoss(), NDCG(5), CalibrationRatio()], ids=repr)
@pytest.mark.parametrize("change", [-1, 0, 1])
def test_alerts_follow_the_metrics_direction(metric, change):
    rng = np.random.default_rng(0)
    signal, user = rng.normal(size=(2, 12_000)), np.arange(12_000) // 20
    y = rng.random(12_000) < expit(signal[0] * 2 - 1)
    usual = expit((signal[0] + signal[1]) - 1)
    live = [
        usual,
        expit(signal[0] * 2 - 1.7 * (metric.higher_is_better is None) - 1),
        expit(signal[1]),
    ][change]
    offline = aucplug.interval(metric, y[:6000], usual[:6000], group_id=user[:6000])
    floor = {True: offline.value - 0.1, False: offline.value + 0.1}.get(metric.higher_is_better)
    monitor = Monitor(Window(metric, rows=3000), baseline=offline, floor=floor)
    alerts = monitor.update(y[6000:], live[6000:], user[6000:])
    if metric.higher_is_better is None:
        assert kinds(alerts) == ({"baseline"} if change else set())
    else:
        assert kinds(alerts) == ({"baseline", "floor"} if change < 0 else set())
        assert all(("is over" in str(alert)) != metric.higher_is_better for alert in alerts)


def test_a_baseline_from_few_positives_raises_no_false_alert():
    rng, alerts = np.random.default_rng(0), 0
    y = np.arange(20_000) % 10 == 0
    stream = rng.normal(size=20_000) + 3.3 * y
    assert roc_auc_score(y, stream) == pytest.approx(ndtr(3.3 / 2**0.5), abs=0.002)
    for _ in range(60):
        offline = aucplug.auc_interval(y[:500], rng.normal(size=500) + 3.3 * y[:500])
        monitor = Monitor(Window(AUC(), rows=20_000), baseline=offline, checks_per_window=2)
        alerts += len(monitor.update(y, stream))
    assert alerts == 0


def delayed_conversions(share):
    """Ten days in order of arrival, where some of the hardest positives come two days late."""
    rng = np.random.default_rng(0)
    when, y = np.sort(rng.uniform(0, 10, 100_000)), rng.random(100_000) < 0.05
    score = rng.normal(size=len(y)) + 1.5 * y
    order = (when + 2 * y * (ndtr(score - 1.5) < share)).argsort()[:80_000]
    return y[order], score[order], when[order]


@pytest.mark.parametrize("batch", [1000, 80_000])
def test_late_rows_raise_an_alert_once_they_could_matter(batch):
    def alerts(y, score, when):
        monitor = Monitor(Window(BucketedAUC(), duration=1))
        for rows in np.split(np.arange(len(y)), len(y) // batch):
            monitor.update(y[rows], score[rows], timestamp=when[rows])
        return monitor.alerts

    y, score, when = delayed_conversions(0.3)
    found = alerts(y, score, when)
    assert kinds(found) == {"late"}
    assert 2 < found[0].timestamp < 2.3
    assert len(found) in (6, 7)
    assert "labels are final" in str(found[0])
    assert not alerts(*(column[when.argsort()] for column in (y, score, when)))  # that cure
    assert not alerts(*delayed_conversions(0.002))


def test_resetting_the_window_restarts_the_clock_and_keeps_the_alerts():
    monitor = Monitor(Window(BucketedAUC(), duration=10), floor=0.5, recount=True)
    for start in (1000, 0):
        monitor.window.reset()
        monitor.update([1, 0] * 6, [1, 2] * 6, timestamp=start + np.arange(12))
    assert [alert.timestamp for alert in monitor.alerts] == [1009, 9]
    assert aucplug.from_bytes(monitor.to_bytes()).rows_seen == 24


@pytest.mark.filterwarnings("ignore:the latest rows were all late")
@pytest.mark.parametrize("batch", [100, 4000])
def test_a_clock_that_was_set_back_is_an_alert_though_no_period_ends(batch):
    monitor, y = Monitor(Window(AUC(), duration=1000), floor=0.6), np.arange(4000) % 2

    def send(start):
        for rows in np.arange(4000).reshape(-1, batch):
            monitor.update(y[rows], y[rows], timestamp=start + rows)
        return len(monitor.alerts)

    assert send(10**6) == 0
    raised = send(0)
    assert kinds(monitor.alerts) == {"late"}
    assert raised <= 4
    monitor.window.reset()  # the alert's cure
    assert send(4000) == raised
    assert monitor.window.compute() == 1


@pytest.mark.parametrize(("metric", "floor"), [(LogLoss(), 0.6), (BucketedAUC(), 0.6)])
def test_quiet_hours_break_the_floor_only_beyond_noise_in_fixed_memory_too(metric, floor):
    rng = np.random.default_rng(0)
    p = rng.beta(2, 6, 14_000)
    y, when = rng.random(14_000) < p, np.r_[:12_000, 12_000 + 50 * np.arange(2000)]
    monitor = Monitor(Window(metric, duration=5000), floor=floor)
    assert monitor.update(y, p, timestamp=when) == []
    monitor, broken = aucplug.from_bytes(monitor.to_bytes()), np.where(y, 0.1, 0.8) + p / 10
    alerts = monitor.update(y[:200], broken[:200], timestamp=when[-1] + 50 * np.arange(200))
    assert kinds(alerts) == {"floor"}
