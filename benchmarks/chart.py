"""Draw docs/speed.svg from the tables in docs/benchmarks.md, so that the two always agree."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
SHOWN = {
    "Eight metrics, 10M rows": "Eight metrics, 10M rows",
    "`auc`, 10M float32, 5% positive": "AUC, 10M rows",
    "`gauc`, 10M rows, 330k skewed 64-bit ids, shuffled": "GAUC, 10M rows",
    "TorchMetrics epoch, 1M rows, batches of 4,096": "TorchMetrics epoch, 1M rows",
    "XGBoost, one evaluation of 1M rows, GAUC": "GAUC in XGBoost, 1M rows",
    "LightGBM, one evaluation of 1M rows, GAUC": "GAUC in LightGBM, 1M rows",
    "Command line, eight metrics, 10M rows of Parquet": "Command line, 10M rows",
}


def main():
    lines = (DOCS / "benchmarks.md").read_text(encoding="utf-8").splitlines()
    table = {cells[0]: cells[1:] for cells in (line.strip("| ").split(" | ") for line in lines)}
    rows = [table[work] for work in SHOWN]
    figure = Figure(figsize=(8, 2.6), layout="constrained")
    axes = figure.subplots()
    ratios = [float(row[3].rstrip("×")) for row in rows]
    bars = axes.barh(list(SHOWN.values()), ratios, color="#2563eb")
    labels = [f"{row[3]}  {row[1].replace('`', '')}" for row in rows]
    axes.bar_label(bars, labels, padding=4, fontsize=9)
    axes.invert_yaxis()
    axes.set(xlim=(0, 1.3 * max(ratios)), xlabel="Times as fast as the peer named")
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "aucplug"}):
        figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
