"""Equality up to the names of variables, and a hash that agrees with it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tscript.nodes.base import Node
from tscript.nodes.expressions import Buffer, Var
from tscript.nodes.functions import IRModule, PrimFunc, as_printed
from tscript.nodes.graphs import GraphFunc, GraphVar
from tscript.nodes.statements import MatchBuffer
from tscript.nodes.traversal import bound_by, children, walk

_Pair = tuple[Node, Node, "_Pair | None"]


@dataclass(frozen=True)
class Difference:
    """The first place where two nodes differ. Each path runs from that place up to the root."""

    reason: str
    left: list[Node]
    right: list[Node]


def _key(value: Any) -> Any:
    """Floats compare by their bits, all NaNs alike, and `1`, `1.0` and `True` stay apart."""
    if type(value) is float:
        return float, value.hex()
    return tuple(map(_key, value)) if type(value) is tuple else (type(value), value)


def _renamable(root: Node) -> set[Node] | None:
    """The variables that may pair with others. In a fragment, a free variable equals only itself."""
    if isinstance(root, PrimFunc | GraphFunc | IRModule):
        return None
    nodes = list(walk(root))
    scalars = {var for node in nodes for var in bound_by(node) if not _is_given_size(node, var)}
    return scalars | {var for node in nodes for var in node.roles.binders(node) if type(var) is GraphVar}


def _is_given_size(node: Node, var: Var) -> bool:
    """Only a match defines the variables of a shape."""
    buffer = None if isinstance(node, MatchBuffer) else getattr(node, "buffer", None)
    return isinstance(buffer, Buffer) and any(var is size for size in buffer.shape)


def first_difference(left: Node, right: Node) -> Difference | None:
    left, right = as_printed(left), as_printed(right)
    renamable = _renamable(left), _renamable(right)
    forward: dict[Node, Node] = {}
    backward: dict[Node, Node] = {}
    equal_buffers: set[tuple[int, int]] = set()
    stack: list[tuple[_Pair, str | None]] = [((left, right, None), None)]
    while stack:
        pair, reason = stack.pop()
        a, b, parent = pair
        if reason:
            return _difference(reason, pair)
        if type(a) is not type(b):
            return _difference(f"{type(a).__name__} against {type(b).__name__}", pair)
        if parent and type(parent[0]) is IRModule:  # two functions may share a variable, which means nothing
            forward, backward, equal_buffers = {}, {}, set()
        if type(a) is Buffer:
            if (id(a), id(b)) in equal_buffers:
                continue
            equal_buffers.add((id(a), id(b)))
        roles = a.roles
        for name, x, y in zip(roles.data_names, roles.data(a), roles.data(b), strict=True):
            if x is not y and _key(x) != _key(y):
                return _difference(f"the {name} differs", pair)
        if type(a) is Var or type(a) is GraphVar:
            free = any(own is not None and var not in own for var, own in zip((a, b), renamable, strict=True))
            if (free and a is not b) or forward.setdefault(a, b) is not b or backward.setdefault(b, a) is not a:
                return _difference("another variable is used", pair)
        elif roles.child_names:
            stack += reversed(_paired_children(pair))
    return None


def _paired_children(parent: _Pair) -> list[tuple[_Pair, str | None]]:
    a, b, _ = parent
    pairs: list[tuple[_Pair, str | None]] = []
    for name, left, right in zip(a.roles.child_names, a.roles.children(a), a.roles.children(b), strict=True):
        if left is None or right is None:
            if left is not right:
                pairs.append((parent, f"only one has the {name}"))
        elif type(left) is tuple:
            pairs += [((first, second, parent), None) for first, second in zip(left, right, strict=False)]
            if len(left) != len(right):  # the longer shows its first surplus item, and the shorter its parent
                first, second = (left[len(right)], b) if len(left) > len(right) else (a, right[len(left)])
                pairs.append(((first, second, parent), f"the {name} has {len(left)} items against {len(right)}"))
        else:
            pairs.append(((left, right, parent), None))
    return pairs


def _difference(reason: str, pair: _Pair | None) -> Difference:
    difference = Difference(reason, [], [])
    while pair:
        difference.left.append(pair[0])
        difference.right.append(pair[1])
        pair = pair[2]
    return difference


def structural_hash(root: Node) -> int:
    """A hash on which structurally equal nodes agree, within one process."""
    numbers: dict[Node, int] = {}
    digest, root = 0, as_printed(root)
    members = set(root.functions) if isinstance(root, IRModule) else set()
    stack = [root]
    while stack:
        node = stack.pop()
        if node in members:
            numbers = {}
        number = numbers.setdefault(node, len(numbers)) if type(node) in (Var, GraphVar) else None
        below = children(node)
        digest = hash((digest, type(node), _key(node.roles.data(node)), number, len(below)))
        stack += reversed(below)
    return digest
