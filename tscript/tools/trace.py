"""Records a program on its way down: the text after each pass, whether that reads back, and the C at the end."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tscript.core.diagnostics import BuildError, ScriptError
from tscript.driver import generate, prepared, scheduled
from tscript.lowering.context import Note
from tscript.lowering.given_schedule import PLAN, after_each_step
from tscript.lowering.pipeline import PASS_NAMES, UserPass, stages, unrecorded
from tscript.nodes import IRModule, Program, as_module
from tscript.schedule import trace as schedules
from tscript.testing.roundtrip import assert_reads_back
from tscript.tools.sources import Script


@dataclass(frozen=True)
class Step:
    name: str
    text: str | None  # None if the pass failed, or if its dump cannot be read
    fault: str | None = None  # why there is no text, or why it does not read back
    seconds: float | None = None
    notes: Sequence[Note] = ()


@dataclass
class Trace:
    steps: list[Step] = field(default_factory=list)
    c: str | None = None
    c_remark: str = ""  # why there is no C, or what it was made from

    @property
    def faults(self) -> list[Step]:
        return [step for step in self.steps if step.fault]


def _step(name: str, program: Program, dialect: str = "classic") -> Step:
    text = None
    try:
        text = unrecorded(as_module(program)).script(dialect)
        assert_reads_back(program, dialect)
    except (AssertionError, ScriptError) as error:
        return Step(name, text, str(error))
    return Step(name, text)


def trace_lowering(
    program: Program,
    schedule: schedules.Trace | None,
    passes: Sequence[UserPass],
    options: dict[str, Any],
    tell: Callable[[int, int], None],
) -> Trace:
    """A pass that refuses the program ends the trace. `tell` gets how many passes are done, and of how many at most."""
    module, notes = as_module(program), list[Note]()
    remaining = _stages(module, schedule or schedules.Trace(), passes, options, notes)
    trace = Trace([_step("source", module)])
    try:
        told, start = 0, time.perf_counter()
        for name, module in remaining:
            seconds = time.perf_counter() - start
            trace.steps.append(replace(_step(name, module), seconds=seconds, notes=notes[told:]))
            tell(len(trace.steps) - 1, len(PASS_NAMES) + len(passes) + len(schedule.insts if schedule else ()))
            told, start = len(notes), time.perf_counter()
        trace.c = generate(program, options | {"schedule": schedule, "passes": passes})
    except (ScriptError, BuildError) as error:
        trace.steps.append(Step(f"after {trace.steps[-1].name}", None, str(error)))
        trace.c_remark = "There is no C, since the program was refused."
    return trace


def _stages(
    module: IRModule, schedule: schedules.Trace, passes: Sequence[UserPass], options: dict[str, Any], notes: list[Note]
) -> Iterator[tuple[str, IRModule]]:
    """Those of lowering, and one for each step of the schedule."""
    steps, plan = schedule.parted()
    for name, module in after_each_step(steps, module):  # noqa: B020
        yield name, module
    own = scheduled(module, plan, passes)[1]
    for name, lowered in stages(*prepared(module, options, keeps_kernels=True), own, notes):
        yield from after_each_step(plan, module) if name == PLAN and plan.insts else [(name, lowered)]
        module = lowered


def trace_dumps(dumps: Iterable[Script], options: dict[str, Any]) -> Trace:
    """The C is that of the last dump which tscript can build."""
    trace = Trace()
    forms: dict[str | None, tuple[str, Program]] = {}  # each distinct text, with the first dump that has it
    for dump in dumps:
        name = dump.stage
        try:
            program = dump.program()
        except ScriptError as error:
            trace.steps.append(Step(name, None, str(error)))
            continue
        trace.steps.append(_step(name, program, dump.kernels()[0].dialect))
        if as_module(program).prim_funcs:
            forms.setdefault(trace.steps[-1].text, (name, program))
    refusal = ""
    for name, program in reversed(forms.values()):
        try:
            trace.c = generate(program, options)
        except (ScriptError, BuildError) as error:
            refusal = refusal or f"tscript cannot build {name}:\n{error}\n"
        else:
            trace.c_remark = f"{refusal}This is what tscript makes of {name}."
            return trace
    trace.c_remark = refusal or "There is no C, since no dump has a tensor function."
    return trace
