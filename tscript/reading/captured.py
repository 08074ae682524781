"""Python's own values, as a decorator captures them or a caller gives them."""

from __future__ import annotations

import builtins
import numbers
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from tscript.core import dtypes
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT64, DType
from tscript.nodes import IRModule, Node, PrimFunc, Var
from tscript.reading.arrays import Elementwise
from tscript.reading.context import ACTIVE, MISSING, Context
from tscript.reading.forms import numpy
from tscript.reading.forms.python import BUILTINS
from tscript.reading.namespaces import Namespace, resolve
from tscript.reading.specials import Special
from tscript.reading.values import ConstantArray, Meta, Slices, TypeName, Unknown, as_dtype, names_a_type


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
        if isinstance(self.value, PrimFunc | PythonKernel):
            return _reader_of(self.value).call(context, args, keywords)
        given = (*args, *keywords.values())
        # Python itself computes with a list of expressions, as in `np.prod(A.shape)`.
        is_run_time = any(numpy.is_run_time(each) for each in given if not isinstance(each, tuple | list))
        if (own := self._own_form()) and (is_run_time or context.is_generic or own.description == "prange"):
            return own.call(context, args, keywords)
        if context.is_generic:
            self._refuse_library(is_run_time or any(map(numpy.is_run_time, given)))
        released = {key: _released(value) for key, value in keywords.items()}
        return self._run(context, self.value, *map(_released, args), **released)

    def _refuse_library(self, is_run_time: bool) -> None:
        """Python would call it once, while reading, where a generic function means a call each time."""
        owner = getattr(self.value, "__self__", None)
        module = getattr(self.value, "__module__", None) or type(owner or self.value).__module__
        name = getattr(self.value, "__name__", "this")
        if "random" in module or module in ("time", "secrets"):
            hint = "call it outside the kernel, and pass what it gives, such as an array of random numbers"
            raise ScriptError(f"a kernel cannot call `{name}` of `{module.lstrip('_')}`", hint=hint)
        if is_run_time and module.partition(".")[0] in ("numpy", "scipy", "math", "cmath", "builtins"):
            hint = "write its loops, or call it outside the kernel and pass the result"
            raise ScriptError(f"a kernel cannot call `{name}` on run-time values", hint=hint)

    def _own_form(self) -> Special | None:
        """What stands for a function of `math` or NumPy where Python's own cannot be called."""
        if names_a_type(self):
            return TypeName(as_dtype(self))
        for library, forms in numpy.LIBRARIES.items():
            members = vars(sys.modules[library]) if library in sys.modules else {}
            if own := next((form for name, form in forms.items() if members.get(name, MISSING) is self.value), None):
                return own
        return None

    def attribute(self, context: Context, name: str) -> Any:
        return self._run(context, getattr, self.value, name)

    def subscript(self, context: Context, index: Any) -> Any:
        return self._run(context, lambda: self.value[index])


class PythonKernel:
    """A kernel that is read when it is called."""

    reader: Special


def _reader_of(kernel: PrimFunc | PythonKernel) -> Special:
    """IR that no decorator made is read from its own text, since a call may need it specialised."""
    if not hasattr(kernel, "reader") and isinstance(kernel, PrimFunc):
        from tscript.parser import definitions

        functions = [each.replace(callees=()) for each in (kernel, *kernel.callees)]
        found: Any = definitions("".join(each.script() for each in functions), filename=f"<{kernel.name}>")
        object.__setattr__(kernel, "reader", found[0].function)
    reader: Special = kernel.reader
    return reader


class PythonDecorator:
    """A decorator as Python calls it. To the reader it is its form."""

    form: Special


def _released(value: Any) -> Any:
    return value.value if isinstance(value, PythonObject) else value


def adopt(value: Any, *, may_run: bool) -> Any:
    """A Python value as the reader holds it."""
    if value is None or isinstance(value, bool | Special | Meta | Slices | Unknown | ConstantArray | Elementwise):
        return value
    if isinstance(value, Node) and not isinstance(value, PrimFunc | IRModule):
        return value
    if type(value).__name__ == "ndarray" and value.ndim and value.dtype.kind in "biuf" and value.itemsize <= 8:
        return ConstantArray.of(value.tolist(), dtypes.dtype(value.dtype.name))
    if type(value).__module__ in ("numpy", "numpy.dtypes") and not callable(value):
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
    if isinstance(value, ModuleType) and value.__name__.partition(".")[0] in ("tscript", "tvm", "typing"):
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
