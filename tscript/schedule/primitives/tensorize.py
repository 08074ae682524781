"""`tensorize`."""

from __future__ import annotations

from itertools import permutations

from tscript.analysis.nests import mentions, nested
from tscript.core.diagnostics import ScriptError
from tscript.core.trampoline import run
from tscript.nodes import (
    AllocBuffer,
    AxisKind,
    Block,
    Body,
    Expr,
    For,
    If,
    Init,
    Let,
    Load,
    MatchBuffer,
    Node,
    PrimFunc,
    Scope,
    Stmt,
    Store,
    build,
    leading_buffers,
)
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import bodies, rewrite, rewrite_statements, statements
from tscript.schedule.errors import refusal
from tscript.schedule.handles import BlockOrName, Loop, with_new_labels
from tscript.schedule.instantiate import instantiate, without_root
from tscript.schedule.intrinsics import TensorIntrin, resolved
from tscript.schedule.legality import require_seen
from tscript.schedule.matching import Match
from tscript.schedule.primitives.decompose import without_init
from tscript.schedule.sites import Site
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.simplify import Simplifier
from tscript.transforms.substitute import refresh, substitute


@primitive("Tensorize", "block_or_loop", "tensor_intrin preserve_unit_iters")
def tensorize(
    sch: State, block_or_loop: Loop | BlockOrName, tensor_intrin: str | TensorIntrin, preserve_unit_iters: bool = True
) -> None:
    """Put the implementation of an intrinsic in the place of a loop that matches its description.

        for i in range(4):               with T.block("B_tile"):
            B[r, i] = A[r, i]                ...  # the implementation, on views of A[r, 0:4] and B[r, 0:4]

    For a block, the loops are those inside it, or as many around it as the description has. A `T.init` that the
    description lacks is run first.
    """
    try:
        intrin = resolved(tensor_intrin)
    except ValueError as error:
        raise refusal(str(error)) from None
    site: Site[Stmt] = sch.either(block_or_loop)
    desc = refresh(intrin.desc)
    names = [
        each.name if isinstance(each, Block) else each.buffer.name
        for each in statements(site.stmt)
        if isinstance(each, Block | Store)
    ]
    wanted = tensor_intrin if isinstance(tensor_intrin, str) else desc.name
    title = f"`{names[0] if names else 'the loop'}` does not match `{wanted}`"
    try:
        _replace(sch, site, desc, intrin.impl, f"{names[0] if names else 'loop'}_tile")
    except ScriptError as error:
        error.message = f"{title}: {error.message}"
        raise error.at(next((s.span for s in statements(site.stmt) if isinstance(s, Block)), site.stmt.span)) from None


def _replace(sch: State, site: Site[Stmt], desc: PrimFunc, impl: PrimFunc, name: str) -> None:
    if isinstance(block := site.stmt, Block):
        needed = _depth(without_root(desc.body)) - _depth(update := _update(block))
        if needed <= 0 and update:  # the block holds the loops itself
            first = site.down(update[0])
            sch.commit(
                first.with_siblings((*block.body[: first.position], *_implemented(first, update, desc, impl, name)))
            )
            return
        if len(site.loops) < max(needed, 1):
            raise refusal(f"the description needs {needed} loops around it, and it has {len(site.loops)}")
        site = site.up(site.loops[-needed])
    before: Body = ()
    body: Body = (site.stmt,)
    started = [
        each
        for each in site.inside()
        if isinstance(each.stmt, Block) and any(isinstance(s, Init) for s in each.stmt.body)
    ]
    if started and not any(isinstance(stmt, Init) for stmt in statements(desc)):
        assert isinstance(site.stmt, For) and isinstance(started[0].stmt, Block)
        before, update_block = without_init(started[0].up(started[0].stmt), site.up(site.stmt))
        body = site.with_inner(started[0], update_block)
    sch.commit(site.replaced(*before, *_implemented(site, body, desc, impl, name)))


def _update(block: Block) -> Body:
    return tuple(stmt for stmt in block.body[leading_buffers(block.body) :] if not isinstance(stmt, Init))


