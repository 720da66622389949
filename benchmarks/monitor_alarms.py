"""The monitor's false alerts on steady streams, and its delay on a planted drop. All seeded."""

import numpy as np

import aucplug
from aucplug import AUC, GAUC, Monitor, Window

WINDOW = 10_000


def visits(rows, seed, skill=1.0):
    """Labels, scores and users, in visits of about 20 rows with log-normal lengths.

    Users differ in their rate of positives, their scores' level and how well they are ranked, so
    rows of one user are far from independent. `skill` scales the gap between the classes.
    """
    rng = np.random.default_rng(seed)
    lengths = rng.lognormal(2.5, 1, rows // 5).astype(int) + 1
    user = np.repeat(np.arange(len(lengths)), lengths)[:rows]
    rate, level, gap = rng.standard_normal((3, len(lengths)))[:, user]
    labels = rng.random(rows) < 1 / (1 + np.exp(1.2 - 0.8 * rate))
    scores = rng.standard_normal(rows) + 0.6 * level + labels * (1.2 * skill + 0.4 * gap)
    return labels, scores.astype(np.float32), user + seed * 10**9


def rules(offline_rows):
    """For each rule: the metric, the monitor's settings, and whether it is told the users."""
    labels, scores, user = visits(offline_rows, 0)
    pooled = aucplug.auc_interval(labels, scores, group_id=user)
    return {
        "AUC under baseline": (AUC(), {"baseline": pooled}, True),
        "GAUC under baseline": (
            GAUC(),
            {"baseline": aucplug.gauc_interval(labels, scores, user)},
            True,
        ),
        "Lower quartile of per-user AUC": (GAUC(), {"quantile": 0.25}, True),
        "AUC under baseline, `group_id` left out": (AUC(), {"baseline": pooled}, False),
    }


def alerts_on(stream, rule, **changes):
    (labels, scores, user), (metric, settings, knows_users) = stream, rule
    monitor = Monitor(Window(metric, rows=WINDOW), **settings, **changes)
    return monitor.update(labels, scores, user if knows_users else None)


def false_alerts(rule, streams, windows, **changes):
    """Alerts over `streams` steady streams, each `windows` windows long."""
    return sum(
        len(alerts_on(visits(windows * WINDOW, seed), rule, **changes))
        for seed in range(1, streams + 1)
    )


def delays(rule, runs, skill):
    """Windows from a drop to its first alert; infinite if there is none within three."""
    found = []
    for seed in range(1, runs + 1):
        steady = 2 * WINDOW + seed * 613 % (WINDOW // 10)  # anywhere between two checks
        parts = visits(steady, seed), visits(3 * WINDOW, 1000 + seed, skill)
        stream = map(np.concatenate, zip(*parts, strict=True))
        after = [alert.rows_seen - steady for alert in alerts_on(stream, rule)]
        found.append(min([rows for rows in after if rows > 0], default=np.inf) / WINDOW)
    return np.array(found)


def main():
    streams, windows, runs, skills = 50, 40, 40, (0.75, 0.5, 0.0)
    steady = aucplug.auc(*visits(100 * WINDOW, 0)[:2])
    drops = [steady - aucplug.auc(*visits(100 * WINDOW, 0, skill)[:2]) for skill in skills]
    print(
        f"Windows of {WINDOW:,} rows (about 500 users), checked 10 times each; AUC {steady:.3f}.\n"
        f"False alerts are counted over {streams * windows:,} steady windows. A delay is the "
        f"median, in windows, and how many of {runs} drops were found within three.\n"
    )
    headings = [
        "Rule",
        "False alerts, default rate",
        f"At a rate of 0.05 (bound {streams * windows // 20})",
    ]
    headings += [f"Delay, AUC down {drop:.2f}" for drop in drops]
    print("| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|")
    for name, rule in rules(200 * WINDOW).items():
        cells = [name, false_alerts(rule, streams, windows)]
        cells.append(false_alerts(rule, streams, windows, false_alarm_rate=0.05))
        for skill in skills:
            delay = delays(rule, runs, skill)
            median = f"{np.median(delay):.2f}".replace("inf", "over 3")
            cells.append(f"{median} ({np.isfinite(delay).sum()})")
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
