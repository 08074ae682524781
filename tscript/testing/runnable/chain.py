"""A function under construction, whose nests each fill a tensor from those before.

For a default build the data are small whole numbers, so that a sum is exact in any order.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from tscript.testing.runnable.loops import Indices, Stage, write_stage
from tscript.testing.runnable.samples import IMPORT, Dice, Sample, Text, buffer_parameter, overlapped

_TYPES = ("float32",) * 6 + ("float64", "float64", "int32", "int32", "int64", "int8", "uint8", "int16", "float16")
GREATEST_DATUM = 3
_EXACT_BELOW = {"float16": 2**11, "float32": 2**24, "float64": 2**53}


@dataclass(frozen=True)
class Size:
    """A symbol plus a constant, or only a constant."""

    value: int
    symbol: str = ""
    extra: int = 0

    def __add__(self, extra: int) -> Size:
        return replace(self, value=self.value + extra, extra=self.extra + extra)

    def at(self, symbols: dict[str, int]) -> int:
        return symbols[self.symbol] + self.extra if self.symbol in symbols else self.value

    def __str__(self) -> str:
        return f"({self.symbol} + {self.extra})" if self.symbol and self.extra else self.symbol or str(self.value)


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[Size, ...]
    bound: int = GREATEST_DATUM  # of the magnitudes of its elements

    def at(self, *indices: object) -> str:
        return f"{self.name}[{', '.join(map(str, indices)) or '()'}]"


class Chain:
    def __init__(self, dice: Dice, work: int) -> None:
        self.dice, self.text, self.work = dice, Text(), work
        self.dtype, self.exact, self.is_symbolic = dice.choice(_TYPES), dice.one_in(3), dice.one_in(3)
        self.inputs: list[Tensor] = []
        self.made: list[Tensor] = []
        self.iterations, self.tolerance, self.has_whole_data = 0, 0.0, not self.exact

    @property
    def is_usable(self) -> bool:
        """Whether it is quick to interpret, and has exact sums unless it is built exactly."""
        is_exact = self.exact or max(tensor.bound for tensor in self.made) < _EXACT_BELOW.get(self.dtype, math.inf)
        return is_exact and self.iterations <= 2 * self.work

    def finish(self, name: str, in_place: bool) -> Sample:
        dice, text = self.dice, self.text
        outputs = [tensor for tensor in self.made if tensor is self.made[-1] or dice.one_in(8)]
        passed = [*self.inputs, *outputs]
        symbols = {size.symbol: size.value - size.extra for tensor in passed for size in tensor.shape if size.symbol}
        body, text.lines = text.lines, []
        for symbol in symbols:
            text.line(f"{symbol} = T.{dice.choice(('int32', 'int64')) if len(symbols) == 1 else 'int32'}()")
        for tensor in passed + [each for each in self.made if each not in outputs]:
            layout = f"({''.join(f'{size}, ' for size in tensor.shape)}), {self.dtype!r}"
            if tensor not in passed:
                text.features.add("a chain through temporaries")
                text.line(f"{tensor.name} = T.alloc_buffer({layout})")
            elif symbols:
                text.features.add("symbolic sizes")
                text.line(f"{tensor.name} = T.match_buffer({tensor.name.lower()}, {layout})")
        text.lines += body
        params = [
            f"{each.name.lower()}: T.handle" if symbols else buffer_parameter(each.name, _values(each), self.dtype)
            for each in passed
        ]
        args = [self.data(tensor, symbols) for tensor in passed]
        shift = dice.choice((0, 0, 0, 1, -1, 5))
        # Feeding results back in could make a sum inexact.
        overlaps = dice.one_in(6) and (self.exact or "int" in self.dtype or (in_place and shift == 0))
        if overlaps:
            args[0], args[-1] = overlapped(args[0], args[-1], shift)
        # Smaller sizes keep the sums exact.
        small = {symbol: dice.size(value) for symbol, value in symbols.items()}
        fits = symbols and all(size.at(small) >= 0 for tensor in self.made + passed for size in tensor.shape)
        more = [[self.data(tensor, small) for tensor in passed]] if fits else []
        source = IMPORT + text.function(name, params)
        return Sample(source, name, args, dice.options(self.exact), frozenset(text.features), self.tolerance, more)

    def data(self, tensor: Tensor, symbols: dict[str, int]) -> Any:
        numbers, shape = self.dice.numbers, [size.at(symbols) for size in tensor.shape]
        if "float" in self.dtype and not self.has_whole_data:
            return numbers.uniform(-2, 2, shape).astype(self.dtype)
        return numbers.integers(-GREATEST_DATUM, GREATEST_DATUM + 1, shape).astype(self.dtype)

    def size(self, among: float) -> Size:
        """One of `among` sizes whose product is about the work that is allowed."""
        value = max(1, round(min(self.work ** (1 / among), 70 + self.work / 20) * self.dice.uniform(0.2, 1.9)))
        return Size(value, self.text.fresh("n")) if self.is_symbolic and not self.dice.one_in(4) else Size(value)

    def input(self, *shape: Size) -> Tensor:
        self.inputs.append(Tensor(self.text.fresh("A"), shape))
        return self.inputs[-1]

    def output(self, shape: tuple[Size, ...], bound: int, reduced: tuple[Size, ...] = ()) -> Tensor:
        self.iterations += math.prod(size.value for size in (*shape, *reduced))
        self.made.append(Tensor(self.text.fresh("B"), shape, bound))
        return self.made[-1]

    def compute(
        self,
        shape: tuple[Size, ...],
        bound: int,
        term: Callable[[Indices, Indices], str],
        reduced: tuple[Size, ...] = (),
        extreme: str = "",
        condition: Callable[[Indices, Indices], str] | None = None,
    ) -> Tensor:
        """`bound` is that of one term. They are summed, unless `extreme` is "min" or "max"."""
        count = 1 if extreme else math.prod(size.value for size in reduced)
        target = self.output(shape, bound * count, reduced)
        stage = Stage(
            target.name, self.dtype, list(map(str, shape)), term, list(map(str, reduced)), condition=condition
        )
        if extreme:
            identity = 100 if extreme == "min" else 0 if self.dtype[0] == "u" else -100
            stage = replace(stage, combine=f"T.{extreme}({{}}, {{}})", identity=str(identity))
            self.made[-1] = target = replace(target, bound=max(bound, 100))
        write_stage(self.dice, self.text, stage)
        return target

    def constant(self, value: int) -> str:
        return f"T.{self.dtype}({value})"

    def nest(self, shape: tuple[Size, ...]) -> tuple[list[str], list[str]]:
        names = [self.text.fresh("i") for _ in shape]
        return names, [f"for {name} in range({size})" for name, size in zip(names, shape, strict=True)]


def _values(tensor: Tensor) -> tuple[int, ...]:
    return tuple(size.value for size in tensor.shape)
