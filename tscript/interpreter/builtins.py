"""The operators that the table gives no lane function. A handler turns a call into a function of its operands."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from tscript import ops
from tscript.core.dtypes import ANY, BOOL, HANDLE, INT8, DType
from tscript.interpreter import externs, lanes, structs, values
from tscript.interpreter.code import Code
from tscript.interpreter.faults import CannotInterpret, Failure
from tscript.interpreter.lanes import Function
from tscript.interpreter.memory import NULL, Memory, Pointer
from tscript.interpreter.values import Tensor, untyped_pointer
from tscript.nodes import Buffer, Call, Expr, StringImm
from tscript.ops.builtins import NEGATIVE_INDEX_HINT
from tscript.ops.records import Op

Handler = Callable[[Code, Call], Function]


def allocate(name: str, size: int, tracked: bool, *extents: int) -> Pointer:
    for extent in extents:
        if extent < 0:
            raise Failure(ValueError, f"`{name}` cannot have the size {extent}")
    try:
        return Pointer(Memory.allocate(size * math.prod(extents), tracked=tracked))
    except MemoryError:
        raise Failure(MemoryError, f"`{name}` does not fit in memory") from None


def _type_of(arg: Expr | Buffer) -> DType:
    return HANDLE if isinstance(arg, Buffer) else arg.dtype


def _same(value: Any) -> Any:
    return value


def _converting(code: Code, call: Call) -> Function:
    return lanes.cast(_type_of(call.args[0]), call.dtype) or _same


def _unbox(code: Code, call: Call) -> Function:
    return untyped_pointer if call.dtype is HANDLE else _converting(code, call)


def _new_tensor(code: Code, call: Call) -> Function:
    dtype = call.args[0].dtype

    def make(_: object, *shape: int) -> Tensor:
        data = allocate("the result", dtype.bytes, False, *shape)
        return Tensor(data, dtype.standard_name, shape, values.compact_strides(shape))

    return make


def _access_ptr(code: Code, call: Call) -> Function:
    size = call.args[0].dtype.bytes
    return lambda _type, data, offset, *_: untyped_pointer(data).moved(offset * size)


def _format(code: Code, call: Call) -> Function:
    return (lambda value, spec: format(bool(value), spec)) if call.args[0].dtype is BOOL else format


def _checked_tensor(code: Code, call: Call) -> Function:
    return lambda value, _type, rank, place: values.checked_tensor(value, call.args[1].dtype, rank, place).fields


def _workspace(_type: int, _device: int, size: int, *_: int) -> Pointer:
    with suppress(MemoryError):
        return Pointer(Memory.allocate(size % 2**64, tracked=True))
    return NULL


def _stack_values(kind: str, count: int) -> Pointer:
    if kind != "tvm_ffi_any":
        raise CannotInterpret(f"the interpreter cannot run T.tvm_stack_alloca of `{kind}`")
    return structs.value_array([None] * count)


def _throw() -> None:
    raise Failure(MemoryError, "a workspace does not fit in memory")


def _checked_divisor(divisor: Any, place: str) -> Any:
    if not all(lanes.as_lanes(divisor)):
        raise ZeroDivisionError(f"{place}: integer division or modulo by zero")
    return divisor


def _checked_index(indices: Any, sizes: Any, place: str) -> Any:
    for lane, index in enumerate(lanes.as_lanes(indices)):
        size = sizes[lane] if type(sizes) is tuple else sizes
        if not 0 <= index < size:
            hint = NEGATIVE_INDEX_HINT if index < 0 else ""
            raise IndexError(f"{place}: index {index} is out of range for size {size}{hint}")
    return indices


def _call_extern(code: Code, call: Call) -> Function:
    buffers = [isinstance(arg, Buffer) for arg in call.args[1:]]
    types = [_type_of(arg) for arg in call.args[1:]]

    def run(name: str, *args: Any) -> Any:
        passed = [arg.data if is_buffer else arg for arg, is_buffer in zip(args, buffers, strict=True)]
        return externs.call_c(name, types, call.dtype, *passed)

    return run


def _call_packed(code: Code, call: Call) -> Function:
    boxes = [lanes.cast(_type_of(arg), ANY) or _same for arg in call.args]
    callee = f"`{call.args[0].value}`" if isinstance(call.args[0], StringImm) else "a packed call"
    result = ANY if call.dtype is HANDLE else call.dtype

    def run(*args: Any) -> Any:
        answer = externs.call_packed(*[box(arg) for box, arg in zip(boxes, args, strict=True)])
        return values.checked_unbox(answer, result, f"{code.func.name}: the result of {callee}")

    return run


def _llvm_intrinsic(code: Code, call: Call) -> Function:
    """TVM's last passes spell math this way."""
    name = call.args[0].value if call.args and isinstance(call.args[0], StringImm) else ""
    if (op := ops.llvm_operator(name, [_type_of(arg) for arg in call.args[1:]], call.dtype)) is None:
        return unsupported(call)
    function, count = lanes.elementwise(op, call.dtype, call.dtype), len(op.signature.params)
    return lambda *args: function(*args[-count:])


