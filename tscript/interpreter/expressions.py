"""Expressions to steps, from left to right. Each translation gives the register of its value."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from operator import not_

from tscript import ops
from tscript.analysis.threads import launched_by
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import COMPUTED, VOID_POINTER, DType
from tscript.core.trampoline import Task
from tscript.interpreter import lanes
from tscript.interpreter.accesses import add_load, add_view
from tscript.interpreter.builtins import function_of, unsupported
from tscript.interpreter.code import ALWAYS, Block, Code
from tscript.interpreter.faults import CannotInterpret
from tscript.interpreter.launches import SET_DEVICE, add_launch
from tscript.interpreter.memory import Memory, Pointer
from tscript.interpreter.views import View
from tscript.nodes import (
    Buffer,
    Call,
    Expr,
    FloatImm,
    FuncCall,
    IntImm,
    LetExpr,
    Load,
    PrimFunc,
    Shuffle,
    StringImm,
    Var,
    Weight,
)
from tscript.nodes.folding import value_of
from tscript.nodes.traversal import walk
from tscript.ops.records import Rule


def expression(code: Code, expr: Expr | Buffer) -> Task[int] | int:
    """A buffer's value is a Tensor."""
    if type(expr) is Var:
        if expr in code.matched:
            code.apply(View.whole, code.matched[expr])
        return code.variable(expr)
    if type(expr) is IntImm or type(expr) is StringImm:
        return code.register(expr.value)
    return _compound(code, expr)


def operands(code: Code, exprs: Iterable[Expr | Buffer]) -> Task[list[int]]:
    registers = []
    for expr in exprs:
        value = expression(code, expr)
        registers.append(value if isinstance(value, int) else (yield value))
    return registers


def converted(code: Code, expr: Expr, dtype: DType) -> Task[int]:
    value: int = yield expression(code, expr)
    cast = None if expr.dtype is dtype else lanes.cast(expr.dtype, dtype)
    return value if cast is None else code.apply(cast, value)


def settled(code: Code, expr: Expr, dtype: DType) -> Task[int]:
    """A register that keeps the value, whatever is assigned later."""
    value: int = yield converted(code, expr, dtype)
    return code.copy(value) if value in code.mutable else value


def view(code: Code, buffer: Buffer) -> Task[int]:
    """A buffer that no statement declares gets its layout where a body first uses it."""
    if buffer not in code.names:
        data = yield converted(code, buffer.data, VOID_POINTER)
        sizes = yield operands(code, (buffer.elem_offset, *buffer.shape, *buffer.strides))
        code.names[buffer] = add_view(code, buffer, [data, *sizes])
    return code.names[buffer]


def _handed_on(code: Code, buffer: Buffer) -> Task[int]:
    return code.apply(View.whole, (yield view(code, buffer)))


def access(
    code: Code, buffer: Buffer, indices: tuple[Expr, ...], mask: Expr | None
) -> Task[tuple[int, list[int], int]]:
    source = code.names.get(buffer) or (yield view(code, buffer))
    return source, (yield operands(code, indices)), ALWAYS if mask is None else (yield expression(code, mask))


def _compound(code: Code, expr: Expr | Buffer) -> Task[int]:
    outer, code.span = code.span, expr.span or code.span
    value: int
    if isinstance(expr, Expr) and expr.dtype.is_number and (expr.dtype.scalable or expr.dtype.element not in COMPUTED):
        raise CannotInterpret(f"the interpreter cannot compute in {expr.dtype}", code.span)
    match expr:
        case Call():
            value = yield _call(code, expr)
        case Load():
            source, indices, mask = yield access(code, expr.buffer, expr.indices, expr.predicate)
            value = add_load(code, source, indices, mask, expr.dtype)
        case FloatImm():
            value = code.register(value_of(expr))
        case Buffer():
            value = code.apply(View.tensor, (yield _handed_on(code, expr)))
        case Weight():
            value = code.register(Pointer(Memory(memoryview(expr.given.content))))
        case FuncCall():
            value = yield _sibling_call(code, expr)
        case Shuffle():
            value = yield _applied(code, partial(lanes.shuffle, expr.picks), expr.vectors)
        case LetExpr():
            with code.scope():
                code.names[expr.var] = yield converted(code, expr.value, expr.var.dtype)
                value = yield expression(code, expr.body)
        case _ if expr.dtype.kind == "string":  # the text of a message that TVM left out
            value = code.register(" ... ")
        case _:
            raise CannotInterpret(f"{expr} stands for something that TVM left out, so it cannot run", code.span)
    code.span = outer
    return value


