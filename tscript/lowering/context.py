"""What a pass is given beside its function."""

from __future__ import annotations

from tscript.nodes import IRModule
from tscript.options import Options


class Context:
    def __init__(self, module: IRModule, options: Options) -> None:
        self.options = options
        self.functions = module.prim_funcs  # as they were before this pass
        self._taken = set(module.names)

    def fresh_name(self, hint: str) -> str:
        """A name for a new function of the module."""
        name, number = hint, 0
        while name in self._taken:
            number += 1
            name = f"{hint}_{number}"
        self._taken.add(name)
        return name
