"""Runs a function at every stage of lowering and as C, and names the first stage that changes what it does."""

from __future__ import annotations

import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from tscript import ops
from tscript.analysis.threads import needs_gpu
from tscript.analysis.wellformed import IllFormed, check_well_formed
from tscript.core.diagnostics import ScriptError, listed
from tscript.driver import Passes, callable_form, lower_in_stages, prepared, resolve_options, scheduled, with_callees
from tscript.graph.lowering import built_graphs
from tscript.interpreter.faults import CannotInterpret, OutOfSteps, UndefinedBehaviour
from tscript.interpreter.machine import Translations
from tscript.lowering.context import Note
from tscript.lowering.pipeline import PASS_NAMES, PassError, UserPass, is_past, recorded_options, stages
from tscript.nodes import NO_ATTRIBUTES, Assert, Call, IRModule, PrimFunc, Program, as_module
from tscript.nodes.equality import first_difference
from tscript.nodes.traversal import walk
from tscript.testing.arguments import Arguments, describe, generated_arguments, share_memory
from tscript.testing.compiled import NOTE, compiled, compiled_trials, refuse_long
from tscript.testing.outcomes import DEFAULT_STEPS, BuildFailed, Outcome, Trial, built, difference, interpreted

SOURCE, STEPS, GRAPH, BACK_END = "source", "steps of the schedule", "graph optimiser", "C back end"
ROUNDING = 1e-4  # of the largest value in an array
_BEFORE_BOUNDS = PASS_NAMES[PASS_NAMES.index("check_bounds") - 1]
_BEFORE_THREADS = PASS_NAMES[PASS_NAMES.index("lower_threads") - 1]
_SLOWDOWN = 50  # a stage that takes so many times the steps of the source does not end
_PADDING, _MOST_PADDING = 10**4, 10**8  # a register tile of 6 x 256 bytes is computed whole, even for one element
_TRIALS, _ATTEMPTS = 3, 32


@dataclass(frozen=True)
class Finding:
    """The first stage at which a function does something else."""

    function: str
    stage: str  # the name of a pass, "source" or "C back end"
    kind: str  # such as "wrong result", "race" or "crash"; docs/verifying.md has them all
    detail: str
    args: Arguments | None = None
    options: dict[str, Any] = field(default_factory=dict)
    is_compiled: bool = False  # the stages ran as unoptimised C, being too large to interpret

    def __str__(self) -> str:
        is_pass = self.stage not in (SOURCE, STEPS, GRAPH, BACK_END)
        where = f"from the pass `{self.stage}`" if is_pass else f"in the {self.stage}"
        lines = [f"{self.function}: {self.kind} {where}: {self.detail}"]
        if self.args is not None:
            lines.append(f"  arguments: {describe(self.args)}")
        if self.options:
            lines.append(f"  options: {', '.join(f'{name}={value}' for name, value in self.options.items())}")
        if self.is_compiled:
            lines.append(f"  {NOTE}")
        return "\n".join(lines)


class Verdict(NamedTuple):
    finding: Finding | None
    remark: str = ""  # how the stages were compared, if not all in the usual way


def first_trials(
    code: Translations, func: PrimFunc, given: Sequence[Arguments] | None, seed: int, steps: int
) -> list[Trial]:
    """The arguments with what they do in the source. Of generated ones, those that it accepts come first."""
    accepted: list[Trial] = []
    rejected: list[Trial] = []
    for args in islice(generated_arguments(func, seed), _ATTEMPTS) if given is None else given:
        outcome = interpreted(code, func, args, steps)
        (rejected if outcome.error else accepted).append(Trial(args, outcome))
        steps -= outcome.steps
        if given is None and (len(accepted) == _TRIALS or steps < 2 * outcome.steps):
            break
    return accepted + (rejected[:1] if given is None else rejected)


