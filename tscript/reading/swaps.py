"""`u, v = v, u` on buffers, in a loop or a branch.

A variable counts which way round the names are, and the statements that use them are read once for each way. So every
access is still to a known buffer, which bounds checks and the optimiser need.

    for t in range(steps):              turn = 0
        smooth(u, v)                    for t in range(steps):
        u, v = v, u                         if turn == 0: smooth(u, v)
                                            else: smooth(v, u)
                                            turn = 1 if turn == 0 else 0
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any

from tscript import ops
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT32
from tscript.dialects import Binding
from tscript.nodes import Assign, Buffer, If, IntImm, Local, Var, build
from tscript.reading import arrays, members
from tscript.reading.context import Context, Names
from tscript.reading.evaluation import HANDLERS
from tscript.reading.specials import Special
from tscript.syntax import tree

MAX_ARRANGEMENTS = 12
Swap = frozenset[tuple[str, str]]  # each name, with the name whose buffer it takes


@dataclass(eq=False)
class _Group:
    start: tree.Syntax  # the statement before which `turn` is declared
    turn: Var
    arrangements: list[dict[str, Buffer]]

    def chosen(self, value_in: Callable[[dict[str, Buffer]], Any]) -> Any:
        """The value for the arrangement that holds when it is evaluated."""
        return _choice(self.turn, [value_in(each) for each in self.arrangements])


def _choice(turn: Var, values: Sequence[Any]) -> Any:
    if all(isinstance(value, tuple) and len(value) == len(values[0]) for value in values):
        return tuple(_choice(turn, items) for items in zip(*values, strict=True))
    result = values[-1]
    for number in reversed(range(len(values) - 1)):
        if values[number] is not result:
            result = build.apply(ops.IF_THEN_ELSE, build.equal(turn, number), values[number], result)
    return result


@dataclass(eq=False)
class Swapped(Special):
    """A name in the first line of a statement that swaps it, where its elements and its sizes can still be read."""

    name: str
    group: _Group

    def __post_init__(self) -> None:
        self.description = f"the swapped buffer `{self.name}`"

    def attribute(self, context: Context, name: str) -> Any:
        return self.group.chosen(lambda buffers: members.attribute(context, buffers[self.name], name))

    def subscript(self, context: Context, index: Any) -> Any:
        return self.group.chosen(lambda buffers: members.subscript(context, buffers[self.name], index, context.span))


def _swap_of(syntax: tree.Syntax) -> Swap | None:
    if not (isinstance(syntax, tree.Assignment) and len(syntax.targets) == 1):
        return None
    sides = [getattr(side, "items", []) for side in (syntax.targets[0], syntax.value)]
    left, right = ([item.name for item in side if isinstance(item, tree.Name)] for side in sides)
    is_swap = len(set(left)) == len(sides[0]) == len(sides[1]) > 1 and sorted(left) == sorted(right)
    return frozenset(zip(left, right, strict=True)) if is_swap else None


def read_swap(context: Context, syntax: tree.Assignment) -> bool:
    """Reads the statement, if it swaps buffers at run time."""
    swap = _swap_of(syntax)
    if swap is None or context.dialect.binding is not Binding.BY_USE:
        return False
    values = {name: context.names.find(name) for name, _ in swap}
    if not all(isinstance(value, Buffer | Swapped) for value in values.values()):
        return False
    group = next((value.group for value in values.values() if isinstance(value, Swapped)), None)
    owners = {context.names.owner(name) for name in values}
    if group is None and owners == {context.names}:
        return False  # the names only change places while reading
    if len(owners) > 1 or not isinstance(owner := owners.pop(), Names) or owner.statement is None:
        raise ScriptError("buffers that are swapped in a loop or a branch must be named in one block")
    lesson = ("swaps", group.start if group else owner.statement)
    if group is None or swap not in context.lessons[lesson]:
        context.lessons[lesson] = context.lessons.get(lesson, frozenset()) | {swap}
    else:
        following = group.chosen(lambda buffers: IntImm(group.arrangements.index(_after(buffers, swap))))
        context.emit(Assign(following, group.turn, span=syntax.span))
    return True


def _after(buffers: dict[str, Buffer], swap: Swap) -> dict[str, Buffer]:
    return buffers | {target: buffers[source] for target, source in swap}


def _declare(context: Context, start: tree.Syntax) -> None:
    swaps: list[Swap] = sorted(context.lessons["swaps", start], key=sorted)
    first = {name: context.names.find(name) for swap in swaps for name, _ in sorted(swap)}
    if not all(isinstance(buffer, Buffer) for buffer in first.values()):
        raise ScriptError(
            "every buffer that is swapped must have its name before the first loop that swaps", start.span
        )
    arrangements = [first]
    for each in arrangements:  # the list grows until no swap gives a new one
        for swap in swaps:
            if _after(each, swap) not in arrangements:
                arrangements.append(_after(each, swap))
        if len(arrangements) > MAX_ARRANGEMENTS:
            raise ScriptError(f"these swaps arrange the buffers in more than {MAX_ARRANGEMENTS} ways", start.span)
    group = _Group(start, Var("turn", INT32, mutable=True), arrangements)
    context.emit(Local(IntImm(0), group.turn, span=start.span))
    context.names.values |= {name: Swapped(name, group) for name in first}


@tree.syntax
class _Arrange(tree.Syntax):
    buffers: dict[str, Buffer]


HANDLERS[_Arrange] = lambda context, syntax: context.names.values.update(syntax.buffers)


def versioned(context: Context, statements: Sequence[tree.Syntax]) -> Iterator[tree.Syntax]:
    """The statements, with each run of those that use swapped names as an `if` over the arrangements."""
    position = 0
    while position < len(statements):
        first = statements[position]
        if ("swaps", first) in context.lessons:
            _declare(context, first)
        group = next(_groups_in(context, first), None)
        run = list(takewhile(partial(_leaves_alone, group), statements[position:])) if group else []
        if run and _can_end_alone(context, run) and (last := run.pop()) is first:
            _copy_results(context, last)
        position += len(run) or 1
        yield _as_branches(context, group, run) if group and run else first


def _results(statement: tree.Syntax) -> list[tree.Syntax]:
    value = statement.value if isinstance(statement, tree.Return) else None
    return value.items if isinstance(value, tree.Tuple) else [value] if value else []


def _can_end_alone(context: Context, run: list[tree.Syntax]) -> bool:
    """Whether its last statement is a `return` that needs no branches. A caller can take arrays only from such."""
    results = _results(run[-1])
    bound = {name for statement in run[:-1] for name in tree.bound_names(statement)}
    for node in tree.walk(run[-1]) if results else ():
        if isinstance(node, tree.Name):
            value = context.names.find(node.name)
            if isinstance(value, Swapped):
                kinds = {(each[node.name].dtype, len(each[node.name].shape)) for each in value.group.arrangements}
                if node not in results or len(kinds) > 1:
                    return False
            elif node.name in bound and not isinstance(value, Var):
                return False
    return bool(results)


def _copy_results(context: Context, statement: tree.Syntax) -> None:
    """Each swapped name that it returns becomes a copy of the buffer that it has by then."""
    for result in _results(statement):
        if isinstance(result, tree.Name) and isinstance(value := context.names.find(result.name), Swapped):
            context.span, buffers = result.span, [each[result.name] for each in value.group.arrangements]
            copy = arrays.allocated(context, value.attribute(context, "shape"), buffers[0].dtype)
            for number, buffer in enumerate(buffers):
                with context.nested_body() as body:
                    arrays.assign(context, copy, buffer)
                context.emit(If(build.equal(value.group.turn, number), tuple(body), span=result.span))
            context.bind(result.name, copy)


def _groups_in(context: Context, statement: tree.Syntax) -> Iterator[_Group]:
    values = (context.names.find(node.name) for node in tree.walk(statement) if isinstance(node, tree.Name))
    return (value.group for value in values if isinstance(value, Swapped))


def _leaves_alone(group: _Group, statement: tree.Syntax) -> bool:
    names = (name for node in tree.walk(statement) for name, _ in _swap_of(node) or ())
    return group.arrangements[0].keys().isdisjoint(names)


def _as_branches(context: Context, group: _Group, run: list[tree.Syntax]) -> tree.If:
    span = run[0].span
    context.spend(sum(map(tree.size, run)) * len(group.arrangements))
    tests: list[tree.Syntax | None] = [
        tree.Literal(span, build.equal(group.turn, number)) for number in range(len(group.arrangements) - 1)
    ]
    pairs = zip([*tests, None], group.arrangements, strict=True)
    return tree.If(span, [tree.Clause(span, test, [_Arrange(span, buffers), *run]) for test, buffers in pairs])
