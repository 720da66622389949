"""Every way in which Arrow can store a column gives the value of the plain column."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import aucplug

LABELS, SCORES = [1, 0, 1, 0], [0.9, 0.1, 0.2, 0.7]


def stored_forms(values):
    """Each form is a slice, so that it starts at an offset."""
    plain = pa.array([values[-1], *values])
    forms = [plain, pa.ExtensionArray.from_storage(pa.opaque(plain.type, "id", "us"), plain)]
    if plain.type == pa.string():
        view = plain.cast(pa.string_view())
        forms += [view, plain.cast(pa.binary()).cast(pa.binary_view())]
        forms += [pa.ExtensionArray.from_storage(pa.opaque(view.type, "id", "us"), view)]
    for form in list(forms):
        forms.append(pa.DictionaryArray.from_arrays(pa.array(range(5), pa.uint32()), form))
        forms.append(pa.RunEndEncodedArray.from_arrays(range(1, 6), form))
    for form in forms:
        yield form[1:]
        yield pa.chunked_array([form[1:2], form[:0], form[2:]])
        yield pd.Series(pd.arrays.ArrowExtensionArray(form[1:]))


@pytest.mark.parametrize("ids", [list("aabb"), [7, 7, 8, 8]])
def test_ids(ids):
    assert {aucplug.gauc(LABELS, SCORES, form) for form in stored_forms(ids)} == {0.5}


def test_labels_and_scores():
    assert {aucplug.auc(form, SCORES) for form in stored_forms(LABELS)} == {0.75}
    assert {aucplug.auc(LABELS, form) for form in stored_forms(SCORES)} == {0.75}


def test_a_null_under_any_layer_is_named():
    for form in stored_forms(["a", "a", None, "b"]):
        with pytest.raises(aucplug.InputError, match="missing at row 2"):
            aucplug.gauc(LABELS, SCORES, form)


def test_long_runs_and_polars_categories():
    runs = pa.RunEndEncodedArray.from_arrays([3, 6], ["a", "b"])[1:5]
    categories = pa.table(pl.DataFrame({"u": list("aabb")}, schema={"u": pl.Categorical}))["u"]
    assert [aucplug.gauc(LABELS, SCORES, ids) for ids in (runs, categories)] == [0.5, 0.5]
