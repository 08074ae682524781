"""The signature and the statements of a Relax function."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from tscript.core.diagnostics import ScriptError, did_you_mean
from tscript.core.dtypes import INT64
from tscript.core.trampoline import Task, run
from tscript.dialects import Dialect
from tscript.nodes import Expr, Node, Var, build, to_map
from tscript.nodes import graphs as g
from tscript.nodes.build import describe
from tscript.nodes.traversal import rewrite, walk
from tscript.reading.context import Context, Outside, Surroundings
from tscript.reading.evaluation import evaluate, placed
from tscript.reading.forms.definitions import GRAPH_FUNC, Decorator
from tscript.reading.graphs.operands import MAX_NESTING, GraphContext, Operand
from tscript.reading.graphs.types import as_type, size_named
from tscript.reading.graphs.values import Outputs, as_value, constant
from tscript.reading.specials import Special
from tscript.reading.targets import unpack
from tscript.reading.values import Meta, as_text
from tscript.syntax import tree
from tscript.syntax.lexer import Line
from tscript.syntax.parsing import parse_function


class Members(Special):
    """The name of a module's class, as its Relax functions see it."""

    def __init__(self, name: str, members: Collection[str]) -> None:
        self.description, self.members = f"the module `{name}`", members

    def attribute(self, context: Context, name: str) -> Operand:
        if name not in self.members:
            raise ScriptError(f"{self.description} has no function `{name}`", hint=did_you_mean(name, self.members))
        return Operand(g.GlobalRef(name))


def read_graph(lines: Sequence[Line], surroundings: Surroundings, dialect: Dialect) -> g.GraphFunc:
    context = GraphContext(dialect, Outside(surroundings))
    return _with_scalar_sizes(context, run(_function(context, parse_function(lines), is_local=False)))


def _function(context: GraphContext, syntax: tree.Function, *, is_local: bool) -> Task[g.GraphFunc]:
    marker = (yield evaluate(context, syntax.decorators[0])) if len(syntax.decorators) == 1 else None
    if not (isinstance(marker, Decorator) and marker.kind == GRAPH_FUNC):
        raise ScriptError(f"`{syntax.name}` needs @R.function as its one decorator", syntax.span)
    *statements, last = syntax.body
    if not isinstance(last, tree.Return) or last.value is None:
        raise ScriptError("a Relax function ends by returning a value", last.span)
    outer = context.attrs, context.sizes
    context.attrs, context.sizes = {}, {}
    with context.scope():
        params = yield _parameters(context, syntax)
        result_type = None if syntax.result is None else (yield _type(context, syntax.result))
        context.names.values = context.sizes | context.names.values
        body = yield _steps(context, statements)
        result = placed(last, as_value, context, (yield evaluate(context, last.value)))
    attrs = context.attrs
    context.attrs, context.sizes = outer
    symbol = None if is_local or marker.options["private"] else syntax.name
    if "global_symbol" in attrs:
        if symbol is None:
            raise ScriptError("a private function cannot have a global_symbol", syntax.span)
        symbol = as_text(attrs.pop("global_symbol"), "global_symbol")
    pure = marker.options["pure"]
    return g.GraphFunc(syntax.name, params, result_type, body, result, symbol, pure, to_map(attrs), span=syntax.span)


def _parameters(context: GraphContext, syntax: tree.Function) -> Task[tuple[g.GraphParam, ...]]:
    for name in syntax.type_params:
        context.new_var(name, INT64, syntax.span)
    params: dict[str, g.GraphParam] = {}
    for param in syntax.params:
        if param.stars or param.default is not None or param.annotation is None or param.name in params:
            raise ScriptError("a parameter has a name of its own and a type, and nothing more", param.span)
        written = yield _type(context, param.annotation)
        var = g.GraphVar(param.name, span=param.span)
        _bind(context, var, written)
        params[param.name] = g.GraphParam(written, var, span=param.span)
    return tuple(params.values())


