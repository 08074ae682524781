"""Puts a library together: the code for each of its CPUs, and its support code, manifest and weights."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path

from tscript.backend_c.dispatch import dispatchers, probe
from tscript.backend_c.emitter import Fragment, main_file, standalone_file, support_file
from tscript.backend_c.linking import Linker
from tscript.backend_c.public_header import header_text
from tscript.backend_c.symbols import Symbols
from tscript.backend_c.weights import WeightFile
from tscript.building.compilation import Compilation, Compiled, Progress
from tscript.building.jobs import results_of
from tscript.core.diagnostics import BuildError
from tscript.core.options import Options
from tscript.nodes import IRModule
from tscript.runtime.manifest import Manifest, WeightRecord

Link = Callable[[Linker, str, Sequence[Path]], Path]


class Library:
    """Tensor functions on their way to a file."""

    def __init__(self, targets: Sequence[tuple[IRModule, Options]], source: str, prefix: str) -> None:
        """`targets` has the module and the options of each CPU, the best first. The library carries `source`."""
        self.source, self.weights = source, WeightFile([module for module, _ in targets])
        self.cpus = [options.cpu for _, options in targets]
        self._compilations = []
        for module, options in targets:
            symbols = Symbols.of(module.prim_funcs, prefix, self.weights.offsets)
            own = replace(symbols, cpu=options.cpu) if len(targets) > 1 else symbols
            self._compilations.append(Compilation(module, options, own))
        # What all CPUs share is compiled for the least of them.
        self._least, self.options, self.symbols = self._compilations[-1], options, symbols
        self._fragments: list[Fragment] = []

    @cached_property
    def manifest(self) -> Manifest:
        public = [func for func in self._least.module.prim_funcs.values() if func.symbol]
        signatures = dict.fromkeys(func.entry_name for func in public)
        signatures |= {func.entry_name: self._least.signatures[func.name] for func in public if not func.is_packed}
        weights = [WeightRecord(name, data.dtype.name, data.shape) for name, data in self.weights.arrays.items()]
        options = replace(self._compilations[0].options, cpu=",".join(self.cpus))
        return Manifest(signatures, self.source, asdict(options), weights=tuple(weights))

    @property
    def header(self) -> str:
        """It is known once there is a C file or a linked one."""
        declarations = {name: text for fragment in self._fragments for name, text in fragment.declarations.items()}
        return header_text(self.symbols.prefix, [declarations[name] for name in sorted(declarations)])

    def c_file(self) -> str:
        """The whole library as one file of C. Nothing is cached, and no compiler is needed."""
        if len(self.cpus) > 1:
            raise BuildError("a file of C is for one CPU: name one, or build a library, an archive or an object file")
        return self._standing_alone(self._least.whole(uses_cache=False))

    def linked(
        self,
        link: Link,
        progress: Progress | None,
        meanwhile: Callable[[], object] = lambda: None,
        *,
        is_whole: bool = False,
    ) -> Path:
        """A file in the cache, which `link` makes of C and objects. `is_whole` keeps it all in one file of C.

        Otherwise the support code is an object of its own, which the cache shares between libraries.
        """
        linker = Linker(self.options, meanwhile, self.weights)
        if len(self.cpus) == 1 and is_whole:
            return link(linker, self._standing_alone(self._least.whole()), ())

        def support(*texts: str) -> Path:
            return linker.compiled(support_file(texts, self.symbols, self.options), is_hot=False)

        by_cpu = self._objects_by_cpu(progress) if len(self.cpus) > 1 else [self._least.objects(progress, support)]
        parts = [part for each in by_cpu for part in each]
        self._fragments = [part.fragment for part in by_cpu[-1]]
        entries = [entry for fragment in self._fragments for entry in fragment.entries]
        dispatch = list(dispatchers(entries, self.symbols, self.cpus)) if len(self.cpus) > 1 else []
        probes = [
            Linker(each.options).compiled(standalone_file(probe(each.symbols), each.options))
            for each in self._compilations[:-1]
        ]
        main = main_file(self.symbols, self.options, self.manifest.to_json(), self.weights, dispatch=dispatch)
        shared = support(*(part.fragment.text for part in parts), *dispatch)
        return link(linker, main, [*(part.object_file for part in parts), *probes, shared])

    def _objects_by_cpu(self, progress: Progress | None) -> list[list[Compiled]]:
        """The cores share the parts of one CPU at a time, or the CPUs if the module is built whole."""
        if not self._least.has_parts:
            return list(results_of([each.objects for each in self._compilations]))

        def tell(finished_cpus: int, done: int, total: int) -> object:
            return progress and progress(finished_cpus * total + done, len(self.cpus) * total)

        return [each.objects(partial(tell, at)) for at, each in enumerate(self._compilations)]

    def _standing_alone(self, fragment: Fragment) -> str:
        self._fragments = [fragment]
        return main_file(self.symbols, self.options, self.manifest.to_json(), self.weights, fragment)
