"""Takes the parts of a module through lowering and the compiler for one CPU, each through the cache."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

from tscript.analysis.effects import Effects
from tscript.analysis.signatures import signature_of
from tscript.backend_c.emitter import Fragment, c_file, emit
from tscript.backend_c.externs.checks import check_externs, without_const_arguments
from tscript.backend_c.linking import Linker
from tscript.backend_c.symbols import Symbols
from tscript.building.jobs import results_of
from tscript.building.partition import Part, Partition
from tscript.core.cache import Cache, digest
from tscript.core.diagnostics import ScriptWarning, show
from tscript.core.options import Options
from tscript.lowering.pipeline import lowered_with_warnings
from tscript.machine import machine_for
from tscript.nodes import IRModule
from tscript.nodes.traversal import walk

Progress = Callable[[int, int], object]  # is told how many parts are built, and of how many
_NAMES_A_LINE = re.compile(r", line \d")


class Compiled(NamedTuple):
    fragment: Fragment
    object_file: Path
    warnings: Sequence[ScriptWarning] = ()  # a worker hands them to the process that builds


class Compilation:
    """A module of tensor functions, and the options of one CPU."""

    def __init__(self, module: IRModule, options: Options, symbols: Symbols) -> None:
        self.module, self.options, self.symbols = module, options, symbols
        self.prototypes = check_externs(functions := module.prim_funcs, options)
        effects = Effects(without_const_arguments(functions, self.prototypes))
        described = [
            name for name, f in functions.items() if (f.symbol and not f.is_packed) or name in symbols.exported
        ]
        self.signatures = {name: signature_of(functions[name], effects) for name in described}

    @cached_property
    def has_parts(self) -> bool:
        return bool(self._partition.kernels)

    @cached_property
    def _partition(self) -> Partition:
        return Partition(self.module)

    def whole(self, *, uses_cache: bool = True) -> Fragment:
        part = Part(self.module, ())
        if uses_cache and (known := self._cached(part)):
            return known
        fragment, warnings = self._generated(part) if uses_cache else self._lowered(part)
        show(warnings)
        return fragment

    def objects(
        self, progress: Progress | None = None, meanwhile: Callable[[str], object] = lambda _: None
    ) -> list[Compiled]:
        """One for each part, built on all cores. A lone part leaves a core to `meanwhile`, which gets its C."""
        if not self.has_parts:
            whole = self.whole()
            linker = Linker(self.options, partial(meanwhile, whole.text), trims=False)
            return [Compiled(whole, linker.compiled(c_file(whole, self.symbols, self.options)))]
        partition = self._partition
        twins = partition.twins()
        total = len(partition.kernels) + 1
        built: dict[str | None, Compiled] = {}

        def build(parts: dict[str | None, Part]) -> None:
            known = {name: self._cached(part) for name, part in parts.items()}
            built.update({name: self._compiled(parts[name], found) for name, found in known.items() if found})
            missing = [name for name, found in known.items() if not found]
            jobs = [partial(self._compiled, parts[name], None) for name in missing]
            for name, result in zip(missing, results_of(jobs), strict=True):
                built[name] = result
                show(result.warnings)
                if progress:
                    progress(len(built), total)

        def parts_of(names: Sequence[str]) -> dict[str | None, Part]:
            return {name: partition.part(name) for name in names}

        first = parts_of([name for name in partition.kernels if name not in twins])
        build(first if twins else {None: partition.rest({})} | first)
        if twins:
            # A message must name the function that failed, so only a kernel that cannot fail stands for its twins.
            forwarded = {name: like for name, like in twins.items() if not built[like].fragment.may_fail}
            total -= len(forwarded)
            build(parts_of([name for name in twins if name not in forwarded]) | {None: partition.rest(forwarded)})
        return [built[name] for name in sorted(built, key=repr)]

    def _compiled(self, part: Part, known: Fragment | None) -> Compiled:
        fragment, warnings = (known, []) if known else self._generated(part)
        source = c_file(fragment, self.symbols, self.options)
        return Compiled(fragment, Linker(self.options, trims=False).compiled(source), warnings)

    def _lowered(self, part: Part) -> tuple[Fragment, list[ScriptWarning]]:
        lowered, warnings = lowered_with_warnings(part.module, self.options)
        return emit(lowered, self._symbols(part), self.signatures, self.options, self.prototypes), warnings

    def _symbols(self, part: Part) -> Symbols:
        return self.symbols.seen_from(part.module, part.own, part.stubs) if part.own else self.symbols

    def _cached(self, part: Part) -> Fragment | None:
        store = Cache.open()
        found = next(filter(None, map(store.find, self._keys(part))), None)
        return Fragment.from_json(found.read_bytes()) if found else None

    def _generated(self, part: Part) -> tuple[Fragment, list[ScriptWarning]]:
        """A part that warns is not cached, so that each build of it warns."""
        (fragment, warnings), store = self._lowered(part), Cache.open(trims=False)
        if not warnings:
            anywhere, at_these_lines = self._keys(part)
            key = at_these_lines if _NAMES_A_LINE.search(fragment.text) else anywhere
            store.remember(key, store.store(json.dumps(fragment).encode(), ".part"))
        return fragment, warnings

    def _keys(self, part: Part) -> tuple[str, str]:
        """One for C that holds wherever the functions stand in their file, and one for C that names their lines."""
        signatures = [self.signatures.get(name) for name in part.module.names]
        settings = self.options, machine_for(self.options), self._symbols(part), signatures, self.prototypes
        key = digest(ascii((_own_version(), settings, part.module.script())).encode())
        lines = [node.span.line for node in walk(part.module) if node.span]
        return key, digest(f"{key}{lines}".encode())


@cache
def _own_version() -> str:
    """Changes with any file of tscript, so that no C of another version is taken from the cache."""
    root = Path(__file__).parent.parent
    files = sorted(file for pattern in ("*.py", "*.h") for file in root.rglob(pattern))
    return digest(b"\0".join(file.read_bytes() for file in files))
