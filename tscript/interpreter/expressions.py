"""Expressions to steps, from left to right. Each translation gives the register of its value."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tscript import ops
from tscript.diagnostics import ScriptError
from tscript.dtypes import SCALARS, VOID_POINTER, DType
from tscript.interpreter import lanes
from tscript.interpreter.accesses import add_load, add_view
from tscript.interpreter.builtins import function_of, unsupported
from tscript.interpreter.code import ALWAYS, Block, Code
from tscript.interpreter.faults import CannotInterpret
from tscript.interpreter.views import View
from tscript.nodes import Buffer, Call, Expr, FloatImm, FuncCall, IntImm, LetExpr, Load, Shuffle, StringImm, Var
from tscript.nodes.folding import value_of
from tscript.nodes.traversal import walk
from tscript.ops.records import Rule
from tscript.trampoline import Task


def expression(c: Code, expr: Expr | Buffer) -> Task[int] | int:
    """A buffer's value is a Tensor."""
    if type(expr) is Var:
        return c.variable(expr)
    if type(expr) is IntImm or type(expr) is StringImm:
        return c.register(expr.value)
    return _compound(c, expr)


def operands(c: Code, exprs: Iterable[Expr | Buffer]) -> Task[list[int]]:
    registers = []
    for expr in exprs:
        value = expression(c, expr)
        registers.append(value if isinstance(value, int) else (yield value))
    return registers


def converted(c: Code, expr: Expr, dtype: DType) -> Task[int]:
    value: int = yield expression(c, expr)
    cast = None if expr.dtype is dtype else lanes.cast(expr.dtype, dtype)
    return value if cast is None else c.apply(cast, value)


def settled(c: Code, expr: Expr, dtype: DType) -> Task[int]:
    """A register that keeps the value, whatever is assigned later."""
    value: int = yield converted(c, expr, dtype)
    return c.copy(value) if value in c.mutable else value


def view(c: Code, buffer: Buffer) -> Task[int]:
    """A buffer that no statement declares gets its layout where a body first uses it."""
    if buffer not in c.names:
        data = yield converted(c, buffer.data, VOID_POINTER)
        sizes = yield operands(c, (buffer.elem_offset, *buffer.shape, *buffer.strides))
        c.names[buffer] = add_view(c, buffer, [data, *sizes])
    return c.names[buffer]


def access(c: Code, buffer: Buffer, indices: tuple[Expr, ...], mask: Expr | None) -> Task[tuple[int, list[int], int]]:
    source = c.names.get(buffer) or (yield view(c, buffer))
    return source, (yield operands(c, indices)), ALWAYS if mask is None else (yield expression(c, mask))


def _compound(c: Code, expr: Expr | Buffer) -> Task[int]:
    outer, c.span = c.span, expr.span or c.span
    value: int
    if isinstance(expr, Expr) and expr.dtype.is_number and (expr.dtype.scalable or expr.dtype.element not in SCALARS):
        raise CannotInterpret(f"the interpreter cannot compute in {expr.dtype}", c.span)
    match expr:
        case Call(op=op, args=args):
            if op in _SPECIAL or (op.lazy and not args[0].dtype.is_vector):
                value = yield _SPECIAL.get(op, _choice if op.signature.rule is Rule.CHOICE else _logic)(c, expr)
            elif function := function_of(c, expr):
                value = c.apply(function, *(yield operands(c, args)))
            else:
                value = c.apply(unsupported(expr))
        case Load():
            source, indices, mask = yield access(c, expr.buffer, expr.indices, expr.predicate)
            value = add_load(c, source, indices, mask, expr.dtype)
        case FloatImm():
            value = c.register(value_of(expr))
        case Buffer():
            value = c.apply(View.tensor, (yield view(c, expr)))
        case FuncCall():
            value = yield _sibling_call(c, expr)
        case Shuffle(picks=picks):
            joined = c.apply(lambda *parts: sum(map(lanes.as_lanes, parts), ()), *(yield operands(c, expr.vectors)))
            value = c.apply(lambda pool: lanes.from_lanes([pool[pick] for pick in picks]), joined)
        case LetExpr():
            with c.scope():
                c.names[expr.var] = yield converted(c, expr.value, expr.var.dtype)
                value = yield expression(c, expr.body)
        case _ if expr.dtype.kind == "string":
            value = c.register(" ... ")
        case _:
            raise CannotInterpret(f"{expr} stands for something that TVM left out, so it cannot run", c.span)
    c.span = outer
    return value


def _choice(c: Code, call: Call) -> Task[int]:
    chosen, end = c.register(), Block()
    otherwise = c.branch((yield expression(c, call.args[0])))
    for arm, following in zip(call.args[1:], (otherwise, end), strict=True):
        with c.scope():
            c.copy((yield converted(c, arm, call.dtype)), chosen)
        c.jump(end, following)
    return chosen


def _logic(c: Code, call: Call) -> Task[int]:
    holds = c.copy((yield expression(c, call.args[0])))
    end = c.branch(holds if call.op is ops.AND else c.apply(lambda first: not first, holds))
    with c.scope():
        c.copy((yield expression(c, call.args[1])), holds)
    c.jump(end, end)
    return holds


def _address_of(c: Code, call: Call) -> Task[int]:
    (target,) = call.args
    if not isinstance(target, Buffer | Load):
        raise ScriptError("T.address_of takes an element of a buffer", c.span)
    buffer, indices = (target, ()) if isinstance(target, Buffer) else (target.buffer, target.indices)
    source, at, _ = yield access(c, buffer, indices, None)
    return c.apply(lambda view, *at: view.address(*[lanes.as_lanes(index)[0] for index in at]), source, *at)


_SPECIAL: dict[ops.Op, Any] = {
    ops.ADDRESS_OF: _address_of,
    ops.ASSUME: lambda c, call: ALWAYS,
    ops.CAST: lambda c, call: converted(c, call.args[0], call.dtype),
}


def _sibling_call(c: Code, call: FuncCall) -> Task[int]:
    callee = c.functions.get(call.callee)
    if callee is None:
        raise CannotInterpret(f"`{call.callee}` is not a tensor function of this module", c.span)
    arguments = []
    for arg, param in zip(call.args, callee.params, strict=True):
        if param.buffer is not None:
            arguments.append((yield expression(c, _buffer_behind(c, arg, len(param.buffer.shape)))))
        elif isinstance(arg, Buffer):
            arguments.append(c.apply(View.address, (yield view(c, arg))))
        else:
            arguments.append((yield converted(c, arg, param.var.dtype)))
    return c.call(call.callee, arguments)


def _buffer_behind(c: Code, arg: Expr | Buffer, rank: int) -> Expr | Buffer:
    """TVM passes `A.data` for the buffer `A`."""
    if not isinstance(arg, Var):
        return arg
    known = next((node for node in walk(c.func) if isinstance(node, Buffer) and node.data is arg), None)
    return known if known is not None and len(known.shape) == rank else arg
