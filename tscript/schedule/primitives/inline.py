"""`compute_inline` and `reverse_compute_inline`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.dataflow import exposed_read
from tscript.analysis.dependences import Dependences
from tscript.analysis.nests import mentions
from tscript.analysis.relations import Relations
from tscript.arith import solver
from tscript.arith.analyzer import Analyzer
from tscript.nodes import (
    AllocBuffer,
    Block,
    Body,
    Buffer,
    Call,
    Expr,
    If,
    Init,
    Let,
    Load,
    Node,
    PrimFunc,
    Stmt,
    Store,
    Var,
    build,
)
from tscript.nodes.folding import can_drop
from tscript.nodes.traversal import Tree, rewrite, rewrite_statements, walk
from tscript.schedule.errors import conflict, refusal
from tscript.schedule.handles import BlockOrName, Loop, is_implicit
from tscript.schedule.legality import allocation_of, commit_keeping_kinds, require_never_before, require_seen
from tscript.schedule.primitives.find import as_handles
from tscript.schedule.sites import Site
from tscript.schedule.stages import (
    Stage,
    is_in_range,
    require_distinct_elements,
    require_used_only_in,
    require_written_first,
    undeclared,
)
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.substitute import refresh, substitute


@primitive("ComputeInline", "block")
def compute_inline(sch: State, block: BlockOrName) -> None:
    """Compute the elements of a temporary where they are read, and drop it.

    for i in range(8): B[i] = A[i] * 2       for i in range(8): C[i] = A[i] * 2 + 1
    for i in range(8): C[i] = B[i] + 1
    """
    site = sch.block(block)
    memory = _single_store(site.stmt).buffer.data
    stage = Stage(sch, site, _shared_depth(site, memory))
    stage.require_temporary_outputs()
    store = _single_store(stage.block)
    if any(each.memory is memory and not each.writes for each in stage.accesses):
        raise refusal(f"`{stage.name}` reads elements of `{store.buffer.name}` to compute others", store)
    if not can_drop(store):
        raise refusal(f"`{stage.name}` may fail, also for an element that nothing reads", store)
    values = _axes_from(stage, store.indices, store.buffer, "write")
    stage.require_settled_inputs()
    body, first = stage.top.siblings, stage.top.position
    last = max(n for n, stmt in enumerate(body) if n == first or Accesses([stmt], stage.facts).touches(memory))
    require_used_only_in(stage.top, (*body[:first], *body[last + 1 :]), stage.writes, "the statements after its block")
    old = stage.top.scope_of(body[first : last + 1])
    require_seen(stage.top, old.inside)
    own = set(old.inside.made_by(stage.block))
    reads = [each for each in old.inside.by_memory[memory] if each not in own]
    for each in reads:
        if each.writes or each.node.buffer is not store.buffer or each.elements or each.node.predicate is not None:
            raise refusal(f"`{store.buffer.name}` is used here for more than to read one element", each.stmt)
        if not all(map(can_drop, each.node.indices)):  # the inlined value may not use that index
            raise refusal(f"this index of `{store.buffer.name}` may fail, so the element must be read", each.stmt)
    require_written_first(old, [memory], f"may be read where `{stage.name}` has not just written it")
    made: set[Node] = set()

    def computed(node: Node) -> Node | None:
        if isinstance(node, Load) and node.buffer is store.buffer:
            made.update(walk(value := refresh(store.value, values(node.indices))))
            return value
        return None

    left, rest = (_rewritten(part, store.buffer, computed) for part in (stage.without_it(), body[first + 1 : last + 1]))
    scope = stage.top.scope_of((*left, *rest))
    inputs = {each.memory for each in stage.reads}
    moved = [each for each in scope.inside.all if each.memory in inputs and (each.node in made or not each.indices)]
    later = (each for each in scope.inside.made_by(*rest) if each.writes)
    require_never_before(scope, later, (each for each in moved if not each.writes), f"inlining `{stage.name}`")
    commit_keeping_kinds(
        sch, _without_allocation(stage.top.with_siblings((*body[:first], *left, *rest, *body[last + 1 :])), memory)
    )


@primitive()
def inline(sch: State, loop: Loop) -> None:
    """`compute_inline` for the one store of a plain nest."""
    stores = [site for site in sch.loop(loop).inside() if isinstance(site.stmt, Store)]
    if len(stores) != 1:
        raise refusal("the nest must do nothing but store one element", sch.loop(loop).stmt)
    compute_inline(sch, as_handles(sch, stores)[0])


@primitive("ReverseComputeInline", "block")
def reverse_compute_inline(sch: State, block: BlockOrName) -> None:
    """Do what the only consumer of a temporary does where its producer stores, and drop the temporary.

        for i in range(8): B[i] = A[i] * 2       for i in range(8): C[i] = A[i] * 2 + 1
        for i in range(8): C[i] = B[i] + 1

    The producer may be a reduction only if the consumer is a plain copy.
    """
    site = sch.block(block)
    loads = [
        n for n in walk(_single_store(site.stmt).value) if isinstance(n, Load) and allocation_of(site, n.buffer.data)
    ]
    if not loads:
        raise refusal(f"`{site.stmt.name}` reads no temporary", site.stmt)
    writers = [
        each.memory
        for each in Accesses(site.func.body).all
        if each.writes and each.memory in {n.buffer.data for n in loads}
    ]
    memory = writers[-1] if writers else loads[0].buffer.data
    stage = Stage(sch, site, _shared_depth(site, memory))
    store = _single_store(stage.block)
    source, *others = (n for n in walk(store.value) if isinstance(n, Load) and n.buffer.data is memory)
    forms = [[stage.facts.exact(index).key for index in each.indices] for each in (source, *others)]
    if any(form != forms[0] for form in forms) or any(each.buffer is not source.buffer for each in others):
        raise refusal(f"`{stage.name}` reads several elements of `{source.buffer.name}`", store)
    require_distinct_elements(stage.top, source.buffer)
    values = _axes_from(stage, source.indices, source.buffer, "read")
    if stage.ordered or memory in stage.outputs or stage.reads_old_output:
        raise refusal(f"`{stage.name}` must write each element once, from other memory", stage.block)
    if found := stage.scope.ordered(stage.others, stage.accesses):
        raise conflict(found, f"`{stage.name}` must stay after another access of `{found.first.buffer.name}`")
    body, last = stage.top.siblings, stage.top.position
    first = min(n for n, stmt in enumerate(body) if n == last or Accesses([stmt], stage.facts).touches(memory))
    rest = (*body[:first], *stage.without_it(), *body[last + 1 :])
    require_used_only_in(
        stage.top, rest, [next(e for e in stage.reads if e.memory is memory)], "its producer and this block"
    )
    old = stage.top.beside(body[first]).scope_of(body[first : last + 1])
    require_seen(stage.top, old.inside)
    require_written_first(old, [memory], "may be read where its producer has not just written it")
    _require_produced_everywhere(stage, store, source, body[first:last])
    before = old.inside.made_by(*body[first:last])
    uses = [each for each in before if each.memory is memory]
    is_copy = store.value is source
    for each in uses:
        if not (each.writes or is_copy) or each.node.buffer is not source.buffer or each.elements:
            problem = f"`{source.buffer.name}` is also read here, so what `{stage.name}` computes cannot take its place"
            raise refusal(problem, each.stmt)
    is_whole = stage.covers_domain()
    if not is_whole and not _reads_all(
        old, uses, [each for each in old.inside.made_by(stage.block) if each.memory is memory]
    ):
        raise refusal(f"`{stage.name}` may not read all that is written to `{source.buffer.name}`", stage.block)
    made: set[Node] = set()

    def redirected(node: Node) -> Node | None:
        if not isinstance(node, Load | Store) or node.buffer is not source.buffer:
            return None
        axes = values(node.indices)
        inside = _in_domain(stage, node.indices, source, axes, old.facts) if is_whole else build.TRUE
        result: Load | Store = node.replace(buffer=store.buffer, indices=substitute(store.indices, axes))
        if isinstance(result, Store):
            value = refresh(rewrite(store.value, dict.fromkeys((source, *others), result.value).get), axes)
            result = result.replace(value=value)
            made.update(set(walk((value, *result.indices))).difference(walk(node)))
        made.add(result)
        if inside is not build.TRUE and isinstance(result, Load):
            raise refusal(f"`{stage.name}` copies only a part of `{source.buffer.name}`", stage.block)
        return (
            If(inside, (result,), span=node.span) if isinstance(result, Store) and inside is not build.TRUE else result
        )

    changed = _rewritten(body[first:last], source.buffer, redirected)
    scope = stage.top.beside(body[first]).scope_of(changed)
    touched = {each.memory for each in stage.accesses}
    shared = [each for each in scope.inside.all if each.memory in touched]
    # The read of a variable has no node of its own, so it goes by its statement.
    mine = [each for each in shared if (each.stmt if each.memory in scope.inside.by_variable else each.node) in made]
    theirs = [each for each in shared if each not in mine]
    require_never_before(scope, mine, theirs, f"inlining `{stage.name}`")
    func = stage.top.with_siblings((*body[:first], *changed, *stage.without_it(), *body[last + 1 :]))
    commit_keeping_kinds(sch, _without_allocation(func, memory))


def _require_produced_everywhere(stage: Stage, store: Store, source: Load, producers: Body) -> None:
    """The consumer will run only where the element is stored, even if it reads that under a condition."""
    if source in walk(store.value, lambda node: not (isinstance(node, Call) and node.op.lazy)):
        return
    probe = Let(source, Var("probe", source.dtype))
    consumer = stage.top.with_inner(stage.site, stage.block.replace(body=(probe,)))
    scope = stage.top.beside(producers[0]).scope_of((*producers, *consumer))
    read = next(each for each in scope.inside.made_by(probe) if each.memory is source.buffer.data)
    if not is_in_range(scope.facts, read) or exposed_read(scope, read.memory):
        raise refusal(f"`{stage.name}` may also run where `{source.buffer.name}` has no element for it", store)


def _reads_all(scope: Dependences, uses: list[Access], reads: list[Access]) -> bool:
    with solver.budget(4):
        relations = Relations(scope)
        read = relations.touched(reads[0]).range()
        return not relations.doubt and all(relations.is_subset(relations.touched(each).range(), read) for each in uses)


def _in_domain(stage: Stage, indices: tuple[Expr, ...], read: Load, axes: dict[Var, Expr], facts: Analyzer) -> Expr:
    """Whether the consumer reads the element at these indices."""
    tests = []
    for axis in stage.axes:
        value = facts.exact(axes[axis.var])
        tests += [axis.start <= axes[axis.var]] * (not facts.is_nonnegative(value - facts.exact(axis.start)))
        is_below = any(
            index is axes[axis.var] and facts.exact(size).key == facts.exact(axis.stop).key
            for index, size in zip(indices, read.buffer.shape, strict=True)
        )
        tests += [axes[axis.var] < axis.stop] * (
            not is_below and not facts.is_nonnegative(facts.exact(axis.stop) - value - 1)
        )
    for index, wanted in zip(indices, substitute(read.indices, axes), strict=True):
        gap = facts.exact(index) - facts.exact(wanted)
        tests += [build.equal(index, wanted)] * (not (facts.is_nonnegative(gap) and facts.is_nonnegative(gap * -1)))
    return build.all_of(tests)


def _single_store(stmt: Stmt) -> Store:
    """All that a block does, as one store."""
    body: Body = stmt.body if isinstance(stmt, Block) else (stmt,)
    while len(body) == 1 and isinstance(only := body[0], Block) and is_implicit(only) and not only.axes:
        body = only.body
    values: dict[Node, Expr] = {}
    for each in body[:-1]:
        if isinstance(each, Init):
            raise refusal("a reduction cannot be inlined", stmt)
        if not isinstance(each, Let) or not each.var.dtype.is_number:
            raise refusal("the block must do nothing but store one element", each)
        values[each.var] = substitute(each.value, values)
    if len(body) > 1 and isinstance(body[-1], Block) and is_implicit(body[-1]):
        body = body[-1].body
    if not body or not isinstance(store := body[-1], Store) or store.predicate is not None:
        raise refusal("the block must do nothing but store one element", stmt)
    return substitute(store, values)


def _shared_depth(site: Site[Stmt], memory: Expr) -> int:
    """How many of the statements around a block are around every use of a temporary too."""
    depth = 0
    for owner in site.around:
        if Accesses(site.up(owner).replaced().body).touches(memory):
            break
        depth += 1
    return depth


def _axes_from(
    stage: Stage, indices: tuple[Expr, ...], buffer: Buffer, verb: str
) -> Callable[[tuple[Expr, ...]], dict[Var, Expr]]:
    """The function that gives the axes of a stage from the indices of its element."""
    if any(index.dtype.is_vector for index in indices):
        raise refusal(f"`{stage.name}` {verb}s a vector of `{buffer.name}`, and not one element", stage.block)
    facts = stage.top.outside()
    places: dict[Var, tuple[int, int, Expr]] = {}
    fixed: dict[Var, Expr] = {}
    mixed: list[Var] = []  # those that no index has alone, as in a reshape
    for axis in stage.axes:
        for position, index in enumerate(indices):
            factor, rest = facts.form(index).split(facts.atom(axis.var))
            if factor.value in (1, -1) and rest.is_stable and rest.variables.isdisjoint(a.var for a in stage.axes):
                places.setdefault(axis.var, (position, factor.constant, rest.expr(index.dtype)))
        if axis.var in places:
            continue
        if (facts.exact(axis.stop) - facts.exact(axis.start)).value != 1 and mentions(stage.block.body, axis.var):
            mixed.append(axis.var)
        else:
            fixed[axis.var] = build.cast(axis.start, axis.var.dtype)
    inverse = _inverse(stage, indices, mixed) if mixed else lambda _: []
    if inverse is None:
        problem = f"the element of `{buffer.name}` that `{stage.name}` {verb}s does not tell its `{mixed[0].name}`"
        raise refusal(problem, stage.block)

    def values(at: tuple[Expr, ...]) -> dict[Var, Expr]:
        found = {var: at[n] - offset if sign > 0 else offset - at[n] for var, (n, sign, offset) in places.items()}
        found |= zip(mixed, inverse(at), strict=True)
        return fixed | {var: build.cast(value, var.dtype) for var, value in found.items()}

    return values


def _inverse(stage: Stage, indices: tuple[Expr, ...], axes: list[Var]) -> Callable[[Sequence[Expr]], list[Expr]] | None:
    with solver.budget(8):
        relations = Relations(stage.scope)
        touched = relations.touched(replace(stage.point(stage.site, len(stage.top.around)), indices=indices), axes)
        return None if relations.doubt else relations.function(touched.reverse(), len(indices))


def _rewritten(tree: Tree, buffer: Buffer, rule: Callable[[Node], Node | None]) -> Tree:
    """The tree with `rule` applied to a buffer's accesses. The blocks that use it lose their declared regions."""

    def declares(stmt: Node) -> Node | None:
        return undeclared(stmt) if isinstance(stmt, Block) and buffer in walk(stmt) else None

    return rewrite(rewrite_statements(tree, declares), rule)


def _without_allocation(func: PrimFunc, memory: Expr) -> PrimFunc:
    def rule(stmt: Node) -> Node | Body | None:
        if isinstance(stmt, Block) and any(
            each.buffer.data is memory for each in (*(stmt.reads or ()), *(stmt.writes or ()))
        ):
            return undeclared(stmt)
        return () if isinstance(stmt, AllocBuffer) and stmt.buffer.data is memory else None

    return rewrite_statements(func, rule)
