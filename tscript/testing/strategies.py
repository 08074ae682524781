"""Hypothesis strategies for well-typed, well-formed IR.

Each takes `dialect`, to keep to what that spelling can express, and `buildable`, to keep to what lowers to C.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from hypothesis import strategies as st

from tscript import dialects
from tscript import nodes as n
from tscript.core import dtypes
from tscript.testing.generation import buffers, values
from tscript.testing.generation.choices import Choices
from tscript.testing.generation.context import Context
from tscript.testing.generation.expressions import expression
from tscript.testing.generation.functions import function, module
from tscript.testing.generation.statements import statement
from tscript.testing.runnable import sample
from tscript.testing.runnable.samples import Sample

Item = TypeVar("Item")


def expressions(
    dtype: str | None = None, *, dialect: str = "classic", buildable: bool = False
) -> st.SearchStrategy[n.Expr]:
    """Expressions of a type, or of any, over a few free variables and a buffer."""
    wanted = None if dtype is None else dtypes.dtype(dtype)

    def make(context: Context) -> n.Expr:
        _add_free_names(context)
        return expression(context, wanted or values.value_type(context), depth=3)

    return _strategy(make, dialect, buildable)


def statements(*, dialect: str = "classic", buildable: bool = False) -> st.SearchStrategy[n.Stmt]:
    """Statements over a few free variables and a buffer."""

    def make(context: Context) -> n.Stmt:
        _add_free_names(context)
        made = statement(context)
        return made[0] if len(made) == 1 else n.Scope(made)

    return _strategy(make, dialect, buildable)


def functions(*, dialect: str = "classic", buildable: bool = False) -> st.SearchStrategy[n.PrimFunc]:
    """Functions that call no other."""
    return _strategy(function, dialect, buildable)


def modules(*, dialect: str = "classic", buildable: bool = False) -> st.SearchStrategy[n.IRModule]:
    """Modules of a few functions that call each other."""
    return _strategy(module, dialect, buildable)


def samples() -> st.SearchStrategy[Sample]:
    """Programs that run, each with arguments and options under which every stage must give one answer.

    A seed decides each, so Hypothesis cannot shrink one: `tscript.testing.reduce` does that.
    """
    return st.integers(0, 2**31).map(sample)


def _add_free_names(context: Context) -> None:
    for name, dtype in (("j", dtypes.INT32), ("i", dtypes.INT32), ("f", dtypes.FLOAT32), ("p", dtypes.BOOL)):
        context.define(n.Var(name, dtype))
    context.declare(buffers.buffer(context))


def _strategy(make: Callable[[Context], Item], dialect: str, buildable: bool) -> st.SearchStrategy[Item]:
    spelling = dialects.named(dialect)

    @st.composite
    def program(draw: st.DrawFn) -> Item:
        return make(Context(_DrawnChoices(draw), spelling, buildable))

    return program()


@cache
def _below(limit: int) -> st.SearchStrategy[int]:
    return st.integers(0, limit - 1)


class _DrawnChoices(Choices):
    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw
        self._make: Callable[[], Any]
        # One strategy serves every part, since making a strategy costs far more than drawing from it.
        self._part = _called(lambda: self._make())

    def below(self, limit: int) -> int:
        return self._draw(_below(limit))

    def part(self, make: Callable[[], Item]) -> Item:
        self._make = make
        made: Item = self._draw(self._part)
        return made


@st.composite
def _called(draw: st.DrawFn, make: Callable[[], Any]) -> Any:
    draw(st.none())  # Hypothesis warns of a composite that never draws
    return make()
