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
from tscript.tools.kernels import dialect_of
from tscript.tools.migrate.graphs import with_tables
from tscript.tools.migrate.limits import check_limits
from tscript.tools.migrate.proof import is_readable, prove, read_all
from tscript.tools.migrate.respelling import Respelling
from tscript.tools.migrate.surroundings import respell_file, undecorated_kernels, warnings_about
from tscript.tools.relax import unconverted_relax, unreadable_relax


@dataclass(frozen=True)
class Migration:
    text: str
    warnings: Sequence[ScriptWarning] = ()


def migrate(
    text: str, to: str, *, filename: str = "<script>", dialect: str | None = None, extra_vars: Mapping[str, Any] = {}
) -> Migration | None:
    """The text in the dialect `to`, or None if it has no script. A ScriptError holds all that stands in the way."""
    definitions = partial(parser.definitions, filename=filename, extra_vars=extra_vars)
    found = definitions(text, dialect=dialect)
    if not found:
        return None
    source = dialect_of(found[0])
    if source.name == to and source is not EARLY_TIRX:
        return Migration(text)
    respelling = Respelling(found[0].span.source, source, to)

    # Functions are known by their lines, which no edit changes.
    undecorated = undecorated_kernels(respelling, found)
    if undecorated:
        found = definitions(text, dialect=dialect, undecorated=undecorated)
        undecorated -= {each.span.line for each in found if each.span.line in undecorated and not is_readable(each)}
        found = definitions(text, dialect=dialect, undecorated=undecorated)

    before = read_all(found)
    respelling.learn_from(before)
    modules = {each.span.line for each in found if isinstance(each, ModuleDefinition) and each.piece.is_class}
    graphs = {func.span.line for program in before for func in as_module(program).graph_funcs.values() if func.span}
    respell_file(respelling, modules, graphs, undecorated)
    check_limits(respelling)
    if respelling.is_for_tvm:
        respelling.problems += (error for program in before for error in unreadable_relax(program, to))
    raise_all(respelling.problems)
    script, tables = cut_tables(text)
    respelled = with_tables(respelling.editor.applied(script), tables.values(), source, respelling.target)
    prove(before, definitions(respelled, undecorated=undecorated), respelling.target)
    guessed = [each.span for each in found if each.span.line in undecorated]
    about_relax = (warning for program in before for warning in unconverted_relax(program, to))
    return Migration(respelled, [*warnings_about(respelling, guessed), *about_relax])
