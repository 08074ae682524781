"""Reads statements into the body that the context has open."""

from __future__ import annotations

from typing import Any

from tscript.analysis.control import is_jump
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import BOOL
from tscript.core.trampoline import Task
from tscript.dialects import Binding
from tscript.nodes import (
    DECLARATIONS,
    Block,
    Body,
    Break,
    Buffer,
    Continue,
    Expr,
    For,
    If,
    Init,
    Return,
    Scope,
    Stmt,
    Var,
    While,
    build,
    leading_buffers,
    to_map,
)
from tscript.nodes.build import describe
from tscript.reading import bindings, narrowing
from tscript.reading.arrays import Elementwise
from tscript.reading.context import WATCHER, BlockParts, Context, Names, christen
from tscript.reading.evaluation import HANDLERS, evaluate, placed
from tscript.reading.expressions import call
from tscript.reading.forms import statements as forms
from tscript.reading.forms.blocks import Opens
from tscript.reading.forms.loops import Loops, python_range
from tscript.reading.forms.python import format_value
from tscript.reading.helpers import nested_definition
from tscript.reading.iteration import index_count, is_run_time_sequence, items_of
from tscript.reading.joins import declare_joined, is_shared, note_joined
from tscript.reading.namespaces import resolve
from tscript.reading.numbers import truth
from tscript.reading.rebinding import HELD
from tscript.reading.recovery import guarded
from tscript.reading.specials import Special
from tscript.reading.swaps import versioned
from tscript.reading.targets import bind_names
from tscript.reading.values import Slices, as_condition
from tscript.syntax import tree

_ANY_CONDITION = Var("condition", BOOL)  # stands in for a faulty one, so that the body under it is still read


def read_statements(context: Context, statements: list[tree.Syntax]) -> Task[None]:
    watch = WATCHER.get()
    for syntax in versioned(context, statements) if context.has_swaps else statements:
        context.names.statement = syntax
        if watch:
            watch(context, syntax, False)
        try:
            yield guarded(context, syntax, evaluate(context, syntax))
        except ScriptError as error:
            raise error.at(syntax.span) from None
        if watch:
            watch(context, syntax, True)
        if context.is_generic and context.body and isinstance(context.body[-1], Return):
            break  # what follows `if y is None: return x` may have no meaning for these arguments


def read_body(context: Context, statements: list[tree.Syntax]) -> Task[Body]:
    with context.nested_body() as body:
        yield read_statements(context, statements)
    return context.finished(body)


def _expression(context: Context, syntax: tree.ExpressionStatement) -> Task[None]:
    written = syntax.value
    value = (
        yield call(context, written, is_statement=True) if type(written) is tree.Call else evaluate(context, written)
    )
    if isinstance(value, Var) and isinstance(written, tree.Call):
        return  # a declaration whose variable gets no name
    if isinstance(value, Expr | Slices | int | float):
        context.span = syntax.span
        forms.evaluate(context, value)
    elif isinstance(value, BlockParts | Opens | Loops | Special | Elementwise):
        raise ScriptError(f"{describe(value)} does nothing as a statement")


def _return(context: Context, syntax: tree.Return) -> Task[None]:
    value = None if syntax.value is None else (yield evaluate(context, syntax.value))
    context.span = syntax.span
    forms.ret(context, value)


def _assert(context: Context, syntax: tree.Assert) -> Task[None]:
    condition = yield evaluate(context, syntax.condition)
    passed = narrowing.assuming(context, condition, True)
    context.narrowed = narrowing.assuming(context, condition, False)
    message = None if syntax.message is None else (yield evaluate(context, syntax.message))
    context.span, context.narrowed = syntax.span, passed
    forms.assertion(context, condition, message)


def _raise(context: Context, syntax: tree.Raise) -> Task[None]:
    error = syntax.error
    kind, args = (error.callee, error.args) if isinstance(error, tree.Call) else (error, [])
    if not isinstance(kind, tree.Name | tree.Attribute) or len(args) > 1 or any(type(a) is tree.Pair for a in args):
        raise ScriptError("`raise` takes an exception with one message", hint='write `raise ValueError(f"...")`')
    message = format_value(context, (yield evaluate(context, args[0]))) if args else ""
    context.span = syntax.span
    forms.assertion(context, False, [message], kind.name)


