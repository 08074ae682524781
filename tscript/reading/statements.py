"""Reads statements into the body that the context has open."""

from __future__ import annotations

from tscript.diagnostics import ScriptError
from tscript.nodes import (
    DECLARATIONS,
    Block,
    Body,
    Break,
    Continue,
    Expr,
    If,
    Init,
    Return,
    Scope,
    Stmt,
    Var,
    While,
    leading_buffers,
    to_map,
)
from tscript.nodes.build import describe
from tscript.reading import bindings, narrowing
from tscript.reading.context import BlockParts, Context
from tscript.reading.evaluation import HANDLERS, evaluate, placed
from tscript.reading.expressions import bind_names
from tscript.reading.forms import statements as forms
from tscript.reading.forms.blocks import Opens
from tscript.reading.forms.loops import Loops
from tscript.reading.macros import nested_macro
from tscript.reading.namespaces import resolve
from tscript.reading.values import Slices, Special, as_condition
from tscript.syntax import tree
from tscript.trampoline import Task


def read_statements(context: Context, statements: list[tree.Syntax]) -> Task[None]:
    for syntax in statements:
        try:
            yield HANDLERS[type(syntax)](context, syntax)
        except ScriptError as error:
            raise error.at(syntax.span) from None


def read_body(context: Context, statements: list[tree.Syntax]) -> Task[Body]:
    with context.nested_body() as body:
        yield read_statements(context, statements)
    return context.finished(body)


def _expression(context: Context, syntax: tree.ExpressionStatement) -> Task[None]:
    value = yield evaluate(context, syntax.value)
    if isinstance(value, Var) and isinstance(syntax.value, tree.Call):
        return  # a declaration whose variable gets no name
    if isinstance(value, Expr | Slices | int | float):
        context.span = syntax.span
        forms.evaluate(context, value)
    elif isinstance(value, BlockParts | Opens | Loops | Special):
        raise ScriptError(f"{describe(value)} does nothing as a statement")


def _return(context: Context, syntax: tree.Return) -> Task[None]:
    value = None if syntax.value is None else (yield evaluate(context, syntax.value))
    context.span = syntax.span
    forms.ret(context, value)


def _assert(context: Context, syntax: tree.Assert) -> Task[None]:
    condition = yield evaluate(context, syntax.condition)
    passed, context.narrowed = (narrowing.assuming(context, condition, holds) for holds in (True, False))
    message = None if syntax.message is None else (yield evaluate(context, syntax.message))
    context.span, context.narrowed = syntax.span, passed
    forms.assertion(context, condition, message)


def _keyword(context: Context, syntax: tree.Keyword) -> None:
    if syntax.span.text in ("break", "continue"):
        context.emit((Break if syntax.span.text == "break" else Continue)(span=syntax.span))


def _import(context: Context, syntax: tree.Import) -> None:
    context.names.values |= {name: resolve(path, context.dialect) for name, path in syntax.paths.items()}


def _if(context: Context, syntax: tree.If) -> Task[None]:
    branches: list[tuple[tree.Clause, Expr, Body]] = []
    rest: Body = ()
    paths = []  # what is known on each way to the next statement
    for clause in syntax.clauses:
        condition = True if clause.condition is None else (yield evaluate(context, clause.condition))
        if isinstance(condition, Expr | Slices):
            test = placed(clause.condition or clause, as_condition, condition)
            context.narrowed, otherwise = (narrowing.assuming(context, test, holds) for holds in (True, False))
            branches.append((clause, test, body := (yield read_body(context, clause.body))))
            paths += [] if _leaves(body) else [context.narrowed]
            context.narrowed = otherwise
        elif not isinstance(condition, int | float | str | tuple | list | dict | None):
            raise ScriptError(f"a condition must be a bool, not {describe(condition)}", clause.span)
        elif condition:
            rest = (yield read_body(context, clause.body) if branches else read_statements(context, clause.body)) or ()
            break
    paths += [] if paths and _leaves(rest) else [context.narrowed]
    context.narrowed = narrowing.either(paths)
    for clause, test, body in reversed(branches):
        rest = (If(test, body, rest, span=clause.span),)
    context.emit(*rest)


