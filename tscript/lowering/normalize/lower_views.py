"""Settles every buffer's layout: matched views become accesses of their source, and offsets get their values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from tscript import ops
from tscript.analysis.layouts import flat_index, strides_of, wide
from tscript.analysis.views import extent_along, kept_axes, mismatch, required_extents, sliced_axes
from tscript.arith.analyzer import Analyzer
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT64
from tscript.lowering.context import Context
from tscript.lowering.normalize.check_views import check_views
from tscript.nodes import (
    AllocBuffer,
    Assert,
    Body,
    Buffer,
    DeclBuffer,
    Expr,
    FuncCall,
    IntImm,
    Let,
    Load,
    MatchBuffer,
    Node,
    Param,
    PrimFunc,
    Range,
    Realize,
    Stmt,
    Store,
    StringImm,
    Var,
    build,
)
from tscript.nodes.folding import is_constant, own_effect
from tscript.nodes.traversal import bound_by, rewrite, rewrite_bodies, statements, walk, with_children
from tscript.ops.records import Effect
from tscript.transforms.checks import axis_name, checked_index
from tscript.transforms.simplify import simplify
from tscript.transforms.substitute import substitute


def lower_views(func: PrimFunc, context: Context) -> PrimFunc:
    # A caller's offset is added to the pointer, so the variable for it is always 0.
    scalars = {param.var for param in func.params}
    offsets = [p.buffer.elem_offset for p in func.params if p.buffer and isinstance(p.buffer.elem_offset, Var)]
    func = substitute(func, {offset: 0 for offset in offsets if offset not in scalars})
    func = _without_aliases(_with_views_as_arguments(func, context))
    func = rewrite_bodies(func, _Views(func, context.options.checked).settled)
    func = _with_open_layouts(check_views(func) if context.options.checked else func)
    func = rewrite_bodies(func, _Views(func, context.options.checked).redirected)
    for buffer in walk(func.body):
        if isinstance(buffer, Buffer) and not isinstance(buffer.data, Var):
            raise ScriptError("a view of a computed address must be declared", buffer.span, "use T.decl_buffer")
    return func


def _with_views_as_arguments(func: PrimFunc, context: Context) -> PrimFunc:
    """TVM passes `A.data` for the buffer `A`, and a matched view's pointer says nothing of its strides."""
    views = {stmt.buffer.data: stmt.buffer for stmt in statements(func.body) if isinstance(stmt, MatchBuffer)}

    def argument(arg: Expr | Buffer, param: Param) -> Expr | Buffer:
        view = views.get(arg) if isinstance(arg, Var) else None
        return view if view and param.buffer and len(view.shape) == len(param.buffer.shape) else arg

    def rule(node: Node) -> Node | None:
        if not isinstance(node, FuncCall) or node.callee not in context.functions:
            return None
        return node.replace(args=tuple(map(argument, node.args, context.functions[node.callee].params)))

    return rewrite(func, rule) if views else func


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

    def settled(self, body: Body) -> Body:
        """The body with each layout evaluated once, where it is declared."""
        for position in reversed(range(len(body))):
            stmt = body[position]
            if isinstance(stmt, MatchBuffer):
                body = (*body[:position], *self._matched(stmt, body[position + 1 :]))
            elif isinstance(stmt, Realize):
                body = (*body[:position], *self._realized(stmt, body[position + 1 :]))
            elif isinstance(stmt, AllocBuffer | DeclBuffer) and (changed := self._declared(stmt, body, position)):
                body = changed
        return body

    def redirected(self, body: Body) -> Body:
        for position in reversed(range(len(body))):
            if isinstance(stmt := body[position], MatchBuffer):
                body = (*body[:position], *self._redirected(stmt, body[position + 1 :]))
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
        """Lower one matched view. It then has the shape of its region, and runs along the axes that are slices."""
        view, axes, before = stmt.buffer, kept_axes(stmt), list[Stmt]()
        starts = [_once(each.start, before) for each in stmt.source.ranges]
        extents = [_once(_extent(each, start), before) for each, start in zip(stmt.source.ranges, starts, strict=True)]
        values = self._own_values(stmt, zip(view.shape, (extents[axis] for axis in axes), strict=True), before)
        sizes = [_once(substitute(size, values), before) for size in required_extents(stmt, axes)]
        before += _shape_checks(stmt, sizes, extents)
        ranges = (Range(start, start + extents[axis] if axis in axes else None) for axis, start in enumerate(starts))
        shaped = view.replace(shape=tuple(self._nonnegative(sizes[axis]) for axis in axes))
        settled = stmt.replace(source=stmt.source.replace(ranges=tuple(ranges)), buffer=shaped)

        def rule(node: Node) -> Node | None:
            return shaped if node is view else values.get(node)

        return (*before, settled, *rewrite(rest, rule, lambda node: node is not view))

    def _redirected(self, stmt: MatchBuffer, rest: Body) -> Body:
        view, source, axes, before = stmt.buffer, stmt.source.buffer, sliced_axes(stmt), list[Stmt]()
        starts = [each.start for each in stmt.source.ranges]
        strides, offset = [strides_of(source)[axis] for axis in axes], flat_index(source, starts)
        layout = *zip(view.strides, strides, strict=False), (view.elem_offset, offset)
        values = self._own_values(stmt, layout, before) | {view.data: source.data}
        placed = view.replace(data=source.data, strides=tuple(strides), elem_offset=offset)

        def redirect(node: Node) -> Node | None:
            if isinstance(node, Load | Store) and node.buffer is placed:
                indices = [
                    checked_index(index, size, axis_name(self.func, node, axis), node) if self.checked else index
                    for axis, (index, size) in enumerate(zip(node.indices, view.shape, strict=True))
                ]
                shifted = _shifted(starts, axes, indices)
                if any(index.dtype.is_vector for index in shifted[:-1]):
                    message = f"`{view.name}` drops the last axis of `{source.name}`, so it takes no vector index"
                    raise ScriptError(message, node.span, "use a T.vectorized loop")
                return node.replace(buffer=source, indices=shifted)
            return placed if isinstance(node, Buffer) and node is view else values.get(node)

        return (*before, DeclBuffer(placed), *rewrite(rest, redirect, lambda node: node is not view))

    @cached_property
    def facts(self) -> Analyzer:
        return Analyzer.of(self.func)

    def _nonnegative(self, size: Expr) -> Expr:
        """A region that stops before it starts is empty."""
        return size if self.facts.interval(size)[0] >= 0 else build.apply(ops.MAX, size, IntImm(0, size.dtype))

    def _own_values(self, stmt: MatchBuffer, layout: Iterable[tuple[Expr, Expr]], lets: list[Stmt]) -> dict[Node, Expr]:
        """The values of the variables that the statement defines, from pairs of what is declared and what is found."""
        values: dict[Node, Expr] = {}
        for var, value in layout:
            definer = self.definer.get(var)
            if var not in values and isinstance(definer, MatchBuffer) and definer.buffer.data is stmt.buffer.data:
                values[var] = _once(build.cast(value, var.dtype), lets)
        return values