def _keyword(context: Context, syntax: tree.Keyword) -> None:
    if syntax.span.text == "break":
        context.emit(Break(span=syntax.span))
    elif syntax.span.text == "continue":
        context.emit(Continue(span=syntax.span))


def _import(context: Context, syntax: tree.Import) -> None:
    context.names.values |= {name: resolve(path, context.dialect) for name, path in syntax.paths.items()}


def _if(context: Context, syntax: tree.If) -> Task[None]:
    """A condition that is known while reading leaves no branch: its clause is taken or dropped."""
    branches: list[tuple[tree.Clause, Expr, Body]] = []
    rest: Body = ()
    paths = []  # what is known on each way to the next statement
    arms: list[Names] = []  # the scopes of those ways
    before: dict[int, list[Stmt]] = {}  # what the condition of an `elif` needs, by the count of the branches above it
    declare_joined(context, syntax.span)
    for clause in syntax.clauses:
        checkpoint = context.checkpoint()
        test = yield guarded(context, clause, _test(context, clause))
        if branches and (needed := context.prepared_since(checkpoint)):
            before.setdefault(len(branches), []).extend(needed)
        if test is False:
            continue
        if test is True:
            if branches:
                rest = yield _arm(context, clause, arms)
                note_joined(context, syntax.span, arms)
            else:
                yield read_statements(context, clause.body)
            break
        test = _ANY_CONDITION if test is None else test
        otherwise = narrowing.assuming(context, test, False)
        context.narrowed = narrowing.assuming(context, test, True)
        body = yield _arm(context, clause, arms)
        branches.append((clause, test, body))
        if not _leaves(body):
            paths.append(context.narrowed)
        context.narrowed = otherwise
    if not (paths and _leaves(rest)):
        paths.append(context.narrowed)
    context.narrowed = narrowing.either(paths)
    for number, (clause, test, body) in reversed(list(enumerate(branches, 1))):
        rest = (If(test, body, (*before.get(number, ()), *rest), span=clause.span),)
    context.emit(*rest)


def _arm(context: Context, clause: tree.Clause, arms: list[Names]) -> Task[Body]:
    with context.nested_body() as statements:
        yield read_statements(context, clause.body)
        names = context.names
    body = context.finished(statements)
    if not _leaves(body):
        arms.append(names)
    return body


def _test(context: Context, clause: tree.Clause) -> Task[Expr | bool]:
    if clause.condition is None:
        return True
    condition = yield evaluate(context, clause.condition)
    if isinstance(condition, Expr | Slices):
        return placed(clause.condition, as_condition, truth(context, condition))
    if not isinstance(condition, int | float | str | tuple | list | dict | None):
        hint = "reduce it with `.any()` or `.all()`" if isinstance(condition, Buffer | Elementwise) else None
        raise ScriptError(f"a condition must be a bool, not {describe(condition)}", clause.span, hint)
    return bool(condition)


def _leaves(body: Body) -> bool:
    """Whether every way through a body ends in a jump."""
    bodies = [body]
    for each in bodies:
        last = each[-1] if each else None
        if isinstance(last, If):
            bodies += (last.then, last.orelse)
        elif last is None or not is_jump(last):
            return False
    return True


def _refuse_else(orelse: tree.Clause | None) -> None:
    if orelse is not None:
        hint = "put its statements after the loop, under a flag if the loop can `break`"
        raise ScriptError("a loop cannot have an `else`", orelse.span, hint)


def _for(context: Context, syntax: tree.For) -> Task[None]:
    with context.scope():
        nest, item = (yield guarded(context, syntax, _open_loops(context, syntax))) or ((), None)
        with context.nested_body() as statements:
            if item is not None:
                context.names.values[HELD] = item
                bindings.bind_item(context, syntax.target, item)
            yield read_statements(context, syntax.body)
        body = context.finished(statements)
    for loop in reversed(nest):
        body = (context.loops.pop(loop.var).replace(body=body),)
    context.emit(*body)
    if context.dialect.binding is Binding.BY_USE and not context.macro_depth:
        outer = [context.names.find(name) for name in tree.bound_names(syntax) if not is_shared(context, name)]
        context.hidden_by_loop.update(var for var in outer if isinstance(var, Var) and var in context.sites)


