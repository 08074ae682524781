# Generated from the table of operators and the forms. Do not edit: run `make generated`.

from typing import Any

def ir_module(definition: Any = None, *, check_well_formed: Any = True, s_tir: Any = False) -> Any:
    """Reads the class below it as a module of functions that may call each other."""

def module_attrs(attrs: Any) -> Any:
    """Sets attributes of the function or module."""
