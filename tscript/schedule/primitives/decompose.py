"""`decompose_reduction` and `decompose_padding`: what a block does before the rest, in loops of its own."""

from __future__ import annotations

from tscript import ops
from tscript.analysis.accesses import is_first_iteration
from tscript.analysis.nests import mentions
from tscript.nodes import AxisKind, Block, Body, Call, For, Init, Store, build, leading_buffers
from tscript.nodes.traversal import statements
from tscript.schedule.errors import conflict, refusal
from tscript.schedule.handles import BlockHandle, BlockOrName, Loop
from tscript.schedule.hoisting import hoisted, require_may_go_first
from tscript.schedule.legality import commit_keeping_kinds, require_seen
from tscript.schedule.sites import Site
from tscript.schedule.stages import undeclared
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.substitute import substitute


@primitive("DecomposeReduction", "block loop")
def decompose_reduction(sch: State, block: BlockOrName, loop: Loop) -> BlockHandle:
    """Make a block `C_init` of a block's `T.init`, before a loop. The old handle stays with `C_update`.

    for i, k in T.grid(4, 8):            for i_init in range(4): C[i_init] = 0
        with T.init(): C[i] = 0          for i, k in T.grid(4, 8): C[i] += A[i, k]
        C[i] += A[i, k]
    """
    site, outer = _within(sch, block, loop)
    nest, update = without_init(site, outer)
    if update.reads is not None and update.writes is not None:
        update = update.replace(reads=(*update.writes, *update.reads))
    return _commit(sch, site, outer, nest, update.replace(name=f"{update.name}_update"))


def without_init(site: Site[Block], outer: Site[For]) -> tuple[Body, Block]:
    """The nest for a block's `T.init`, to stand before a loop, and the block that is left."""
    block = site.stmt
    init = next((stmt for stmt in block.body if isinstance(stmt, Init)), None)
    if init is None:
        hint = "in plain loops, `distribute` or `unswitch` moves a first value out"
        raise refusal(f"`{block.name}` has no T.init", block, hint)
    require_may_go_first(outer, [init], "its T.init")
    reduced = [axis for axis in block.axes if axis.kind is AxisKind.REDUCE]
    part = (*block.body[: leading_buffers(block.body)], *init.body)
    nest = hoisted(site, outer, f"{block.name}_init", part, is_first_iteration(block), reduced)
    return nest, block.replace(body=tuple(stmt for stmt in block.body if stmt is not init))


@primitive("DecomposePadding", "block loop")
def decompose_padding(sch: State, block: BlockOrName, loop: Loop) -> BlockHandle:
    """Have a block `B_pad_const` fill in the padding value before a loop, and the block itself store only the rest.

    for i in range(8):                               for i_const in range(8): B[i_const] = 0
        B[i] = A[i - 1] if 1 <= i < 7 else 0         for i in range(8):
                                                         if 1 <= i < 7: B[i] = A[i - 1]
    """
    site, outer = _within(sch, block, loop)
    old = site.stmt
    match old.body:
        case (Store(value=Call(op=ops.IF_THEN_ELSE | ops.SELECT, args=(inside, value, padding))) as store,):
            pass
        case _:
            raise refusal(f"`{old.name}` must only store `T.if_then_else(inside, value, padding)`", old)
    if not all(outer.facts.form(each).is_stable for each in (inside, padding)) or mentions(
        padding, *(a.var for a in old.axes)
    ):
        raise refusal("the condition and the padding value may not read data", store)
    scope = outer.scope
    stores = [each for each in scope.inside.made_by(store) if each.writes]
    if found := scope.ordered(scope.inside.all, stores):
        raise conflict(
            found, f"`{store.buffer.name}` cannot be filled before the loops, as they use its earlier values"
        )
    require_seen(outer, scope.inside)
    nest = hoisted(site, outer, f"{old.name}_pad_const", (store.replace(value=padding),), build.TRUE, ())
    condition = substitute(inside, {axis.var: build.cast(axis.value, axis.var.dtype) for axis in old.axes})
    predicate = build.all_of(each for each in (old.predicate, condition) if each is not None)
    return _commit(
        sch, site, outer, nest, undeclared(old).replace(predicate=predicate, body=(store.replace(value=value),))
    )


def _within(sch: State, block: BlockOrName, loop: Loop) -> tuple[Site[Block], Site[For]]:
    site, outer = sch.block(block), sch.loop(loop)
    if outer.stmt not in site.around:
        raise refusal(f"the loop over `{outer.stmt.var.name}` is not around `{site.stmt.name}`", outer.stmt)
    return site, outer


def _commit(sch: State, site: Site[Block], outer: Site[For], nest: Body, rest: Block) -> BlockHandle:
    commit_keeping_kinds(sch, outer.replaced(*nest, *outer.with_inner(site, rest)), nest)
    return sch.block_handle(next(stmt for stmt in statements(nest) if isinstance(stmt, Block)))
