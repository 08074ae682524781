"""Finds what a file imports from the files beside it and from its own package. They are read, and never run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from tscript.core.diagnostics import ScriptError, Source
from tscript.dialects import Dialect
from tscript.reading.context import MISSING
from tscript.reading.namespaces import is_built_in, resolve
from tscript.reading.scopes import Deferred, Members, Scope
from tscript.reading.values import Unknown

MAX_IMPORT_DEPTH = 12


class Importer:
    """Reads each file once, with `scan`, which fills a scope from a file's text."""

    def __init__(self, scan: Callable[[Path, Scope], None]) -> None:
        self._scan = scan
        self._scopes: dict[Path, Scope] = {}
        self._sought: set[tuple[Path, str]] = set()

    def value(self, path: str, importing: Source, dialect: Dialect) -> Any:
        """What an import of a dotted path binds. The path of a relative import starts with dots."""
        if is_built_in(path):
            return resolve(path, dialect)
        return Deferred(partial(self._find, path, Path(importing.filename)))

    def starred(self, path: str, importing: Source, dialect: Dialect) -> Callable[[str], Any]:
        """The lookup for `from path import *`. It finds nothing in a module that cannot be read."""
        module = self.value(path, importing, dialect)

        def find(name: str) -> Any:
            found = module.value if isinstance(module, Deferred) else module
            return found.find(name) if isinstance(found, Members) and not name.startswith("_") else MISSING

        return find

    def _find(self, path: str, importing: Path) -> Any:
        for stem in _roots(path, importing):
            names = [name for name in path.split(".") if name]
            if not path.startswith(".") and not _is_module(stem / names[0]):
                continue
            # The packages on the way are not read, since they only lead to the last module.
            while names[1:] and _is_module(stem / names[0]):
                stem /= names.pop(0)
            is_top = not path.startswith(".") and "." not in path
            value = self._module(stem / names.pop() if is_top else stem)
            for name in names:
                value = value.find(name) if isinstance(value, Members) else value
            return Unknown(f"it is imported as `{path}`, which is not there") if value is MISSING else value
        return Unknown(f"it comes from `{path}`, and reading never runs Python")

    def _module(self, stem: Path) -> Members:
        """A package or a file, which is read when a member is wanted."""
        return Members(f"the module `{stem.name}`", partial(self._member, stem))

    def _member(self, stem: Path, name: str) -> Any:
        file = next((each for each in (stem / "__init__.py", Path(f"{stem}.py")) if each.is_file()), None)
        value = MISSING
        if len(self._sought) >= MAX_IMPORT_DEPTH:
            return Unknown(f"its imports go more than {MAX_IMPORT_DEPTH} files deep")
        # While a package's own `from . import x` is looked up, `x` can only be a submodule.
        if file and (file, name) not in self._sought:
            self._sought.add((file, name))
            try:
                value = self._scope(file).end.find(name)
            except (ScriptError, OSError) as error:
                return Unknown(f"{file} cannot be read: {getattr(error, 'message', error)}")
            finally:
                self._sought.remove((file, name))
        return self._module(stem / name) if value is MISSING and _is_module(stem / name) else value

    def _scope(self, file: Path) -> Scope:
        if file not in self._scopes:
            self._scopes[file] = Scope(None, {})  # a file that imports this one in turn sees it half filled
            try:
                self._scan(file, self._scopes[file])
            except (ScriptError, OSError):
                del self._scopes[file]
                raise
        return self._scopes[file]


def _is_module(stem: Path) -> bool:
    return os.path.isdir(stem) or os.path.isfile(f"{stem}.py")


def _roots(path: str, importing: Path) -> Iterator[Path]:
    """The folders in which a path may start: that of the file, and the one that holds its outermost package."""
    if not os.path.isfile(importing):
        return
    folders = importing.resolve().parents
    if level := len(path) - len(path.lstrip(".")):
        yield from folders[level - 1 : level]
        return
    depth = len(list(takewhile(lambda folder: (folder / "__init__.py").is_file(), folders)))
    yield from dict.fromkeys((*folders[depth : depth + 1], folders[0]))
