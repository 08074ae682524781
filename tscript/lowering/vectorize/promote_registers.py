"""Turns a small temporary that is accessed only at constant places into variables, which C keeps in registers."""

from __future__ import annotations

from itertools import pairwise
from math import prod

from tscript import ops
from tscript.analysis.accesses import Accesses
from tscript.core.options import Options
from tscript.lowering.context import Context
from tscript.nodes import (
    Allocate,
    Assign,
    Call,
    DeclBuffer,
    Expr,
    IntImm,
    Load,
    Local,
    Node,
    PrimFunc,
    Stmt,
    Store,
    Var,
    build,
)
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import rewrite, statements

_REGISTERS = 32
Slot = tuple[int, int]  # the first element, and how many


def fits_registers(allocation: Allocate, options: Options) -> bool:
    sizes = [extent.value for extent in allocation.extents if isinstance(extent, IntImm)]
    is_plain = len(sizes) == len(allocation.extents) and allocation.condition is None and allocation.dtype.is_number
    return is_plain and prod(sizes) * allocation.dtype.bytes * 8 <= _REGISTERS * max(options.vector_bits, 256)


def promote_registers(func: PrimFunc, context: Context) -> PrimFunc:
    small = [s for s in statements(func.body) if isinstance(s, Allocate) and fits_registers(s, context.options)]
    inside = Accesses(func.body if small else ())
    promoted: dict[Node, dict[Slot | None, Var]] = {}
    for allocation in small:
        memory, dtype = allocation.var, allocation.dtype
        nodes = [access.node for access in inside.by_memory.get(memory, ())]
        found = {_slot(node) if node.buffer.dtype is dtype else None for node in nodes}
        slots = sorted(slot for slot in found if slot)
        is_disjoint = all(first + lanes <= following for (first, lanes), (following, _) in pairwise(slots))
        if memory not in inside.escaped and None not in found and is_disjoint and len(slots) <= 2 * _REGISTERS:
            types = {slot: dtype.with_lanes(dtype.lanes * slot[1]) for slot in slots}
            promoted[memory] = {s: Var(f"{memory.name}_{n}", types[s], mutable=True) for n, s in enumerate(slots)}

    def rule(node: Node) -> Node | list[Stmt] | None:
        if isinstance(node, Allocate) and node.var in promoted:
            return [Local(None, var) for var in promoted[node.var].values()]
        if not isinstance(node, Load | Store | DeclBuffer) or node.buffer.data not in promoted:
            return None
        if isinstance(node, DeclBuffer):
            return []
        var = promoted[node.buffer.data][_slot(node)]
        if isinstance(node, Load):
            return _masked(node, var, build.const(0, var.dtype))
        return Assign(_masked(node, node.value, var), var, span=node.span)

    return rewrite(func, rule) if promoted else func


def _slot(access: Load | Store) -> Slot | None:
    if not access.indices:  # a call is given the whole buffer
        return None
    index = access.indices[0]
    is_run = isinstance(index, Call) and index.op is ops.RAMP and is_constant(index.args[1], 1)
    first = index.args[0] if is_run and isinstance(index, Call) else index
    is_by_lane = access.predicate is None or (is_run and not access.buffer.dtype.is_vector)
    return (first.value, index.dtype.lanes) if isinstance(first, IntImm) and is_by_lane else None


def _masked(access: Load | Store, active: Expr, inactive: Expr) -> Expr:
    return active if access.predicate is None else build.call(ops.SELECT, access.predicate, active, inactive)
