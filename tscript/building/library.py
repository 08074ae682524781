"""Takes the parts of a module through lowering and the compiler, each through the cache, and links them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache, cached_property, partial
from pathlib import Path

from tscript.analysis.effects import Effects
from tscript.analysis.signatures import signature_of
from tscript.backend_c.emitter import Fragment, c_file, emit, main_file, support_file
from tscript.backend_c.externs.checks import check_externs, without_const_arguments
from tscript.backend_c.linking import Linker
from tscript.backend_c.public_header import header_text
from tscript.backend_c.symbols import Symbols
from tscript.backend_c.weights import WeightFile
from tscript.building.jobs import results_of
from tscript.building.partition import Part, Partition
from tscript.core.cache import Cache, digest
from tscript.core.options import Options
from tscript.lowering.pipeline import run_pipeline
from tscript.machine import machine_for
from tscript.nodes import IRModule
from tscript.nodes.traversal import walk
from tscript.runtime.manifest import Manifest, WeightRecord

Progress = Callable[[int, int], object]  # is told how many parts are built, and of how many
Link = Callable[[Linker, str, Sequence[Path]], Path]
_NAMES_A_LINE = re.compile(r", line \d")


class Library:
    """A module of tensor functions on its way to a file. `source` is the script that the library carries."""

    def __init__(self, module: IRModule, source: str, options: Options, prefix: str) -> None:
        self.module, self.source, self.options = module, source, options
        self.prototypes = check_externs(functions := module.prim_funcs, options)
        self.weights = WeightFile(module)
        self.symbols = Symbols.of(functions, prefix, self.weights.offsets)
        effects = Effects(without_const_arguments(functions, self.prototypes))
        described = [
            name for name, f in functions.items() if (f.symbol and not f.is_packed) or name in self.symbols.exported
        ]
        self.signatures = {name: signature_of(functions[name], effects) for name in described}
        self._fragments: list[Fragment] = []

    @cached_property
    def manifest(self) -> Manifest:
        public = [func for func in self.module.prim_funcs.values() if func.symbol]
        signatures = dict.fromkeys(func.entry_name for func in public)
        signatures |= {func.entry_name: self.signatures[func.name] for func in public if not func.is_packed}
        weights = [WeightRecord(name, data.dtype.name, data.shape) for name, data in self.weights.arrays.items()]
        return Manifest(signatures, self.source, asdict(self.options), weights=tuple(weights))

    @property
    def header(self) -> str:
        """It is known once there is a C file or a linked one."""
        declarations = {name: text for fragment in self._fragments for name, text in fragment.declarations.items()}
        return header_text(self.symbols.prefix, [declarations[name] for name in sorted(declarations)])

    def c_file(self) -> str:
        """The whole library as one file of C. Nothing is cached, and no compiler is needed."""
        return self._standing_alone(self._lowered(self._whole))

    def linked(self, link: Link, progress: Progress | None, meanwhile: Callable[[], object] = lambda: None) -> Path:
        """A file in the cache, which `link` makes of C and objects."""
        linker, partition = Linker(self.options, meanwhile, self.weights), Partition(self.module)
        if not partition.kernels:
            return link(linker, self._standing_alone(self._cached(self._whole) or self._generated(self._whole)), ())
        twins = partition.twins()
        total = len(partition.kernels) + 1
        built: dict[str | None, tuple[Fragment, Path]] = {}

        def build(parts: dict[str | None, Part]) -> None:
            known = {name: self._cached(part) for name, part in parts.items()}
            built.update({name: self._compiled(parts[name], found) for name, found in known.items() if found})
            missing = [name for name, found in known.items() if not found]
            jobs = [partial(self._compiled, parts[name], None) for name in missing]
            for name, result in zip(missing, results_of(jobs), strict=True):
                built[name] = result
                if progress:
                    progress(len(built), total)

        def parts_of(names: Sequence[str]) -> dict[str | None, Part]:
            return {name: partition.part(name) for name in names}

        first = parts_of([name for name in partition.kernels if name not in twins])
        build(first if twins else {None: partition.rest({})} | first)
        if twins:
            # A message must name the function that failed, so only a kernel that cannot fail stands for its twins.
            forwarded = {name: like for name, like in twins.items() if not built[like][0].may_fail}
            total -= len(forwarded)
            build(parts_of([name for name in twins if name not in forwarded]) | {None: partition.rest(forwarded)})
        self._fragments, objects = map(list, zip(*(built[name] for name in sorted(built, key=repr)), strict=True))
        main = main_file(self.symbols, self.options, self.manifest.to_json(), self.weights)
        support = linker.compiled(
            support_file([*(each.text for each in self._fragments), main], self.symbols, self.options)
        )
        return link(linker, main, [*objects, support])

    @property
    def _whole(self) -> Part:
        return Part(self.module, ())

    def _standing_alone(self, fragment: Fragment) -> str:
        self._fragments = [fragment]
        return main_file(self.symbols, self.options, self.manifest.to_json(), self.weights, fragment)

    def _compiled(self, part: Part, fragment: Fragment | None) -> tuple[Fragment, Path]:
        fragment = fragment or self._generated(part)
        return fragment, Linker(self.options, trims=False).compiled(c_file(fragment, self.symbols, self.options))

    def _lowered(self, part: Part) -> Fragment:
        lowered = run_pipeline(part.module, self.options)
        return emit(lowered, self._symbols(part), self.signatures, self.options, self.prototypes)

    def _symbols(self, part: Part) -> Symbols:
        return self.symbols.seen_from(part.module, part.own, part.stubs) if part.own else self.symbols

    def _cached(self, part: Part) -> Fragment | None:
        store = Cache.open()
        found = next(filter(None, map(store.find, self._keys(part))), None)
        return Fragment(*json.loads(found.read_bytes())) if found else None

    def _generated(self, part: Part) -> Fragment:
        fragment, store = self._lowered(part), Cache.open(trims=False)
        anywhere, at_these_lines = self._keys(part)
        key = at_these_lines if _NAMES_A_LINE.search(fragment.text) else anywhere
        store.remember(key, store.store(json.dumps(fragment).encode(), ".part"))
        return fragment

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
