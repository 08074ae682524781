"""A module whose functions the interpreter runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from tscript.analysis.calls import callees_first, callees_of
from tscript.analysis.effects import Effects
from tscript.analysis.signatures import signature_of
from tscript.interpreter.machine import Machine, Translations
from tscript.nodes import PrimFunc
from tscript.runtime.functions import Functions


class InterpretedModule(Functions):
    """Interpreted functions, by name: `module["name"](*args)`."""

    def __init__(self, functions: Mapping[str, PrimFunc]) -> None:
        self._code = code = Translations(functions)
        # A faulty script is refused now, as it is by a build.
        graph = {name: callees_of(func) for name, func in functions.items()}
        for name in callees_first(graph, [entry.name for entry in code.entries.values()]):
            code[name]
        effects = Effects(functions)
        plain = {func.symbol: func for func in functions.values() if not func.is_packed}
        super().__init__({name: signature_of(plain[name], effects) if name in plain else None for name in code.entries})

    def _packed(self, name: str) -> Callable[..., Any]:
        return lambda *args: Machine(self._code).call(self._code.entries[name], args)

    def __repr__(self) -> str:
        return f"<interpreted tscript module of {', '.join(self)}>"
