"""Finds the pass of another compiler that changed a kernel's result, from the IR that it dumped after each."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from tscript.analysis.signatures import signature_of
from tscript.core.diagnostics import ScriptError
from tscript.driver import with_callees
from tscript.interpreter.faults import CannotInterpret, UndefinedBehaviour
from tscript.interpreter.machine import Translations
from tscript.nodes import PrimFunc, Program, as_module
from tscript.nodes.equality import first_difference
from tscript.testing.differential import ROUNDING, Finding, Trial, first_trials
from tscript.testing.outcomes import DEFAULT_STEPS, difference, interpreted


@dataclass
class DumpReport:
    dumps: int = 0
    findings: list[Finding] = field(default_factory=list)  # for each kernel the first, if it has one
    runs: dict[str, int] = field(default_factory=dict)  # for each kernel, how many forms of it ran
    not_run: dict[tuple[str, str], list[str]] = field(default_factory=dict)  # the dumps, by kernel and reason


@dataclass
class _Kernel:
    first: PrimFunc
    trials: list[Trial]


def verify_dumps(
    dumps: Iterable[tuple[str, Program]], *, tolerance: float = ROUNDING, seed: int = 0, steps: int = DEFAULT_STEPS
) -> DumpReport:
    """`dumps` are the name of each pass with the IR after it. A kernel's first form says what it should do."""
    report = DumpReport()
    kernels: dict[str, _Kernel] = {}
    latest: dict[str, Program] = {}
    for stage, program in dumps:
        report.dumps += 1
        for name in as_module(program).prim_funcs:
            form, previous = with_callees(program, name), latest.get(name)
            is_settled = any(finding.function == name for finding in report.findings)
            if is_settled or (previous is not None and first_difference(previous, form) is None):
                continue
            latest[name] = form
            code = Translations(as_module(form).prim_funcs)
            try:
                if name in kernels and _takes_the_same(kernels[name].first, code.functions[name]):
                    report.findings += _compare(kernels[name], code, stage, tolerance, steps)
                else:
                    kernels[name] = _first_form(code, code.functions[name], seed, steps)
                report.runs[name] = report.runs.get(name, 0) + 1
            except UndefinedBehaviour as error:
                report.findings.append(Finding(name, stage, "undefined", str(error)))
            except ScriptError as error:
                report.not_run.setdefault((name, error.message), []).append(stage)
    return report


def _takes_the_same(first: PrimFunc, later: PrimFunc) -> bool:
    """A pass over the whole program may give a kernel other parameters, and so make it another kernel."""

    def outline(func: PrimFunc) -> list[object]:
        types = (param.type for param in signature_of(func).params)
        return [(each.kind, each.dtype, [size for size in each.shape if isinstance(size, int)]) for each in types]

    return later.is_packed or outline(first) == outline(later)


def _first_form(code: Translations, func: PrimFunc, seed: int, steps: int) -> _Kernel:
    trials = first_trials(code, func, None, seed, steps)
    if trials[0].expected.error:
        raise CannotInterpret(f"it accepts none of the generated inputs: it {trials[0].expected}")
    return _Kernel(func, [trial for trial in trials if not trial.expected.error])


def _compare(kernel: _Kernel, code: Translations, stage: str, tolerance: float, steps: int) -> list[Finding]:
    name, params = kernel.first.name, [param.name for param in kernel.first.params]
    for trial in kernel.trials:
        got = interpreted(code, code.functions[name], trial.args, 4 * steps)
        if got.message.startswith("no function is registered"):  # such as a device's kernel, which TVM split off
            raise CannotInterpret(got.message)
        if report := difference(trial.expected, got, params, tolerance):
            return [Finding(name, stage, "wrong error" if got.error else "wrong result", report, trial.args)]
        if got.race and not trial.expected.race:
            return [Finding(name, stage, "race", got.race, trial.args)]
    return []
