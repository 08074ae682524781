"""The syntax tree. Each node's `span` is the token at which a message about it should point."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar, dataclass_transform

from tscript.core.diagnostics import Span

S = TypeVar("S")


@dataclass_transform(eq_default=False)
def syntax(cls: type[S]) -> type[S]:
    return dataclass(slots=True, eq=False, repr=False, match_args=False)(cls)


@syntax
class Syntax:
    span: Span


@syntax
class Name(Syntax):
    name: str


@syntax
class Literal(Syntax):
    value: Any


@syntax
class Field(Syntax):
    """`{value!conversion:spec}` in an f-string."""

    value: Syntax
    conversion: str
    spec: FString


@syntax
class FString(Syntax):
    parts: list[str | Field]


@syntax
class Attribute(Syntax):
    owner: Syntax
    name: str


@syntax
class Call(Syntax):
    callee: Syntax
    args: list[Syntax]


@syntax
class Subscript(Syntax):
    owner: Syntax
    index: Syntax


@syntax
class Slice(Syntax):
    parts: list[Syntax | None]


@syntax
class Starred(Syntax):
    value: Syntax


@syntax
class Pair(Syntax):
    """`key=value` in a call, `key: value` in a dict, or `**value` with no key."""

    key: Syntax | None
    value: Syntax


@syntax
class Tuple(Syntax):
    items: list[Syntax]


@syntax
class List(Syntax):
    items: list[Syntax]


@syntax
class Set(Syntax):
    items: list[Syntax]


@syntax
class Dict(Syntax):
    entries: list[Pair]


@syntax
class Comprehension(Syntax):
    element: Syntax  # a Pair, for a dict
    clauses: list[list[Syntax]]  # each is a target, an iterable, then conditions
    is_generator: bool


@syntax
class Unary(Syntax):
    symbol: str
    operand: Syntax


@syntax
class Binary(Syntax):
    symbol: str
    left: Syntax
    right: Syntax


@syntax
class Comparison(Syntax):
    """Two or more comparisons in a row. The left of each is the right of the one before."""

    links: list[Binary]


@syntax
class Conditional(Syntax):
    condition: Syntax
    then: Syntax
    orelse: Syntax


@syntax
class Lambda(Syntax):
    params: list[Parameter]
    body: Syntax


@syntax
class ExpressionStatement(Syntax):
    value: Syntax


@syntax
class Assignment(Syntax):
    targets: list[Syntax]
    value: Syntax


@syntax
class Declaration(Syntax):
    target: Syntax
    annotation: Syntax
    value: Syntax | None


@syntax
class Update(Syntax):
    symbol: str
    target: Syntax
    value: Syntax


@syntax
class Return(Syntax):
    value: Syntax | None


@syntax
class Assert(Syntax):
    condition: Syntax
    message: Syntax | None


@syntax
class Raise(Syntax):
    error: Syntax | None


@syntax
class Keyword(Syntax):
    """`pass`, `break` or `continue`."""


@syntax
class Import(Syntax):
    paths: dict[str, str]  # each name that it binds, and the dotted path of its value; `*` has its module


@syntax
class Clause(Syntax):
    """A suite, under a condition or under `else`."""

    condition: Syntax | None
    body: list[Syntax]


@syntax
class If(Syntax):
    clauses: list[Clause]


@syntax
class For(Syntax):
    target: Syntax
    iterable: Syntax
    body: list[Syntax]
    orelse: Clause | None


@syntax
class While(Syntax):
    condition: Syntax
    body: list[Syntax]
    orelse: Clause | None


@syntax
class With(Syntax):
    manager: Syntax
    target: Syntax | None
    body: list[Syntax]


@syntax
class Parameter(Syntax):
    stars: str
    name: str  # empty for a lone `*` or `/`
    annotation: Syntax | None
    default: Syntax | None


@syntax
class Function(Syntax):
    name: str
    decorators: list[Syntax]
    type_params: list[str]
    params: list[Parameter]
    result: Syntax | None
    body: list[Syntax]


@syntax
class ClassHeader(Syntax):
    name: str
    decorators: list[Syntax]


def walk(root: Syntax) -> Iterator[Syntax]:
    """Every node of a tree, once."""
    stack: list[Any] = [root]
    while stack:
        item = stack.pop()
        if type(item) is list:
            stack += item
        elif type(item) is Comparison:  # its links share their operands
            yield from (item, *item.links)
            stack += [item.links[0].left, *(link.right for link in item.links)]
        elif isinstance(item, Syntax):
            yield item
            stack += [getattr(item, field) for field in item.__dataclass_fields__]


def bound_names(node: Syntax) -> list[str]:
    """The names that a node binds itself, leaving aside the nodes inside it."""
    if isinstance(node, Parameter | Function):
        return [node.name]
    if isinstance(node, Import):
        return list(node.paths)
    targets: list[Syntax | None] = []
    if isinstance(node, Assignment):
        targets += node.targets
    elif isinstance(node, Declaration | For | With):
        targets.append(node.target)
    elif isinstance(node, Comprehension):
        targets += [clause[0] for clause in node.clauses]
    for target in targets:  # the list grows as tuples open
        if isinstance(target, Tuple | List):
            targets += target.items
        elif isinstance(target, Starred):
            targets.append(target.value)
    return [target.name for target in targets if isinstance(target, Name)]


def own_statements(function: Function) -> Iterator[Syntax]:
    """At every depth, but not those of the functions that it defines."""
    pending = list(function.body)
    for statement in pending:  # the list grows as suites open
        yield statement
        if isinstance(statement, If):
            pending += statement.clauses
        elif isinstance(statement, Clause | For | While | With):
            pending += statement.body


def size(root: Syntax) -> int:
    """How many nodes a tree has: the cost of reading it once more."""
    return sum(1 for _ in walk(root))
