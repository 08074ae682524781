"""Shrinks a program while it fails in the same way."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from itertools import islice
from typing import Any

from tscript.analysis.wellformed import check_well_formed
from tscript.core.diagnostics import ScriptError, ScriptWarning
from tscript.driver import Passes
from tscript.interpreter.faults import UndefinedBehaviour
from tscript.interpreter.machine import Translations
from tscript.nodes import Program, as_module
from tscript.nodes.equality import structural_hash
from tscript.parser import parse
from tscript.testing.arguments import Arguments, fitted
from tscript.testing.differential import BACK_END, ROUNDING, SOURCE, Comparison, Finding, first_trials
from tscript.testing.mutations import mutations, size_of
from tscript.testing.outcomes import DEFAULT_STEPS
from tscript.testing.roundtrip import assert_roundtrip

Test = Callable[[Program], object]


def reduce(program: Program, fails: Test) -> Program:
    """A small, well-formed program that is made from this one, and for which `fails` is still true.

    `same_finding` and `same_roundtrip_failure` make such tests. One that raises a ScriptError counts as false.
    """
    if not fails(program):
        raise ValueError("the program does not fail, so there is nothing to reduce")
    size = size_of(program)
    position, shrank = 0, False
    tried: set[int] = set()  # many mutations lead to the same program
    while True:
        # After a success the search goes on from the same place, since what failed before mostly fails again.
        for mutate in islice(mutations(program), position, None):
            if (smaller := _attempt(mutate, size, tried, fails)) is not None:
                program, size, shrank = smaller, size_of(smaller), True
                break
            position += 1
        else:
            if not shrank:
                return program
            position, shrank = 0, False


def _attempt(mutate: Callable[[], Program], size: tuple[int, int], tried: set[int], fails: Test) -> Program | None:
    try:
        candidate = mutate()
        if size_of(candidate) >= size or not as_module(candidate).functions:
            return None
        check_well_formed(candidate)
        if (key := structural_hash(candidate)) in tried:
            return None
        tried.add(key)
        with warnings.catch_warnings(action="ignore", category=ScriptWarning):
            return candidate if fails(candidate) else None
    except ScriptError:
        return None


def same_finding(
    program: Program, finding: Finding, *, passes: Passes = (), tolerance: float = ROUNDING, steps: int = DEFAULT_STEPS
) -> Test:
    """Whether a program's text still has a finding of this kind at this stage, on the same data."""
    name, func = finding.function, as_module(program)[finding.function]
    given = dict(zip([param.name for param in func.params], finding.args or (), strict=False))
    allowed = None if finding.options.get("exact") else tolerance

    def calls_for(candidate: Program) -> list[Arguments] | None:
        if finding.args is None:
            return None
        if func.is_packed:
            return [finding.args]
        return [[fitted(given[param.name], param) for param in as_module(candidate)[name].params]]

    def fails(candidate: Program) -> bool:
        nonlocal steps
        module = as_module(parse(candidate.script()))
        if name not in module.names or not module[name].symbol:
            return False
        try:
            trials = first_trials(Translations(module.prim_funcs), module[name], calls_for(candidate), 0, steps)
        except UndefinedBehaviour:
            return (finding.stage, finding.kind) == (SOURCE, "undefined")
        # A candidate may loop for ever, and none needs many more steps than the original.
        if candidate is program:
            steps = 10**4 + 10 * sum(trial.expected.steps for trial in trials)
        comparison = Comparison(module, name, trials, finding.options, allowed)
        if not comparison.trials:
            return False
        found = comparison.through_passes(passes, until=None if finding.kind == "race" else finding.stage)
        if finding.stage == BACK_END and not (found or comparison.refusal):
            found = comparison.in_c()
        return found is not None and _essence(found) == _essence(finding)

    return fails


def _essence(finding: Finding) -> tuple[str, ...]:
    """For a crash, the class of the exception too."""
    last_line = finding.detail.rpartition("\n")[2]
    return finding.stage, finding.kind, *re.findall(r"^[\w.]+(?:Error|Exception)\b", last_line)


def same_roundtrip_failure(program: Program, **options: Any) -> Test:
    """Whether `assert_roundtrip(candidate, **options)` fails after the same pass, and in the same way."""

    def failure(candidate: Program) -> str | None:
        try:
            assert_roundtrip(candidate, **options)
        except AssertionError as error:
            return str(error).partition(":")[0]
        return None

    original = failure(program)
    return lambda candidate: original is not None and failure(candidate) == original
