"""Lowered IR to C, and C to a library.

`emitter.py` is the way in. It gives each function a `Writer`, which `statements.py` and `expressions.py` fill; they
call on `operators.py`, `builtins.py` and `memory.py` with operands that are already `Code`. What the functions share
goes into one `Unit`, and `exports.py` adds the entries. `linking.py` then compiles the text, through the cache.
"""
