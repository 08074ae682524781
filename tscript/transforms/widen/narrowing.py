"""Computes in 16 bits what a loop over bytes computes in wider integers, so that a vector has twice the lanes.

The low bits of a sum or a product depend only on the low bits of its operands. A shift to the right, a division or a
comparison needs whole values, whose ranges must then fit.
"""

from __future__ import annotations

from math import prod

from tscript import ops
from tscript.analysis.accesses import Accesses
from tscript.arith.analyzer import COMPARISONS, Analyzer
from tscript.arith.polynomials import Interval, contains
from tscript.core.dtypes import INT16, UINT16, DType
from tscript.core.trampoline import Task, each, run
from tscript.nodes import Assign, Body, Call, Expr, For, If, Let, Load, Local, Node, Stmt, Store, Var, build
from tscript.nodes.folding import value_of
from tscript.nodes.traversal import rewrite, statements, walk, with_bodies
from tscript.transforms.loops import is_counted
from tscript.transforms.widen.accumulations import carried_variables
from tscript.transforms.widen.variance import Variance

TRUNCATING = (ops.ADD, ops.SUB, ops.MUL, ops.BIT_AND, ops.BIT_OR, ops.BIT_XOR)
_BY_A_CONSTANT = (ops.SHIFT_LEFT, ops.SHIFT_RIGHT, ops.FLOORDIV, ops.FLOORMOD, ops.DIV, ops.MOD)


class _StaysWide(Exception):
    pass


def in_16_bits(loop: For, facts: Analyzer) -> For:
    """The loop as it is, unless all that varies with its data can be computed so."""
    inside = list(statements(loop.body))
    stored = [stmt.buffer.dtype for stmt in inside if isinstance(stmt, Store)]
    is_plain = all(isinstance(stmt, Let | Local | Assign | Store | If | For) for stmt in inside)
    if not (stored and is_plain and all(map(_is_narrow, stored))) or carried_variables(loop):
        return loop
    try:
        body = run(_Narrower(loop, facts).body(loop.body))
    except _StaysWide:
        return loop
    facts.bind_all(body)
    return loop.replace(body=body)


def _is_narrow(dtype: DType) -> bool:
    return dtype.kind != "float" and dtype.bits <= 16


