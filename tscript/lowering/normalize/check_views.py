"""The step of `lower_views` that checks a view against its source where it is handed on.

Whoever gets a view, or a matched view's pointer, trusts its whole shape. Elsewhere only accesses are checked, so the
last tile of a loop may hang over the edge. Every layout must be settled, and a matched view's axes must be its slices.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tscript import ops
from tscript.analysis.layouts import extent_of, flat_index, strides_of, wide
from tscript.analysis.memory import known_memory
from tscript.analysis.views import sliced_axes
from tscript.core.dtypes import INT64
from tscript.nodes import (
    Buffer,
    Call,
    DeclBuffer,
    Evaluate,
    Expr,
    FuncCall,
    LetExpr,
    MatchBuffer,
    Node,
    PrimFunc,
    Stmt,
    StringImm,
    Var,
    build,
)
from tscript.nodes.traversal import children, rewrite, statements
from tscript.transforms.checks import place


def check_views(func: PrimFunc) -> PrimFunc:
    return _Checker(func).checked()


class _Checker:
    def __init__(self, func: PrimFunc) -> None:
        self.func, self.memory = func, known_memory(func)
        self.matches = {stmt.buffer: stmt for stmt in statements(func.body) if isinstance(stmt, MatchBuffer)}
        self.pointers = {v.data: v for v, stmt in self.matches.items() if v.data is not stmt.source.buffer.data}

    def checked(self) -> PrimFunc:
        def rule(node: Node) -> Node | list[Stmt] | None:
            if isinstance(node, Call) and node.op.lazy:
                arms = tuple(map(self._checked_arm, node.args[1:]))
                return None if arms == node.args[1:] else node.replace(args=(node.args[0], *arms))
            if isinstance(node, Stmt):
                operands = (child for child in children(node) if isinstance(child, Expr))
                checks = self._checks([node.buffer.data] if isinstance(node, DeclBuffer) else operands, node)
                return [*map(Evaluate, checks), node]
            return None

        return rewrite(self.func, rule)

    def _checked_arm(self, arm: Expr) -> Expr:
        for check in self._checks([arm], arm):
            arm = LetExpr(check, Var("checked", INT64), arm)
        return arm

    def _checks(self, values: Iterable[Expr], site: Node) -> Iterator[Expr]:
        for view in dict.fromkeys(self._handed_on(values)):
            has_elements = build.all_of(size > 0 for size in view.shape)
            for index, size, what in self._corners(view):
                where = StringImm(f"{place(self.func, site)}: the view {view.name} of {what}")
                check = build.call(ops.CHECKED_INDEX, index, wide(size), where)
                yield build.apply(ops.IF_THEN_ELSE, has_elements, check, build.const(0, INT64))

    def _handed_on(self, values: Iterable[Expr]) -> Iterator[Buffer]:
        """The views that these values pass on, except in the arms of a conditional, which have their own checks."""
        pending: list[Node] = list(values)
        while pending:
            node = pending.pop()
            if isinstance(node, Var) and node in self.pointers:
                yield self.pointers[node]
            elif isinstance(node, Call | FuncCall):
                yield from (arg for arg in node.args if isinstance(arg, Buffer))
            below = node.args[:1] if isinstance(node, Call) and node.op.lazy else children(node)
            pending += (child for child in below if isinstance(child, Expr))

    def _corners(self, view: Buffer) -> list[tuple[Expr, Expr, str]]:
        """The first and the last index that the view takes in each buffer under it, with that buffer's size."""
        found: list[tuple[Expr, Expr, str]] = []
        first: list[Expr] = [build.const(0, INT64)] * len(view.shape)
        shape = list(view.shape)
        while match := self.matches.get(view):
            view, inner = (
                match.source.buffer,
                dict(zip(sliced_axes(match), zip(first, shape, strict=True), strict=True)),
            )
            first, shape = [], []
            for axis, (bounds, size) in enumerate(zip(match.source.ranges, view.shape, strict=True)):
                offset, extent = inner.get(axis, (0, build.const(1, INT64)))
                first.append(start := wide(bounds.start) + offset)
                shape.append(extent)
                what = f"axis {axis} of {view.name}" if view.shape[1:] else view.name
                found += [(start, size, what), (start + wide(extent) - 1, size, what)]
        known = self.memory.get(view.data)
        if known is None:
            return []
        if known.owner is not view and not (known.owner and known.owner.strides):
            part = view.replace(
                shape=tuple(shape), strides=tuple(strides_of(view)), elem_offset=flat_index(view, first)
            )
            least, past = extent_of(part)
            found += [(end, known.capacity(view.dtype), "its memory") for end in (least, past - 1)]
        return found
