"""Pure accumulations: sums, products and extremes whose running value nothing else reads."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tscript import ops
from tscript.analysis.accesses import Access
from tscript.analysis.layouts import unchecked
from tscript.arith.canonical import Canonicalizer
from tscript.core.dtypes import DType
from tscript.nodes import Call, Expr, Load, Store, build
from tscript.ops.records import Op

IDEMPOTENT = (ops.MIN, ops.MAX, ops.BIT_AND, ops.BIT_OR, ops.AND, ops.OR)
_ASSOCIATIVE = (ops.ADD, ops.MUL, ops.BIT_XOR, *IDEMPOTENT)


def accumulation(facts: Canonicalizer, accesses: Sequence[Access]) -> Op | None:
    """The one operator by which these accesses of a memory or a variable combine terms into it, if they only do so."""
    stores = [access.node for access in accesses if isinstance(access.node, Store)]
    is_plain = all(each.node.buffer is accesses[0].buffer and each.node.predicate is None for each in accesses)
    found = {_operator(facts, store) for store in stores}
    return found.pop() if is_plain and len(found) == 1 and len(accesses) == 2 * len(stores) else None


def _operator(facts: Canonicalizer, store: Store) -> Op | None:
    """The operator of a chain such as `a + total - b`, in which the stored element is one of the terms."""
    value = store.value
    op = (ops.ADD if value.op is ops.SUB else value.op) if isinstance(value, Call) else None
    terms = [value]
    while op in _ASSOCIATIVE and terms:
        term = terms.pop()
        if is_element_of(facts, term, store):
            return op
        if isinstance(term, Call):
            terms += term.args if term.op is op else term.args[:1] if term.op is ops.SUB and op is ops.ADD else ()
    return None


def is_element_of(facts: Canonicalizer, value: Expr, store: Store) -> bool:
    """Whether it reads just what the store writes."""
    if not isinstance(value, Load):
        return value is store.buffer.data
    pairs = zip(value.indices, store.indices, strict=True)
    return value.buffer is store.buffer and all(_is_same_index(facts, a, b) for a, b in pairs)


def _is_same_index(facts: Canonicalizer, a: Expr, b: Expr) -> bool:
    """Whether two indices are equal. A bounds check around either does not change its value."""
    return facts.exact(unchecked(a)).key == facts.exact(unchecked(b)).key


def identity(op: Op, dtype: DType) -> Expr:
    """The operator's identity element."""
    is_float = dtype.kind == "float"
    least, greatest = (-math.inf, math.inf) if is_float else dtype.limits
    all_ones = -1 if dtype.kind == "int" else greatest
    known = {ops.MUL: 1, ops.MIN: greatest, ops.MAX: least, ops.BIT_AND: all_ones, ops.AND: 1}
    return build.const(known.get(op, -0.0 if is_float else 0), dtype)
