"""The same values and errors from the core's kernels, and from the device code."""

import json
import pathlib

import numpy as np
import pytest
import torch

import aucplug
import aucplug_torchmetrics as at
from aucplug import InputError, UndefinedMetricWarning
from tests import oracle
from tests.integrations.torchmetrics.support import (
    all_kinds,
    all_paths,
    close,
    expected,
    rows_of,
    sample,
)

CASES = json.loads((pathlib.Path(oracle.__file__).parent / "cases.json").read_text())
WEIGHTINGS = ["impressions", "positives", "uniform", "pairs"]
# What each error must name.
ERRORS = {
    "nan_score": r"preds \(y_score\) is NaN.* row 1",
    "nan_label": r"target \(y_true\) is NaN.* row 2",
    "labels_1_2": "y_true.* value 2 at row 1",
    "labels_three_classes": "y_true.* value 2 at row 3",
    "labels_soft": "y_true.* non-binary value 0.25",
    "length_mismatch": r"6 and 5|\(5,\).*\(6,\)",
    "two_column_scores": r"shape \(6, 2\).*positive-class column",
    "weights_negative": "sample_weight is negative",
    "weights_nan": "sample_weight is NaN",
    "gauc_nan_id": "group_id is NaN",
}


def run_case(path, metric, case):
    def column(key, dtype_key, default):
        values = [float(v) if v in ("nan", "inf", "-inf") else v for v in case[key]]
        dtype = case.get(dtype_key, default)
        return values if dtype == "str" else path.tensor(values, dtype and getattr(torch, dtype))

    columns = {"preds": column("y_score", "dtype", "float64"), "target": column("y_true", "", None)}
    if "group_id" in case:
        columns["group_id"] = column("group_id", "group_dtype", None)
    if "sample_weight" in case:
        columns["sample_weight"] = column("sample_weight", "weight_dtype", "float64")
    cuts = case.get("batches", [])
    for start, stop in zip([0, *cuts], [*cuts, None], strict=True):
        metric.update(**rows_of(columns, slice(start, stop)))
    return metric.compute().item()


@all_paths
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_known_cases(path, case):
    if "group_id" in case:
        wanted = case.get("expected_by_weighting", {"impressions": case.get("expected")})
        checks = [(path.make(at.GAUC, name), value) for name, value in wanted.items()]
    else:
        checks = [(path.make(kind), case.get("expected")) for kind in (at.AUC, at.BucketedAUC)]
    for metric, value in checks:
        if "error_names" in case:
            with pytest.raises(InputError, match=ERRORS[case["id"]]):
                run_case(path, metric, case)
        elif "warning_names" in case:
            with pytest.warns(UndefinedMetricWarning, match=case["warning_names"]):
                assert np.isnan(run_case(path, metric, case))
        elif case.get("may_refuse") and not (path.defers and isinstance(metric, at.AUC)):
            with pytest.raises(InputError, match="rank exactly"):
                run_case(path, metric, case)
        else:
            assert run_case(path, metric, case) == close(value)


AWKWARD = {
    "preds": [-np.inf, -3.0, -0.0, 0.0, 0.5, 0.5 + 1e-15, 40.0, np.inf],
    "target": [0, 1, 0, 1, -100],
    "group_id": [-(2**63), 5, 2**62, 2**62 + 1],
    "sample_weight": [0.0, 1e-40, 0.3, 1.0, 7.0, 1e40],
}


@all_paths
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("weighting", [None, *WEIGHTINGS])
def test_forward_agrees_with_the_oracle(path, weighted, weighting):
    rng = np.random.default_rng(0)
    kind, settings = (at.GAUC, [weighting]) if weighting else (at.AUC, [])
    unwanted = {"sample_weight": not weighted, "group_id": weighting is None}
    for rows in range(1, 41):
        columns = {
            name: rng.choice(c, rows) for name, c in AWKWARD.items() if not unwanted.get(name)
        }
        metric = path.make(kind, *settings, ignore_index=-100)
        value = metric(**{name: path.tensor(column) for name, column in columns.items()})
        wanted = expected(rows_of(columns, columns["target"] != -100), weighting)
        assert value.item() == close(wanted)


