"""Walking and rewriting, over the roles of fields and with no recursion."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import is_
from typing import Any, TypeVar, cast

from tscript.core.trampoline import Task
from tscript.nodes.base import Node
from tscript.nodes.expressions import Buffer, Call, Expr, FuncCall, Var
from tscript.nodes.graphs import GlobalRef
from tscript.nodes.statements import Stmt

Tree = TypeVar("Tree", bound=Node | tuple[Node, ...])
N = TypeVar("N", bound=Node)
_VALUES = (Expr, Buffer)
_BODIES = ("body", "then", "orelse")
Rule = Callable[[Any], Node | Sequence[Node] | None]


def children(node: Node) -> Sequence[Node]:
    if type(node) is Call:  # most nodes are
        return node.args
    found: list[Node] = []
    for value in node.roles.children(node):
        if type(value) is tuple:
            found += value
        elif value is not None:
            found.append(value)
    return found


def with_children(node: N, new: Callable[[Node], Any]) -> N:
    """`node` with each child replaced by `new(child)`; in a tuple, a sequence takes the place of one child."""
    if type(node) is Call:
        call: Any = node
        args = _spliced(call.args, new)
        return node if args is call.args else cast("N", Call(call.op, args, call.dtype, span=node.span))
    changes: dict[str, Any] = {}
    for name, old in zip(node.roles.child_names, node.roles.children(node), strict=True):
        if old is None:
            continue
        value = _spliced(old, new) if type(old) is tuple else new(old)
        if value is not old:
            changes[name] = value
    return node.replace(**changes) if changes else node


def _spliced(old: tuple[Node, ...], new: Callable[[Node], Any]) -> tuple[Node, ...]:
    items: list[Node] = []
    changed = False
    for item in old:
        value = new(item)
        changed = changed or value is not item
        if isinstance(value, Node):
            items.append(value)
        else:
            items += value
    return tuple(items) if changed else old


def walk(root: Node | Iterable[Node], into: Callable[[Node], bool] | None = None) -> Iterator[Node]:
    """Every node, parents first and in the order of the fields. A buffer is visited once.

    The children of a node are skipped where `into(node)` is false.
    """
    stack = [root] if isinstance(root, Node) else list(root)[::-1]
    buffers: set[Node] = set()
    while stack:
        node = stack.pop()
        if type(node) is Buffer:
            if node in buffers:
                continue
            buffers.add(node)
        yield node
        if node.roles.child_names and (into is None or into(node)):
            stack += children(node)[::-1]


def may_hold_statements(node: Node) -> bool:
    return not isinstance(node, _VALUES)


def statements(root: Node | Iterable[Node]) -> Iterator[Stmt]:
    """Every statement, without the cost of visiting expressions."""
    return (node for node in walk(root, may_hold_statements) if isinstance(node, Stmt))


def bottom_up(root: Node, done: Mapping[Any, Any], below: Callable[[Any], Sequence[Node]] = children) -> Iterator[Any]:
    """The nodes that `done` lacks, children first. The caller adds each one to `done` as it comes."""
    stack: list[tuple[Node, bool]] = [(root, False)]
    while stack:
        node, ready = stack.pop()
        if node in done:
            continue
        if ready or not (pending := below(node)):
            yield node
        else:
            stack.append((node, True))
            stack += [(child, False) for child in reversed(pending)]


def rewrite(root: Tree, rule: Rule, into: Callable[[Node], bool] | None = None) -> Tree:
    """Apply `rule` to every node of a node or a body, children first.

    The rule gets each node with its children already rewritten. It returns the replacement, or None to keep the
    node; a statement may be replaced by any number of statements. What did not change stays the same object.
    """
    done: dict[Node, Any] = {}
    stack: list[Any] = list(reversed(root)) if isinstance(root, tuple) else [root]
    while stack:
        node = rebuilt = stack.pop()
        if type(node) is tuple:  # a node whose children are done
            node, below = node
            is_same = all(map(is_, below, map(done.__getitem__, below)))
            rebuilt = node if is_same else with_children(node, done.__getitem__)
        elif node in done:
            continue
        elif node.roles.child_names and (into is None or into(node)):
            below = children(node)
            stack += ((node, below), *reversed(below))
            continue
        replacement = rule(rebuilt)
        done[node] = rebuilt if replacement is None else replacement
    return cast("Tree", _spliced(root, done.__getitem__) if isinstance(root, tuple) else done[root])


def rewrite_statements(root: Tree, rule: Rule) -> Tree:
    """`rewrite` for a rule that changes only statements."""
    return rewrite(root, rule, may_hold_statements)


def bodies(node: Node) -> dict[str, tuple[Stmt, ...]]:
    """The bodies that a statement or a function holds, by the names of their fields."""
    return {
        name: getattr(node, name) for name in node.roles.child_names if name in _BODIES and not isinstance(node, Expr)
    }


def with_bodies(node: N, new: Callable[[tuple[Stmt, ...]], Task[tuple[Stmt, ...]]]) -> Task[N]:
    """`node` with each of its bodies replaced by what the task `new(body)` gives."""
    changed = {}
    for name, old in bodies(node).items():
        if (body := (yield new(old))) != old:
            changed[name] = body
    return node.replace(**changed) if changed else node


def rewrite_bodies(root: N, rule: Callable[[tuple[Stmt, ...]], Iterable[Stmt]]) -> N:
    """Apply `rule` to every body, inner ones first: for a change that a statement makes to those after it."""

    def change(node: Node) -> Node | None:
        changed = {name: new for name, old in bodies(node).items() if (new := tuple(rule(old))) != old}
        return node.replace(**changed) if changed else None

    return rewrite_statements(root, change)


def bound_by(node: Node) -> list[Var]:
    """The variables that a node defines. For a buffer these are the ones that stand alone in its layout."""
    found: list[Any] = []
    binders = node.roles.binders(node)
    if not binders:
        return found
    for value in binders:
        if isinstance(value, Buffer):
            found += (value.data, *value.shape, *value.strides, value.elem_offset)
        else:
            found += value if isinstance(value, tuple) else (value,)
    return [var for var in found if isinstance(var, Var)]


def rename_calls(root: Tree, names: Mapping[str, str]) -> Tree:
    def rule(node: Node) -> Node | None:
        if type(node) is GlobalRef and node.name in names:
            return node.replace(name=names[node.name])
        return node.replace(callee=names[node.callee]) if type(node) is FuncCall and node.callee in names else None

    return rewrite(root, rule)


Row = tuple[type[Node], dict[str, Any]]


def to_rows(root: Node) -> list[Row]:
    """A flat list for `pickle`, in which each child is the number of an earlier row."""
    numbers: dict[Node, int] = {}
    rows: list[Row] = []
    for node in bottom_up(root, numbers):
        fields = dict(zip(node.roles.init_names, node.roles.arguments(node), strict=True))
        rows.append((type(node), _linked(type(node), fields, numbers.__getitem__)))
        numbers[node] = len(numbers)
    return rows


def from_rows(rows: list[Row]) -> Node:
    nodes: list[Node] = []
    for cls, fields in rows:
        nodes.append(cls(**_linked(cls, fields, nodes.__getitem__)))
    return nodes[-1]


def _linked(cls: type[Node], fields: dict[str, Any], link: Callable[[Any], Any]) -> dict[str, Any]:
    links = {name: fields[name] for name in cls.roles.child_names if fields[name] is not None}
    return fields | {name: tuple(map(link, old)) if type(old) is tuple else link(old) for name, old in links.items()}
