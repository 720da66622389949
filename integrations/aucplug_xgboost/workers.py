"""Distributed training: ids that reach the workers, and one value over all their rows."""

from typing import Any

import numpy as np
import xgboost as xgb
from xgboost import collective

from aucplug import InputError
from aucplug.boosting import Evaluator, Targets

# An id travels as two float32 label bounds of 24 exact bits each. They are made negative, which
# the real bounds of a survival model never are.
_HALF = 1 << 24


def dask_groups(group_id: Any) -> dict[str, Any]:
    """Keyword arguments that give a `DaskDMatrix` or `DaskQuantileDMatrix` its group ids.

    The ids travel in `label_lower_bound` and `label_upper_bound`, which only survival
    objectives read. A group's rows may lie on any workers.

    Parameters
    ----------
    group_id : Dask array or Series, partitioned like the labels
        Integers from 0 to 2**48 - 1. Number other ids first, as with
        ``ids.astype("category").cat.as_known().cat.codes``.
    """
    if not hasattr(group_id, "dask") or group_id.ndim != 1:
        raise InputError("group_id must be one Dask array or Series, partitioned like the labels")
    cure = 'number them first, as with ids.astype("category").cat.as_known().cat.codes'
    if group_id.dtype.kind not in "iu":
        raise InputError(f"group_id is of type {group_id.dtype}, and only integers travel; {cure}")
    ids = group_id.astype(np.int64)
    if ((ids < 0) | (ids >= _HALF * _HALF)).any().compute():
        raise InputError(f"group_id must lie from 0 to 2**48 - 1 to reach the workers; {cure}")
    return {
        "label_lower_bound": (-1 - ids // _HALF).astype(np.float32),
        "label_upper_bound": (-1 - ids % _HALF).astype(np.float32),
    }


def shipped_ids(matrix: xgb.DMatrix) -> Any:
    """The ids that `dask_groups` put in this worker's matrix, or None."""
    high, low = map(matrix.get_float_info, ("label_lower_bound", "label_upper_bound"))
    if not len(low) or low[0] >= 0:
        return None
    return (-1 - high.astype(np.int64)) * _HALF + (-1 - low.astype(np.int64))


def across_workers(evaluate: Evaluator, targets: Targets, y_score: Any) -> dict[str, float]:
    """The values over every worker's rows. Each worker gets the same values, or the same error."""
    mine: Any
    try:
        if evaluate.needs_groups and targets.group_id is None and len(targets.y_true):
            # Not even qid will do: each worker numbers its own queries from 0.
            raise InputError(
                "a grouped metric needs a group_id that holds across workers; use xgboost.dask."
                "train with DaskDMatrix(..., **aucplug_xgboost.dask_groups(ids)) for each "
                "evaluation set, or score the predictions with aucplug_dask or aucplug_spark"
            )
        mine = evaluate.share(targets, y_score)
    except Exception as error:  # raising now would leave the other workers waiting
        mine = error
    shares = [collective.broadcast(mine, rank) for rank in range(collective.get_world_size())]
    for share in shares:
        if isinstance(share, Exception):
            raise share
    return evaluate.merged(shares)
