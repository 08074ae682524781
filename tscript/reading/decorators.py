"""What the `T` and `I` namespaces share: their decorators, and the lookup of their other names."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from functools import partial
from types import FrameType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from tscript import parser
from tscript.core.diagnostics import ScriptError
from tscript.dialects import NATIVE, Dialect
from tscript.nodes import OPTIMIZE, IRModule, PrimFunc
from tscript.reading.captured import PythonDecorator
from tscript.reading.context import Context
from tscript.reading.namespaces import tensor_name
from tscript.reading.specials import FORMS, python_span

# The dialect of each function that waits for its class's @I.ir_module.
_MEMBERS: WeakKeyDictionary[Any, Dialect] = WeakKeyDictionary()


class _Decorator(PythonDecorator, ABC):
    """Works bare, and called with options."""

    def __call__(self, definition: Any = None, /, **options: Any) -> Any:
        try:
            settings = self.form.call(Context(), [], options).options
        except ScriptError as error:
            raise error.at(python_span(sys._getframe(1))) from None
        if definition is None:
            return partial(self._apply, settings)
        return self.read(definition, sys._getframe(1), settings)

    def _apply(self, settings: dict[str, bool], definition: Any) -> Any:
        return self.read(definition, sys._getframe(1), settings)

    @abstractmethod
    def read(self, definition: Any, caller: FrameType, settings: dict[str, bool]) -> Any: ...


class PrimFuncDecorator(_Decorator):
    """Reads the function below it as a script. Its options are `private`, `optimize` and `check_well_formed`."""

    form = FORMS["prim_func"]

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect

    def read(self, definition: Any, caller: FrameType, settings: dict[str, bool]) -> Any:
        result = parser.read_decorated_function(definition, caller, self.dialect, check=settings["check_well_formed"])
        if result is definition:
            _MEMBERS[definition] = self.dialect
        if isinstance(result, PrimFunc) and not settings["optimize"]:
            result = result.with_attr(OPTIMIZE, False)
        is_public = isinstance(result, PrimFunc) and result.symbol is not None
        return result.replace(symbol=None) if settings["private"] and is_public else result


class JitDecorator(PrimFuncDecorator):
    """Makes the function below it a kernel that is read and built for each kind of its arguments.

    A parameter takes its type from the call if it has no annotation, and is a constant if it is a `T.constexpr`.
    """

    form = FORMS["jit"]

    def read(self, definition: Any, caller: FrameType, settings: dict[str, bool]) -> Any:
        return parser.read_jit(definition, caller, self.dialect, check=settings["check_well_formed"])


class MacroDecorator(_Decorator):
    """Makes the function below it a macro. With `hygienic=False` it sees the names around each call."""

    form = FORMS["macro"]

    def read(self, definition: Any, caller: FrameType, settings: dict[str, bool]) -> Any:
        return parser.read_decorated_macro(definition, caller)


class ModuleDecorator(_Decorator):
    """Reads the class below it as a module of functions that may call each other."""

    form = FORMS["I.ir_module"]

    def read(self, definition: Any, caller: FrameType, settings: dict[str, bool]) -> IRModule:
        functions = [member for member in vars(definition).values() if isinstance(member, FunctionType)]
        dialect = next((_MEMBERS[function] for function in functions if function in _MEMBERS), NATIVE)
        return parser.read_decorated_class(definition, caller, dialect, check=settings["check_well_formed"])


class NoSuchName(ScriptError, AttributeError):
    """A fault in a script, which to Python's `hasattr` is a missing attribute."""


def lookup(name: str, dialect: Dialect) -> Any:
    """`T.<name>` for Python, which evaluates a function's annotations before its decorator runs."""
    if name.startswith("_"):
        raise AttributeError(name)
    try:
        return tensor_name(name, dialect)
    except ScriptError as error:
        raise NoSuchName(error.message, python_span(sys._getframe(2)), error.hint) from None
