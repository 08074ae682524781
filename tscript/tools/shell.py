"""A user's shell command as the test that a reduction keeps failing."""

from __future__ import annotations

import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tscript.nodes import Program
from tscript.testing.reduction import Test
from tscript.tools.errors import Misuse

_CANNOT_RUN = (126, 127)  # the shell's own exit codes


@dataclass(frozen=True)
class ShellCommand:
    line: str  # gets a file in place of {}, or else as its last word
    matching: str  # what a run must print to count as a failure
    timeout: float
    dialect: str

    def same_failure(self, program: Program) -> Test:
        original = self._exit_code(program)
        if original in _CANNOT_RUN:
            raise Misuse(f"the shell cannot run {self.line!r}")
        return lambda candidate: original != 0 and self._exit_code(candidate) == original

    def _exit_code(self, program: Program) -> int:
        """0 for a run that does not count as a failure."""
        template = self.line if "{}" in self.line else self.line + " {}"
        with tempfile.TemporaryDirectory(prefix="tscript-") as folder, tempfile.TemporaryFile() as printed:
            file = Path(folder, "reduced.py")
            file.write_text(program.script(self.dialect), encoding="utf-8")
            line = template.replace("{}", shlex.quote(str(file)))
            try:
                code = subprocess.call(
                    line, shell=True, stdin=subprocess.DEVNULL, stdout=printed, stderr=printed, timeout=self.timeout
                )
            except subprocess.TimeoutExpired:
                return 0
            printed.seek(0)
            return code if self.matching.encode() in printed.read() else 0
