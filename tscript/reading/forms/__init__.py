"""The names of the `T` and `I` namespaces. Importing a module here adds its forms to `values.FORMS`."""

from tscript.reading.forms import accesses, blocks, buffers, definitions, loops, operators, statements, types

__all__ = ["accesses", "blocks", "buffers", "definitions", "loops", "operators", "statements", "types"]
