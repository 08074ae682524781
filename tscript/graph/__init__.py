"""A Relax function to tensor functions. `lowering.py` runs the stages, each on the list of steps of `steps.py`."""
