"""`transform_layout`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.nests import nested
from tscript.analysis.regions import bounds
from tscript.analysis.relations import Relations
from tscript.arith import solver
from tscript.core.dtypes import INT64
from tscript.nodes import Block, Body, Buffer, Expr, For, IntImm, Load, Node, Stmt, Store, Var, build
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import rewrite, rewrite_statements, walk
from tscript.schedule.buffers import BufferArgument, buffer_of, require_direct
from tscript.schedule.errors import conflict, refusal
from tscript.schedule.handles import BlockOrName
from tscript.schedule.index_maps import IndexMap
from tscript.schedule.legality import allocation_of
from tscript.schedule.nesting import nest_over
from tscript.schedule.sites import Site
from tscript.schedule.stages import copy_of, require_distinct_elements, undeclared
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.substitute import substitute


@primitive("TransformLayout", "block index_map", "buffer pad_value assume_injective_transform")
def transform_layout(
    sch: State,
    block: BlockOrName,
    buffer: BufferArgument,
    index_map: Callable[..., Any] | IndexMap,
    pad_value: float | Expr | Callable[..., Any] | None = None,
    *,
    assume_injective_transform: bool = False,
) -> None:
    """Store a buffer's elements at other indices, throughout the function. For a parameter, callers must follow.

        for i in range(6): B[i] = A[i]       for i in range(6): B[i // 4, i % 4] = A[i]

    If the function writes the buffer, the places that no element takes get `pad_value`. That no two elements share a
    place is proved, and never assumed.
    """
    user = sch.block(block)
    old = buffer_of(user, buffer, written=None)
    # The layout holds wherever the buffer does, so nothing may be used that is known only around the block.
    allocation = allocation_of(user, old.data)
    site = next(each for each in sch.sites(user.func.name) if allocation in (None, each.stmt))
    if old is not (allocation and allocation.buffer) and old not in site.facts.parameters:
        raise refusal(f"`{old.name}` is a view of other memory, which would keep its layout", user.stmt)
    require_direct(site.func.body, old)
    require_distinct_elements(site, old)
    mapping = IndexMap.of(index_map, len(old.shape))
    variables = tuple(Var(name, size.dtype) for name, size in zip(mapping.names, old.shape, strict=True))
    results = mapping.applied(variables)
    loops = [For(IntImm(0, size.dtype), size, None, var, ()) for var, size in zip(variables, old.shape, strict=True)]
    new = old.replace(shape=(shape := _shape(site, results, loops)), strides=())
    new = new.replace(elem_offset=IntImm(0, shape[0].dtype)) if shape and is_constant(old.elem_offset, 0) else new
    scope = site.scope_of(nested(loops, (Store(Load(old, variables), new, results),)))
    store = next(each for each in scope.inside if each.writes)
    if found := scope.ordered([store], [store]):
        raise conflict(found, f"two elements of `{old.name}` might share a place")
    assert sch.running is not None
    sch.running |= {"index_map": mapping, "buffer": buffer.name if isinstance(buffer, Buffer) else buffer}

    def moved(node: Node) -> Node | None:
        if not isinstance(node, Load | Store) or node.buffer is not old:
            return None
        if any(index.dtype.is_vector for index in node.indices):
            raise refusal(f"`{old.name}` is used in vectors here", node)
        return node.replace(
            buffer=new,
            indices=substitute(
                results, {var: build.cast(index, var.dtype) for var, index in zip(variables, node.indices, strict=True)}
            ),
        )

    def declares(stmt: Node) -> Node | None:
        return undeclared(stmt) if isinstance(stmt, Block) and old in walk(stmt) else None

    func = rewrite_statements(site.func, declares)
    func = substitute(rewrite(func, moved), {old: new})
    writers = [n for n, stmt in enumerate(site.func.body) if old.data in Accesses([stmt]).written]
    if pad_value is not None:
        padding = IndexMap.of(pad_value, len(shape)) if callable(pad_value) else pad_value
        sch.running["pad_value"] = padding
        with solver.budget(8):
            filling = _padding(site, new, padding, Relations(scope), store) if writers else ()
        func = (
            func.replace(body=(*func.body[: writers[-1] + 1], *filling, *func.body[writers[-1] + 1 :]))
            if filling
            else func
        )
    sch.commit(func)


def _shape(site: Site[Stmt], results: Sequence[Expr], loops: list[For]) -> tuple[Expr, ...]:
    facts, shape = site.outside(), []
    facts.bind_all(loops)
    for index in results:
        box = (
            bounds(facts, form := facts.exact(index), {loop.var for loop in loops}) if index.dtype.is_integer else None
        )
        if box is None or not form.is_stable or not facts.is_nonnegative(form):
            raise refusal(f"the new index `{index.script()}` might be negative, or has no known range")
        shape.append((box[1] + 1).expr(index.dtype))
    return tuple(shape)


def _padding(site: Site[Stmt], buffer: Buffer, value: Any, relations: Relations, store: Access) -> Body:
    whole = relations.box([(IntImm(0, INT64), size) for size in buffer.shape])
    unused = whole.subtract(relations.touched(store).range())
    if relations.doubt:
        raise refusal(f"it is not known which places are padding, since {relations.doubt}")
    if unused.intersect_params(relations.context()).is_empty():
        return ()
    block = copy_of(f"buffer_{buffer.name}_padding", buffer, buffer)
    indices = [axis.var for axis in block.axes]
    block = block.replace(
        body=(build.store(buffer, indices, value.applied(indices)[0] if isinstance(value, IndexMap) else value),)
    )
    return nest_over(
        block,
        [None] * len(indices),
        site.outside(),
        keeps_units=True,
        condition=lambda _, values: relations.condition(unused, whole, values),
    )
