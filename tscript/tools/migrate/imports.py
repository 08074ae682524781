"""What a file calls the `T` namespace, and the edits that make it import the other one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

from tscript.core.diagnostics import ScriptError, Source
from tscript.dialects import Dialect
from tscript.reading.namespaces import USUAL_NAMES, Namespace, resolve
from tscript.syntax import tree
from tscript.syntax.lexer import Line
from tscript.syntax.parsing import parse_line
from tscript.tools.migrate.editor import Editor, Stretch

_PARENTS = ("tscript", "script", "parser", "ir_builder")  # the packages that have a `tir` or a `tirx` for scripts
_LONGEST_PATH = 5  # of names that lead to the namespace
_COMMENTED_IMPORT = re.compile(r"^[ \t]*#[ \t]*from (tscript|tvm\.script) import (tirx?)\b", re.MULTILINE)


def module_name(dialect: Dialect) -> str:
    return dialect.prefix.removesuffix(".")


class Imports:
    def __init__(self, lines: Sequence[Line], source: Source) -> None:
        self.statements = list(_imports(lines))
        self.comments = list(_COMMENTED_IMPORT.finditer(source.text))
        self.paths = {name: path for statement in self.statements for name, path in statement.paths.items()}

    @property
    def are_for_tvm(self) -> bool:
        """A file that takes `T` from tscript may keep what only tscript reads."""
        paths = [path for path in self.paths.values() if _is_tensor_ir(path)] or [each[1] for each in self.comments]
        return not any(path.partition(".")[0] == "tscript" for path in paths)

    @property
    def namespace(self) -> str:
        names = self._script_names()
        return "T" if "T" in names or not names else names[0]

    @property
    def has_script_namespace(self) -> bool:
        return bool(self._script_names())

    def _script_names(self) -> list[str]:
        return [name for name, path in self.paths.items() if _is_tensor_ir(path) and path.split(".")[-2] in _PARENTS]

    def under_namespace(self, names: Sequence[str]) -> list[str]:
        """What follows the `T` namespace in a dotted name, under whatever name it was imported."""
        if names[0] not in self.paths and names[0] not in USUAL_NAMES:
            return []
        root = self.paths.get(names[0]) or getattr(USUAL_NAMES[names[0]], "path", "")
        path = [*root.split("."), *names[1:]]
        for end in range(1, len(path))[:_LONGEST_PATH]:
            if _is_tensor_ir(".".join(path[:end])):
                return path[end:]
        return []

    def respell(self, editor: Editor, source: Dialect, target: Dialect) -> None:
        old, new = module_name(source), module_name(target)
        if old == new:
            return
        for comment in self.comments:
            editor.replace_text(*comment.span(2), new)
        texts = editor.texts
        for at, text in enumerate(texts):
            if text == old and texts[at - 1] == "." and texts[at - 2] in _PARENTS:
                editor.replace(at, at, new)
        for statement in self.statements:
            package = editor.until(editor.at(statement.span), "import")
            if statement.span.text == "from" and texts[package.last] in _PARENTS:
                _respell_imported(editor, editor.until(package.last + 2), old, new)


def _respell_imported(editor: Editor, names: Stretch, old: str, new: str) -> None:
    """In the list after `import`. The file goes on calling the module what it did."""
    texts = editor.texts
    for at in range(names.first, names.last + 1):
        if texts[at] != old or texts[at - 1] == "as":
            continue
        if at == names.last or texts[at + 1] != "as":
            editor.replace(at, at, f"{new} as {old}")
        elif texts[at + 2] == new:
            editor.replace(at, at + 2, new)
        else:
            editor.replace(at, at, new)


def dotted_name(editor: Editor, first: int) -> list[str]:
    """The names of `a.b.c`, from the position of `a`."""
    dots = takewhile(lambda at: editor.texts[at] == ".", range(first + 1, len(editor.texts) - 1, 2))
    return [editor.texts[first], *(editor.texts[dot + 1] for dot in dots)]


def _is_tensor_ir(path: str) -> bool:
    value = resolve(path)
    return isinstance(value, Namespace) and value.path == "T"


def _imports(lines: Sequence[Line]) -> Iterator[tree.Import]:
    for line in lines:
        if line.tokens[0].text in ("import", "from"):
            with suppress(ScriptError):
                yield from (statement for statement in parse_line(line) if isinstance(statement, tree.Import))
