"""What a library exports: a plain and a packed entry for each public function, and its manifest.

Entries use only the instructions that every CPU of the target's family has, until they know that this one has the rest.
"""

from __future__ import annotations

from collections.abc import Iterable

from tscript.backend_c.functions import CFunction
from tscript.backend_c.names import Names, identifier
from tscript.backend_c.unit import Unit
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT32, VOID
from tscript.nodes import PACKED_PREFIX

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
    *result = tscript_retain((tscript_value){{TSCRIPT_STRING, 0, {{.pointer = &ts_manifest.object}}}});
    return 0;
}}"""


def packed_symbol(name: str) -> str:
    return PACKED_PREFIX + identifier(name)


def plain_entry(c_function: CFunction, unit: Unit, names: Names) -> str:
    prototype, args = c_function.prototype(unit, names, c_function.exported_name)
    passed = [*args, "error"] if c_function.func.result is VOID else [*args, "result", "error"]
    return _PLAIN_ENTRY.format(prototype=prototype, body=c_function.name, args=", ".join(passed))


def packed_entries(c_functions: Iterable[CFunction]) -> list[str]:
    entries: dict[str, str] = {}
    for c_function in c_functions:
        func = c_function.func
        if not func.is_packed or func.symbol is None:
            continue
        kinds = [var.dtype.kind for var in c_function.variables]
        if kinds != ["handle", "handle", "int", "handle"] or func.result is not INT32:
            wanted = "(self: T.handle, args: T.handle, num_args: T.int32, result: T.handle) -> T.int32"
            raise ScriptError(f"a packed function must be {wanted}", func.span)
        symbol = packed_symbol(func.entry_name)
        if symbol in entries or symbol == MANIFEST_SYMBOL:
            raise ScriptError(f"two functions would both be exported as `{symbol}`", func.span)
        entries[symbol] = _PACKED_ENTRY.format(symbol=symbol, body=c_function.name)
    return list(entries.values())
