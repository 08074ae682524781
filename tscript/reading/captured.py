"""Python's own values, as a decorator captures them or a caller gives them."""

from __future__ import annotations

import builtins
import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT64, DType
from tscript.nodes import IRModule, Node, PrimFunc, Var
from tscript.reading.context import ACTIVE, MISSING, Context
from tscript.reading.forms.python import BUILTINS
from tscript.reading.namespaces import Namespace, resolve
from tscript.reading.specials import Special
from tscript.reading.values import Meta, Slices, TypeName, Unknown


@dataclass
class PythonObject(Special):
    """Any other object. Only a decorator, in a program that is running anyway, may call it."""

    value: Any
    may_run: bool

    def __post_init__(self) -> None:
        self.description = f"the Python {type(self.value).__name__} `{getattr(self.value, '__name__', 'object')}`"

    def _run(self, context: Context, function: Any, *args: Any, **keywords: Any) -> Any:
        if not self.may_run:
            raise ScriptError(f"using {self.description} would run Python, which only the decorators do")
        token = ACTIVE.set(context)
        try:
            return adopt(function(*args, **keywords), may_run=True)
        except ScriptError:
            raise
        except Exception as error:
            raise ScriptError(f"{self.description} raised {type(error).__name__}: {error}") from error
        finally:
            ACTIVE.reset(token)

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Any:
        if isinstance(self.value, PrimFunc):
            hint = "put both in an @I.ir_module class"
            raise ScriptError(f"`{self.value.name}` is in no module with this function", hint=hint)
        released = {key: _released(value) for key, value in keywords.items()}
        return self._run(context, self.value, *map(_released, args), **released)

    def attribute(self, context: Context, name: str) -> Any:
        return self._run(context, getattr, self.value, name)

    def subscript(self, context: Context, index: Any) -> Any:
        return self._run(context, lambda: self.value[index])


class PythonDecorator:
    """A decorator as Python calls it. To the reader it is its form."""

    form: Special


def _released(value: Any) -> Any:
    return value.value if isinstance(value, PythonObject) else value


def adopt(value: Any, *, may_run: bool) -> Any:
    """A Python value as the reader holds it."""
    if value is None or isinstance(value, bool | Special | Meta | Slices | Unknown):
        return value
    if isinstance(value, Node) and not isinstance(value, PrimFunc | IRModule):
        return value
    if type(value).__module__ == "numpy" and not callable(value):
        return adopt(value.tolist() if hasattr(value, "tolist") else str(value), may_run=may_run)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if type(value) in (list, tuple, range):
        items = [adopt(item, may_run=may_run) for item in value]
        return tuple(items) if type(value) is tuple else items
    if type(value) is dict:
        return {key: adopt(item, may_run=may_run) for key, item in value.items()}
    if isinstance(value, DType):
        return TypeName(value)
    if type(value).__name__ == "TypeVar":
        return Var(value.__name__, INT64)
    if isinstance(value, ModuleType) and value is not math:
        known = resolve(value.__name__)
        if isinstance(known, Namespace):
            return known
    return value.form if isinstance(value, PythonDecorator) else PythonObject(value, may_run)


class Captured:
    """The names around a decorated definition."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = values
        self.adopted: dict[str, Any] = {}

    def find(self, name: str) -> Any:
        if name not in self.adopted:
            if name not in self.values or (name in BUILTINS and self.values[name] is getattr(builtins, name)):
                return MISSING
            self.adopted[name] = adopt(self.values[name], may_run=True)
        return self.adopted[name]

    def names(self) -> list[str]:
        return list(self.values)