def _is_same(before: IRModule, after: IRModule) -> bool:
    return before.names == after.names and all(
        (old.body == new.body and old.params == new.params and old.result is new.result)
        or first_difference(old.replace(attrs=NO_ATTRIBUTES), new.replace(attrs=NO_ATTRIBUTES)) is None
        for old, new in zip(before.prim_funcs.values(), after.prim_funcs.values(), strict=True)
    )


class Comparison:
    """One function under one set of options, on its way down."""

    def __init__(
        self,
        module: IRModule,
        name: str,
        trials: Sequence[Trial],
        options: dict[str, Any],
        tolerance: float | None,
    ) -> None:
        self.source = self.lowered = module
        self.name, self.options, self.tolerance = name, options, tolerance
        is_checked = (recorded_options(module) | options).get("checked", True)
        self.trials = [Trial(t.args, t.expected) for t in trials if is_checked or not t.expected.strayed]
        for trial in self.trials:
            trial.race = (SOURCE, trial.expected.race) if trial.expected.race else None
        self.changed: list[str] = []  # the passes that changed the function
        self.notes: list[Note] = []  # what they said that they did
        self.refusal: ScriptError | None = None  # rightly, since every trial fails
        self._done: str | None = None

    def found(self, stage: str, kind: str, detail: str, trial: Trial | None = None) -> Finding:
        trial = trial or self.trials[0]
        return Finding(self.name, stage, kind, detail, trial.args, self.options, trial.expected.is_compiled)

    def crashed(self, detail: str) -> Finding:
        return self.found(BACK_END, "crash", detail)

    def through_passes(self, passes: Passes = (), *, each: bool = True, until: str | None = None) -> Finding | None:
        """Lowers it, and interprets each stage that differs from the one before, or else only the last."""
        own = [each if isinstance(each, UserPass) else UserPass(each) for each in passes]
        try:
            for stage, module in stages(self.source, resolve_options(self.source, self.options), own, self.notes):
                before, self.lowered, self._done = self.lowered, module, stage
                if has_changed := not _is_same(before, self.lowered):
                    self.changed.append(stage)
                must_catch = stage == ("check_bounds" if each else _BEFORE_BOUNDS) and self._strays()
                if ((each and has_changed) or must_catch) and (finding := self.interpret(stage)):
                    return finding
                if stage == until:
                    break
            check_well_formed(self.lowered)
        except PassError as error:
            return self.found(error.name, "ill-formed", error.message)
        except IllFormed as error:
            return self.found(self._first_ill_formed(passes), "ill-formed", error.message)
        except ScriptError as error:
            if all(trial.expected.error for trial in self.trials):
                self.refusal = error
                return None
            return self.found(self._following(own), "refusal", str(error))
        except Exception as error:
            trace = "".join(traceback.format_exception(error, limit=-2)).strip()
            return self.found(self._following(own), "crash", trace)
        return (None if each else self.interpret(PASS_NAMES[-1])) or self._lasting_race()

    def _strays(self) -> bool:
        return any(trial.expected.strayed for trial in self.trials)

    def _following(self, own: Sequence[UserPass]) -> str:
        """The pass that has not finished."""
        order = [each.name for each in own if each.after is None]
        for before, name in zip((None, *PASS_NAMES), PASS_NAMES, strict=False):
            order += [] if is_past(self.source, before) else [name]
            order += [each.name for each in own if each.after == name]
        return order[min(order.index(self._done) + 1, len(order) - 1) if self._done in order else 0]

    def _first_ill_formed(self, passes: Passes) -> str:
        for stage, module in lower_in_stages(self.source, passes, **self.options):
            try:
                check_well_formed(module)
            except IllFormed:
                return stage
        return SOURCE

    def interpret(self, stage: str) -> Finding | None:
        code = Translations(self.lowered.prim_funcs)
        has_checks = is_past(self.lowered, _BEFORE_BOUNDS)
        for trial in self.trials:
            steps = self._allowance(trial.expected.steps)
            try:
                if trial.expected.is_compiled:
                    (got,) = compiled(self.lowered, self.name, [trial.args], self.options)
                else:
                    got = interpreted(code, code.entries[self.symbol], trial.args, steps)
            except OutOfSteps as error:
                detail = f"it does not end in {steps:,} steps, where the source takes {trial.expected.steps:,}"
                return self.found(stage, "wrong result", error.message if trial.expected.is_compiled else detail, trial)
            except ScriptError as error:
                kind = "undefined" if isinstance(error, UndefinedBehaviour) else "ill-formed"
                return self.found(stage, kind, str(error), trial)
            trial.race = (trial.race or (stage, got.race)) if got.race else None
            if got.strayed and has_checks:
                return self.found(stage, "unchecked access", got.message, trial)
            if trial.expected.strayed and not has_checks:
                trial.expected = got  # until it is checked, an access whose value nothing needs may be dropped
            if finding := self._compare(stage, trial, got):
                return finding
        return None

    def _allowance(self, source_steps: int) -> int:
        padding = min(_PADDING * source_steps, _MOST_PADDING) if "schedule" in self.changed else 0
        return 10**5 + _SLOWDOWN * source_steps + padding

    @property
    def symbol(self) -> str:
        return self.source.prim_funcs[self.name].entry_name

    def _lasting_race(self) -> Finding | None:
        """A race that a later pass ends, by running the loop in order, does no harm."""
        racing = next((trial for trial in self.trials if trial.race), None)
        return self.found(racing.race[0], "race", racing.race[1], racing) if racing and racing.race else None

    def _compare(self, stage: str, trial: Trial, got: Outcome) -> Finding | None:
        want, func = trial.expected, self.source[self.name]
        if got.crash:
            return self.found(stage, "crash", got.crash, trial)
        if got.error == "ValueError" and "overlap" in got.message and share_memory(trial.args):
            return None
        names = [f"argument {n}" for n in range(len(trial.args))] if func.is_packed else [p.name for p in func.params]
        report = difference(want, got, names, self.tolerance)
        if report is None or (want.error and got.error and got.error in _failures(self.source)):
            return None
        return self.found(stage, "wrong error" if want.error or got.error else "wrong result", report, trial)

    @property
    def calls(self) -> list[tuple[str, Arguments]]:
        return [(self.symbol, trial.args) for trial in self.trials]

    def in_c(self, outcomes: Sequence[Sequence[Outcome]] | None = None) -> Finding | None:
        """Compares what its `calls` did in a build of `lowered`. Without those outcomes, this builds it."""
        try:
            outcomes = built(self.lowered, self.calls) if outcomes is None else outcomes
        except BuildFailed as error:
            return self.crashed(str(error))
        pairs = zip(self.trials, outcomes, strict=True)
        findings = (self._compare(BACK_END, trial, outcome) for trial, turns in pairs for outcome in turns)
        return next(filter(None, findings), None)


