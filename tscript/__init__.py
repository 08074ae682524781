"""Read, print and compile TVMScript without TVM."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tscript.core.diagnostics import BuildError, ScriptError, ScriptWarning
from tscript.core.version import VERSION as __version__
from tscript.nodes import IRModule, PrimFunc
from tscript.nodes.equality import structural_hash
from tscript.parser import parse, parse_file
from tscript.transforms.comparison import assert_structural_equal, structural_equal

if TYPE_CHECKING:
    from tscript.driver import build, explain, export, interpret, load, lower
    from tscript.runtime.callbacks import get_global_func, register_func
    from tscript.schedule.errors import ScheduleError
    from tscript.schedule.intrinsics import TensorIntrin
    from tscript.schedule.schedule import Schedule, tensorize
    from tscript.schedule.trace import Trace

# Reading and printing do not pay for importing the compiler.
_ON_FIRST_USE = {
    **dict.fromkeys(("build", "explain", "export", "interpret", "load", "lower"), "tscript.driver"),
    **dict.fromkeys(("get_global_func", "register_func"), "tscript.runtime.callbacks"),
    "TensorIntrin": "tscript.schedule.intrinsics",
    **dict.fromkeys(("Schedule", "tensorize"), "tscript.schedule.schedule"),
    "ScheduleError": "tscript.schedule.errors",
    "Trace": "tscript.schedule.trace",
}

__all__ = [
    "BuildError",
    "IRModule",
    "PrimFunc",
    "Schedule",
    "ScheduleError",
    "ScriptError",
    "ScriptWarning",
    "TensorIntrin",
    "Trace",
    "__version__",
    "assert_structural_equal",
    "build",
    "explain",
    "export",
    "get_global_func",
    "interpret",
    "load",
    "lower",
    "parse",
    "parse_file",
    "register_func",
    "structural_equal",
    "structural_hash",
    "tensorize",
]


def _imported(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'tscript' has no attribute {name!r}")
    return getattr(import_module(_ON_FIRST_USE[name]), name)


if not TYPE_CHECKING:  # which would accept any misspelt name
    __getattr__ = _imported
