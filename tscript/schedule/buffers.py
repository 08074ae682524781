"""Naming a block's buffers as TVM does, and putting one buffer in the place of another."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tscript.analysis.accesses import Accesses
from tscript.core.diagnostics import listed
from tscript.nodes import AllocBuffer, Block, Buffer, Init, Node, PrimFunc, Stmt, leading_buffers
from tscript.nodes.traversal import bound_by
from tscript.schedule.errors import refusal
from tscript.schedule.sites import Site
from tscript.transforms.substitute import free_variables

BufferArgument = int | str | Buffer | tuple[str, int]


def buffers_of(site: Site[Block], *, written: bool) -> list[Buffer]:
    """A block's buffers, as declared or else in the order of first use. A reduction does not read its result."""
    block, inside = site.stmt, site.scope.inside
    if (declared := block.writes if written else block.reads) is not None:
        return [region.buffer for region in declared]
    own = inside.made_by(*block.body)
    initial = {each.memory for each in inside.made_by(*(s for s in block.body if isinstance(s, Init))) if each.writes}
    chosen = (each for each in own if each.writes is written and each.memory in inside.by_memory)
    outer = (each for each in chosen if each.memory not in inside.defined and (written or each.memory not in initial))
    return list(dict.fromkeys(each.buffer for each in outer))


def buffer_of(site: Site[Block], which: Any, *, written: bool | None) -> Buffer:
    """A block's buffer by position, name or itself. With `written` as None, a position comes as `("read", 0)`."""
    if isinstance(which, list | tuple) and len(which) == 2 and which[0] in ("read", "write"):
        which, written = which[1], which[0] == "write"
    known = [each for side in (False, True) if written in (side, None) for each in buffers_of(site, written=side)]
    verb = {None: "uses", False: "reads", True: "writes"}[written]
    if isinstance(which, int) and written is not None:
        found = known[which : which + 1] if which >= 0 else []
    elif isinstance(which, str | Buffer):
        found = [each for each in dict.fromkeys(known) if each is which or each.name == which]
    else:
        raise TypeError(f'a buffer is given by its name, or by its position as in ("read", 0), not as {which!r}')
    if len(found) != 1:
        names = listed(f"`{each.name}`" for each in known) if known else "none"
        raise refusal(
            f"{getattr(which, 'name', which)!r} is not one buffer that `{site.stmt.name}` {verb}; it {verb} {names}",
            site.stmt,
        )
    return found[0]


def with_allocation(func: PrimFunc, site: Site[Stmt], new: Buffer) -> PrimFunc:
    """Allocate a buffer at the top, where every later step has it in scope. Lowering moves and shrinks it."""
    needed = set(free_variables(new.shape)).difference(var for param in func.params for var in bound_by(param))
    if not needed:
        at = leading_buffers(func.body)
        return func.replace(body=(*func.body[:at], AllocBuffer(new), *func.body[at:]))
    raise refusal(f"the shape of `{new.name}` depends on `{needed.pop().name}`, which is not a parameter's", site.stmt)


def require_direct(roots: Iterable[Node], buffer: Buffer) -> None:
    """Every use of its memory must be a load or a store of the buffer itself."""
    inside = Accesses(roots)
    for access in inside.by_memory.get(buffer.data, ()):
        if access.node.buffer is not buffer or len(access.node.indices) != len(buffer.shape):
            raise refusal(f"`{buffer.name}` is used through a view here", access.stmt)
    if buffer.data in inside.escaped:
        raise refusal(f"the address of `{buffer.name}` is used", buffer)