def _failures(module: IRModule) -> Iterator[str]:
    """The errors that may come before another, since checks may be made early and lanes run together."""
    yield "IndexError"
    for node in walk(module):
        if isinstance(node, Assert):
            yield from (node.kind or "AssertionError", "ValueError")
        elif isinstance(node, Call) and (node.op is ops.CHECKED_DIVISOR or (node.op.divides and node.dtype.is_integer)):
            yield "ZeroDivisionError"


def public_functions(program: Program) -> list[str]:
    """By the names that they have in the script. A packed entry of tscript's own stands for its function."""
    functions = as_module(program).prim_funcs
    plain = {func.symbol: name for name, func in functions.items() if func.symbol and not func.is_packed}
    packed = [name for name, f in functions.items() if f.symbol and f.entry_name not in plain]
    return [*built_graphs(as_module(program)), *plain.values(), *packed] or list(functions)


def only_function(program: Program) -> str:
    names = public_functions(program)
    if len(names) != 1:
        raise ValueError(f"say which function is meant: there is {listed(names) if names else 'none'}")
    return names[0]


def verify(
    program: Program,
    function: str | None = None,
    args: Arguments | None = None,
    *,
    passes: Passes = (),
    tolerance: float = ROUNDING,
    seed: int = 0,
    steps: int = DEFAULT_STEPS,
    **options: Any,
) -> Finding | None:
    """Run a function in the interpreter, again after each pass, and as C. Gives the first stage that differs, if any.

    Without `args` it generates some. Unless `exact` is given, it tries an exact build, which must match bit for bit,
    and then the default one, within `tolerance`. `passes` and the other options are those of `tscript.lower`.
    A function that takes more than `steps` is compared as unoptimised C instead.
    """
    name = function or only_function(program)
    return verdict_on(program, name, args, passes, options, tolerance=tolerance, seed=seed, steps=steps).finding


