"""Fork, spawn, threads, lazy imports and installs where nothing can be written."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import aucplug
from aucplug.kernels import threads

PACKAGE = Path(aucplug.__file__).parent
FIRST_CALL = "import aucplug; print(aucplug.__file__, aucplug.auc([1, 0, 0], [2.0, 1.0, 3.0]))"


def python(code, **options):
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_after_threaded_work(method):
    rng = np.random.default_rng(0)
    rows = rng.random(400_000) < 0.2, rng.random(400_000), rng.integers(0, 999, 400_000)
    expected = aucplug.gauc(*rows)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(aucplug.gauc, rows).get(200) == expected
        assert pool.apply_async(aucplug.GAUC().update, rows).get(200).compute() == expected


@pytest.mark.parametrize("kind", [aucplug.AUC, aucplug.BucketedAUC])
def test_threads_share_a_metric(kind):
    rng = np.random.default_rng(0)
    labels, scores = rng.random((400, 1000)) < 0.2, rng.random((400, 1000))
    metric = kind()

    def work(batch):
        metric.update(labels[batch], scores[batch])
        if batch % 50 == 0:
            metric.compute()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(400)))
    assert metric.compute() == kind().update(labels.ravel(), scores.ravel()).compute()


def test_thread_count_honours_affinity_and_omp(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2}, raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert threads.thread_count(10**8) == 3
    monkeypatch.setenv("OMP_NUM_THREADS", "2,1")
    assert threads.thread_count(10**8) == 2


def test_import_loads_only_numpy():
    code = "import sys, numpy; old = {*sys.modules}; import aucplug; print(*{*sys.modules} - old)"
    loaded = {name.partition(".")[0] for name in python(code)}
    assert loaded - sys.stdlib_module_names <= {"aucplug", "numpy"}


@pytest.mark.parametrize("zipped", [False, True], ids=["folder", "zip"])
def test_read_only_install(tmp_path, zipped):
    site = tmp_path / "site"
    shutil.copytree(PACKAGE, site / "aucplug", ignore=shutil.ignore_patterns("__pycache__"))
    if zipped:
        site = shutil.make_archive(tmp_path / "site", "zip", site)
    else:
        # A file in the cache folder's place stops root too, which permissions would not.
        for marker in site.rglob("__init__.py"):
            (marker.parent / "__pycache__").touch()
    (tmp_path / "home").touch()
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    environment = os.environ | places | {"PYTHONPATH": str(site)}
    source, value = python(FIRST_CALL, env=environment, cwd=tmp_path)
    assert source.startswith(str(site))
    assert value == "0.5"


@pytest.mark.parametrize(
    ("extra", "host"),
    [
        (name, name)
        for name in ("torchmetrics", "lightgbm", "xgboost", "sklearn", "catboost", "dask")
    ]
    + [("spark", "pyspark")],
)
def test_plugin_without_its_host_names_the_extra(extra, host):
    code = f"""
import sys
sys.modules["{host}"] = None
try:
    import aucplug_{extra}
except ImportError as error:
    print(error)
"""
    assert f"aucplug[{extra}];" in python(code)
