"""The edits for a Relax function, and for the table that holds its constants."""

from __future__ import annotations

import re
from collections.abc import Iterable

from tscript.core.diagnostics import ScriptError
from tscript.dialects import TIRX, Dialect
from tscript.reading.metadata import OPENING, Table
from tscript.syntax import tree
from tscript.tools.migrate.respelling import Respelling
from tscript.writing.metadata import constants_table, escaped

_NATIVE_NAMES = {spelled: native for native, spelled in TIRX.relax_names.items()}


def respell_graph(file: Respelling, function: tree.Function) -> None:
    editor, target = file.editor, file.target
    for syntax in tree.walk(function):
        if isinstance(syntax, tree.Call):
            _respell_keywords(file, syntax)
        elif isinstance(syntax, tree.Attribute) and _NATIVE_NAMES.get(syntax.name, syntax.name) == "Object":
            editor.replace(at := editor.at(syntax.span), at, target.relax_name("Object"))
        elif isinstance(syntax, tree.Subscript) and getattr(syntax.index, "value", None) == file.source.constant_key:
            editor.replace(at := editor.at(syntax.index.span), at, f'"{target.constant_key}"')
        elif isinstance(syntax, tree.Parameter | tree.Declaration) and not target.scalars_are_sizes:
            _respell_scalar_type(file, syntax.annotation)
        elif isinstance(syntax, tree.Function) and not target.scalars_are_sizes:
            _respell_scalar_type(file, syntax.result)


def _respell_keywords(file: Respelling, call: tree.Call) -> None:
    for arg in call.args:
        if not (isinstance(arg, tree.Pair) and isinstance(arg.key, tree.Literal)):
            continue
        keyword, at = arg.key.value, file.editor.at(arg.key.span)
        if (new := file.target.relax_name(_NATIVE_NAMES.get(keyword, keyword))) != keyword:
            file.editor.replace(at, at, new)
        elif keyword == "value" and getattr(call.callee, "name", "") == "Prim" and file.target.scalars_are_sizes:
            file.lacks(arg.span, "R.Prim with a value", "`tscript print --dialect tirx` names the scalar itself")


def _respell_scalar_type(file: Respelling, annotation: tree.Syntax | None) -> None:
    if isinstance(annotation, tree.Attribute) and (dtype := file.spelled(annotation)):
        file.editor.replace(file.first_token(annotation), file.editor.at(annotation.span), f'R.Prim("{dtype}")')


def with_tables(script: str, tables: Iterable[Table], source: Dialect, target: Dialect) -> str:
    """A script with the tables that were cut out of it, those of constants in the form that the target reads."""
    remaining = iter(tables)

    def restored(match: re.Match[str]) -> str:
        table = next(remaining, None)
        return match[0] if table is None else OPENING + _respelled_table(table, source, target)

    return re.sub(re.escape(OPENING) + '\n*(?=""")', restored, script)


def _respelled_table(table: Table, source: Dialect, target: Dialect) -> str:
    key, counts = source.constant_key, table.counts()
    if key == target.constant_key or key not in counts:
        return table.text[table.start : table.stop]
    if others := counts.keys() - {key}:
        raise ScriptError(f"the metadata holds {min(others)!r} beside constants, so it cannot be respelled")
    return escaped(constants_table((table.tensor(key, index) for index in range(counts[key])), target))