def _dp4a(code: Code, call: Call) -> Function:
    if not ops.is_dp4a([_type_of(arg) for arg in call.args]):
        return unsupported(call)

    def bytes_of(value: Any, arg: Expr) -> Any:
        return value if arg.dtype.is_vector else lanes.reinterpret(arg.dtype, INT8.with_lanes(4), value)

    return lambda a, b, total=0: lanes.dot_product(bytes_of(a, call.args[0]), bytes_of(b, call.args[1]), total)


def unsupported(call: Call) -> Function:
    """Fails only if it is reached, so that the rest of the script can run."""
    is_named = call.args and isinstance(call.args[0], StringImm)
    name = f"{call.op!r} of `{call.args[0].value}`" if is_named else repr(call.op)

    def fail(*_: Any) -> None:
        raise CannotInterpret(f"the interpreter cannot run {name}")

    return fail


_FIXED: dict[Op, Function] = {
    ops.SELECT: lanes.select,
    ops.IF_THEN_ELSE: lanes.select,
    ops.ANY_LANE: lambda mask: any(lanes.as_lanes(mask)),
    ops.DOT_PRODUCT: lanes.dot_product,
    ops.ISNULLPTR: values.is_null,
    ops.BYTE_OFFSET: lambda handle, size: untyped_pointer(handle).moved(size),
    ops.PRINT: lambda text: print(text, end="", flush=True),
    ops.STRING_JOIN: lambda *parts: "".join(parts),
    ops.STRING_EQUAL: lambda a, b: a == b,
    ops.STRING_LENGTH: len,
    ops.ADOPT_STRING: externs.adopt_string,
    **dict.fromkeys((ops.TENSOR, ops.RETAIN, ops.RELEASE, ops.RELEASE_ON_EXIT, ops.TEMPORARY), _same),
    ops.CHECKED_DIVISOR: _checked_divisor,
    ops.CHECKED_INDEX: _checked_index,
    ops.ALLOC_WORKSPACE: _workspace,
    ops.FREE_WORKSPACE: lambda *_: 0,
    ops.THROW_LAST_ERROR: _throw,
    ops.OPS["tvm_stack_alloca"]: _stack_values,
    ops.OPS["tvm_thread_invariant"]: _same,
}
_BY_CALL: dict[Op, Handler] = {
    ops.BROADCAST: lambda code, call: lambda value: (value,) * call.dtype.lanes,
    ops.RAMP: lambda code, call: lanes.ramp(call.dtype),
    ops.REINTERPRET: lambda code, call: partial(lanes.reinterpret, call.args[0].dtype, call.dtype),
    ops.TYPE_ANNOTATION: lambda code, call: lambda: lanes.zero(call.dtype),
    ops.ACCESS_PTR: _access_ptr,
    ops.FORMAT: _format,
    ops.BOX: _converting,
    ops.UNBOX: _unbox,
    ops.HOLDS: lambda code, call: lambda value, _: type(value) in values.kinds_of(call.args[1].dtype),
    ops.NEW_TENSOR: _new_tensor,
    ops.CHECKED_UNBOX: lambda code, call: lambda value, place: values.checked_unbox(value, call.dtype, place),
    ops.CHECKED_TENSOR: _checked_tensor,
    ops.STRUCT_GET: lambda code, call: partial(structs.get_field, call.dtype),
    ops.STRUCT_SET: lambda code, call: partial(structs.set_field, call.args[3].dtype),
    ops.CALL_EXTERN: _call_extern,
    ops.CALL_PURE_EXTERN: _call_extern,
    ops.CALL_PACKED: _call_packed,
    ops.DP4A: _dp4a,
    **dict.fromkeys(ops.LLVM_CALLS, _llvm_intrinsic),
}


def function_of(code: Code, call: Call) -> Function | None:
    """What a call computes from its operands, if the interpreter can run it."""
    if call.op.evaluate is not None:
        return lanes.elementwise(call.op, call.args[0].dtype, call.dtype)
    return _BY_CALL[call.op](code, call) if call.op in _BY_CALL else _FIXED.get(call.op)
