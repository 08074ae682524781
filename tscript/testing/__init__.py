"""Test your own passes: strategies that generate IR, and the assertion that IR reads back from its text.

The strategies need Hypothesis, which `tscript[testing]` installs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tscript.testing.roundtrip import assert_roundtrip

if TYPE_CHECKING:
    from tscript.testing.strategies import expressions, functions, modules, statements

__all__ = ["assert_roundtrip", "expressions", "functions", "modules", "statements"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'tscript.testing' has no attribute {name!r}")
    return getattr(import_module("tscript.testing.strategies"), name)
