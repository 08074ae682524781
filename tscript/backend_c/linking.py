"""From C to a library, an object file or an archive, through the cache."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from tscript.backend_c.weights import WeightFile
from tscript.core.cache import Cache, digest
from tscript.core.diagnostics import BuildError
from tscript.core.options import Options
from tscript.machine.toolchain import find_compiler, run

# A string or a tensor may outlive its module, and needs its deleter; and many libraries have the same symbols.
_ELF_LINKING = "-Wl,-z,nodelete,-z,defs,-Bsymbolic,--as-needed"
_SEARCH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH")
_LIBRARY_FILE = re.compile(r"/|\.(a|o|so[.\d]*|dylib)$")


def preprocessor_flags(options: Options) -> list[str]:
    """Where the user's headers are looked for. A relative name starts from the current folder."""
    return ["-iquote", os.getcwd(), *(f"-I{os.path.abspath(folder)}" for folder in options.include_dirs)]


class Linker:
    """Each method gives a file in the cache."""

    def __init__(
        self,
        options: Options,
        meanwhile: Callable[[], object] = lambda: None,
        weights: WeightFile | None = None,
        *,
        trims: bool = True,
    ) -> None:
        """`meanwhile` is called while the compiler runs, if it must. `weights` are those that the C includes."""
        self.options, self.meanwhile, self.weights, self.cache = options, meanwhile, weights, Cache.open(trims=trims)
        self.compiler = find_compiler(options.compiler, options.cpu)
        self.command = [*self.compiler.command, *self.compiler.flags(options)]

    def library(self, source: str, objects: Sequence[Path] = (), name: str = "libkernel.so") -> Path:
        """On macOS a program finds the library by the `name` of its file, which is written into it."""
        if self.compiler.is_for_macos:
            style, system = ["-Xlinker", "-install_name", "-Xlinker", f"@rpath/{name}"], []
        else:
            style, system = [_ELF_LINKING], ["-lm", "-ldl", "-pthread"] if self.options.threads else ["-lm"]
        words = [*map(str, objects), *self._extra_objects(), "-shared", *style, *self._libraries(), *system]
        if not self.options.libraries:
            return self._made([*self._generated(source), *words], ".so", self.weights)
        # Not every linker can say which files it read, so a link with the user's libraries is never reused.
        return self._compile([self._own_object(source), *words], ".so")[0]

    def object_file(self, source: str, objects: Sequence[Path] = ()) -> Path:
        """An object file that holds the extra sources too. Libraries are left to the program that links it."""
        own, extra = self._own_object(source), [*map(str, objects), *self._extra_objects()]
        if extra and not self.compiler.joins_objects:
            raise BuildError("lld cannot join objects for macOS, as `sources` and several CPUs need: build a .a file")
        return self._made(["-r", "-nostdlib", own, *extra], ".o") if extra else Path(own)

    def compiled(self, source: str, *, is_hot: bool = True) -> Path:
        """Compile one of the `objects` of a library. Code with no hot loop gets -O1, in two thirds of the time."""
        level = [] if is_hot or self.compiler.has_level else ["-O1"]
        return self._made(["-c", *level, *self._generated(source)], ".o")

    def archive(self, source: str, objects: Sequence[Path] = ()) -> Path:
        members = [self._own_object(source), *map(str, objects), *self._extra_objects()]
        with self.cache.workspace() as folder:
            output = folder / "output.a"
            run([self.compiler.archiver(), "rcs", str(output), *members])
            return self.cache.store(output.read_bytes(), ".a")

    def _generated(self, source: str) -> list[str]:
        searched = preprocessor_flags(self.options) if self.options.headers else []
        return ["-std=gnu11", *searched, str(self.cache.store(os.fsencode(source), ".c"))]

    def _own_object(self, source: str) -> str:
        return str(self._made(["-c", *self._generated(source)], ".o", self.weights))

    def _extra_objects(self) -> list[str]:
        flags = [*preprocessor_flags(self.options), *(f"-D{define}" for define in self.options.defines)]
        return [str(self._made(["-c", *flags, _existing(file)], ".o")) for file in self.options.sources]

    def _libraries(self) -> Iterator[str]:
        """The built library finds a shared one again where the build did."""
        for folder in map(os.path.abspath, self.options.library_dirs):
            yield from (f"-L{folder}", *_run_path(folder))
        for name in self.options.libraries:
            if _LIBRARY_FILE.search(name):
                file = _existing(name)
                yield from (file, *_run_path(os.path.dirname(file)))
            else:
                yield f"-l{name}"

    def _made(self, words: Sequence[str], suffix: str, weights: WeightFile | None = None) -> Path:
        settings = [os.environ.get(name, "") for name in _SEARCH_VARIABLES]
        key = digest(os.fsencode("\0".join([*self.command, *words, self.compiler.macros, *settings])))
        if found := self.cache.find(key):
            return found
        started = time.time_ns()
        made, inputs = self._compile(words, suffix, weights)
        self.cache.remember(key, made, [*inputs, *self._shadows(inputs)], started)
        return made

    def _compile(self, words: Sequence[str], suffix: str, weights: WeightFile | None = None) -> tuple[Path, list[str]]:
        """What the compiler made, and the sources and headers that it read."""
        with self.cache.workspace() as folder:
            output, rule = folder / f"output{suffix}", folder / "inputs.d"
            rule.touch()
            outputs = ["-MD", "-MT", "output", "-MF", str(rule), "-o", str(output)]
            included = [weights.write_for_compiler(folder)] if weights else []
            run([*self.command, *included, *words, *outputs], self.meanwhile)
            if not output.exists():
                raise BuildError(f"the C compiler `{self.command[0]}` wrote nothing")
            return self.cache.store(output.read_bytes(), suffix), _prerequisites(os.fsdecode(rule.read_bytes()))

    def _shadows(self, inputs: Sequence[str]) -> Iterator[str]:
        """Files that would be read in place of these, if they appeared."""
        options = self.options
        names = {*options.headers, *(os.path.basename(file) for file in inputs if file.endswith(".h"))}
        if options.headers or options.sources:
            for folder in (".", *options.include_dirs):
                yield from (os.path.abspath(os.path.join(folder, name)) for name in names)


def _run_path(folder: str) -> list[str]:
    return ["-Xlinker", "-rpath", "-Xlinker", folder]  # -Wl would split the name at its commas


def _existing(file: str) -> str:
    if not os.path.isfile(file):
        raise BuildError(f"there is no file {file}")
    return os.path.abspath(file)


def _prerequisites(rule: str) -> list[str]:
    """The files of a rule in make's syntax."""
    words = re.findall(r"(?:\\[ #]|\S)+", rule.partition(":")[2].replace("\\\n", " "))
    return [os.path.abspath(re.sub(r"\\([ #])|\$(\$)", r"\1\2", word)) for word in words]
