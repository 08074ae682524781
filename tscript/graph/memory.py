"""Places storages in an arena, so that only those which never live at once share memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import reduce
from operator import or_
from typing import NamedTuple

from tscript import ops
from tscript.core.dtypes import FLOAT64, INT64, DType
from tscript.graph.sizes import element_count, if_guarded, is_size
from tscript.graph.steps import Storage
from tscript.nodes import DEFAULT_ALIGNMENT, Assert, Call, Expr, IntImm, Let, Stmt, StringImm, Var, build
from tscript.nodes.traversal import walk
from tscript.transforms.simplify import simplify
from tscript.transforms.substitute import free_variables, substitute

Lifetime = tuple[int, int]  # the positions of the first and the last step that use a storage
_TYPICAL_SIZE = 48  # of a symbolic size, which only guides the placement
_MOST_BYTES = 2.0**60


class Arena(NamedTuple):
    definitions: list[Stmt]  # of the variables in `offsets` and `size`
    offsets: dict[Storage, Expr]
    size: Expr


class _Unit(NamedTuple):
    """A count of lines that is known only at the call: `scale` bytes times the sizes, rounded up."""

    sizes: tuple[Expr, ...] = ()
    scale: int = DEFAULT_ALIGNMENT
    guard: Var | None = None

    def lines(self, dtype: DType) -> Expr:
        """A negative size counts as zero, since the step that checks it may come after the arena is made."""
        count = build.product((size if is_size(size) else build.apply(ops.MAX, size, 0) for size in self.sizes), dtype)
        if self.scale != DEFAULT_ALIGNMENT and dtype.is_integer:
            count = (count * self.scale + (DEFAULT_ALIGNMENT - 1)) // DEFAULT_ALIGNMENT
        elif self.scale != DEFAULT_ALIGNMENT:
            count = count * float(self.scale)
        return if_guarded(self.guard, count)


Lines = Counter[_Unit]  # a sum of multiples of units, so `a | b` is at least the greater of the two


def plan(lifetimes: Mapping[Storage, Lifetime]) -> Arena:
    """Place the largest first, in the lowest gap that holds it at typical sizes. Its offset is past the ends of those
    below it that live with it, which is right for every value of the symbolic sizes."""
    lines = _lines_of(list(lifetimes))
    units = {unit: _typical(unit) for each in lines.values() for unit in each}
    typical = {storage: max(1, sum(units[unit] * k for unit, k in lines[storage].items())) for storage in lifetimes}
    starts: dict[Storage, int] = {}
    neighbours: dict[Storage, list[Storage]] = {storage: [] for storage in lifetimes}
    living: list[Storage] = []
    for storage in sorted(lifetimes, key=lifetimes.__getitem__):
        living = [other for other in living if lifetimes[other][1] >= lifetimes[storage][0]]
        for other in living:
            neighbours[other].append(storage)
        neighbours[storage] += living
        living.append(storage)
    for storage in sorted(lifetimes, key=lambda storage: -typical[storage]):
        start = 0
        for other in sorted((other for other in neighbours[storage] if other in starts), key=starts.__getitem__):
            if start + typical[storage] <= starts[other]:
                break
            start = max(start, starts[other] + typical[other])
        starts[storage] = start
    offsets, ends = dict[Storage, Lines](), dict[Storage, Lines]()
    for storage in sorted(starts, key=starts.__getitem__):
        offsets[storage] = reduce(or_, (ends[other] for other in neighbours[storage] if other in ends), Lines())
        ends[storage] = offsets[storage] + lines[storage]
    return _arena(offsets, reduce(or_, ends.values(), Lines()))


def _lines_of(storages: list[Storage]) -> dict[Storage, Lines]:
    """Storages share a unit where their sizes differ only by a constant factor."""
    found, order = {}, dict[Expr, int]()
    for storage in storages:
        factors = [factor for size in storage.shape for factor in _factors(size)]
        symbolic = [factor for factor in factors if not isinstance(factor, IntImm)]
        sizes = tuple(sorted(symbolic, key=lambda size: order.setdefault(size, len(order))))
        scale = element_count(tuple(factors)) * storage.dtype.bytes
        if not sizes:
            found[storage] = Lines({_Unit(): -(-scale // DEFAULT_ALIGNMENT)})
        elif scale % DEFAULT_ALIGNMENT:
            found[storage] = Lines({_Unit(sizes, scale, storage.guard): 1})
        else:
            found[storage] = Lines({_Unit(sizes, guard=storage.guard): scale // DEFAULT_ALIGNMENT})
    return found


def _factors(size: Expr) -> list[Expr]:
    """The factors of a size that is a product of non-negative terms; or else the size alone."""
    nodes = walk(size, lambda node: isinstance(node, Call) and node.op is ops.MUL)
    found = [node for node in nodes if isinstance(node, Expr) and not (isinstance(node, Call) and node.op is ops.MUL)]
    return found if all(is_size(each) or (isinstance(each, IntImm) and each.value >= 0) for each in found) else [size]


def _typical(unit: _Unit) -> int:
    lines = unit._replace(guard=None).lines(INT64)
    lines = simplify(
        substitute(lines, {var: build.cast(IntImm(_TYPICAL_SIZE), var.dtype) for var in free_variables(lines)})
    )
    return lines.value if isinstance(lines, IntImm) else 1


def _arena(offsets: Mapping[Storage, Lines], total: Lines) -> Arena:
    variables = {unit: Var("lines", INT64) for unit in total if unit.sizes}

    def in_bytes(lines: Lines) -> Expr:
        terms = (variables.get(unit, IntImm(1, INT64)) * (count * DEFAULT_ALIGNMENT) for unit, count in lines.items())
        return sum(terms, IntImm(0, INT64))

    definitions: list[Stmt] = [Let(unit.lines(INT64), var) for unit, var in variables.items()]
    if variables:  # floats do not wrap
        first, *rest = (unit.lines(FLOAT64) * float(total[unit] * DEFAULT_ALIGNMENT) for unit in variables)
        message = StringImm("the tensors between the kernels do not fit in memory")
        definitions.insert(0, Assert(sum(rest, first) <= _MOST_BYTES, (message,), "MemoryError"))
    return Arena(definitions, {storage: in_bytes(lines) for storage, lines in offsets.items()}, in_bytes(total))
