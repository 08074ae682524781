"""Differential fuzzing: `python -m tscript.testing.fuzz --count 20000 --jobs 2`."""

from __future__ import annotations

import gc
import os
import re
import shlex
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, fields
from functools import partial
from importlib import import_module
from pathlib import Path

import click

from tscript.autoschedule.planning import PLANNERS, tidy
from tscript.core.diagnostics import ScriptError
from tscript.interpreter.faults import OutOfSteps, UndefinedBehaviour
from tscript.interpreter.machine import Translations
from tscript.lowering.pipeline import PASS_NAMES
from tscript.nodes import IRModule, as_module
from tscript.nodes.build import ZERO_DIVISOR
from tscript.testing.arguments import Arguments, have_overlap, overlaps_itself, share_memory
from tscript.testing.differential import SOURCE, Comparison, Finding
from tscript.testing.outcomes import BuildFailed, Outcome, Trial, built, difference, interpreted
from tscript.testing.reduction import reduce, same_finding
from tscript.testing.reference import numpy_answer, plain_answer
from tscript.testing.runnable import DEFAULT_WORK, sample
from tscript.testing.runnable.samples import Sample

_BATCH = 50  # programs in one task of a job, and at most in one C file
_STEPS_PER_ITERATION = 1000
_OPTIMIZED_EVERY = 4  # batches; the rest are compiled with -O0, in a third of the time
_PARTICULARS = re.compile(r"`[^`]*`|\b\d[\d,.]*")  # the names and numbers in a note
_SANITIZERS = "-fsanitize=address,undefined -fno-sanitize-recover=all"


@dataclass
class Coverage:
    programs: Counter[str] = field(default_factory=Counter)
    inputs: Counter[str] = field(default_factory=Counter)
    modes: Counter[str] = field(default_factory=Counter)
    features: Counter[str] = field(default_factory=Counter)
    changed: Counter[str] = field(default_factory=lambda: Counter(dict.fromkeys(PASS_NAMES, 0)))
    planners: Counter[str] = field(
        default_factory=lambda: Counter({each.__name__: 0 for each in PLANNERS if each is not tidy})
    )
    primitives: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)

    @property
    def compared(self) -> int:
        return self.programs["compared"]

    def add(self, other: Coverage) -> None:
        for table in fields(self):
            getattr(self, table.name).update(getattr(other, table.name))

    def __str__(self) -> str:
        tables = {
            "programs with": sorted(self.features.items()),
            "programs changed by": list(self.changed.items()),
            "programs planned by": list(self.planners.items()),
            "programs with the step": sorted(self.primitives.items()),
            "programs with the note": sorted(self.notes.items()),
            "modes": sorted(self.modes.items()),
            "inputs": sorted(self.inputs.items()),
            "programs": self.programs.most_common(),
        }
        rows = [
            [f"{title}:", *(f"{count:8} {name}" for name, count in table)] for title, table in tables.items() if table
        ]
        return "\n".join(line for row in rows for line in row)


def fuzz(
    samples: Iterable[Sample],
    coverage: Coverage,
    *,
    each_pass: bool = False,
    work: int = DEFAULT_WORK,
) -> Iterator[tuple[Sample, Finding]]:
    """The samples on which NumPy, the source, a stage of lowering and the build disagree."""
    waiting: dict[bool, list[tuple[Sample, Comparison]]] = defaultdict(list)
    for each in samples:
        result = _interpreted(each, coverage, each_pass, _STEPS_PER_ITERATION * max(work, DEFAULT_WORK))
        if isinstance(result, str):
            coverage.programs[f"discarded: {result}"] += 1
            continue
        coverage.programs["compared"] += 1
        coverage.features.update(each.features)
        coverage.modes.update(f"{name}={value}" for name, value in (*each.options.items(), ("cpu", each.cpu)))
        if isinstance(result, Finding):
            yield each, result
        elif not result.refusal:
            # Of the options, only `exact` matters once a function is lowered.
            (batch := waiting[exact := each.options["exact"]]).append((each, result))
            if len(batch) == _BATCH:
                yield from _in_c(waiting.pop(exact))
    for batch in waiting.values():
        yield from _in_c(batch)


