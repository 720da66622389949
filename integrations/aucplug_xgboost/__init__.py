"""aucplug's metrics in XGBoost: `train`, `cv`, the scikit-learn estimators and Dask."""

from aucplug import needs_extra
from aucplug.boosting import publish

with needs_extra("xgboost"):
    import xgboost  # noqa: F401

from aucplug_xgboost.callbacks import early_stopping, evaluation, fit
from aucplug_xgboost.functions import custom_metric, eval_metric
from aucplug_xgboost.matrices import with_groups
from aucplug_xgboost.workers import dask_groups

__all__ = [
    "custom_metric",
    "dask_groups",
    "early_stopping",
    "eval_metric",
    "evaluation",
    "fit",
    "with_groups",
]
publish(globals())
