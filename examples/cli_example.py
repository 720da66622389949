"""From two files of predictions to a comparison, a release gate and a report."""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from insteval import fit, load

train, valid = load()
predict = fit(train)
predictions = valid.features[["service_course"]].astype(int)
predictions = predictions.assign(
    student=valid.student,
    liked=valid.liked,
    record=valid.features["lecturer_record"],
    fitted=predict(valid.features),
)

with tempfile.TemporaryDirectory() as folder:
    predictions[:12_000].to_parquet(Path(folder, "day1.parquet"))
    predictions[12_000:].to_csv(Path(folder, "day2.csv.gz"), index=False)

    def aucplug(line):
        print(f"\n$ aucplug {line}", flush=True)
        command = [sys.executable, "-m", "aucplug", *shlex.split(line)]
        subprocess.run(command, cwd=folder, check=True)

    columns = "--label liked --score record --score fitted --group student --by service_course"
    aucplug(f"score day1.parquet {columns} --no-intervals --save-state 1.state")
    aucplug(f"score day2.csv.gz {columns} --no-intervals --save-state 2.state")
    # A student who rated on both days is one group, though one file holds the id as text.
    aucplug("merge 1.state 2.state --min-gauc 0.6")
    # The gate passes only if the interval rules out a drop of more than 0.005.
    ranking = "--metric gauc --metric ndcg@10 --metric mrr --where 'service_course = 0'"
    aucplug(f"score 'day*' {columns} {ranking} --max-drop 0.005")
    aucplug(f"report 'day*' {columns} --set-per-file -o report.html")
