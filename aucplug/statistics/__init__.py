"""Intervals and comparisons."""

__all__: list[str] = []