def _call(code: Code, call: Call) -> Task[int] | int:
    if call.op in _SPECIAL:
        return _SPECIAL[call.op](code, call)
    if code.collective and call.op in ops.COLLECTIVES:
        return code.collective(call)
    if (name := launched_by(call)) == SET_DEVICE:
        return code.register(0)
    if name and name in code.kernels:
        return _launch(code, call, code.kernels[name])
    if call.op.lazy and not call.args[0].dtype.is_vector:
        return _choice(code, call) if call.op.signature.rule is Rule.CHOICE else _logic(code, call)
    function = function_of(code, call)
    return _applied(code, function, call.args) if function else code.apply(unsupported(call))


def _applied(code: Code, function: lanes.Function, args: Iterable[Expr]) -> Task[int]:
    return code.apply(function, *(yield operands(code, args)))


def _launch(code: Code, call: Call, kernel: PrimFunc) -> Task[int]:
    return add_launch(code, call, kernel, (yield operands(code, call.args[1:])))


def _choice(code: Code, call: Call) -> Task[int]:
    chosen, end = code.register(), Block()
    otherwise = code.branch((yield expression(code, call.args[0])))
    for arm, following in zip(call.args[1:], (otherwise, end), strict=True):
        with code.scope():
            code.copy((yield converted(code, arm, call.dtype)), chosen)
        code.jump(end, following)
    return chosen


def _logic(code: Code, call: Call) -> Task[int]:
    holds = code.copy((yield expression(code, call.args[0])))
    end = code.branch(holds if call.op is ops.AND else code.apply(not_, holds))
    with code.scope():
        code.copy((yield expression(code, call.args[1])), holds)
    code.start(end)
    return holds


def _address_of(code: Code, call: Call) -> Task[int]:
    (target,) = call.args
    if not isinstance(target, Buffer | Load):
        raise ScriptError("T.address_of takes an element of a buffer", code.span)
    if isinstance(target, Buffer):
        return code.apply(View.address, (yield _handed_on(code, target)))
    source, at, _ = yield access(code, target.buffer, target.indices, None)
    return code.apply(lambda view, *at: view.address(*[lanes.as_lanes(index)[0] for index in at]), source, *at)


_SPECIAL: dict[ops.Op, Callable[[Code, Call], Task[int] | int]] = {
    ops.ADDRESS_OF: _address_of,
    ops.ASSUME: lambda code, call: ALWAYS,
    ops.CAST: lambda code, call: converted(code, call.args[0], call.dtype),
}


def _sibling_call(code: Code, call: FuncCall) -> Task[int]:
    callee = code.functions.get(call.callee)
    if callee is None:
        raise CannotInterpret(f"`{call.callee}` is not a tensor function of this module", code.span)
    arguments = []
    for arg, param in zip(call.args, callee.params, strict=True):
        if param.buffer is not None:
            arguments.append((yield expression(code, _buffer_behind(code, arg, len(param.buffer.shape)))))
        elif isinstance(arg, Buffer):
            arguments.append(code.apply(View.address, (yield _handed_on(code, arg))))
        else:
            arguments.append((yield converted(code, arg, param.var.dtype)))
    return code.call(call.callee, arguments)


def _buffer_behind(code: Code, arg: Expr | Buffer, rank: int) -> Expr | Buffer:
    """TVM passes `A.data` for the buffer `A`."""
    if not isinstance(arg, Var):
        return arg
    known = next((node for node in walk(code.func) if isinstance(node, Buffer) and node.data is arg), None)
    return known if known is not None and len(known.shape) == rank else arg
