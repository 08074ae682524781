"""Schedules: rewrites of loops that are each proved to keep a function's results."""
