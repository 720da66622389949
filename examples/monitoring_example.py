"""Watch a model on a replay of real ratings, through a restart and a broken feature."""

import tempfile
from pathlib import Path

import numpy as np
from insteval import fit, load

import aucplug
from aucplug import AUC, Monitor, Window

train, valid = load()
predict = fit(train)

# The first 5,000 held-out ratings give the offline baseline; the rest arrive one a second.
offline, outage = 5000, 16_000
features = valid.features.copy()
features.loc[outage:, "lecturer_record"] = 0.5  # a lookup fails, and returns its default
scores = predict(features)
times = np.datetime64("2030-01-01T08:00:00") + np.arange(len(scores))

baseline = aucplug.auc_interval(
    valid.liked[:offline], scores[:offline], group_id=valid.student[:offline]
)
print("offline:", baseline)
print(f"the lookup fails after {outage - offline:,} live rows")

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "monitor.npz"
    Monitor(Window(AUC(), duration="1h"), floor=0.58, baseline=baseline).save(path)
    # Each turn is a fresh start of the service, which resumes where the saved monitor stopped.
    while (start := offline + (monitor := aucplug.load(path)).rows_seen) < len(scores):
        monitor.callback = lambda alert: print("ALERT", alert)
        rows = slice(start, start + 3000)
        monitor.update(valid.liked[rows], scores[rows], valid.student[rows], timestamp=times[rows])
        monitor.save(path)
        print(f"{times[rows][-1]}  AUC of the last hour: {monitor.window.compute():.4f}")
