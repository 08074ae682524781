"""The language server. `server.py` speaks the protocol, and is the only module that needs pygls.

A `Document` is one version of a file's text. `hover.py`, `completion.py`, `navigation.py` and `ranges.py` answer
questions about it, and `lowering.py` is the process that lowers it in the background.
"""
