"""The C of the operators that have no template. A handler gets the call, and its operands as C.

An operand that only names something (a dtype, a C function, the place of a check) is read from the call instead.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tscript import ops
from tscript.backend_c import operators, tagged
from tscript.backend_c.code import Code, Level, array_of, called, compound, infix, literal, prefixed, quoted
from tscript.backend_c.externs import c_function
from tscript.backend_c.types import declaration, dlpack_fields, scalar_type, stored_type
from tscript.backend_c.unit import Unit
from tscript.backend_c.writer import Writer, lane_of
from tscript.diagnostics import ScriptError
from tscript.dtypes import ANY, BOOL, FLOAT64, HANDLE, INT32, INT64, STRING, UINT64, VOID, DType
from tscript.nodes import Call, IntImm, StringImm
from tscript.ops.records import Op

Handler = Callable[[Writer, Call, list[Any]], Code]
HANDLERS: dict[Op, Handler] = {}
NAMING_PARAMS = frozenset(("ptype", "func_name", "place", "spec"))
NOTHING = Code("0", VOID, number=0)

# How many fixed parameters libc's variadic functions have. Some ABIs pass the rest in another way.
_VARIADIC = {"printf": 1, "scanf": 1, "snprintf": 3} | dict.fromkeys(
    ("fprintf", "sprintf", "dprintf", "asprintf", "fscanf", "sscanf", "open", "fcntl", "ioctl", "syslog"), 2
)


def _handles(*handled: Op) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(handled, handler))
        return handler

    return register


def _text(call: Call, position: int) -> str:
    arg = call.args[position]
    if not isinstance(arg, StringImm):
        raise ScriptError(f"`{call.op.signature.params[position]}` of {call.op!r} must be a string literal")
    return arg.value


def _offset(w: Writer, start: Code, size: Code) -> Code:
    """Computed on integers, since the address may be null or outside any object."""
    address = prefixed("(uintptr_t)", tagged.convert(w, start, HANDLE), UINT64)
    return prefixed("(void *)", infix(address, "+", prefixed("(uintptr_t)", size, UINT64), UINT64), HANDLE)


def _statement(w: Writer, text: str) -> Code:
    w.line(text)
    return NOTHING


_PLAIN: dict[Op, Handler] = {
    ops.BROADCAST: lambda w, call, args: operators.broadcast(w, args[0], call.dtype),
    ops.RAMP: lambda w, call, args: operators.ramp(w, args[0], args[1], call.dtype),
    ops.REINTERPRET: lambda w, call, args: operators.reinterpret(w, args[0], call.dtype),
    ops.CAST: lambda w, call, args: tagged.convert(w, args[0], call.dtype),
    ops.TYPE_ANNOTATION: lambda w, call, args: w.zeroed(call.dtype),
    ops.BYTE_OFFSET: lambda w, call, args: _offset(w, *args),
    ops.PRINT: lambda w, call, args: _statement(w, f"ts_print({args[0]});"),
    ops.STRING_JOIN: lambda w, call, args: w.attempt(
        "ts_join", [array_of("tscript_value", args), len(args)], call.dtype
    ),
    ops.STRING_EQUAL: lambda w, call, args: called("ts_string_equal", BOOL, *args),
    ops.STRING_LENGTH: lambda w, call, args: called("ts_string_length", INT64, *args),
    ops.FORMAT: lambda w, call, args: tagged.formatted(w, args[0], _text(call, 1)),
    ops.ADOPT_STRING: lambda w, call, args: w.attempt("ts_adopt", [tagged.convert(w, args[0], HANDLE)], call.dtype),
    ops.BOX: lambda w, call, args: tagged.box(w, args[0], call.dtype),
    ops.UNBOX: lambda w, call, args: tagged.convert(w, args[0], call.dtype),
    ops.CHECKED_UNBOX: lambda w, call, args: tagged.checked_unbox(w, args[0], call.dtype, quoted(_text(call, 1))),
    ops.RETAIN: lambda w, call, args: w.copy(called("tscript_retain", call.dtype, *args)),
    ops.RELEASE: lambda w, call, args: _statement(w, f"tscript_release({args[0]});"),
    ops.RELEASE_ON_EXIT: lambda w, call, args: _statement(w, f"TS_RELEASE_ON_EXIT({args[0]});"),
    ops.TEMPORARY: lambda w, call, args: w.kept(args[0], "TS_OWNED"),
}
HANDLERS.update(_PLAIN)


@_handles(ops.ISNULLPTR)
def _is_null(w: Writer, call: Call, args: list[Code]) -> Code:
    if args[0].dtype.is_tagged:
        return called("ts_is_null", BOOL, *args)
    return called(w.unit.helper("ts_is_null_pointer", "bool", ["const void *"], lambda: "!a"), BOOL, *args)


@_handles(ops.ACCESS_PTR)
def _access_ptr(w: Writer, call: Call, args: list[Code]) -> Code:
    data, offset = args[:2]
    count = operators.cast(w, offset, UINT64)
    return _offset(w, data, infix(count, "*", literal(call.args[0].dtype.bytes, UINT64), UINT64))


@_handles(ops.CALL_EXTERN, ops.CALL_PURE_EXTERN)
def _call_extern(w: Writer, call: Call, args: list[Any]) -> Code:
    symbol = c_function(call)
    assert symbol is not None
    if call.dtype.is_tagged and call.dtype is not STRING:
        raise ScriptError(f"a C function cannot return {call.dtype}")
    values = [arg.data if isinstance(arg, tagged.View) else arg for arg in args]
    values = [value if value.dtype.is_number else tagged.convert(w, value, HANDLE) for value in values]
    result = HANDLE if call.dtype is STRING else call.dtype
    declare = _adapter if symbol in w.unit.prototypes else _unchecked
    value = called(declare(w.unit, symbol, result, [value.dtype for value in values]), result, *map(w.mask, values))
    if call.dtype is STRING:
        return w.attempt("ts_copy_text", [value, quoted(f"{w.interface.func.name}: `{symbol}`")], STRING, "text")
    return _statement(w, f"{value};") if result is VOID else w.copy(value)


def _unchecked(unit: Unit, symbol: str, result: DType, args: list[DType]) -> str:
    """Declared under a name of its own, it cannot clash with a header's prototype or a compiler's builtin."""
    params = [unit.c_type(dtype) for dtype in args]
    if symbol in _VARIADIC:
        params[_VARIADIC[symbol] :] = ["..."]
    declared = ", ".join(params) or "void"
    return unit.numbered(
        f"c_{symbol}",
        (result, declared),
        lambda name: f'{declaration(unit.c_type(result), name)}({declared}) TS_SYMBOL("{symbol}");',
    )


def _adapter(unit: Unit, symbol: str, result: DType, args: list[DType]) -> str:
    """A function that makes the call once the headers are included, so that their macros meet none of our names."""
    prototype = unit.prototypes[symbol]
    names = [f"ts_{position}" for position in range(len(args))]
    nulls = [name for name, arg, c in zip(names, args, prototype.params, strict=False) if c.pointee and arg.is_number]
    call = f"({symbol})({', '.join('0' if name in nulls else name for name in names)})"
    body = "".join(f"(void){name}; " for name in nulls)
    if result is VOID or prototype.result.kind == "void":
        body += f"(void){call};" + " return 0;" * (result is not VOID)
    else:
        body += f"return ({unit.c_type(result)}){call};"

    def text(name: str) -> str:
        params = ", ".join(map(declaration, map(unit.c_type, args), names)) or "void"
        head = f"static inline {declaration(unit.c_type(result), name)}({params})"
        unit.adapters[name] = f"{head} {{ {body} }}"
        return f"{head};"

    return unit.numbered(f"c_{symbol}", (result, *args), text)


@_handles(ops.CALL_PACKED)
def _call_packed(w: Writer, call: Call, args: list[Code]) -> Code:
    return w.attempt("ts_call_packed", [args[0], array_of("tscript_value", args[1:]), len(args) - 1], ANY, "answer")


@_handles(ops.HOLDS)
def _holds(w: Writer, call: Call, args: list[Code]) -> Code:
    kind = called("ts_kind", INT32, tagged.convert(w, args[0], ANY))
    return compound(f"({kind} & ({tagged.kinds_of(call.args[1].dtype)})) != 0", BOOL, Level.COMPARE, kind)


@_handles(ops.NEW_TENSOR)
def _new_tensor(w: Writer, call: Call, shape: list[Code]) -> Code:
    layout = tagged.tensor_fields("NULL", call.args[0].dtype, shape, array_of("int64_t", shape), "NULL")
    return w.attempt("ts_new_tensor", [layout, quoted(w.interface.func.name)], ANY, "tensor")


@_handles(ops.CHECKED_TENSOR)
def _checked_tensor(w: Writer, call: Call, args: list[Code]) -> Code:
    value = w.named(args[0], "given")
    w.attempt("ts_check_tensor", [value, dlpack_fields(call.args[1].dtype), args[1], quoted(_text(call, 3))])
    return called("tscript_as_tensor", HANDLE, value)


def _check_lanes(w: Writer, value: Code, check: Callable[[], None]) -> Code:
    if value.dtype.is_vector:
        w.each_lane(value.dtype.lanes, check)
    else:
        check()
    return value


@_handles(ops.CHECKED_DIVISOR)
def _checked_divisor(w: Writer, call: Call, args: list[Code]) -> Code:
    divisor, place = w.named(args[0], "divisor"), quoted(_text(call, 1))
    message = "%s: integer division or modulo by zero"
    return _check_lanes(w, divisor, lambda: w.fail(f"{lane_of(divisor)} == 0", "ZeroDivisionError", message, place))


@_handles(ops.CHECKED_INDEX)
def _checked_index(w: Writer, call: Call, args: list[Code]) -> Code:
    indices, place = w.named(args[0], "index"), quoted(_text(call, 2))
    index, size = lane_of(indices), lane_of(w.named(args[1], "size"))
    outside = f"(uint64_t){index} >= (uint64_t){size}" + f" || {size} < 0" * (size.number is None or size.number < 0)
    conversion, shown = printed_integer(index)
    message = f"%s: index {conversion} is out of range for size %lld"
    return _check_lanes(w, indices, lambda: w.fail(outside, "IndexError", message, place, shown, f"(long long){size}"))


def printed_integer(value: Code) -> tuple[str, str]:
    """printf's conversion for an integer, and the argument that goes with it."""
    conversion, c_type = ("%llu", "unsigned long long") if value.dtype is UINT64 else ("%lld", "long long")
    return conversion, prefixed(f"({c_type})", value, value.dtype).text


