"""Places storages in an arena, so that only those which never live at once share memory."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

from tscript import ops
from tscript.core.dtypes import INT64
from tscript.graph.sizes import fits_memory, if_guarded, is_not_negative
from tscript.graph.steps import Storage, is_static
from tscript.nodes import DEFAULT_ALIGNMENT, Expr, IntImm, Let, Stmt, Var, build
from tscript.transforms.simplify import simplify
from tscript.transforms.substitute import free_variables, substitute

Lifetime = tuple[int, int]  # the positions of the first and the last step that use a storage
_TYPICAL_SIZE = 48  # of a symbolic size, which only guides the placement
_ZERO = IntImm(0, INT64)


class Arena(NamedTuple):
    definitions: list[Stmt]  # of the variables in `offsets` and `size`
    offsets: dict[Storage, Expr]
    size: Expr


def plan(lifetimes: Mapping[Storage, Lifetime]) -> Arena:
    """Largest first, each in the lowest gap that holds it. Its offset is then the greatest end of those below it that
    live with it, which is right for every value of the symbolic sizes."""
    typical = {storage: _typical_bytes(storage) for storage in lifetimes}
    starts: dict[Storage, int] = {}
    neighbours: dict[Storage, list[Storage]] = {storage: [] for storage in lifetimes}
    living: list[Storage] = []
    for storage in sorted(lifetimes, key=lifetimes.__getitem__):
        living = [other for other in living if lifetimes[other][1] >= lifetimes[storage][0]]
        for other in living:
            neighbours[other].append(storage)
        neighbours[storage] += living
        living.append(storage)
    for storage in sorted(lifetimes, key=lambda storage: -typical[storage]):
        start = 0
        for other in sorted((other for other in neighbours[storage] if other in starts), key=starts.__getitem__):
            if start + typical[storage] <= starts[other]:
                break
            start = max(start, starts[other] + typical[other])
        starts[storage] = start
    values, offsets, ends = _Values(), dict[Storage, Expr](), dict[Storage, Expr]()
    for storage in sorted(starts, key=starts.__getitem__):
        offsets[storage] = values.greatest([ends[other] for other in neighbours[storage] if other in ends])
        ends[storage] = values.sum(offsets[storage], values.bytes(storage))
    return Arena(values.definitions, offsets, values.greatest(list(ends.values())))


def _bytes(storage: Storage) -> Expr:
    exact = build.product(storage.shape) * storage.dtype.bytes
    return (exact + (DEFAULT_ALIGNMENT - 1)) // DEFAULT_ALIGNMENT * DEFAULT_ALIGNMENT


def _typical_bytes(storage: Storage) -> int:
    size = _bytes(storage)
    size = simplify(
        substitute(size, {var: build.cast(IntImm(_TYPICAL_SIZE), var.dtype) for var in free_variables(size)})
    )
    return max(size.value if isinstance(size, IntImm) else 0, 1)


class _Values:
    """Constants, or variables that are each defined once for all who need their value."""

    def __init__(self) -> None:
        self.definitions: list[Stmt] = []
        self._known: dict[object, Expr] = {}

    def _named(self, name: str, key: object, value: Expr) -> Expr:
        if not isinstance(value, IntImm | Var) and key not in self._known:
            self._known[key] = var = Var(name, INT64)
            self.definitions.append(Let(value, var))
        return self._known.get(key, value)

    def bytes(self, storage: Storage) -> Expr:
        """None for a shape that is not valid, since the step that checks it may come after the arena is made."""
        size, shape = _bytes(storage), storage.shape
        if not is_static(shape):
            is_valid = build.all_of((is_not_negative(shape), fits_memory(shape)))
            size = if_guarded(storage.guard, build.apply(ops.IF_THEN_ELSE, is_valid, size, _ZERO))
        return self._named("size", (*sorted(shape, key=id), storage.dtype, storage.guard), size)

    def sum(self, a: Expr, b: Expr) -> Expr:
        return self._named("end", ("+", _key(a), _key(b)), a + b)

    def greatest(self, values: list[Expr]) -> Expr:
        constant = max((value.value for value in values if isinstance(value, IntImm)), default=0)
        distinct = [*dict.fromkeys(value for value in values if not isinstance(value, IntImm))]
        distinct += [IntImm(constant, INT64)] if constant or not distinct else []
        value = reduce(lambda a, b: build.apply(ops.MAX, a, b), distinct)
        return self._named("offset", frozenset(map(_key, distinct)), value)


def _key(value: Expr) -> object:
    return value.value if isinstance(value, IntImm) else id(value)
