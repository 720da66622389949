"""Where pickles of earlier releases look for what has since moved."""

import sys
from types import ModuleType

from aucplug.inputs.string_ids import Dictionary
from aucplug.state.storage import unpickle
from aucplug.views.score_table import ScoreTable

_FORMER_PLACES: dict[str, dict[str, object]] = {
    "aucplug.inputs.words": {"Words": Dictionary},
    "aucplug.storage": {"_rebuild": unpickle},
    "aucplug.metrics.score_table": {"ScoreTable": ScoreTable},
}

for _name, _members in _FORMER_PLACES.items():
    vars(sys.modules.setdefault(_name, ModuleType(_name))).update(_members)
