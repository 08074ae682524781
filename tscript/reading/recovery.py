"""Going on after a faulty statement, so that one reading finds several faults.

What the statement would have told about a name is lost, so the name is spoiled. A later statement that uses a spoiled
name is passed over in silence, and spoils its own names in turn.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TypeVar

from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import HANDLE
from tscript.core.trampoline import Task
from tscript.nodes import Var
from tscript.reading.context import MISSING, Context, Names, TooMuchWork
from tscript.reading.unbound import Unbound
from tscript.reading.values import Unknown
from tscript.syntax import tree

R = TypeVar("R")

MAX_ERRORS = 50
SPOILED = Unknown("a faulty statement binds it")


def guarded(context: Context, syntax: tree.Syntax, task: Task[R]) -> Task[R | None]:
    """`task`, which reads `syntax` or its first line. Where reading goes on after a fault, it then gives None."""
    # A macro stops at its first fault, since it may call itself under the very condition that is faulty.
    if context.faults is None or context.macro_depth:
        return task
    return _going_on(context, context.faults, syntax, task)


def _going_on(context: Context, faults: list[ScriptError], syntax: tree.Syntax, task: Task[R]) -> Task[R | None]:
    before = context.narrowed, context.block
    try:
        result: R = yield task
    except ScriptError as error:
        if not (isinstance(error, Unbound) and error.cause is SPOILED):
            if isinstance(error, TooMuchWork) or len(faults) >= MAX_ERRORS:
                raise
            faults.append(error.at(syntax.span))
        context.narrowed, context.block = before
        _spoil_bindings(context, syntax)
        _spoil_variants(context, syntax)
        return None
    return result


def _spoil_bindings(context: Context, syntax: tree.Syntax) -> None:
    # Had its condition been known while reading, a clause would have bound its names out here.
    for statement in syntax.body if isinstance(syntax, tree.Clause) else [syntax]:
        for name in tree.bound_names(statement):
            known = context.names.find(name)
            keeps_its_type = isinstance(statement, tree.Assignment) and isinstance(known, Var) and known.mutable
            if not keeps_its_type:
                context.names.values[name] = SPOILED
    if isinstance(syntax, tree.Parameter | tree.Assignment):
        for name in _size_names(syntax):
            if context.names.find(name) is MISSING and name not in context.sizes:
                context.names.values[name] = SPOILED


def _size_names(syntax: tree.Syntax) -> Iterator[str]:
    """The names that a shape such as `("m", "n + 1")` would have brought in."""
    for node in tree.walk(syntax):
        for item in node.items if isinstance(node, tree.Tuple | tree.List) else ():
            if isinstance(item, tree.Literal) and isinstance(item.value, str):
                yield from re.findall(r"\w+\b(?![.(])", item.value)


def _spoil_variants(context: Context, syntax: tree.Syntax) -> None:
    """A faulty condition may have narrowed a variant, and so may a faulty jump out of a branch."""
    names = [var.name for var in context.narrowed]
    if isinstance(syntax, tree.Clause | tree.Assert) and syntax.condition is not None:
        names += [node.name for node in tree.walk(syntax.condition) if isinstance(node, tree.Name)]
    for name in names:
        scope, known = context.names.owner(name), context.names.find(name)
        if isinstance(scope, Names) and isinstance(known, Var) and (known.dtype.members or known.dtype is HANDLE):
            scope.values[name] = SPOILED
