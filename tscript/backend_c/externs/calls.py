"""Calls of C functions to C."""

from __future__ import annotations

from tscript.backend_c import tagged
from tscript.backend_c.code import NOTHING, Code, called, quoted
from tscript.backend_c.externs.checks import extern_name
from tscript.backend_c.function_writer import Writer
from tscript.backend_c.types import declaration
from tscript.backend_c.unit import Unit
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import HANDLE, STRING, VOID, DType
from tscript.nodes import Call

# How many fixed parameters libc's variadic functions have. Some ABIs pass the rest in another way.
_VARIADIC = {"printf": 1, "scanf": 1, "snprintf": 3} | dict.fromkeys(
    ("fprintf", "sprintf", "dprintf", "asprintf", "fscanf", "sscanf", "open", "fcntl", "ioctl", "syslog"), 2
)


def call_extern(writer: Writer, call: Call, args: list[Code | tagged.View]) -> Code:
    symbol = extern_name(call)
    assert symbol is not None
    if call.dtype.is_tagged and call.dtype is not STRING:
        raise ScriptError(f"a C function cannot return {call.dtype}")
    values = [arg.data if isinstance(arg, tagged.View) else arg for arg in args]
    values = [value if value.dtype.is_number else tagged.convert(writer, value, HANDLE) for value in values]
    result = HANDLE if call.dtype is STRING else call.dtype
    declare = _adapter if symbol in writer.unit.prototypes else _unchecked
    value = called(
        declare(writer.unit, symbol, result, [value.dtype for value in values]), result, *map(writer.mask, values)
    )
    if call.dtype is STRING:
        return writer.attempt("ts_copy_text", [value, quoted(f"{writer.func.name}: `{symbol}`")], STRING, "text")
    if result is not VOID:
        return writer.copy(value)
    writer.line(f"{value};")
    return NOTHING


def _unchecked(unit: Unit, symbol: str, result: DType, args: list[DType]) -> str:
    """Declare a C function under a name of our own, which cannot clash with a header or a compiler's builtin."""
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
    # The only number that passes for a pointer is 0.
    given = zip(names, args, prototype.params, strict=False)
    nulls = [name for name, arg, param in given if param.pointee and arg.is_number]
    call = f"({symbol})({', '.join('0' if name in nulls else name for name in names)})"
    body = "".join(f"(void){name}; " for name in nulls)
    if result is VOID:
        body += f"(void){call};"
    elif prototype.result.kind == "void":
        body += f"(void){call}; return 0;"
    else:
        body += f"return ({unit.c_type(result)}){call};"

    def text(name: str) -> str:
        params = ", ".join(map(declaration, map(unit.c_type, args), names)) or "void"
        head = f"static inline {declaration(unit.c_type(result), name)}({params})"
        unit.adapters[name] = f"{head} {{ {body} }}"
        return f"{head};"

    return unit.numbered(f"c_{symbol}", (result, *args), text)
