"""The `I` namespace: `from tscript import ir as I`."""

from tscript.reading import decorators as _decorators
from tscript.reading.specials import FORMS as _FORMS

__all__ = ["ir_module", "module_attrs"]

ir_module = _decorators.ModuleDecorator()
module_attrs = _FORMS["I.module_attrs"]
