"""What a library exports: a plain and a packed entry for each public function, and its manifest.

Entries use only the instructions that every CPU of the target's family has, until they know that this one has the rest.
"""

from __future__ import annotations

from collections.abc import Iterable

from tscript.backend_c.code import Names, identifier
from tscript.backend_c.interface import Interface
from tscript.backend_c.unit import Unit
from tscript.diagnostics import ScriptError
from tscript.dtypes import INT32, VOID
from tscript.nodes import PACKED_PREFIX, PrimFunc

MANIFEST_SYMBOL = PACKED_PREFIX + "__tscript_manifest__"

_PLAIN_ENTRY = """\
TS_ANY_CPU {prototype} {{
    return ts_cpu_suits() ? {body}({args}) : ts_refuse_cpu(error);
}}"""
_PACKED_ENTRY = """\
TS_ANY_CPU TS_SHARED int {symbol}(void *self, void *args, int32_t count, void *result) {{
    tscript_error error;
    int32_t status = 0;
    if (!ts_cpu_suits()) return ts_raise_for_cpu();
    return {body}(self, args, count, result, &status, &error) || status ? ts_raise(&error, status) : 0;
}}"""
MANIFEST_ENTRY = f"""\
TS_ANY_CPU TS_SHARED int {MANIFEST_SYMBOL}(void *self, void *args, int32_t count, tscript_value *result) {{
    (void)self, (void)args, (void)count;
    if (!ts_cpu_suits()) return ts_raise_for_cpu();
    *result = tscript_retain((tscript_value){{TSCRIPT_STRING, 0, {{.pointer = &ts_manifest}}}});
    return 0;
}}"""


def called_as(entry: PrimFunc) -> str:
    """The name by which a host calls a packed function."""
    assert entry.symbol is not None
    return entry.symbol.removeprefix(PACKED_PREFIX)


def packed_symbol(name: str) -> str:
    return PACKED_PREFIX + identifier(name)


def plain_entry(interface: Interface, unit: Unit, names: Names) -> str:
    prototype, args = interface.prototype(unit, names, interface.exported_name)
    passed = [*args, *["result"] * (interface.func.result is not VOID), "error"]
    return _PLAIN_ENTRY.format(prototype=prototype, body=interface.name, args=", ".join(passed))


def packed_entries(interfaces: Iterable[Interface]) -> list[str]:
    entries: dict[str, str] = {}
    for interface in interfaces:
        func = interface.func
        if not func.is_packed or func.symbol is None:
            continue
        kinds = [var.dtype.kind for var in interface.variables]
        if kinds != ["handle", "handle", "int", "handle"] or func.result is not INT32:
            wanted = "(self: T.handle, args: T.handle, num_args: T.int32, result: T.handle) -> T.int32"
            raise ScriptError(f"a packed function must be {wanted}", func.span)
        symbol = packed_symbol(called_as(func))
        if symbol in entries or symbol == MANIFEST_SYMBOL:
            raise ScriptError(f"two functions would both be exported as `{symbol}`", func.span)
        entries[symbol] = _PACKED_ENTRY.format(symbol=symbol, body=interface.name)
    return list(entries.values())
