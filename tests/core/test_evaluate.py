import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss, roc_auc_score

from aucplug import (
    AUC,
    GAUC,
    BucketedAUC,
    InputError,
    LogLoss,
    UndefinedMetricWarning,
    by_segment,
    evaluate,
)
from tests import oracle

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"old": RNG.integers(1, 32, 600) / 32, "user": RNG.integers(0, 5, 600)})
FRAME["click"], FRAME["w"] = RNG.random(600) < FRAME["old"], RNG.random(600)
FRAME["new"] = (FRAME["old"] + FRAME["click"] / 4) / 1.25
FRAME["country"] = RNG.choice(np.array(["NZ", "BR", None]), 600)
FRAME["price"] = RNG.choice([10.0, 2.5, np.nan], 600)
ROLES = {"label": "click", "score": ["old", "new"], "group_id": "user"}
FRAMES = [
    lambda frame: frame.set_axis(frame.index[::-1]),
    lambda frame: frame.convert_dtypes().astype({"country": "category"}),
    pl.from_pandas,
    lambda frame: pl.from_pandas(frame).lazy(),
    pa.Table.from_pandas,
    lambda frame: {name: column.to_numpy() for name, column in frame.items()},
    lambda frame: frame.to_dict("list"),
]


@pytest.mark.parametrize("convert", FRAMES)
@pytest.mark.parametrize("by", [[], ["country"], ["price", "country"]])
def test_the_table_is_that_of_a_group_by(convert, by):
    metrics = [AUC(), BucketedAUC(), GAUC(), LogLoss()]
    table = evaluate(convert(FRAME), metrics, by=by, sample_weight="w", **ROLES)
    rows = []
    for key, part in FRAME.groupby(by, dropna=False) if by else [((), FRAME)]:
        y, w = part["click"], part["w"]
        for name in ("old", "new"):
            auc = roc_auc_score(y, part[name], sample_weight=w)
            values = (
                auc,
                auc,
                oracle.gauc(y, part[name], part["user"], w),
                log_loss(y, part[name], sample_weight=w),
            )
            rows += [
                (*key, name, m.name, v, len(y), y.sum())
                for m, v in zip(metrics, values, strict=True)
            ]
    right = pd.DataFrame(rows, columns=[*by, "score", "metric", "value", "rows", "positives"])
    for got in table.to_pandas(), table.to_polars().to_pandas():
        pd.testing.assert_frame_equal(got.fillna(np.nan), right, check_dtype=False, rtol=1e-12)


def test_it_prints_as_a_grid_and_gives_plain_floats():
    frame = {"y": [1, 0, 1, 0], "a": [9, 1, 2, 7], "b": [9, 1, 7, 2], "day": [10, 10, 9, 9]}
    table = evaluate(frame, AUC(), label="y", score=["a", "b"], by="day")
    assert repr(table).splitlines() == [
        "day  metric          a       b",
        "9    auc_exact  0.0000  1.0000",
        "10   auc_exact  1.0000  1.0000",
    ]
    flat = {"a/auc_exact/9": 0, "b/auc_exact/9": 1, "a/auc_exact/10": 1, "b/auc_exact/10": 1}
    assert json.loads(json.dumps(table.to_dict())) == flat


def test_a_model_of_several_seeds_has_their_mean():
    table = evaluate(FRAME, [AUC()], label="click", score={"both": ["old", "new"], "one": "new"})
    old, new = (roc_auc_score(FRAME["click"], FRAME[name]) for name in ("old", "new"))
    assert table.to_dict() == pytest.approx(
        {"both/auc_exact": (old + new) / 2, "one/auc_exact": new}
    )


def test_many_slices_on_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    day = RNG.choice(12, 400_000, p=[0.001] * 2 + [0.0998] * 10)
    frame = pd.DataFrame({"s": RNG.random(400_000), "day": day})
    frame["y"] = RNG.random(400_000) < frame["s"] * (day + 1) / 12
    right = [roc_auc_score(part["y"], part["s"]) for _, part in frame.groupby("day")]
    assert_allclose(evaluate(frame, AUC(), label="y", score="s", by="day")["value"], right)


def test_undefined_values_share_one_warning():
    frame = {"y": [1, 0, 1], "s": [0.9, 0.1, 0.5], "day": ["a", "a", "b"]}
    with pytest.warns(
        UndefinedMetricWarning, match="1 of 4 .* auc_exact of 's' in b, .*one class"
    ) as caught:
        table = evaluate(frame, [AUC(), LogLoss()], label="y", score="s", by="day")
    assert len(caught) == 1
    assert_allclose(table["value"], [1, -np.log(0.9), np.nan, np.log(2)])
    assert evaluate(FRAME[:0], AUC(), by="country", **ROLES).row_count == 0
    with pytest.warns(UndefinedMetricWarning, match="no rows"):
        assert np.isnan(evaluate(FRAME[:0], GAUC(), **ROLES)["value"]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": "clik"}, "no column 'clik'; it has 'old', 'user'"),
        ({"label": "user"}, "label 'user' holds the non-binary value"),
        ({"score": "price"}, "score 'price' is NaN or missing at row"),
        ({"score": "user"}, "score 'user' is outside 0 to 1.*from_logits"),
        ({"score": FRAME["old"]}, "score is given as Series; pass the name"),
        ({"score": ["old", "old"]}, "name each column once"),
        ({"group_id": None}, "GAUC needs group_id"),
        ({"group_id": "country"}, "group_id 'country' is NaN or missing"),
        ({"by": "value"}, "as does a column of the result"),
        ({"frame": FRAME.set_index("user")}, "reset_index"),
        ({"frame": FRAME.to_numpy()}, "frame is a ndarray"),
        ({"metrics": ["auc"]}, "pass a list of metrics"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"frame": FRAME, "metrics": [GAUC(), LogLoss()]} | ROLES | change)


@pytest.mark.parametrize(
    "pick", [lambda f: f[["price", "country"]], lambda f: [f["price"], f["country"]]]
)
@pytest.mark.parametrize("frame", [FRAME, pl.from_pandas(FRAME)], ids=["pandas", "polars"])
def test_segments_keep_their_names(frame, pick):
    table = by_segment(AUC(), frame["click"], frame["old"], pick(frame))
    assert list(table) == ["price", "country", "rows", "value"]
    assert table["country"].tolist() == ["BR", "NZ", None] * 3


def test_no_slice_is_lost_to_another_of_the_same_name():
    frame = pd.DataFrame({"y": [1, 0, 1, 0], "s": [9, 1, 2, 7], "a": ["x/y", "x/y", "x", "x"]})
    frame = frame.assign(b=["z", "z", "y/z", "y/z"], c=["_missing_", "_missing_", None, None])
    table = evaluate(frame, AUC(), label="y", score="s", by=frame.columns[2:4])
    assert table["value"].tolist() == [0, 1]
    with pytest.raises(InputError, match="same key"):
        table.to_dict()
    printed = repr(evaluate(frame, AUC(), label="y", score="s", by="c")).splitlines()
    assert [line.split()[-1] for line in printed] == ["s", "1.0000", "0.0000"]
