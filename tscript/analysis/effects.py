"""What a function does that its caller can see."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from tscript import ops
from tscript.nodes import Assign, Call, Expr, FuncCall, Let, Load, Local, MatchBuffer, Node, PrimFunc, Store, Var
from tscript.nodes.traversal import walk
from tscript.ops.records import Effect

Functions = Mapping[str, PrimFunc]
# These write only what the function itself owns.
_BOOKKEEPING = (ops.NEW_TENSOR, ops.RETAIN, ops.RELEASE, ops.RELEASE_ON_EXIT, ops.TEMPORARY)


def reachable(func: PrimFunc, functions: Functions) -> list[PrimFunc]:
    """The function and all that it calls, callers first."""
    found, names = [func], {func.name}
    for caller in found:
        for node in walk(caller.body):
            if isinstance(node, FuncCall) and node.callee in functions and node.callee not in names:
                names.add(node.callee)
                found.append(functions[node.callee])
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
    return isinstance(node, Call) and node.op.effect is Effect.WRITES and node.op not in _BOOKKEEPING


def _written_here(func: PrimFunc, written_params: Mapping[str, set[int]]) -> set[Var]:
    written: set[Var] = set()
    origins: dict[Var, list[Var]] = {}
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
        fresh = set(origins.pop(pending.pop(), ())) - written
        written |= fresh
        pending += fresh
    return written


def _written_parameters(func: PrimFunc, written: set[Var]) -> set[int]:
    return {n for n, p in enumerate(func.params) if p.var in written or (p.buffer and p.buffer.data in written)}


def written_memory(func: PrimFunc, functions: Functions) -> set[Var]:
    """The pointers through which the function may write. Code that it cannot see may write whatever it is given."""
    group = reachable(func, functions)[::-1]
    params: dict[str, set[int]] = {each.name: set() for each in group}
    while True:
        before = dict(params)
        for each in group:
            written = _written_here(each, params)
            params[each.name] = _written_parameters(each, written)
        if params == before or (len(group) == 1 and not any(isinstance(node, FuncCall) for node in walk(func.body))):
            return written | {
                p.buffer.data
                for n, p in enumerate(func.params)
                if p.buffer and n in params[func.name] and isinstance(p.buffer.data, Var)
            }


def is_pure(func: PrimFunc, functions: Functions) -> bool:
    """Whether it writes nothing that its caller can see, and calls nothing impure or unknown."""
    nodes = [node for each in reachable(func, functions) for node in walk(each.body)]
    if any(
        _is_unknown(node) or (isinstance(node, FuncCall) and node.callee not in {*functions, func.name})
        for node in nodes
    ):
        return False
    return not _written_parameters(func, written_memory(func, functions))
