"""Arguments for a function: making them up, and copying them."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from tscript.dtypes import BFLOAT16, SCALARS, DType
from tscript.interpreter.faults import CannotInterpret
from tscript.interpreter.values import reach
from tscript.nodes import Buffer, Expr, IntImm, Param, PrimFunc, Var
from tscript.transforms.simplify import simplify
from tscript.transforms.substitute import substitute

Arguments = Sequence[Any]
_SIZES = ((5, 7, 9), (1, 2, 3), (17, 18, 19), (4,), (16,), (8, 12), (32,), (64,))
_INTEGERS = ((-9, 10), (0, 4), (1, 3), (0, 1))  # ever more likely to be valid as indices and divisors
_MOST_ELEMENTS = 1 << 24


def generated_arguments(
    func: PrimFunc, seed: int = 0, known: Mapping[Var, Any] | None = None, most_elements: int = _MOST_ELEMENTS
) -> Iterator[Arguments]:
    """Ever new ones. They vary in ways that let some pass most checks that a function may make.

    The sizes and scalars in `known` keep those values.
    """
    if func.is_packed:
        raise CannotInterpret(f"`{func.name}` is in packed form, which declares no types: give it arguments")
    choices, numbers = random.Random(seed), np.random.default_rng(seed)
    layouts = [buffer for param in func.params if (buffer := param.buffer)]
    symbols = [size for buffer in layouts for size in buffer.shape if isinstance(size, Var)]
    for attempt in itertools.count():
        sizes = {var: choices.choice(_SIZES[attempt % len(_SIZES)]) for var in symbols} | dict(known or {})
        integers = _INTEGERS[(attempt + attempt // len(_SIZES)) % len(_INTEGERS)]
        yield _Maker(numbers, sizes, integers, most_elements).arguments(func.params)


class _Maker:
    def __init__(
        self, numbers: np.random.Generator, sizes: dict[Var, Any], integers: tuple[int, int], most_elements: int
    ) -> None:
        self.numbers, self.known, self.integers, self.most_elements = numbers, sizes, integers, most_elements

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
        if dtype.kind not in ("string", "void"):
            raise CannotInterpret(f"no value can be made up for `{param.name}`, a {dtype}: give it arguments")
        return ("", "a", "some longer text", "é")[self.numbers.integers(4)] if dtype.kind == "string" else None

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
        strides: list[int] = []
        compact = 1
        for size, stride in zip(shape[::-1], buffer.strides[::-1] or [None] * len(shape), strict=True):
            if isinstance(stride, Var):
                self.known.setdefault(stride, compact)
            strides.insert(0, compact if stride is None else self.size(stride, buffer))
            compact = strides[0] * size
        used = reach(shape, strides)
        if len(used) > self.most_elements or min(shape, default=0) < 0:
            raise CannotInterpret(f"`{buffer.name}` has the shape {tuple(shape)}, which is too much to generate")
        memory, size = self.values(buffer.dtype, (len(used),)).astype(buffer.dtype.name), buffer.dtype.bytes
        return np.ndarray(shape, memory.dtype, memory, -used.start * size, [stride * size for stride in strides])

    def size(self, size: Expr, buffer: Buffer) -> int:
        value = simplify(substitute(size, {var: n for var, n in self.known.items() if var.dtype.is_integer}))
        if not isinstance(value, IntImm):
            raise CannotInterpret(f"the layout of `{buffer.name}` cannot be made up: give it arguments")
        return value.value


def _overlapping(args: Arguments) -> list[tuple[int, int, list[int]]]:
    """The stretches of memory that the arrays cover, each with the positions of those in it."""
    arrays = sorted((*byte_bounds(arg), n) for n, arg in enumerate(args) if isinstance(arg, np.ndarray) and arg.size)
    groups: list[tuple[int, int, list[int]]] = []
    for start, stop, position in arrays:
        if groups and start < groups[-1][1]:
            groups[-1] = groups[-1][0], max(stop, groups[-1][1]), [*groups[-1][2], position]
        else:
            groups.append((start, stop, [position]))
    return groups


def have_overlap(args: Arguments) -> bool:
    return any(len(positions) > 1 for _, _, positions in _overlapping(args))


def copied(args: Arguments) -> list[Any]:
    """With new arrays, which have the strides of the old ones and overlap as they do."""
    copies = list(args)
    for start, stop, positions in _overlapping(args):
        memory = np.zeros(stop - start, np.uint8)
        for position in positions:
            old = args[position]
            copies[position] = np.ndarray(old.shape, old.dtype, memory, old.ctypes.data - start, old.strides)
            copies[position][...] = old
    return copies


def fitted(arg: Any, param: Param) -> Any:
    """An array cut, or repeated, to the constant sizes of a parameter."""
    for axis, size in enumerate(param.buffer.shape if param.buffer and isinstance(arg, np.ndarray) else ()):
        if isinstance(size, IntImm) and arg.size and axis < arg.ndim and arg.shape[axis] != size.value:
            arg = np.ascontiguousarray(arg.take(range(size.value), axis, mode="wrap"))
    return arg


def describe(args: Arguments) -> str:
    def one(arg: Any) -> str:
        if not isinstance(arg, np.ndarray):
            return repr(arg)
        return f"{arg.dtype}{list(arg.shape)}" + (f" {arg.tolist()}" if arg.size <= 12 else "")

    return ", ".join(map(one, args)) + " (arrays overlap)" * have_overlap(args)
