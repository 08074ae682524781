"""Copies into one contiguous panel the scattered rows that an author's vector loop reads again and again.

The author's loops stay as they are. Rows that lie a power of two apart share a few sets of the cache and evict
each other, and a caller's rows are seldom aligned; a panel has neither fault.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from math import prod

from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.nests import mentions, nested, stride
from tscript.lowering.schedule.eligibility import LoopContext, optimization
from tscript.nodes import AllocBuffer, For, Load, LoopKind, PrimFunc, Stmt, Store, build
from tscript.nodes.folding import can_drop
from tscript.nodes.traversal import rewrite
from tscript.transforms.loops import constant_count
from tscript.transforms.substitute import free_variables, refresh

_LEAST_USES = 12  # fewer would not pay for the copy
_LEAST_ROWS = 8  # fewer fit the ways of the first cache
_MOST_BYTES = 256 << 10  # a panel stays in the second cache


@optimization
def pack_operands(nests: LoopContext) -> PrimFunc:
    def rule(loop: For, _: object) -> Iterable[Stmt]:
        # A check inside the loop may be what keeps a load in range.
        return _with_panels(loop, nests) if nests.is_scheduled(loop) and can_drop(loop) else (loop,)

    return nests.rewrite_loops(rule)


def _with_panels(loop: For, nests: LoopContext) -> Iterator[Stmt]:
    """The statements that fill the panels which every iteration of `loop` reads, and then the loop."""
    inside = Accesses([loop])
    packed: dict[Load, Load] = {}
    for load, axes in _operands(inside, nests):
        panel = build.new_buffer(f"{load.buffer.name}_panel", tuple(axis.stop for axis in axes), load.dtype)
        counters = tuple(axis.var for axis in axes)
        kinds = [LoopKind.SERIAL] * (len(axes) - 1) + [LoopKind.VECTORIZED]
        copying = [axis.replace(kind=kind, span=None) for axis, kind in zip(axes, kinds, strict=True)]
        yield from nests.made([AllocBuffer(panel), *refresh(nested(copying, (Store(load, panel, counters),)))])
        packed[load] = Load(panel, counters)
        nests.say(loop, f"packed `{load.buffer.name}` into a panel, once for the loop over `{loop.var.name}`")
    yield rewrite(loop, packed.get, lambda node: node not in packed) if packed else loop


def _operands(inside: Accesses, nests: LoopContext) -> Iterator[tuple[Load, list[For]]]:
    """A buffer with several such loads, as a stencil has, is left alone: its panels would repeat each other."""
    for accesses in inside.by_memory.values():
        if not any(access.writes for access in accesses):
            found = [(access.node, axes) for access in accesses if (axes := _panel_axes(access, inside, nests))]
            for load, axes in found if len(found) == 1 else ():
                if isinstance(load, Load) and sum(access.node is load for access in accesses) == 1:
                    yield load, axes


def _panel_axes(access: Access, inside: Accesses, nests: LoopContext) -> list[For]:
    """The loops that move a load, if it is sure to happen and gains from being packed before the outermost."""
    load, loops = access.node, access.place.loops
    axes = [loop for loop in loops if mentions(load.indices, loop.var)]
    if not axes or axes[0] is loops[0] or axes[-1].kind is not LoopKind.VECTORIZED:
        return []
    is_certain = not access.place.guards and load.predicate is None and _iterations(loops) > 0
    is_known_ahead = inside.defined.intersection(free_variables(load)) <= {axis.var for axis in axes} and all(
        not index.dtype.is_vector and nests.facts.exact(index).is_stable for index in load.indices
    )
    if not is_certain or not is_known_ahead or load.buffer.dtype.is_vector:
        return []
    repeats = [loop for loop in loops if loop not in axes and loop.kind in (LoopKind.SERIAL, LoopKind.PARALLEL)]
    pays = _iterations(repeats) >= _LEAST_USES and _scattered_rows(access, axes, nests) >= _LEAST_ROWS
    return axes if pays and _iterations(axes) * load.buffer.dtype.bytes <= _MOST_BYTES else []


def _scattered_rows(access: Access, axes: list[For], nests: LoopContext) -> int:
    """Into how many separate runs of memory the elements fall, in the order in which they are read."""
    outer = list(axes)
    while outer and stride(access, outer[-1].var, nests.facts) == _iterations(axes[len(outer) :]):
        outer.pop()
    return _iterations(outer)


def _iterations(loops: Sequence[For]) -> int:
    """Of the whole nest, or 0 if a count is not constant."""
    return prod(constant_count(loop) or 0 for loop in loops)
