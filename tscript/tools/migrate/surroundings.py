"""The Python around the kernels: where in it the rules apply, and what in it reading cannot speak for."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from itertools import pairwise

from tscript.core.diagnostics import ScriptError, ScriptWarning, Span, counted
from tscript.reading.definitions import Definition
from tscript.reading.outline import Piece, pieces
from tscript.syntax.lexer import Line, Token
from tscript.syntax.parsing import parse_class_header, parse_function, parse_line
from tscript.tools.migrate.graphs import respell_graph
from tscript.tools.migrate.imports import module_name
from tscript.tools.migrate.respelling import Respelling
from tscript.tools.migrate.rules import respell, respell_helper

_DECORATORS = ("prim_func", "macro", "inline")


def respell_file(
    file: Respelling, modules: Container[int], graphs: Container[int], undecorated: Container[int]
) -> None:
    """Those are the lines of modules, of the Relax functions that are IR, and of kernels that have no decorator."""
    file.imports.respell(file.editor, file.source, file.target)
    pending = [(piece, False) for block in file.blocks for piece in pieces(block)]
    for piece, in_module in pending:  # the list grows as Python's own blocks open
        if _is_decorated(file, piece) or piece.span.row in undecorated:
            respell(file, parse_function(piece.lines))
        elif piece.span.row in graphs:
            respell_graph(file, parse_function(piece.lines))
        elif piece.span.row in modules:
            respell(file, parse_class_header(piece.header))
            pending += [(member, True) for member in pieces(piece.body)]
        elif not in_module and _is_helper(file, piece):
            respell_helper(file, parse_function(piece.lines))
        elif not in_module:
            for error in _unprovable(file, piece, piece.header):
                file.doubt(error.span or piece.span, error.message)
            if file.may_guess:
                _rename_forms(file, piece.header)
            pending += [(inner, False) for inner in pieces(piece.body)]
        elif not piece.name and any(token.text == "module_attrs" for token in piece.header[0].tokens):
            for statement in parse_line(piece.header[0]):
                respell(file, statement)


def undecorated_kernels(file: Respelling, found: Sequence[Definition]) -> set[int]:
    """The lines of functions that are written as kernels, and which the file never calls.

    Something elsewhere makes kernels of them, as a test harness does with the `before` and `after` of a class.
    """
    texts = file.editor.texts
    called = {name for (before, name), (_, after) in pairwise(pairwise(texts)) if after == "(" and before != "def"}
    defined = {each.span.row for each in found}
    lines = set()
    pending = [piece for block in file.blocks for piece in pieces(block)]
    for piece in pending:  # the list grows as Python's own blocks open
        if piece.span.row in defined or _is_decorated(file, piece):
            continue
        if _is_plain_function(piece) and piece.name not in called and _is_script(file, piece):
            lines.add(piece.span.row)
        else:
            pending += pieces(piece.body)
    return lines


def _is_helper(file: Respelling, piece: Piece) -> bool:
    """Whether it is a plain function from whose text some of the kernels' IR comes."""
    is_function = bool(piece.name) and not piece.is_class and not piece.has_decorated
    return is_function and file.was_read(piece.header[-1].end, piece.end)


def _rename_forms(file: Respelling, lines: Sequence[Line]) -> None:
    for line in lines:
        for position, token in enumerate(line.tokens):
            name = _spelled(file, line, position) if token.text == file.namespace else ""
            if name and (new := file.new_name(name)) not in (name, None):
                first = file.editor.at(token) + 2
                file.editor.replace(first, first + 2 * name.count("."), new or name)


def _is_plain_function(piece: Piece) -> bool:
    first, *others = (line.tokens[0].text for line in piece.lines)
    return first == "def" and not {"@", "def", "class"}.intersection(others)


def _is_script(file: Respelling, piece: Piece) -> bool:
    has_statement = any(_spelled(file, line, 0) for line in piece.body)
    return has_statement or any(_unprovable(file, piece, piece.lines))


def _is_decorated(file: Respelling, piece: Piece) -> bool:
    return any(_spelled(file, line, 1) in _DECORATORS for line in piece.header[:-1])


def _spelled(file: Respelling, line: Line, position: int) -> str:
    """`x`, if `T.x` starts at this token of the line."""
    tokens = line.tokens
    if position >= len(tokens) or tokens[position].type != "NAME" or (position and tokens[position - 1].text == "."):
        return ""
    return file.spelled_at(file.editor.at(tokens[position]))


def _unprovable(file: Respelling, piece: Piece, lines: Sequence[Line]) -> Iterator[ScriptError]:
    """Script text that only running the file would make a kernel of."""
    for line in lines:
        if line.tokens[0].text in ("import", "from"):
            continue
        for position, token in enumerate(line.tokens):
            name = _spelled(file, line, position)
            is_in_namespace = bool(name) and token.text == file.namespace
            if is_in_namespace and piece.name and line.tokens[position - 1].text == ":" and line is piece.header[-1]:
                yield ScriptError(f"`{piece.name}` has no @T.prim_func, so it cannot be proved", piece.span)
                return
            if name == "prim_func" or (is_in_namespace and file.new_name(name) != name):
                yield ScriptError(f"T.{name} must change, but outside a kernel that cannot be proved", token)


def warnings_about(file: Respelling, undecorated: Sequence[Span]) -> Iterator[ScriptWarning]:
    """What is left for the author to do."""
    old = module_name(file.source)
    if old != module_name(file.target) and (token := _use_of_package(file, old)):
        yield ScriptWarning(f"the Python around the kernels uses `tvm.{old}`, which the other TVM lacks", token)
    for filename, span in file.imported.items():
        yield ScriptWarning(f"the kernels of {file.filename} use this code, so {filename} must be migrated too", span)
    if undecorated:
        message = f"{counted(len(undecorated), 'function')} with no @T.prim_func, from here on, counted as script"
        arguments = ", ".join(file.target.decorator_arguments)
        yield ScriptWarning(message, undecorated[0], f"what makes kernels of them must use T.prim_func({arguments})")


def _use_of_package(file: Respelling, package: str) -> Token | None:
    """The first `tvm.<package>` or `from tvm import <package>`."""
    editor, texts = file.editor, file.editor.texts
    for at, token in enumerate(editor.tokens):
        if texts[at : at + 3] == ["tvm", ".", package]:
            return token
        if texts[at : at + 2] == ["tvm", "import"] and package in texts[at + 2 : editor.until(at + 2).last + 1]:
            return token
    return None
