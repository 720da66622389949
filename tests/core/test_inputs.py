"""Containers, labels and ids as users have them, and bad input of each kind."""

import datetime
import uuid
from collections import deque
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch

import aucplug
from aucplug import AUC, GAUC, BucketedAUC, GroupIds, InputError
from tests import oracle

LABELS = np.array([1, 0, 0, 1, 1, 0, 0, 1, 0, 1])
SCORES = np.array([0.75, 0.25, 0.125, 0.25, 0.375, 0.5, 0.3125, 0.875, 0.5, 0.5])
WEIGHTS = np.array([1.0, 2, 1, 4, 0.5, 1, 3, 1, 2, 0.25])
USERS = np.array([0, 1, 0, 1, 2, 1, 2, 1, 0, 2])
EXPECTED = oracle.gauc(LABELS, SCORES, USERS)


def read_only(values):
    values = values.copy()
    values.setflags(write=False)
    return values


CONTAINERS = {
    "list": lambda v: v.tolist(),
    "tuple": lambda v: tuple(v.tolist()),
    "deque": lambda v: deque(v.tolist()),
    "nested list": lambda v: v[:, None].tolist(),
    "read-only": read_only,
    "strided": lambda v: np.repeat(v, 2)[::2],
    "column": lambda v: v[:, None],
    "big-endian": lambda v: v.astype(v.dtype.newbyteorder(">")),
    "objects": lambda v: v.astype(object),
    "decimals": lambda v: [Decimal(x) for x in v.tolist()],
    "masked, none hidden": np.ma.array,
    "half": lambda v: v.astype(np.float16),
    "long double": lambda v: v.astype(np.longdouble),
    "pandas, index reversed": lambda v: pd.Series(v, index=range(len(v), 0, -1)),
    "pandas nullable": lambda v: pd.Series(v).convert_dtypes(),
    "pandas arrow": lambda v: pd.Series(v).convert_dtypes(dtype_backend="pyarrow"),
    "pandas categorical": lambda v: pd.Series(v, dtype="category"),
    "pandas index": pd.Index,
    "pandas array": pd.array,
    "pandas frame": pd.DataFrame,
    "polars": pl.Series,
    "polars frame": lambda v: pl.DataFrame({"a": v}),
    "arrow": pa.array,
    "arrow chunks": lambda v: pa.chunked_array([v[:3], v[3:]]),
    "arrow table": lambda v: pa.table({"a": v}),
    "torch": torch.tensor,
    "torch scalars": lambda v: list(torch.tensor(v)),
    "torch scalars with gradient": lambda v: list(torch.tensor(v * 1.0, requires_grad=True)),
    "torch with gradient": lambda v: torch.tensor(v, dtype=torch.float32, requires_grad=True),
    "torch bfloat16": lambda v: torch.tensor(v, dtype=torch.bfloat16),
}


@pytest.mark.parametrize("wrap", CONTAINERS.values(), ids=CONTAINERS)
def test_containers_are_read_by_position(wrap):
    value = aucplug.gauc(wrap(LABELS), wrap(SCORES), wrap(USERS), sample_weight=wrap(WEIGHTS))
    assert value == pytest.approx(oracle.gauc(LABELS, SCORES, USERS, WEIGHTS), abs=1e-15)


def pick(*three):
    return [three[user] for user in USERS]


