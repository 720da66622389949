"""Any ungrouped aucplug metric as CatBoost's `eval_metric`."""

from aucplug import needs_extra
from aucplug.boosting import publish

with needs_extra("catboost"):
    import catboost  # noqa: F401

from aucplug_catboost.metric import eval_metric

__all__ = ["eval_metric"]
publish(globals())
