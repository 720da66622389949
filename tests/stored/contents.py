"""The rows and metrics in the stored files, on names that release 0.1.0 already had."""

import pickle
import zipfile
from pathlib import Path

import numpy as np

import aucplug

V1 = Path(__file__).parent / "v1"

# Arithmetic in place of a random generator, whose stream may change with NumPy.
ROW = np.arange(240)
FEATURES = np.column_stack([(ROW * step % 241) / 241 for step in (37, 101, 59)])
LABELS = (FEATURES[:, 0] + FEATURES[:, 1] / 2 + (ROW * ROW % 13) / 13 > 1.2).astype(int)
SCORES = np.round(0.01 + 0.7 * FEATURES[:, 0] + 0.2 * FEATURES[:, 2], 3)
RIVAL = np.round(0.01 + 0.6 * FEATURES[:, 0] + 0.3 * FEATURES[:, 1], 3)
WEIGHTS = 0.5 + ROW % 4
USERS = ROW * 7 % 12
CLASSES = np.array(["cat", "dog", "eel"])[(LABELS + (ROW % 3 == 0)) % 3]
CLASS_SCORES = (FEATURES + 0.1) / (FEATURES + 0.1).sum(axis=1, keepdims=True)
STORED, LATER, ALL = slice(0, 160), slice(160, None), slice(None)

NAMES = np.array([f"usér {user}" for user in USERS])
IDS = {
    "integer": lambda rows: USERS[rows] + 2**40,
    "string": lambda rows: NAMES[rows],
    "composite": lambda rows: [USERS[rows] // 3, np.array(["a", "b", "c"])[USERS[rows] % 3]],
}


def metrics():
    """Each stored metric while still empty, with the kind of its ids and whether it has weights."""
    a = aucplug
    return {
        "auc": (a.AUC(), None, False),
        "auc_weighted": (a.AUC(), None, True),
        "auc_max_fpr": (a.AUC(max_fpr=0.3), None, False),
        "average_precision": (a.AveragePrecision(), None, True),
        "partial_auc": (a.PartialAUC(max_fpr=0.6), None, False),
        "top_auc": (a.TopAUC(0.5), None, False),
        "ks": (a.KS(), None, True),
        "gauc_integer": (a.GAUC(), "integer", False),
        "gauc_string": (a.GAUC("uniform"), "string", True),
        "gauc_composite": (a.GAUC("pairs"), "composite", False),
        "ndcg": (a.NDCG(2), "string", False),
        "bucketed_auc": (a.BucketedAUC(), None, True),
        "bucketed_gauc": (a.BucketedGAUC(), "composite", False),
        "coarse_auc": (a.BucketedAUC(64), None, False),
        "coarse_gauc": (a.BucketedGAUC(max_buckets=64), "halves", True),
        "reservoir": (a.ReservoirAUC(1000), None, False),
        "reservoir_full": (a.ReservoirAUC(100, seed=3), None, False),
        "per_label": (a.PerColumn(a.GAUC()), "integer", False),
        "per_class": (a.PerColumn(a.AUC(), classes=["cat", "dog", "eel"]), None, False),
        "window_rows": (a.Window(a.GAUC(), rows=100), "string", False),
        "window_duration": (a.Window(a.AUC(), duration=100, steps=10), None, True),
    }


def feed(name, metric, rows):
    """Give the metric stored as `name` these rows."""
    _, ids, weighted = metrics()[name]
    labels, scores, keywords = LABELS, SCORES, {}
    if name == "per_label":
        labels, scores = np.column_stack([LABELS, 1 - LABELS]), np.column_stack([SCORES, RIVAL])
    if name == "per_class":
        labels, scores = CLASSES, CLASS_SCORES
    if name == "window_duration":
        keywords["timestamp"] = ROW[rows]
    if ids:
        keywords["group_id"] = USERS[rows] % 2 if ids == "halves" else IDS[ids](rows)
    if weighted:
        keywords["sample_weight"] = WEIGHTS[rows]
    return metric.update(labels[rows], scores[rows], **keywords)


def stored_bytes(archive, name):
    with zipfile.ZipFile(V1 / f"{archive}.zip") as files:
        return files.read(name)


def opened(archive, name):
    return pickle.loads(stored_bytes(archive, f"{name}.pickle"))
