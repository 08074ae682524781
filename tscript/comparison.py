"""Structural equality, with a report that shows the first difference in both scripts."""

from __future__ import annotations

from collections.abc import Sequence

from tscript.nodes import Expr, Node
from tscript.nodes.equality import first_difference
from tscript.printer import lines_of, shown

_CONTEXT_LINES = 2
_LONGEST_LINE = 200


def structural_equal(left: Node, right: Node) -> bool:
    """Whether two nodes are the same up to the names of variables, buffers and blocks."""
    return first_difference(left, right) is None


def assert_structural_equal(left: Node, right: Node) -> None:
    """Raise an AssertionError that shows the first difference, if there is one."""
    if report := difference_report(left, right):
        raise AssertionError(report)


def difference_report(left: Node, right: Node, titles: tuple[str, str] = ("left", "right")) -> str | None:
    difference = first_difference(left, right)
    if difference is None:
        return None
    parts = [f"the scripts differ: {difference.reason}"]
    for title, path in zip(titles, (difference.left, difference.right), strict=True):
        detail = f" `{_clipped(path[0].script())}`" if isinstance(path[0], Expr) else ""
        parts += [f"--- {title}{detail}", excerpt(path)]
    return "\n".join(parts)


def excerpt(path: Sequence[Node]) -> str:
    """The printed lines around a node. `path` runs from it up to the root."""
    lines = lines_of(path[-1])
    numbers = {
        line.node: number for number, line in reversed(list(enumerate(lines))) if not isinstance(line.node, Expr)
    }
    marked = next((numbers[node] for node in path if node in numbers), 0)
    window = range(max(marked - _CONTEXT_LINES, 0), min(marked + _CONTEXT_LINES + 1, len(lines)))
    return "\n".join(f"{'>' if n == marked else ' '} {n + 1:4} | {_clipped(shown(lines[n]))}" for n in window)


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_LINE else text[:_LONGEST_LINE] + "..."
