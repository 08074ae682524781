"""How the axes of a matched view lie in its region."""

from __future__ import annotations

from tscript.arith.analyzer import Analyzer
from tscript.core.diagnostics import ScriptError
from tscript.nodes import Expr, IntImm, MatchBuffer, Range, Var


def kept_axes(stmt: MatchBuffer) -> list[int]:
    """The axis of the source along which each axis of the view runs. The region has one element along any other.

    TVM drops leading axes, and NumPy those that have an index in the place of a slice. TVM's rule holds wherever TVM
    accepts the view. One that is sure to fit neither rule is refused.
    """
    view, source, ranges, facts = stmt.buffer, stmt.source.buffer, stmt.source.ranges, Analyzer()
    if view.dtype is not source.dtype:
        raise ScriptError(f"a view of {source.dtype} elements cannot hold {view.dtype}", stmt.span)
    extents = [facts.form(extent_along(each)) for each in ranges]
    axes = list(range(len(ranges) - len(view.shape), len(ranges)))
    pairs = zip(required_extents(stmt, axes), extents, strict=True)
    is_as_in_tvm = all(isinstance(size, Var) or facts.form(size).key == extent.key for size, extent in pairs)
    if not is_as_in_tvm and len(sliced := sliced_axes(stmt)) == len(axes):
        axes = sliced
    for axis, size in enumerate(required_extents(stmt, axes)):
        wanted, found = (facts.exact(each).value for each in (size, extent_along(ranges[axis])))
        if wanted is not None and found is not None and max(wanted, 0) != max(found, 0):
            raise ScriptError(f"{mismatch(stmt, axis)}{wanted}, but it is {found}", stmt.span)
    return axes


def sliced_axes(stmt: MatchBuffer) -> list[int]:
    return [axis for axis, each in enumerate(stmt.source.ranges) if each.stop is not None]


def extent_along(bounds: Range) -> Expr:
    return IntImm(1) if bounds.stop is None else bounds.stop - bounds.start


def required_extents(stmt: MatchBuffer, axes: list[int]) -> list[Expr]:
    """What the view's shape says of each axis of its region."""
    sizes = dict(zip(axes, stmt.buffer.shape, strict=True))
    return [sizes.get(axis, IntImm(1)) for axis in range(len(stmt.source.ranges))]


def mismatch(stmt: MatchBuffer, axis: int) -> str:
    """The start of the message for an extent that is not the required one."""
    return (
        f"`{stmt.buffer.name}` needs the extent of its region along axis {axis} of `{stmt.source.buffer.name}` to be "
    )
