"""The steps that make a choice at random, unless they are given their `decision`."""

from __future__ import annotations

from collections.abc import Sequence
from math import isqrt
from typing import Any

from tscript.nodes import For
from tscript.schedule.counting import count_of
from tscript.schedule.errors import ScheduleError, refusal
from tscript.schedule.handles import AT_ROOT, INLINED, BlockOrName, Loop, LoopHandle, Sampled
from tscript.schedule.primitives.compute_at import compute_at
from tscript.schedule.primitives.find import neighbours
from tscript.schedule.state import State
from tscript.schedule.steps import primitive


def _decided(sch: State, decision: Any) -> None:
    assert sch.running is not None
    sch.running["decision"] = decision


@primitive("SampleCategorical", "", "candidates probs")
def sample_categorical(
    sch: State, candidates: Sequence[int], probs: Sequence[float], decision: int | None = None
) -> Sampled:
    """One of the candidates, with these probabilities. The decision is its position."""
    if len(candidates) != len(probs) or not candidates or min(probs) < 0 or not sum(probs) > 0:
        raise refusal("it needs as many probabilities as candidates, none negative and not all zero")
    decision = sch.random.choices(range(len(candidates)), probs)[0] if decision is None else decision
    if not 0 <= decision < len(candidates):
        raise refusal(f"the decision {decision} is not a position among {len(candidates)} candidates")
    _decided(sch, decision)
    return Sampled(candidates[decision])


@primitive("SamplePerfectTile", "loop", "n max_innermost_factor")
def sample_perfect_tile(
    sch: State, loop: Loop, n: int, max_innermost_factor: int = 16, decision: Sequence[int] | None = None
) -> list[Sampled]:
    """`n` factors whose product is the loop's extent. For a symbolic one they are -1, which means the rest, and ones.

    A decision for another extent keeps those inner factors that divide this one.
    """
    site = sch.loop(loop)
    if n < 1 or (decision is not None and len(decision) != n):
        raise refusal(f"it cannot give {n} factors" + (f" from the decision {decision}" if decision else ""), site.stmt)
    left = count_of(site.stmt, site.facts).value
    inner: list[int] = []
    for position in reversed(range(1, n)):
        if left is None or left < 1:
            inner.append(1)
            continue
        if decision is None:
            most = max_innermost_factor if position == n - 1 and max_innermost_factor > 0 else left
            factor = sch.random.choice([each for each in _divisors(left) if each <= most])
        else:
            factor = decision[position] if decision[position] > 0 and left % decision[position] == 0 else left
        inner.append(factor)
        left //= factor
    factors = [left if left is not None and left > 0 else -1, *reversed(inner)]
    _decided(sch, factors)
    return list(map(Sampled, factors))


def _divisors(number: int) -> list[int]:
    small = [each for each in range(1, min(isqrt(number), 2**16) + 1) if number % each == 0]
    return sorted({*small, *(number // each for each in small)})


@primitive("SampleComputeLocation", "block")
def sample_compute_location(sch: State, block: BlockOrName, decision: int | None = None) -> LoopHandle:
    """A place for `compute_at`. The decision is -2 to inline, -1 to stay, or a position among the consumer's loops."""
    consumers = neighbours(sch, block, later=True)
    loops: list[For] = consumers[0].loops if consumers else []
    places = {-2: INLINED, -1: AT_ROOT} | {position: sch.loop_handle(each) for position, each in enumerate(loops)}
    if decision is None:
        decision = sch.random.choice([position for position, place in places.items() if _is_legal(sch, block, place)])
    decision = max(min(decision, len(loops) - 1), -2)
    _decided(sch, decision)
    return places[decision]


def _is_legal(sch: State, block: BlockOrName, place: LoopHandle) -> bool:
    functions = sch.functions
    try:
        compute_at(sch, block, place, preserve_unit_loops=True)
    except ScheduleError:
        return False
    finally:
        sch.functions = functions
    return True
