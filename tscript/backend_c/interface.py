"""A function as C sees it: its name, its parameters and its prototype."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from tscript.analysis.effects import written_memory
from tscript.analysis.signatures import Size, sizes_of
from tscript.backend_c.code import Names
from tscript.backend_c.types import check_buildable, declaration, pointer_to
from tscript.backend_c.unit import Unit
from tscript.diagnostics import ScriptError
from tscript.dtypes import VOID
from tscript.nodes import FuncCall, PrimFunc, Var
from tscript.nodes.traversal import walk


@dataclass(frozen=True)
class Interface:
    func: PrimFunc
    name: str
    variables: tuple[Var, ...]  # a pointer or a value for each parameter, then the sizes
    sizes: tuple[Size, ...]
    read_only: frozenset[Var]
    is_recursive: bool

    @property
    def is_exported(self) -> bool:
        return self.func.symbol is not None and not self.func.is_packed

    def c_type(self, var: Var, unit: Unit) -> str:
        return "const " * (var in self.read_only) + unit.c_type(var.dtype)

    def prototype(self, unit: Unit, names: Names) -> tuple[str, list[str]]:
        """The prototype, and the names that it gives to `variables`."""
        chosen = [names.fresh(var.name) for var in self.variables]
        params = [declaration(self.c_type(var, unit), name) for var, name in zip(self.variables, chosen, strict=True)]
        if self.func.result is not VOID:
            params.append(declaration(pointer_to(unit.c_type(self.func.result)), "result"))
        return f"int {self.name}({', '.join([*params, 'tscript_error *error'])})", chosen


def interfaces_of(functions: Mapping[str, PrimFunc], prefix: str, names: Names) -> dict[str, Interface]:
    callees = {
        name: {node.callee for node in walk(func.body) if type(node) is FuncCall} for name, func in functions.items()
    }
    interfaces = {}
    # Public functions choose their names first.
    for name, func in sorted(functions.items(), key=lambda item: item[1].symbol is None or item[1].is_packed):
        c_name = names.fresh(f"{prefix}_{func.name if func.is_packed or func.symbol is None else func.symbol}")
        try:
            interfaces[name] = _interface(func, c_name, functions, _reaches_itself(name, callees))
        except ScriptError as error:
            raise error.at(func.span) from None
    return interfaces


def _interface(func: PrimFunc, name: str, functions: Mapping[str, PrimFunc], is_recursive: bool) -> Interface:
    variables, arrays = [], set()
    for param in func.params:
        var = param.buffer.data if param.buffer else param.var
        assert isinstance(var, Var)
        check_buildable(param.buffer.dtype if param.buffer else var.dtype)
        variables.append(var)
        if param.buffer and param.buffer.dtype.is_number:
            arrays.add(var)
    sizes = sizes_of(func)
    read_only = frozenset(arrays - written_memory(func, functions) if arrays else ())
    return Interface(func, name, (*variables, *[size.var for size in sizes]), sizes, read_only, is_recursive)


def _reaches_itself(name: str, callees: Mapping[str, set[str]]) -> bool:
    reached, frontier = set[str](), callees[name]
    while frontier:
        reached |= frontier
        frontier = {callee for caller in frontier for callee in callees.get(caller, ())} - reached
    return name in reached
