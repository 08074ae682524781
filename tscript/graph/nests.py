"""What a loop nest does with the axes of its buffers."""

from __future__ import annotations

from functools import cached_property

from tscript.analysis.nests import has_loops, perfect
from tscript.arith.analyzer import Analyzer
from tscript.nodes import Block, Buffer, Call, Expr, For, IntImm, Load, PrimFunc, Store, Var
from tscript.nodes.folding import is_constant, own_effect
from tscript.nodes.traversal import walk
from tscript.ops.records import Effect


class Nest:
    """The one statement of a kernel from `kernels.py`. Its counters are those of the loops that run more than once."""

    def __init__(self, kernel: PrimFunc) -> None:
        self.kernel, self.facts = kernel, Analyzer.of(kernel)
        self.buffers = [param.buffer for param in kernel.params if param.buffer]
        self.loops = perfect(top, self.facts) if isinstance(top := kernel.body[0], For) else []
        self.inner = self.loops[-1].body if self.loops else kernel.body
        self.counters = frozenset(loop.var for loop in self.loops if self.facts.form(loop.stop - loop.start).value != 1)
        self.accesses = [node for node in walk(self.inner) if isinstance(node, Load | Store)]
        self.stores = [access for access in self.accesses if isinstance(access, Store)]
        self.loads = [access for access in self.accesses if access.buffer not in {s.buffer for s in self.stores}]

    def counters_in(self, *indices: Expr) -> frozenset[Var]:
        return frozenset(var for index in indices for var in self.facts.form(index).variables) & self.counters

    @cached_property
    def spatial(self) -> list[For | None] | None:
        """The loop that runs along each axis of the output, if each element is computed on its own; else None.

        Such loops may run in any order.
        """
        if (
            not self.stores
            or has_loops(self.inner)
            or not all(is_constant(each.start, 0) and each.step is None for each in self.loops)
        ):
            return None
        output, keys = self.stores[0].buffer, [self.facts.form(index).key for index in self.stores[0].indices]
        for access in self.accesses:
            is_elsewhere = [self.facts.form(index).key for index in access.indices] != keys
            if is_elsewhere if access.buffer is output else isinstance(access, Store):
                return None
        loops = {self.facts.form(loop.var).key: loop for loop in self.loops}
        found = [loops.pop(key, None) for key in keys]
        for loop, index, size in zip(found, self.stores[0].indices, output.shape, strict=True):
            extent = loop.stop if loop else IntImm(1) if self.facts.form(index).value == 0 else None
            if extent is None or self.facts.form(extent).key != self.facts.form(size).key:
                return None
        return found

    @cached_property
    def reduced(self) -> frozenset[Var]:
        """The counters along which no output moves."""
        return self.counters - self.counters_in(*(index for store in self.stores for index in store.indices))

    @property
    def is_map(self) -> bool:
        return self.spatial is not None and not self.reduced

    @cached_property
    def is_contraction(self) -> bool:
        """Whether it sums over an operand that serves several outputs, as matmuls and convolutions do."""
        used = (self.counters_in(*load.indices) for load in self.loads)
        return any(each & self.reduced and self.counters - self.reduced - each for each in used)

    @cached_property
    def moved(self) -> Load | None:
        """The element that each one of the output is a copy of, if that is all that the nest does."""
        body = self.inner
        if len(body) == 1 and isinstance(block := body[0], Block) and block.predicate is None:
            body = block.body
        if self.is_map and len(body) == 1 and isinstance(store := body[0], Store) and isinstance(store.value, Load):
            return store.value if [store.value] == self.loads and store.value.dtype is store.buffer.dtype else None
        return None

    @cached_property
    def may_fail(self) -> bool:
        """Whether the nest may fail for some values in its buffers."""
        indexed = any(isinstance(node, Load) for access in self.accesses for node in walk(access.indices))
        return indexed or any(isinstance(node, Call) and own_effect(node) is Effect.FAILS for node in walk(self.inner))

    def position(self, buffer: Buffer) -> int:
        return self.buffers.index(buffer)


class Nests(dict[PrimFunc, Nest]):
    """A cache of each kernel's `Nest`."""

    def __missing__(self, kernel: PrimFunc) -> Nest:
        return self.setdefault(kernel, Nest(kernel))
