"""What a plugin needs for a host that trains a model and calls a metric on the way.

>>> from aucplug import AUC, GAUC
>>> evaluate = Evaluator([AUC(), GAUC()], "pass group_id")
>>> evaluate(Targets([1, 0, 1, 0], query_sizes=[2, 2]), [0.9, 0.7, 0.6, 0.4])
{'auc_exact': 0.75, 'auc_grouped': 1.0}
"""

from aucplug.boosting.evaluator import (
    Evaluator,
    Metrics,
    Targets,
    checked_ids,
    named_sets,
    naming_set,
)
from aucplug.boosting.hosts import PerObject, publish, running
from aucplug.boosting.predictions import Predictions, Scale
from aucplug.boosting.stopping import Best, EarlyStopping, StoppingRule, require_direction

__all__ = [
    "Best",
    "EarlyStopping",
    "Evaluator",
    "Metrics",
    "PerObject",
    "Predictions",
    "Scale",
    "StoppingRule",
    "Targets",
    "checked_ids",
    "named_sets",
    "naming_set",
    "publish",
    "require_direction",
    "running",
]
publish(globals())
