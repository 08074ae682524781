"""A Relax function as a flat list of steps over storages, which is the form that the stages of `graph/` work on.

There are no branches in the list. A step in an arm of an `if` has a guard, a bool that says whether the arm is taken.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from tscript.core.diagnostics import ScriptError, Span
from tscript.core.dtypes import DType
from tscript.nodes import Expr, IntImm, PrimFunc, Stmt, Var
from tscript.nodes.tensors import TensorData

Shape = tuple[Expr, ...]  # from `Sizes`, so equal sizes are the same object


class NotBuilt(ScriptError):
    """A Relax function may be right, but has something that tscript does not build."""


class Role(Enum):
    INPUT = auto()
    OUTPUT = auto()
    WEIGHT = auto()
    DERIVED = auto()  # computed once, from weights alone
    TEMPORARY = auto()


@dataclass(eq=False)
class Storage:
    """The memory of a tensor and its views."""

    name: str
    dtype: DType
    shape: Shape
    role: Role = Role.TEMPORARY
    guard: Var | None = None
    data: TensorData | None = None  # of a weight

    @property
    def is_constant(self) -> bool:
        return self.role in (Role.WEIGHT, Role.DERIVED)

    @property
    def tensor(self) -> Tensor:
        return Tensor(self, self.shape)


@dataclass(frozen=True)
class Tensor:
    """All of a storage, row-major in this shape."""

    storage: Storage
    shape: Shape

    @property
    def dtype(self) -> DType:
        return self.storage.dtype


def is_static(shape: Shape) -> bool:
    return all(isinstance(size, IntImm) for size in shape)


@dataclass(frozen=True, eq=False)
class Step:
    """`written` are positions in `args`."""

    args: tuple[Tensor | Expr, ...]
    written: frozenset[int] = field(default=frozenset(), kw_only=True)
    guard: Var | None = field(default=None, kw_only=True)
    span: Span | None = field(default=None, kw_only=True)

    @property
    def tensors(self) -> list[Tensor]:
        return [arg for arg in self.args if isinstance(arg, Tensor)]

    @property
    def inputs(self) -> list[Tensor]:
        return [arg for at, arg in enumerate(self.args) if isinstance(arg, Tensor) and at not in self.written]

    @property
    def outputs(self) -> list[Tensor]:
        return [arg for at, arg in enumerate(self.args) if isinstance(arg, Tensor) and at in self.written]


@dataclass(frozen=True, eq=False)
class Launch(Step):
    """A call of a kernel that stays as its author wrote it."""

    kernel: PrimFunc
    has_effects: bool = False  # beside writing its arguments


@dataclass(frozen=True, eq=False)
class NestLaunch(Launch):
    """A call of one loop nest of a kernel, which may use the graph's sizes. Nests of one call share their `origin`."""

    origin: object = None


@dataclass(frozen=True, eq=False)
class Copy(Step):
    """From its first argument to its second, which has as many elements."""

    written: frozenset[int] = field(default=frozenset({1}), kw_only=True)


@dataclass(frozen=True, eq=False)
class Read(Step):
    """Defines `var` as an element of its argument, or as zero if its guard is false."""

    var: Var
    index: int


@dataclass(frozen=True, eq=False)
class Scalar(Step):
    """A `Let` or an `Assert`, on scalars."""

    stmt: Stmt


def with_tensors(steps: Sequence[Step], new: Callable[[Tensor], Tensor]) -> list[Step]:
    return [replace(s, args=tuple(new(arg) if isinstance(arg, Tensor) else arg for arg in s.args)) for s in steps]


class Uses:
    """For each storage the positions of the steps that use it, and of those that write it, in order."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.users: dict[Storage, list[int]] = defaultdict(list)
        self.writers: dict[Storage, list[int]] = defaultdict(list)
        self.shapes: dict[Storage, set[Shape]] = defaultdict(set)
        for position, step in enumerate(steps):
            for tensor in step.tensors:
                self.users[tensor.storage].append(position)
                self.shapes[tensor.storage].add(tensor.shape)
            for tensor in step.outputs:
                self.writers[tensor.storage].append(position)

    def is_written_after(self, storage: Storage, position: int) -> bool:
        return any(writer > position for writer in self.writers[storage][-1:])

    def is_plain(self, storage: Storage) -> bool:
        """Whether it is a temporary with one writer and one shape."""
        return storage.role is Role.TEMPORARY and len(self.writers[storage]) == len(self.shapes[storage]) == 1


def without_dead_steps(steps: Sequence[Step]) -> list[Step]:
    needed: set[Storage] = set()
    kept = []
    for step in reversed(steps):
        is_seen = (each.storage in needed or each.storage.role is not Role.TEMPORARY for each in step.outputs)
        if not step.written or any(is_seen) or (isinstance(step, Launch) and step.has_effects):
            kept.append(step)
            needed.update(tensor.storage for tensor in step.tensors)
    return kept[::-1]
