"""The way into isl: questions as text, with a cap on the work that each may take."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any

_OPERATIONS = 200_000  # isl's own count, so the same question always gets the same answer
_UNKNOWN = re.compile(r"\bx\d+")
_EFFORT = ContextVar("effort", default=1.0)
_LOCK = threading.RLock()  # an isl context serves one thread at a time


class TooHard(Exception):
    """isl reached the cap on its work."""


@cache
def _context() -> Any:
    import islpy

    return islpy.Context()


@contextmanager
def budget(questions: int = 1) -> Iterator[None]:
    """For work on isl's objects. It raises TooHard past the cost of so many hard questions."""
    import islpy

    with _LOCK:
        outer = _context().get_max_operations()  # a quick question may be asked in the midst of longer work
        _context().reset_operations()
        _context().set_max_operations(int(_OPERATIONS * questions * _EFFORT.get()))
        try:
            yield
        except islpy.Error as error:
            raise TooHard from error
        finally:
            _context().set_max_operations(outer)


def read(kind: str, text: str) -> Any:
    """An object of the class `kind`, such as "Set" or "UnionMap". Call it within a `budget`."""
    import islpy

    return getattr(islpy, kind)(text, context=_context())


@contextmanager
def limited(effort: float) -> Iterator[None]:
    """Within it, a question may take only this share of the usual work. For callers to whom "unknown" will do."""
    token = _EFFORT.set(effort)
    try:
        yield
    finally:
        _EFFORT.reset(token)


def is_satisfiable(constraints: Sequence[str]) -> bool | None:
    """Whether integers `x0`, `x1` and so on can make every constraint true. None if that is too hard to tell."""
    answer: bool | None = True
    for component in _components(constraints):
        if (found := _has_solution(*component, _EFFORT.get())) is False:
            return False
        answer = answer and found
    return answer


def _components(constraints: Sequence[str]) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Groups of constraints that share no unknown, the last first, each with the count of its unknowns.

    Together their alternatives would multiply. Each is numbered afresh, so that the context of a question, which
    comes again with the next one, is found in the cache.
    """
    groups: list[tuple[set[str], list[int]]] = []
    for position, constraint in enumerate(constraints):
        unknowns, members = set(_UNKNOWN.findall(constraint)), [position]
        for group in [group for group in groups if not unknowns.isdisjoint(group[0])]:
            groups.remove(group)
            unknowns |= group[0]
            members += group[1]
        groups.append((unknowns, members))
    for unknowns, members in reversed(groups):
        yield len(unknowns), _renumbered(constraints[position] for position in sorted(members))


def _renumbered(constraints: Iterable[str]) -> tuple[str, ...]:
    names: dict[str, str] = {}
    return tuple(_UNKNOWN.sub(lambda old: names.setdefault(old[0], f"x{len(names)}"), each) for each in constraints)


@lru_cache(maxsize=20_000)
def _has_solution(unknowns: int, constraints: tuple[str, ...], effort: float) -> bool | None:
    """Whether a solution exists. Splits only on alternatives that a trial solution breaks; isl would expand all."""
    branching = [each for each in constraints if " or " in each or "!=" in each]
    convex = " and ".join(f"({each})" for each in constraints if each not in branching)
    try:
        with limited(effort), budget():
            choices = [_solutions(unknowns, each) for each in branching]
            cases = [_solutions(unknowns, convex or "0 = 0")]
            while cases:
                point = (case := cases.pop()).sample().to_set()
                if point.is_empty():
                    continue
                broken = next((choice for choice in choices if not point.is_subset(choice)), None)
                if broken is None:
                    return True
                cases += [case.intersect(alternative.to_set()) for alternative in broken.get_basic_sets()]
    except TooHard:
        return None
    return False


def solution(unknowns: int, formula: str) -> list[int] | None:
    """Values that make the formula true, small ones if there are any."""
    for limit in (8, 4096, 2**64):
        bounds = "".join(f" and {-limit} <= x{number} <= {limit}" for number in range(unknowns))
        try:
            with budget():
                if not (found := _solutions(unknowns, f"({formula}){bounds}")).is_empty():
                    return coordinates(found.lexmin() if limit == 8 else found)
        except TooHard:
            continue
    return None


def coordinates(points: Any) -> list[int]:
    """The coordinates of one point of an isl set that is not empty."""
    import islpy

    point, kind = points.sample_point(), islpy.dim_type.set
    return [int(str(point.get_coordinate_val(kind, number))) for number in range(points.dim(kind))]


def _solutions(unknowns: int, formula: str) -> Any:
    return read("Set", f"{{ [{', '.join(f'x{number}' for number in range(unknowns))}] : {formula} }}")


def as_c(points: Any, within: Any, names: list[str]) -> str:
    """C for the test that a point, whose coordinates have these names and lie `within`, is in a set."""
    import islpy

    wanted, known = _by_name(points, "set", names).params(), _by_name(within, "set", names).params().remove_divs()
    known = known.align_params(wanted.get_space())
    wanted = wanted.align_params(known.get_space()).gist(known).coalesce()
    return str(islpy.AstBuild.from_context(known).expr_from_set(wanted).to_C_str())


def function_as_c(mapping: Any, names: list[str]) -> list[str] | None:
    """C for each result of a map, whose inputs have these names. None unless one formula gives the only results."""
    import islpy

    if not mapping.is_single_valued():
        return None
    results = _by_name(mapping, "in_", names).range().coalesce()
    function = results.lexmin_pw_multi_aff().coalesce()
    if function.n_piece() != 1:
        return None
    build = islpy.AstBuild.from_context(results.params())
    count = results.dim(islpy.dim_type.set)
    return [str(build.expr_from_pw_aff(function.get_pw_aff(number)).to_C_str()) for number in range(count)]


def _by_name(relation: Any, side: str, names: list[str]) -> Any:
    """With parameters in the place of the coordinates of one side."""
    import islpy

    kind = getattr(islpy.dim_type, side)
    for number, name in enumerate(names):
        relation = relation.set_dim_name(kind, number, name)
    return relation.move_dims(islpy.dim_type.param, 0, kind, 0, len(names))