TEXT = pick("007", "7", "")
LONG = pick("ü" * 20 + "a", "ü" * 20 + "b", "用户\0")
DAYS = pick(datetime.date(2020, 1, 1), datetime.date(9999, 12, 31), datetime.date(2020, 1, 2))
TIMES = pd.to_datetime(pick(10**18, 10**18 + 1, 10**18 + 2))
IDS = {
    "high bits": np.array(pick(1 << 62, 1 << 61, -(1 << 63))),
    "unsigned": np.array(pick(2**64 - 1, 2**64 - 2, 1), np.uint64),
    "unsigned list": pick(2**64 - 1, 2**64 - 2, 1),
    "whole floats": USERS.astype(float),
    "text": TEXT,
    "long text": LONG,
    "trailing nul": pick("a", "a\0", "a\0\0"),
    "lone surrogate": pick("\udc80", "\udc81", "x"),
    "bytes": pick(b"\xff", b"\xff\0", b""),
    "uuid": pick(*(uuid.UUID(int=n) for n in range(3))),
    "numpy text": np.array(LONG),
    "numpy bytes": np.array(TEXT, "S"),
    "numpy variable text": np.array(LONG, "T"),
    "pandas text": pd.Series(LONG, dtype="str"),
    "pandas python text": pd.Series(LONG, dtype="string[python]"),
    "pandas objects": pd.Series(LONG, dtype=object),
    "pandas categorical": pd.Series(pd.Categorical(TEXT, ["x", "7", "007", ""])),
    "pandas zoned": pd.Series(TIMES).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
    "pandas timestamps": list(TIMES),
    "pandas periods": pd.PeriodIndex(pick("2020-01", "2020-02", "2021-01"), freq="M"),
    "pandas multi-index": pd.MultiIndex.from_arrays([USERS // 2, USERS % 2]),
    "polars text": pl.Series(LONG),
    "polars bytes": pl.Series(pick(b"\xff", b"\xff\0", b"")),
    "polars categorical": pl.Series(TEXT, dtype=pl.Categorical),
    "polars enum": pl.Series(TEXT, dtype=pl.Enum(["7", "", "007"])),
    "polars dates": pl.Series(DAYS),
    "arrow text": pa.array(LONG),
    "arrow view": pa.array(LONG, pa.string_view()),
    "arrow chunks": pa.chunked_array([LONG[:3], [], LONG[3:]], pa.large_string()),
    "arrow chunks cut from one array": pa.chunked_array(
        [pa.array(["x", *LONG])[1:4], pa.array(["x", *LONG, "z"])[4:-1]]
    ),
    "arrow dictionary": pa.array(TEXT).dictionary_encode(),
    "arrow fixed bytes": pa.array(pick(b"a\0", b"aa", b"\0a"), pa.binary(2)),
    "arrow dates": pa.array(DAYS),
    "dates": DAYS,
    "seconds": np.array(DAYS, "datetime64[s]"),
    "durations": pick(np.timedelta64(1, "D"), np.timedelta64(1, "h"), np.timedelta64(2, "h")),
    "unused odd category": pd.Categorical(USERS, [0, 1, 2, "other"]),
    "tuples": list(zip(pick("a", "a", "b"), pick(1, 2, 1), strict=True)),
    "frame": pd.DataFrame({"a": pick("ab", "a", "a"), "b": pick("c", "bc", "c")}),
}


@pytest.mark.parametrize("ids", IDS.values(), ids=IDS)
def test_ids_keep_their_meaning_across_batches_merges_and_storage(ids):
    assert aucplug.gauc(LABELS, SCORES, ids) == pytest.approx(EXPECTED, abs=1e-15)
    first = GAUC().update(LABELS[:1], SCORES[:1], ids[:1])
    first.update(LABELS[1:4], SCORES[1:4], ids[1:4])
    first.merge(aucplug.from_bytes(GAUC().update(LABELS[4:], SCORES[4:], ids[4:]).to_bytes()))
    assert first.compute() == pytest.approx(EXPECTED, abs=1e-15)
    table = first.per_group()
    assert table.row_count == 3
    if ids is not IDS["lone surrogate"]:  # neither library can hold one
        assert len(pd.DataFrame(table)) == len(pl.DataFrame(table)) == 3


def test_per_group_gives_the_real_ids():
    metric = GAUC("pairs").update(LABELS, SCORES, [pick("b", "a", "b"), pick(2**62, 5, -1)])
    metric.update([1], [0.5], [["c"], [0]])
    expected = {
        "id_0": ["a", "b", "b", "c"],
        "id_1": [5, -1, 2**62, 0],
        "auc": [0.625, 1, 1, np.nan],
        "positives": [2, 2, 1, 1],
        "negatives": [2, 1, 2, 0],
        "weight": [4.0, 2, 2, 0],
    }
    pd.testing.assert_frame_equal(metric.per_group().to_pandas(), pd.DataFrame(expected))
    assert (metric.groups_used, metric.groups_skipped) == (3, 1)


@pytest.mark.parametrize(
    ("first", "second", "groups"),
    [
        (np.int8([1, -1]), np.uint64([1, 2]), 3),
        (np.int64([1, 2]), np.uint64([1, 2**63]), 3),
        (np.uint64([1, 2]), np.int64([1, -1]), 3),
        (np.array([0, 1], "M8[D]"), np.array([86400, 1], "M8[s]"), 3),
        (pd.Categorical(["a", "b"]), pd.Categorical(["b", "c"]), 3),
    ],
)
def test_ids_of_related_types_meet(first, second, groups):
    metric = GAUC().update([1, 1], [1, 1], first).update([0, 0], [0, 0], second)
    assert (metric.groups_used, metric.per_group().row_count) == (1, groups)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([7, 8], ["7", "8"]),
        (["a", "b"], [b"a", b"b"]),
        (np.int64([-1, 0]), np.uint64([2**64 - 1, 0])),
        (np.array([0, 1], "M8[D]"), [0, 1]),
        (np.array(["9999-12-31"] * 2, "M8[D]"), np.array([0, 1], "M8[ns]")),
        ([1, 2], [[1, 2], [1, 2]]),
    ],
)
def test_ids_that_could_be_confused_are_refused(first, second):
    metric = GAUC().update([1, 1], [1, 1], first)
    before = metric.to_bytes()
    with pytest.raises(InputError, match="group_id"):
        metric.update([0, 0], [0, 0], second)
    with pytest.raises(InputError, match="group_id"):
        metric.merge(GAUC().update([0, 0], [0, 0], second))
    assert metric.to_bytes() == before


