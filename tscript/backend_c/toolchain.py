"""The system's C compiler, and the cache of what it built."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tscript.folders import user_cache
from tscript.options import Options

_COMPILING = ("-std=gnu11", "-O2", "-ftree-vectorize", "-fno-math-errno", "-fno-trapping-math", "-fno-strict-aliasing")
# A string or a tensor may outlive its module, and needs its deleter; and many libraries have the same symbols.
_ELF_LINKING = ("-fno-semantic-interposition", "-Wl,-z,nodelete,-z,defs,-Bsymbolic,--as-needed")
_LINKING = (
    "-shared",
    "-fPIC",
    "-pipe",
    *(("-Wl,-undefined,dynamic_lookup",) if sys.platform == "darwin" else _ELF_LINKING),
)
_LIBRARIES = ("-lm", "-ldl", "-pthread")
_SHOWN_LINES = 20


class BuildError(RuntimeError):
    """The C compiler is missing or failed, or its output cannot be written."""


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]  # with the flags that choose the CPU
    macros: str  # what it predefines, which tells its version and the CPU's features

    @property
    def vector_bits(self) -> int:
        return 512 if "__AVX512F__" in self.macros else 256 if "__AVX2__" in self.macros else 128

    def flags(self, options: Options) -> list[str]:
        rounding = ["-ffp-contract=off", "-fno-builtin"] if options.exact else ["-ffp-contract=fast"]
        # Tuned for some CPUs, compilers avoid fused accumulators or split the widest vectors.
        tuning = ["-mtune=generic", f"-mprefer-vector-width={self.vector_bits}"] if "__x86_64__" in self.macros else []
        return [*_COMPILING, *rounding, *tuning]

    def library(self, source: str, options: Options, meanwhile: Callable[[], object] = lambda: None) -> Path:
        """The cached library of some C. `meanwhile` is called while the compiler runs, if it must."""
        command = [*self.command, *self.flags(options), *_LINKING]
        stem = cache_folder() / digest("\0".join([*command, self.macros, source]).encode())
        library, c_file = stem.with_suffix(".so"), stem.with_suffix(".c")
        if not library.exists():
            write_whole(c_file, source.encode())
            with replacing(library) as partial, _start([*command, str(c_file), "-o", str(partial), *_LIBRARIES]) as job:
                meanwhile()
                report = job.communicate()[0]
                if job.returncode or not partial.exists():
                    raise _failure(command[0], report, c_file)
        return library


def find_compiler() -> Compiler:
    return _probe(os.environ.get("CC", "").strip() or "cc", os.environ.get("PATH"))


@cache
def _probe(setting: str, search_path: str | None) -> Compiler:
    try:
        words = shlex.split(setting)
    except ValueError as error:
        raise BuildError(f"CC is not a command: {error}") from None
    # A cross compiler has no native CPU, and CC may have chosen one.
    for cpu in ([] if "-march=" in setting else ["-march=native"], []):
        with _start([*words, *cpu, "-dM", "-E", "-x", "c", os.devnull]) as job:
            report = job.communicate()[0]
        if job.returncode == 0:
            return Compiler((*words, *cpu), "\n".join(sorted(report.splitlines())))
    raise _failure(setting, report)


def _start(command: list[str]) -> subprocess.Popen[str]:
    try:
        return subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
        )
    except OSError as error:
        advice = "install gcc or clang, or name a compiler in CC"
        raise BuildError(f"cannot run the C compiler `{command[0]}` ({error.strerror}): {advice}") from None


def _failure(compiler: str, report: str, c_file: Path | None = None) -> BuildError:
    if missing := sorted(set(re.findall(r"undefined (?:reference to [`']|symbol: )(\w+)", report))):
        return BuildError(f"the script calls C functions that no library defines: {', '.join(missing)}")
    shown = "".join(f"\n  {line}" for line in report.strip().splitlines()[:_SHOWN_LINES])
    return BuildError(
        f"the C compiler `{compiler}` failed{f' on {c_file}' if c_file else ''}{':' * bool(shown)}{shown}"
    )


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def cache_folder() -> Path:
    folder = Path(os.environ.get("TSCRIPT_CACHE") or user_cache()).absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BuildError(f"cannot make the cache {folder} ({error.strerror}): name another in TSCRIPT_CACHE") from None
    return folder


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` once it is whole."""
    partial = path.with_name(f".{path.name}.{os.urandom(6).hex()}")
    try:
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise BuildError(f"cannot write {path}: {error.strerror}") from None


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)
