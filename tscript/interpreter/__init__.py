"""The reference meaning of IR at any stage. It shares the operator table with the back end, and none of the lowering.

A function is translated once into blocks of small steps over numbered registers (code.py), which machine.py runs.
A number is Python's own, a vector is a tuple, and an address is a `Pointer` that knows its memory.
"""
