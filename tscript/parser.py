"""The way in: text, files and decorated source to IR."""

from __future__ import annotations

import gc
import io
import linecache
import os
import tokenize
from collections import ChainMap
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from types import FrameType, FunctionType
from typing import Any, BinaryIO

from tscript.core.diagnostics import ScriptError, Source, Span
from tscript.dialects import Dialect
from tscript.nodes import IRModule, PrimFunc
from tscript.reading.captured import Captured, adopt
from tscript.reading.context import MISSING, Context, Names, Outside
from tscript.reading.definitions import Definition, ModuleDefinition, read_together, with_its_callees
from tscript.reading.enclosing import around_function, evaluated_annotations, in_frame
from tscript.reading.files import File, find_definitions
from tscript.reading.forms.definitions import IR_MODULE, JIT, PRIM_FUNC
from tscript.reading.forms.python import BUILTINS
from tscript.reading.functions import Checks, Function
from tscript.reading.jit import Jit
from tscript.reading.macros import Macro
from tscript.reading.metadata import OPENING, cut_tables
from tscript.reading.outline import Piece, pieces
from tscript.reading.unbound import with_objects
from tscript.syntax.documents import is_document, without_margins
from tscript.syntax.notebooks import Notebook, is_notebook
from tscript.syntax.parsing import logical_lines, parse_function

MAX_TEXT = 64 * 2**20
MAX_METADATA = 4 * 2**30
_MOST_BYTES = 4 * MAX_TEXT + 1  # enough to find that a text is too long


def parse(
    text: str,
    *,
    filename: str = "<script>",
    dialect: str | None = None,
    extra_vars: Mapping[str, Any] | None = None,
    check: bool = True,
) -> PrimFunc | IRModule:
    """Read a script, without running any of it. Several functions make one module.

    `dialect` is "classic" or "tirx"; by default the text tells. `extra_vars` gives values to names that the script
    does not define. `check=False` admits ill-formed IR.
    """
    with _collector_paused():
        found = definitions(text, filename=filename, dialect=dialect, extra_vars=extra_vars, check=check)
        if not found:
            raise ScriptError("there is no @T.prim_func or @I.ir_module here", Span(Source(text, filename), 0))
        node = read_together([definition for definition in found if "." not in definition.path] or found)
        while found:  # their tokens would be the collector's first work
            found.pop().release()
        return node


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes many objects and few cycles, so Python's collector would only scan them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def parse_file(path: str | os.PathLike[str], **options: Any) -> PrimFunc | IRModule:
    """`parse` on the text of a file."""
    options.setdefault("filename", os.fspath(path))
    with open(path, "rb") as file:
        text, _ = decoded(file, os.fspath(path))
    return parse(text, **options)


def definitions(
    text: str,
    *,
    filename: str = "<script>",
    dialect: str | None = None,
    extra_vars: Mapping[str, Any] | None = None,
    check: bool = True,
    all_faults: bool = False,
    undecorated: Container[int] = (),
) -> list[Definition]:
    """Every kernel and module in a script, nested ones too, for a caller that reads them one by one.

    With `all_faults`, reading one goes on after a faulty statement, and raises all that it found together.
    `undecorated` are the lines of functions that count as kernels though they have no decorator.
    """
    if not isinstance(text, str):
        raise TypeError(f"a script is a str, not {type(text).__name__}; `parse_file` reads a path")
    file = file_of(text, filename)
    given = with_objects({name: adopt(value, may_run=False) for name, value in (extra_vars or {}).items()})
    return find_definitions(file, dialect, given, Checks(check, all_faults), imported_file, undecorated)


def file_of(text: str, filename: str) -> File:
    """Of a notebook, the source holds the code cells. Of any other text, each line keeps its number and columns."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    whole = Notebook(text, filename).source if is_notebook(text, filename) else Source(text, filename)
    if not whole.cells and is_document(text, filename):
        whole = Source(without_margins(text), filename)
    script, tables = cut_tables(whole.text)
    if len(script) > MAX_TEXT or len(whole.text) - len(script) > MAX_METADATA:
        message = f"a script has at most {MAX_TEXT >> 20} MB of text, and {MAX_METADATA >> 30} GB of metadata"
        raise ScriptError(message, Span(Source(text[:80], filename), 0))
    return File(Source(script, filename, whole.cells), tables)


def imported_file(path: Path) -> File:
    with path.open("rb") as file:
        return file_of(decoded(file, str(path))[0], str(path))


def content_of(file: BinaryIO) -> bytes:
    """Its bytes, or enough of them to find that it is too long."""
    content = file.read(_MOST_BYTES)
    if len(content) == _MOST_BYTES and OPENING.encode() in content:
        content += file.read(MAX_METADATA)
    return content


def decoded(file: BinaryIO, filename: str) -> tuple[str, str]:
    """The text of a file as Python decodes source, but with its own line ends, and its encoding."""
    content = content_of(file)
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(content).readline)
        return content.decode(encoding), encoding
    except (SyntaxError, UnicodeError, LookupError) as error:
        hint = "save it as UTF-8, or name its encoding in a coding line"
        raise ScriptError(f"the file cannot be decoded: {error}", Span(Source("", filename), 0), hint) from None


def read_decorated_function(function: FunctionType, caller: FrameType, dialect: Dialect, *, check: bool) -> Any:
    """What @T.prim_func gives. In a module's class that is the function itself, which @I.ir_module reads later."""
    if _is_module_class(caller, dialect):
        return function
    return with_its_callees(_reader(function, caller, dialect, Checks(check), is_jit=False))


