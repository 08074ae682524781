"""Test your own passes: strategies that generate IR, assertions about its text and its results, and a reducer.

The strategies need Hypothesis, which `tscript[testing]` installs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tscript.testing.roundtrip import assert_roundtrip

if TYPE_CHECKING:
    from tscript.testing.differential import Finding, assert_same_results, verify
    from tscript.testing.dumps import verify_dumps
    from tscript.testing.intrinsics import assert_implements
    from tscript.testing.reduction import reduce, same_finding, same_roundtrip_failure
    from tscript.testing.strategies import expressions, functions, modules, samples, statements

_ON_FIRST_USE = {
    **dict.fromkeys(("Finding", "assert_same_results", "verify"), "differential"),
    "verify_dumps": "dumps",
    "assert_implements": "intrinsics",
    **dict.fromkeys(("reduce", "same_finding", "same_roundtrip_failure"), "reduction"),
    **dict.fromkeys(("expressions", "functions", "modules", "samples", "statements"), "strategies"),
}

__all__ = [
    "Finding",
    "assert_implements",
    "assert_roundtrip",
    "assert_same_results",
    "expressions",
    "functions",
    "modules",
    "reduce",
    "same_finding",
    "same_roundtrip_failure",
    "samples",
    "statements",
    "verify",
    "verify_dumps",
]


def _imported(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'tscript.testing' has no attribute {name!r}")
    return getattr(import_module(f"tscript.testing.{_ON_FIRST_USE[name]}"), name)


if not TYPE_CHECKING:  # which would accept any misspelt name
    __getattr__ = _imported