@all_paths
@all_kinds
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_any_split_order_and_merge_tree(path, kind, weighted, seed):
    rng = np.random.default_rng(seed)
    columns = sample(seed=seed, grouped=kind is at.GAUC, weighted=weighted)
    whole = path.feed(path.make(kind), columns).compute().item()
    assert whole == close(expected(columns))
    pieces = np.split(rng.permutation(90), np.sort(rng.integers(0, 90, 5)))
    parts = [path.feed(path.make(kind), rows_of(columns, rows), [1]) for rows in pieces]
    parts.append(path.make(kind))
    while len(parts) > 1:
        other = parts.pop(rng.integers(len(parts)))
        into = parts[rng.integers(len(parts))]
        into.merge_state(other if rng.random() < 0.5 else other.metric_state)
        path.feed(other, columns)  # must not reach `into`
    same = close(whole) if weighted or kind is at.GAUC else whole
    assert parts[0].compute().item() == same
    assert parts[0].compute().item() == same
    assert parts[0].to_core().compute() == close(whole)


@all_paths
@all_kinds
def test_inputs_are_copied_detached_and_left_alone(path, kind):
    columns = sample(grouped=kind is at.GAUC, weighted=True)
    given = {name: path.tensor(column.copy()) for name, column in columns.items()}
    given["preds"].requires_grad_()
    metric = path.make(kind)
    assert not metric(**given).requires_grad
    metric.compute()
    for name, tensor in given.items():
        assert tensor.tolist() == columns[name].tolist()
        tensor.detach().zero_()
    value = metric.compute()
    assert (value.shape, value.dtype, value.device.type) == ((), torch.float64, path.device)
    assert value.item() == close(expected(columns))


@all_paths
def test_batches_of_different_types_are_not_rounded_to_one(path):
    metric = path.make(at.GAUC)
    ids = path.tensor([2**24 + 1, 2**24 + 1])
    metric.update(path.tensor([2**24 + 1, 2**24]), path.tensor([1, 0]), ids)
    metric.update(path.tensor([0.2, 0.7]), path.tensor([1.0, 0.0]), path.tensor([3.0, 3.0]))
    weights = path.tensor([2, 2])
    metric.update(path.tensor([2, 1]).half(), path.tensor([True, False]), ids.int() - 1, weights)
    assert metric.compute().item() == close(6 / 8)


@all_paths
@pytest.mark.parametrize("row_id", [None, np.arange(90)])
@pytest.mark.parametrize(
    "convert",
    [
        lambda path, ids: [f"user {id}" for id in ids],
        lambda path, ids: ids.astype("datetime64[D]"),
        lambda path, ids: path.tensor(ids.astype(np.uint64) + 2**63),
        lambda path, ids: path.tensor(ids.astype(np.uint32) + 2**31),
        lambda path, ids: path.tensor(ids.astype(np.uint16) + 2**15),
        lambda path, ids: [path.tensor(ids // 2), path.tensor(ids % 2 == 0)],
        lambda path, ids: [path.tensor(ids // 2), ["ab"[id % 2] for id in ids]],
    ],
    ids=["strings", "dates", "uint64", "uint32", "uint16", "two-tensors", "tensor-and-strings"],
)
def test_kinds_of_id(path, convert, row_id):
    columns, metric = sample(grouped=True), path.make(at.GAUC)
    halves = [slice(0, 45), slice(45 if row_id is None else 30, 90)]
    for rows in halves:
        preds, target, ids = rows_of(columns, rows).values()
        ids, names = convert(path, ids - 2**62), None if row_id is None else row_id[rows]
        metric.update(path.tensor(preds), path.tensor(target), ids, row_id=names)
    restored = path.make(at.GAUC)
    restored.merge_state(metric.metric_state)
    assert metric.compute().item() == close(expected(columns))
    assert restored.compute().item() == close(expected(columns))


@all_paths
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, t: m.update(t([0.1, 0.2]), t([0, 1])), "needs group_id"),
        (lambda m, t: m.update(t([0.1, 0.2]), t([0, 1]), t([1])), "group_id"),
        (lambda m, t: m.update(t([0.1]), t([0]), t([1]), t([1.0, 2.0])), "sample_weight"),
        (lambda m, t: m.update(t([0.1]), t([0]), t([1]), row_id=t([1, 2])), "row_id"),
        (lambda m, t: m.update(t([0.1]), t([0]), t([1]), row_id=t([1.0])), "integer index"),
        (lambda m, t: m.update(t([0.1]), t([0]), t([1]), row_id=["a"]), "row_id"),
    ],
)
def test_a_bad_shape_raises_at_once_and_changes_nothing(path, call, message):
    columns = sample(grouped=True)
    metric = path.feed(path.make(at.GAUC), columns)
    with pytest.raises(InputError, match=message):
        call(metric, path.tensor)
    assert metric.update_count == 1
    assert metric.compute().item() == close(expected(columns))


@all_paths
@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([([1, 0], [4, 4]), ([1, -1], [4, 4])], "-1"),
        ([([1, 0], [4, 4]), ([1, 0], ["a", "a"])], "mixes"),
        ([([1, 0], torch.tensor([300, 301], dtype=torch.bfloat16))], "cannot stand for an id"),
        ([(torch.tensor([1, 255], dtype=torch.uint8), [4, 4])], "255"),
    ],
)
def test_faults_that_a_cast_or_a_batch_boundary_could_hide(path, batches, message):
    metric = path.make(at.GAUC, ignore_index=-257)
    with pytest.raises(InputError, match=message):
        for target, ids in batches:
            ids = ids if isinstance(ids[0], str) else path.tensor(ids)
            metric.update(path.tensor([0.5, 0.25]), path.tensor(target), ids)
        metric.compute()


