"""aucplug's metrics in LightGBM: `train`, `cv` and the scikit-learn estimators."""

from aucplug import needs_extra
from aucplug.boosting import publish

with needs_extra("lightgbm"):
    import lightgbm  # noqa: F401

from aucplug_lightgbm.callbacks import early_stopping, evaluation
from aucplug_lightgbm.datasets import with_groups
from aucplug_lightgbm.functions import eval_metric, feval

__all__ = ["early_stopping", "eval_metric", "evaluation", "feval", "with_groups"]
publish(globals())
