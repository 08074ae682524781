"""A library for several CPUs: each has its own hidden copy of the entries, and the exported ones call the best."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tscript.backend_c.exports import Entry
from tscript.backend_c.support import support_text
from tscript.backend_c.symbols import Symbols
from tscript.core.diagnostics import BuildError, listed
from tscript.core.options import Options
from tscript.machine.toolchain import Compiler, find_compiler

_PROBE = "TS_ANY_CPU TS_HIDDEN const char *{name}(void) {{ return ts_cpu_fault(); }}"
# Until the constructor has run, as in a call from another constructor, the least CPU is used.
_CHOICE = """\
static int ts_chosen_cpu = {least};

static TS_ANY_CPU __attribute__((constructor)) void ts_choose_cpu(void) {{
    ts_chosen_cpu = {tests}{least};
}}"""
_DISPATCHER = """\
TS_ANY_CPU {linkage}int {symbol}({params}) {{
    static __typeof__({symbol}) *const ts_copies[] = {{{copies}}};
    return ts_copies[ts_chosen_cpu]({args});
}}"""


def ranked_cpus(options: Options) -> list[str]:
    """The best first. Of CPUs that the library's check cannot tell apart, the first that was named stays.

    The last must run wherever another does, since the support code and the user's sources are compiled for it alone.
    """
    if len(options.cpus) == 1:
        return list(options.cpus)
    compilers = {cpu: find_compiler(options.compiler, cpu) for cpu in options.cpus}
    if not all(map(_is_checked, compilers.values())):
        raise BuildError("a library can choose among CPUs only on x86-64, and on 64-bit Arm under Linux: name one CPU")
    needs = {cpu: _needs(compiler) for cpu, compiler in compilers.items()}
    distinct = {needs[cpu]: cpu for cpu in reversed(needs)}.values()
    ranked = sorted(
        (cpu for cpu in needs if cpu in distinct), key=lambda cpu: (-compilers[cpu].vector_bits, -len(needs[cpu]))
    )
    if not all(needs[ranked[-1]] <= each for each in needs.values()):
        level = "x86-64-v2" if compilers[ranked[0]].defines("__x86_64__") else "armv8-a"
        advice = f"add a level that they all have, such as {level}"
        raise BuildError(f"none of the CPUs {listed(needs)} has only what the others have: {advice}")
    return ranked


def _is_checked(compiler: Compiler) -> bool:
    return compiler.defines("__x86_64__") or (compiler.defines("__aarch64__") and compiler.defines("__linux__"))


def _needs(compiler: Compiler) -> frozenset[str]:
    """The macros of the features that `support/cpu.h` checks for this target."""
    return frozenset(filter(compiler.defines, re.findall(r"TS_NEEDS\((__\w+)", support_text("cpu"))))


def probe(symbols: Symbols) -> str:
    """A function that names what this machine lacks of the CPU that it is compiled for."""
    return _PROBE.format(name=symbols.probe)


def dispatchers(entries: Sequence[Entry], symbols: Symbols, cpus: Sequence[str]) -> Iterator[str]:
    """The C that picks among the ranked `cpus`, and the exported entries. The least CPU's copies report a mismatch."""
    each_cpu = [replace(symbols, cpu=cpu) for cpu in cpus]
    probes = [each.probe for each in each_cpu[:-1]]
    yield "\n".join(f"TS_HIDDEN const char *{name}(void);" for name in probes)
    yield _CHOICE.format(least=len(probes), tests="".join(f"!{name}() ? {at} : " for at, name in enumerate(probes)))
    for entry in entries:
        copies = [each.entry(entry.symbol) for each in each_cpu]
        yield "\n".join(f"TS_HIDDEN int {name}({entry.params});" for name in copies)
        yield _DISPATCHER.format(**entry._asdict(), copies=", ".join(copies))