@all_paths
@all_kinds
@pytest.mark.parametrize("labels", [(1, 2), (7, 0), (2.5, 0.5)])
def test_pos_label(path, kind, labels):
    columns = sample(grouped=kind is at.GAUC)
    renamed = columns | {"target": np.array(labels)[columns["target"]]}
    metric = path.feed(path.make(kind, pos_label=labels[1]), renamed, [40])
    assert metric.compute().item() == close(expected(columns))


@all_paths
@all_kinds
def test_lists_of_candidates_with_ignored_padding(path, kind):
    """Shape (samples, candidates), with one id and one weight for each sample."""
    columns = sample(96, grouped=kind is at.GAUC, weighted=True)
    columns["target"][::5], columns["preds"][::5] = -1, np.nan
    stacked = {name: column.reshape(24, 4) for name, column in columns.items()}
    for name in set(columns) - {"preds", "target"}:
        stacked[name] = stacked[name][:, 0]
        columns[name] = stacked[name].repeat(4)
    stacked = rows_of(stacked | {"row_id": np.arange(24)}, np.arange(27) % 24)
    metric = path.feed(path.make(kind, ignore_index=-1), stacked, [10])
    assert metric.compute().item() == close(expected(rows_of(columns, columns["target"] != -1)))


@all_paths
@all_kinds
@pytest.mark.parametrize("spread", [1, 2**56])
def test_row_id_counts_each_row_once(path, kind, spread):
    columns = sample(grouped=kind is at.GAUC, weighted=True)
    named = columns | {"row_id": (np.arange(90) - 45) * spread}
    metric = path.feed(path.make(kind), rows_of(named, np.r_[10:90, 10:30, 15]), [50, 85])
    path.feed(metric, rows_of(columns, slice(10)))  # rows without row_id all count
    assert metric.compute().item() == close(expected(columns))


@all_paths
def test_row_ids_that_restart_in_each_batch_are_refused(path):
    metric = path.feed(path.make(at.AUC), sample() | {"row_id": np.arange(90) % 30}, [30, 60])
    with pytest.raises(InputError, match="names rows with different labels"):
        metric.compute()


@all_paths
def test_row_ids_that_restart_are_refused_when_every_list_has_the_same_labels(path):
    place, user = np.arange(90) % 3, np.arange(90) // 3
    columns = sample() | {"target": place == 0, "group_id": user, "row_id": place}
    with pytest.raises(InputError, match="row_id 0 names rows with different labels or groups"):
        path.feed(path.make(at.GAUC), columns, [30]).compute()


@all_paths
def test_per_column(path):
    rng = np.random.default_rng(0)
    preds, classes = rng.dirichlet(np.ones(3), 60), rng.integers(0, 3, 60)
    wanted = close(np.mean([oracle.auc(classes[5:] == k, preds[5:, k]) for k in range(3)]))
    for target in classes, np.eye(3, dtype=int)[classes]:
        target[:5] = -1
        metric = path.make(at.Metric, aucplug.PerColumn(aucplug.AUC()), ignore_index=-1)
        columns = {"preds": preds, "target": target, "row_id": np.arange(60)}
        assert path.feed(metric, rows_of(columns, np.arange(65) % 60), [30]).compute() == wanted
        plain = path.make(at.Metric, aucplug.PerColumn(aucplug.AUC()))
        assert plain(path.tensor(preds[5:]), path.tensor(target[5:])) == wanted
    with pytest.raises(InputError, match="only some columns"):
        path.feed(metric, {"preds": preds[:1], "target": np.array([[1, -1, 0]])}).compute()


def test_the_rows_of_a_core_metric_do_not_count():
    core = aucplug.AUC().update([1, 0], [0, 1])
    assert at.Metric(core)(**sample()) == close(expected(sample()))
