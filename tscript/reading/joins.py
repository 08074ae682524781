"""Variables that are used after the block that first assigns them. The next reading declares them earlier.

One that every arm of an `if` assigns is declared before the `if`. In a generic function any other is *shared*, as all
of Python's are: it is declared at the top, and a loop that counts with its name assigns it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from tscript.core.diagnostics import Span
from tscript.core.dtypes import DType
from tscript.dialects import Binding
from tscript.nodes import Local, Var, build
from tscript.reading.context import MISSING, Context, Names
from tscript.reading.values import Unknown


@dataclass
class Joined:
    """A name after the `if` that assigns it, before any reading has declared it. A use makes the next one do so."""

    place: Span  # of the `if`
    dtype: DType

    def used(self, context: Context, name: str) -> Var:
        lesson = ("joined", self.place)
        context.lessons[lesson] = context.lessons.get(lesson, {}) | {name: self.dtype}
        return Var(name, self.dtype)


def declare_joined(context: Context, place: Span) -> None:
    for name, dtype in context.lessons.get(("joined", place), {}).items():
        if not isinstance(context.names.find(name), Var):  # an `if` further out may have declared it
            site = (place, name)
            var = context.new_var(name, context.lessons.get(("type", site), dtype), place, mutable=True)
            context.sites[var] = site
            context.emit(Local(None, var, span=place))


def share(context: Context, name: str, value: object) -> None:
    if context.is_generic and isinstance(value, Var) and value.dtype.is_number:
        context.lessons.setdefault(("shared", name), value.dtype)


def is_shared(context: Context, name: str) -> bool:
    return ("shared", name) in context.lessons and not context.macro_depth


def declare_shared(context: Context) -> None:
    for site, first in list(context.lessons.items()):
        kind, name = site
        if kind == "shared" and context.names.find(str(name)) is MISSING:
            dtype = context.lessons.get(("type", site), first)
            var = context.new_var(str(name), dtype, None, mutable=True)
            context.sites[var] = site
            context.emit(Local(build.const(0, dtype), var))


def note_joined(context: Context, place: Span, arms: Sequence[Names]) -> None:
    """`arms` are the scopes of those that reach the next statement."""
    if not arms or context.dialect.binding is Binding.SHADOWS:
        return
    for name in arms[0].values:
        values = [arm.values.get(name) for arm in arms]
        dtypes = [value.dtype for value in values if isinstance(value, Var | Joined)]
        outer = context.names.find(name)
        is_new = (outer is MISSING or isinstance(outer, Unknown | Joined)) and name not in context.sizes
        if is_new and len(dtypes) == len(arms) and (len(set(dtypes)) == 1 or all(each.is_number for each in dtypes)):
            dtype = dtypes[0] if len(set(dtypes)) == 1 else reduce(build.common_type, dtypes)
            context.names.values[name] = Joined(place, dtype)
