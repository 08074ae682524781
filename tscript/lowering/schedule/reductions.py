"""Regroups a loop that only accumulates into variables, so that it runs in the lanes of several vectors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tscript import ops
from tscript.analysis.accesses import Accesses
from tscript.analysis.nests import assigned_outside, lane_bits
from tscript.core.dtypes import INT64, SCALARS
from tscript.lowering.schedule.eligibility import LoopContext
from tscript.nodes import (
    AllocBuffer,
    Assign,
    Body,
    Buffer,
    Call,
    Expr,
    For,
    If,
    IntImm,
    Let,
    LoopKind,
    Node,
    Shuffle,
    Stmt,
    Store,
    Var,
    build,
)
from tscript.nodes.traversal import rewrite, statements, walk
from tscript.ops.records import Op
from tscript.transforms.loops import constant_count, counted
from tscript.transforms.substitute import refresh

_VECTORS = 4  # independent accumulators, enough to hide the latency of an addition
_REGROUPED = (ops.ADD, ops.MUL, ops.MIN, ops.MAX, ops.BIT_AND, ops.BIT_OR, ops.BIT_XOR)


def regrouped(loop: For, nests: LoopContext) -> Body | None:
    variables = assigned_outside(loop, Accesses([loop]))
    operators = {var: op for var in variables if (op := accumulation(var, loop.body))}
    if not variables or len(operators) < len(variables) or not nests.facts.exact(loop.stop).is_stable:
        return None
    if nests.options.exact and any(var.dtype.kind == "float" for var in variables):
        return None
    lanes = max(2, nests.options.vector_bits // lane_bits(loop.body, nests.facts))
    count = constant_count(loop)
    while count is not None and lanes > max(count, 4):
        lanes //= 2
    if count is not None and count < lanes:
        return None
    vectors = _VECTORS if len(variables) <= 2 else _VECTORS // 2
    while count is not None and vectors * lanes > count:
        vectors //= 2
    nests.say(loop, f"accumulated `{variables[0].name}` in {vectors} vector{'s' * (vectors > 1)} of {lanes} lanes")
    total = Var("count", INT64)
    whole_vectors = If(total >= lanes, tuple(_in_lanes(loop, total, operators, lanes, vectors)))
    rest = counted(loop.var.name, total % lanes, lambda k: refresh(loop.body, {loop.var: total // lanes * lanes + k}))
    return nests.made([Let(build.apply(ops.MAX, loop.stop, 0), total), whole_vectors, rest])


def accumulation(var: Var, body: Body) -> Op | None:
    """The operator by which every assignment adds to the variable, if nothing else reads it."""
    updates = [stmt for stmt in statements(body) if isinstance(stmt, Assign) and stmt.var is var]
    found = {_combining(update.value, var) for update in updates}
    is_private = sum(node is var for node in walk(body)) == 2 * len(updates)
    element = var.dtype.element
    is_wide = element in SCALARS and (element.is_integer or element.bits >= 32)
    return found.pop() if len(found) == 1 and is_private and is_wide else None


def _combining(value: Expr, var: Var) -> Op | None:
    """The operator of a chain such as `a + var - b`, in which `var` is one of the terms."""
    op = (ops.ADD if value.op is ops.SUB else value.op) if isinstance(value, Call) else None
    terms = [value]
    while op in _REGROUPED and terms:
        term = terms.pop()
        if term is var:
            return op
        if isinstance(term, Call):
            terms += term.args if term.op is op else term.args[:1] if term.op is ops.SUB and op is ops.ADD else ()
    return None


def _neutral(op: Op, var: Var) -> Expr:
    if op in (ops.ADD, ops.BIT_XOR):
        return build.const(-0.0 if var.dtype.kind == "float" else 0, var.dtype)
    return build.const(1, var.dtype) if op is ops.MUL else var


def _in_lanes(loop: For, total: Var, operators: dict[Var, Op], lanes: int, vectors: int) -> Iterable[Stmt]:
    partial = {var: build.new_buffer(f"{var.name}_lanes", (vectors, lanes), var.dtype) for var in operators}

    def vector(buffer: Buffer, number: int) -> tuple[Expr, Expr]:
        return IntImm(number, INT64), build.ramp(IntImm(0, INT64), IntImm(1), lanes)

    def step(number: Expr, first: Expr) -> For:
        def lane(offset: Var) -> Body:
            def rule(node: Node) -> Node | None:
                if isinstance(node, Assign) and node.var in partial:
                    value = rewrite(node.value, {node.var: partial[node.var][number, offset]}.get)
                    return Store(value, partial[node.var], (number, offset), span=node.span)
                return None

            return refresh(rewrite(loop.body, rule), {loop.var: first + offset})

        return counted(loop.var.name, lanes, lane, LoopKind.VECTORIZED)

    for var, buffer in partial.items():
        yield AllocBuffer(buffer)
        neutral = _neutral(operators[var], var)
        yield from (
            Store(build.broadcast(neutral, var.dtype.with_lanes(lanes)), buffer, vector(buffer, n))
            for n in range(vectors)
        )
    width = vectors * lanes
    yield counted(
        loop.var.name, total // width, lambda k: [step(IntImm(n, INT64), k * width + n * lanes) for n in range(vectors)]
    )
    yield counted(
        loop.var.name, total % width // lanes, lambda k: [step(IntImm(0, INT64), total // width * width + k * lanes)]
    )
    for var, buffer in partial.items():
        yield from _gathered(var, operators[var], [buffer[vector(buffer, n)] for n in range(vectors)])


def _gathered(var: Var, op: Op, vectors: Sequence[Expr]) -> Iterable[Stmt]:
    """Fold the vectors into one, that into halves until one lane is left, and that into the variable."""
    while len(vectors) > 1:
        vectors = [build.call(op, *pair) for pair in zip(vectors[::2], vectors[1::2], strict=True)]
    value = vectors[0]
    while (lanes := value.dtype.lanes) > 1:
        yield Let(value, whole := Var("lanes", value.dtype))
        value = build.call(
            op, *(Shuffle((whole,), tuple(range(start, start + lanes // 2))) for start in (0, lanes // 2))
        )
    yield Assign(build.call(op, var, value), var)
