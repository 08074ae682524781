"""A planner reads loops and calls primitives. It builds no statement, so it can be slow but never wrong."""