MISSING = {
    "none": [1, 0, None],
    "nan": np.array([1, 0, np.nan]),
    "masked": np.ma.array([1, 0, 1], mask=[0, 0, 1]),
    "pandas NA": pd.Series([1, 0, None], dtype="Int64"),
    "pandas NA object": np.array([1, 0, pd.NA]),
    "pandas categorical": pd.Series([1, 0, None], dtype="category"),
    "polars": pl.Series([True, False, None]),
    "arrow": pa.chunked_array([[1], [0, None]]),
    "arrow dictionary": pa.array([1, 0, None]).dictionary_encode(null_encoding="encode"),
}


@pytest.mark.parametrize("argument", ["y_true", "y_score", "group_id", "sample_weight"])
@pytest.mark.parametrize("values", MISSING.values(), ids=MISSING)
def test_missing_values_name_the_argument_and_row(argument, values):
    arguments = {"y_true": [1, 0, 1], "y_score": [3, 2, 1], "group_id": [0, 0, 0]}
    with pytest.raises(InputError, match=f"{argument} is NaN or missing at row 2; drop or fill"):
        aucplug.gauc(**arguments | {argument: values})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"group_id": ["a", "b", None]}, "group_id is NaN or missing at row 2"),
        ({"group_id": ["a", "b", np.nan]}, "group_id is NaN or missing at row 2"),
        ({"group_id": np.array([0, 0, "NaT"], "M8[D]")}, "group_id is NaN or missing at row 2"),
        ({"group_id": [7, 7, "7"]}, "group_id holds '7', a str, at row 2"),
        ({"group_id": [0, 1, 0.5]}, "group_id.* 0.5 at row 2"),
        ({"group_id": np.float32([0, 1, 2**24])}, "group_id.*float32.* row 2"),
        ({"group_id": torch.tensor([0, 1, 301]).bfloat16()}, "group_id.*bfloat16.* row 2"),
        ({"group_id": list(np.float32([0, 1, 2**24]))}, "group_id.*float32.* row 2"),
        ({"group_id": list(torch.tensor([0, 1, 301]).bfloat16())}, "group_id.*bfloat16.* row 2"),
        ({"group_id": [0, 1, Decimal("1.00000000000000000001")]}, "group_id.*Decimal.* row 2"),
        ({"group_id": [0, 1, Decimal("inf")]}, "group_id.*Decimal.* row 2"),
        ({"group_id": deque([7, 7, "7"])}, "group_id holds '7', a str, at row 2"),
        ({"group_id": pd.Categorical([1, 1, 0.5])}, "group_id.* 0.5 at row 2"),
        ({"group_id": [[0, 1]] * 3}, "group_id has 2 values in each of its 3 rows"),
        ({"group_id": pd.DataFrame({"a": [1]}).groupby("a")}, "group_id is a DataFrameGroupBy"),
        ({"y_score": pl.LazyFrame({"a": [1, 2, 3]})}, "y_score is a LazyFrame"),
        ({"y_score": [torch.ones(2), torch.ones(1)]}, "y_score changes .* row 1.*torch.cat"),
        ({"y_score": deque([0.5, 2**53, 2**53 + 1])}, "y_score.* row 2.*rank exactly"),
        ({"y_true": pd.Series(list(np.eye(3)))}, "y_true holds array.* row 0"),
        ({"y_true": np.array([1j, 0, 1])}, "y_true holds .*1j.* row 0"),
        ({"group_id": [0, 1, 2**64]}, "group_id.* row 2.*strings"),
        ({"group_id": np.zeros((3, 2), int)}, r"group_id has shape \(3, 2\).*list of columns"),
        ({"group_id": [[0, 0, 0], [0, 0]]}, r"group_id has columns of lengths \[3, 2\]"),
        ({"group_id": [0, 0]}, "group_id have unequal lengths, 3 and 2"),
        ({"group_id": "user"}, "group_id is a single str"),
        ({"group_id": None}, "GAUC needs group_id"),
        ({"y_true": [1, 0, -1]}, "y_true.* -1 at row 2"),
        ({"y_true": ["1", "0", "1"]}, "y_true.* '1' at row 0.*pos_label"),
        ({"y_true": ["a", "b", "a"], "pos_label": "A"}, "'b' at row 1.*neither is pos_label='A'"),
        ({"y_true": ["a", "b", None], "pos_label": "a"}, "y_true is NaN or missing at row 2"),
        ({"y_score": ["0.1", "0.2", "0.3"]}, "y_score holds '0.1' at row 0"),
        ({"y_score": np.array([1j, 2, 3])}, "y_score holds complex128"),
        ({"y_score": [0.5, 2**53, 2**53 + 1]}, "y_score.* row 2.*rank exactly"),
        ({"y_score": np.uint64([0, 1, 2**64 - 1])}, "y_score.* row 2.*rank exactly"),
        ({"y_score": [[1], [2, 3], [4]]}, "y_score has rows of unequal shape"),
        ({"sample_weight": [1, 1, np.inf]}, "sample_weight is infinite .* row 2"),
        ({"sample_weight": [1, 1]}, "sample_weight have unequal lengths, 3 and 2"),
        ({"weighting": "clicks"}, "weighting is 'clicks'; choose one of impressions"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(InputError, match=message):
        aucplug.gauc(**{"y_true": [1, 0, 1], "y_score": [3, 2, 1], "group_id": [0, 0, 0]} | change)


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "O"]
)
def test_labels_in_any_numeric_type(dtype):
    expected = oracle.auc(LABELS, SCORES)
    assert aucplug.auc(LABELS.astype(dtype), SCORES) == expected
    if dtype[0] in "ifO":
        assert aucplug.auc((2 * LABELS - 1).astype(dtype), SCORES) == expected


