"""Arguments for a kernel: sizes around each width of a tile, odd strides, shared memory and extreme scalars."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tscript.testing.arguments import Arguments
from tscript.testing.runnable.kernels.kernel import Array, Extent, Kernel
from tscript.testing.runnable.samples import Dice, overlapped

_ROOMY = 3  # a size for which most loops are not empty
_ATTEMPTS = 30


def _iterations(kernel: Kernel, sizes: dict[str, int]) -> int:
    return sum(math.prod(max(Extent(base).value(sizes), 1) for base in nest) for nest in kernel.nests)


def is_small(kernel: Kernel, work: int) -> bool:
    return _iterations(kernel, dict.fromkeys(kernel.symbols, _ROOMY)) <= 2 * work


def arguments(kernel: Kernel, work: int, is_plain: bool) -> Arguments:
    """Plain ones have no empty axis, no overlap and nothing out of range."""
    dice, sizes = kernel.dice, _sizes(kernel, work, is_plain)
    is_wild = kernel.is_risky and not is_plain
    arrays = {each.name: _data(kernel, each, sizes, is_wild) for each in kernel.arrays}
    if not is_plain:
        arrays |= {each.name: _strided(dice, each, arrays[each.name]) for each in kernel.arrays if each.strides}
        if dice.one_in(2):
            _share_memory(kernel, arrays)
    scalars = [_scalar(dice, dtype, limit.value(sizes), is_wild) for dtype, limit in kernel.scalars.values()]
    return [*(sizes[each] for each in kernel.symbols if not kernel.size_source(each)), *arrays.values(), *scalars]


def _sizes(kernel: Kernel, work: int, is_plain: bool) -> dict[str, int]:
    for _ in range(_ATTEMPTS):
        sizes = {symbol: kernel.dice.size(work // 3, least=_ROOMY * is_plain) for symbol in kernel.symbols}
        if _iterations(kernel, sizes) <= work:
            return sizes
    return dict.fromkeys(kernel.symbols, _ROOMY)


def _data(kernel: Kernel, array: Array, sizes: dict[str, int], is_wild: bool) -> Any:
    dice, numbers, shape = kernel.dice, kernel.dice.numbers, [size.value(sizes) for size in array.shape]
    values: Any
    if array.limit:
        beyond = is_wild and dice.one_in(3)
        values = numbers.integers(-beyond, max(array.limit.value(sizes), 1) + beyond, shape)
    elif "float" in kernel.dtype and not kernel.exact:
        values = numbers.integers(0, 36, shape) if array.dtype == "uint8" else numbers.integers(-3, 4, shape)
    elif "float" in array.dtype:
        values = numbers.uniform(-2, 2, shape)
    elif array.dtype != kernel.dtype or dice.one_in(4):
        values = numbers.integers(np.iinfo(array.dtype).min, np.iinfo(array.dtype).max, shape, endpoint=True)
    else:
        values = numbers.integers(-4, 10, shape)
    return np.asarray(values).astype(array.dtype)


def _strided(dice: Dice, array: Array, compact: Any) -> Any:
    """Such data with gaps, backwards, in another order of axes, or overlapping itself."""
    if not compact.size:
        return compact
    strides, reach = [0] * compact.ndim, 1
    is_dense_last = array.strides[-1] == 1
    for axis in range(compact.ndim)[:: -1 if is_dense_last or dice.one_in(2) else 1]:
        choices = (reach, reach + 1, 2 * reach, -reach, 0, 1, reach // 2)
        strides[axis] = 1 if array.strides[axis] == 1 else dice.choice(choices)
        reach += abs(strides[axis]) * (compact.shape[axis] - 1)
    start = sum(-stride * (size - 1) for stride, size in zip(strides, compact.shape, strict=True) if stride < 0)
    memory, width = np.resize(compact, reach), compact.itemsize
    return np.ndarray(compact.shape, compact.dtype, memory, start * width, [stride * width for stride in strides])


def _share_memory(kernel: Kernel, arrays: dict[str, Any]) -> None:
    """Lays an output over another array: most often exactly, as a call in place does."""
    compact = [each for each in kernel.arrays if not each.strides]
    pairs = [(a, b) for a in compact for b in compact if a is not b and a.dtype == b.dtype and b.name in kernel.written]
    if pairs:
        in_place = [(a, b) for a, b in pairs if a.name not in kernel.written and b.name == kernel.written[-1]]
        a, b = kernel.dice.choice(kernel.dice.choice((pairs, in_place or pairs)))
        shift = kernel.dice.choice((0, 0, 0, 0, 1, -1, 3, arrays[a.name].size - 1))
        arrays[a.name], arrays[b.name] = overlapped(arrays[a.name], arrays[b.name], shift)


def _scalar(dice: Dice, dtype: str, limit: int, is_wild: bool) -> int:
    if not is_wild or dice.one_in(3):
        return dice.choice((dice.randrange(max(limit, 1)), max(limit - dice.randint(1, 2), 0)))
    # A small multiple of one of the large values wraps around to a small one.
    whole = 2 ** np.iinfo(dtype).bits
    large = (whole // 2 - 1, -whole // 2, whole // 4, -whole // 4, whole // 8, whole // 16, whole // 3 + 1)
    return dice.choice((*large, -1, limit, limit + 1))
