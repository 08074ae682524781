"""The proof that a respelled text is the same program."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence

from tscript import nodes as n
from tscript.core.diagnostics import ScriptError, ScriptWarning, raise_all
from tscript.dialects import Binding, Dialect
from tscript.nodes import Program
from tscript.nodes.equality import first_difference
from tscript.nodes.traversal import rewrite, statements
from tscript.reading.definitions import Definition
from tscript.tools.errors import missing_definitions
from tscript.tools.kernels import dialect_of
from tscript.tools.migrate.respelling import Respelling
from tscript.transforms.loosen import target_settings


def _read(definition: Definition) -> Program:
    with warnings.catch_warnings(action="ignore", category=ScriptWarning):
        return definition.read()


def is_readable(definition: Definition) -> bool:
    try:
        _read(definition)
    except ScriptError:
        return False
    return True


def read_before(file: Respelling, found: Sequence[Definition]) -> list[Program | None]:
    """None for each that cannot be read, if guesses are allowed. Otherwise the faults of all are raised together."""
    programs: list[Program | None] = []
    errors = []
    for definition in found:
        try:
            programs.append(_read(definition))
        except ScriptError as error:
            errors.append(error)
            programs.append(None)
            if file.may_guess:
                missing = missing_definitions(error.errors)
                message = f"`{definition.path}` cannot be read: {error.message}"
                file.doubt(definition.span, message, missing and f"to prove it, add {missing}")
    raise_all([] if file.may_guess else errors)
    return programs


def prove(before: Sequence[Program | None], found: Sequence[Definition], target: Dialect) -> None:
    """The new text must be in the target's dialect, read as the old one did, and use only what the target has."""
    if len(found) != len(before) or dialect_of(found[0]).name != target.name:
        hint = f"write `{target.imports['T']}`"
        place = before[0].span if before[0] else None
        raise ScriptError(f"its imports cannot be respelled for {target.name}", place, hint)
    problems: list[ScriptError] = []
    for old, definition in zip(before, found, strict=True):
        if old is None:
            continue
        try:
            new = _read(definition)
        except ScriptError as error:
            problems += [
                ScriptError(f"in the {target.name} dialect, {e.message}", e.span, e.hint) for e in error.errors
            ]
        else:
            problems += [*_changes(old, new, target), *_inexpressible(new, target)]
    raise_all(problems)


def _changes(old: Program, new: Program, target: Dialect) -> Iterator[ScriptError]:
    if difference := first_difference(_essential(old, target), _essential(new, target)):
        spans = (node.span for node in difference.left if node.span and not isinstance(node, n.Var))
        yield ScriptError(
            f"this would mean something else in {target.name}: {difference.reason}", next(spans, old.span)
        )


def _essential(program: Program, target: Dialect) -> Program:
    """Without what the dialects say differently to the same effect.

    Those are whether a view has a statement that declares it, whether a target is a string or a dict, how long a name
    stays visible after its last use, and, where `x = e` is immutable, whether a variable that is never assigned could
    have been.
    """
    assigned = {
        stmt.var
        for stmt in statements(program)
        if isinstance(stmt, n.Assign) or (isinstance(stmt, n.Local) and stmt.value is None)
    }

    def rule(node: n.Node) -> n.Node | Sequence[n.Node] | None:
        match node:
            case n.Var(is_size=True) if "is_size_var" in target.inexpressible:  # `_inexpressible` finds one that stays
                return node.replace(is_size=False)
            case n.Var(mutable=True) if node not in assigned and target.binding is not Binding.MUTABLE:
                return node.replace(mutable=False)
            case n.Local(value=n.Expr() as value) if not node.var.mutable:
                return n.Let(value, node.var, span=node.span)
            case n.DeclBuffer():
                return []
            case n.Scope():
                return _opened(node)
            case n.Target():
                return node.replace(spec=_as_settings(node.spec), host=node.host and _as_settings(node.host))
        return None

    return rewrite(program, rule)


def _opened(scope: n.Scope) -> Sequence[n.Stmt]:
    """Its statements, but for those from the first that acts on the rest of the body: where that ends counts."""
    for position, stmt in enumerate(scope.body):
        if isinstance(stmt, n.Attr | n.LaunchThread | n.Realize):
            return [*scope.body[:position], scope.replace(body=scope.body[position:])]
    return scope.body


def _as_settings(part: n.Node) -> n.Node:
    return n.to_map(target_settings(str(part.value))) if isinstance(part, n.Const) else part


def _inexpressible(program: Program, target: Dialect) -> Iterator[ScriptError]:
    for function in n.as_module(program).prim_funcs.values():
        try:
            function.script(target.name)
        except ScriptError as error:
            yield error.at(function.span)
