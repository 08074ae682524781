"""The system's C compiler: finding it, asking about its target, and running it."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tscript.core.diagnostics import BuildError
from tscript.core.options import NATIVE, Options

# With aligned functions, a loop's speed does not depend on what the linker puts before it.
_OPTIMIZING = ("-O2", "-ftree-vectorize", "-falign-functions=64")
# Not -fno-trapping-math, with which gcc 12 makes -0.0 of `(float)(int)-0.5`.
_COMPILING = ("-fno-math-errno", "-fno-strict-aliasing", "-fPIC")
_PREPROCESS_NOTHING = ("-E", "-x", "c", os.devnull)
_SHOWN_LINES = 20
# As GNU's linker, lld and Apple's linker say it. In Mach-O a C name has an underscore before it.
_UNDEFINED = re.compile(
    r"""undefined reference to [`'](\w+)|(?:ld64\S+ error: undefined symbol: _?|undefined symbol: )(\w+)"""
    r"""|"_(\w+)", referenced from"""
)


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]  # with the flags that choose the CPU
    macros: str  # what it predefines, which tells its version and the target's features

    def defines(self, macro: str) -> bool:
        return f"#define {macro} " in self.macros

    @property
    def vector_bits(self) -> int:
        if self.defines("__AVX512F__"):
            return 512
        return 256 if self.defines("__AVX2__") else 128

    @property
    def is_for_macos(self) -> bool:
        return self.defines("__APPLE__")

    @property
    def joins_objects(self) -> bool:
        """Whether its linker has `-r`. For Mach-O only Apple's has, and elsewhere the linker is lld."""
        return not self.is_for_macos or sys.platform == "darwin"

    def archiver(self) -> str:
        """GNU's `ar` writes no index of Mach-O objects."""
        name = "llvm-ar" if self.is_for_macos and sys.platform != "darwin" else "ar"
        return self.ask(f"-print-prog-name={name}")

    @property
    def has_level(self) -> bool:
        """Whether the user's command says how much to optimise."""
        return any(re.fullmatch("-O[0-3g]", word) for word in self.command)

    def flags(self, options: Options) -> list[str]:
        flags = [*(() if self.has_level else _OPTIMIZING), *_COMPILING]
        flags += ["-ffp-contract=off", "-fno-builtin"] if options.exact else ["-ffp-contract=fast"]
        if self.defines("__x86_64__"):
            # Tuned for some CPUs, compilers avoid fused accumulators or split the widest vectors.
            # zig's driver takes -mtune for the target, so clang is told past the driver.
            flags += ["-Xclang", "-tune-cpu", "-Xclang", "generic"] if self.defines("__clang__") else ["-mtune=generic"]
            flags.append(f"-mprefer-vector-width={self.vector_bits}")
        if self.defines("__ELF__"):
            flags.append("-fno-semantic-interposition")
        if not self.defines("__clang__"):
            # gcc 12 drops some of the masked AVX-512 stores that it makes of a loop with a condition.
            flags.append("-fno-tree-loop-if-convert")
            if not self.has_level:
                flags.append("-fpredictive-commoning")  # keeps `A[i - 1]` of a recurrence in a register
        return [*flags, "-pipe"]

    def ask(self, *question: str) -> str:
        return run([*self.command, *question]).strip()

    def errors_in(self, text: str, flags: Sequence[str]) -> str:
        """What it reports about a C file, with no warnings."""
        with tempfile.TemporaryDirectory(prefix="tscript-") as folder:
            (file := Path(folder, "check.c")).write_bytes(os.fsencode(text))
            return _finished([*self.command, *flags, "-w", "-c", str(file), "-o", f"{file}.o"])[1]

    def system_folders(self) -> list[str]:
        """Where it looks for headers, its own among them."""
        search = self.ask("-v", *_PREPROCESS_NOTHING).partition("#include <...>")[2].partition("End of search")[0]
        return [line.strip() for line in search.splitlines()[1:]]


def find_compiler(named: str = "", cpu: str = NATIVE) -> Compiler:
    return _probe(named or os.environ.get("CC", "").strip() or "cc", cpu, os.environ.get("PATH"))


@cache
def _probe(setting: str, cpu: str, search_path: str | None) -> Compiler:
    """`search_path` is only part of the key, since another PATH may lead to another compiler."""
    try:
        words = shlex.split(setting)
    except ValueError as error:
        raise BuildError(f"the compiler {setting!r} is not a command: {error}") from None
    # Arm names levels with -march and cores with -mcpu. A cross compiler has no native CPU.
    choices = [[f"-march={cpu}"], [f"-mcpu={cpu}"]]
    if cpu == NATIVE:
        choices = [[]] if re.search(r"-m(arch|cpu)=", setting) else [choices[0], []]
    reports = []
    for flags in choices:
        status, report = _finished([*words, *flags, "-dM", *_PREPROCESS_NOTHING])
        compiler = Compiler((*words, *flags), "\n".join(sorted(report.splitlines())))
        # For x86, compilers take -mcpu but choose no instructions by it, and clang does not even check the name.
        if status == 0 and not (flags == [f"-mcpu={cpu}"] and compiler.defines("__x86_64__")):
            return compiler
        reports.append(report)
    raise _failure(setting, reports[-1 if cpu == NATIVE else 0])


def run(command: Sequence[str], meanwhile: Callable[[], object] = lambda: None) -> str:
    """What a tool printed. `meanwhile` is called while it runs."""
    status, report = _finished(command, meanwhile)
    if status:
        raise _failure(command[0], report)
    return report


def _finished(command: Sequence[str], meanwhile: Callable[[], object] = lambda: None) -> tuple[int, str]:
    try:
        job = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"LC_ALL": "C"},  # its messages are read
        )
    except OSError as error:
        advice = "install gcc or clang, or name a compiler in CC"
        raise BuildError(f"cannot run the C compiler `{command[0]}` ({error.strerror}): {advice}") from None
    with job:
        meanwhile()
        report = os.fsdecode(job.communicate()[0])
    return job.returncode, report


def _failure(tool: str, report: str) -> BuildError:
    missing = sorted({"".join(groups) for groups in _UNDEFINED.findall(report)})
    if missing:
        advice = "name the library or the C source that does"
        return BuildError(f"the script calls C functions that no library defines: {', '.join(missing)}; {advice}")
    shown = "".join(f"\n  {line}" for line in report.strip().splitlines()[:_SHOWN_LINES])
    return BuildError(f"the C compiler `{tool}` failed:{shown}" if shown else f"the C compiler `{tool}` failed")
