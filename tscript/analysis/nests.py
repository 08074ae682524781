"""Simple questions about a nest of loops."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tscript.analysis.accesses import Access, Accesses
from tscript.analysis.layouts import unchecked_flat_index
from tscript.arith.analyzer import Analyzer
from tscript.nodes import Body, For, Node, Var
from tscript.nodes.traversal import statements, walk


def perfect(loop: For, facts: Analyzer) -> list[For]:
    """The loops that are each the whole body of the one before, with counts that depend on none of them."""
    nest = [loop]
    while len(nest[-1].body) == 1 and isinstance(inner := nest[-1].body[0], For):
        count = facts.exact(inner.stop)
        if not count.is_stable or not count.variables.isdisjoint(outer.var for outer in nest):
            break
        nest.append(inner)
    return nest


def nested(loops: Sequence[For], body: Body) -> Body:
    """`body` inside these loops, the first outermost."""
    for loop in reversed(loops):
        body = (loop.replace(body=body),)
    return body


def has_loops(body: Body) -> bool:
    return any(isinstance(stmt, For) for stmt in statements(body))


def contiguous_loop(band: Sequence[For], facts: Analyzer) -> For | None:
    """The loop along which everything that the nest writes is contiguous."""
    inside = Accesses(band[-1:])
    stores = [access for access in inside if access.writes and access.memory not in inside.defined]
    return next(
        (each for each in reversed(band) if stores and all(stride(s, each.var, facts) == 1 for s in stores)), None
    )


def stride(access: Access, var: Var, facts: Analyzer) -> int | None:
    """How many elements an access moves as `var` grows by one: 0 if it stays, and None unless that is a constant."""
    position = facts.form(unchecked_flat_index(access.buffer, access.indices))
    factor, rest = position.split(facts.atom(var))
    return None if var in rest.variables else factor.value


def mentions(node: Node | Iterable[Node], *variables: Var) -> bool:
    return any(type(found) is Var and any(found is var for var in variables) for found in walk(node))
