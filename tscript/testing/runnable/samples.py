"""What the generators of runnable programs share."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tscript.core.options import NATIVE
from tscript.nodes import Program
from tscript.parser import parse
from tscript.testing.arguments import Arguments

_TILES = (4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1024)
_SIZES = (0, 0, 1, 1, 1, 2, 2, 3, *(tile + step for tile in _TILES for step in (-1, 0, 1)))


@dataclass(frozen=True)
class Sample:
    """A program, and how to run it so that every build of it has one right answer."""

    text: str
    function: str
    args: Arguments = field(repr=False)
    options: dict[str, Any]
    features: frozenset[str] = field(repr=False)
    tolerance: float = 0.0  # where it is not built with `exact`
    more_args: Sequence[Arguments] = field(default=(), repr=False)  # for further calls
    is_python: bool = False  # Python can run the text, on NumPy's arrays
    is_plain_python: bool = False  # and it does so with NumPy's own rules for indices and slices
    cpu: str = NATIVE  # to lower it for

    @property
    def allowed_error(self) -> float | None:
        return None if self.options["exact"] else self.tolerance

    @property
    def program(self) -> Program:
        return parse(self.text, filename=f"<{self.function}>")


class Dice(random.Random):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.numbers = np.random.default_rng(seed)

    def one_in(self, count: int) -> bool:
        return self.random() * count < 1

    def size(self, most: int, least: int = 0) -> int:
        """Empty, tiny, or around the width of a vector or a tile."""
        return self.choice([size for size in _SIZES if least <= size <= max(most, least)])

    def options(self, exact: bool) -> dict[str, Any]:
        """One mode of lowering. Narrow vectors come most often, since small programs fill them."""
        modes = {"exact": exact, "checked": not self.one_in(4), "optimize": not self.one_in(6)}
        return modes | {"vector_bits": self.choice((128, 128, 128, 256, 256, 512))}


class Text:
    """The body of a function."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.features: set[str] = set()
        self.depth = 1
        self._count = 0

    def line(self, text: str) -> None:
        self.lines.append("    " * self.depth + text)

    @contextmanager
    def suite(self, *heads: str) -> Iterator[None]:
        """What is written inside goes under all of the heads, each in the one before."""
        for head in heads:
            self.line(f"{head}:")
            self.depth += 1
        yield
        self.depth -= len(heads)

    def fresh(self, stem: str) -> str:
        self._count += 1
        return f"{stem}{self._count}"

    def function(self, name: str, params: Sequence[str], result: str = "", is_private: bool = False) -> str:
        decorator = "@T.prim_func" + "(private=True)" * is_private
        return "\n".join([decorator, f"def {name}({', '.join(params)}){result}:", *self.lines, ""])


IMPORT = "from tscript import tir as T\n\n"


def buffer_parameter(name: str, shape: Sequence[object], dtype: str) -> str:
    """A size that is not a number is a symbol, or an expression of symbols."""
    return f"{name}: T.Buffer({tuple(shape)!r}, {dtype!r})"


def overlapped(first: Any, second: Any, shift: int) -> tuple[Any, Any]:
    """Arrays like the two, of which the second starts `shift` elements after the first."""
    starts = max(-shift, 0), max(shift, 0)
    memory = np.zeros(max(starts[0] + first.size, starts[1] + second.size), first.dtype)
    views = [
        memory[start : start + old.size].reshape(old.shape) for start, old in zip(starts, (first, second), strict=True)
    ]
    views[1][...], views[0][...] = second, first
    return views[0], views[1]
