"""The metrics: one file each, on the bases in `base` and `grouped`."""

__all__: list[str] = []
