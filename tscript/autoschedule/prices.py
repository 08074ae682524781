"""What single operations cost, in cycles. The figures are round ones that suit recent x86 and Arm cores alike."""

from __future__ import annotations

from math import log2
from typing import NamedTuple

from tscript import ops
from tscript.arith.analyzer import Analyzer
from tscript.arith.polynomials import contains
from tscript.autoschedule.profile import Reference
from tscript.core.dtypes import INT16, INT32
from tscript.machine import Machine
from tscript.nodes import Call, If, IntImm, Node, Store

LOOP = 0.5  # the increment and the jump of one iteration
BRANCH = 4.0  # a branch on data, with its share of mispredictions
FOLD = 6.0  # of a vector's lanes into one value
FORWARDING = 5.0  # from a store to a load of the same element
WRAP = 8.0  # of a row of a tile whose place follows from divisions
PACKING = 2.0  # of a vector into a panel
TILE_LOAD = 1.2  # times a usual load; in a tile's long sum, lines that come into the cache take some load slots
WIDE_TILE_LOAD = 1.8  # beside 512-bit arithmetic, a core does little more than one in a cycle
LAUNCH = 4000.0  # of a parallel loop
NEAR_LINE = 1.5  # a cache line from the second cache, in a stream that is prefetched
FAR_LINE = 9.0  # and from beyond it
ACCUMULATORS_IN_FLIGHT = 10  # two units with a latency of four or five cycles

_ROOTS = (ops.DIV, ops.SQRT, ops.RSQRT)


class Price(NamedTuple):
    """Cycles on the arithmetic units and on the memory units, which work side by side."""

    arithmetic: float
    memory: float = 0


def of_operation(node: Call | If, lanes: int) -> float:
    if isinstance(node, If):
        return BRANCH if lanes == 1 else 1.5
    dtype = node.args[0].dtype if node.args else node.dtype
    if _is_rounded(node):
        return 2.5
    if node.op.ulps:
        return 25 if lanes == 1 else 14
    if node.op in _ROOTS and dtype.kind == "float":
        return max(dtype.bits / 12, lanes * dtype.bits**2 / 2000)
    if node.op.divides:
        return (1.5 if lanes == 1 else 4) if isinstance(node.args[1], IntImm) else 8 * lanes
    if node.op is ops.IF_THEN_ELSE and lanes == 1:
        return 1
    if node.op is ops.MUL and dtype.is_integer and lanes > 1:
        return 1 if dtype.bits < 64 else 2.5
    if node.op in (ops.MIN, ops.MAX) and dtype.kind == "float":  # they pass NaN on
        return 1.5
    if node.op is ops.CAST and dtype.kind == "float" and node.dtype.is_integer:  # it saturates
        return 2.5
    return 0.5 if lanes > 1 or dtype.kind == "float" else 0.3


def _is_rounded(node: Call) -> bool:
    """Arithmetic on narrow floats goes to float32 and back."""
    return node.dtype.kind == "float" and node.dtype.bits < 32 and not node.op.ulps and node.op not in _ROOTS


def latency(node: Node) -> float:
    if not isinstance(node, Call):
        return 0
    is_float = bool(node.args) and node.args[0].dtype.kind == "float"
    if node.op.ulps:
        return 50
    if node.op.divides or node.op in _ROOTS:
        return 16
    return 16 if _is_rounded(node) else 4 if is_float else 3 if node.op is ops.MUL else 1


def of_reference(reference: Reference, stride: int | None, lanes: int, machine: Machine, *, walks: bool) -> Price:
    """The price of one vector's access. `walks`: an inner loop follows each lane's row, so blocks are transposed."""
    writes, size = isinstance(reference.node, Store), reference.node.buffer.dtype.bytes
    plain = 1.0 if writes else 0.5
    if lanes == 1 or stride == 0:
        return Price(0, plain)
    if stride in (1, -1):
        splits_lines = not reference.is_private and lanes * size >= machine.caches.line
        return Price(stride < 0, plain * (1.7 if splits_lines else 1))
    if walks:
        return Price(
            lanes * size / 32 + log2(max(16 // size, 1)) ** 2 / 2 + 2 * (size < 4), plain * max(lanes * size / 16, 1)
        )
    if stride is not None and abs(stride) <= 4 and not writes:
        return Price(abs(stride) * 0.7, abs(stride) * 0.5)
    if reference.indirect and stride is None and not writes and machine.has_gathers and size >= 4 and lanes >= 8:
        return Price(2, lanes * 0.6)
    is_looked_up = bool(reference.indirect) and stride is None  # each index leaves its vector, too
    return Price(lanes * (1 + is_looked_up), lanes * plain)


def dot_terms(node: Node, facts: Analyzer, machine: Machine) -> int:
    """How many products like this one the CPU sums into a lane at once."""
    if not (isinstance(node, Call) and node.op is ops.MUL and node.dtype is INT32):
        return 1
    ranges = [facts.interval(factor) for factor in node.args]
    if not all(contains(INT16.limits, each) for each in ranges):
        return 1
    is_bytes = all(high - low < 256 for low, high in ranges)
    return max((each.terms for each in machine.dot_products if is_bytes or each.terms == 2), default=1)
