"""The report: a verdict, its plots and tables, and checks, on one page."""
