"""`Window` beside TorchEval's `WindowedBinaryAUROC`."""

import numpy as np
import torch
from harness import clicks, duration, heading, report, timed

from aucplug import AUC, Window

torch.jit.script = lambda function: function  # TorchEval still uses what torch has removed
from torcheval.metrics import WindowedBinaryAUROC  # noqa: E402


def race_windows(size, batch_rows, batches, compute=False):
    """Time a pass of `batches` updates, with a `compute` after each if asked."""
    labels, scores = clicks(batch_rows * batches)
    pieces = list(zip(np.split(labels, batches), np.split(scores, batches), strict=True))
    tensors = [(torch.from_numpy(s), torch.from_numpy(y)) for y, s in pieces]
    ours, theirs = Window(AUC(), rows=size), WindowedBinaryAUROC(max_num_samples=size)
    filling = clicks(size, seed=1)

    def time_of(window, fill, inputs):
        def run():
            for arguments in inputs:
                window.update(*arguments)
                if compute:
                    window.compute()

        # The two run a different number of passes, so values are compared after one from full.
        seconds = timed(run, seconds=0.5)[1]
        window.update(*fill)
        run()
        return seconds / batches, float(window.compute())

    ours.update(*filling)
    theirs.update(*map(torch.from_numpy, filling[::-1]))
    our_time, value = time_of(ours, filling, pieces)
    their_time, their_value = time_of(theirs, map(torch.from_numpy, filling[::-1]), tensors)
    if abs(value - their_value) > 1e-6:
        raise AssertionError(f"aucplug gives {value}, TorchEval gives {their_value}")
    work = "`update` and `compute`" if compute else "`update`"
    work = f"`Window` of {size:,} rows, {work} of {batch_rows:,}"
    report(work, our_time, "TorchEval", their_time)


def main():
    heading()
    race_windows(100_000, 32, 4096)
    race_windows(10_000_000, 32, 4096)
    race_windows(100_000, 256, 1024)
    race_windows(1_000_000, 4096, 512)
    race_windows(1_000_000, 65_536, 64)
    race_windows(10_000_000, 1_000_000, 12)
    race_windows(100_000, 4096, 16, compute=True)
    race_windows(1_000_000, 65_536, 2, compute=True)

    labels, scores = clicks(12_000_000)
    seconds = timed(lambda: (labels.max(), scores.max()), seconds=0.5)[1] / 12
    print(
        "\nLarge updates are bound by memory: only reading 1,000,000 labels and scores, with "
        f"NumPy's `max`, takes {duration(seconds)}. TorchEval checks neither labels nor NaN."
    )


if __name__ == "__main__":
    main()
