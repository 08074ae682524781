"""Warnings for arithmetic that a port of Python or C would compute in a wider type. A written cast silences each."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import cached_property

from tscript import nodes as n
from tscript import ops
from tscript.analysis.results import result_of
from tscript.arith.analyzer import Analyzer
from tscript.core.diagnostics import Mark, ScriptWarning, Span, mark_of
from tscript.core.dtypes import FLOAT32, FLOAT64, DType
from tscript.nodes.traversal import children, statements, walk
from tscript.ops.scalars import round_to

_WRAPPING = {ops.ADD: "sum", ops.SUB: "difference", ops.MUL: "product", ops.SHIFT_LEFT: "shift"}
_EXACT = (ops.SELECT, ops.IF_THEN_ELSE, ops.MIN, ops.MAX, ops.BROADCAST)


def narrow_arithmetic(func: n.PrimFunc, functions: Mapping[str, n.PrimFunc]) -> Iterator[ScriptWarning]:
    values = _Values(func)
    for stmt in statements(func.body):
        for value, wider in _widenings(stmt, values, functions) if stmt.span else ():
            if found := values.surprise(value, wider):
                message, span, hint = found
                yield ScriptWarning(message, span or stmt.span, hint)


def _is_cast(node: n.Node) -> bool:
    return isinstance(node, n.Call) and node.op is ops.CAST


def _is_written(node: n.Node) -> bool:
    return mark_of(node.span) is Mark.CAST or (_is_cast(node) and node.span is not None and node.span.text == "Cast")


def _widenings(stmt: n.Stmt, values: _Values, functions: Mapping[str, n.PrimFunc]) -> Iterator[tuple[n.Expr, DType]]:
    """The values of a statement that are converted with no cast in the text, each with its new type."""
    if isinstance(stmt, n.Return) and stmt.value is not None:
        yield stmt.value, values.result
    for node in walk(stmt, lambda node: node is stmt or isinstance(node, n.Expr)):
        if isinstance(node, n.Call) and node.op is ops.CAST and not _is_written(node):
            yield node.args[0], node.dtype
        elif isinstance(node, n.FuncCall) and node.callee in functions:
            pairs = zip(node.args, functions[node.callee].params, strict=False)
            yield from ((arg, param.var.dtype) for arg, param in pairs if isinstance(arg, n.Expr))


class _Values:
    def __init__(self, func: n.PrimFunc) -> None:
        self.func = func
        self.seen: set[tuple[n.Node, DType]] = set()

    @cached_property
    def result(self) -> DType:
        return result_of(self.func)

    @cached_property
    def assigned(self) -> dict[n.Node, list[n.Expr]]:
        found: dict[n.Node, list[n.Expr]] = {}
        for node in walk(self.func.body):
            if isinstance(node, n.Let | n.Local | n.Assign | n.LetExpr) and node.value is not None:
                found.setdefault(node.var, []).append(node.value)
        return found

    @cached_property
    def tables(self) -> dict[n.Node, n.AllocateConst]:
        found = (stmt for stmt in statements(self.func.body) if isinstance(stmt, n.AllocateConst))
        return {stmt.var: stmt for stmt in found if mark_of(stmt.span) is Mark.LIST}

    @cached_property
    def facts(self) -> Analyzer:
        return Analyzer.of(self.func)

    def surprise(self, value: n.Expr, wider: DType) -> tuple[str, Span | None, str] | None:
        own, wider = value.dtype.element, wider.element
        if not (own.is_number and wider.is_number) or (wider.bits <= own.bits and wider.kind != "float"):
            return None
        if own is FLOAT32 and wider is FLOAT64 and self._is_rounded_by_default(value):
            return self._rounded(value)
        return self._wrapped(value, wider) if own.is_integer else None

    def _inputs(self, value: n.Expr, wider: DType) -> Iterator[n.Node]:
        """What a value is computed from in its own type, through variables. Each comes once in a function."""
        stack: list[n.Node] = [value]
        while stack:
            node = stack.pop()
            is_alike = isinstance(node, n.Expr) and node.dtype.element is value.dtype.element
            if is_alike and not _is_written(node) and (node, wider) not in self.seen:
                self.seen.add((node, wider))
                yield node
                if not isinstance(node, n.Load | n.FuncCall):
                    stack += reversed(self.assigned.get(node, ()) if isinstance(node, n.Var) else children(node))

    def _wrapped(self, value: n.Expr, wider: DType) -> tuple[str, Span | None, str] | None:
        for node in self._inputs(value, wider):
            if mark_of(node.span) is Mark.INT and wider.bits == 64:
                message = f"`int` gives an int32, which stops at 2147483647, and this goes on into {wider}"
                return message, node.span, "write `T.int64(...)`, or `T.int32(...)` if 32 bits are meant"
            if isinstance(node, n.Call) and node.op in _WRAPPING and self._may_wrap(node, wider):
                message = f"this {_WRAPPING[node.op]} wraps as {node.dtype.element} before it becomes {wider}"
                cure = wider if wider.is_integer else "int64" if node.dtype.bits == 32 else "int32"
                hint = f"widen an operand, as in `T.{cure}(a) {node.op.symbol} b`, or cast the result to keep the wrap"
                return message, node.span, hint
        return None

    def _may_wrap(self, call: n.Call, wider: DType) -> bool:
        """In 32 bits only a product of elements counts, since counters and sizes are seldom so large."""
        if call.dtype.bits >= 32:
            is_of_elements = call.op is ops.MUL and all(isinstance(arg, n.Load) for arg in call.args)
            if not (is_of_elements and call.dtype.bits < wider.bits):
                return False
        (a, b), (c, d) = map(self.facts.interval, call.args)
        if call.op is ops.SHIFT_LEFT:
            c, d = 2 ** min(max(c, 0), 64), 2 ** min(max(d, 0), 64)
        by_op = {ops.ADD: (a + c, b + d), ops.SUB: (a - d, b - c)}
        ends = by_op.get(call.op, (a * c, a * d, b * c, b * d))
        least, greatest = call.dtype.element.limits
        return not all(least <= end <= greatest for end in ends)

    def _rounded(self, value: n.Expr) -> tuple[str, Span | None, str] | None:
        nodes = list(self._inputs(value, FLOAT64))
        if conversions := [node for node in nodes if mark_of(node.span) is Mark.FLOAT]:
            message = "`float` gives a float32, with seven digits, and this goes on into float64"
            return message, conversions[0].span, "write `T.float64(...)`, or `T.float32(...)` if 32 bits are meant"
        if not nodes:
            return None
        message = "this is a float32, with seven digits, since a bare float is one; it goes on into float64"
        if any(isinstance(node, n.Load) for node in nodes):
            return message, value.span, "make the list an array, as in `np.array([...])`"
        span = next((node.span for node in nodes if node.span), None)
        return message, span, "write the number as in `T.float64(0.1)`, or as `T.float32(0.1)` if 32 bits are meant"

    def _is_rounded_by_default(self, value: n.Expr) -> bool:
        """Whether only bare numbers and integers went into a float32 value, and something rounds on the way."""
        stack: list[n.Node] = [value]
        entered: set[n.Node] = set()
        rounds = False
        while stack:
            node = stack.pop()
            if node in entered or not (isinstance(node, n.Expr) and node.dtype.kind == "float"):
                continue
            entered.add(node)
            if _is_written(node) or node.dtype.element is not FLOAT32 or isinstance(node, n.FuncCall):
                return False
            if isinstance(node, n.Load):
                if node.buffer.data not in self.tables:
                    return False
                rounds |= any(map(_is_inexact, self.tables[node.buffer.data].values))
            elif isinstance(node, n.Var):
                if node not in self.assigned:
                    return False
                stack += self.assigned[node]
            else:
                is_choice = getattr(node, "op", ops.SELECT) in _EXACT
                rounds |= _is_inexact(node.value) if isinstance(node, n.FloatImm) else not is_choice
                stack += children(node)
        return rounds


def _is_inexact(number: float) -> bool:
    return math.isfinite(number) and round_to(number, FLOAT32) != number