def _interpreted(each: Sample, coverage: Coverage, each_pass: bool, steps: int) -> Comparison | Finding | str:
    """What is left to build, or a finding, or the reason to discard the sample."""
    try:
        module = as_module(each.program)
        trials = _trials(each, module, coverage, steps)
    except ScriptError as error:
        if error.message == ZERO_DIVISOR:
            return "a divisor folds to zero"
        return Finding(each.function, SOURCE, "refusal", str(error))
    if isinstance(trials, Finding):
        return trials
    if not trials:
        return "no input has one right answer"
    compare = partial(Comparison, module, each.function, trials, each.options | {"cpu": each.cpu}, each.allowed_error)
    comparison = compare()
    finding = comparison.through_passes(each=each_pass)
    coverage.changed.update(comparison.changed)
    coverage.notes.update({_PARTICULARS.sub("_", note.text) for note in comparison.notes if not note.planner})
    coverage.planners.update({note.planner for note in comparison.notes if note.planner})
    coverage.primitives.update({note.primitive for note in comparison.notes if note.planner})
    if finding and not each_pass:
        finding = compare().through_passes() or finding
    if finding and finding.stage == SOURCE and not share_memory(finding.args or ()):
        return f"a {finding.kind} in the source"
    return finding or comparison


def _trials(each: Sample, module: IRModule, coverage: Coverage, steps: int) -> list[Trial] | Finding:
    """The inputs that have one right answer, or else where the interpreter's answer is not NumPy's."""
    code, func, trials = Translations(module.prim_funcs), module[each.function], []
    for args in (each.args, *each.more_args):
        try:
            outcome = interpreted(code, func, args, steps)
        except (UndefinedBehaviour, OutOfSteps) as error:
            coverage.inputs[f"dropped: {'too slow' if isinstance(error, OutOfSteps) else 'undefined'}"] += 1
            continue
        ask = plain_answer if each.is_plain_python else numpy_answer
        answer = ask(each.text, each.function, args) if each.is_python or each.is_plain_python else None
        if answer and answer.outcome:
            coverage.inputs["compared with NumPy too"] += 1
            if report := _against_numpy(answer.outcome, outcome, [param.name for param in func.params]):
                return Finding(each.function, SOURCE, "wrong result", f"against NumPy, {report}", args)
        if answer and not (answer.is_exact or each.options["exact"]):
            coverage.inputs["dropped: the order of a sum would matter"] += 1
        elif not each.options["checked"] and outcome.error in ("IndexError", "ValueError"):
            coverage.inputs["dropped: out of range, and unchecked"] += 1
        else:
            coverage.inputs.update([f"giving {outcome.error or 'a result'}", *_traits(args)])
            trials.append(Trial(args, outcome))
    return trials


def _against_numpy(want: Outcome, got: Outcome, names: Sequence[str]) -> str | None:
    """Python evaluates a store's value before its indices, so it may meet another error first."""
    return None if want.error and got.error else difference(want, got, names, 0.0)


def _traits(args: Arguments) -> Iterator[str]:
    if have_overlap(args):
        yield "with arrays that overlap"
    if any(map(overlaps_itself, args)):
        yield "with an array that overlaps itself"
    if any(getattr(arg, "size", 1) == 0 for arg in args):
        yield "with an empty array"


