"""Metrics over endless streams."""
