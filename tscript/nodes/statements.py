"""Statements. A body is a flat tuple, and what a statement declares lasts to the end of its body."""

from __future__ import annotations

from enum import Enum

from tscript.core.dtypes import DType
from tscript.nodes.attributes import NO_ATTRIBUTES, Map
from tscript.nodes.base import Node, binder, compared, ignored, node
from tscript.nodes.expressions import Buffer, Expr, Var


class Stmt(Node):
    __slots__ = ()


Body = tuple[Stmt, ...]


@node
class Evaluate(Stmt):
    """Evaluates an expression for its effect."""

    value: Expr


@node
class Store(Stmt):
    """`buffer[indices] = value`. As in Python, the value is evaluated before the indices."""

    value: Expr
    buffer: Buffer
    indices: tuple[Expr, ...]
    predicate: Expr | None = None


@node
class Let(Stmt):
    """Binds an immutable variable."""

    value: Expr
    var: Var = binder()


@node
class Local(Stmt):
    """Declares a mutable variable."""

    value: Expr | None
    var: Var = binder()


@node
class Assign(Stmt):
    """Gives a new value to the variable of a Local."""

    value: Expr
    var: Var


@node
class Return(Stmt):
    """Ends the function, with a result or without."""

    value: Expr | None = None


@node
class Break(Stmt):
    """Leaves the innermost loop."""


@node
class Continue(Stmt):
    """Goes on with the next iteration of the innermost loop."""


@node
class Assert(Stmt):
    """Fails with the exception named `kind`. The parts of the message are evaluated only then."""

    condition: Expr
    message: tuple[Expr, ...] = ()
    kind: str | None = compared(default=None)


@node
class If(Stmt):
    """An `elif` is an If that stands alone in `orelse`."""

    condition: Expr
    then: Body
    orelse: Body = ()


@node
class While(Stmt):
    """Repeats its body while the condition holds."""

    condition: Expr
    body: Body


class LoopKind(Enum):
    SERIAL = "serial"
    PARALLEL = "parallel"
    VECTORIZED = "vectorized"
    UNROLL = "unroll"
    THREAD_BINDING = "thread_binding"


@node
class For(Stmt):
    """Counts as Python's `range` does. The bounds have the variable's type, and are evaluated once."""

    start: Expr
    stop: Expr
    step: Expr | None
    var: Var = binder()
    body: Body
    kind: LoopKind = compared(default=LoopKind.SERIAL)
    thread: str | None = compared(default=None)
    annotations: Map = NO_ATTRIBUTES

    @property
    def extent(self) -> Expr:
        """How many iterations it has, if it has any."""
        distance = self.stop - self.start
        return distance if self.step is None else -(-distance // self.step)


@node
class Scope(Stmt):
    """Ends the declarations of its body, as `with` does."""

    body: Body


@node
class Attr(Stmt):
    """`T.attr(subject, key, value)`, which holds for the rest of its body."""

    subject: Node
    key: str = compared()
    value: Expr


@node
class LaunchThread(Stmt):
    """Runs the rest of its body once for each thread. Several launches may share one variable."""

    extent: Expr
    var: Var = binder()
    thread: str = compared()


@node
class Allocate(Stmt):
    """Raw memory, which buffers then view."""

    extents: tuple[Expr, ...]
    var: Var = binder()
    dtype: DType = compared()
    condition: Expr | None = None
    annotations: Map = NO_ATTRIBUTES


@node
class AllocateConst(Stmt):
    """Read-only memory that holds `values`."""

    extents: tuple[Expr, ...]
    var: Var = binder()
    dtype: DType = compared()
    values: tuple[int | float, ...] = compared()
    annotations: Map = NO_ATTRIBUTES


@node
class DeclBuffer(Stmt):
    """Names a view of memory that exists."""

    buffer: Buffer


@node
class AllocBuffer(Stmt):
    """A buffer with memory of its own, which lowering may move and shrink."""

    buffer: Buffer = binder()


@node
class Range(Node):
    """`start:stop`, or the one index `start`."""

    start: Expr
    stop: Expr | None = None


@node
class Region(Node):
    """A box of a buffer's elements, with a range for each dimension."""

    buffer: Buffer
    ranges: tuple[Range, ...]


@node
class MatchBuffer(Stmt):
    """Makes `buffer` a view of a region, and defines the new variables that stand alone in its layout."""

    source: Region
    buffer: Buffer = binder()


@node
class Realize(Stmt):
    """The allocation of TVM's older schedules."""

    region: Region
    scope: str = compared(default="")
    condition: Expr | None = None


class AxisKind(Enum):
    SPATIAL = "spatial"
    REDUCE = "reduce"
    SCAN = "scan"
    OPAQUE = "opaque"


@node
class Axis(Node):
    """A variable of a block, which is bound to `value` and ranges from `start` up to `stop`."""

    start: Expr
    stop: Expr
    value: Expr
    var: Var = binder()
    kind: AxisKind = compared(default=AxisKind.SPATIAL)


@node
class Init(Stmt):
    """Runs when each reduce axis of its block is at its start. Only declarations of buffers come before it."""

    body: Body


@node
class Block(Stmt):
    """`reads` and `writes` are None where they were not declared."""

    name: str = ignored()
    predicate: Expr | None
    axes: tuple[Axis, ...]
    body: Body
    reads: tuple[Region, ...] | None = None
    writes: tuple[Region, ...] | None = None
    attrs: Map = NO_ATTRIBUTES


# These hold for the rest of their body, so a script can also write them as `with`.
DECLARATIONS = (Let, Assert, Attr, LaunchThread, Allocate, AllocateConst, DeclBuffer, Realize)


def leading_buffers(body: Body | list[Stmt]) -> int:
    """How many statements at the start of a block's body only declare its buffers."""
    return next((at for at, stmt in enumerate(body) if not isinstance(stmt, AllocBuffer | MatchBuffer)), len(body))
