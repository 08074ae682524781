"""What the `T` and `I` namespaces share: their decorators, and the lookup of their other names."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from tscript import parser
from tscript.diagnostics import ScriptError
from tscript.dialects import NATIVE, TIRX, Dialect
from tscript.reading.namespaces import tensor_name
from tscript.reading.values import FORMS


def _decorator(form: str, read: Callable[..., Any], dialect_of: Callable[[Any], Dialect]) -> Callable[..., Any]:
    def decorate(definition: Any = None, /, **options: Any) -> Any:
        settings = FORMS[form](**options).options

        def read_definition(target: Any, depth: int = 1) -> Any:
            result = read(target, sys._getframe(depth), dialect_of(target), check=settings["check_well_formed"])
            return result.replace(symbol=None) if settings.get("private") and hasattr(result, "symbol") else result

        return read_definition if definition is None else read_definition(definition, depth=2)

    decorate.__tscript_form__ = FORMS[form]  # type: ignore[attr-defined]
    return decorate


def prim_func_decorator(dialect: Dialect) -> Callable[..., Any]:
    def dialect_of(function: Any) -> Dialect:
        function.__tscript_dialect__ = dialect
        return dialect

    return _decorator("prim_func", parser.read_decorated_function, dialect_of)


def ir_module_decorator() -> Callable[..., Any]:
    def dialect_of(cls: type) -> Dialect:
        return (
            TIRX
            if any(getattr(member, "__tscript_dialect__", None) is TIRX for member in vars(cls).values())
            else NATIVE
        )

    return _decorator("I.ir_module", parser.read_decorated_class, dialect_of)


def lookup(name: str, dialect: Dialect) -> Any:
    try:
        return tensor_name(name, dialect)
    except ScriptError as error:
        raise AttributeError("; ".join(filter(None, (error.message, error.hint)))) from None
