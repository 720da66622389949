"""Any aucplug metric as a scikit-learn scorer."""

from aucplug import needs_extra

with needs_extra("sklearn"):
    from aucplug_sklearn.scoring import Scorer, scorer

__all__ = ["Scorer", "scorer"]
