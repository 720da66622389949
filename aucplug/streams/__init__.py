"""Metrics over endless streams."""

__all__: list[str] = []
