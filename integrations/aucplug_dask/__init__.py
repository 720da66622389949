"""Any aucplug metric on Dask DataFrames and arrays."""

from aucplug import needs_extra

with needs_extra("dask"):
    from aucplug_dask.frames import aggregate, evaluate

__all__ = ["aggregate", "evaluate"]