def read_jit(function: FunctionType, caller: FrameType, dialect: Dialect, *, check: bool) -> Jit:
    return Jit(function, _reader(function, caller, dialect, Checks(check), is_jit=True))


def _reader(function: FunctionType, caller: FrameType, dialect: Dialect, checks: Checks, *, is_jit: bool) -> Function:
    piece, around = _definition_of(function, caller)
    below = _KernelsBelow(Captured(around), piece, dialect, checks)
    below.scope.values[piece.name] = reader = Function(piece.name, piece.lines, below.scope, dialect, checks, is_jit)
    reader.is_captured = True
    is_at_def = caller.f_code.co_filename == function.__code__.co_filename and (
        function.__code__.co_firstlineno <= caller.f_lineno <= piece.span.line
    )
    if not is_at_def:  # the names in its signature may have changed or gone since
        reader.annotations = evaluated_annotations(function)
    return reader


class _KernelsBelow:
    """The names around a decorated function, and the kernels further down its file, which Python has not yet met."""

    def __init__(self, captured: Captured, piece: Piece, dialect: Dialect, checks: Checks) -> None:
        self.captured, self.piece, self.dialect, self.checks = captured, piece, dialect, checks
        self.scope = Names(self)

    def find(self, name: str) -> Any:
        value = self.captured.find(name)
        source = self.piece.span.source
        if value is not MISSING or name in BUILTINS or source.text.find(f"\ndef {name}(", self.piece.end) < 0:
            return value
        piece = next((each for each in _top_level(source) if each.name == name and each.end > self.piece.end), None)
        kind = piece and piece.kind(Context(self.dialect, self.captured))
        if piece is None or kind not in (PRIM_FUNC, JIT):
            return MISSING
        later = self.scope.values[name] = Function(
            name, piece.lines, self.scope, self.dialect, self.checks, kind == JIT
        )
        later.is_captured = True
        return later

    def names(self) -> list[str]:
        return self.captured.names()


@lru_cache(maxsize=2)
def _top_level(source: Source) -> list[Piece]:
    return list(pieces(logical_lines(source)))


def read_decorated_macro(function: FunctionType, caller: FrameType) -> Macro:
    """What @T.macro gives. As in TVM, it keeps the values that the names around it have now."""
    piece, around = _definition_of(function, caller)
    names = Names(Captured(ChainMap(dict(around), around)))
    macro = Macro(piece.name, partial(parse_function, piece.lines), Outside(names), partial(adopt, may_run=True))
    names.values[piece.name] = macro
    return macro


def read_decorated_class(cls: type, caller: FrameType, dialect: Dialect, *, check: bool) -> IRModule:
    piece = _piece_at(caller.f_code.co_filename, caller.f_lineno, caller.f_globals)
    if piece.name != cls.__name__:
        raise ScriptError(f"write @I.ir_module directly above `class {cls.__name__}`", piece.span)
    return ModuleDefinition(
        piece.name, piece, Captured(in_frame(caller, piece.span.source)), dialect, Checks(check)
    ).read()


def _is_module_class(frame: FrameType, dialect: Dialect) -> bool:
    if "__qualname__" not in frame.f_locals or frame.f_back is None:
        return False
    piece = _piece_at(frame.f_code.co_filename, frame.f_code.co_firstlineno, frame.f_globals)
    return piece.kind(Context(dialect, Captured(in_frame(frame.f_back, piece.span.source)))) == IR_MODULE


def _definition_of(function: FunctionType, caller: FrameType) -> tuple[Piece, ChainMap[str, Any]]:
    """The text of a function, and the names around it."""
    code = function.__code__
    piece = _piece_at(code.co_filename, code.co_firstlineno, function.__globals__)
    return piece, around_function(function, caller, piece.span.source)


def _piece_at(filename: str, line: int, module_globals: dict[str, Any]) -> Piece:
    linecache.checkcache(filename)
    source = _source(filename, "".join(linecache.getlines(filename, module_globals)))
    if not source.text or line > len(source.line_starts):
        hint = "use a file, or pass the text to tscript.parse"
        raise ScriptError(f"Python has not kept the text of {filename}", hint=hint)
    return next(pieces(logical_lines(source, source.line_starts[line - 1])))


@lru_cache(maxsize=8)
def _source(filename: str, text: str) -> Source:
    return Source(text, filename)
