"""Shows where a node is, in the printed text of the program that holds it."""

from __future__ import annotations

from collections.abc import Sequence

from tscript.core.diagnostics import ScriptError
from tscript.nodes import Expr, Node
from tscript.nodes.graphs import GraphFunc, GraphVar
from tscript.nodes.traversal import children
from tscript.printer import lines_of, shown

_CONTEXT_LINES = 2
_LONGEST_LINE, _LONGEST_MARKED_LINE = 160, 1000


def excerpt(path: Sequence[Node], offset: int = 0) -> str:
    """The printed lines around a node, or around the line `offset` of it. `path` runs from it up to the root."""
    lines = lines_of(path[-1])
    numbers: dict[Node | None, int] = {}
    for number, line in enumerate(lines):
        if not isinstance(line.node, Expr):  # an expression may be shared, so its line tells nothing
            numbers.setdefault(line.node, number)
    if isinstance(path[0], GraphVar) and path[1:] and not isinstance(path[1], GraphFunc):
        path = path[1:]  # a variable has a line only where it is returned
    marked = next((numbers[node] for node in path if node in numbers), 0) + offset
    window = range(max(marked - _CONTEXT_LINES, 0), min(marked + _CONTEXT_LINES + 1, len(lines)))
    return "\n".join(_numbered(shown(lines[at]), at + 1, is_marked=at == marked) for at in window)


def _numbered(text: str, number: int, *, is_marked: bool) -> str:
    return f"> {number:4} | {clipped(text, _LONGEST_MARKED_LINE)}" if is_marked else f"  {number:4} | {clipped(text)}"


def fault_excerpt(root: Node, error: ScriptError) -> str:
    """The printed lines around the node that `check_well_formed` blamed."""
    guilty: Node = getattr(error, "node", root)
    try:
        return excerpt(_path_to(guilty, root))
    except (ScriptError, AssertionError, AttributeError, LookupError, TypeError):  # a field holds what has no text
        return f"> {clipped(repr(guilty))}"


def _path_to(target: Node, root: Node) -> list[Node]:
    parents: dict[Node, Node] = {}
    stack = [root]
    while stack and stack[-1] is not target:
        node = stack.pop()
        new = [child for child in children(node) if child not in parents]
        parents |= dict.fromkeys(new, node)
        stack += reversed(new)
    path = [target]
    while path[-1] is not root:
        path.append(parents[path[-1]])
    return path


def clipped(text: str, length: int = _LONGEST_LINE) -> str:
    return text if len(text) <= length else text[:length] + "..."
