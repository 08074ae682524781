"""Passes from IR to IR, one to a file. `pipeline.py` lists them in order."""