def _depth(body: Body) -> int:
    """The depth of the deepest loop, outside any T.init."""
    deepest, stack = 0, [(stmt, 0) for stmt in body]
    while stack:
        stmt, depth = stack.pop()
        depth += isinstance(stmt, For)
        deepest = max(deepest, depth)
        stack += [(each, depth) for part in bodies(stmt).values() for each in part if not isinstance(each, Init)]
    return deepest


def _implemented(site: Site[Stmt], body: Body, desc: PrimFunc, impl: PrimFunc, name: str) -> Body:
    """What stands in the place of statements at a site."""
    scope = site.scope_of(body)
    require_seen(site, scope.inside)
    facts, is_unchanging = (
        scope.facts,
        lambda value: all(map(scope.variation().is_unchanging, scope.facts.form(value).atoms())),
    )
    inner, theirs = (_without_blocks(each, site) for each in (body, without_root(desc.body)))
    loops: list[For] = []
    guards: list[Expr] = []  # the conditions that hold for all of the loops or for none
    while len(inner) == 1:
        if isinstance(only := inner[0], For):
            loops.append(only)
            inner = only.body
        elif (
            isinstance(only, If)
            and not only.orelse
            and facts.form(only.condition).is_stable
            and not mentions(only.condition, *(loop.var for loop in loops))
        ):
            guards.append(only.condition)
            inner = only.then
        else:
            break
    match = Match(desc, facts, is_unchanging)
    match.check(nested(loops, inner), theirs)
    _require_apart(site, match, theirs)
    made = with_new_labels(instantiate(name, desc, impl, match, facts))
    return (If(build.all_of(guards), made, span=site.stmt.span),) if guards else made


def _without_blocks(body: Body, site: Site[Stmt]) -> Body:
    """The body with values in the place of axes and other names, and each T.init under its condition."""
    scope = site.scope_of(body)

    def opened(stmt: Node) -> Body | None:
        if not isinstance(stmt, Block):
            return stmt.body if isinstance(stmt, Scope) else None
        reduced = [axis for axis in stmt.axes if axis.kind is AxisKind.REDUCE]
        is_first = build.all_of(build.equal(axis.var, axis.start) for axis in reduced)
        inner = (
            *(Let(build.cast(axis.value, axis.var.dtype), axis.var, span=axis.span) for axis in stmt.axes),
            *(s.replace(body=(If(is_first, s.body, span=s.span),)) if isinstance(s, Init) else s for s in stmt.body),
        )
        if stmt.predicate is None or is_constant(run(Simplifier(scope.facts).expression(stmt.predicate)), 1):
            return inner
        return (If(stmt.predicate, inner, span=stmt.span),)

    body, values = rewrite_statements(body, opened), dict[Node, Node]()
    for stmt in statements(body):
        is_name = isinstance(stmt, Let) and stmt.var.dtype.is_number
        if (
            isinstance(stmt, Let)
            and is_name
            and all(map(scope.variation().is_unchanging, scope.facts.form(stmt.value).atoms()))
        ):
            values[stmt.var] = rewrite(stmt.value, values.get)
    body = rewrite_statements(body, lambda stmt: () if isinstance(stmt, Let) and stmt.var in values else None)
    return substitute(body, values)


def _require_apart(site: Site[Stmt], match: Match, described: Body) -> None:
    """An implementation may take its buffers to be distinct."""
    written = {stmt.buffer for stmt in statements(described) if isinstance(stmt, Store)}
    for first, second in permutations(match.tiles, 2):
        if first not in written:
            continue
        views = [
            MatchBuffer(match.region(each), refresh(AllocBuffer(substitute(each, match.sizes))).buffer)
            for each in (first, second)
        ]
        a, b = (view.buffer for view in views)
        scope = site.scope_of((*views, probe := Store(Load(b, ()), a, (), span=site.stmt.span)))
        read, write = scope.inside.made_by(probe)[-2:]
        if scope.between([write], [read], [{}]):
            problem = (
                f"the description writes `{first.name}`, which may overlap its `{second.name}` in `{write.buffer.name}`"
            )
            raise refusal(problem, hint="for work in place, use a description with one buffer for both")
