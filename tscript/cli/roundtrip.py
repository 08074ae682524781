"""`tscript roundtrip`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from tscript.cli.inputs import DIALECTS, Inputs, takes_inputs
from tscript.cli.options import takes_build_options, takes_passes
from tscript.cli.progress import progress
from tscript.cli.reporting import FINDINGS, SUCCESS, exit_with, report, say, say_failed
from tscript.core.diagnostics import ScriptError, counted, listed
from tscript.nodes import ForeignFunc, Omitted, PrimFunc, Program, as_module
from tscript.nodes.graphs import OmittedConstant
from tscript.nodes.traversal import walk
from tscript.testing.roundtrip import assert_reads_back, assert_stages_read_back
from tscript.tools.errors import missing_definitions
from tscript.tools.sources import Imported, Input, Kernel, no_script

if TYPE_CHECKING:
    from tscript.lowering.pipeline import UserPass

# The lines of the summary, each with the things that it counts.
_SUMMARY = {
    "read back the same": ("definition", "tensor function", "Relax function", "lowered stage"),
    "only carried along, as text": ("unknown Relax function", "Relax declaration", "metadata placeholder"),
    "skipped, having no script": ("other file",),
    "not checked, for lack of -D": ("unbound kernel",),
    "failed": ("faulty definition", "faulty input"),
}


@click.command("roundtrip")
@click.argument("paths", nargs=-1)
@click.option("--lowered", is_flag=True, help="Also check the IR after every pass. --pass implies it.")
@click.option("--dialect", type=DIALECTS, help="The spelling to print. By default each file's own.")
@takes_passes
@takes_build_options
@takes_inputs
def command(
    paths: Sequence[str],
    lowered: bool,
    dialect: str | None,
    passes: Sequence[UserPass],
    options: dict[str, Any],
    inputs: Inputs,
) -> None:
    """Check that scripts print as text that reads back the same.

    Each definition is checked on its own. A failure names the pass and shows the first difference.

    \b
    tscript roundtrip dumps/
    tscript roundtrip kernels/ --lowered -D M=512 -D dtype=float16
    """
    tally = _Tally()
    for source in inputs.several(paths):
        for kernel in _kernels(source, tally):
            try:
                program = kernel.read()
                assert_reads_back(program, dialect or kernel.dialect)
                if lowered or passes:
                    tally.counts["lowered stage"] += assert_stages_read_back(program, passes, **options)
            except click.ClickException:
                raise
            except Exception as error:
                is_unbound = isinstance(error, ScriptError) and missing_definitions(error.errors)
                tally.fail("unbound kernel" if is_unbound else "faulty definition", kernel.title, error)
            else:
                tally.counts["definition"] += 1
                tally.counts.update(_parts(program))
    click.secho("\n".join(tally.summary()), fg="red" if tally.exit_code else "green")
    exit_with(tally.exit_code)


def _parts(program: Program) -> Iterator[str]:
    for function in as_module(program).functions:
        if isinstance(function, ForeignFunc):
            yield "unknown Relax function" if function.reason else "Relax declaration"
        else:
            yield "tensor function" if isinstance(function, PrimFunc) else "Relax function"
    yield from ("metadata placeholder" for node in walk(program) if isinstance(node, Omitted | OmittedConstant))


class _Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.exit_code = SUCCESS

    def fail(self, what: str, title: str, error: Exception) -> None:
        self.counts[what] += 1
        say_failed(title)
        if isinstance(error, AssertionError) and error.args:  # a bare one is a fault of tscript's own
            say(str(error))
            code = FINDINGS
        else:
            code = report(error)
        self.exit_code = max(self.exit_code, code)
        say("")

    def summary(self) -> Iterator[str]:
        if self.counts["file"]:
            yield f"checked {counted(self.counts['file'], 'file')}"
        for heading, kinds in _SUMMARY.items():
            if present := [counted(self.counts[what], what) for what in kinds if self.counts[what]]:
                yield f"{heading}: {listed(present)}"


def _kernels(source: Input, tally: _Tally) -> Iterator[Kernel]:
    if isinstance(source, Imported):
        yield from source.kernels()
        return
    has_script = False
    for script in source.each_file(progress):
        try:
            kernels = script.kernels()
        except (ScriptError, OSError) as error:
            has_script = True
            tally.fail("faulty input", script.title, error)
        else:
            has_script |= bool(kernels)
            tally.counts["file" if kernels else "other file"] += 1
            yield from kernels
    if not has_script:
        tally.fail("faulty input", source.title, no_script(source.title))
