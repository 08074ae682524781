"""A Relax function to tensor functions. `lowering.py` runs the stages, which each map a list of `steps.py` to another."""
