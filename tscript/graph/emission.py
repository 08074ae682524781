"""Steps to the body of a tensor function, which calls the kernels on views of its arenas."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count

from tscript import nodes as n
from tscript import ops
from tscript.core.dtypes import INT64, UINT8, VOID, DType, pointer
from tscript.graph.kernels import kernel_of
from tscript.graph.memory import Arena, plan
from tscript.graph.sizes import if_guarded, size_variable
from tscript.graph.steps import Copy, Launch, Read, Role, Scalar, Step, Storage, Tensor, Uses, is_static
from tscript.graph.weights import address_of
from tscript.nodes import build
from tscript.transforms.substitute import free_variables, refresh


class Functions:
    """The functions that the graphs of a module become."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.made: list[n.PrimFunc] = []
        self._taken = set(taken)
        self._kernels: dict[object, tuple[str, list[n.Var]]] = {}
        self._copiers: dict[DType, n.PrimFunc] = {}

    def fresh_name(self, hint: str) -> str:
        name = next(name for name in chain([hint], (f"{hint}_{k}" for k in count(1))) if name not in self._taken)
        self._taken.add(name)
        return name

    def add(self, func: n.PrimFunc) -> None:
        """Add a function, with fresh variables."""
        self.made.append(refresh(func))

    def kernel(self, launch: Launch) -> tuple[str, list[n.Var]]:
        """The name of the function to call, and the graph's variables that it takes after the launch's arguments."""
        storages = [arg.storage if isinstance(arg, Tensor) else None for arg in launch.args]
        constants = tuple(
            at
            for at, storage in enumerate(storages)
            if storage and storage.is_constant and launch.kernel.params[at].buffer
        )
        is_disjoint = all(storages.count(storages[at]) == 1 for at in launch.written)
        if (key := (launch.kernel, constants, is_disjoint)) not in self._kernels:
            name, extra = self.fresh_name(launch.kernel.name), free_variables(launch.kernel)
            attrs = {n.CONSTANTS: list(constants), n.DISJOINT: is_disjoint}
            kernel = launch.kernel.replace(
                name=name,
                symbol=None,
                params=(*launch.kernel.params, *(n.Param(var, None) for var in extra)),
                attrs=launch.kernel.attrs.updated({key: value for key, value in attrs.items() if value}),
            )
            self.add(kernel)
            self._kernels[key] = name, extra
        return self._kernels[key]

    def copier(self, dtype: DType) -> n.PrimFunc:
        if dtype not in self._copiers:
            size, i = size_variable("count"), n.Var("i", INT64)
            source, target = (build.new_buffer(name, [size], dtype) for name in ("source", "target"))
            loop = n.For(n.IntImm(0, INT64), size, None, i, (build.store(target, [i], source[i]),))
            self._copiers[dtype] = kernel_of(f"copy_{dtype}", [source, target], (loop,))
        return self._copiers[dtype]


def buffer_for(tensor: Tensor, data: n.Expr | None = None) -> n.Buffer:
    return build.new_buffer(re.sub(r"\W", "_", tensor.storage.name), tensor.shape, tensor.dtype, data)


class Emitter:
    """`given` are the buffers of the parameters."""

    def __init__(self, steps: Sequence[Step], functions: Functions, given: dict[Tensor, n.Buffer]) -> None:
        self.steps, self.functions, self.body = steps, functions, list[n.Stmt]()
        self.views = dict(given)
        self.pointers = {tensor.storage: buffer.data for tensor, buffer in given.items()}
        self.places: dict[Storage, tuple[n.Expr, n.Expr]] = {}  # a block of memory, and an offset in it
        self.arenas = self._arenas()

    def _arenas(self) -> dict[Storage, Arena]:
        """One arena, and a further one for the sizes that are known only after each `Read` or `if`."""
        defined_at: dict[n.Var, int] = {}
        for position, step in enumerate(self.steps):
            if isinstance(definition := step.stmt if isinstance(step, Scalar) else step, Read | n.Let):
                defined_at[definition.var] = position
        lifetimes: dict[int, dict[Storage, tuple[int, int]]] = defaultdict(dict)
        for storage, users in Uses(self.steps).users.items():
            if storage.role is Role.TEMPORARY:
                needed = [] if is_static(storage.shape) else [*free_variables(storage.shape), storage.guard]
                known_at = max((defined_at[var] for var in needed if var in defined_at), default=-1)
                lifetimes[known_at][storage] = users[0], users[-1]
        return {storage: arena for arena in map(plan, lifetimes.values()) for storage in arena.offsets}

    def place(self, arena: Arena, block: n.Expr) -> None:
        self.places |= {storage: (block, offset) for storage, offset in arena.offsets.items()}

    def emitted(self) -> list[n.Stmt]:
        for step in self.steps:
            if isinstance(step, Read):
                (tensor,) = step.tensors
                flat = self.view(Tensor(tensor.storage, (build.product(tensor.shape),)), self.body)
                self.body.append(n.Let(if_guarded(step.guard, build.cast(flat[step.index], step.var.dtype)), step.var))
                continue
            for tensor in step.tensors:
                self.pointer(tensor.storage)
            body = self.body if step.guard is None else []
            body.append(step.stmt if isinstance(step, Scalar) else self._call(step, body))
            if step.guard is not None:
                last = self.body[-1]
                before = self.body.pop() if isinstance(last, n.If) and last.condition is step.guard else None
                self.body.append(n.If(step.guard, (*(before.then if isinstance(before, n.If) else ()), *body)))
        return self.body

    def _call(self, step: Step, body: list[n.Stmt]) -> n.Stmt:
        if isinstance(step, Copy):
            source, _ = step.tensors
            flat = tuple(Tensor(each.storage, (build.product(source.shape),)) for each in step.tensors)
            step = Launch(flat, self.functions.copier(source.dtype), written=step.written)
        assert isinstance(step, Launch)
        name, extra = self.functions.kernel(step)
        args = [self.view(arg, body) if isinstance(arg, Tensor) else arg for arg in step.args]
        return n.Evaluate(n.FuncCall(name, (*args, *extra), VOID, span=step.span), span=step.span)

    def view(self, tensor: Tensor, body: list[n.Stmt]) -> n.Buffer:
        """The buffer for a tensor. It is declared in `body`, unless the function's own body has it already."""
        data = self.pointer(tensor.storage)
        if tensor in self.views:
            return self.views[tensor]
        body.append(n.DeclBuffer(buffer := buffer_for(tensor, data)))
        if body is self.body:
            self.views[tensor] = buffer
        return buffer

    def pointer(self, storage: Storage) -> n.Expr:
        """At a storage's first use, this allocates its memory or computes its address."""
        if storage in self.pointers:
            return self.pointers[storage]
        if storage.role is Role.OUTPUT:
            self.views[storage.tensor] = buffer = buffer_for(storage.tensor)
            self.body.append(n.AllocBuffer(buffer))
            return self.pointers.setdefault(storage, buffer.data)
        if storage.role is Role.TEMPORARY and storage not in self.places:
            arena, block = self.arenas[storage], n.Var("arena", pointer(UINT8))
            self.body += [*arena.definitions, n.Allocate((arena.size,), block, UINT8)]
            self.place(arena, block)
        address = address_of(storage) if storage.data else build.call(ops.BYTE_OFFSET, *self.places[storage])
        var = n.Var(re.sub(r"\W", "_", storage.name) + "_data", pointer(storage.dtype))
        self.body.append(n.Let(address, var))
        return self.pointers.setdefault(storage, var)
