"""Finds the sums of products of adjacent narrow integers, which one instruction computes for each lane.

    total = total + T.int32(A[k]) * T.int32(B[2 * i]) + T.int32(A[k + 1]) * T.int32(B[2 * i + 1])

becomes

    total = T.dot_product(T.Cast("int16x2", A[T.Ramp(k, 1, 2)]), T.Cast("int16x2", B[T.Ramp(2 * i, 1, 2)]), total)
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from tscript import ops
from tscript.arith.polynomials import contains
from tscript.core.dtypes import INT8, INT16, INT32, UINT8, DType
from tscript.nodes import Assign, Body, Call, Expr, IntImm, Let, Load, Node, Stmt, Store, build
from tscript.nodes.equality import first_difference
from tscript.nodes.folding import can_drop
from tscript.nodes.traversal import rewrite, walk
from tscript.transforms.widen.narrowing import TRUNCATING
from tscript.transforms.widen.strides import Position, Strides

_MAX_FACTOR_NODES = 60
_LARGEST_SMALL = 128  # two products of an unsigned byte up to this and a signed one fit 16 bits


class _Term(NamedTuple):
    value: Expr
    is_added: bool


def is_narrow_product(node: Node, strides: Strides) -> bool:
    if not (isinstance(node, Call) and node.op is ops.MUL and node.dtype is INT32):
        return False
    return all(contains(INT16.limits, strides.facts.interval(factor)) for factor in node.args)


def with_dot_products(run: Body, strides: Strides, *, splits_offsets: bool) -> Body:
    """Straight-line code with its dot products found. `splits_offsets`: the CPU is faster on small unsigned bytes."""
    finder = _Finder(strides, splits_offsets)
    merged = list(_merged(_inlined(run)))
    found = [finder.statement(stmt) for stmt in merged]
    return run if found == merged else tuple(found)


def _inlined(run: Body) -> Iterator[Stmt]:
    """The statements with short integer bindings inlined, where nothing can change their values."""
    changed: set[Node] = {stmt.var for stmt in run if isinstance(stmt, Assign)}
    changed |= {stmt.buffer.data for stmt in run if isinstance(stmt, Store)}
    values: dict[Node, Expr] = {}
    for old in run:
        if isinstance(old, Let) and old.var.dtype.is_integer:
            nodes = list(walk(value := rewrite(old.value, values.get)))
            if len(nodes) <= _MAX_FACTOR_NODES and changed.isdisjoint(nodes) and can_drop(value):
                yield old
                values[old.var] = value
                continue
        yield rewrite(old, values.get)


def _target(stmt: Stmt) -> Expr | None:
    if isinstance(stmt, Assign) and stmt.var.dtype is INT32:
        return stmt.var
    return Load(stmt.buffer, stmt.indices) if isinstance(stmt, Store) and stmt.value.dtype is INT32 else None


def _merged(run: Iterator[Stmt]) -> Iterator[Stmt]:
    """Additions to one place that follow each other, as one sum. Bindings between them read nothing that changes."""
    pending: Assign | Store | None = None
    for stmt in run:
        if pending is not None and isinstance(stmt, Let) and not _reads(stmt.value, pending) and can_drop(stmt):
            yield stmt
            continue
        if pending is not None and isinstance(stmt, Assign | Store) and (joined := _joined(pending, stmt)):
            pending = joined
            continue
        if pending is not None:
            yield pending
        pending = stmt if isinstance(stmt, Assign | Store) and _target(stmt) is not None else None
        if pending is None:
            yield stmt
    if pending is not None:
        yield pending


def _reads(expr: Expr, write: Assign | Store) -> bool:
    place = write.var if isinstance(write, Assign) else write.buffer.data
    return any(node is place for node in walk(expr))


def _joined(first: Assign | Store, second: Assign | Store) -> Assign | Store | None:
    target, other = _target(first), _target(second)
    if target is None or other is None or first_difference(target, other) or not can_drop(target):
        return None
    terms = _terms(second.value)
    reading = [term for term in terms if _reads(term.value, first)]
    if len(reading) != 1 or first_difference(reading[0].value, target) or _reads_itself(first):
        return None
    return second.replace(value=_sum([t._replace(value=first.value) if t is reading[0] else t for t in terms]))


def _reads_itself(write: Assign | Store) -> bool:
    """Whether the index of a store depends on the memory that it writes."""
    return isinstance(write, Store) and _reads(write.indices[0], write)


def _terms(value: Expr) -> list[_Term]:
    found, pending = [], [_Term(value, is_added=True)]
    while pending:
        node, is_added = term = pending.pop()
        if isinstance(node, Call) and node.op in (ops.ADD, ops.SUB):
            pending += _Term(node.args[1], is_added == (node.op is ops.ADD)), _Term(node.args[0], is_added)
        else:
            found.append(term)
    return found


def _sum(terms: Sequence[_Term]) -> Expr:
    total: Expr = IntImm(0)
    for value, is_added in terms:
        total = total + value if is_added else total - value
    return total


class _Finder:
    def __init__(self, strides: Strides, splits_offsets: bool) -> None:
        self.strides, self.facts, self.splits_offsets = strides, strides.facts, splits_offsets

    def statement(self, stmt: Stmt) -> Stmt:
        if not isinstance(stmt, Let | Assign | Store) or not self.strides.variance.varies(stmt.value):
            return stmt
        found = self._in_sums(stmt.value)
        return stmt if found is stmt.value else stmt.replace(value=found)

    def _in_sums(self, value: Expr) -> Expr:
        """Sums that are computed whatever the conditions are, under casts and products too."""
        sums: dict[Node, Expr] = {}

        def into(node: Node) -> bool:
            if isinstance(node, Call) and node.op in (ops.ADD, ops.SUB) and node.dtype is INT32:
                sums[node] = self._sum(node) if can_drop(node) else node
                return False
            return isinstance(node, Call) and not node.op.lazy

        return rewrite(value, sums.get, into)

    def _sum(self, value: Call) -> Expr:
        terms = _terms(value)
        alike: dict[Hashable, list[tuple[list[int], int]]] = defaultdict(list)
        for number, (term, is_added) in enumerate(terms):
            if is_added and is_narrow_product(term, self.strides) and (found := self._shape(term)):
                alike[found[0]].append((found[1], number))
        dots: list[tuple[Expr, Expr, bool]] = []
        used: set[int] = set()
        for products in alike.values():
            numbers = [number for _, number in sorted(products)]
            for count in 4, 2:
                for start in range(len(numbers) + 1 - count):
                    window = numbers[start : start + count]
                    if used.isdisjoint(window) and (made := self._dots([terms[n].value for n in window])):
                        dots += made
                        used.update(window)
        total = _sum([term for number, term in enumerate(terms) if number not in used])
        for a, b, is_added in dots:
            dot = build.call(ops.DOT_PRODUCT, a, b, total if is_added else IntImm(0))
            total = dot if is_added else total - dot
        return total if dots else value

    def _shape(self, product: Expr) -> tuple[Hashable, list[int]] | None:
        """What products must have in common to be taken together, and the offsets of the loads of this one."""
        shape: list[Hashable] = []
        offsets = []
        for node in walk(product, lambda node: isinstance(node, Call)):
            if isinstance(node, Load) and (position := self.strides.position(node)):
                shape.append(position.row)
                offsets.append(position.offset)
            else:
                shape.append(node.op if isinstance(node, Call) else node.value if isinstance(node, IntImm) else node)
        return (tuple(shape), offsets) if len(shape) <= _MAX_FACTOR_NODES else None

    def _dots(self, products: Sequence[Expr]) -> list[tuple[Expr, Expr, bool]]:
        """The operands of the dot products that, added or subtracted, give the sum of these."""
        sides = [[each.args[side] for each in products if isinstance(each, Call)] for side in (0, 1)]
        types = (INT8, UINT8) if len(products) == 4 else (INT16,)
        ranges = [self._range(side) for side in sides]
        fitting = [next((each for each in types if contains(each.limits, limits)), None) for limits in ranges]
        if fitting[0] is None or fitting[1] is None or not any(map(self.strides.variance.varies, products)):
            return []
        a, b = self._packed(sides[0], fitting[0]), self._packed(sides[1], fitting[1])
        if a is None or b is None:
            return []
        for side, (least, most), other in zip(sides, ranges, (b, a), strict=True):
            if self.splits_offsets and other.dtype.element is INT8 and most - least < _LARGEST_SMALL:
                # (q - 8) * x is q * x - 8 * x.
                raised = self._packed([self.facts.canonical(factor - min(least, 0)) for factor in side], UINT8)
                if raised is not None and most - min(least, 0) <= _LARGEST_SMALL:
                    offset = [(build.const(-least, raised.dtype), other, False)] if least < 0 else []
                    return [(raised, other, True), *offset]
        return [(a, b, True)]

    def _range(self, factors: Sequence[Expr]) -> tuple[int, int]:
        lows, highs = zip(*map(self.facts.interval, factors), strict=True)
        return min(lows), max(highs)

    def _packed(self, values: Sequence[Expr], dtype: DType) -> Expr | None:
        """A short vector of the values, wrapped to `dtype`, if they do the same to neighbouring elements."""
        first, short = values[0], dtype.with_lanes(len(values))
        if not first.dtype.is_integer:
            return None
        if not any(first_difference(first, each) for each in values):
            return None if self.strides.variance.varies(first) else build.cast(first, short)
        if isinstance(first, Load):
            return self._neighbours(values, short)
        calls = [each for each in values if isinstance(each, Call) and isinstance(first, Call) and each.op is first.op]
        if len(calls) < len(values) or any(call.dtype is not first.dtype for call in calls):
            return None
        op, operands = calls[0].op, list(zip(*(call.args for call in calls), strict=True))
        if first.dtype.bits < dtype.bits:  # it wraps at its own width
            narrow = self._packed(values, first.dtype)
            return None if narrow is None else build.cast(narrow, short)
        if op is ops.CAST:
            return self._packed(operands[0], dtype)
        if op is ops.SHIFT_RIGHT:  # it needs the high bits too
            fits = (t for t in (dtype, UINT8, INT8) if all(contains(t.limits, self._range(each)) for each in operands))
            if (dtype := next(fits, INT32)) is INT32:
                return None
        elif op not in TRUNCATING:
            return None
        a, b = (self._packed(each, dtype) for each in operands)
        return None if a is None or b is None else build.cast(build.call(op, a, b), short)

    def _neighbours(self, loads: Sequence[Expr], short: DType) -> Expr | None:
        """One short vector load for these loads, if they are uniform or the next lane's follow them directly."""
        found = [self.strides.position(each) for each in loads if isinstance(each, Load)]
        positions: list[Position] = list(filter(None, found))
        if len(positions) < len(loads) or (first := positions[0]).stride not in (0, len(loads)):
            return None
        if any((each.row, each.offset) != (first.row, first.offset + k) for k, each in enumerate(positions)):
            return None
        return build.cast(Load(first.buffer, (first.at(first.offset, len(loads)),)), short)
