"""Runs IR of any stage as unoptimised C, where the interpreter would take too long."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from tscript.analysis.threads import as_launch
from tscript.analysis.wellformed import check_well_formed
from tscript.core.diagnostics import ScriptError
from tscript.driver import generate, lower
from tscript.interpreter.faults import CannotInterpret, OutOfSteps, UndefinedBehaviour
from tscript.lowering.pipeline import LOWERED, recorded_options
from tscript.nodes import (
    Block,
    Break,
    Call,
    Continue,
    For,
    IntImm,
    IRModule,
    Load,
    Node,
    PrimFunc,
    Scope,
    Store,
    as_module,
)
from tscript.nodes.traversal import walk
from tscript.testing.arguments import Arguments, generated_arguments
from tscript.testing.outcomes import SECONDS_TO_RUN, BuildFailed, Outcome, Trial, built

NOTE = "compared as unoptimised C, being too large to interpret"
_ATTEMPTS = (1, 7)  # sets of generated arguments, for each build


def refuse_long(func: PrimFunc, steps: int) -> None:
    """Raises at once what the interpreter would come to, if the function's constant loops alone take more steps."""
    least, pending = 0, [(func.body, 1)]
    while pending:
        body, times = pending.pop()
        for stmt in body:
            if (launch := as_launch(stmt)) is not None:
                times *= launch.extent.value if isinstance(launch.extent, IntImm) else 0
            elif isinstance(stmt, Store):
                least += times * sum(isinstance(node, Call | Load | Store) for node in walk(stmt, _is_eager))
            elif isinstance(stmt, For):
                pending.append((stmt.body, times * _constant_count(stmt)))
            elif isinstance(stmt, Scope) or (isinstance(stmt, Block) and stmt.predicate is None):
                pending.append((stmt.body, times))
    if least > steps and not any(isinstance(node, Break | Continue) for node in walk(func)):
        raise OutOfSteps(f"`{func.name}` takes too many steps to interpret")


def _is_eager(node: Node) -> bool:
    return not (isinstance(node, Call) and node.op.lazy)


def _constant_count(loop: For) -> int:
    """At least how often its body runs. A thread axis may be bound again inside, and so counts as 1."""
    is_known = loop.step is None and (loop.thread or "blockIdx").startswith("blockIdx")
    if isinstance(loop.start, IntImm) and isinstance(loop.stop, IntImm):
        return max(loop.stop.value - loop.start.value, 0) if is_known else int(loop.stop.value > loop.start.value)
    return 0


def compiled(module: IRModule, name: str, calls: Sequence[Arguments], options: Mapping[str, Any] = {}) -> list[Outcome]:
    """What each call of a function does. Parallel loops run in order, so this finds no race."""
    check_well_formed(module)
    plain = IRModule(tuple(map(_unoptimized, module.prim_funcs.values())))
    chosen: dict[str, Any] = {"exact": True, **options, **recorded_options(plain), "optimize": False, "threads": False}
    symbol = module.prim_funcs[name].entry_name
    try:
        lowered = as_module(lower(plain, **chosen))
    except ScriptError as error:
        chosen["checked"] = False
        lower(plain, **chosen)  # any fault but an access that is sure to fail is raised again
        return [Outcome(error="IndexError", message=error.message, is_compiled=True) for _ in calls]
    try:
        turns = built(lowered, [(symbol, args) for args in calls], chosen)
    except BuildFailed as error:
        generate(lowered, chosen)  # a fault of the script's is raised again here, with its place
        reason = str(error).rpartition("BuildError: ")[2]
        raise CannotInterpret(f"it is too large to interpret, and does not build: {reason}") from None
    outcomes = [next((outcome for outcome in each if outcome.crash), each[0]) for each in turns]
    if any(outcome.is_late for outcome in outcomes):
        raise OutOfSteps(f"`{name}` takes too many steps to interpret, and more than {SECONDS_TO_RUN} s as C")
    return [replace(outcome, is_compiled=True) for outcome in outcomes]


def _unoptimized(func: PrimFunc) -> PrimFunc:
    """The passes that are still due leave its loops as they are."""
    record = func.attrs.get(LOWERED)
    return func.with_attr(LOWERED, record | {"optimize": False}) if record else func


def compiled_trials(
    module: IRModule, name: str, given: Arguments | None, seed: int, options: Mapping[str, Any] = {}
) -> list[Trial]:
    """The given arguments, or one generated set, with what they do in the source."""
    generated = generated_arguments(module.prim_funcs[name], seed)
    for count in _ATTEMPTS if given is None else (1,):
        calls = list(islice(generated, count)) if given is None else [given]
        trials = list(map(Trial, calls, compiled(module, name, calls, options)))
        trial = next((trial for trial in trials if not trial.expected.error), trials[0])
        if trial.expected.crash:
            raise UndefinedBehaviour(trial.expected.crash)
        if not trial.expected.error:
            break
    return [trial]
