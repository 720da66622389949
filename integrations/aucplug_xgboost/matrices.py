"""Group ids on a DMatrix, and what a metric reads from one."""

from functools import cache
from typing import Any

import numpy as np
import xgboost as xgb

from aucplug import GroupIds, InputError
from aucplug.boosting import Targets, checked_ids
from aucplug_xgboost.workers import shipped_ids


class _CarriesIds:
    """Mixed into a matrix's class, since `slice`, which makes cv's folds, drops attributes."""

    aucplug_group_id: GroupIds

    def slice(self, rindex: Any, allow_groups: bool = False) -> Any:
        part = super().slice(rindex, allow_groups)  # type: ignore[misc]
        return with_groups(part, self.aucplug_group_id[np.asarray(rindex, np.int64)])


@cache
def _carrying_ids(kind: type) -> type:
    return kind if issubclass(kind, _CarriesIds) else type(kind.__name__, (_CarriesIds, kind), {})


def with_groups[Matrix: xgb.DMatrix](matrix: Matrix, group_id: Any) -> Matrix:
    """Give each row of `matrix` its group, and return the same matrix.

    The ids follow their rows into `slice` and the folds of `xgboost.cv`. They play no part in
    training, and no model holds them.

    Parameters
    ----------
    matrix : xgboost.DMatrix or xgboost.QuantileDMatrix
    group_id : array-like of shape (n,), or a list of them for a composite key
        Each row's user or query, in any order.
    """
    if not isinstance(matrix, xgb.DMatrix):
        raise InputError(
            f"with_groups takes an xgboost.DMatrix, not {type(matrix).__name__}; on Dask, where "
            "workers rebuild the matrix, use DaskDMatrix(..., **aucplug_xgboost.dask_groups(ids))"
        )
    vars(matrix)["aucplug_group_id"] = checked_ids(group_id, matrix.num_row())
    kind: type = type(matrix)
    matrix.__class__ = _carrying_ids(kind)
    return matrix


def targets_of(matrix: xgb.DMatrix) -> Targets:
    if not isinstance(matrix, _CarriesIds) and (ids := shipped_ids(matrix)) is not None:
        with_groups(matrix, ids)
    # A matrix on a GPU gives CuPy arrays, whose `get` copies them to the host.
    labels, weights = (
        column if isinstance(column, np.ndarray) else column.get()
        for column in (matrix.get_label(), matrix.get_weight())
    )
    rows = matrix.num_row()
    if labels.size > rows:  # one label for each of several targets
        labels = labels.reshape(rows, -1)
    sizes = np.diff(matrix.get_uint_info("group_ptr")).astype(np.int64)
    if len(weights) == len(sizes):  # a ranking matrix has one weight for each query
        weights = np.repeat(weights, sizes)
    return Targets(
        labels,
        weights if len(weights) else None,
        vars(matrix).get("aucplug_group_id"),
        sizes if len(sizes) else None,
    )
