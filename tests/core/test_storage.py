"""Saved states: old files open, damaged ones are refused, and a failed save loses nothing."""

import io
import json
import os
import pickle
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest

import aucplug
from aucplug import AUC, GAUC, BucketedAUC, BucketedGAUC, StateFileError
from aucplug.state import storage

LABELS, SCORES, USERS = [1, 0, 0, 1, 1, 0], [0.9, 0.2, 0.6, 0.6, 0.1, 0.3], list("aaabbb")
METRICS = [
    AUC().update(LABELS, SCORES, sample_weight=[1, 2, 3, 4, 5, 6]),
    BucketedAUC().update(LABELS, SCORES),
    GAUC("pairs").update(LABELS, SCORES, USERS),
    BucketedGAUC().update(LABELS, SCORES, USERS),
]


def damaged(data, rng):
    yield from (data[:length] for length in range(0, len(data), 7))
    for position in range(len(data)):
        yield (
            data[:position] + bytes([data[position] ^ 1 << rng.integers(8)]) + data[position + 1 :]
        )
    for position in rng.integers(len(data), size=200):
        yield data[:position] + rng.bytes(rng.integers(9)) + data[position + rng.integers(9) :]


@pytest.mark.parametrize("metric", METRICS, ids=repr)
def test_damage_is_refused_or_harmless(metric):
    data, refused = metric.to_bytes(), 0
    aucplug.from_bytes(data).compute()
    tracemalloc.start()
    for variant in damaged(data, np.random.default_rng(0)):
        try:
            loaded = aucplug.from_bytes(variant)
        except StateFileError:
            refused += 1
        else:  # the archive has fields that carry nothing, such as dates
            assert loaded.to_bytes() == data
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert refused > len(data) / 2
    assert peak < 20e6


def edited(metric, edit):
    """A well-formed archive whose header or arrays `edit` has changed."""
    arrays = dict(np.load(io.BytesIO(metric.to_bytes()), allow_pickle=False))
    header = json.loads(arrays["aucplug"].tobytes())
    edit(header, arrays)
    arrays["aucplug"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def test_newer_version_asks_for_an_upgrade():
    with pytest.raises(StateFileError, match=r"version 3, newer.*upgrade aucplug"):
        aucplug.from_bytes(edited(METRICS[0], lambda header, _: header.update(version=3)))


@pytest.mark.parametrize(
    "change",
    [lambda a: a[:-1], lambda a: a.astype(object), lambda a: np.stack([a, a]), lambda a: a[:0]],
)
@pytest.mark.parametrize("metric", METRICS, ids=repr)
def test_inconsistent_arrays_are_refused(metric, change):
    stored = np.load(io.BytesIO(metric.to_bytes()))
    for name in (name for name in stored if name != "aucplug" and stored[name].size):
        data = edited(metric, lambda _, arrays, n=name: arrays.update({n: change(arrays[n])}))
        with pytest.raises(StateFileError, match="damaged"):
            aucplug.from_bytes(data)


def test_a_claimed_size_is_not_allocated():
    source, buffer = zipfile.ZipFile(io.BytesIO(METRICS[0].to_bytes())), io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in source.namelist():
            huge = b"(9999999999999,), }"
            archive.writestr(name, source.read(name).replace(b"(6,), }".ljust(len(huge)), huge))
    with pytest.raises(StateFileError, match="damaged"):
        aucplug.from_bytes(buffer.getvalue())


def test_interrupted_save_keeps_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "state"
    METRICS[0].save(path)

    def interrupted(stored, file):
        file.write(b"half a file")
        raise KeyboardInterrupt

    monkeypatch.setattr(storage, "_write", interrupted)
    with pytest.raises(KeyboardInterrupt):
        METRICS[1].save(path)
    assert os.listdir(tmp_path) == ["state"]
    assert aucplug.load(path).compute() == METRICS[0].compute()


def test_saving_again_keeps_a_file_private(tmp_path):
    path = tmp_path / "state"
    path.touch(0o600)
    METRICS[2].save(path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("index", "change"),
    [
        *((index, {"negative_label": [0]}) for index in range(3)),
        (1, {"level": 60}),  # its buckets would overlap those of a later merge
        (1, {"rows": -1}),
        (3, {"rows": 2}),
    ],
)
def test_an_inconsistent_header_is_refused(index, change):
    data = edited(METRICS[index], lambda header, _: header["content"]["state"].update(change))
    with pytest.raises(StateFileError, match="damaged"):
        aucplug.from_bytes(data)


@pytest.mark.parametrize(("part", "value"), [("values", -1), ("values", 2), ("data", 255)])
def test_ids_that_cannot_be_read_are_refused(part, value):
    def edit(header, arrays):
        arrays[header["content"]["state"]["ids"][0][part]["$array"]][0] = value

    with pytest.raises(StateFileError, match="damaged"):
        aucplug.from_bytes(edited(METRICS[2], edit))


@pytest.mark.parametrize("kind", [GAUC, BucketedGAUC])
def test_users_that_were_filtered_out_are_not_saved(kind):
    users = pd.Series(["opted out", *USERS], dtype="category")[1:]
    data = kind("pairs").update(LABELS, SCORES, users).to_bytes()
    assert b"opted out" not in data
    assert aucplug.from_bytes(data).per_group()["id"].tolist() == ["a", "b"]
    assert aucplug.from_bytes(data).compute() == METRICS[2].compute()


def test_saving_never_replaces_a_pipe_or_device(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="not a regular file"):
        METRICS[0].save(tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()


def test_pickles_of_results_name_only_public_paths():
    frame = {"y": LABELS, "p": SCORES, "user": USERS}
    ids = aucplug.GroupIds([USERS, np.array(LABELS, bool), np.arange(6).astype("M8[D]")])
    results = [
        ids,
        aucplug.score_table(LABELS, SCORES),
        aucplug.evaluate(frame, [AUC()], label="y", score={"a": "p", "b": "p"}, level=0.9),
        aucplug.compare_by_slice(LABELS, SCORES, SCORES, USERS),
        METRICS[2].per_group(),
    ]
    data = pickle.dumps(results)
    assert b"aucplug." not in data
    copies = pickle.loads(data)
    assert repr(copies) == repr(results)
    assert repr(copies[0].to_numpy()) == repr(ids.to_numpy())