def verdict_on(
    program: Program,
    name: str,
    args: Arguments | None,
    passes: Passes,
    given: dict[str, Any],
    *,
    tolerance: float,
    seed: int,
    steps: int,
) -> Verdict:
    """What `verify` finds with the `given` options, and how it looked."""
    options = {key: value for key, value in given.items() if key not in ("params", "schedule")}
    module = source = callable_form(program, name, given.get("params"))
    resolve_options(module, options)  # wrong options are the caller's fault, and no finding
    program, passes = scheduled(program, schedule := given.get("schedule"), passes)
    if schedule:
        module = callable_form(program, name, given.get("params"))
        options = {"exact": False} | options if schedule.parted()[1].regroups else options
    try:
        if schedule and have_same_parameters(source[name], module[name]):
            trials = _source_trials(source, name, args, options, seed, steps)
            if finding := Comparison(module, name, trials, options, tolerance).interpret(STEPS):
                return Verdict(finding)
        trials = _source_trials(module, name, args, options, seed, steps)
    except UndefinedBehaviour as error:
        return Verdict(Finding(name, SOURCE, "undefined", str(error), args))
    if needs_gpu(module):
        finding = Comparison(module, name, trials, options, tolerance).through_passes(passes, until=_BEFORE_THREADS)
        return Verdict(finding, "up to `lower_threads`, since only the interpreter runs a GPU's threads")
    exact, is_compiled = (recorded_options(module) | options).get("exact"), trials[0].expected.is_compiled
    if is_graph := name in as_module(program).graph_funcs:
        module, _ = prepared(with_callees(program, name), options | {"params": given.get("params")})
    for mode in (True, False) if exact is None else (exact,):
        start = partial(Comparison, module, name, trials, options | {"exact": mode}, None if mode else tolerance)
        if not (comparison := start()).trials:
            raise CannotInterpret(f"`{name}` goes out of bounds on every input, which an unchecked build leaves open")
        if is_graph and (finding := comparison.interpret(GRAPH)):
            return Verdict(finding)
        finding = comparison.through_passes(passes, each=not is_compiled)
        if comparison.refusal:
            raise comparison.refusal
        finding = finding or comparison.in_c()
        if finding and is_compiled:  # a build for each stage is slow, so that waits until the two ends differ
            finding = start().through_passes(passes) or replace(finding, stage=BACK_END)
        if finding:
            return Verdict(finding)
    return Verdict(None, NOTE if is_compiled else "")


def have_same_parameters(func: PrimFunc, other: PrimFunc) -> bool:
    """A schedule may give a parameter another layout."""
    return first_difference(*(PrimFunc("f", each.params, ()) for each in (func, other))) is None


def _source_trials(
    module: IRModule, name: str, args: Arguments | None, options: dict[str, Any], seed: int, steps: int
) -> list[Trial]:
    functions = module.prim_funcs
    try:
        refuse_long(functions[name], steps)
        return first_trials(Translations(functions), functions[name], None if args is None else [args], seed, steps)
    except OutOfSteps:
        if needs_gpu(module):
            raise
    return compiled_trials(module, name, args, seed, options | {"exact": True})


def assert_same_results(
    program: Program, function: str | None = None, args: Arguments | None = None, **more: Any
) -> None:
    """Assert that `verify` finds nothing."""
    if finding := verify(program, function, args, **more):
        raise AssertionError(str(finding))
