"""Respells a user's file for the other dialect, and proves that it still reads as the same program."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tscript import dialects, parser
from tscript import nodes as n
from tscript.diagnostics import ScriptError, ScriptWarning, raise_all
from tscript.dialects import Binding, Dialect
from tscript.nodes.equality import first_difference
from tscript.nodes.traversal import rewrite, statements
from tscript.picking import Program
from tscript.reading.definitions import Definition, ModuleDefinition
from tscript.reading.outline import Piece, pieces
from tscript.syntax.lexer import Line
from tscript.syntax.parsing import logical_lines, parse_class_header, parse_function, parse_line
from tscript.tools.kernels import dialect_of
from tscript.tools.migrate.editor import Editor
from tscript.tools.migrate.imports import Imports, dotted_name, module_name
from tscript.tools.migrate.rules import Respelling

_DECORATORS = (["prim_func"], ["macro"], ["inline"])


@dataclass(frozen=True)
class Migration:
    text: str
    warnings: list[ScriptWarning] = field(default_factory=list)


def migrate(
    text: str, to: str, *, filename: str = "<script>", dialect: str | None = None, extra_vars: Mapping[str, Any] = {}
) -> Migration | None:
    """The text in the dialect `to`, or None if it has no script. A ScriptError holds all that stands in the way."""
    found = parser.definitions(text, filename=filename, dialect=dialect, extra_vars=extra_vars)
    if not found:
        return None
    source = dialect_of(found[0])
    if source.name == to and (to == "classic" or source is dialects.TIRX):
        return Migration(text)
    before = _read(found)
    lines = list(logical_lines(found[0].span.source))
    editor, imports = Editor(lines), Imports(lines, found[0].span.source)
    target = dialects.CLASSIC if to == "classic" and imports.are_for_tvm else dialects.named(to)
    respelling = Respelling(editor, imports, source, target, before)
    imports.respell(editor, source, target)
    _respell_pieces(respelling, lines, {each.span.start for each in found if isinstance(each, ModuleDefinition)})
    respelling.check_programs()
    raise_all(respelling.problems)
    respelled = editor.applied(text)
    _prove(before, parser.definitions(respelled, filename=filename, extra_vars=extra_vars), target)
    return Migration(respelled, list(_other_packages(editor, source, target))[:1])


def _read(found: Sequence[Definition], excuse: str = "") -> list[Program]:
    programs, errors = [], []
    for definition in found:
        try:
            with warnings.catch_warnings(action="ignore", category=ScriptWarning):
                programs.append(definition.read())
        except ScriptError as error:
            errors += [ScriptError(excuse + e.message, e.span, e.hint) for e in error.errors] if excuse else [error]
    raise_all(errors)
    return programs


def _respell_pieces(respelling: Respelling, lines: Sequence[Line], modules: set[int]) -> None:
    pending = [(piece, False) for piece in pieces(lines)]
    for piece, in_module in pending:  # the list grows as Python's own blocks open
        if any(_under_namespace(respelling, line, 1) in _DECORATORS for line in piece.header[:-1]):
            respelling.definition(parse_function(piece.lines))
        elif piece.span.start in modules:
            respelling.definition(parse_class_header(piece.header))
            pending += [(member, True) for member in pieces(piece.body)]
        elif not in_module:
            respelling.problems += _uses_in_python(respelling, piece)
            pending += [(inner, False) for inner in pieces(piece.body)]
        elif not piece.name and any(token.text == "module_attrs" for token in piece.header[0].tokens):
            for statement in parse_line(piece.header[0]):
                respelling.definition(statement)


def _under_namespace(respelling: Respelling, line: Line, position: int) -> list[str]:
    """What follows `T.` in the dotted name that starts at a token of the line."""
    tokens, editor = line.tokens, respelling.editor
    if position >= len(tokens) or tokens[position].type != "NAME" or (position and tokens[position - 1].text == "."):
        return []
    return respelling.imports.under_namespace(dotted_name(editor, editor.at(tokens[position])))


def _uses_in_python(respelling: Respelling, piece: Piece) -> Iterator[ScriptError]:
    """Script text that only running the file would make a kernel of. Reading proves nothing about it."""
    for line in piece.header:
        if line.tokens[0].text in ("import", "from"):
            continue
        for position, token in enumerate(line.tokens):
            name = ".".join(_under_namespace(respelling, line, position))
            if name and piece.name and token.text == respelling.namespace and line.tokens[position - 1].text == ":":
                yield ScriptError(f"`{piece.name}` has no @T.prim_func, so it cannot be proved", piece.span)
                return
            if name == "prim_func" or (
                name and token.text == respelling.namespace and respelling.new_name(name) != name
            ):
                yield ScriptError(f"T.{name} must change, but outside a kernel that cannot be proved", token)


def _other_packages(editor: Editor, source: Dialect, target: Dialect) -> Iterator[ScriptWarning]:
    """The uses of `tvm.tir` or `tvm.tirx`, which belong to the Python around the kernels."""
    old, texts = module_name(source), editor.texts
    for at, token in enumerate(editor.tokens) if old != module_name(target) else ():
        following = editor.until(at + 2) if token.text == "tvm" and texts[at + 1 : at + 2] == ["import"] else None
        if texts[at : at + 3] == ["tvm", ".", old] or (
            following and old in texts[following.first : following.last + 1]
        ):
            yield ScriptWarning(f"the Python around the kernels uses `tvm.{old}`, which the other TVM lacks", token)


def _prove(before: Sequence[Program], found: Sequence[Definition], target: Dialect) -> None:
    """The new text must be in the target's dialect, read as the old one did, and use only what the target has."""
    if len(found) != len(before) or dialect_of(found[0]).name != target.name:
        raise ScriptError(
            f"its imports cannot be respelled for {target.name}", before[0].span, f"write `{target.imports['T']}`"
        )
    problems = []
    for old, new in zip(before, _read(found, excuse=f"in the {target.name} dialect, "), strict=True):
        difference = first_difference(_essential(old, target), _essential(new, target))
        if difference:
            span = next((node.span for node in difference.left if node.span and not isinstance(node, n.Var)), old.span)
            problems.append(ScriptError(f"this would mean something else in {target.name}: {difference.reason}", span))
        problems += _inexpressible(new, target)
    raise_all(problems)


def _essential(program: Program, target: Dialect) -> Program:
    """Without what the dialects say differently to the same effect.

    Those are whether a view has a statement that declares it, and, where `x = e` is immutable, whether a variable
    that is never assigned could have been.
    """
    stmts = list(statements(program))
    kept = {s.var for s in stmts if isinstance(s, n.Assign) or (isinstance(s, n.Local) and s.value is None)}

    def rule(node: n.Node) -> n.Node | list[n.Node] | None:
        if isinstance(node, n.Var) and node.mutable and node not in kept and target.binding is not Binding.MUTABLE:
            return node.replace(mutable=False)
        if isinstance(node, n.Local) and node.value is not None and not node.var.mutable:
            return n.Let(node.value, node.var, span=node.span)
        return [] if isinstance(node, n.DeclBuffer) else None

    return rewrite(program, rule)


def _inexpressible(program: Program, target: Dialect) -> Iterator[ScriptError]:
    for function in n.as_module(program).prim_funcs.values():
        try:
            function.script(target.name)
        except ScriptError as error:
            yield error.at(function.span)
