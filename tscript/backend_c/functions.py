"""Each function of a module as C sees it: its name, its parameters and its prototype."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tscript import ops
from tscript.analysis.calls import recursive_in
from tscript.analysis.effects import Effects, is_container
from tscript.analysis.signatures import Size, sizes_of
from tscript.backend_c.externs.checks import without_const_arguments
from tscript.backend_c.externs.prototypes import Prototypes
from tscript.backend_c.names import Names
from tscript.backend_c.symbols import Symbols
from tscript.backend_c.types import check_buildable, declaration, pointer_to
from tscript.backend_c.unit import Unit
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import VOID
from tscript.nodes import Call, FuncCall, PrimFunc, Var
from tscript.nodes.traversal import walk


@dataclass(frozen=True)
class CFunction:
    func: PrimFunc
    name: str
    exported_name: str | None  # of its entry for C hosts
    is_shared: bool  # with the other files of its library
    variables: tuple[Var, ...]  # a pointer or a value for each parameter, then the sizes
    sizes: tuple[Size, ...]
    read_only: frozenset[Var]
    is_recursive: bool

    def _c_type(self, var: Var, unit: Unit) -> str:
        c_type = unit.c_type(var.dtype)
        return f"const {c_type}" if var in self.read_only else c_type

    def prototype(self, unit: Unit, names: Names, c_name: str | None = None) -> tuple[str, list[str]]:
        """The prototype, and the names that it gives to `variables`."""
        params, chosen = self.parameters(unit, names)
        return f"int {c_name or self.name}({params})", chosen

    def parameters(self, unit: Unit, names: Names) -> tuple[str, list[str]]:
        chosen = [names.fresh(var.name) for var in self.variables]
        params = [declaration(self._c_type(var, unit), name) for var, name in zip(self.variables, chosen, strict=True)]
        if self.func.result is not VOID:
            params.append(declaration(pointer_to(unit.c_type(self.func.result)), "result"))
        return ", ".join([*params, "tscript_error *error"]), chosen


def c_functions_of(
    functions: Mapping[str, PrimFunc], symbols: Symbols, names: Names, prototypes: Prototypes
) -> dict[str, CFunction]:
    """The C functions by their names in the module. Those that lowering made get their C names here."""
    names.reserve([*symbols.exported.values(), *symbols.bodies.values()])
    public = [name for name, func in functions.items() if func.symbol and not func.is_packed]
    recursive = recursive_in({name: _callees(func, public) for name, func in functions.items()})
    effects = Effects(without_const_arguments(functions, prototypes))
    c_functions = {}
    for name, func in functions.items():
        try:
            variables, arrays = _variables(func)
        except ScriptError as error:
            raise error.at(func.span) from None
        sizes = sizes_of(func)
        c_functions[name] = CFunction(
            func,
            name=symbols.bodies.get(name) or names.fresh(f"{symbols.prefix}_{name}"),
            exported_name=symbols.exported.get(name),
            is_shared=name in symbols.shared,
            variables=(*variables, *[size.var for size in sizes]),
            sizes=sizes,
            read_only=frozenset(arrays - effects.written[name]),
            is_recursive=name in recursive,
        )
    return c_functions


def _variables(func: PrimFunc) -> tuple[list[Var], set[Var]]:
    """One for each parameter, and those of them that point to numbers."""
    variables, arrays = [], set()
    for param in func.params:
        var = param.buffer.data if param.buffer else param.var
        assert isinstance(var, Var)
        check_buildable(param.buffer.dtype if param.buffer else var.dtype)
        variables.append(var)
        if param.buffer and param.buffer.dtype.is_number:
            arrays.add(var)
    return variables, arrays


def _callees(func: PrimFunc, public: Iterable[str]) -> set[str]:
    """A callback may call any public function in turn."""
    callees = set()
    for node in walk(func.body):
        if type(node) is FuncCall:
            callees.add(node.callee)
        elif type(node) is Call and node.op is ops.CALL_PACKED and not is_container(node):
            callees.update(public)
    return callees
