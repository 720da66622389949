import json
from typing import NamedTuple

import numpy as np
import pytest

from aucplug.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


class Command:
    """Runs the command line in this process, in an empty folder."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, line, *more):
        return Run(main([*line.split(), *more]), *self._capsys.readouterr())

    def json(self, line, *more):
        run = self(line, *more, "--json")
        assert run.status == 0, run.err
        return json.loads(run.out, parse_constant=refuse_constant)

    def error(self, line, *more):
        run = self(line, *more)
        assert (run.status, run.out) == (2, "")
        (message,) = (line for line in run.err.splitlines() if "aucplug: note:" not in line)
        assert message.startswith("aucplug: error: ")
        return message


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(capsys)


@pytest.fixture
def columns():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 240)
    return {
        "y": labels.tolist(),
        "s": (rng.normal(size=240) + 0.5 * labels).round(2).tolist(),
        "t": (rng.normal(size=240) + 2 * labels).round(2).tolist(),
        "g": rng.integers(0, 40, 240).tolist(),
        "w": rng.choice([0.5, 1, 2.25], 240).tolist(),
        "day": rng.choice([2, 10], 240).tolist(),
    }
