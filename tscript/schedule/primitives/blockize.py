"""`blockize`."""

from __future__ import annotations

from collections.abc import Sequence

from tscript.analysis.accesses import is_first_iteration
from tscript.analysis.control import leaves_early
from tscript.analysis.nests import mentions
from tscript.core.trampoline import run
from tscript.nodes import AxisKind, Block, Body, For, Init, IntImm, Stmt, build
from tscript.nodes.traversal import rewrite, statements
from tscript.schedule.bindings import axis_over, counter_of
from tscript.schedule.errors import ScheduleError, refusal
from tscript.schedule.handles import BlockHandle, BlockOrName, Loop, LoopHandle, labelled
from tscript.schedule.primitives.decompose import without_init
from tscript.schedule.sites import Site, parting
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.simplify import Simplifier
from tscript.transforms.substitute import free_variables, substitute


@primitive("Blockize", "target", "preserve_unit_iters")
def blockize(sch: State, target: Loop | Sequence[BlockOrName], preserve_unit_iters: bool = True) -> BlockHandle:
    """Put a new block around a loop, or around the nests of some blocks. Its axes stand for the loops outside it.

        for io, ii in T.grid(2, 4):          for io in range(2):
            B[io * 4 + ii] = 0                   with T.block("B_o"):
                                                     vio = T.axis.spatial(2, io)
                                                     for ii in range(4): B[vio * 4 + ii] = 0

    The `T.init` of a block inside becomes the new block's, where it runs at the same times there.
    """
    if isinstance(target, LoopHandle | For):
        first: Site[Stmt] = sch.loop(target)
        span: Body = (first.stmt,)
    else:
        first, span = _span([sch.block_handle(sch.block(each).stmt) for each in target], sch)
    if leaves_early(span):
        raise refusal("a `break`, a `continue` or a `return` would leave the new block", first.stmt)
    inner = [stmt for stmt in statements(span) if isinstance(stmt, Block)]
    reduced = [a.value for each in inner for a in each.axes if a.kind is AxisKind.REDUCE]
    used = set(free_variables(span))
    axes = tuple(
        axis_over(loop, AxisKind.REDUCE if mentions(reduced, loop.var) else AxisKind.SPATIAL)
        for loop in first.loops
        if loop.var in used
    )
    name = "_".join([*dict.fromkeys(each.name for each in inner), "o"]) if inner else "block"
    block = Block(name, None, axes, span, span=first.stmt.span)
    if len(inner) == 1 and isinstance(first.stmt, For) and any(isinstance(stmt, Init) for stmt in inner[0].body):
        block = _with_init(
            block, first.up(first.stmt), next(s.up(inner[0]) for s in first.inside() if s.stmt is inner[0])
        )
    block = labelled(block.replace(body=substitute(block.body, {axis.value: counter_of(axis) for axis in axes})))
    body = first.siblings
    sch.commit(first.with_siblings((*body[: first.position], block, *body[first.position + len(span) :])))
    return sch.block_handle(block)


def _span(blocks: list[BlockHandle], sch: State) -> tuple[Site[Stmt], Body]:
    """The statements of one body from the first that holds one of the blocks to the last."""
    sites = [sch.block(each) for each in blocks]
    if not sites:
        raise refusal("it needs at least one block")
    tops = [top for each in sites[1:] for top in parting(sites[0], each) or (None,)] or [sites[0].up(sites[0].path[0])]
    if None in tops:
        raise refusal("the blocks must follow each other in one body, and none may hold another", sites[0].stmt)
    depth = min(len(top.around) for top in tops if top)
    positions = [site.up(site.path[depth]).position for site in sites]
    first = sites[0].up(sites[0].path[depth])
    return first.beside(first.siblings[min(positions)]), first.siblings[min(positions) : max(positions) + 1]


def _with_init(block: Block, loop: Site[For], inner: Site[Block]) -> Block:
    """The new block with the inner one's T.init as its own, if that runs just when the new reduce axes start."""
    try:
        nest, update = without_init(inner, loop)
    except ScheduleError:
        return block
    init = next(stmt for stmt in statements(nest) if isinstance(stmt, Block))
    starts = substitute(
        is_first_iteration(block), {axis.var: build.cast(axis.value, axis.var.dtype) for axis in block.axes}
    )
    facts, wanted = loop.scope_of(nest).facts, build.TRUE if init.predicate is None else init.predicate
    with facts.scope():
        facts.learn(wanted)
        if not all(facts.is_nonnegative(form, thoroughly=True) for form in facts.constraints(starts)):
            return block
    zero = {axis.value: build.cast(axis.start, axis.value.dtype) for axis in block.axes if axis.kind is AxisKind.REDUCE}
    left = run(Simplifier(facts).expression(substitute(wanted, zero)))
    plain = init.replace(predicate=None if isinstance(left, IntImm) and left.value else left)
    nest = rewrite(nest, {init: plain}.get, lambda node: isinstance(node, For))
    return block.replace(body=(Init(nest), *loop.with_inner(inner, update)))