_TENSOR_FIELDS = (
    "data",
    "shape",
    "strides",
    "ndim",
    "code",
    "bits",
    "lanes",
    "byte_offset",
    "device_id",
    "device_type",
)


def _field(w: Writer, call: Call, args: list[Code], dtype: DType) -> str:
    """The field of TVM's numbering that holds a value of `dtype`. Field 15 of a tagged dtype is the whole value."""
    number = call.args[2].value if isinstance(call.args[2], IntImm) else None
    start = tagged.convert(w, args[0], HANDLE).at(Level.UNARY)

    def item(c_type: str) -> str:
        return f"(({c_type} *){start})[{args[1]}]"

    payload = HANDLE if dtype.kind == "handle" else FLOAT64 if dtype.kind == "float" else INT64
    member = {HANDLE: ".as.pointer", FLOAT64: ".as.real", INT64: ".as.integer"}[payload] * (not dtype.is_tagged)
    match number:
        case 0:
            return f"(&{item('tscript_tensor')})"
        case int() if 1 <= number <= len(_TENSOR_FIELDS):
            return f"{item('tscript_tensor')}.{_TENSOR_FIELDS[number - 1]}"
        case 13 | 14 | 15:
            return item("tscript_value") + {13: ".tag", 14: ".short_size", 15: member}[number]
        case 12 | 17:
            return item(stored_type(payload))
    raise ScriptError(f"{call.op!r} has no field {call.args[2]}")


