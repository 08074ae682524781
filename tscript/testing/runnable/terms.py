"""Expressions of every scalar type, over the names that are in scope, and data with the values that break things."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tscript.testing.runnable.samples import Dice

SIGNED = ("int8", "int16", "int32", "int64")
INTEGERS = (*SIGNED, "uint8", "uint16", "uint32", "uint64")
FLOATS = ("float16", "float32", "float64")
STORED = (*INTEGERS, *FLOATS, "bool", *("int32", "float32") * 4)
_MATH = ("exp", "log", "tanh", "sqrt", "rsqrt", "sigmoid", "erf", "sin", "floor", "ceil", "round", "trunc", "abs")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_ODD_FLOATS = (0.0, -0.0, np.inf, -np.inf, np.nan, 0.5, -1.5, 2.5, 6e4, 1e-7)

Size = int | str


@dataclass(frozen=True)
class Array:
    name: str
    dtype: str
    shape: tuple[Size, ...]
    is_written: bool = False
    pins: tuple[tuple[int, str], ...] = ()  # the axes that a parallel loop's variable must index


@dataclass(frozen=True)
class Names:
    """What is in scope."""

    arrays: tuple[Array, ...] = ()
    scalars: tuple[tuple[str, str], ...] = ()  # with their types
    counters: tuple[tuple[str, Size], ...] = ()  # the loop variables, each with a size that it stays below
    assignable: tuple[tuple[str, str], ...] = ()
    helper: str | None = None  # a function from two int32 to one
    may_return: bool = True
    may_jump: bool = False

    def with_scalar(self, name: str, dtype: str) -> Names:
        return replace(self, scalars=(*self.scalars, (name, dtype)))


@dataclass
class Terms:
    dice: Dice
    features: set[str]
    types: list[str] = field(default_factory=list)  # those that this program favours
    is_risky: bool = False  # it may go out of range, or divide by zero

    def constant(self, dtype: str) -> str:
        dice = self.dice
        if dtype == "bool":
            return f"T.bool({dice.one_in(2)})"
        if "float" in dtype:
            return f"T.{dtype}({dice.choice((0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 0.1, -3.25, 100.0))})"
        limits = np.iinfo(dtype)
        value = dice.choice((limits.min, limits.max, limits.max // 2 + 1)) if dice.one_in(7) else dice.randint(-3, 9)
        return f"T.{dtype}({abs(value) if limits.min == 0 else value})"

    def index(self, names: Names, size: Size, depth: int) -> str:
        dice = self.dice
        fitting = [name for name, limit in names.counters if limit == size]
        if self.is_risky and dice.one_in(8):
            self.features.add("an index that may be out of range")
            if fitting and not dice.one_in(3):
                return f"{dice.choice(fitting)} {dice.choice(('+ 1', '- 1', '* 2', '+ ' + self.small(names)))}"
            return self.value(names, dice.choice(INTEGERS), 0)
        if fitting and not dice.one_in(5):
            counter = dice.choice(fitting)
            return dice.choice((counter,) * 6 + (f"{size} - 1 - {counter}", f"{counter} // 2", f"{counter} // 3 * 3"))
        free = self.small(names) if depth <= 0 or dice.one_in(2) else self.value(names, "int32", depth - 1)
        return dice.choice((f"{free} % {size}", f"T.max(T.min({free}, {size} - 1), 0)", "0", f"{size} - 1"))

    def small(self, names: Names) -> str:
        """An int32 that is made of the loop variables, as indices and conditions are."""
        dice = self.dice
        if not names.counters:
            return str(dice.randint(0, 3))
        a, b = (dice.choice(names.counters)[0] for _ in range(2))
        c, d = dice.randint(2, 5), dice.randint(-4, 4)
        forms = a, f"({a} + {d})", f"({a} * {c} + {b})", f"({a} - {b})", f"(({a} + {d}) // {c})", f"(({d} - {a}) % {c})"
        return dice.choice((*forms, f"T.truncmod({a} - {c}, {c})", f"T.min({a}, {c})", f"({a} * {d} // -{c})"))

    def element(self, names: Names, array: Array, depth: int) -> str:
        pins = dict(array.pins)
        indices = [pins.get(axis) or self.index(names, size, depth) for axis, size in enumerate(array.shape)]
        return f"{array.name}[{', '.join(indices)}]"

    def leaf(self, names: Names, dtype: str, depth: int) -> str:
        dice, roll = self.dice, self.dice.random()
        if roll < 0.55:
            array = dice.choice([each for each in names.arrays if each.dtype == dtype] or names.arrays)
            text, found = self.element(names, array, depth), array.dtype
        elif roll < 0.75 and names.scalars:
            text, found = dice.choice([each for each in names.scalars if each[1] == dtype] or names.scalars)
        elif roll < 0.87:
            text, found = self.small(names), "int32"
        else:
            return self.constant(dtype)
        return text if found == dtype else f"T.Cast({dtype!r}, {text})"

    def value(self, names: Names, dtype: str, depth: int) -> str:
        dice = self.dice
        if dtype == "bool":
            return self.condition(names, depth)
        if depth <= 0 or dice.one_in(6):
            return self.leaf(names, dtype, depth)
        a, roll = self.value(names, dtype, depth - 1), dice.random()
        if roll < 0.1:
            self.features.add("casts")
            return f"T.Cast({dtype!r}, {self.value(names, dice.choice((*STORED, 'bfloat16')), depth - 1)})"
        if roll < 0.22:
            if "float" in dtype:
                self.features.add("math")
                return f"T.{dice.choice(_MATH)}({a})"
            return dice.choice((f"(~{a})", f"T.abs({a})", f"T.popcount({a})", f"({a} >> {dice.randint(0, 7)})"))
        b = self.value(names, dtype, depth - 1)
        if roll < 0.34:
            self.features.add("conditional values")
            return f"T.{dice.choice(('if_then_else', 'Select'))}({self.condition(names, depth - 1)}, {a}, {b})"
        if roll < 0.46:
            return f"T.{dice.choice(('min', 'max'))}({a}, {b})"
        if roll < 0.58:
            return f"({a} / {b})" if "float" in dtype else self._division(dtype, a, b)
        if roll < 0.68 and "float" not in dtype:
            if names.helper:
                self.features.add("calls")
                return f"T.Cast({dtype!r}, {names.helper}(T.Cast('int32', {a}), T.Cast('int32', {b})))"
            return f"({a} {dice.choice(('&', '|', '^', '<<', '>>'))} {b})"
        return f"({a} {dice.choice('++-*')} {b})"

    def _division(self, dtype: str, a: str, b: str) -> str:
        dice = self.dice
        self.features.add("integer division")
        if dice.one_in(2):
            b = f"T.{dtype}({dice.choice((1, 2, 3, 4, 7, *(-1, -3) * (dtype in SIGNED)))})"
        elif not self.is_risky:
            b = f"({b} | T.{dtype}(1))"
        return dice.choice(("({} // {})", "({} % {})", "T.truncdiv({}, {})", "T.truncmod({}, {})")).format(a, b)

    def condition(self, names: Names, depth: int) -> str:
        dice, roll = self.dice, self.dice.random()
        if depth > 0 and roll < 0.3:
            a, b = self.condition(names, depth - 1), self.condition(names, depth - 1)
            return dice.choice((f"({a} and {b})", f"({a} or {b})", f"(not {a})", f"({a} == {b})"))
        if roll < 0.6 and names.counters:
            bound = dice.choice((dice.randint(0, 5), dice.choice(names.counters)[1], self.small(names)))
            return f"({self.small(names)} {dice.choice(_COMPARISONS)} {bound})"
        dtype = dice.choice([each for each in self.types if each != "bool"] or ["int32"])
        array = dice.choice(names.arrays)
        loaded = f"T.Cast({dtype!r}, {self.element(names, array, 0)})"
        return f"({loaded} {dice.choice(_COMPARISONS)} {self.value(names, dtype, depth - 1)})"

    def data(self, dtype: str, shape: tuple[int, ...]) -> Any:
        numbers = self.dice.numbers
        if dtype == "bool":
            return numbers.integers(0, 2, shape).astype(bool)
        if "float" in dtype:
            plain, odd = numbers.uniform(-4, 4, shape).astype(dtype), np.array(_ODD_FLOATS, dtype)
        else:
            limits = np.iinfo(dtype)
            plain = numbers.integers(max(limits.min, -4), 9, shape).astype(dtype)
            odd = np.array([limits.min, limits.min + 1, limits.max, limits.max - 1, limits.max // 2 + 1, 64], dtype)
        return np.where(numbers.random(shape) < self.dice.choice((0, 0.1, 0.3)), numbers.choice(odd, shape), plain)
