"""A translation unit: the types, helpers and constants that the functions of one C file share, made on demand."""

from __future__ import annotations

import re
from collections.abc import Callable

from tscript.backend_c.code import MASK_BITS, Code, Level, quoted, utf8
from tscript.backend_c.externs.prototypes import Prototypes
from tscript.backend_c.symbols import Symbols
from tscript.backend_c.types import check_buildable, computed_as, declaration, padded, scalar_type, short_name
from tscript.core import dtypes
from tscript.core.dtypes import STRING, DType
from tscript.core.options import Options
from tscript.machine import machine_for


def string_object(name: str, text: str) -> str:
    """A string that is never freed, since it has no deleter."""
    lines = "\n    ".join(map(quoted, re.findall(r"[^\n]{1,200}\n?|\n", text) or [""]))
    header = "{TS_ONE_REFERENCE, TSCRIPT_STRING, 0, NULL}"
    return f"TS_SUPPORT ts_static_string {name} = {{{{NULL}}, {{{header},\n    {lines}, {len(utf8(text))}}}}};"


class Unit:
    def __init__(self, options: Options, prototypes: Prototypes, symbols: Symbols) -> None:
        self.symbols = symbols
        self.prototypes = prototypes  # of the C functions that the user's headers declare
        self.adapters: dict[str, str] = {}  # the functions that call those, which go after the headers
        self.exact = options.exact  # no vector math
        self.machine = machine_for(options)  # it guides choices, and the C is right for any other
        self.definitions: dict[str, str] = {}  # by name, each after those that it uses
        self._numbered: dict[tuple[str, object], str] = {}

    def define(self, name: str, text: Callable[[], str]) -> str:
        """Gives `name`, and makes its definition if there is none yet."""
        if name not in self.definitions:
            self.definitions[name] = text()
        return name

    def numbered(self, hint: str, key: object, text: Callable[[str], str]) -> str:
        """One definition for each key. `text` is given its name."""
        name = self._numbered.setdefault((hint, key), f"ts_{hint}_{len(self._numbered)}")
        return self.define(name, lambda: text(name))

    def helper(self, name: str, result: str, params: list[str], body: Callable[[], str]) -> str:
        """A function of a, b, c and so on that returns the expression `body`."""

        def text() -> str:
            names, value = "abcdefgh"[: len(params)], body()
            head = f"TS_SUPPORT inline {declaration(result, name)}({', '.join(map(declaration, params, names))})"
            excuses = "".join(f"(void){param}; " for param in names if not re.search(rf"\b{param}\b", value))
            return f"{head} {{ {excuses}return {value}; }}"

        return self.define(name, text)

    def c_type(self, dtype: DType, mask_bits: int = MASK_BITS) -> str:
        if not dtype.is_vector:
            return scalar_type(dtype)
        check_buildable(dtype)
        element = dtypes.dtype(f"int{mask_bits}") if dtype.kind == "bool" else computed_as(dtype).element
        name, size = f"ts_{short_name(element)}x{padded(dtype.lanes)}", element.bytes * padded(dtype.lanes)
        return self.define(name, lambda: f"typedef {scalar_type(element)} {name} __attribute__((vector_size({size})));")

    def view_type(self, c_type: str) -> str:
        """A type through which memory of any type and alignment may be used."""
        name = f"ts_{c_type.removeprefix('ts_').replace(' *', '_pointer').replace('*', '_pointer')}_view"
        return self.define(name, lambda: f"typedef {c_type} {name} __attribute__((may_alias, aligned(1)));")

    def weight(self, name: str, dtype: DType) -> Code:
        start = self.symbols.weights_pointer
        self.define(start, lambda: f"extern TS_HIDDEN const char *volatile {start};")
        return Code(f"({scalar_type(dtype)})({start} + {self.symbols.weights[name]})", dtype, Level.UNARY)

    def string(self, text: str) -> Code:
        name = self.numbered("text", text, lambda name: string_object(name, text))
        return Code(f"TS_POINTING(TSCRIPT_STRING, &{name}.object)", STRING, Level.POSTFIX)
