"""The steps that find functions, blocks and loops. In plain loops, a store stands for a block."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tscript.analysis.accesses import Accesses
from tscript.core.diagnostics import did_you_mean, listed
from tscript.nodes import AllocBuffer, Block, Expr, For, Node, Stmt, Store, to_map
from tscript.nodes.traversal import rewrite, statements
from tscript.schedule.errors import refusal
from tscript.schedule.handles import IMPLICIT, BlockHandle, BlockOrName, Loop, LoopHandle, is_implicit, labelled
from tscript.schedule.sites import Site
from tscript.schedule.state import State
from tscript.schedule.steps import primitive


@primitive()
def work_on(sch: State, func_name: str) -> None:
    """Choose the function in which names are looked up."""
    sch.working_on = sch.function(func_name).name


@primitive("GetSBlock", "", "name func_name")
def get_block(sch: State, name: str, func_name: str | None = None, nth: int | None = None) -> BlockHandle:
    """The block of this name, or else the statement that writes the buffer of this name. `nth` picks among several."""
    sites = list(sch.sites(func_name))
    if sch.running is not None and "func_name" in sch.running:
        sch.running["func_name"] = sch.touched  # TVM's JSON needs it
    blocks = [site for site in sites if isinstance(site.stmt, Block) and not is_implicit(site.stmt)]
    found = [site for site in blocks if _name(site.stmt) == name]
    if not found and name == "root":
        return BlockHandle(sch.function(func_name).name, None, name)
    writers = [site for site in sites if isinstance(site.stmt, Store)]
    if not found:
        holders = {(owner := _holder(site)).stmt: owner for site in writers if _name(site.stmt) == name}
        found = list(holders.values())
    known = [_name(site.stmt) for site in blocks or writers]
    return as_handles(sch, [_chosen(found, nth, "block", name, known)])[0]


@primitive()
def get_loop(sch: State, name: str, func_name: str | None = None, nth: int | None = None) -> LoopHandle:
    """The loop whose variable has this name. `nth` picks among several, from 0 in the order of the text."""
    loops = [site for site in sch.sites(func_name) if isinstance(site.stmt, For)]
    site = _chosen(
        [each for each in loops if _name(each.stmt) == name], nth, "loop", name, [_name(s.stmt) for s in loops]
    )
    assert isinstance(site.stmt, For)
    return sch.loop_handle(site.stmt)


def _name(stmt: Stmt) -> str:
    return (
        stmt.buffer.name
        if isinstance(stmt, Store)
        else stmt.var.name
        if isinstance(stmt, For)
        else getattr(stmt, "name", "")
    )


def _holder(store: Site[Stmt]) -> Site[Stmt]:
    """The block that stands for a store, if there is one yet."""
    return next(
        (store.up(each) for each in reversed(store.around) if isinstance(each, Block) and _is_for(each, store.stmt)),
        store,
    )


def _is_for(block: Block, store: Stmt) -> bool:
    return not is_implicit(block) or block.body == (store,)


def _chosen(found: Sequence[Site[Stmt]], nth: int | None, kind: str, name: str, known: Iterable[str]) -> Site[Stmt]:
    if not found:
        names = list(dict.fromkeys(known))
        advice = did_you_mean(name, names) or f"there is {listed(map(repr, names)) if names else 'none at all'}"
        raise refusal(f"there is no {kind} {name!r}; {advice}")
    if (nth is None and found[1:]) or not -len(found) <= (nth or 0) < len(found):
        places = listed(f"line {site.stmt.span.line}" if site.stmt.span else "one that a step made" for site in found)
        hint = f"pick one with `nth`, from 0 to {len(found) - 1}"
        raise refusal(f"{len(found)} {kind}{'s' * bool(found[1:])} could be {name!r}: {places}", found[0].stmt, hint)
    return found[nth or 0]


def as_handles(sch: State, sites: Sequence[Site[Stmt]]) -> list[BlockHandle]:
    """A store is put in a block of its own, by which it can be found again."""
    wrappers: dict[Node, Block] = {
        stmt: labelled(Block(stmt.buffer.name, None, (), (stmt,), attrs=to_map({IMPLICIT: True}), span=stmt.span))
        for stmt in (site.stmt for site in sites)
        if isinstance(stmt, Store)
    }
    if wrappers:
        sch.commit(
            rewrite(sites[0].func, wrappers.get, lambda node: node not in wrappers and not isinstance(node, Expr))
        )
    blocks = (wrappers.get(site.stmt, site.stmt) for site in sites)
    return [sch.block_handle(block) for block in blocks if isinstance(block, Block)]


@primitive("GetLoops", "block")
def get_loops(sch: State, block: BlockOrName) -> list[LoopHandle]:
    """The loops around a block, the outermost first, as far as the block that holds it."""
    if _root(sch, block):
        return []
    site = sch.block(block)
    return [sch.loop_handle(each) for each in site.around[_scope_depth(site) :] if isinstance(each, For)]


def _root(sch: State, target: Loop | BlockOrName) -> str | None:
    """The function's name, if the target is its root block."""
    handle = get_block(sch, target) if isinstance(target, str) else target
    return handle.function if isinstance(handle, BlockHandle) and handle.label is None else None