@pytest.mark.parametrize(
    "pair", [("no", "yes"), (1, 2), (2, 1), (1, 0), (b"n", b"y"), (True, False)]
)
@pytest.mark.parametrize("kind", [AUC, BucketedAUC])
def test_any_two_labels_with_pos_label(kind, pair):
    metric = kind(pos_label=pair[1]).update(np.array(pair)[LABELS], SCORES)
    restored = aucplug.from_bytes(metric.to_bytes())
    assert restored.compute() == oracle.auc(LABELS, SCORES)
    with pytest.raises(InputError, match="third value, 9, at row 0"):
        restored.update([9], [0.5])


def test_group_ids_slice_and_outlive_their_source():
    source = USERS.copy()
    ids = GroupIds([source, LONG])
    source[:] = 0
    rows = [9, 0, 2, 6, 8]
    expected = oracle.gauc(LABELS[rows], SCORES[rows], USERS[rows])
    assert aucplug.gauc(LABELS[rows], SCORES[rows], ids[rows]) == pytest.approx(expected)
    assert ids.to_numpy()[0].tolist() == USERS.tolist()


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series, pa.array, torch.tensor])
@pytest.mark.parametrize("kind", [GAUC, aucplug.BucketedGAUC])
def test_boolean_ids_stay_boolean(kind, wrap):
    flags = (USERS == 1).tolist()
    metric = kind().update(LABELS[:4], SCORES[:4], wrap(flags[:4]))
    metric.merge(aucplug.from_bytes(kind().update(LABELS[4:], SCORES[4:], flags[4:]).to_bytes()))
    assert metric.compute() == pytest.approx(oracle.gauc(LABELS, SCORES, USERS == 1))
    assert repr(metric.per_group()["id"].tolist()) == "[False, True]"
    # True equals 1, so integers may follow.
    metric.update([1, 0], [1, 0], [1, 2])
    assert repr(metric.per_group()["id"].tolist()) == "[0, 1, 2]"
    table = aucplug.by_segment(AUC(), LABELS, SCORES, [wrap(flags), USERS])
    assert repr(table["segment_0"].tolist()) == "[False, False, True]"


def test_bins_of_pandas_cut_are_segments_in_their_own_order():
    bins = pd.cut(pd.Series(pick(0.6, 0.1, 0.3)), [0, 0.25, 0.5, 1, 2])
    table = aucplug.by_segment(AUC(), LABELS, SCORES, bins)
    assert table["segment"].tolist() == ["(0.0, 0.25]", "(0.25, 0.5]", "(0.5, 1.0]"]
    expected = [oracle.auc(LABELS[u == USERS], SCORES[u == USERS]) for u in (1, 2, 0)]
    assert table["value"].tolist() == expected


def test_a_list_of_model_outputs_is_read_for_each_column():
    rows = list(torch.eye(3, requires_grad=True, dtype=torch.bfloat16))
    assert aucplug.PerColumn(AUC()).update([0, 1, 2], rows).compute() == 1
