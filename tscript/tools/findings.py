"""The errors and warnings of files, as records that a program can read."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

from tscript.core.diagnostics import ScriptError, ScriptWarning
from tscript.nodes import IRModule, Program, as_module
from tscript.tools.check import build_faults, graph_faults
from tscript.tools.errors import missing_definitions
from tscript.tools.relax import unknown_relax
from tscript.tools.sources import Input, Watch, no_script


class Finding(NamedTuple):
    file: str
    line: int | None
    column: int | None
    severity: str
    message: str
    hint: str | None
    excerpt: str | None
    cell: int | None = None  # in a notebook

    @property
    def place(self) -> str:
        cell = f":cell {self.cell}" if self.cell else ""
        return self.file if self.line is None else f"{self.file}{cell}:{self.line}:{self.column}"

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if key != "cell" or value}


def findings_by_file(source: Input, options: dict[str, Any], watch: Watch) -> Iterator[list[Finding]]:
    """For each file that has a script, in the order of its lines. It is an error if none has."""
    has_script, builder = False, _Builder(options)
    for script in source.each_file(watch):
        faults = _faults(script, builder)
        if faults is not None:
            has_script = True
            distinct = dict.fromkeys(_finding(fault, script.title) for fault in faults)
            yield sorted(distinct, key=lambda finding: (finding.cell or 0, finding.line or 0, finding.column or 0))
    if not has_script:
        yield [_finding(no_script(source.title), source.title)]


class _Builder:
    """Most passes of another compiler change nothing, so a folder of its dumps holds few programs, many times over."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options
        self.faultless: set[str] = set()  # one with faults is built each time, since they point into its file

    def faults(self, program: Program) -> list[ScriptError]:
        module = as_module(program)
        text = IRModule(tuple(module.prim_funcs.values()), module.attrs).script()
        if text in self.faultless:
            return graph_faults(program)
        faults = build_faults(program, self.options)
        if not faults:
            self.faultless.add(text)
        return faults


def _faults(script: Input, builder: _Builder) -> list[ScriptError | ScriptWarning] | None:
    """None for a file that has no script."""
    faults: list[ScriptError | ScriptWarning] = []
    with warnings.catch_warnings(record=True, action="always", category=ScriptWarning) as warned:
        try:
            kernels = script.kernels()
        except ScriptError as error:
            return [*error.errors]
        if not kernels:
            return None
        for kernel in kernels:
            try:
                program = kernel.read()
                faults += [*unknown_relax(program), *builder.faults(program)]
            except ScriptError as error:
                faults += error.errors
    return faults + [each.message for each in warned if isinstance(each.message, ScriptWarning)]


def _finding(fault: ScriptError | ScriptWarning, title: str) -> Finding:
    severity, span, hint = "warning", fault.span, fault.hint
    if isinstance(fault, ScriptError):
        severity = "error"
        if missing := missing_definitions([fault]):
            hint = f"add {missing}"
    if span is None:
        return Finding(title, None, None, severity, fault.message, hint, None)
    cell = span.cell.number if span.cell else None
    return Finding(span.source.filename, span.line, span.column, severity, fault.message, hint, span.excerpt(), cell)