@_handles(ops.STRUCT_GET)
def _struct_get(w: Writer, call: Call, args: list[Code]) -> Code:
    field = compound(_field(w, call, args, call.dtype), call.dtype, Level.POSTFIX, *args)
    is_whole = call.dtype.is_tagged or field.text.startswith(f"(({scalar_type(call.dtype)} *)")
    return field if is_whole else prefixed(f"({scalar_type(call.dtype)})", field, call.dtype)


@_handles(ops.STRUCT_SET)
def _struct_set(w: Writer, call: Call, args: list[Code]) -> Code:
    w.line(f"{_field(w, call, args, args[3].dtype)} = {args[3]};")
    return literal(0, INT32)


@_handles(ops.ALLOC_WORKSPACE, ops.FREE_WORKSPACE)
def _workspace(w: Writer, call: Call, args: list[Code]) -> Code:
    if call.op is ops.ALLOC_WORKSPACE:
        return w.copy(called("ts_allocate", HANDLE, args[2]))
    w.line(f"ts_free({args[2]});")
    return literal(0, INT32)


@_handles(ops.THROW_LAST_ERROR)
def _throw(w: Writer, call: Call, args: list[Code]) -> Code:
    w.fail(None, "MemoryError", "%s: a workspace does not fit in memory", quoted(w.interface.func.name))
    return Code("NULL", HANDLE, number=0)
