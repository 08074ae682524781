"""A module whose functions the interpreter runs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from tscript.analysis.effects import reachable
from tscript.analysis.signatures import signature_of
from tscript.interpreter.machine import Machine, Translations
from tscript.nodes import PrimFunc
from tscript.runtime.calling import Function, wrap
from tscript.runtime.library import no_such_function


class InterpretedModule(Mapping[str, Function]):
    """Interpreted functions, by name: `module["name"](*args)`."""

    def __init__(self, functions: Mapping[str, PrimFunc]) -> None:
        self._code = code = Translations(functions)
        # A faulty script is refused now, as it is by a build.
        for entry in code.entries.values():
            for func in reachable(entry, functions):
                code[func.name]
        plain = {func.symbol: func for func in functions.values() if not func.is_packed}
        self._functions = {name: self._function(name, entry, plain.get(name)) for name, entry in code.entries.items()}

    def _function(self, name: str, entry: PrimFunc, plain: PrimFunc | None) -> Function:
        def call(*args: Any) -> Any:
            return Machine(self._code).call(entry, args)

        return wrap(name, signature_of(plain, self._code.functions) if plain else None, call)

    def __getitem__(self, name: str) -> Function:
        if name not in self._functions:
            raise no_such_function(name, self)
        return self._functions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def __repr__(self) -> str:
        return f"<interpreted tscript module of {', '.join(self)}>"
