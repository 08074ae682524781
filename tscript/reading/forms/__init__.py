"""The names of the `T` and `I` namespaces. Importing a module here adds its forms to `specials.FORMS`."""

from tscript.reading.forms import (
    accesses,
    attributes,
    blocks,
    buffers,
    definitions,
    libraries,
    loops,
    operators,
    statements,
    types,
)

__all__ = [
    "accesses",
    "attributes",
    "blocks",
    "buffers",
    "definitions",
    "libraries",
    "loops",
    "operators",
    "statements",
    "types",
]
