"""The report: one HTML page about a log."""
