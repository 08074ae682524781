"""Chains of the loop nests that kernels are made of, for the optimiser to work on.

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
_GREATEST_DATUM = 3
_EXACT_BELOW = {"float16": 2**11, "float32": 2**24, "float64": 2**53}
_MATH_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Size:
    """A symbol plus a constant, or only a constant."""

    value: int
    symbol: str = ""
    extra: int = 0

    def __add__(self, extra: int) -> Size:
        return replace(self, value=self.value + extra, extra=self.extra + extra)

    def __str__(self) -> str:
        return f"({self.symbol} + {self.extra})" if self.symbol and self.extra else self.symbol or str(self.value)


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[Size, ...]
    bound: int = _GREATEST_DATUM  # of the magnitudes of its elements

    def at(self, *indices: object) -> str:
        return f"{self.name}[{', '.join(map(str, indices)) or '()'}]"


def nest_sample(dice: Dice, name: str, work: int) -> Sample:
    while True:
        # A chain that takes too long to interpret, or whose sums are not exact, is drawn again.
        if sample := _Chain(dice, work * (6 if dice.one_in(16) else 1)).sample(name):
            return sample


class _Chain:
    def __init__(self, dice: Dice, work: int) -> None:
        self.dice, self.text, self.work = dice, Text(), work
        self.dtype, self.exact, self.is_symbolic = dice.choice(_TYPES), dice.one_in(3), dice.one_in(3)
        self.inputs: list[Tensor] = []
        self.made: list[Tensor] = []
        self.iterations, self.tolerance, self.has_whole_data = 0, 0.0, not self.exact

    def sample(self, name: str) -> Sample | None:
        dice, rank = self.dice, self.dice.choice((1, 2, 2, 2, 3))
        value = self.input(*(self.size(rank + 0.3) for _ in range(rank)))
        steps = [self.elementwise] * 3 + [self.reduction, self.contraction] * 3 + [self.convolution] * 2
        steps += [self.stencil, self.transpose, self.padding, self.running_sum, self.skewed, self.gather]
        steps += [self.layer_by_rows] * (rank == 2)
        chosen = [dice.choice(steps) for _ in range(dice.choice((1, 1, 2, 2, 3)))]
        if "float" in self.dtype and dice.one_in(4):
            ending = dice.choice((self.math, self.math, self.softmax, self.softmax, self.compensated_sum))
            chosen = [ending] if ending == self.compensated_sum else [*chosen[1:], ending]
        for step in chosen:
            if value.shape:
                self.text.features.add(step.__name__.replace("_", " "))
                value = step(value)
        greatest = max(tensor.bound for tensor in self.made)
        if self.iterations > 2 * self.work or (not self.exact and greatest >= _EXACT_BELOW.get(self.dtype, math.inf)):
            return None
        return self.finish(name, in_place=chosen == [self.elementwise])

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
        args = [self.data(tensor) for tensor in passed]
        shift = dice.choice((0, 0, 0, 1, -1, 5))
        # Feeding results back in could make a sum inexact.
        overlaps = dice.one_in(6) and (self.exact or "int" in self.dtype or (in_place and shift == 0))
        if overlaps:
            text.features.add("overlapping arguments")
            args[0], args[-1] = overlapped(args[0], args[-1], shift)
        text.features.add("exact mode" if self.exact else "default mode")
        options = {"exact": self.exact, "vector_bits": dice.vector_bits()}
        source, in_place = IMPORT + text.function(name, params), in_place and overlaps and shift == 0
        return Sample(source, name, args, options, frozenset(text.features), self.tolerance, in_place)

    def data(self, tensor: Tensor) -> Any:
        numbers, shape = self.dice.numbers, _values(tensor)
        if "float" in self.dtype and not self.has_whole_data:
            return numbers.uniform(-2, 2, shape).astype(self.dtype)
        return numbers.integers(-_GREATEST_DATUM, _GREATEST_DATUM + 1, shape).astype(self.dtype)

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
    ) -> Tensor:
        """`bound` is that of one term. They are summed, unless `extreme` is "min" or "max"."""
        count = 1 if extreme else math.prod(size.value for size in reduced)
        target = self.output(shape, bound * count, reduced)
        stage = Stage(target.name, self.dtype, list(map(str, shape)), term, list(map(str, reduced)))
        if extreme:
            identity = 100 if extreme == "min" else 0 if self.dtype[0] == "u" else -100
            stage = replace(stage, combine=f"T.{extreme}({{}}, {{}})", identity=str(identity))
            self.made[-1] = target = replace(target, bound=max(bound, 100))
        write_stage(self.dice, self.text, stage)
        return target

    def constant(self, value: int) -> str:
        return f"T.{self.dtype}({value})"

    def elementwise(self, x: Tensor) -> Tensor:
        dice, two, zero = self.dice, self.constant(2), self.constant(0)
        axes = dice.choice((range(len(x.shape)), [len(x.shape) - 1], [0]))
        shape = tuple(x.shape[axis] for axis in axes)
        y = dice.choice([each for each in self.made if each.shape == shape] or [None]) or self.input(*shape)
        forms = ("{x} + {y}", "{x} * {y}", "{x} * {two} - {y}", "T.max({x} + {y}, {zero})", "{x} * {x} + {y}")
        form = dice.choice((*forms, "T.if_then_else({x} > {zero}, {x}, {y} * {two})", "T.min({x}, {y})"))

        def term(i: Indices, _: Indices) -> str:
            return "(" + form.format(x=x.at(*i), y=y.at(*(i[axis] for axis in axes)), two=two, zero=zero) + ")"

        return self.compute(x.shape, 2 * max(x.bound, y.bound) ** 2, term)

    def stencil(self, x: Tensor) -> Tensor:
        axes = self.dice.sample(range(len(x.shape)), self.dice.randint(1, len(x.shape)))

        def term(i: Indices, _: Indices) -> str:
            def moved(axis: int, step: int) -> str:
                return x.at(*i[:axis], f"T.max(T.min({i[axis]} + {step}, {x.shape[axis]} - 1), 0)", *i[axis + 1 :])

            def ahead(axis: int, step: int) -> str:
                return x.at(*i[:axis], f"{i[axis]} + {step}", *i[axis + 1 :])

            return " + ".join(moved(a, s - 1) if clamps else ahead(a, s) for a in axes for s in (0, 1, 2))

        clamps = self.dice.one_in(3) or any(x.shape[axis].value < 3 for axis in axes)
        shape = tuple(size + (-2 if axis in axes and not clamps else 0) for axis, size in enumerate(x.shape))
        return self.compute(shape, 3 * len(axes) * x.bound, term)

    def transpose(self, x: Tensor) -> Tensor:
        order = list(range(len(x.shape)))[::-1] if self.dice.one_in(2) else [*range(1, len(x.shape)), 0]
        shape = tuple(x.shape[axis] for axis in order)
        return self.compute(shape, x.bound, lambda i, _: x.at(*(i[order.index(axis)] for axis in range(len(order)))))

    def padding(self, x: Tensor) -> Tensor:
        widths = [self.dice.choice((0, 1, 1, 2)) for _ in x.shape[1:]] + [1]

        def term(i: Indices, _: Indices) -> str:
            axes = list(zip(i, widths, x.shape, strict=True))
            inside = " and ".join(f"{w} <= {v} and {v} < {size} + {w}" for v, w, size in axes if w)
            return f"T.if_then_else({inside}, {x.at(*(f'{v} - {w}' for v, w, _ in axes))}, {self.constant(0)})"

        return self.compute(tuple(size + 2 * w for size, w in zip(x.shape, widths, strict=True)), x.bound, term)

    def gather(self, x: Tensor) -> Tensor:
        keys, size = self.input(self.size(len(x.shape) + 0.3)), x.shape[0]
        index = self.dice.choice(("T.Cast('int32', {}) % " + str(size),) * 3 + ("T.abs(T.Cast('int32', {}))",))
        return self.compute(
            (*keys.shape, *x.shape[1:]), x.bound, lambda i, _: x.at(index.format(keys.at(i[0])), *i[1:])
        )

    def reduction(self, x: Tensor) -> Tensor:
        dice, rank = self.dice, len(x.shape)
        gone = sorted(dice.sample(range(rank), dice.choice((1, 1, 1, rank))))
        kept, squares = [axis for axis in range(rank) if axis not in gone], dice.one_in(4)

        def term(i: Indices, k: Indices) -> str:
            element = x.at(*(index for _, index in sorted(zip(kept + gone, (*i, *k), strict=True))))
            return f"{element} * {element}" if squares else element

        shape, reduced = (tuple(x.shape[axis] for axis in axes) for axes in (kept, gone))
        return self.compute(shape, x.bound ** (1 + squares), term, reduced, dice.choice(("", "", "", "max", "min")))

    def contraction(self, x: Tensor) -> Tensor:
        dice, axis = self.dice, self.dice.choice((len(x.shape) - 1,) * 3 + (max(len(x.shape) - 2, 0),))
        rest, columns = (*x.shape[:axis], *x.shape[axis + 1 :]), self.size(len(x.shape) + 1)
        batch, order = int(len(rest) == 2 and dice.one_in(2)), dice.choice((1, 1, -1))
        y = self.input(*rest[:batch], *(x.shape[axis], columns)[::order])
        form = dice.choice(("{0} * {1}",) * 4 + ("{1} * {0}", "({0} - {1}) * ({0} - {1})", "T.min({0}, {1})"))

        def term(i: Indices, k: Indices) -> str:
            return form.format(x.at(*i[:axis], k[0], *i[axis:-1]), y.at(*i[:batch], *(k[0], i[-1])[::order]))

        return self.compute((*rest, columns), (x.bound + y.bound) ** 2, term, (x.shape[axis],))

    def layer_by_rows(self, x: Tensor) -> Tensor:
        """A product and its activation under one loop. A row may start from the one before, which keeps them there."""
        if len(x.shape) != 2:
            return self.contraction(x)
        text, zero, (rows, depth), columns = self.text, self.constant(0), x.shape, self.size(3)
        weights, bound = self.input(depth, columns), rows.value * depth.value * x.bound * _GREATEST_DATUM
        y, z = self.output((rows, columns), bound, (depth,)), self.output((rows, columns), bound)
        (i, j, k), (by_row, by_column, by_depth) = self.nest((rows, columns, depth))
        start = f"T.if_then_else({i} > 0, {z.at(f'{i} - 1', j)}, {zero})" if self.dice.one_in(3) else zero
        with text.suite(by_row):
            with text.suite(by_column):
                text.line(f"{y.at(i, j)} = {start}")
            with text.suite(*self.dice.sample((by_column, by_depth), 2)):
                text.line(f"{y.at(i, j)} += {x.at(i, k)} * {weights.at(k, j)}")
            with text.suite(by_column):
                text.line(f"{z.at(i, j)} = T.max({y.at(i, j)}, {zero})")
        return z

    def convolution(self, x: Tensor) -> Tensor:
        """Over the one axis or the two beside the channels, which come first or last."""
        dice, order = self.dice, self.dice.choice((1, -1))
        if dice.one_in(3):
            x = self.padding(x)
        count = max(len(x.shape) - 1, 1)
        places, channels = x.shape[::order][:count], x.shape[::order][count:]
        taps = [Size(min(dice.choice((1, 2, 3, 3)), size.value)) for size in places]
        stride = 2 if dice.one_in(4) and not self.is_symbolic else 1
        shape = [
            size + (1 - tap.value) if stride == 1 else Size((size.value - tap.value) // stride + 1)
            for size, tap in zip(places, taps, strict=True)
        ]
        reduced, filters = (*taps, *channels), [self.size(len(x.shape) + 2)] * len(channels)
        weights = self.input(*(*reduced, *filters)[::order])

        def term(i: Indices, k: Indices) -> str:
            i = i[::order]
            window = [f"{i[axis]} * {stride} + {k[axis]}" for axis in range(len(taps))] + list(k[len(taps) :])
            return f"{x.at(*window[::order])} * {weights.at(*(*k, *i[len(taps) :])[::order])}"

        return self.compute((*shape, *filters)[::order], x.bound * weights.bound, term, reduced)

    def nest(self, shape: tuple[Size, ...]) -> tuple[list[str], list[str]]:
        names = [self.text.fresh("i") for _ in shape]
        return names, [f"for {name} in range({size})" for name, size in zip(names, shape, strict=True)]

    def running_sum(self, x: Tensor) -> Tensor:
        text, axis = self.text, self.dice.randrange(len(x.shape))
        y, (i, heads) = self.output(x.shape, x.bound * x.shape[axis].value), self.nest(x.shape)
        if self.dice.one_in(2):
            before = f"T.if_then_else({i[axis]} > 0, {y.at(*i[:axis], i[axis] + ' - 1', *i[axis + 1 :])}, {{}})"
            with text.suite(*heads):
                text.line(f"{y.at(*i)} = {before.format(self.constant(0))} + {x.at(*i)}")
            return y
        total = text.fresh("total")
        with text.suite(*heads[:axis], *heads[axis + 1 :]):
            text.line(f"{total}: T.local[T.{self.dtype}] = {self.constant(0)}")
            with text.suite(heads[axis]):
                text.line(f"{total} = {total} + {x.at(*i)}")
                text.line(f"{y.at(*i)} = {total}")
        return y

    def skewed(self, x: Tensor) -> Tensor:
        """Updates a copy in place, from neighbours that earlier or later iterations write."""
        dice, text = self.dice, self.text
        y = self.compute(x.shape, x.bound * (2 + sum(size.value for size in x.shape)), lambda i, _: x.at(*i))
        i, steps = [text.fresh("i") for _ in x.shape], [dice.choice((-1, -1, 0, 1, 1, -2, 4)) for _ in x.shape]
        axes = list(zip(i, steps, x.shape, strict=True))
        heads = [f"for {v} in range({max(-step, 0)}, {size} - {max(step, 0)})" for v, step, size in axes]
        with text.suite(*dice.sample(heads, len(heads))):
            text.line(f"{y.at(*i)} = {y.at(*(f'{v} + {step}' for v, step, _ in axes))} + {x.at(*i)}")
        return y

    def compensated_sum(self, x: Tensor) -> Tensor:
        """Kahan's. No build may regroup it, so its data need not be whole."""
        self.has_whole_data, text = False, self.text
        y, (i, heads) = self.output(x.shape[:-1], 0, x.shape[-1:]), self.nest(x.shape)
        with text.suite(*heads[:-1]):
            for name in ("total", "lost"):
                text.line(f"{name}: T.local[T.{self.dtype}] = {self.constant(0)}")
            with text.suite(heads[-1]):
                for line in f"term = {x.at(*i)} - lost", "more = total + term", "lost = more - total - term":
                    text.line(line)
                text.line("total = more")
            text.line(f"{y.at(*i[:-1])} = total")
        return y

    def math(self, x: Tensor) -> Tensor:
        self.tolerance = _MATH_TOLERANCE
        forms = ("exp({} / 16)", "log(T.abs({}) + 2)", "tanh({})", "erf({})", "sigmoid({})", "sin({})", "cos({})")
        form = self.dice.choice(
            (*forms, "sqrt(T.abs({}))", f"pow(T.abs({{}}), {self.constant(self.dice.choice((2, 3)))})")
        )
        return self.compute(x.shape, 0, lambda i, _: f"T.{form.format(x.at(*i))}")

    def softmax(self, x: Tensor) -> Tensor:
        self.tolerance = _MATH_TOLERANCE if self.dtype != "float16" else 0.05
        rows, row = x.shape[:-1], x.shape[-1:]
        top = self.compute(rows, x.bound, lambda i, k: x.at(*i, *k), row, "max")
        powers = self.compute(x.shape, 0, lambda i, _: f"T.exp({x.at(*i)} - {top.at(*i[:-1])})")
        total = self.compute(rows, 0, lambda i, k: powers.at(*i, *k), row)
        return self.compute(x.shape, 0, lambda i, _: f"{powers.at(*i)} / {total.at(*i[:-1])}")


def _values(tensor: Tensor) -> tuple[int, ...]:
    return tuple(size.value for size in tensor.shape)
