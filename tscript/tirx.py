"""The `T` namespace in the tirx spelling: `from tscript import tirx as T`."""

from typing import Any as _Any

from tscript.dialects import TIRX as _DIALECT
from tscript.reading import decorators as _decorators
from tscript.reading.namespaces import tensor_names as _tensor_names

prim_func = _decorators.PrimFuncDecorator(_DIALECT)
jit = _decorators.JitDecorator(_DIALECT)
macro = inline = _decorators.MacroDecorator()


def __getattr__(name: str) -> _Any:
    return _decorators.lookup(name, _DIALECT)


def __dir__() -> list[str]:
    return _tensor_names(_DIALECT)