def _type(context: GraphContext, syntax: tree.Syntax) -> Task[g.Type]:
    return placed(syntax, as_type, context, (yield evaluate(context, syntax)))


def _bind(context: GraphContext, var: g.GraphVar, known: g.Type | None) -> None:
    context.types[var] = known
    if context.dialect.scalars_are_sizes and isinstance(known, g.ScalarType) and known.value is None:
        context.scalars[context.new_var(var.name, known.dtype, var.span)] = var
    else:
        context.bind(var.name, Operand(var))


def _with_scalar_sizes(context: GraphContext, function: g.GraphFunc) -> g.GraphFunc:
    """The type of a scalar variable that sizes use gets the size that stands for it."""
    if not context.scalars:
        return function
    used = context.declared.union(walk(function))
    sizes = {var: size for size, var in context.scalars.items() if size in used}

    def rule(node: Node) -> Node | None:
        if isinstance(node, g.GraphParam | g.Binding | g.MatchCast) and node.var in sizes:
            return node.replace(type=g.ScalarType(sizes[node.var].dtype, sizes[node.var]))
        return None

    return rewrite(function, rule)


def _steps(
    context: GraphContext, statements: Sequence[tree.Syntax], outputs: list[g.GraphVar] | None = None
) -> Task[g.Steps]:
    """`outputs` gathers those of R.output, which only a dataflow block may have."""
    steps: list[g.Step] = []
    for syntax in statements:
        try:
            if isinstance(syntax, tree.ExpressionStatement):
                steps += _expression(context, syntax, (yield evaluate(context, syntax.value)), outputs)
            elif type(syntax) in _STATEMENTS:
                steps += yield _STATEMENTS[type(syntax)](context, syntax)
            else:
                raise ScriptError("a Relax function cannot have this statement here")
        except ScriptError as error:
            raise error.at(syntax.span) from None
    return tuple(steps)


def _expression(
    context: GraphContext, syntax: tree.Syntax, value: Any, outputs: list[g.GraphVar] | None
) -> list[g.Step]:
    if isinstance(value, Operand | tuple):
        return [g.Binding(as_value(context, value), None, None, span=syntax.span)]
    if isinstance(value, g.MatchCast):
        return [value]
    if isinstance(value, Outputs) and outputs is not None:
        outputs += value.variables
    elif not isinstance(value, str | None):
        raise ScriptError(f"{describe(value)} does nothing as a statement here")
    return []


def _assignment(context: GraphContext, syntax: tree.Assignment) -> Task[list[g.Step]]:
    if len(syntax.targets) > 1:
        raise ScriptError("a Relax binding has one target")
    (target,), value = syntax.targets, (yield evaluate(context, syntax.value))
    steps: list[g.Step] = []
    if isinstance(value, Operand) and isinstance(target, tree.Tuple | tree.List):
        whole = value.node
        if not isinstance(whole, g.GraphVar):
            whole = g.GraphVar("parts")
            steps.append(g.Binding(value.node, None, whole, span=syntax.span))
        value = [Operand(g.TupleItem(whole, index)) for index in range(len(target.items))]
    return steps + [step for name, part in unpack(context, target, value) for step in _assign(context, name, part)]


def _declaration(context: GraphContext, syntax: tree.Declaration) -> Task[list[g.Step]]:
    if syntax.value is None:
        raise ScriptError("a Relax binding needs a value")
    value = yield evaluate(context, syntax.value)
    return _assign(context, syntax.target, value, (yield _type(context, syntax.annotation)))