class _Narrower:
    def __init__(self, loop: For, facts: Analyzer) -> None:
        self.loop, self.facts, self.variance = loop, facts, Variance(loop)
        self.low_bits: dict[Node, Var] = {}  # the variables that stand for wide ones
        self.clamped: dict[Node, Expr] = {}  # those wide ones, in a form whose range `facts` can tell

    def _has_data(self, expr: Expr) -> bool:
        """Whether it varies otherwise than as arithmetic on the counter does."""
        leaves = (node for node in walk(expr) if isinstance(node, Load | Var) and node is not self.loop.var)
        return any(map(self.variance.varies, leaves))

    def _range(self, expr: Expr) -> Interval:
        return self.facts.interval(rewrite(expr, self.clamped.get))

    def body(self, body: Body) -> Task[Body]:
        done: list[Stmt] = yield each(map(self._statement, body))
        return tuple(done)

    def _statement(self, stmt: Stmt) -> Task[Stmt]:
        if isinstance(stmt, For | If):
            if isinstance(stmt, For) and (self.variance.diverges(stmt) or not is_counted(stmt)):
                raise _StaysWide
            stmt = stmt.replace(condition=(yield self._same(stmt.condition))) if isinstance(stmt, If) else stmt
            return (yield from with_bodies(stmt, self.body))
        assert isinstance(stmt, Let | Local | Assign | Store)
        if stmt.value is None or (isinstance(stmt, Store) and self._has_data(stmt.indices[0])):
            raise _StaysWide
        if isinstance(stmt, Store) or _is_narrow(stmt.var.dtype) or not self.variance.varies(stmt.var):
            return stmt.replace(value=(yield self._same(stmt.value)))
        value = yield self._low(stmt.value)
        if not isinstance(stmt, Assign):
            least, most = self._range(stmt.value) if isinstance(stmt, Let) else self._range_of_local(stmt, stmt.value)
            low, high = (build.const(end, stmt.var.dtype) for end in (least, most))
            self.clamped[stmt.var] = build.call(ops.MIN, build.call(ops.MAX, Var("any", stmt.var.dtype), low), high)
            self.low_bits[stmt.var] = stmt.var.replace(dtype=INT16, is_size=False)
        return stmt.replace(value=value, var=self.low_bits[stmt.var])

    def _range_of_local(self, local: Local, first: Expr) -> Interval:
        """A local's range: that of the values assigned to it, plus what the loops may add to it."""
        var, given, drifts = local.var, [self._range(first)], [(0, 0)]
        for access in Accesses(self.loop.body).by_variable.get(var, ()):
            if not (access.writes and isinstance(access.stmt, Assign)):
                continue
            value = access.stmt.value
            is_extreme = isinstance(value, Call) and value.op in (ops.MIN, ops.MAX) and var in value.args
            added = self.facts.form(value) - self.facts.form(var)
            if isinstance(value, Call) and is_extreme:
                given += [self._range(arg) for arg in value.args if arg is not var]
            elif var not in added.variables:
                turns = prod(max(self.facts.interval(loop.stop)[1], 1) for loop in access.place.loops)
                drifts.append((min(added.interval()[0], 0) * turns, max(added.interval()[1], 0) * turns))
            else:
                given.append(self._range(value))
        (lows, highs), (falls, rises) = zip(*given, strict=True), zip(*drifts, strict=True)
        found = min(lows) + sum(falls), max(highs) + sum(rises)
        return found if contains(var.dtype.limits, found) else var.dtype.limits

    def _same(self, expr: Expr) -> Task[Expr]:
        """The same value, in the same type."""
        if not self._has_data(expr):
            return expr
        if not _is_narrow(expr.dtype) or (isinstance(expr, Load) and self._has_data(expr.indices[0])):
            raise _StaysWide
        if isinstance(expr, Load | Var):
            return expr
        if not isinstance(expr, Call) or not expr.op.is_elementwise:
            raise _StaysWide
        if expr.op is ops.CAST and expr.dtype.is_integer:
            return build.cast((yield self._low(expr.args[0])), expr.dtype)
        if expr.op in COMPARISONS and not _is_narrow(expr.args[0].dtype):
            return expr.replace(args=(yield from self._whole(expr.args, (INT16, UINT16))))
        return expr.replace(args=tuple((yield each(map(self._same, expr.args)))))

    def _whole(self, operands: tuple[Expr, ...], types: tuple[DType, ...]) -> Task[tuple[Expr, ...]]:
        """The operands' whole values, in the first of `types` that holds them all."""
        values = yield each(map(self._low, operands))
        ranges = list(map(self._range, operands))
        for dtype in types:
            if all(contains(dtype.limits, limits) for limits in ranges):
                return tuple(build.cast(value, dtype) for value in values)
        raise _StaysWide

    def _low(self, expr: Expr) -> Task[Expr]:
        """The low bits of the value, as an int16."""
        if expr.dtype.kind == "float":
            raise _StaysWide
        if _is_narrow(expr.dtype) or not self._has_data(expr):
            return build.cast((yield self._same(expr)), INT16)
        if expr in self.low_bits:
            return self.low_bits[expr]
        if not isinstance(expr, Call):
            raise _StaysWide
        op, args = expr.op, expr.args
        if op is ops.CAST:
            return (yield from self._low(args[0]))
        if op in (ops.SELECT, ops.IF_THEN_ELSE):
            return build.call(op, (yield self._same(args[0])), *(yield each(map(self._low, args[1:]))))
        is_by_constant = op in _BY_A_CONSTANT and 0 < (value_of(args[1]) or 0) < (2**15 if op.divides else 16)
        if op in TRUNCATING or (op is ops.SHIFT_LEFT and is_by_constant):
            return build.call(op, *(yield each(map(self._low, args))))
        if op not in (ops.MIN, ops.MAX, ops.ABS) and not is_by_constant:
            raise _StaysWide
        types = (INT16,) if op is ops.ABS else (UINT16, INT16) if op.divides else (INT16, UINT16)
        return build.cast(build.call(op, *(yield from self._whole(args, types))), INT16)
