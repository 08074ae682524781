"""A variable that every arm of an `if` assigns first, and that is used after it. It is declared before the `if`."""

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
    """Such a name after its `if`, in a reading that has not declared it. A use teaches the next reading to."""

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
