"""Matches statements against the description of an intrinsic, up to names and offsets."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from tscript import ops
from tscript.arith.analyzer import Analyzer
from tscript.arith.canonical import is_index
from tscript.arith.polynomials import Polynomial
from tscript.arith.ranges import range_of
from tscript.core.diagnostics import ScriptError
from tscript.core.trampoline import Task, run
from tscript.nodes import (
    Body,
    Buffer,
    Call,
    Expr,
    For,
    Init,
    IntImm,
    Load,
    Node,
    PrimFunc,
    Range,
    Region,
    Stmt,
    Store,
    Var,
    build,
)
from tscript.nodes.equality import first_difference
from tscript.nodes.traversal import bound_by, walk
from tscript.transforms.substitute import defined_variables, substitute
from tscript.writing.excerpts import clipped


class Tile(NamedTuple):
    """Where a buffer of the description lies in one of the program. It spans the last dimensions."""

    buffer: Buffer
    starts: tuple[Expr, ...]


def quoted(node: Node) -> str:
    return f"`{clipped(node.script().strip().splitlines()[0].rstrip(':'), 100)}`"


def tidied(index: Expr) -> Expr:
    return Analyzer().canonical(index)


class Match:
    """In each pair of arguments the program's node comes first. Neither side has blocks any more."""

    def __init__(self, desc: PrimFunc, facts: Analyzer, is_unchanging: Callable[[Expr], bool]) -> None:
        self.tiles: dict[Buffer, Tile] = {}
        self.sizes: dict[Var, Expr] = {}  # the values of the description's symbolic sizes
        self._facts, self._is_unchanging = facts, is_unchanging
        self._params = {param.buffer for param in desc.params if param.buffer}
        self._symbolic = {size for buffer in self._params for size in buffer.shape if isinstance(size, Var)}
        self._inner: set[Var] = set()  # what the program's statements define
        self._paired: dict[Var, Var] = {}
        self._first: dict[Var, Expr] = {}  # the counters of both sides, in the first iteration
        self._seen: set[tuple[int, int]] = set()
        self._statements: tuple[Stmt, Stmt]

    def check(self, ours: Body, theirs: Body) -> None:
        """Fill in the tiles and the sizes, or raise a ScriptError at the first difference."""
        self._inner = set(defined_variables(ours))
        if not ours or not theirs:
            raise ScriptError(f"the {'description' if ours else 'block'} does nothing")
        self._statements = ours[0], theirs[0]
        run(self._bodies(ours, theirs))

    def region(self, described: Buffer) -> Region:
        """What a buffer of the description stands for."""
        if described not in self.tiles:
            raise ScriptError(f"the description never uses `{described.name}`, so nothing tells where that lies")
        buffer, starts = self.tiles[described]
        shape, dropped = substitute(described.shape, self.sizes), len(starts) - len(described.shape)
        for var in walk(described.shape):
            if isinstance(var, Var) and var not in self.sizes:
                raise ScriptError(f"no loop of the description runs to `{var.name}`, so nothing tells that size")
        spans = (Range(start, tidied(start + size)) for start, size in zip(starts[dropped:], shape, strict=True))
        return Region(buffer, (*map(Range, starts[:dropped]), *spans))

    def _differs(self, reason: str, place: Stmt | None = None, hint: str | None = None) -> ScriptError:
        ours, theirs = self._statements
        where = f" ({theirs.span!r})" if theirs.span else ""
        message = f"{reason}\n  program:     {quoted(ours)}\n  description: {quoted(theirs)}{where}"
        return ScriptError(message, (place or ours).span, hint)

    def _unlike(self, ours: Node, theirs: Node) -> ScriptError:
        if isinstance(ours, Stmt):
            return self._differs("the statements differ")
        types = [getattr(side, "dtype", None) for side in (ours, theirs)]
        first, second = (f"{dtype} " if types[0] is not types[1] else "" for dtype in types)
        return self._differs(f"it has {first}{quoted(ours)} where the description has {second}{quoted(theirs)}")

    def _bodies(self, ours: Body, theirs: Body) -> Task[None]:
        around = self._statements
        for self._statements in zip(ours, theirs, strict=False):
            yield self._nodes(*self._statements)
        self._statements = around
        if extra := ours[len(theirs) :]:
            raise self._differs(f"the description has nothing for {quoted(extra[0])}", extra[0])
        if extra := theirs[len(ours) :]:
            raise self._differs(f"it has nothing for the description's {quoted(extra[0])}")

    def _nodes(self, ours: Any, theirs: Any) -> Task[None]:
        if (id(ours), id(theirs)) in self._seen:
            return
        self._seen.add((id(ours), id(theirs)))
        if self._is_counting(ours) and self._is_counting(theirs):
            form = self._facts.form if ours.dtype is theirs.dtype else self._facts.exact
            if not self._is_zero(form(ours) - form(theirs)):
                raise self._unlike(ours, theirs)
        elif type(ours) is not type(theirs):
            raise self._unlike(ours, theirs)
        elif isinstance(ours, Var):
            if self._paired.get(theirs) is not ours:
                raise self._unlike(ours, theirs)
        elif isinstance(ours, Init):
            yield self._inits(ours, theirs)
        elif isinstance(ours, For):
            self._counters(ours, theirs)
            yield self._fields(ours, theirs, ("step", "body"))
        elif isinstance(ours, Load | Store) and theirs.buffer in self._params:
            yield self._access(ours, theirs)
            yield self._fields(ours, theirs, ("value", "predicate") if isinstance(ours, Store) else ("predicate",))
        else:
            if not _have_same_data(ours, theirs):
                raise self._unlike(ours, theirs)
            for own, described in zip(bound_by(ours), bound_by(theirs), strict=False):
                if own in self._inner and own.dtype is described.dtype and described not in self._paired:
                    self._paired[described] = own
                    self._facts.bind(described, own)
            yield self._fields(ours, theirs, ours.roles.child_names)

    def _inits(self, ours: Init, theirs: Init) -> Task[None]:
        """Match two `T.init`s, each of which holds one `if` on the reduce axes."""
        (own,), (described,) = ours.body, theirs.body
        try:
            yield self._fields(own, described, ("condition",))
        except ScriptError:
            reason = "the description starts its reduction anew each time, and the program does not start it there"
            raise self._differs(reason, hint="leave T.init out of the description, and it is run first") from None
        yield self._fields(own, described, ("then",))

    def _fields(self, ours: Node, theirs: Node, names: Iterable[str]) -> Task[None]:
        for name in names:
            a, b = getattr(ours, name), getattr(theirs, name)
            if isinstance(a, tuple) and name in ("body", "then", "orelse"):
                yield self._bodies(a, b)
                continue
            a, b = (side if isinstance(side, tuple) else () if side is None else (side,) for side in (a, b))
            if len(a) != len(b):
                raise self._unlike(ours, theirs)
            for pair in zip(a, b, strict=True):
                yield self._nodes(*pair)

    def _is_counting(self, node: Node) -> bool:
        return isinstance(node, Expr) and is_index(node.dtype) and self._facts.form(node).is_stable

    def _is_zero(self, form: Polynomial) -> bool:
        return range_of(form) == (0, 0)

    def _is_fixed(self, form: Polynomial) -> bool:
        """Whether it has one value throughout the matched statements."""
        varies = not self._inner.isdisjoint(form.variables)
        return not varies and all(self._is_unchanging(atom.expr) for atom in form.atoms())

    def _counters(self, ours: For, theirs: For) -> None:
        facts, size = self._facts, theirs.stop
        count = facts.form(ours.stop) - facts.form(ours.start)
        if isinstance(size, Var) and size in self._symbolic and size not in self.sizes and self._is_fixed(count):
            stop = build.cast(ours.stop - ours.start + theirs.start, size.dtype)
            self.sizes[size] = self._first[size] = tidied(substitute(stop, self._first))
            facts.bind(size, stop)
        described = facts.form(theirs.stop) - facts.form(theirs.start)
        if not self._is_zero(count - described):
            lengths = [quoted(tidied(substitute(loop.stop - loop.start, self.sizes))) for loop in (ours, theirs)]
            raise self._differs(f"the loop's extent is {lengths[0]}, and in the description it is {lengths[1]}")
        facts.bind(theirs.var, build.cast(ours.var - ours.start, theirs.var.dtype) + theirs.start)
        self._first |= {loop.var: substitute(loop.start, self._first) for loop in (ours, theirs)}

    def _access(self, ours: Load | Store, theirs: Load | Store) -> Task[None]:
        buffer, described = ours.buffer, theirs.buffer
        for trait, a, b in (("type", buffer.dtype, described.dtype), ("scope", buffer.scope, described.scope)):
            if a != b:
                raise self._differs(
                    f"`{buffer.name}` has the {trait} {a}, and the description's `{described.name}` {b}"
                )
        dropped = len(buffer.shape) - len(described.shape)
        if dropped < 0:
            raise self._differs(f"`{buffer.name}` has fewer dimensions than the description's `{described.name}`")
        if buffer.data in self._inner:
            raise self._differs(f"`{buffer.name}` exists only inside the loops")
        starts = []
        for index, wanted in zip(ours.indices, (IntImm(0),) * dropped + theirs.indices, strict=True):
            starts.append((yield self._start(index, wanted, buffer)))
        tile = self.tiles.setdefault(described, Tile(buffer, tuple(starts)))
        if tile.buffer is not buffer:
            names = f"`{tile.buffer.name}` and `{buffer.name}`"
            raise self._differs(f"the description's `{described.name}` would be both {names}")
        for earlier, start in zip(tile.starts, starts, strict=True):
            if not self._is_zero(self._facts.form(start) - self._facts.form(earlier)):
                places = f"{quoted(earlier)} and at {quoted(start)} of `{buffer.name}`"
                raise self._differs(f"the description's `{described.name}` would start both at {places}")

    def _start(self, ours: Expr, theirs: Expr, buffer: Buffer) -> Task[Expr]:
        """The offset that the program's index adds to the description's."""
        if isinstance(ours, Call) and isinstance(theirs, Call) and ours.op is theirs.op is ops.RAMP:
            if not ours.dtype.same_lanes(theirs.dtype):
                raise self._unlike(ours, theirs)
            yield self._nodes(ours.args[1], theirs.args[1])
            ours, theirs = ours.args[0], theirs.args[0]
        if ours.dtype.is_vector or not self._is_counting(theirs):
            yield self._nodes(ours, theirs)
            return IntImm(0)
        (own,), (described,) = map(self._facts.lane_forms, (ours, theirs))
        if not self._is_fixed(own - described):
            indices = f"{quoted(ours)} of `{buffer.name}` is not the description's {quoted(theirs)}"
            raise self._differs(f"the index {indices} plus a fixed offset")
        return tidied(substitute(ours - theirs, self._first))


def _have_same_data(ours: Node, theirs: Node) -> bool:
    if not ours.roles.child_names:
        return first_difference(ours, theirs) is None
    return ours.roles.data(ours) == theirs.roles.data(theirs)
