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
        is_check = node.op is ops.CHECKED_INDEX
        first = _checked_first_lane(node, predicate) if is_check else _first_lane_of(node, facts)
        return None if first is None else _consecutive(first, node)

    if not index.dtype.is_vector or _first_lane(index) is not None:
        return index
    found = rewrite(index, rule, lambda node: isinstance(node, Call) and node.dtype.is_vector)
    first = _first_lane(_unwidened(found))
    return index if first is None else _consecutive(build.cast(first, INT64), index)


def start_and_offsets(index: Expr) -> tuple[Expr, ...]:
    """A vector index as a scalar in int64 and the narrowest vector that gives it when added. A scalar stays one."""
    if not index.dtype.is_vector:
        return (index,)
    start: Expr = IntImm(0, INT64)
    while isinstance(index, Call) and index.op is ops.ADD and index.dtype.element is INT64:
        scalars = [arg for arg in index.args if isinstance(arg, Call) and arg.op is ops.BROADCAST]
        if len(scalars) != 1 or not (scalars[0] is index.args[0] or can_drop(scalars[0])):  # it would fail too soon
            break
        start, index = start + scalars[0].args[0], index.args[scalars[0] is index.args[0]]
    match index:
        case Call(op=ops.CAST, args=(Expr() as narrow,)) if narrow.dtype.is_integer and index.dtype.element is INT64:
            index = narrow
    return start, build.cast(index, INT32.like(index.dtype)) if index.dtype.bits < 32 else index


def _unwidened(expr: Expr) -> Expr:
    """An index without its cast to int64. Lanes that wrap in int32 are negative, so they index nothing."""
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
    lanes, size = (_of_active_lanes(arg, predicate) for arg in check.args[:2])
    size = size.args[0] if isinstance(size, Call) and size.op is ops.BROADCAST else size
    first = _first_lane(_unwidened(lanes))
    if first is None or size.dtype.is_vector:
        return None
    if lanes is check.args[0] and size is check.args[1]:
        return _checked_at_ends(first, check)
    return _checked_near_ends(first, size, check) if can_drop(first) and can_drop(size) else None


def _of_active_lanes(value: Expr, predicate: Expr | None) -> Expr:
    match value:
        case Call(op=ops.SELECT, args=(mask, Expr() as active, _)) if predicate is not None:
            return value if first_difference(mask, predicate) else active
    return value


def _checked_near_ends(first: Expr, size: Expr, check: Call) -> Expr:
    """Under a mask, lanes that are off may be out of range. Each lane is checked only if an end is."""
    last, start = first + (check.dtype.lanes - 1), build.cast(first, check.dtype.element)
    is_inside = build.all_of([first >= 0, last >= 0, build.cast(last, INT64) < build.cast(size, INT64)])
    return build.call(ops.IF_THEN_ELSE, is_inside, start, LetExpr(check, Var("checked", check.dtype), start))


def _checked_at_ends(first: Expr, check: Call) -> Expr:
    """`first`, once it and the last lane are in range. If the last is not, the error names the lowest that is not."""
    size, place, reach, wide = *check.args[1:], check.dtype.lanes - 1, check.dtype.element
    last = build.call(ops.ADD, build.call(ops.CHECKED_INDEX, first, size, place), IntImm(reach, first.dtype))
    lowest = build.call(ops.MIN, build.cast(last, INT64), build.cast(size, INT64))
    return build.cast(build.call(ops.CHECKED_INDEX, lowest, size, place) - reach, wide)
