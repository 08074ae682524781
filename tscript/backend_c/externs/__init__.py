"""Calls from a script into C: reading the user's headers, checking the calls against them, and writing the calls."""
