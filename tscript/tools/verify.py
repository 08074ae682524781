"""Verifies each function of a script, on generated arguments or on the words of a command line."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from tscript.analysis.effects import Effects
from tscript.analysis.signatures import signature_of
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import NOT_IN_NUMPY
from tscript.driver import callable_form, scheduled
from tscript.interpreter.faults import CannotInterpret
from tscript.lowering.pipeline import UserPass
from tscript.nodes import PrimFunc, Program
from tscript.testing.differential import Verdict, public_functions, verdict_on
from tscript.tools.arguments import read_arguments
from tscript.tools.errors import Misuse


def verified(
    program: Program,
    only: str | None,
    words: Sequence[str],
    passes: Sequence[UserPass],
    options: dict[str, Any],
    limits: dict[str, Any],
) -> Iterator[tuple[str, Verdict | CannotInterpret]]:
    """The name of each public function, or of the `only` one, with its verdict or with why it could not run."""
    names = [only] if only else public_functions(program)
    if not names:
        raise ScriptError("the module has no tensor function to run", program.span)
    if words and len(names) > 1:
        raise Misuse(f"say which function the arguments are for: {', '.join(names)}")
    for name in names:
        try:
            args = None
            if words:
                called, _ = scheduled(program, options.get("schedule"))
                args = _arguments(callable_form(called, name, options.get("params")).prim_funcs, name, words)
            yield name, verdict_on(program, name, args, passes, options, **limits)
        except CannotInterpret as error:
            yield name, error


def _arguments(functions: dict[str, PrimFunc], name: str, words: Sequence[str]) -> list[Any]:
    func = functions[name]
    for param in func.params:
        if param.buffer and param.buffer.dtype in NOT_IN_NUMPY:  # the stages are compared as NumPy's arrays
            raise CannotInterpret(f"NumPy has no {param.buffer.dtype} for `{param.name}`")
    return read_arguments(func, None if func.is_packed else signature_of(func, Effects(functions)), words)