def _open_loops(context: Context, syntax: tree.For) -> Task[tuple[list[For], Any]]:
    """The loops of a `for`, outermost first and without their bodies. Their variables get their names.

    A loop over items also gives the item, which its body then names.
    """
    _refuse_else(syntax.orelse)
    loops = yield evaluate(context, syntax.iterable)
    if isinstance(loops, list | tuple) or (is_run_time_sequence(loops) and not isinstance(loops, Loops)):
        context.span = syntax.iterable.span
        items = placed(syntax.iterable, items_of, context, loops)
        (loop,) = python_range(context, index_count(context, items)).nest
        context.bound.add(christen(loop.var, "index"))
        context.loops[loop.var] = loop = loop.replace(span=syntax.span)
        return [loop], items.item(loop.var)
    if not isinstance(loops, Loops):
        message = f"a loop goes over `range`, T.grid or their kin, an array or a list, not over {describe(loops)}"
        raise ScriptError(message, syntax.iterable.span, "count with `for i in range(...)`, and index by `i`")
    # Each use of a range gets variables of its own, since a name may hold one.
    nest = [loop.replace(var=Var("", loop.var.dtype, span=syntax.target.span), span=syntax.span) for loop in loops.nest]
    variables = [loop.var for loop in nest]
    is_lone = len(nest) == 1 and not (loops.is_grid and isinstance(syntax.target, tree.Tuple | tree.List))
    counters = variables[0] if is_lone else variables
    is_item = any(is_shared(context, name) for name in tree.bound_names(syntax))
    if not is_item:
        bind_names(context, syntax.target, counters)
    context.bound.update(christen(var, "index") if is_item else var for var in variables)
    context.loops.update(zip(variables, nest, strict=True))
    return nest, counters if is_item else None


def _while(context: Context, syntax: tree.While) -> Task[None]:
    checkpoint = context.checkpoint()
    test = yield guarded(context, syntax, _loop_test(context, syntax))
    needed = context.prepared_since(checkpoint)
    body = yield read_body(context, syntax.body)
    if needed and test is not None:
        test, body = build.TRUE, (*needed, If(build.negated(test), (Break(),), span=syntax.span), *body)
    context.emit(While(_ANY_CONDITION if test is None else test, body, span=syntax.span))


def _loop_test(context: Context, syntax: tree.While) -> Task[Expr]:
    _refuse_else(syntax.orelse)
    return placed(syntax.condition, as_condition, truth(context, (yield evaluate(context, syntax.condition))))


def _with(context: Context, syntax: tree.With) -> Task[None]:
    outer_block = context.block
    with context.nested_body() as statements:
        # Under a faulty first line, the body is read as a block's, which may hold anything.
        opened = (yield guarded(context, syntax, _open(context, syntax))) or BlockParts("")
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
        scope = Scope(body, span=syntax.span)
        context.emit(scope)
        if opened is Opens.DECLARATION:
            context.written_as_with.add(scope)


def _open(context: Context, syntax: tree.With) -> Task[BlockParts | Opens]:
    value = yield evaluate(context, syntax.manager)
    is_opening = isinstance(value, BlockParts | Opens)
    if not is_opening and not (context.body and isinstance(context.body[0], DECLARATIONS)):
        raise ScriptError(f"`with` opens a block or a declaration, not {describe(value)}", syntax.manager.span)
    if syntax.target is not None:
        bind_names(context, syntax.target, value)
    return value if is_opening else Opens.DECLARATION


def _block(parts: BlockParts, body: list[Stmt], syntax: tree.With) -> Block:
    for position, statement in enumerate(body):
        if isinstance(statement, Init):
            body.insert(leading_buffers(body), body.pop(position))
    reads, writes = parts.regions.get("reads"), parts.regions.get("writes")
    axes, attrs = tuple(parts.axes), to_map(parts.attrs)
    return Block(parts.name, parts.predicate, axes, tuple(body), reads, writes, attrs, span=syntax.span)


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
    tree.Function: nested_definition,
    tree.Raise: _raise,
}