def _assign(context: GraphContext, target: tree.Syntax, value: Any, written: g.Type | None = None) -> list[g.Step]:
    if not isinstance(target, tree.Name):
        raise ScriptError("only a name can be assigned", target.span)
    var = g.GraphVar(target.name, span=target.span)
    if isinstance(value, Var) and not value.name:
        _declare_size(context, target.name, value)
        return []
    if isinstance(value, g.MatchCast):  # TVM prints its type a second time, as the annotation
        _bind(context, var, value.type)
        return [value.replace(var=var, span=target.span)]
    if isinstance(value, int | float):
        if isinstance(written, g.ScalarType):
            value = Operand(g.ScalarValue(build.const(value, written.dtype)))
        else:
            value = constant(context, value)
    if not (isinstance(value, Operand | tuple) or (isinstance(value, Expr) and context.dialect.scalars_are_sizes)):
        context.bind(target.name, value.value if isinstance(value, Meta) else value)
        return []
    bound = as_value(context, value)
    _bind(context, var, written or _evident_type(context, bound))
    return [g.Binding(bound, written, var, span=target.span)]


def _declare_size(context: GraphContext, name: str, new: Var) -> None:
    """`n = T.int64()` names the size of that name, if the signature has one."""
    size = size_named(context, name, new.dtype, context.names.find(name))
    if size.dtype is not new.dtype:
        raise ScriptError(f"the size `{name}` is {size.dtype}, and not {new.dtype}")
    if new.is_size and size not in context.declared:  # only the reader holds it so far, so it may still change
        object.__setattr__(size, "is_size", True)
    context.declared.add(size)
    context.bind(name, size)


def _evident_type(context: GraphContext, value: g.Value) -> g.Type | None:
    """Whether a value is a scalar or a tuple, where that shows without knowing any operator."""
    if isinstance(value, g.ScalarValue):
        return g.ScalarType(value.value.dtype)
    if isinstance(value, g.TupleValue):
        return g.TupleType((g.AnyType(),) * len(value.fields))
    if isinstance(value, g.KernelCall):
        return value.result
    return context.types.get(value) if isinstance(value, g.GraphVar) else None


def _dataflow(context: GraphContext, syntax: tree.With) -> Task[list[g.Step]]:
    if syntax.target is not None or not isinstance((yield evaluate(context, syntax.manager)), g.Dataflow):
        raise ScriptError("in a Relax function, `with` opens only R.dataflow()")
    outputs: list[g.GraphVar] = []
    with context.scope():
        body = yield _steps(context, syntax.body, outputs)
        inner = context.names
    for var in outputs:
        size = inner.find(var.name)
        context.bind(var.name, size if isinstance(size, Var) and context.scalars.get(size) is var else Operand(var))
    return [g.Dataflow(body, tuple(outputs), span=syntax.span)]


def _branch(context: GraphContext, syntax: tree.If) -> Task[list[g.Step]]:
    if syntax.clauses[-1].condition is not None:
        raise ScriptError("in a Relax function, `if` needs an `else`")
    if len(syntax.clauses) > MAX_NESTING:
        raise ScriptError(f"in a Relax function, `if` has at most {MAX_NESTING} arms")
    conditions, arms = [], []
    for clause in syntax.clauses:
        if clause.condition is not None:
            conditions.append(as_value(context, (yield evaluate(context, clause.condition))))
        with context.scope():
            arms.append((yield _steps(context, clause.body)))
    names = {var and var.name for var in map(g.last_bound, arms)}
    if len(names) > 1 or not (name := names.pop()):
        raise ScriptError("each arm of this `if` must end by assigning the same name")
    rest = arms.pop()
    for condition, arm in zip(reversed(conditions), reversed(arms), strict=True):
        rest = (g.Branch(condition, arm, rest, g.GraphVar(name, span=syntax.span), span=syntax.span),)
    _bind(context, rest[0].var, None)
    return list(rest)


def _local_function(context: GraphContext, syntax: tree.Function) -> Task[list[g.Step]]:
    var = g.GraphVar(syntax.name, span=syntax.span)
    _bind(context, var, None)  # it may call itself
    return [g.Binding((yield _function(context, syntax, is_local=True)), None, var, span=syntax.span)]


_STATEMENTS: dict[type, Any] = {
    tree.Assignment: _assignment,
    tree.Declaration: _declaration,
    tree.With: _dataflow,
    tree.If: _branch,
    tree.Function: _local_function,
}
