"""Respells a user's file for the other dialect, and proves that it still reads as the same program."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from tscript import parser
from tscript.core.diagnostics import ScriptWarning, raise_all
from tscript.dialects.records import EARLY_TIRX
from tscript.nodes import as_module
from tscript.reading.definitions import ModuleDefinition
from tscript.reading.metadata import cut_tables
from tscript.syntax.notebooks import Notebook, is_notebook
from tscript.tools.migrate.graphs import with_tables
from tscript.tools.migrate.limits import check_limits
from tscript.tools.migrate.proof import is_readable, prove, read_before
from tscript.tools.migrate.respelling import Respelling
from tscript.tools.migrate.surroundings import respell_file, undecorated_kernels, warnings_about
from tscript.tools.relax import unconverted_relax, unreadable_relax


@dataclass(frozen=True)
class Migration:
    text: str
    warnings: Sequence[ScriptWarning] = ()
    unproved: Sequence[ScriptWarning] = ()


def migrate(
    text: str,
    to: str,
    *,
    filename: str = "<script>",
    dialect: str | None = None,
    extra_vars: Mapping[str, Any] = {},
    unproved: bool = False,
) -> Migration | None:
    """The text in the dialect `to`, or None if it has no script. A ScriptError holds all that stands in the way.

    With `unproved`, what cannot be read is respelled from its text alone, and listed.
    """
    definitions = partial(parser.definitions, filename=filename, extra_vars=extra_vars)
    found = definitions(text, dialect=dialect)
    if not found and not unproved:
        return None
    file = Respelling(parser.file_of(text, filename).source, dialect, to, may_guess=unproved)
    if not found and not file.imports.has_script_namespace:
        return None
    if file.source.name == to and file.source is not EARLY_TIRX:
        return Migration(text)

    # Functions are known by their lines, which no edit changes.
    undecorated = undecorated_kernels(file, found)
    if undecorated:
        found = definitions(text, dialect=dialect, undecorated=undecorated)
        undecorated -= {each.span.row for each in found if each.span.row in undecorated and not is_readable(each)}
        found = definitions(text, dialect=dialect, undecorated=undecorated)

    before = read_before(file, found)
    programs = [program for program in before if program is not None]
    file.learn_from(programs)
    modules = {each.span.row for each in found if isinstance(each, ModuleDefinition) and each.piece.is_class}
    graphs = {func.span.row for program in programs for func in as_module(program).graph_funcs.values() if func.span}
    respell_file(file, modules, graphs, undecorated)
    check_limits(file)
    if file.is_for_tvm:
        file.problems += (error for program in programs for error in unreadable_relax(program, to))
    raise_all(file.problems)
    if is_notebook(text, filename):
        notebook = Notebook(text, filename)
        respelled = notebook.with_code(_edited(file, notebook.source.text))
    else:
        respelled = _edited(file, text)
    if found:
        prove(before, definitions(respelled, undecorated=undecorated), file.target)
    guessed = [each.span for each in found if each.span.row in undecorated]
    about_relax = (warning for program in programs for warning in unconverted_relax(program, to))
    doubts = sorted(file.doubts, key=lambda doubt: doubt.span.start if doubt.span else 0)
    return Migration(respelled, [*warnings_about(file, guessed), *about_relax], doubts)


def _edited(file: Respelling, text: str) -> str:
    script, tables = cut_tables(text)
    return with_tables(file.editor.applied(script), tables.values(), file.source, file.target)
