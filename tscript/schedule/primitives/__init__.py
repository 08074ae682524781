"""A file for each primitive: what it needs, the check, and the rewrite. `schedule.py` makes them methods."""
