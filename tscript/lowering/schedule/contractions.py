"""Tiles a nest of independent loops around an accumulation, as a matrix product or a convolution is.

A tile is some rows by some vectors of accumulators. What depends on the column but not on the row is computed
once into a contiguous panel, which every tile of those columns then reads. Each accumulator still takes its
terms in the order that they were written.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from tscript import ops
from tscript.analysis.accesses import Accesses
from tscript.analysis.nests import has_loops, lane_bits, mentions, nested, perfect, stride, work
from tscript.arith.polynomials import Polynomial
from tscript.core.dtypes import INT64, SCALARS
from tscript.lowering.schedule.elementwise import elementwise
from tscript.lowering.schedule.eligibility import LoopContext
from tscript.lowering.schedule.operands import is_update, packable, without_branch
from tscript.lowering.schedule.threads import ENOUGH_TASKS, digits, in_tasks
from tscript.lowering.schedule.tile_shapes import tile_shape
from tscript.nodes import (
    AllocBuffer,
    Assign,
    Body,
    Buffer,
    Expr,
    For,
    If,
    Let,
    Load,
    Local,
    LoopKind,
    Node,
    Stmt,
    Store,
    Var,
    build,
)
from tscript.nodes.traversal import rewrite
from tscript.transforms.loops import ceiling, constant_count, counted
from tscript.transforms.substitute import defined_variables, free_variables, refresh, substitute

_STREAMED_BYTES = 4096  # of a row of accumulators in memory, which stays in the first cache
_FEW_TERMS = 32
_FEW_ROWS = 4
_TILES_PER_PANEL = 12  # fewer would not pay for packing it


@dataclass
class Contraction:
    nests: LoopContext
    band: list[For]
    column: For
    locals: list[Local]  # the accumulators, with their first values
    reduction: list[For]
    after: Body

    @classmethod
    def of(cls, band: list[For], column: For, nests: LoopContext) -> Contraction | None:
        body = band[-1].body
        declared = [stmt for stmt in takewhile(lambda stmt: isinstance(stmt, Local), body) if isinstance(stmt, Local)]
        loop, *after = body[len(declared) :]
        variables = [local.var for local in declared]
        if not declared or not isinstance(loop, For) or has_loops(tuple(after)):
            return None
        if any(
            local.value is None or local.var.dtype not in SCALARS or mentions(local.value, *variables)
            for local in declared
        ):
            return None
        reduction = perfect(loop, nests.facts)
        counts = [nests.facts.exact(each.stop) for each in reduction]
        is_fixed = all(count.is_stable and count.variables.isdisjoint(each.var for each in band) for count in counts)
        is_tileable = is_fixed and is_update(reduction[-1].body, variables)
        return cls(nests, band, column, declared, reduction, tuple(after)) if is_tileable else None

    @property
    def update(self) -> Body:
        return self.reduction[-1].body

    @cached_property
    def panels(self) -> tuple[For, dict[Expr, Expr]] | None:
        """The loop over the rows of a tile, and the operands that they share."""
        for row in reversed(self.band):
            has_rows = row is not self.column and (constant_count(row) or _FEW_ROWS) >= _FEW_ROWS
            if has_rows and (operands := self._packable(row)):
                return row, operands
        return None

    def tiled(self, threads: bool) -> Body | None:
        facts, lanes = self.nests.facts, self.nests.options.vector_bits // lane_bits(self.update, self.nests.facts)
        terms = facts.form(build.product(each.stop for each in self.reduction)).value
        if (constant_count(self.column) or lanes) < min(lanes, 4):
            return None
        if self.panels:
            return self._in_registers(*self.panels, lanes, threads)
        is_streamed = all(stride(access, self.column.var, facts) in (0, 1) for access in Accesses(self.update))
        return self._in_memory(threads) if is_streamed and (terms is None or terms > _FEW_TERMS) else None

    def _packable(self, row: For) -> dict[Expr, Expr] | None:
        written = {access.memory for access in Accesses(self.after) if access.writes}
        if not written.isdisjoint(Accesses(self.update).by_memory):
            return None
        unshared = (row.var, *defined_variables(self.update), *(local.var for local in self.locals))
        return packable(self.update, self.column.var, unshared, self.nests.facts)

    def _in_registers(self, row: For, operands: dict[Expr, Expr], lanes: int, threads: bool) -> Body:
        nests, column = self.nests, self.column
        counts = constant_count(row), constant_count(column)
        height, width = tile_shape(*counts, lanes, len(self.locals), len(operands), nests.options.vector_bits)
        nests.say(self.band[0], f"packed panels, and accumulated in register tiles of {height} by {width}")
        others = [each for each in self.band if each is not row and each is not column]
        outer = [each for each in others if mentions(operands.values(), each.var)]
        sharing = [each for each in others if each not in outer]  # these use the same panels, as the rows do
        tile_counts = [*(each.stop for each in sharing), ceiling(row.stop, height)]
        tiles = build.product(build.apply(ops.MAX, count, 0) for count in tile_counts)
        panel_counts = [*(each.stop for each in outer), ceiling(column.stop, width)]
        # With few panels, the tiles of each are divided between tasks, which each pack their own.
        wanted = ceiling(build.const(ENOUGH_TASKS, INT64), build.apply(ops.MAX, build.product(panel_counts), 1))
        shares = build.apply(ops.MAX, build.apply(ops.MIN, wanted if threads else 1, tiles // _TILES_PER_PANEL), 1)
        per_share = Var("tiles", INT64)

        def task(counters: list[Var]) -> Iterable[Stmt]:
            *fixed, panel, share = counters
            values: dict[Var, Expr] = {each.var: counter for each, counter in zip(outer, fixed, strict=True)}
            shape = (*(build.apply(ops.MAX, each.stop, 0) for each in self.reduction), width)
            panels = {operand: build.new_buffer("panel", shape, operand.dtype) for operand in operands}
            for operand, buffer in panels.items():
                yield AllocBuffer(buffer)
                yield from self._packed(substitute(operands[operand], values), buffer, panel * width, width)

            def tile(offset: Var) -> Iterable[Stmt]:
                yield from (lets := digits(share * per_share + offset, tile_counts, row.var.name))
                shared = {each.var: let.var for each, let in zip(sharing, lets, strict=False)}
                yield from self._tile(
                    row, lets[-1].var * height, panel * width, (height, width), panels, values | shared
                )

            yield counted("tile", build.apply(ops.MIN, tiles - share * per_share, per_share), tile)

        size = ceiling(tiles, shares)
        each = work((self.reduction[0],), nests.facts, {loop.var for loop in self.band}) * (height * width)
        each *= nests.facts.form(size).value or nests.facts.form(tiles)
        tasks = (*nests.made([Let(size, per_share)]), *self._tasks([*panel_counts, shares], each, task, threads))
        return (If(tiles > 0, tasks),)  # with no rows, the nest would not have read what the panels hold

    def _tasks(
        self, counts: Sequence[Expr], each: Polynomial, task: Callable[[list[Var]], Iterable[Stmt]], threads: bool
    ) -> Body:
        shared = in_tasks(counts, each, task, self.band[0], self.nests) if threads else None
        loops = [counted("panel", count, lambda _: ()) for count in counts]
        return shared or self.nests.made(nested(loops, tuple(task([loop.var for loop in loops]))))

    def _packed(self, operand: Expr, panel: Buffer, first: Expr, width: int) -> Iterable[Stmt]:
        """A panel that reaches past the last column repeats it."""
        column, nests = self.column, self.nests

        def copy(position: Callable[[Var], Expr]) -> Body:
            indices = [each.var for each in self.reduction]

            def element(lane: Var) -> list[Stmt]:
                return [Store(substitute(operand, {column.var: position(lane)}), panel, (*indices, lane))]

            return refresh(
                nested(self.reduction, (counted(column.var.name, width, element).replace(span=column.span),))
            )

        (whole,) = nests.made(copy(lambda lane: first + lane))
        assert isinstance(whole, For)
        with nests.context.quietly():
            fast = elementwise(perfect(whole, nests.facts), nests, threads=False)
        yield If(
            first + width <= column.stop, fast, copy(lambda lane: build.apply(ops.MIN, first + lane, column.stop - 1))
        )

    def _tile(
        self,
        row: For,
        top: Expr,
        left: Expr,
        shape: tuple[int, int],
        panels: dict[Expr, Buffer],
        values: dict[Var, Expr],
    ) -> Iterable[Stmt]:
        """A tile that reaches past the last row repeats it. Only the statements around the accumulation stop short."""
        column, (height, width) = self.column, shape
        registers = {each.var: build.new_buffer(f"{each.var.name}_tile", shape, each.var.dtype) for each in self.locals}
        results = {each.var: build.new_buffer(f"{each.var.name}_done", shape, each.var.dtype) for each in self.locals}

        def over_tile(
            rows: Expr | int, columns: Expr | int, body: Callable[[Var, Var], Iterable[Stmt]], kind: LoopKind
        ) -> For:
            return counted(
                row.var.name,
                rows,
                lambda r: [counted(column.var.name, columns, lambda c: body(r, c), LoopKind.VECTORIZED)],
                kind,
            )

        def whole(body: Callable[[Var, Var], Iterable[Stmt]]) -> For:
            return over_tile(height, width, body, LoopKind.UNROLL)

        def valid(body: Callable[[Var, Var], Body]) -> For:
            rows, columns = (
                build.apply(ops.MIN, row.stop - top, height),
                build.apply(ops.MIN, column.stop - left, width),
            )
            return over_tile(
                rows,
                columns,
                lambda r, c: refresh(body(r, c), values | {row.var: top + r, column.var: left + c}),
                LoopKind.SERIAL,
            )

        def step(r: Var, c: Var) -> Body:
            indices = [each.var for each in self.reduction]
            packed: dict[Node, Expr] = {operand: panel[(*indices, c)] for operand, panel in panels.items()}
            update = without_branch(rewrite(self.update, packed.get, lambda node: node not in packed))
            return refresh(
                _in_buffers(update, registers, (r, c)), values | {row.var: build.apply(ops.MIN, top + r, row.stop - 1)}
            )

        yield from map(AllocBuffer, (*registers.values(), *results.values()))
        firsts = {local.var: local.value for local in self.locals if local.value is not None}
        if varying := [var for var, first in firsts.items() if free_variables(first)]:
            yield whole(lambda r, c: [Store(build.const(0, var.dtype), results[var], (r, c)) for var in varying])
            yield valid(lambda r, c: tuple(Store(firsts[var], results[var], (r, c)) for var in varying))
        yield whole(
            lambda r, c: [
                Store(results[var][r, c] if var in varying else firsts[var], registers[var], (r, c)) for var in firsts
            ]
        )
        yield from refresh(nested(self.reduction, (whole(step),)))
        yield whole(lambda r, c: [Store(registers[var][r, c], results[var], (r, c)) for var in results])
        yield valid(lambda r, c: _in_buffers(self.after, results, (r, c)))

    def _in_memory(self, threads: bool) -> Body:
        """With nothing to use twice, long runs of columns go through memory in order, past a row of accumulators."""
        nests, column = self.nests, self.column
        column_bytes = max(local.var.dtype.bytes for local in self.locals) * len(self.locals)
        longest = max(_STREAMED_BYTES // column_bytes // 64, 1) * 64
        width = min(longest, constant_count(column) or longest)
        outer = [each for each in self.band if each is not column]
        nests.say(self.band[0], f"accumulated {width} columns at a time, in vectors along `{column.var.name}`")

        def task(counters: list[Var]) -> Iterable[Stmt]:
            values: dict[Var, Expr] = {each.var: counter for each, counter in zip(outer, counters, strict=False)}
            left = counters[-1] * width
            rows = {
                local.var: build.new_buffer(f"{local.var.name}_row", (width,), local.var.dtype) for local in self.locals
            }

            def across(body: Body) -> For:
                count = build.apply(ops.MIN, column.stop - left, width)
                return counted(
                    column.var.name,
                    count,
                    lambda c: refresh(_in_buffers(body, rows, (c,)), values | {column.var: left + c}),
                    LoopKind.VECTORIZED,
                )

            yield from map(AllocBuffer, rows.values())
            yield across(tuple(Assign(local.value, local.var) for local in self.locals if local.value is not None))
            yield from refresh(nested(self.reduction, (across(self.update),)))
            yield across(self.after)

        each = work((self.reduction[0],), nests.facts, {loop.var for loop in self.band}) * width
        return self._tasks([*(loop.stop for loop in outer), ceiling(column.stop, width)], each, task, threads)


def _in_buffers(body: Body, buffers: dict[Var, Buffer], indices: tuple[Expr, ...]) -> Body:
    """The statements with each of these variables kept at `indices` of its buffer."""

    def rule(node: Node) -> Node | None:
        if isinstance(node, Assign) and isinstance(node.var, Load):
            return Store(node.value, node.var.buffer, indices, span=node.span)
        return buffers[node][indices] if isinstance(node, Var) and node in buffers else None

    return rewrite(body, rule)
