"""What `compute` adds to a rank's peak memory, in bytes for each of its own rows. Linux only."""

import ctypes
import os
import re
import tempfile
from pathlib import Path

import torch
from harness import clicks, rows_argument, users
from torch import distributed

import aucplug
import aucplug_torchmetrics as at

SIZES = 2, 4, 8


def four_metrics(**settings):
    metrics = [aucplug.AUC(), aucplug.GAUC(), aucplug.NDCG(10), aucplug.MRR()]
    return at.MetricSet(metrics, **settings)


WORK = {
    "AUC": (at.AUC, []),
    "AUC, weighted": (at.AUC, ["sample_weight"]),
    "Bucketed AUC": (at.BucketedAUC, []),
    "GAUC": (at.GAUC, ["group_id"]),
    "GAUC, weighted, with `row_id`": (at.GAUC, ["group_id", "sample_weight", "row_id"]),
    "AUC, GAUC, NDCG and MRR in a set": (four_metrics, ["group_id"]),
}


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def added_bytes(call):
    ctypes.CDLL(None).malloc_trim(0)  # or freed memory would be used again unseen
    Path("/proc/self/clear_refs").write_text("5")  # starts the peak afresh
    before = resident("VmRSS")
    call()
    return resident("VmHWM") - before


def one_rank(rank, store, rows):
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{store}", world_size=max(SIZES), rank=rank)
    groups = {size: distributed.new_group(range(size)) for size in SIZES}
    labels, scores = clicks(rows, seed=rank)
    columns = {"preds": scores, "target": labels, "sample_weight": scores + 1}
    columns = {name: torch.from_numpy(column) for name, column in columns.items()}
    columns["row_id"] = torch.arange(rows) * max(SIZES) + rank

    def measure(kind, names, size, rows):
        metric = kind(process_group=groups[size])
        for start in range(0, rows, 4096):
            batch = {
                name: columns[name][start : start + 4096] for name in ["preds", "target", *names]
            }
            metric.update(**batch)
        return added_bytes(metric.compute) / rows

    peaks = torch.zeros(len(WORK), len(SIZES))
    for column, size in enumerate(SIZES):
        if rank < size:
            columns["group_id"] = torch.from_numpy(users(rows * size)[rank::size].copy())
            for row, (kind, names) in enumerate(WORK.values()):
                measure(kind, names, size, rows // 4)  # loads the code
                peaks[row, column] = measure(kind, names, size, rows)
        distributed.barrier()
    distributed.all_reduce(peaks, distributed.ReduceOp.MAX)
    if rank == 0:
        print(f"| {rows:,} rows a rank | " + " | ".join(f"{size} ranks" for size in SIZES) + " |")
        print("|---" * (1 + len(SIZES)) + "|")
        for work, own in zip(WORK, peaks.tolist(), strict=True):
            print(f"| {work} | " + " | ".join(f"{peak:.0f}" for peak in own) + " |")
    distributed.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        arguments = f"{folder}/store", rows_argument(300_000)
        torch.multiprocessing.start_processes(one_rank, arguments, max(SIZES), start_method="fork")