def _scope_depth(site: Site[Stmt]) -> int:
    return max(
        (n for n, each in enumerate(site.around, 1) if isinstance(each, Block) and not is_implicit(each)), default=0
    )


def _children(sites: Iterable[Site[Stmt]], depth: int) -> list[Site[Stmt]]:
    """The blocks and stores that no block deeper than `depth` holds."""
    inner = (site for site in sites if isinstance(site.stmt, Block | Store) and len(site.around) >= depth)
    found = [site for site in inner if not any(isinstance(each, Block) for each in site.around[depth:])]
    holder = found[0].around[depth - 1] if found and depth else None
    is_leaf = isinstance(holder, Block) and bool(holder.axes)  # the stores of such a block are not blocks themselves
    return [site for site in found if isinstance(site.stmt, Block) or not is_leaf]


def _under(sch: State, target: Loop | BlockOrName) -> list[Site[Stmt]]:
    if function := _root(sch, target):
        return _children(sch.sites(function), 0)
    site = sch.either(target)
    return _children(site.inside(), len(site.path))


@primitive("GetChildBlocks", "block_or_loop")
def get_child_blocks(sch: State, block_or_loop: Loop | BlockOrName) -> list[BlockHandle]:
    """The outermost blocks inside a block or a loop."""
    return as_handles(sch, _under(sch, block_or_loop))


@primitive("GetOutputBlocks", "scope_block")
def get_output_blocks(sch: State, scope_block: BlockOrName) -> list[BlockHandle]:
    """The blocks inside one that write a buffer from outside it."""
    children = _under(sch, scope_block)
    owner = sch.function(root) if (root := _root(sch, scope_block)) else sch.block(scope_block).stmt
    own = {stmt.buffer.data for stmt in statements(owner) if isinstance(stmt, AllocBuffer)}
    return as_handles(sch, [site for site in children if _effects(site)[1] - own])


def _effects(site: Site[Stmt]) -> tuple[set[Expr], set[Expr]]:
    """The memory that it uses, and that which it writes."""
    inside = Accesses([site.stmt], site.outside(), site.effects)
    return set(inside.by_memory), (inside.written & inside.by_memory.keys()) - inside.defined


def neighbours(sch: State, block: BlockOrName, *, later: bool) -> list[Site[Stmt]]:
    """The blocks after one that use what it writes, or those before it that write what it uses."""
    site = sch.block(block)
    depth = _scope_depth(site)
    peers = _children(site.up(site.around[depth - 1]).inside() if depth else sch.sites(site.func.name), depth)
    position = next(n for n, each in enumerate(peers) if each.stmt in site.path)
    used, written = _effects(site)
    if later:
        return [each for each in peers[position + 1 :] if _effects(each)[0] & written]
    return [each for each in peers[:position] if _effects(each)[1] & used]


@primitive("GetProducers", "block")
def get_producers(sch: State, block: BlockOrName) -> list[BlockHandle]:
    """The earlier blocks that write what this one uses."""
    return as_handles(sch, neighbours(sch, block, later=False))


@primitive("GetConsumers", "block")
def get_consumers(sch: State, block: BlockOrName) -> list[BlockHandle]:
    """The later blocks that use what this one writes."""
    return as_handles(sch, neighbours(sch, block, later=True))
