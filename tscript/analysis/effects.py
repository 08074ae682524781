"""What a function does that its caller can see."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from tscript import ops
from tscript.analysis.calls import callees_first, callees_of, callers_in
from tscript.nodes import (
    Assign,
    Call,
    Expr,
    FuncCall,
    Let,
    Load,
    Local,
    MatchBuffer,
    Node,
    PrimFunc,
    Store,
    StringImm,
    Var,
)
from tscript.nodes.traversal import walk
from tscript.ops.records import Effect

Functions = Mapping[str, PrimFunc]
MAKE_TUPLE, MAKE_SHAPE = "ffi.Array", "ffi.Shape"  # in the FFI's registry
# These write only what the function itself owns.
_BOOKKEEPING = (ops.NEW_TENSOR, ops.RETAIN, ops.RELEASE, ops.RELEASE_ON_EXIT, ops.TEMPORARY)


def reachable(func: PrimFunc, functions: Functions) -> list[PrimFunc]:
    """The function and all that it calls, callers first."""
    found, names = [func], {func.name}
    for caller in found:
        for name in callees_of(caller):
            if name in functions and name not in names:
                names.add(name)
                found.append(functions[name])
    return found


def _pointers(value: Node) -> Iterator[Var]:
    """The variables from which a value may have got an address."""

    def passes_address(node: Node) -> bool:
        return not isinstance(node, Expr) or not node.dtype.is_number or getattr(node, "op", None) is ops.REINTERPRET

    for node in walk(value, passes_address):
        if isinstance(node, Var) and not node.dtype.is_number:
            yield node
        elif isinstance(node, Call) and node.op is ops.ADDRESS_OF and isinstance(node.args[0], Load):
            yield from (var for var in walk(node.args[0].buffer.data) if isinstance(var, Var))


def _is_unknown(node: Node) -> bool:
    writes = isinstance(node, Call) and node.op.effect is Effect.WRITES and node.op not in _BOOKKEEPING
    return writes and not is_container(node)


def is_container(node: Node) -> bool:
    """Whether it is a call that only makes one of the FFI's tuples."""
    callee = node.args[0] if isinstance(node, Call) and node.op is ops.CALL_PACKED else None
    return isinstance(callee, StringImm) and callee.value in (MAKE_TUPLE, MAKE_SHAPE)


def _written_here(func: PrimFunc, written_params: Mapping[str, set[int]]) -> set[Expr]:
    written: set[Expr] = set()
    origins: dict[Expr, list[Var]] = {}
    for node in walk(func.body):
        if isinstance(node, Store):
            written.update(_pointers(node.buffer.data))
        elif isinstance(node, Let | Local | Assign) and node.value is not None and not node.var.dtype.is_number:
            origins.setdefault(node.var, []).extend(_pointers(node.value))
        elif isinstance(node, MatchBuffer) and isinstance(node.buffer.data, Var):
            origins[node.buffer.data] = list(_pointers(node.source.buffer.data))
        elif isinstance(node, FuncCall):
            changed = written_params.get(node.callee, range(len(node.args)))
            written.update(var for position in changed for var in _pointers(node.args[position]))
        elif isinstance(node, Call) and _is_unknown(node):
            written.update(var for arg in node.args for var in _pointers(arg))
    pending = list(written)
    while pending:
        fresh = set[Expr](origins.pop(pending.pop(), ())) - written
        written |= fresh
        pending += fresh
    return written


def _written_parameters(func: PrimFunc, written: set[Expr]) -> set[int]:
    return {n for n, p in enumerate(func.params) if p.var in written or (p.buffer and p.buffer.data in written)}


class Effects:
    """Those of all the functions of a module. Code that it cannot see may write whatever it is given."""

    def __init__(self, functions: Functions) -> None:
        graph = {name: callees_of(func) for name, func in functions.items()}
        callers = callers_in(graph)
        self.written: dict[str, set[Expr]] = {}  # the pointers through which each function may write
        self._params: dict[str, set[int]] = {name: set() for name in functions}
        pending = dict.fromkeys(reversed(callees_first(graph, graph)))
        while pending:
            func = functions[name := pending.popitem()[0]]
            written = self.written[name] = _written_here(func, self._params)
            written |= {p.buffer.data for p in func.params if p.buffer and p.var in written}
            if (params := _written_parameters(func, written)) != self._params[name]:
                self._params[name] = params
                pending.update(dict.fromkeys(callers[name]))
        unknown = [
            name for name in callers if name not in functions or any(map(_is_unknown, walk(functions[name].body)))
        ]
        self._calls_unknown = set(callees_first(callers, unknown))

    def is_pure(self, name: str) -> bool:
        """Whether the function writes nothing that its caller can see, and calls nothing impure or unknown."""
        return name not in self._calls_unknown and not self._params[name]

    def written_arguments(self, name: str) -> set[int] | None:
        """The positions of the buffers that a function may write. None if it may do more than use them and fail."""
        return None if name in self._calls_unknown else self._params.get(name)
