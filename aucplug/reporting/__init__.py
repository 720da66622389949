"""The report: a verdict, its plots and tables, and checks, on one page."""

from aucplug.reporting.document import Report, report

__all__ = ["Report", "report"]
