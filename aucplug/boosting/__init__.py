"""What a plugin needs for a host that trains a model and calls a metric on the way."""

from aucplug.boosting.evaluator import Evaluator, Targets, checked_ids, named_sets, naming_set
from aucplug.boosting.hosts import PerObject, running
from aucplug.boosting.stopping import Best, EarlyStopping, StoppingRule

__all__ = [
    "Best",
    "EarlyStopping",
    "Evaluator",
    "PerObject",
    "StoppingRule",
    "Targets",
    "checked_ids",
    "named_sets",
    "naming_set",
    "running",
]
