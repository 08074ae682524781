"""Comprehensions and generators. One that is known while reading is unrolled into a plain list.

In a generic function, any other is read as the `for` and `if` statements that it stands for.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from tscript.core.dtypes import BOOL, INT64, UINT64
from tscript.core.trampoline import Task
from tscript.nodes import Assign, Break, Expr, If, Local, Var, build
from tscript.reading import host, lists
from tscript.reading.context import MAX_WORK, Context
from tscript.reading.evaluation import HANDLERS, evaluate, placed
from tscript.reading.forms.loops import Loops
from tscript.reading.forms.python import BUILTINS
from tscript.reading.iteration import is_run_time_sequence, items_of
from tscript.reading.numbers import truth, typed
from tscript.reading.targets import bind_names
from tscript.reading.values import Slices, as_bool
from tscript.reading.views import settled
from tscript.syntax import tree


def read(context: Context, syntax: tree.Comprehension) -> Task[Any]:
    results = yield _unrolled(context, syntax)
    if results is None:
        iterable = yield _first_iterable(context, syntax)
        items = lists.new(context, syntax)
        yield _as_loops(context, syntax, iterable, partial(lists.append, context, items))
        return items
    if type(syntax.element) is tree.Pair:
        return dict(item for entry in results for item in entry.items())
    return placed(syntax, lists.new, context, syntax, results) if syntax in context.growing else results


def _unrolled(context: Context, syntax: tree.Comprehension) -> Task[list[Any] | None]:
    """The comprehension's elements, or None if it needs run-time loops."""
    results: list[Any] = []
    cost, start = tree.size(syntax), len(context.body or ())
    may_loop = context.is_generic and type(syntax.element) is not tree.Pair

    def clause(depth: int) -> Task[bool]:
        if depth == len(syntax.clauses):
            results.append((yield evaluate(context, syntax.element)))
            return True
        target, iterable, *conditions = syntax.clauses[depth]
        sequence = yield evaluate(context, iterable)
        if may_loop and (is_run_time_sequence(sequence) or _is_too_long(sequence, cost)):
            return False
        for item in placed(iterable, host.items, context, sequence):
            placed(syntax, context.spend, cost)
            bind_names(context, target, item)
            for condition in conditions:
                holds = yield evaluate(context, condition)
                if may_loop and isinstance(holds, Expr | Slices):
                    return False
                if not placed(condition, host.attempt, bool, holds):
                    break
            else:
                if not (yield clause(depth + 1)):
                    return False
        return True

    with context.scope():
        if (yield clause(0)):
            return results
    del (context.body or [])[start:]
    return None


def _is_too_long(sequence: Any, cost: int) -> bool:
    """Whether unrolling a constant range would use up most of the work that reading may do."""
    return isinstance(sequence, Loops) and bool((sequence.as_range or ())[MAX_WORK // 2 // cost :])


def _first_iterable(context: Context, syntax: tree.Comprehension) -> Task[Any]:
    """Evaluate the first iterable before the list is made, so that the list can be sized by what it reads."""
    written = syntax.clauses[0][1]
    iterable = yield evaluate(context, written)
    context.span = written.span
    if not isinstance(iterable, Loops):
        return placed(written, items_of, context, iterable) if is_run_time_sequence(iterable) else iterable
    fields = ("start", "stop", "step")
    nest = [
        loop.replace(**{key: settled(context, getattr(loop, key), key) for key in fields}) for loop in iterable.nest
    ]
    return Loops(nest, iterable.is_grid)


@tree.syntax
class _Use(tree.Syntax):
    """A statement that hands the value of an expression to the reader."""

    value: tree.Syntax
    take: Callable[[Any], None]


def _use(context: Context, syntax: _Use) -> Task[None]:
    value = yield evaluate(context, syntax.value)
    context.span = syntax.span
    syntax.take(value)


HANDLERS[_Use] = _use


def _as_loops(
    context: Context, syntax: tree.Comprehension, first: Any, take: Callable[[Any], None], is_done: Expr | None = None
) -> Task[None]:
    """`take` emits the statements for an element. The loops end early once `is_done` holds."""
    span = syntax.span
    ending = [] if is_done is None else [_Use(span, tree.Literal(span, is_done), partial(_break_if, context))]
    statement: tree.Syntax = _Use(span, syntax.element, take)
    for depth, (target, iterable, *conditions) in reversed(list(enumerate(syntax.clauses))):
        for condition in reversed(conditions):
            statement = tree.If(condition.span, [tree.Clause(condition.span, condition, [statement])])
        source = iterable if depth else tree.Literal(iterable.span, first)
        statement = tree.For(iterable.span, target, source, [statement, *ending], None)
    with context.expansion(None):  # the comprehension's names get a scope of their own
        yield evaluate(context, statement)
    context.prepare()


def _break_if(context: Context, condition: Expr) -> None:
    context.emit(If(condition, (Break(),)))


def reader_for(callee: Any, call: tree.Call) -> Callable[[Context, Any], Any] | None:
    """How to evaluate the arguments of `sum`, `any` or `all`, which need no list of a generator's elements."""
    first = call.args[0] if call.args else None
    if not (isinstance(first, tree.Comprehension) and first.is_generator and type(first.element) is not tree.Pair):
        return None
    fold = next((fold for name, fold in _FOLDS.items() if BUILTINS[name] is callee), None)
    if fold is None:
        return None
    return lambda context, arg: _folded(context, arg, fold) if arg is first else evaluate(context, arg)


def _folded(context: Context, syntax: tree.Comprehension, fold: Callable[..., Task[Var]]) -> Task[list[Any]]:
    """A list for which the builtin gives the same result."""
    results: list[Any] | None = yield _unrolled(context, syntax)
    if results is None:
        return [(yield fold(context, syntax, (yield _first_iterable(context, syntax))))]
    return results


def _accumulator(context: Context, name: str, start: Expr) -> Var:
    context.bound.add(var := Var(name, start.dtype, mutable=True))
    context.prepare(Local(start, var, span=context.span))
    return var


def _sum(context: Context, syntax: tree.Comprehension, first: Any) -> Task[Var]:
    dtype = lists.item_type(context, syntax)
    total = _accumulator(context, "total", build.const(0, dtype if dtype.kind == "float" or dtype is UINT64 else INT64))

    def add(value: Any) -> None:
        context.emit(
            Assign(total + build.cast(lists.as_item(context, syntax, value), total.dtype), total, span=context.span)
        )

    yield _as_loops(context, syntax, first, add)
    return total


def _search(sought: bool, context: Context, syntax: tree.Comprehension, first: Any) -> Task[Var]:
    """`any` or `all` as loops, which stop at the first element whose truth is `sought`."""
    result = _accumulator(context, "holds", build.const(not sought, BOOL))

    def test(value: Any) -> None:
        context.emit(Assign(as_bool(truth(context, typed(context, value))), result, span=context.span))

    yield _as_loops(context, syntax, first, test, result if sought else build.negated(result))
    return result


_FOLDS: dict[str, Callable[..., Task[Var]]] = {
    "sum": _sum,
    "any": partial(_search, True),
    "all": partial(_search, False),
}
