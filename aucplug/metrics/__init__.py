"""The metrics: one file each, on the bases in `base` and `grouped`."""
