"""Lowered IR to C, and C to a library."""
