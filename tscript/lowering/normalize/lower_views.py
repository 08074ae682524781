"""Settles every buffer's layout: matched views become accesses of their source, and offsets get their values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tscript import ops
from tscript.analysis.layouts import flat_index, strides_of
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT64
from tscript.lowering.context import Context
from tscript.nodes import (
    AllocBuffer,
    Body,
    Buffer,
    DeclBuffer,
    Expr,
    IntImm,
    Let,
    Load,
    MatchBuffer,
    Node,
    PrimFunc,
    Realize,
    Stmt,
    Store,
    Var,
    build,
)
from tscript.nodes.folding import is_constant, own_effect
from tscript.nodes.traversal import bound_by, rewrite, rewrite_bodies, statements, walk, with_children
from tscript.ops.records import Effect
from tscript.transforms.checks import axis_name, checked_index
from tscript.transforms.substitute import substitute


def lower_views(func: PrimFunc, context: Context) -> PrimFunc:
    # A caller's offset is added to the pointer, so the variable for it is always 0.
    scalars = {param.var for param in func.params}
    offsets = [p.buffer.elem_offset for p in func.params if p.buffer and isinstance(p.buffer.elem_offset, Var)]
    func = substitute(func, {offset: 0 for offset in offsets if offset not in scalars})
    func = _with_open_layouts(_without_aliases(func))
    views = _Views(func, context.options.checked)
    func = rewrite_bodies(func, views.lowered)
    for buffer in walk(func.body):
        if isinstance(buffer, Buffer) and not isinstance(buffer.data, Var):
            raise ScriptError("a view of a computed address must be declared", buffer.span, "use T.decl_buffer")
    return func


def _without_aliases(func: PrimFunc) -> PrimFunc:
    """A view of another name for a pointer becomes a view of the pointer, so that analyses see what it shares."""
    origins: dict[Node, Node] = {}
    for stmt in statements(func.body):
        match stmt:
            case Let(value=Var(mutable=False) as pointer) if pointer.dtype.pointee:
                origins[stmt.var] = origins.get(pointer, pointer)

    def rule(node: Node) -> Node | None:
        return node.replace(data=origins[node.data]) if isinstance(node, Buffer) and node.data in origins else None

    return rewrite(func, rule) if origins else func


def _with_open_layouts(func: PrimFunc) -> PrimFunc:
    """Gives matched views variables for the strides and the offset that they leave unsaid, as a view of one needs them.

    A view without an offset starts at its pointer, so where that is used it must be the first element's address.
    """
    views = [stmt.buffer for stmt in statements(func.body) if isinstance(stmt, MatchBuffer)]
    if not views:
        return func
    matched = set(views)
    pointers = {node for node in walk(func.body, lambda node: node not in matched) if isinstance(node, Var)}
    opened: dict[Node, Buffer] = {}
    addresses: dict[Node, Stmt] = {}
    for view in views:
        strides = view.strides or tuple(Var("stride", INT64) for _ in view.shape)
        opened[view] = view.replace(strides=strides)
        if is_constant(view.elem_offset, 0) and isinstance(view.data, Var):
            data, offset = view.data.replace(), Var("offset", INT64)
            opened[view] = opened[view].replace(data=data, elem_offset=offset)
            if view.data in pointers:
                element, size = build.type_annotation(view.dtype), build.product(view.shape)
                addresses[opened[view]] = Let(build.apply(ops.ACCESS_PTR, element, data, offset, size, 3), view.data)

    def rule(node: Node) -> Node | Body | None:
        if isinstance(node, MatchBuffer) and node.buffer in addresses:
            return node, addresses[node.buffer]
        return opened.get(node)

    return rewrite(func, rule)


def _is_settled(expr: Expr) -> bool:
    """Whether it has the same value at each use of a buffer as at its declaration."""
    return not any(
        isinstance(n, Load) or own_effect(n) > Effect.PURE or getattr(n, "mutable", False) for n in walk(expr)
    )


class _Views:
    def __init__(self, func: PrimFunc, checked: bool) -> None:
        self.func, self.checked = func, checked
        # A variable in a layout is defined by the first statement that can define it.
        self.definer: dict[Expr, Node] = {}
        for node in (*func.params, *statements(func.body)):
            for var in (*bound_by(node), *([node.region.buffer.data] if isinstance(node, Realize) else [])):
                self.definer.setdefault(var, node)

    def lowered(self, body: Body) -> Body:
        for position in reversed(range(len(body))):
            stmt = body[position]
            if isinstance(stmt, MatchBuffer):
                body = (*body[:position], *self._matched(stmt, body[position + 1 :]))
            elif isinstance(stmt, Realize):
                body = (*body[:position], *self._realized(stmt, body[position + 1 :]))
            elif isinstance(stmt, AllocBuffer | DeclBuffer) and (changed := self._declared(stmt, body, position)):
                body = changed
        return body

    def _realized(self, stmt: Realize, rest: Body) -> Body:
        buffer = stmt.region.buffer
        if not isinstance(buffer.data, Var) or not isinstance(self.definer[buffer.data], Realize):
            return rest
        return substitute((AllocBuffer(buffer, span=stmt.span), *rest), {buffer.data: buffer.data.replace()})

    def _declared(self, stmt: AllocBuffer | DeclBuffer, body: Body, position: int) -> Body | None:
        buffer, bindings = stmt.buffer, list[Stmt]()
        if isinstance(stmt, AllocBuffer) and self.definer.get(buffer.data) is not stmt:
            return (*body[:position], DeclBuffer(buffer, span=stmt.span), *body[position + 1 :])
        compact = zip(
            (buffer.elem_offset, *buffer.strides), (IntImm(0), *strides_of(buffer.replace(strides=()))), strict=False
        )
        own = {
            var: build.cast(value, var.dtype)
            for var, value in compact
            if isinstance(var, Var) and self.definer.get(var) is stmt
        }
        if own:
            return (*body[:position], *substitute(body[position:], own))
        settled = with_children(buffer, lambda part: _once(part, bindings, always=part is buffer.data))
        if not bindings:
            return None
        return (*body[:position], *bindings, *substitute(body[position:], {buffer: settled}))

    def _matched(self, stmt: MatchBuffer, rest: Body) -> Body:
        view, source, before = stmt.buffer, stmt.source.buffer, list[Stmt]()
        if view.dtype is not source.dtype:
            raise ScriptError(f"a view of {source.dtype} elements cannot hold {view.dtype}", stmt.span)
        ranges, dropped = stmt.source.ranges, len(stmt.source.ranges) - len(view.shape)
        starts = [_once(each.start, before) for each in ranges]
        sizes = [
            IntImm(1) if each.stop is None else each.stop - start for each, start in zip(ranges, starts, strict=True)
        ]
        strides, offset = strides_of(source)[dropped:], flat_index(source, starts)
        values: dict[Node, Expr] = {view.data: source.data}
        for var, value in (
            *zip(view.shape, sizes[dropped:], strict=True),
            *zip(view.strides, strides, strict=False),
            (view.elem_offset, offset),
        ):
            if isinstance(var, Var) and var not in values and self._is_own(var, stmt):
                values[var] = _once(build.cast(value, var.dtype), before)
        placed = substitute(view, values).replace(strides=tuple(strides), elem_offset=offset)

        def redirect(node: Node) -> Node | None:
            if isinstance(node, Load | Store) and node.buffer is placed:
                indices = [
                    checked_index(index, size, axis_name(self.func, node, axis), node) if self.checked else index
                    for axis, (index, size) in enumerate(zip(node.indices, placed.shape, strict=True))
                ]
                return node.replace(buffer=source, indices=tuple(_shifted(starts, indices)))
            return placed if isinstance(node, Buffer) and node is view else values.get(node)

        return (*before, DeclBuffer(placed), *rewrite(rest, redirect, lambda node: node is not view))

    def _is_own(self, var: Var, stmt: MatchBuffer) -> bool:
        definer = self.definer[var]
        return isinstance(definer, MatchBuffer) and definer.buffer.data is stmt.buffer.data


def _shifted(starts: Sequence[Expr], indices: Sequence[Expr]) -> Iterator[Expr]:
    dropped = len(starts) - len(indices)
    yield from starts[:dropped]
    yield from (start + index for start, index in zip(starts[dropped:], indices, strict=True))


def _once(expr: Node, bindings: list[Stmt], *, always: bool = False) -> Expr:
    """The expression, or a variable that takes its value here."""
    assert isinstance(expr, Expr)
    if _is_settled(expr) and not (always and not isinstance(expr, Var)):
        return expr
    bindings.append(Let(expr, var := Var("data" if always else "start", expr.dtype)))
    return var
