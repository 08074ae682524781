"""Variables from outside a loop that its iterations only accumulate into, so that each lane can have its own copy."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tscript import ops
from tscript.core.dtypes import SCALARS
from tscript.nodes import Assign, Body, Call, Expr, For, Let, Local, Shuffle, Stmt, Var, build
from tscript.nodes.traversal import statements, walk
from tscript.ops.records import Op
from tscript.transforms.widen.selections import selections

_REGROUPED = (ops.ADD, ops.MUL, ops.MIN, ops.MAX, ops.BIT_AND, ops.BIT_OR, ops.BIT_XOR)


def carried_variables(loop: For) -> list[Var]:
    """The variables that the loop assigns and does not declare."""
    inside = list(statements(loop.body))
    declared = {stmt.var for stmt in inside if isinstance(stmt, Local)}
    return list({stmt.var: None for stmt in inside if isinstance(stmt, Assign) and stmt.var not in declared})


def is_regroupable(var: Var, loop: For) -> bool:
    """Whether lanes may each have a copy of a variable that the loop carries."""
    chosen = (each for selection in selections(loop.body, carried_variables(loop)) for each in selection.variables)
    return accumulation(var, loop.body) is not None or var in chosen


def accumulation(var: Var, body: Body) -> Op | None:
    """The operator by which every assignment adds to the variable, if nothing else reads it."""
    updates = [stmt for stmt in statements(body) if isinstance(stmt, Assign) and stmt.var is var]
    found = {_combining(update.value, var) for update in updates}
    is_private = sum(node is var for node in walk(body)) == 2 * len(updates)
    return found.pop() if len(found) == 1 and is_private and var.dtype.element in SCALARS else None


def _combining(value: Expr, var: Var) -> Op | None:
    """The operator of a chain such as `a + var - b`, in which `var` is one of the terms."""
    op = (ops.ADD if value.op is ops.SUB else value.op) if isinstance(value, Call) else None
    is_coarse = var.dtype.kind == "bool" or (var.dtype.kind == "float" and var.dtype.bits < 32)
    if is_coarse and op in (ops.ADD, ops.MUL):  # another order would change more than the last bits
        return None
    terms = [value]
    while op in _REGROUPED and terms:
        term = terms.pop()
        if term is var:
            return op
        if isinstance(term, Call):
            terms += term.args if term.op is op else term.args[:1] if term.op is ops.SUB and op is ops.ADD else ()
    return None


def neutral(op: Op, var: Var) -> Expr:
    """The value that each lane's copy of an accumulator starts with."""
    if op in (ops.ADD, ops.BIT_XOR):
        return build.const(-0.0 if var.dtype.kind == "float" else 0, var.dtype)
    return build.const(1, var.dtype) if op is ops.MUL else var


def folded(var: Var, op: Op, vectors: Sequence[Expr]) -> Iterator[Stmt]:
    """Fold the vectors into one, that into halves until one lane is left, and that into the variable."""
    pending = list(vectors)
    while len(pending) > 1:
        pending = [*pending[2:], build.call(op, *pending[:2])]
    value = pending[0]
    while (lanes := value.dtype.lanes) > 1:
        yield Let(value, whole := Var("lanes", value.dtype))
        halves = (Shuffle((whole,), tuple(range(start, start + lanes // 2))) for start in (0, lanes // 2))
        value = build.call(op, *halves)
    yield Assign(build.call(op, var, value), var)
