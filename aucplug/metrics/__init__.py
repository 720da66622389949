"""One file for each metric, on the bases in `base`, `grouped` and `summed`."""
