"""Any aucplug metric as a scikit-learn scorer."""

from aucplug import needs_extra
from aucplug.boosting import publish

with needs_extra("sklearn"):
    from aucplug_sklearn.scoring import scorer

__all__ = ["scorer"]
publish(globals())