def _extent(bounds: Range, start: Expr) -> Expr:
    """`start` has the value of the range's own, which is not evaluated again."""
    extent = simplify(extent_along(bounds))
    return extent if _is_settled(extent) else extent_along(bounds.replace(start=start))


def _shape_checks(stmt: MatchBuffer, sizes: Sequence[Expr], extents: Sequence[Expr]) -> Iterator[Stmt]:
    for axis, (size, extent) in enumerate(zip(sizes, extents, strict=True)):
        agree = simplify(build.equal(*(build.apply(ops.MAX, wide(each), 0) for each in (size, extent))))
        if not is_constant(agree, 1):
            message = StringImm(mismatch(stmt, axis)), size, StringImm(", but it is "), extent
            yield Assert(agree, message, "ValueError", span=stmt.span)


def _shifted(starts: Sequence[Expr], axes: Sequence[int], indices: Sequence[Expr]) -> tuple[Expr, ...]:
    """The indices into the source. A narrow start is widened, so that its sum with an index does not wrap."""
    shifted = [wide(start) if start.dtype.bits < 32 else start for start in starts]
    for axis, index in zip(axes, indices, strict=True):
        shifted[axis] += index
    return tuple(shifted)


def _once(expr: Node, bindings: list[Stmt], *, always: bool = False) -> Expr:
    """The expression, or a variable that takes its value here."""
    assert isinstance(expr, Expr)
    if _is_settled(expr) and not (always and not isinstance(expr, Var)):
        return expr
    bindings.append(Let(expr, var := Var("data" if always else "start", expr.dtype)))
    return var