def _leaves(body: Body) -> bool:
    """Whether every way through a body ends in a jump."""
    bodies = [body]
    for each in bodies:
        if each and isinstance(last := each[-1], If):
            bodies += (last.then, last.orelse)
        elif not (each and isinstance(each[-1], Return | Break | Continue)):
            return False
    return True


def _refuse_else(orelse: tree.Clause | None) -> None:
    if orelse is not None:
        hint = "put its statements after the loop, under a flag if the loop can `break`"
        raise ScriptError("a loop cannot have an `else`", orelse.span, hint)


def _for(context: Context, syntax: tree.For) -> Task[None]:
    _refuse_else(syntax.orelse)
    loops = yield evaluate(context, syntax.iterable)
    if not isinstance(loops, Loops):
        message = f"a loop counts over `range`, T.grid, T.parallel or their kin, not over {describe(loops)}"
        raise ScriptError(message, syntax.iterable.span, "count with `for i in range(...)`, and index by `i`")
    # Each use of a range gets variables of its own, since a name may hold one.
    nest = [loop.replace(var=Var("", loop.var.dtype, span=syntax.target.span), span=syntax.span) for loop in loops.nest]
    variables = [loop.var for loop in nest]
    is_lone = len(nest) == 1 and not (loops.is_grid and isinstance(syntax.target, tree.Tuple | tree.List))
    with context.scope():
        bind_names(context, syntax.target, variables[0] if is_lone else variables)
        context.bound.update(variables)
        context.loops.update(zip(variables, nest, strict=True))
        body = yield read_body(context, syntax.body)
    for loop in reversed(nest):
        body = (context.loops.pop(loop.var).replace(body=body),)
    context.emit(*body)


def _while(context: Context, syntax: tree.While) -> Task[None]:
    _refuse_else(syntax.orelse)
    condition = placed(syntax.condition, as_condition, (yield evaluate(context, syntax.condition)))
    context.emit(While(condition, (yield read_body(context, syntax.body)), span=syntax.span))


def _with(context: Context, syntax: tree.With) -> Task[None]:
    outer_block = context.block
    with context.nested_body() as statements:
        opened = yield evaluate(context, syntax.manager)
        if not isinstance(opened, BlockParts | Opens) and not (statements and isinstance(statements[0], DECLARATIONS)):
            raise ScriptError(f"`with` opens a block or a declaration, not {describe(opened)}", syntax.manager.span)
        if syntax.target is not None:
            bind_names(context, syntax.target, opened)
        if isinstance(opened, BlockParts):
            context.block = opened
        yield read_statements(context, syntax.body)
        context.block = outer_block
    body = context.finished(statements)
    if isinstance(opened, BlockParts):
        context.emit(_block(opened, list(body), syntax))
    elif opened is Opens.INIT:
        context.emit(Init(body, span=syntax.span))
    else:
        context.emit(scope := Scope(body, span=syntax.span))
        if opened is not Opens.SCOPE:
            context.written_as_with.add(scope)


def _block(parts: BlockParts, body: list[Stmt], syntax: tree.With) -> Block:
    for position, statement in enumerate(body):
        if isinstance(statement, Init):
            body.insert(leading_buffers(body), body.pop(position))
    reads, writes = parts.regions.get("reads"), parts.regions.get("writes")
    return Block(
        parts.name,
        parts.predicate,
        tuple(parts.axes),
        tuple(body),
        reads,
        writes,
        to_map(parts.attrs),
        span=syntax.span,
    )


HANDLERS |= {
    tree.Clause: lambda context, syntax: read_statements(context, syntax.body),
    tree.ExpressionStatement: _expression,
    tree.Assignment: bindings.assignment,
    tree.Declaration: bindings.declaration,
    tree.Update: bindings.update,
    tree.Return: _return,
    tree.Assert: _assert,
    tree.Keyword: _keyword,
    tree.Import: _import,
    tree.If: _if,
    tree.For: _for,
    tree.While: _while,
    tree.With: _with,
    tree.Function: nested_macro,
}
