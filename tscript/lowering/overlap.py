"""The run-time test of whether two buffer arguments share memory."""

from __future__ import annotations

from tscript import ops
from tscript.analysis.layouts import extent_of
from tscript.dtypes import INT64
from tscript.nodes import Assert, Buffer, Expr, PrimFunc, StringImm, build


def overlap_check(func: PrimFunc, a: Buffer, b: Buffer, *, may_coincide: bool) -> Assert:
    """Fails if the two overlap, unless they are allowed to be the very same elements and are."""
    (a_start, a_end), (b_start, b_end) = _addresses(a), _addresses(b)
    is_empty = [build.equal(size, 0) for size in (*a.shape, *b.shape)]
    is_same = [build.equal(a_start, b_start)] if may_coincide else []
    advice = "pass the very same array, or a copy" if may_coincide else "pass a copy of one"
    message = StringImm(f"{func.name}: {a.name} and {b.name} overlap in memory; {advice}")
    return Assert(build.any_of([a_end <= b_start, b_end <= a_start, *is_same, *is_empty]), (message,), "ValueError")


def _addresses(buffer: Buffer) -> list[Expr]:
    base = build.call(ops.REINTERPRET, buffer.data, dtype=INT64)
    return [base + position * buffer.dtype.bytes for position in extent_of(buffer)]
