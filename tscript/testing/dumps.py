"""Finds the pass of another compiler that changed a kernel's result, from the IR that it dumped after each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tscript import ops
from tscript.analysis.signatures import signature_of
from tscript.analysis.threads import calls_in, device_kernels, needs_gpu
from tscript.core.diagnostics import ScriptError
from tscript.interpreter.faults import CannotInterpret, OutOfSteps, UndefinedBehaviour
from tscript.interpreter.machine import Translations
from tscript.nodes import IRModule, PrimFunc, Program
from tscript.testing.compiled import compiled, compiled_trials, refuse_long
from tscript.testing.differential import ROUNDING, Finding, first_trials
from tscript.testing.dump_forms import Forms
from tscript.testing.outcomes import DEFAULT_STEPS, Outcome, Trial, difference, interpreted

_BARRIER_PASS = "ThreadSync"  # TVM's pass that adds a kernel's barriers
_SLOWDOWN = 4  # a later form may take so many times the steps that the first may


@dataclass
class DumpReport:
    dumps: int = 0
    findings: list[Finding] = field(default_factory=list)  # for each kernel the first, if it has one
    runs: dict[str, int] = field(default_factory=dict)  # for each kernel, how many forms of it ran
    not_run: dict[tuple[str, str], list[str]] = field(default_factory=dict)  # the dumps, by kernel and reason
    compiled: dict[str, int] = field(default_factory=dict)  # how many of its forms ran as C, being too large


def verify_dumps(
    dumps: Iterable[tuple[str, Program]], *, tolerance: float = ROUNDING, seed: int = 0, steps: int = DEFAULT_STEPS
) -> DumpReport:
    """`dumps` are the name of each pass with the IR after it. A kernel's first form says what it should do."""
    report, forms, kernels = DumpReport(), Forms(), dict[str, _Kernel]()
    for stage, program in dumps:
        report.dumps += 1
        for name, form in forms.changed_in(program):
            kernel = kernels.setdefault(name, _Kernel(name, tolerance, seed, steps))
            if kernel.finding:
                continue
            try:
                was_compiled = kernel.follow(stage, form)
            except UndefinedBehaviour as error:
                kernel.finding = Finding(name, stage, "undefined", str(error))
            except ScriptError as error:
                report.not_run.setdefault((name, error.message), []).append(stage)
            else:
                report.runs[name] = report.runs.get(name, 0) + 1
                if was_compiled:
                    report.compiled[name] = report.compiled.get(name, 0) + 1
        for kernel in kernels.values() if _BARRIER_PASS in stage else ():
            kernel.expect_barriers(stage)
    report.findings = [found for kernel in kernels.values() if (found := kernel.finding or kernel.missing_barrier)]
    return report


@dataclass
class _Kernel:
    """One kernel, along the dumps."""

    name: str
    tolerance: float
    seed: int
    steps: int
    finding: Finding | None = None
    # Shared memory races until a pass adds barriers, and several may each add some. So only a race that lasts counts.
    missing_barrier: Finding | None = None
    _race: tuple[Trial, str] | None = None  # on shared memory, in the last form that ran
    _needs_barriers: bool = False
    _first: PrimFunc | None = None
    _trials: Sequence[Trial] = ()
    _too_large: dict[bool, OutOfSteps] = field(default_factory=dict)  # by whether the form could be built instead

    def follow(self, stage: str, form: IRModule) -> bool:
        """Runs its next form. Gives whether that was done as C."""
        func = form.prim_funcs[self.name]
        if self._first and _takes_the_same(self._first, func):
            outcomes = self._outcomes(form)
            self.finding = self._compare(stage, self._first, outcomes)
        else:
            self._first, self._trials = func, self._first_trials(form)
            outcomes = [trial.expected for trial in self._trials]
        pairs = zip(self._trials, outcomes, strict=True)
        self._race = next(((trial, got.race) for trial, got in pairs if got.race and got.lacks_barrier), None)
        if self._race is None:
            self.missing_barrier = None
        if self._needs_barriers or any(True for _ in calls_in(form, ops.STORAGE_SYNC)):
            self.expect_barriers(stage)
        return outcomes[0].is_compiled

    def expect_barriers(self, stage: str) -> None:
        self._needs_barriers = True
        if self._race:
            trial, race = self._race
            self.missing_barrier = self.missing_barrier or Finding(self.name, stage, "race", race, trial.args)

    def _first_trials(self, form: IRModule) -> list[Trial]:
        try:
            self._refuse_large(form, self.steps)
            code = Translations(form.prim_funcs)
            trials = first_trials(code, code.functions[self.name], None, self.seed, self.steps)
        except OutOfSteps as error:
            self._note_large(form, error)
            trials = compiled_trials(form, self.name, None, self.seed)
        if trials[0].expected.error:
            raise CannotInterpret(f"it accepts none of the generated inputs: it {trials[0].expected}")
        return [trial for trial in trials if not trial.expected.error]

    def _outcomes(self, form: IRModule) -> list[Outcome]:
        code, calls = Translations(form.prim_funcs), [trial.args for trial in self._trials]
        try:
            self._refuse_large(form, _SLOWDOWN * self.steps)
            outcomes = [interpreted(code, code.functions[self.name], args, _SLOWDOWN * self.steps) for args in calls]
        except OutOfSteps as error:
            self._note_large(form, error)
            outcomes = compiled(form, self.name, calls)
        if outcomes[0].message.startswith("no function is registered"):  # such as a device's kernel that is not there
            raise CannotInterpret(outcomes[0].message)
        return outcomes

    def _refuse_large(self, form: IRModule, steps: int) -> None:
        """One form that has run out of steps stands for the later ones of its kind."""
        if error := self._too_large.get(_can_build(form)):
            raise error
        refuse_long(form.prim_funcs[self.name], steps)

    def _note_large(self, form: IRModule, error: OutOfSteps) -> None:
        self._too_large[can_build := _can_build(form)] = error
        if not can_build:
            raise OutOfSteps(f"{error.message}, and only the interpreter runs a GPU's threads; give it more --steps")

    def _compare(self, stage: str, first: PrimFunc, outcomes: Sequence[Outcome]) -> Finding | None:
        params = [param.name for param in first.params]
        for trial, got in zip(self._trials, outcomes, strict=True):
            if got.crash:
                kind, detail = "crash", got.crash
            elif report := difference(trial.expected, got, params, self.tolerance):
                kind, detail = "wrong error" if got.error else "wrong result", report
            elif got.race and not (got.lacks_barrier or trial.expected.race):
                kind, detail = "race", got.race
            else:
                continue
            return Finding(self.name, stage, kind, detail, trial.args, is_compiled=got.is_compiled)
        return None


def _can_build(form: IRModule) -> bool:
    return not (device_kernels(form.prim_funcs) or needs_gpu(form))


def _takes_the_same(first: PrimFunc, later: PrimFunc) -> bool:
    """A pass over the whole program may give a kernel other parameters, and so make it another kernel."""

    def outline(func: PrimFunc) -> list[object]:
        types = (param.type for param in signature_of(func).params)
        return [(each.kind, each.dtype, [size for size in each.shape if isinstance(size, int)]) for each in types]

    return later.is_packed or outline(first) == outline(later)
