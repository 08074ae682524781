"""Which reads see a value from before some statements: those that no earlier write in them is sure to cover."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tscript.analysis.accesses import Access, Gate
from tscript.analysis.dependences import Dependences, common_loops, same_layout
from tscript.arith import solver
from tscript.arith.polynomials import Monomial
from tscript.arith.prover import System, all_of, any_of
from tscript.nodes import Expr

_MAX_ACCESSES = 64


def exposed_read(scope: Dependences, memory: Expr) -> Access | None:
    """A read that may not be covered."""
    accesses = scope.inside.groups.get(memory, [])
    writes = [access for access in accesses if access.writes]
    reads = (access for access in accesses if not access.writes)
    return next((read for read in reads if not is_covered(scope, read, writes)), None)


def is_covered(scope: Dependences, read: Access, writes: Sequence[Access]) -> bool:
    writes = [write for write in writes if same_layout(scope.facts, write.buffer, read.buffer)]
    if any(_dominates(scope, write, read) for write in writes):
        return True
    if not writes or len(writes) > _MAX_ACCESSES:
        return False
    parameters: dict[Monomial, str] = {}
    try:
        with solver.budget(4):
            wanted = _touched(scope, read, parameters)
            for write in writes:
                if (available := _available(scope, write, read, parameters)) is not None:
                    wanted = wanted.subtract(available)
            return bool(wanted.is_empty())
    except solver.TooHard:
        return False


def _dominates(scope: Dependences, write: Access, read: Access) -> bool:
    """The fast path: the same element has just been written, on every way to the read."""
    loops, facts = write.place.loops, scope.facts
    if write.position > read.position or write.elements or len(loops) > len(common_loops(write, read)):
        return False
    if write.place.gate is not None and write.place.gate not in read.place.gates():
        return False
    forms = zip(map(facts.exact, write.indices), map(facts.exact, read.indices), strict=True)
    return all(a.key == b.key and all(map(scope.variation().is_unchanging, a.atoms())) for a, b in forms)


def _touched(scope: Dependences, read: Access, parameters: dict[Monomial, str]) -> Any:
    """The isl map from a read's iterations to the elements that it may touch, less those out of range."""
    system = System(scope.variation(), parameters=parameters)
    counters = scope.require_reached(system, read)[: len(read.place.loops)]
    scope.require_given(system)
    indices = [system.term(scope.index(read, index)) for index in read.indices]
    for index, size in zip(indices, read.buffer.shape, strict=True):
        system.require(f"0 <= {index} < {system.value(size)}")
    return system.relation(counters, indices)


def _available(scope: Dependences, write: Access, read: Access, parameters: dict[Monomial, str]) -> Any | None:
    """The isl map from a read's iterations to the elements that a write is sure to have written by then."""
    common, theirs = common_loops(write, read), set(read.place.gates())
    depth = max((n for n, loop in enumerate(common, 1) if loop.step is not None), default=0)  # of loops that must agree
    system = System(scope.variation(), parameters=parameters)
    scope.facts.bind_all(write.elements)
    counters = [system.enter(loop) for loop in write.loops][: len(common)]
    indices = [system.term(scope.index(write, index)) for index in write.indices]
    for gate in write.place.gates():
        if _is_exact(scope, gate):
            assert gate.condition is not None
            system.require(system.condition(gate.condition, gate.holds))
        elif gate in theirs:  # the read shows that this gate was passed, but only in this iteration
            depth = max(depth, gate.depth)
        else:
            return None
    if system.doubt is not None:
        return None
    ours, its = [f"r{n}" for n in range(len(read.place.loops))], [f"w{n}" for n in range(len(common))]
    same = [f"{a} = {b}" for a, b in zip(ours, its, strict=False)]
    ways = [all_of([*same[:n], f"{its[n]} < {ours[n]}"]) for n in range(depth, len(common))]
    ways += [all_of(same)] * (write.position < read.position)
    earlier = solver.read("Map", f"{{ [{', '.join(ours)}] -> [{', '.join(its)}] : {any_of(ways)} }}")
    return earlier.apply_range(system.relation(counters, indices))


def _is_exact(scope: Dependences, gate: Gate) -> bool:
    if gate.condition is None:
        return False
    trial = System(scope.variation(), parameters={})
    trial.condition(gate.condition, gate.holds)
    return trial.doubt is None
