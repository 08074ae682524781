"""The check that an intrinsic's implementation does what its description says."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle, islice
from typing import Any

import numpy as np

from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import HANDLE
from tscript.driver import build, interpret
from tscript.nodes import Buffer, DeclBuffer, Expr, IntImm, Param, PrimFunc, Range, Region, Var
from tscript.nodes.build import new_buffer
from tscript.schedule.instantiate import on_regions
from tscript.schedule.intrinsics import TensorIntrin, resolved
from tscript.testing.arguments import copied, generated_arguments
from tscript.testing.differential import ROUNDING
from tscript.testing.outcomes import Outcome, difference
from tscript.transforms.simplify import simplify
from tscript.transforms.substitute import substitute

_TRIALS = 3
_MARGIN = 64  # elements before and after a tile
_SIZES = (19, 7, 12)  # for the symbolic ones, in turn


def assert_implements(
    intrin: str | TensorIntrin,
    sizes: Mapping[str, int] | None = None,
    *,
    tolerance: float = ROUNDING,
    seed: int = 0,
    **options: Any,
) -> None:
    """Assert that the built implementation gives what the interpreted description does, and writes nothing else.

    The buffers are tiles of larger arrays of generated numbers: first compact, then with gaps wherever the
    implementation has a variable for a stride. `sizes` are for symbolic shapes. The options are those of `build`.
    """
    intrin = resolved(intrin)
    shapes = _shapes(intrin.desc, sizes or {})
    views = [param.buffer for param in intrin.impl.params if param.buffer]
    has_open_strides = any(isinstance(stride, Var) for view in views for stride in view.strides)
    for gap in (0, 1) if has_open_strides else (0,):
        known: dict[Expr, int] = {}
        tiles = [_Tile(view, shape, gap, known) for view, shape in zip(views, shapes, strict=True)]
        if report := _first_difference(intrin, tiles, tolerance, seed, options):
            layouts = "; ".join(map(str, tiles))
            raise AssertionError(f"the implementation differs from its description: {report}\n  with {layouts}")


def _first_difference(
    intrin: TensorIntrin, tiles: list[_Tile], tolerance: float, seed: int, options: dict[str, Any]
) -> str | None:
    reference = _harness(intrin.desc, tiles)
    described, implemented = interpret(reference)["main"], build(_harness(intrin.impl, tiles), **options)["main"]
    for args in islice(generated_arguments(reference, seed), _TRIALS):
        want, got = copied(args), copied(args)
        described(*want)
        implemented(*got)
        for tile, wanted, found in zip(tiles, want, got, strict=True):
            if report := tile.difference(wanted, found, tolerance):
                return report
    return None


def _shapes(desc: PrimFunc, sizes: Mapping[str, int]) -> list[list[int]]:
    buffers = [param.buffer for param in desc.params if param.buffer]
    symbols = list({size: None for buffer in buffers for size in buffer.shape if isinstance(size, Var)})
    if unknown := sizes.keys() - {var.name for var in symbols}:
        raise ValueError(f"the description has no size `{min(unknown)}`")
    known: dict[Expr, int] = {var: sizes.get(var.name, usual) for var, usual in zip(symbols, cycle(_SIZES))}
    return [[_value(size, known) for size in buffer.shape] for buffer in buffers]


def _value(size: Expr, known: Mapping[Expr, int]) -> int:
    value = simplify(substitute(size, known))
    if not isinstance(value, IntImm):
        raise ScriptError(f"nothing gives `{size}` a value", size.span)
    return value.value


class _Tile:
    """A buffer of the implementation, laid out inside a flat array."""

    def __init__(self, view: Buffer, shape: list[int], gap: int, known: dict[Expr, int]) -> None:
        if len(view.shape) != len(shape):
            raise AssertionError(f"the implementation's `{view.name}` has another rank than the description's")
        self.view, self.shape, self.strides = view, shape, list[int]()
        known |= {var: size for var, size in zip(view.shape, shape, strict=True) if isinstance(var, Var)}
        if (declared := [_value(size, known) for size in view.shape]) != shape:
            raise AssertionError(f"the implementation's `{view.name}` has the shape {declared}, not {shape}")
        reach = 1
        for size, stride in zip(shape[::-1], view.strides[::-1] or [None] * len(shape), strict=True):
            if isinstance(stride, Var):
                known.setdefault(stride, reach + gap * (len(known) + 1) * view.offset_factor)
            self.strides.insert(0, reach if stride is None else _value(stride, known))
            reach = max(reach, self.strides[0] * size)
        is_fixed = isinstance(view.elem_offset, IntImm) and view.elem_offset.value != 0
        self.offset = _value(view.elem_offset, known) if is_fixed else _MARGIN * view.offset_factor
        self.length = self.offset + reach + _MARGIN

    def __str__(self) -> str:
        return f"{self.view.name} at offset {self.offset}, strides {tuple(self.strides)}"

    def _inside(self, memory: Any) -> Any:
        size = memory.itemsize
        return np.ndarray(self.shape, memory.dtype, memory, self.offset * size, [size * n for n in self.strides])

    def difference(self, want: Any, got: Any, tolerance: float) -> str | None:
        wanted, found = self._inside(want), self._inside(got)
        if report := difference(Outcome(arrays=(wanted,)), Outcome(arrays=(found,)), [self.view.name], tolerance):
            return report
        found[...] = wanted  # so that only what is outside can differ
        return None if want.tobytes() == got.tobytes() else f"it writes outside `{self.view.name}`"


def _harness(func: PrimFunc, tiles: list[_Tile]) -> PrimFunc:
    """A function of the flat arrays, which runs `func` on their tiles as `tensorize` would."""
    arrays = [new_buffer(f"{tile.view.name}_memory", [tile.length], tile.view.dtype) for tile in tiles]
    sources = [
        array.replace(
            name=f"{tile.view.name}_tile",
            shape=tuple(map(IntImm, tile.shape)),
            strides=tuple(map(IntImm, tile.strides)),
            elem_offset=IntImm(tile.offset),
        )
        for array, tile in zip(arrays, tiles, strict=True)
    ]
    regions = [Region(source, tuple(Range(IntImm(0), size) for size in source.shape)) for source in sources]
    params = tuple(Param(Var(array.name, HANDLE), array) for array in arrays)
    return PrimFunc("main", params, (*map(DeclBuffer, sources), on_regions("tile", func, regions)), symbol="main")
