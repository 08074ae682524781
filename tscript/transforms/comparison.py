"""Structural equality, with a report that shows the first difference in both scripts."""

from __future__ import annotations

from tscript.nodes import Expr, ForeignFunc, Node, as_printed
from tscript.nodes.equality import Difference, first_difference
from tscript.writing.excerpts import clipped, excerpt


def structural_equal(left: Node, right: Node, *, loose: bool = False) -> bool:
    """Whether two nodes are the same up to the names of variables, buffers and blocks.

    `loose=True` also overlooks what TVM adds when it prints: declared regions, the defaults of targets, and the
    form of loop bounds.
    """
    return _first_difference(left, right, loose) is None


def assert_structural_equal(left: Node, right: Node, *, loose: bool = False) -> None:
    """Raise an AssertionError that shows the first difference, if there is one."""
    if report := difference_report(left, right, loose=loose):
        raise AssertionError(report)


def _first_difference(left: Node, right: Node, loose: bool) -> Difference | None:
    for side in (left, right):
        if not isinstance(side, Node):
            raise TypeError(f"only IR can be compared, as `tscript.parse` gives it, not {type(side).__name__}")
    if loose:
        from tscript.transforms.loosen import loosened

        left, right = loosened(as_printed(left)), loosened(as_printed(right))
    return first_difference(left, right)


def difference_report(
    left: Node, right: Node, titles: tuple[str, str] = ("left", "right"), *, loose: bool = False
) -> str | None:
    difference = _first_difference(left, right, loose)
    return None if difference is None else described(difference, titles)


def described(difference: Difference, titles: tuple[str, str]) -> str:
    parts = [f"the scripts differ: {difference.reason}"]
    offset = _shared_lines(difference.left[0], difference.right[0])
    for title, path in zip(titles, (difference.left, difference.right), strict=True):
        detail = f" `{clipped(path[0].script())}`" if isinstance(path[0], Expr) else ""
        parts += [f"--- {title}{detail}", excerpt(path, offset)]
    return "\n".join(parts)


def _shared_lines(left: Node, right: Node) -> int:
    """How many lines come before the first that differs, in two functions that are kept as text."""
    if not (isinstance(left, ForeignFunc) and isinstance(right, ForeignFunc)):
        return 0
    pairs = list(zip(left.text.split("\n"), right.text.split("\n"), strict=False))
    return next((number for number, (a, b) in enumerate(pairs) if a != b), len(pairs) - 1)
