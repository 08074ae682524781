# Generated from the table of operators and the forms. Do not edit: run `make generated`.

from collections.abc import Callable
from typing import Any, overload

from tscript.nodes import IRModule

class _Module(IRModule):
    """The functions of a decorated class are its attributes."""

    def __getattr__(self, name: str) -> Any: ...

@overload
def ir_module(definition: Callable[..., Any], /, *, check_well_formed: bool = True, s_tir: bool = False) -> _Module:
    """Reads the class below it as a module of functions that may call each other."""

@overload
def ir_module(*, check_well_formed: bool = True, s_tir: bool = False) -> Callable[[Callable[..., Any]], _Module]:
    """Reads the class below it as a module of functions that may call each other."""

def module_attrs(attrs: Any) -> Any:
    """Sets attributes of the function or module."""
