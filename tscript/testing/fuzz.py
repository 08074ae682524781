"""Differential fuzzing: `python -m tscript.testing.fuzz --count 20000`."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import click

from tscript.core.diagnostics import ScriptError
from tscript.interpreter.machine import Translations
from tscript.lowering.pipeline import PASS_NAMES
from tscript.nodes import IRModule, as_module
from tscript.testing.differential import SOURCE, Comparison, Finding, first_trials
from tscript.testing.outcomes import DEFAULT_STEPS, BuildFailed, built
from tscript.testing.reduction import reduce, same_finding
from tscript.testing.runnable import DEFAULT_WORK, sample
from tscript.testing.runnable.samples import Sample

_BATCH = 40  # functions in one C file
_SANITIZERS = "-fsanitize=address,undefined -fno-sanitize-recover=all"


@dataclass
class Coverage:
    compared: int = 0
    discarded: Counter[str] = field(default_factory=Counter)
    outcomes: Counter[str] = field(default_factory=Counter)
    features: Counter[str] = field(default_factory=Counter)
    changed: Counter[str] = field(default_factory=lambda: Counter(dict.fromkeys(PASS_NAMES, 0)))

    def __str__(self) -> str:
        tables = {
            "discarded": self.discarded.most_common(),
            "outcomes": self.outcomes.most_common(),
            "programs with": sorted(self.features.items()),
            "programs changed by": list(self.changed.items()),
        }
        rows = [
            [f"{title}:", *(f"{count:8} {name}" for name, count in table)] for title, table in tables.items() if table
        ]
        return "\n".join(line for row in rows for line in row)


def fuzz(samples: Iterable[Sample], coverage: Coverage, *, each_pass: bool = True) -> Iterator[tuple[Sample, Finding]]:
    """The samples on which the source, a stage of lowering and the build disagree."""
    waiting: dict[object, list[tuple[Sample, Comparison]]] = defaultdict(list)
    for each in samples:
        try:
            comparison = _comparison(each)
        except ScriptError as error:
            coverage.discarded[f"not a valid program: {error.message}"] += 1
            continue
        finding = comparison.through_passes(each=each_pass)
        if finding and not each_pass:
            finding = (comparison := _comparison(each)).through_passes()
        if finding and finding.stage == SOURCE:
            coverage.discarded[f"a {finding.kind} in the source"] += 1
            continue
        coverage.compared += 1
        coverage.features.update(each.features)
        coverage.changed.update(comparison.changed)
        expected = comparison.trials[0].expected.error or "a result"
        coverage.outcomes[f"{expected}, which the build foresees" if comparison.refusal else expected] += 1
        if finding:
            yield each, finding
        elif not comparison.refusal:
            (batch := waiting[key := tuple(each.options.items())]).append((each, comparison))
            if len(batch) == _BATCH:
                yield from _in_c(waiting.pop(key))
    for batch in waiting.values():
        yield from _in_c(batch)


def _comparison(each: Sample) -> Comparison:
    module = as_module(each.program)
    trials = first_trials(Translations(module.prim_funcs), module[each.function], [each.args], 0, 50 * DEFAULT_STEPS)
    tolerance = None if each.options["exact"] else each.tolerance
    return Comparison(module, each.function, trials, each.options, tolerance)


def _in_c(batch: Sequence[tuple[Sample, Comparison]]) -> Iterator[tuple[Sample, Finding]]:
    module = IRModule(tuple(func for _, comparison in batch for func in comparison.lowered.functions))
    try:
        outcomes = built(module, [call for _, comparison in batch for call in comparison.calls])
        findings = [comparison.in_c([outcome]) for (_, comparison), outcome in zip(batch, outcomes, strict=True)]
    except BuildFailed as error:
        if len(batch) > 1:
            halves = [*_in_c(batch[: len(batch) // 2]), *_in_c(batch[len(batch) // 2 :])]
            yield from halves or [(batch[0][0], batch[0][1].crashed(f"only among {len(batch)} others: {error}"))]
            return
        findings = [batch[0][1].crashed(str(error))]
    yield from ((each, finding) for (each, _), finding in zip(batch, findings, strict=True) if finding)


def reduced_text(each: Sample, finding: Finding) -> str:
    """The smallest program with the same finding, or the sample itself if it does not fail twice."""
    fails = same_finding(program := each.program, finding, tolerance=each.tolerance)
    return reduce(program, fails).script() if fails(program) else each.text


def _sanitized_environment() -> dict[str, str]:
    compiler = os.environ.get("CC", "cc")
    runtime = subprocess.check_output([*shlex.split(compiler), "-print-file-name=libasan.so"], text=True).strip()
    # Python's own leaks would drown any of ours, and a script may ask for more memory than there is.
    options = "detect_leaks=0:allocator_may_return_null=1"
    return os.environ | {"CC": f"{compiler} {_SANITIZERS}", "LD_PRELOAD": runtime, "ASAN_OPTIONS": options}


@click.command()
@click.option("--count", default=1000, show_default=True, help="How many programs to run.")
@click.option("--seed", default=0, show_default=True, help="That of the first program. Each has the next.")
@click.option("--work", default=DEFAULT_WORK, show_default=True, help="About how many iterations a nest may have.")
@click.option("--ends-only", is_flag=True, help="Interpret only the source and the last stage, unless they differ.")
@click.option("--sanitize", is_flag=True, help="Build with gcc's address and undefined-behaviour sanitizers.")
@click.option("--save", type=click.Path(file_okay=False, path_type=Path), help="Reduce each failure into this folder.")
@click.option("--most", default=20, show_default=True, help="Stop after so many findings.")
def command(count: int, seed: int, work: int, ends_only: bool, sanitize: bool, save: Path | None, most: int) -> None:
    """Compare generated programs in the interpreter, after each pass, and as C. The exit code is 1 on a finding."""
    if sanitize:
        others = [word for word in sys.orig_argv[1:] if word != "--sanitize"]
        sys.exit(subprocess.call([sys.executable, *others], env=_sanitized_environment()))
    coverage, found, start = Coverage(), 0, time.monotonic()
    samples = (sample(each, work) for each in range(seed, seed + count))
    for failing, finding in fuzz(samples, coverage, each_pass=not ends_only):
        click.echo(f"{finding}\n")
        if save:
            save.mkdir(parents=True, exist_ok=True)
            (save / f"{failing.function}.py").write_text(reduced_text(failing, finding), encoding="utf-8")
        if (found := found + 1) == most:
            break
    click.echo(coverage)
    totals = f"{coverage.compared} compared, {coverage.discarded.total()} discarded, {found} failed"
    click.echo(f"{totals}, in {time.monotonic() - start:.0f} s")
    sys.exit(bool(found))


if __name__ == "__main__":
    command()