def _in_c(batch: Sequence[tuple[Sample, Comparison]]) -> Iterator[tuple[Sample, Finding]]:
    module = IRModule(tuple(func for _, comparison in batch for func in comparison.lowered.functions))
    try:
        outcomes = iter(built(module, [call for _, comparison in batch for call in comparison.calls]))
        findings = [comparison.in_c([next(outcomes) for _ in comparison.calls]) for _, comparison in batch]
    except BuildFailed as error:
        if len(batch) > 1:
            halves = [*_in_c(batch[: len(batch) // 2]), *_in_c(batch[len(batch) // 2 :])]
            yield from halves or [(batch[0][0], batch[0][1].crashed(f"only among {len(batch)} others: {error}"))]
            return
        findings = [batch[0][1].crashed(str(error))]
    yield from ((each, finding) for (each, _), finding in zip(batch, findings, strict=True) if finding)


def reduced_text(each: Sample, finding: Finding) -> str:
    """The smallest program with the same finding, or the sample itself if it does not fail twice."""
    if finding.stage == SOURCE:
        return each.text
    fails = same_finding(program := each.program, finding, tolerance=each.tolerance)
    return reduce(program, fails).script() if fails(program) else each.text


def _task(seeds: range, compiler: str, work: int, each_pass: bool, save: Path | None) -> tuple[list[str], Coverage]:
    coverage, reports = Coverage(), []
    os.environ["CC"] = compiler if seeds.start // _BATCH % _OPTIMIZED_EVERY == 0 else f"{compiler} -O0"
    for failing, finding in fuzz((sample(seed, work) for seed in seeds), coverage, each_pass=each_pass, work=work):
        reports.append(str(finding))
        if save:
            save.mkdir(parents=True, exist_ok=True)
            (save / f"{failing.function}.py").write_text(reduced_text(failing, finding), encoding="utf-8")
    return reports, coverage


def _prepare_job() -> None:
    import_module("tvm_ffi")  # once, and not in the process of each build
    gc.freeze()
    gc.set_threshold(100_000)  # lowering makes many objects and few cycles


def _compiler() -> str:
    return os.environ.get("CC") or "cc"


def _sanitized_environment() -> dict[str, str]:
    compiler = _compiler()
    sanitizer = subprocess.check_output([*shlex.split(compiler), "-print-file-name=libasan.so"], text=True).strip()
    runtime = f"{sanitizer} libstdc++.so.6"  # isl throws C++ exceptions, which the sanitizer must find at its start
    # Python's own leaks would drown any of ours, and a script may ask for more memory than there is.
    options = "detect_leaks=0:allocator_may_return_null=1"
    return os.environ | {"CC": f"{compiler} {_SANITIZERS}", "LD_PRELOAD": runtime, "ASAN_OPTIONS": options}


@click.command()
@click.option("--count", default=1000, type=click.IntRange(1), show_default=True, help="How many programs to run.")
@click.option("--seed", default=0, type=click.IntRange(0), help="That of the first program. Each has the next.")
@click.option("--jobs", default=1, type=click.IntRange(1), show_default=True, help="How many processes share them.")
@click.option("--work", default=DEFAULT_WORK, show_default=True, help="About how many iterations a nest may have.")
@click.option(
    "--each-pass/--ends-only", help="Interpret every stage, or by default the source and the last unless they differ."
)
@click.option("--sanitize", is_flag=True, help="Build with gcc's address and undefined-behaviour sanitizers.")
@click.option("--save", type=click.Path(file_okay=False, path_type=Path), help="Reduce each failure into this folder.")
@click.option("--most", default=20, show_default=True, help="Start no more programs after so many findings.")
def command(
    count: int, seed: int, jobs: int, work: int, each_pass: bool, sanitize: bool, save: Path | None, most: int
) -> None:
    """Compare generated programs in NumPy, in the interpreter, lowered and as C. The exit code is 1 on a finding."""
    if sanitize:
        others = [word for word in sys.orig_argv[1:] if word != "--sanitize"]
        sys.exit(subprocess.call([sys.executable, *others], env=_sanitized_environment()))
    coverage, found, start = Coverage(), 0, time.monotonic()
    # A batch is the same in every run, so that a seed decides how its program is compiled too.
    cuts = [seed, *range(seed - seed % _BATCH + _BATCH, seed + count, _BATCH), seed + count]
    task = partial(_task, compiler=_compiler(), work=work, each_pass=each_pass, save=save)
    with ProcessPoolExecutor(jobs, initializer=_prepare_job) as pool:
        for reports, part in pool.map(task, map(range, cuts, cuts[1:])):
            coverage.add(part)
            click.echo("".join(f"{report}\n\n" for report in reports), nl=False)
            if (found := found + len(reports)) >= most:
                pool.shutdown(cancel_futures=True)
                break
    click.echo(coverage)
    totals = f"{coverage.compared} compared, {coverage.programs.total() - coverage.compared} discarded, {found} failed"
    click.echo(f"{totals}, in {time.monotonic() - start:.0f} s")
    sys.exit(bool(found))


if __name__ == "__main__":
    command()
