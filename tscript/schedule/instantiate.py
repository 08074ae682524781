"""Puts the implementation of an intrinsic on the tiles that its description matched."""

from __future__ import annotations

from collections.abc import Iterator

from tscript import ops
from tscript.analysis.accesses import Accesses
from tscript.analysis.layouts import flat_index, strides_of, wide
from tscript.arith.analyzer import Analyzer
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT32
from tscript.core.trampoline import run
from tscript.nodes import (
    Assert,
    Block,
    Body,
    Buffer,
    Expr,
    MatchBuffer,
    PrimFunc,
    Region,
    Return,
    StringImm,
    Var,
    build,
)
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import rewrite_statements, statements
from tscript.schedule.matching import Match, quoted, tidied
from tscript.transforms.simplify import Simplifier, simplify
from tscript.transforms.substitute import refresh, substitute

# What must hold, the exception if it does not, and what is wrong then.
Need = tuple[Expr, str, str]


def without_root(body: Body) -> Body:
    """The body without the outermost block that TVM gives every function."""
    root = body[0] if len(body) == 1 else None
    return root.body if isinstance(root, Block) and not root.axes and root.predicate is None else body


def on_regions(name: str, func: PrimFunc, regions: list[Region]) -> Block:
    """A block that runs the body of a function, with its buffers as views of the regions."""
    for stmt in statements(func):
        if isinstance(stmt, Return):
            raise ScriptError("an intrinsic becomes part of another function, so it cannot return", stmt.span)
    buffers = [param.buffer for param in func.params if param.buffer]
    views = [MatchBuffer(region, buffer, span=buffer.span) for region, buffer in zip(regions, buffers, strict=True)]
    return Block(name, None, (), (*views, *without_root(func.body)), span=func.span)


def instantiate(name: str, desc: PrimFunc, impl: PrimFunc, match: Match, facts: Analyzer) -> Body:
    """The implementation, after a check of each thing that it relies on and that cannot be proved."""
    impl = refresh(impl)
    regions = [match.region(param.buffer) for param in desc.params if param.buffer]
    views = [param.buffer for param in impl.params if param.buffer]
    undeclared = rewrite_statements(
        impl, lambda s: s.replace(reads=None, writes=None) if isinstance(s, Block) else None
    )
    escaped, bound = Accesses(undeclared.body).escaped, dict[Expr, Expr]()
    checks = []
    for region, view in zip(regions, views, strict=True):
        for condition, kind, fault in (*_bounds(region), *_layout(region, view, view.data in escaped, bound)):
            known = run(Simplifier(facts).expression(condition))
            if is_constant(known, 0):
                raise ScriptError(fault)
            if not is_constant(known, 1):
                checks.append(Assert(simplify(condition), (StringImm(f"{kind}: {fault}"),)))
    accesses, buffers = list(Accesses(desc.body)), [param.buffer for param in desc.params if param.buffer]
    reads, writes = (
        tuple(match.region(b) for b in buffers if any(a.buffer is b and a.writes is writes for a in accesses))
        for writes in (False, True)
    )
    return (*checks, on_regions(name, impl, regions).replace(reads=reads, writes=writes))


def _bounds(region: Region) -> Iterator[Need]:
    """Checks that the regions are in range, since nothing else checks what C code does with a pointer."""
    buffer = region.buffer
    for axis, (each, size) in enumerate(zip(region.ranges, buffer.shape, strict=True)):
        start = wide(each.start)
        length = 1 if each.stop is None else wide(tidied(each.stop - each.start))
        fault = f"the tile reaches outside axis {axis} of `{buffer.name}`"
        inside = build.all_of((start >= 0, start + length <= wide(size)))
        yield inside if isinstance(length, int) else build.any_of((length <= 0, inside)), "IndexError", fault


def _layout(region: Region, view: Buffer, is_addressed: bool, bound: dict[Expr, Expr]) -> Iterator[Need]:
    """`bound` has the values of the variables in the layouts of earlier views."""
    source, ours = region.buffer, f"the implementation's `{view.name}`"
    spanned = [(tidied(each.stop - each.start)) for each in region.ranges if each.stop is not None]
    if view.dtype is not source.dtype or len(view.shape) != len(spanned):
        raise ScriptError(f"{ours} has another type or rank than the description's", view.span)
    strides = strides_of(source)[len(source.shape) - len(spanned) :]
    offset = flat_index(source, [each.start for each in region.ranges])

    def same(declared: Expr, actual: Expr) -> Expr:
        if isinstance(declared, Var):
            return build.equal(bound.setdefault(declared, wide(actual)), wide(actual))
        values = {var: build.cast(value, var.dtype) for var, value in bound.items()}
        return build.equal(wide(substitute(declared, values)), wide(actual))

    for declared, actual in sorted(zip(view.shape, spanned, strict=True), key=lambda p: not isinstance(p[0], Var)):
        yield same(declared, actual), "ValueError", f"{ours} has another shape than the description's"
    if view.strides or is_addressed:  # lowering corrects the accesses of a view, but not what is done with its address
        for axis, (declared, actual) in enumerate(zip(view.strides or strides_of(view), strides, strict=True)):
            fault = f"the stride of axis {axis} of {ours} is {quoted(_plain(declared))}"
            fault += f", and in `{source.name}` it is {quoted(_plain(actual))}"
            fault += "" if view.strides else "; give it variables as `strides`"
            yield build.any_of((spanned[axis] <= 1, same(declared, actual))), "ValueError", fault
    if not is_constant(view.elem_offset, 0):
        yield same(view.elem_offset, offset), "ValueError", f"{ours} declares another `elem_offset` than its tile has"
    for var in (*view.strides, view.elem_offset) if is_addressed else ():
        if isinstance(var, Var) and var.dtype.bits < 64:
            fault = f"a stride or the offset of {ours} does not fit its {var.dtype}"
            yield bound[var] <= var.dtype.limits[1], "OverflowError", fault
    if view.offset_factor > 1:
        fault = f"{ours} needs an offset that is a multiple of {view.offset_factor} in `{source.name}`"
        yield build.equal(build.apply(ops.FLOORMOD, offset, view.offset_factor), 0), "ValueError", fault


def _plain(size: Expr) -> Expr:
    """The size as a script would write it: in int32, and simplified."""
    return tidied(build.cast(size, INT32))
