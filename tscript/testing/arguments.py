"""Arguments for a function: making them up, and copying them."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from tscript.core.dtypes import BFLOAT16, SCALARS, DType
from tscript.interpreter.faults import CannotInterpret
from tscript.interpreter.values import reach
from tscript.nodes import Buffer, Expr, IntImm, Param, PrimFunc, Var
from tscript.transforms.simplify import simplify
from tscript.transforms.substitute import substitute

Arguments = Sequence[Any]
_SIZES = ((5, 7, 9), (1, 2, 3), (17, 18, 19), (4,), (16,), (8, 12), (32,), (64,))
_INTEGERS = ((-9, 10), (0, 4), (1, 3), (0, 1))  # ever more likely to be valid as indices and divisors
_STRINGS = ("", "a", "some longer text", "é")
_MOST_SHOWN = 12
_MOST_ELEMENTS = 1 << 24
_MOST_DIMENSIONS = 32  # as many as every NumPy has


def generated_arguments(
    func: PrimFunc, seed: int = 0, known: Mapping[Var, Any] | None = None, most_elements: int = _MOST_ELEMENTS
) -> Iterator[Arguments]:
    """Ever new ones. They vary in ways that let some pass most checks that a function may make.

    The sizes and scalars in `known` keep those values.
    """
    if func.is_packed:
        raise CannotInterpret(f"`{func.name}` is in packed form, which declares no types: give it arguments")
    choices, numbers = random.Random(seed), np.random.default_rng(seed)
    layouts = [param.buffer for param in func.params if param.buffer]
    symbols = [size for buffer in layouts for size in buffer.shape if isinstance(size, Var)]
    for attempt in itertools.count():
        sizes = {var: choices.choice(_SIZES[attempt % len(_SIZES)]) for var in symbols} | dict(known or {})
        integers = _INTEGERS[(attempt + attempt // len(_SIZES)) % len(_INTEGERS)]
        yield _Maker(numbers, sizes, integers, most_elements).arguments(func.params)


@dataclass
class _Maker:
    """Makes one set of arguments."""

    numbers: np.random.Generator
    known: dict[Var, Any]
    integers: tuple[int, int]  # the start and the stop of their range
    most_elements: int

    def arguments(self, params: Sequence[Param]) -> Arguments:
        for param in params:
            if param.buffer is None and param.var not in self.known:
                self.known[param.var] = self.scalar(param.var.dtype, param)
        return [self.array(param.buffer) if param.buffer else self.known[param.var] for param in params]

    def scalar(self, dtype: DType, param: Param) -> Any:
        if dtype.members:
            return self.scalar(dtype.members[self.numbers.integers(len(dtype.members))], param)
        if dtype in SCALARS:
            return self.values(dtype, (), param.var.is_size).item()
        if dtype.kind == "string":
            return _STRINGS[self.numbers.integers(len(_STRINGS))]
        if dtype.kind == "void":
            return None
        raise CannotInterpret(f"no value can be made up for `{param.name}`, a {dtype}: give it arguments")

    def values(self, dtype: DType, shape: tuple[int, ...], is_size: bool = False) -> Any:
        least, stop = self.integers
        if dtype.kind == "float":
            return self.numbers.uniform(-1 if least < 0 else 0.1, 1, shape)
        if dtype.kind == "bool":
            return self.numbers.integers(0, 2, shape).astype(bool)
        return self.numbers.integers(max(least, 0 if is_size else dtype.limits[0]), stop, shape)

    def array(self, buffer: Buffer) -> Any:
        if buffer.dtype not in SCALARS or buffer.dtype is BFLOAT16:
            raise CannotInterpret(f"NumPy has no {buffer.dtype} for `{buffer.name}`")
        shape = [self.size(size, buffer) for size in buffer.shape]
        strides = self.strides(buffer, shape)
        used = reach(shape, strides)
        if used.stop - used.start > self.most_elements or min(shape, default=0) < 0 or len(shape) > _MOST_DIMENSIONS:
            raise CannotInterpret(f"`{buffer.name}` has the shape {tuple(shape)}, which is too much to generate")
        memory, size = self.values(buffer.dtype, (len(used),)).astype(buffer.dtype.name), buffer.dtype.bytes
        return np.ndarray(shape, memory.dtype, memory, -used.start * size, [stride * size for stride in strides])

    def strides(self, buffer: Buffer, shape: Sequence[int]) -> list[int]:
        """Those that the buffer leaves open are compact."""
        strides: list[int] = []
        compact = 1
        for size, stride in zip(shape[::-1], buffer.strides[::-1] or [None] * len(shape), strict=True):
            if isinstance(stride, Var):
                self.known.setdefault(stride, compact)
            strides.insert(0, compact if stride is None else self.size(stride, buffer))
            compact = strides[0] * size
        return strides

    def size(self, size: Expr, buffer: Buffer) -> int:
        integers = {var: value for var, value in self.known.items() if var.dtype.is_integer}
        value = simplify(substitute(size, integers))
        if not isinstance(value, IntImm):
            raise CannotInterpret(f"the layout of `{buffer.name}` cannot be made up: give it arguments")
        return value.value


@dataclass
class _Stretch:
    """Memory that arrays cover."""

    start: int
    stop: int
    positions: list[int]  # of those arrays, among the arguments


def _stretches(args: Arguments) -> list[_Stretch]:
    arrays = [(*byte_bounds(arg), at) for at, arg in enumerate(args) if isinstance(arg, np.ndarray) and arg.size]
    stretches: list[_Stretch] = []
    for start, stop, position in sorted(arrays):
        if stretches and start < stretches[-1].stop:
            stretches[-1].stop = max(stop, stretches[-1].stop)
            stretches[-1].positions.append(position)
        else:
            stretches.append(_Stretch(start, stop, [position]))
    return stretches


def have_overlap(args: Arguments) -> bool:
    return any(len(stretch.positions) > 1 for stretch in _stretches(args))


def overlaps_itself(arg: object) -> bool:
    if not isinstance(arg, np.ndarray) or arg.flags.forc:
        return False
    offsets = np.tensordot(arg.strides, np.indices(arg.shape), 1)
    return bool(np.unique(offsets).size < arg.size)


def share_memory(args: Arguments) -> bool:
    return have_overlap(args) or any(map(overlaps_itself, args))


def _zeros(size: int) -> Any:
    return np.zeros(size, np.uint8)


def copied(args: Arguments, allocate: Callable[[int], Any] = _zeros) -> list[Any]:
    """With new arrays, which have the strides of the old ones and overlap as they do. `allocate` gives their bytes."""
    copies = list(args)
    for position, old in enumerate(args):
        if isinstance(old, np.ndarray) and not old.size:
            copies[position] = np.ndarray(old.shape, old.dtype, allocate(0), 0, old.strides)
    for stretch in _stretches(args):
        memory = allocate(stretch.stop - stretch.start)
        for position in stretch.positions:
            old = args[position]
            copies[position] = np.ndarray(old.shape, old.dtype, memory, old.ctypes.data - stretch.start, old.strides)
            copies[position][...] = old
    return copies


def fitted(arg: Any, param: Param) -> Any:
    """An array cut, or repeated, to the constant sizes of a parameter."""
    if param.buffer is None or not isinstance(arg, np.ndarray):
        return arg
    for axis, size in enumerate(param.buffer.shape[: arg.ndim]):
        if isinstance(size, IntImm) and arg.size and arg.shape[axis] != size.value:
            arg = np.ascontiguousarray(arg.take(range(size.value), axis, mode="wrap"))
    return arg


def describe(args: Arguments) -> str:
    listing = ", ".join(map(_described, args))
    return f"{listing} (arrays overlap)" if have_overlap(args) else listing


def _described(arg: object) -> str:
    if not isinstance(arg, np.ndarray):
        return repr(arg)
    kind = f"{arg.dtype}{list(arg.shape)}"
    if not arg.flags.c_contiguous:
        kind += f" with the strides {[stride // arg.itemsize for stride in arg.strides]}"
    return f"{kind} {arg.tolist()}" if arg.size <= _MOST_SHOWN else kind
