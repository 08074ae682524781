"""Finds the vector indices whose lanes are consecutive, under the casts, sums and checks that lowering adds."""

from __future__ import annotations

from tscript import ops
from tscript.arith.analyzer import Analyzer
from tscript.core.dtypes import INT32, INT64
from tscript.nodes import Call, Expr, IntImm, LetExpr, Node, Var, build
from tscript.nodes.equality import first_difference
from tscript.nodes.folding import can_drop, is_constant
from tscript.nodes.traversal import rewrite

_WIDTHS = INT32, INT64


def as_ramp(index: Expr, predicate: Expr | None, facts: Analyzer) -> Expr:
    """A Ramp of stride 1 that gives the same access and the same error, or else `index` itself."""

    def rule(node: Node) -> Expr | None:
        if not isinstance(node, Call) or not node.dtype.is_vector or node.dtype.scalable:
            return None
        is_check = node.op is ops.CHECKED_INDEX and not node.args[1].dtype.is_vector
        first = _checked_first_lane(node, predicate) if is_check else _first_lane_of(node, facts)
        return None if first is None else _consecutive(first, node)

    if not index.dtype.is_vector or _first_lane(index) is not None:
        return index
    found = rewrite(index, rule, lambda node: isinstance(node, Call) and node.dtype.is_vector)
    first = _first_lane(_unwidened(found))
    return index if first is None else _consecutive(build.cast(first, INT64), index)


def _unwidened(expr: Expr) -> Expr:
    """For a whole index, or a checked one: lanes that wrap in int32 are negative, so they index nothing."""
    match expr:
        case Call(op=ops.CAST, args=(Expr() as narrow,)) if (narrow.dtype.element, expr.dtype.element) == _WIDTHS:
            return narrow
    return expr


def _first_lane(expr: Expr) -> Expr | None:
    match expr:
        case Call(op=ops.RAMP, args=(Expr() as first, stride)) if first.dtype in _WIDTHS and is_constant(stride, 1):
            return first
    return None


def _consecutive(first: Expr, like: Expr) -> Expr:
    return build.ramp(first, IntImm(1, first.dtype), like.dtype.lanes)


def _first_lane_of(call: Call, facts: Analyzer) -> Expr | None:
    """The first lane of an operation on a Ramp, if its lanes are consecutive too."""
    match call.op, call.args:
        case ops.CAST, _:
            first = _first_lane(_unwidened(call))
            if first is not None and facts.interval(first)[1] + call.dtype.lanes - 1 <= INT32.limits[1]:
                return build.cast(first, INT64)
        case ops.ADD, (Call(op=ops.BROADCAST, args=(offset,)), moving):
            first = _first_lane(moving)
            return None if first is None else build.call(ops.ADD, offset, first)
        case ops.ADD | ops.SUB, (moving, Call(op=ops.BROADCAST, args=(offset,))):
            first = _first_lane(moving)
            return None if first is None else build.call(call.op, first, offset)
    return None


def _checked_first_lane(check: Call, predicate: Expr | None) -> Expr | None:
    match check.args[0]:
        case Call(op=ops.SELECT, args=(mask, lanes, _)) if predicate is not None:
            first = _first_lane(_unwidened(lanes))
            if first is not None and can_drop(first) and not first_difference(mask, predicate):
                return _checked_near_ends(first, check)
    first = _first_lane(_unwidened(check.args[0]))
    return None if first is None else _checked_at_ends(first, check)


def _checked_near_ends(first: Expr, check: Call) -> Expr:
    """Under a mask, lanes that are off may be out of range. Each lane is checked only if an end is."""
    last, start = first + (check.dtype.lanes - 1), build.cast(first, check.dtype.element)
    is_inside = build.all_of([first >= 0, last >= 0, build.cast(last, INT64) < build.cast(check.args[1], INT64)])
    return build.call(ops.IF_THEN_ELSE, is_inside, start, LetExpr(check, Var("checked", check.dtype), start))


def _checked_at_ends(first: Expr, check: Call) -> Expr:
    """`first`, once it and the last lane are in range. If the last is not, the error names the lowest that is not."""
    size, place, reach, wide = *check.args[1:], check.dtype.lanes - 1, check.dtype.element
    last = build.call(ops.ADD, build.call(ops.CHECKED_INDEX, first, size, place), IntImm(reach, first.dtype))
    lowest = build.call(ops.MIN, build.cast(last, INT64), build.cast(size, INT64))
    return build.cast(build.call(ops.CHECKED_INDEX, lowest, size, place) - reach, wide)
