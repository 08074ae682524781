"""Matches the arguments of each call between functions to the callee's parameters."""

from __future__ import annotations

from collections.abc import Iterator

from tscript import ops
from tscript.analysis.conversions import converted
from tscript.analysis.layouts import strides_of, wide
from tscript.arith.analyzer import Analyzer
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT64, VOID
from tscript.lowering.context import Context
from tscript.nodes import (
    Assert,
    Buffer,
    Evaluate,
    Expr,
    FuncCall,
    Node,
    Param,
    PrimFunc,
    Return,
    Stmt,
    StringImm,
    Var,
    build,
)
from tscript.nodes.traversal import rewrite, walk
from tscript.transforms.checks import place
from tscript.transforms.substitute import free_variables, substitute


def check_calls(func: PrimFunc, context: Context) -> list[PrimFunc]:
    if not any(isinstance(node, FuncCall) for node in walk(func.body)):
        return [func]
    facts = Analyzer.of(func)
    buffers = {node.data: node for node in reversed(list(walk(func))) if isinstance(node, Buffer)}
    checkers: list[PrimFunc] = []

    def rule(node: Node) -> Node | None:
        if not isinstance(node, FuncCall):
            return None
        try:
            call = _matched(node, context, buffers)
            if not list(_shape_checks(call, context.functions[call.callee], facts, place(func, call))):
                return call
        except ScriptError as error:
            raise error.at(node.span) from None
        checkers.append(_checker(call, context, place(func, call)))
        return call.replace(callee=checkers[-1].name)

    return [rewrite(func, rule), *checkers]


def _checker(call: FuncCall, context: Context, where: str) -> PrimFunc:
    """A function that takes any sizes, checks them, and makes the call: so they are checked only if it is made."""
    callee, params = context.functions[call.callee], []
    for arg, param in zip(call.args, callee.params, strict=True):
        if isinstance(arg, Buffer):
            shape, strides = (
                tuple(Var(name, INT64) for _ in each) for name, each in (("size", arg.shape), ("step", arg.strides))
            )
            params.append(Param(param.var.replace(), build.new_buffer(param.name, shape, arg.dtype, strides=strides)))
        else:
            params.append(Param(param.var.replace(), None))
    inner = call.replace(args=tuple(param.buffer or param.var for param in params))
    body = *_shape_checks(inner, callee, Analyzer(), where), Evaluate(inner) if call.dtype is VOID else Return(inner)
    return PrimFunc(context.fresh_name(f"{callee.name}_checked"), tuple(params), body, call.dtype, span=call.span)


def _matched(call: FuncCall, context: Context, buffers: dict[Expr, Buffer]) -> FuncCall:
    callee = context.functions.get(call.callee)
    if callee is None:
        raise ScriptError(f"`{call.callee}` is not a tensor function of this module")
    if call.dtype is not callee.result:
        raise ScriptError(f"`{call.callee}` calls itself, so its result needs an annotation: `-> T.{callee.result}`")
    pairs = zip(call.args, callee.params, strict=True)
    return call.replace(
        args=tuple(_argument(arg, param, f"`{param.name}` of `{callee.name}`", buffers) for arg, param in pairs)
    )


def _argument(arg: Expr | Buffer, param: Param, what: str, buffers: dict[Expr, Buffer]) -> Expr | Buffer:
    wanted = param.buffer
    if wanted is None:
        address = build.call(ops.ADDRESS_OF, arg[(0,) * len(arg.shape)]) if isinstance(arg, Buffer) else arg
        return converted(address, param.var.dtype, what)
    if isinstance(arg, Var) and arg.dtype.kind == "handle":
        # TVM passes `A.data`. With no buffer of the right rank over it, a fixed shape is taken on trust.
        known = buffers.get(arg)
        if known is not None and len(known.shape) == len(wanted.shape):
            arg = known
        elif free_variables(wanted) == [wanted.data]:
            arg = wanted.replace(data=arg, name=arg.name)
    if not isinstance(arg, Buffer):
        raise ScriptError(f"{what} is a buffer, but this is {build.describe(arg)}")
    if arg.dtype is not wanted.dtype or len(arg.shape) != len(wanted.shape):
        found, declared = (f"{each.dtype} with {len(each.shape)} dimensions" for each in (arg, wanted))
        raise ScriptError(f"{what} is {declared}, but `{arg.name}` is {found}")
    return arg


def _shape_checks(call: FuncCall, callee: PrimFunc, facts: Analyzer, where: str) -> Iterator[Stmt]:
    values: dict[Var, Expr] = {}
    sizes: list[tuple[Expr, Expr, Expr, str]] = []
    for arg, param in zip(call.args, callee.params, strict=True):
        if isinstance(arg, Expr):
            values[param.var] = arg
        elif wanted := param.buffer:
            for axis, size in enumerate(arg.shape):
                sizes.append((wanted.shape[axis], size, build.FALSE, f"{param.name}.shape[{axis}]"))
                if wanted.strides or arg.strides:
                    strides = (wanted.strides or strides_of(wanted))[axis], strides_of(arg)[axis]
                    sizes.append((*strides, build.apply(ops.LE, size, 1), f"{param.name}.strides[{axis}]"))
    for declared, actual, _, _ in sizes:
        if isinstance(declared, Var):
            values.setdefault(declared, build.cast(actual, declared.dtype))
    for declared, actual, is_moot, what in sizes:
        expected = wide(substitute(declared, values))
        gap = (facts.exact(expected) - facts.exact(wide(actual))).value
        if gap and is_moot is build.FALSE:
            sizes_shown = [getattr(size, "value", size) for size in map(facts.canonical, (expected, actual))]
            raise ScriptError(f"`{callee.name}` needs {what} to be {sizes_shown[0]}, but it is {sizes_shown[1]}")
        if gap != 0:
            message = (
                StringImm(f"{where}: {callee.name} needs {what} to be "),
                expected,
                StringImm(", but it is "),
                actual,
            )
            yield Assert(
                build.any_of((is_moot, build.equal(expected, wide(actual)))), message, "ValueError", span=call.span
            )
