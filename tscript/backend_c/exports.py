"""What a library exports: a plain and a packed entry for each public function, and its manifest.

Entries use only the instructions that every CPU of the target's family has, until they know that this one has the rest.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from tscript.backend_c.functions import CFunction
from tscript.backend_c.names import Names, identifier
from tscript.backend_c.symbols import Symbols
from tscript.backend_c.unit import Unit
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT32, VOID
from tscript.nodes import PACKED_PREFIX

MANIFEST_SYMBOL = PACKED_PREFIX + "__tscript_manifest__"

_PLAIN_BODY = "    return ts_cpu_suits() ? {body}({args}) : ts_refuse_cpu(error);"
_PACKED_PARAMS = "void *self, void *args, int32_t count, void *result"
_PACKED_ARGS = "self, args, count, result"
_PACKED_BODY = """\
    tscript_error error;
    int32_t status = 0;
    if (!ts_cpu_suits()) return ts_raise_for_cpu();
    return {body}({args}, &status, &error) || status ? ts_raise(&error, status) : 0;"""
MANIFEST_ENTRY = f"""\
TS_ANY_CPU TS_SHARED int {MANIFEST_SYMBOL}(void *self, void *args, int32_t count, tscript_value *result) {{
    (void)self, (void)args, (void)count;
    if (!ts_cpu_suits()) return ts_raise_for_cpu();
    *result = tscript_retain((tscript_value){{TSCRIPT_STRING, 0, {{.pointer = &ts_manifest.object}}}});
    return 0;
}}"""


class Entry(NamedTuple):
    """An exported function that returns an int, in pieces of C."""

    symbol: str
    linkage: str
    params: str
    args: str  # the names of `params`
    body: str

    def definition(self, symbols: Symbols) -> str:
        linkage = "TS_HIDDEN " if symbols.cpu else self.linkage
        return f"TS_ANY_CPU {linkage}int {symbols.entry(self.symbol)}({self.params}) {{\n{self.body}\n}}"


def packed_symbol(name: str) -> str:
    return PACKED_PREFIX + identifier(name)


def plain_entry(c_function: CFunction, unit: Unit, names: Names) -> Entry:
    assert c_function.exported_name
    params, chosen = c_function.parameters(unit, names)
    args = ", ".join([*chosen, "error"] if c_function.func.result is VOID else [*chosen, "result", "error"])
    return Entry(c_function.exported_name, "", params, args, _PLAIN_BODY.format(body=c_function.name, args=args))


def packed_entries(c_functions: Iterable[CFunction]) -> list[Entry]:
    entries: dict[str, Entry] = {}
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
        body = _PACKED_BODY.format(body=c_function.name, args=_PACKED_ARGS)
        entries[symbol] = Entry(symbol, "TS_SHARED ", _PACKED_PARAMS, _PACKED_ARGS, body)
    return list(entries.values())
