"""`tscript roundtrip`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from tscript.cli import FINDINGS, is_unbound, report
from tscript.cli.inputs import DIALECTS, Imported, Inputs, Kernel, Script, each_file, is_folder, no_script, takes_inputs
from tscript.cli.options import takes_build_options, takes_passes
from tscript.cli.progress import erase_bar, progress
from tscript.diagnostics import ScriptError, listed
from tscript.nodes import ForeignFunc, Omitted, PrimFunc
from tscript.nodes.traversal import walk
from tscript.testing.roundtrip import assert_reads_back, assert_stages_read_back

if TYPE_CHECKING:
    from tscript.lowering.pipeline import UserPass

_COUNTED = {PrimFunc: "tensor function", ForeignFunc: "Relax function", Omitted: "metadata placeholder"}
# The lines of the summary, each with the things that it counts.
_SUMMARY = {
    "read back the same": ("definition", "tensor function", "lowered stage"),
    "only carried along, as text": ("Relax function", "metadata placeholder"),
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
    if not paths and not inputs.imports:
        raise click.UsageError("give at least one file or folder")
    tally = _Tally()
    for source in inputs.sources(paths):
        for kernel in _kernels(source, tally):
            try:
                program = kernel.read()
                assert_reads_back(program, dialect or kernel.dialect)
                if lowered or passes:
                    tally.counts["lowered stage"] += assert_stages_read_back(program, passes, **options)
            except click.ClickException:
                raise
            except Exception as error:
                tally.fail("unbound kernel" if is_unbound(error) else "faulty definition", kernel.title, error)
            else:
                tally.counts["definition"] += 1
                tally.counts.update(_COUNTED[type(node)] for node in walk(program) if type(node) in _COUNTED)
    click.secho(tally.summary(), fg="red" if tally.exit_code else "green")
    click.get_current_context().exit(tally.exit_code)


class _Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.exit_code = 0

    def fail(self, what: str, title: str, error: Exception) -> None:
        self.counts[what] += 1
        erase_bar()
        click.secho(f"FAILED {title}", fg="red", bold=True, err=True)
        if isinstance(error, AssertionError) and error.args:
            click.echo(str(error), err=True)
            self.exit_code = max(self.exit_code, FINDINGS)
        else:
            self.exit_code = max(self.exit_code, report(error))
        click.echo(err=True)

    def summary(self) -> str:
        def counted(what: str) -> str:
            return f"{self.counts[what]} {what}{'s' * (self.counts[what] != 1)}"

        lines = [f"checked {counted('file')}"] * bool(self.counts["file"])
        for heading, kinds in _SUMMARY.items():
            if present := [counted(what) for what in kinds if self.counts[what]]:
                lines.append(f"{heading}: {listed(present)}")
        return "\n".join(lines)


def _kernels(source: Script | Imported, tally: _Tally) -> Iterator[Kernel]:
    if isinstance(source, Imported):
        yield from source.kernels()
        return
    before = tally.counts["file"] + tally.counts["faulty input"]
    for script in progress(list(each_file(source))) if is_folder(source) else [source]:
        try:
            kernels = script.kernels()
        except (ScriptError, OSError) as error:
            tally.fail("faulty input", script.title, error)
            continue
        tally.counts["file" if kernels else "other file"] += 1
        yield from kernels
    if tally.counts["file"] + tally.counts["faulty input"] == before:
        tally.fail("faulty input", source.title, no_script(source.title))
