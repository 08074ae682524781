"""Statements that hold for the rest of their body, as the calls that can stand flat or under `with`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from tscript import nodes as n
from tscript.analysis.layouts import allocated_extents
from tscript.core.dtypes import INT32
from tscript.writing.expressions import Piece, buffer_arguments, buffer_name, explicit, listing, text
from tscript.writing.literals import annotation, plain, quoted, type_argument, variable_type
from tscript.writing.page import Page

FORM_NAMES: dict[type, str] = {
    n.Let: "LetStmt",
    n.Assert: "Assert",
    n.Attr: "attr",
    n.LaunchThread: "launch_thread",
    n.Allocate: "allocate",
    n.AllocateConst: "allocate_const",
    n.DeclBuffer: "decl_buffer",
    n.Realize: "realize",
}


class Declaration(NamedTuple):
    """`target` is not named yet, since its scope opens only after the call."""

    call: str
    target: n.Var | n.Buffer | None = None
    members: Mapping[str, n.Var] = {}  # the variables that a buffer's members give
    length: int = 1  # how many statements it stands for


def declaration(page: Page, body: n.Body, position: int) -> Declaration:
    stmt, dialect = body[position], page.dialect

    def call(*arguments: Piece | list[Piece], **options: n.Node | None) -> str:
        keywords: list[list[Piece]] = [[f"{key}=", value] for key, value in options.items() if value is not None]
        return text(page, dialect.spell(FORM_NAMES[type(stmt)]), "(", *listing([*arguments, *keywords]), ")")

    if isinstance(stmt, n.Let):
        if stmt.var.dtype is stmt.value.dtype:
            return Declaration(call(stmt.value), stmt.var)
        return Declaration(call(stmt.value, annotation(stmt.var.dtype, dialect)), stmt.var)
    if isinstance(stmt, n.Assert):
        return Declaration(call(*assertion(stmt)))
    if isinstance(stmt, n.Attr):
        subject = stmt.subject
        label = buffer_name(page, subject, is_label=True) if isinstance(subject, n.Buffer) else explicit(subject)
        return Declaration(call(label, quoted(stmt.key), stmt.value))
    if isinstance(stmt, n.LaunchThread):
        if page.launches[stmt.var] <= 1 and stmt.var not in page.names and stmt.var.dtype is stmt.extent.dtype:
            return Declaration(call(quoted(stmt.thread), stmt.extent), stmt.var)
        page.threads[stmt.var] = stmt.thread
        return Declaration(call(stmt.var, stmt.extent))
    if isinstance(stmt, n.DeclBuffer):
        arguments, _ = buffer_arguments(page, stmt.buffer, owns_data=False)
        return Declaration(call(arguments), stmt.buffer)
    if isinstance(stmt, n.Realize):
        return Declaration(call(stmt.region, quoted(stmt.scope), condition=stmt.condition))
    assert isinstance(stmt, n.Allocate | n.AllocateConst)
    extents: list[Piece] = ["[", *listing(stmt.extents), "]"]
    dtype, annotations = type_argument(stmt.dtype, dialect), stmt.annotations or None
    if isinstance(stmt, n.AllocateConst):
        values = f"[{', '.join(map(plain, stmt.values))}]"
        return Declaration(call(values, dtype, extents, annotations=annotations), stmt.var)
    if merged := _allocation_with_view(page, stmt, body[position + 1 : position + 2]):
        return merged
    scope = quoted(stmt.var.dtype.scope)
    return Declaration(call(extents, dtype, scope, condition=stmt.condition, annotations=annotations), stmt.var)


def _allocation_with_view(page: Page, stmt: n.Allocate, following: n.Body) -> Declaration | None:
    """Memory and the buffer that covers it are one line."""
    in_place = page.dialect.spellings.get("alloc_in_place")
    if not following or not isinstance(following[0], n.DeclBuffer) or stmt.condition is not None:
        return None
    buffer = following[0].buffer
    if buffer.data is not stmt.var or buffer.dtype is not stmt.dtype or (stmt.annotations and not in_place):
        return None
    if text(page, *listing(stmt.extents)) != text(page, *listing(allocated_extents(buffer))):
        return None
    arguments, members = buffer_arguments(page, buffer, owns_data=True)
    if stmt.annotations:
        arguments += text(page, ", annotations=", stmt.annotations)
    form = page.dialect.spell("alloc_in_place" if in_place else "decl_buffer")
    return Declaration(f"{form}({arguments})", buffer, members, length=2)


def assertion(stmt: n.Assert) -> list[Piece | list[Piece]]:
    """The operands of `assert`, which are also the arguments of T.Assert."""
    if stmt.kind is None:
        return [stmt.condition, *stmt.message]
    return [stmt.condition, [f"({quoted(stmt.kind)}, [", *listing(stmt.message), "])"]]


def free_variable(page: Page, var: n.Var) -> str:
    """The line that declares a variable which no statement defines."""
    if var in page.threads:
        dtype = "" if var.dtype is INT32 else f', "{var.dtype}"'
        return f"{page.names[var]} = T.env_thread({quoted(page.threads[var])}{dtype})"
    spelled = variable_type(var, page.dialect)
    if var.dtype.members:
        spelled = f"T.var({spelled})"
    elif not spelled.endswith(")"):
        spelled += "()"
    return f"{page.names[var]} = {spelled}"
