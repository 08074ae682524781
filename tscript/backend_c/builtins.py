"""The C of the operators that have no template. A handler gets the call, and its operands as C.

An operand that only names something (a dtype, a C function, the place of a check) is read from the call instead.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from tscript import ops
from tscript.backend_c import operators, structs, tagged
from tscript.backend_c.code import NOTHING, Code, Level, array_of, called, compound, infix, literal, prefixed, quoted
from tscript.backend_c.dot_products import dot_product
from tscript.backend_c.externs.calls import call_extern
from tscript.backend_c.function_writer import Writer, lane_of
from tscript.backend_c.types import dlpack_fields
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import ANY, BOOL, HANDLE, INT32, INT64, UINT64
from tscript.nodes import Call, Expr, StringImm
from tscript.ops.builtins import NEGATIVE_INDEX_HINT
from tscript.ops.records import Op

Handler = Callable[[Writer, Call, list[Any]], Code]
_NAMING_PARAMS = frozenset(("ptype", "func_name", "place", "spec"))


def computed_arguments(call: Call) -> list[Expr]:
    """The arguments that a handler gets as C."""
    naming = [position for position, param in enumerate(call.op.signature.params) if param in _NAMING_PARAMS]
    return [arg for position, arg in enumerate(call.args) if position not in naming]


def _text(call: Call, position: int) -> str:
    arg = call.args[position]
    if not isinstance(arg, StringImm):
        raise ScriptError(f"`{call.op.signature.params[position]}` of {call.op!r} must be a string literal")
    return arg.value


def _offset(writer: Writer, start: Code, size: Code) -> Code:
    """A pointer plus a size, computed on integers since the address may be null or outside any object."""
    address = prefixed("(uintptr_t)", tagged.convert(writer, start, HANDLE), UINT64)
    return prefixed("(void *)", infix(address, "+", prefixed("(uintptr_t)", size, UINT64), UINT64), HANDLE)


def _statement(writer: Writer, text: str) -> Code:
    writer.line(text)
    return NOTHING


# Longer handlers are registered below, by decorator.
HANDLERS: dict[Op, Handler] = {
    ops.STRUCT_GET: structs.get_field,
    ops.STRUCT_SET: structs.set_field,
    ops.SELECT: lambda writer, call, args: operators.select_lanes(writer, *args),
    ops.IF_THEN_ELSE: lambda writer, call, args: operators.select_lanes(writer, *args),
    ops.BROADCAST: lambda writer, call, args: operators.broadcast(writer, args[0], call.dtype),
    ops.DOT_PRODUCT: dot_product,
    ops.ANY_LANE: lambda writer, call, args: operators.any_lane(writer, args[0]),
    ops.RAMP: lambda writer, call, args: operators.ramp(writer, args[0], args[1], call.dtype),
    ops.REINTERPRET: lambda writer, call, args: operators.reinterpret(writer, args[0], call.dtype),
    ops.CAST: lambda writer, call, args: tagged.convert(writer, args[0], call.dtype),
    ops.TYPE_ANNOTATION: lambda writer, call, args: writer.zeroed(call.dtype),
    ops.BYTE_OFFSET: lambda writer, call, args: _offset(writer, *args),
    ops.PRINT: lambda writer, call, args: _statement(writer, f"ts_print({args[0]});"),
    ops.STRING_EQUAL: lambda writer, call, args: called("ts_string_equal", BOOL, *args),
    ops.STRING_LENGTH: lambda writer, call, args: called("ts_string_length", INT64, *args),
    ops.FORMAT: lambda writer, call, args: tagged.formatted(writer, args[0], _text(call, 1)),
    ops.BOX: lambda writer, call, args: tagged.box(writer, args[0], call.dtype),
    ops.UNBOX: lambda writer, call, args: tagged.convert(writer, args[0], call.dtype),
    ops.RETAIN: lambda writer, call, args: writer.copy(called("tscript_retain", call.dtype, *args)),
    ops.RELEASE: lambda writer, call, args: _statement(writer, f"tscript_release({args[0]});"),
    ops.RELEASE_ON_EXIT: lambda writer, call, args: _statement(writer, f"TS_RELEASE_ON_EXIT({args[0]});"),
    ops.ALLOC_WORKSPACE: lambda writer, call, args: writer.copy(called("ts_allocate", HANDLE, args[2])),
    ops.TEMPORARY: lambda writer, call, args: writer.kept(args[0], "TS_OWNED"),
}
HANDLERS[ops.CALL_EXTERN] = HANDLERS[ops.CALL_PURE_EXTERN] = call_extern


def _handles(op: Op) -> Callable[[Handler], Handler]:
    return lambda handler: HANDLERS.setdefault(op, handler)


@_handles(ops.ISNULLPTR)
def _is_null(writer: Writer, call: Call, args: list[Code]) -> Code:
    if args[0].dtype.is_tagged:
        return called("ts_is_null", BOOL, *args)
    return called(writer.unit.helper("ts_is_null_pointer", "bool", ["const void *"], lambda: "!a"), BOOL, *args)


@_handles(ops.ACCESS_PTR)
def _access_ptr(writer: Writer, call: Call, args: list[Code]) -> Code:
    data, offset = args[:2]
    count = operators.cast(writer, offset, UINT64)
    return _offset(writer, data, infix(count, "*", literal(call.args[0].dtype.bytes, UINT64), UINT64))


@_handles(ops.CALL_PACKED)
def _call_packed(writer: Writer, call: Call, args: list[Code]) -> Code:
    callee, *passed = args
    return writer.attempt("ts_call_packed", [callee, array_of("tscript_value", passed), len(passed)], ANY, "answer")


@_handles(ops.STRING_JOIN)
def _join(writer: Writer, call: Call, args: list[Code]) -> Code:
    return writer.attempt("ts_join", [array_of("tscript_value", args), len(args)], call.dtype)


@_handles(ops.ADOPT_STRING)
def _adopt(writer: Writer, call: Call, args: list[Code]) -> Code:
    return writer.attempt("ts_adopt", [tagged.convert(writer, args[0], HANDLE)], call.dtype)


@_handles(ops.CHECKED_UNBOX)
def _checked_unbox(writer: Writer, call: Call, args: list[Code]) -> Code:
    return tagged.checked_unbox(writer, args[0], call.dtype, quoted(_text(call, 1)))


@_handles(ops.HOLDS)
def _holds(writer: Writer, call: Call, args: list[Code]) -> Code:
    kind = called("ts_kind", INT32, tagged.convert(writer, args[0], ANY))
    return compound(f"({kind} & ({tagged.kinds_of(call.args[1].dtype)})) != 0", BOOL, Level.COMPARE, kind)


@_handles(ops.NEW_TENSOR)
def _new_tensor(writer: Writer, call: Call, shape: list[Code]) -> Code:
    layout = tagged.tensor_fields("NULL", call.args[0].dtype, shape, array_of("int64_t", shape), "NULL")
    return writer.attempt("ts_new_tensor", [layout, quoted(writer.func.name)], ANY, "tensor")


@_handles(ops.CHECKED_TENSOR)
def _checked_tensor(writer: Writer, call: Call, args: list[Code]) -> Code:
    value = writer.named(args[0], "given")
    writer.attempt("ts_check_tensor", [value, dlpack_fields(call.args[1].dtype), args[1], quoted(_text(call, 3))])
    return called("tscript_as_tensor", HANDLE, value)


@contextmanager
def _for_failing_lanes(writer: Writer, value: Code, may_fail: Callable[[], Code | None]) -> Iterator[None]:
    """The lanes of a vector are tested one by one only if the mask that `may_fail` gives has one on."""
    with ExitStack() as blocks:
        if value.dtype.is_vector:
            if mask := may_fail():
                blocks.enter_context(writer.block(f"if (__builtin_expect({operators.any_lane(writer, mask)}, 0))"))
            blocks.enter_context(writer.each_lane(value.dtype.lanes))
        yield


def _compared(writer: Writer, op: Op, vector: Code, other: Code) -> Code:
    other = other if other.dtype.is_vector else operators.broadcast(writer, other, vector.dtype)
    return operators.apply(writer, op, [vector, other], BOOL.like(vector.dtype))


def _outside(writer: Writer, indices: Code, size: Code) -> Code | None:
    if indices.dtype.element is not size.dtype.element or indices.dtype.bytes * 8 > writer.unit.machine.vector_bits:
        return None
    below = _compared(writer, ops.LT, indices, literal(0, indices.dtype.element))
    return operators.apply(writer, ops.OR, [below, _compared(writer, ops.GE, indices, size)], below.dtype)


@_handles(ops.CHECKED_DIVISOR)
def _checked_divisor(writer: Writer, call: Call, args: list[Code]) -> Code:
    divisor, place = writer.named(args[0], "divisor"), quoted(_text(call, 1))
    message = "%s: integer division or modulo by zero"
    with _for_failing_lanes(
        writer, divisor, lambda: _compared(writer, ops.EQ, divisor, literal(0, divisor.dtype.element))
    ):
        writer.fail(f"{lane_of(divisor)} == 0", "ZeroDivisionError", message, place)
    return divisor


@_handles(ops.CHECKED_INDEX)
def _checked_index(writer: Writer, call: Call, args: list[Code]) -> Code:
    indices, place = writer.named(args[0], "index"), quoted(_text(call, 2))
    sizes = writer.named(args[1], "size")
    index, size = lane_of(indices), lane_of(sizes)
    outside = f"(uint64_t){index} >= (uint64_t){size}"
    if size.number is None or size.number < 0:
        outside += f" || {size} < 0"
    conversion, shown = printed_integer(index)
    message = f"%s: index {conversion} is out of range for size %lld%s"
    hint = f'(long long){index} < 0 ? {quoted(NEGATIVE_INDEX_HINT)} : ""'
    with _for_failing_lanes(writer, indices, lambda: _outside(writer, indices, sizes)):
        writer.fail(outside, "IndexError", message, place, shown, f"(long long){size}", hint)
    return indices


def printed_integer(value: Code) -> tuple[str, str]:
    """printf's conversion for an integer, and the argument that goes with it."""
    conversion, c_type = ("%llu", "unsigned long long") if value.dtype is UINT64 else ("%lld", "long long")
    return conversion, prefixed(f"({c_type})", value, value.dtype).text


@_handles(ops.FREE_WORKSPACE)
def _free_workspace(writer: Writer, call: Call, args: list[Code]) -> Code:
    writer.line(f"ts_free({args[2]});")
    return literal(0, INT32)


@_handles(ops.THROW_LAST_ERROR)
def _throw(writer: Writer, call: Call, args: list[Code]) -> Code:
    writer.fail(None, "MemoryError", "%s: a workspace does not fit in memory", quoted(writer.func.name))
    return Code("NULL", HANDLE, number=0)
