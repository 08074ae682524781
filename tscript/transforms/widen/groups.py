"""Makes one short vector access of the neighbouring elements that an iteration reads or writes.

    x = A[n * i + j]                        row = A[T.Ramp(n * i + j, 1, 2)]
    y = A[n * i + j + 1]                    x = T.Shuffle([row], [0])
    B[2 * i] = x + y            becomes     y = T.Shuffle([row], [1])
    B[2 * i + 1] = x - y                    B[T.Ramp(2 * i, 1, 2)] = T.Shuffle([x + y, x - y], [0, 1])

The widener then moves whole rows and shuffles them, where each access alone would go lane by lane.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from tscript.nodes import Body, Call, Expr, Let, Load, Node, Shuffle, Stmt, Store, Var
from tscript.nodes.traversal import rewrite, walk
from tscript.transforms.widen.strides import Position, Strides

LONGEST_INTERLEAVED = 4
_SHUFFLED_BITS = 128


def columns_per_block(position: Position, lanes: int) -> int:
    """How many neighbours in a row are transposed together."""
    dtype = position.buffer.dtype
    return min(lanes, _SHUFFLED_BITS // (max(dtype.bits, 32) if dtype.kind == "float" else dtype.bits))


def is_interleaved(position: Position) -> bool:
    return position.stride is not None and 2 <= position.stride <= LONGEST_INTERLEAVED


def is_row(position: Position) -> bool:
    """Whether each lane is too far from the next for whole vectors to reach both."""
    return position.stride is None or abs(position.stride) > LONGEST_INTERLEAVED


@dataclass
class _Row:
    """The accesses of a straight run of statements whose indices differ by constants."""

    position: Position
    first: int  # the numbers of the statements between which they lie
    last: int = 0
    offsets: dict[Node, int] = field(default_factory=dict)
    read: set[int] = field(default_factory=set)  # before the run writes them
    written: set[int] = field(default_factory=set)
    values: dict[int, Expr] = field(default_factory=dict)  # of elements, as the rewriting goes on


def grouped(run: Body, strides: Strides, lanes: int, known: Container[Expr]) -> Body:
    """Straight-line code with neighbouring accesses joined into short vectors. `known` memory overlaps no other."""
    rows = [row for row in _rows(run, strides, known) if any(_blocks(row, lanes))]
    done: list[Stmt] = []
    for number, stmt in enumerate(run):
        current = [row for row in rows if row.first <= number <= row.last]
        for row in current:
            done += _loads(row, lanes) if row.first == number else ()
        done += _in_variables(stmt, current)
        for row in current:
            done += _stores(row, lanes) if row.last == number else ()
    return tuple(done)


def _accesses(stmt: Stmt, *, conditional: bool) -> list[Load | Store]:
    """The statement's loads, and then its store."""

    def into(node: Node) -> bool:
        return isinstance(node, Stmt | Expr) and (conditional or not (isinstance(node, Call) and node.op.lazy))

    return [node for node in walk(stmt, into) if isinstance(node, Load | Store)][::-1]


def _rows(run: Body, strides: Strides, known: Container[Expr]) -> Iterator[_Row]:
    """The rows whose accesses may move: they all happen, and no other access of the run can meet them."""
    rows: dict[Hashable, _Row] = {}
    kinds: dict[Expr, set[Hashable]] = defaultdict(set)  # for each memory, its rows, and None for other accesses
    written = {stmt.buffer.data for stmt in run if isinstance(stmt, Store)}
    for number, stmt in enumerate(run):
        certain = set(_accesses(stmt, conditional=False))
        for access in _accesses(stmt, conditional=True):
            position = strides.position(access) if access in certain else None
            kinds[access.buffer.data].add(position and position.row)
            if position:
                row = rows.setdefault(position.row, _Row(position, number))
                row.last, row.offsets[access] = number, position.offset
                if isinstance(access, Store):
                    row.written.add(position.offset)
                elif position.offset not in row.written:
                    row.read.add(position.offset)
    if not written or all(memory in known for memory in kinds):
        memories = {memory for memory, found in kinds.items() if memory not in written or len(found) == 1}
        yield from (row for row in rows.values() if row.position.buffer.data in memories)


def _blocks(row: _Row, lanes: int) -> tuple[list[range], list[range]]:
    """The column ranges to load, and to store, as blocks. The back end does other short strides as fast."""
    if is_interleaved(row.position):
        size = row.position.stride or 0
        is_separated = size % 2 == 0 and row.position.buffer.dtype.bits >= 32
        return list(_consecutive(row.read, size)) if is_separated else [], list(_consecutive(row.written, size))
    size = columns_per_block(row.position, lanes)
    if not is_row(row.position) or size < 2:
        return [], []
    return list(_consecutive(row.read, size)), list(_consecutive(row.written, size))


def _consecutive(offsets: set[int], size: int) -> Iterator[range]:
    left = set(offsets)
    for offset in sorted(offsets):
        if left.issuperset(block := range(offset, offset + size)):
            left.difference_update(block)
            yield block


def _loads(row: _Row, lanes: int) -> Iterator[Stmt]:
    buffer, blocks = row.position.buffer, _blocks(row, lanes)[0]
    if blocks:  # a block that overlaps the last is faster than several columns by themselves
        rest, size = row.read.difference(*blocks), len(blocks[0])
        ending = range(max(row.read) + 1 - size, max(row.read) + 1)
        blocks += [ending] if len(rest.intersection(ending)) > 1 and row.read.issuperset(ending) else []
    for block in blocks:
        whole = Load(buffer, (row.position.at(block.start, len(block)),))
        yield (let := Let(whole, Var(f"{buffer.name}_row", whole.dtype)))
        row.values |= {offset: Shuffle((let.var,), (column,)) for column, offset in enumerate(block)}


def _in_variables(stmt: Stmt, rows: Sequence[_Row]) -> Iterable[Stmt]:
    known = {
        access: row.values[offset]
        for row in rows
        for access, offset in row.offsets.items()
        if isinstance(access, Load) and offset in row.values
    }
    changed = rewrite(stmt, known.get) if known else stmt
    for row in rows:
        if stmt in row.offsets and isinstance(changed, Store):
            row.values[row.offsets[stmt]] = var = Var(f"{changed.buffer.name}_value", changed.value.dtype)
            return [Let(changed.value, var, span=stmt.span)]
    return [changed]


def _stores(row: _Row, lanes: int) -> Iterator[Stmt]:
    position, blocks = row.position, _blocks(row, lanes)[1]
    for block in blocks:
        value = Shuffle(tuple(row.values[offset] for offset in block), tuple(range(len(block))))
        yield Store(value, position.buffer, (position.at(block.start, len(block)),))
    for offset in sorted(row.written.difference(*blocks)):
        yield Store(row.values[offset], position.buffer, (position.at(offset),))
