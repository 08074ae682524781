"""Read, print and compile TVMScript without TVM."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tscript.comparison import assert_structural_equal, structural_equal
from tscript.diagnostics import ScriptError, ScriptWarning
from tscript.nodes import IRModule, PrimFunc
from tscript.nodes.equality import structural_hash
from tscript.parser import parse, parse_file
from tscript.version import VERSION as __version__

if TYPE_CHECKING:
    from tscript.driver import build, interpret, load, lower

# Reading and printing do not pay for importing the compiler.
_ON_FIRST_USE = dict.fromkeys(("build", "interpret", "load", "lower"), "tscript.driver")

__all__ = [
    "IRModule",
    "PrimFunc",
    "ScriptError",
    "ScriptWarning",
    "__version__",
    "assert_structural_equal",
    "build",
    "interpret",
    "load",
    "lower",
    "parse",
    "parse_file",
    "structural_equal",
    "structural_hash",
]


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'tscript' has no attribute {name!r}")
    return getattr(import_module(_ON_FIRST_USE[name]), name)
