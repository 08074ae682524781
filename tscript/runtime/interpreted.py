"""A module whose functions the interpreter runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from tscript.analysis.effects import reachable
from tscript.analysis.signatures import signature_of
from tscript.interpreter.machine import Machine, Translations
from tscript.nodes import PrimFunc
from tscript.runtime.functions import Functions


class InterpretedModule(Functions):
    """Interpreted functions, by name: `module["name"](*args)`."""

    def __init__(self, functions: Mapping[str, PrimFunc]) -> None:
        self._code = code = Translations(functions)
        # A faulty script is refused now, as it is by a build.
        for entry in code.entries.values():
            for func in reachable(entry, functions):
                code[func.name]
        plain = {func.symbol: func for func in functions.values() if not func.is_packed}
        super().__init__(
            {name: signature_of(plain[name], functions) if name in plain else None for name in code.entries}
        )

    def _packed(self, name: str) -> Callable[..., Any]:
        return lambda *args: Machine(self._code).call(self._code.entries[name], args)

    def __repr__(self) -> str:
        return f"<interpreted tscript module of {', '.join(self)}>"
