"""Group ids on a Dataset, and what a metric reads from one."""

from collections.abc import Sized
from typing import Any

import lightgbm as lgb
import numpy as np

from aucplug import GroupIds, InputError
from aucplug.boosting import PerObject, Targets, checked_ids
from aucplug_lightgbm.internals import parent_of

# A subset's ids, beside the parent's ids from which they were picked.
_picked: PerObject[tuple[GroupIds, GroupIds]] = PerObject()


def with_groups(dataset: lgb.Dataset, group_id: Any) -> lgb.Dataset:
    """Give each row of `dataset` its group, and return the same Dataset.

    The ids follow their rows into `subset` and the folds of `lightgbm.cv`. They play no part in
    training, and no model holds them.

    Parameters
    ----------
    dataset : lightgbm.Dataset
        Not a subset, which takes its ids from the Dataset that it was cut from.
    group_id : array-like of shape (n,), or a list of them for a composite key
        Each row's user or query, in any order.
    """
    if not isinstance(dataset, lgb.Dataset):
        raise InputError(f"with_groups takes a lightgbm.Dataset, not {type(dataset).__name__}")
    refuse_subset(dataset)
    # A Dataset that is yet to be read from a file does not know its length.
    rows = len(dataset.label) if isinstance(dataset.label, Sized) else None
    vars(dataset)["aucplug_group_id"] = checked_ids(group_id, rows)
    return dataset


def refuse_subset(dataset: lgb.Dataset) -> None:
    if parent_of(dataset):
        raise InputError(
            "Dataset.subset sorts its rows, so ids given to a subset may not line up; give all "
            "the ids to the whole Dataset, as in with_groups(whole, group_id).subset(rows)"
        )


def ids_of(dataset: lgb.Dataset) -> GroupIds | None:
    """A Dataset's own ids, or for a subset those of its rows in the parent."""
    if not (origin := parent_of(dataset)):
        return vars(dataset).get("aucplug_group_id")
    parent, rows = origin
    if (whole := ids_of(parent)) is None:
        return None
    if dataset not in _picked or _picked[dataset][0] is not whole:
        _picked[dataset] = whole, checked_ids(whole, parent.num_data())[np.asarray(rows, np.int64)]
    return _picked[dataset][1]


def targets_of(dataset: lgb.Dataset) -> Targets:
    # get_field gives what LightGBM itself uses; get_label can be stale, or written to.
    labels, weights, edges = map(dataset.get_field, ("label", "weight", "group"))
    return Targets(labels, weights, ids_of(dataset), None if edges is None else np.diff(edges))
