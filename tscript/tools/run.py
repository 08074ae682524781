"""Picks a function of a program, and calls it with the words of a command line."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from tscript.core.diagnostics import ScriptError, did_you_mean, listed
from tscript.driver import callable_form, with_callees
from tscript.graph.lowering import built_graphs
from tscript.nodes import PACKED_PREFIX, PrimFunc, Program, as_module
from tscript.runtime.calling import Function
from tscript.tools.arguments import output_positions, read_arguments
from tscript.tools.errors import KernelRaised, Misuse


class Results(NamedTuple):
    value: object  # what was returned, unless that is an array
    arrays: dict[str, Any]  # those that were returned or written, by name


def chosen_function(
    program: Program, name: str | None, words: Sequence[str], options: dict[str, Any]
) -> tuple[Program, PrimFunc]:
    """The function of that name, or the only one, in a program with what it calls; and the tensor function that has
    its parameters."""
    name = name or _only_function(program, words)
    program = with_callees(program, name)
    return program, callable_form(program, name, options.get("params"))[name]


def _only_function(program: Program, words: Sequence[str]) -> str:
    module = as_module(program)
    functions, graphs = module.prim_funcs, [name for name, func in module.graph_funcs.items() if func.symbol]
    if not functions and not graphs:
        raise ScriptError("the module has no tensor function to run", program.span)
    entries = {f"{PACKED_PREFIX}{func.symbol}" for func in functions.values()}
    public = [name for name, func in functions.items() if func.symbol and func.symbol not in entries]
    candidates = [*public, *built_graphs(module)] or (graphs if len(functions) != 1 else []) or list(functions)
    if len(candidates) > 1:
        guess = did_you_mean(words[0], module.names) if words else None
        advice = guess or f"there is {listed([*graphs, *functions])}"
        raise Misuse(f"say which function to run; {advice}")
    return candidates[0]


def call(function: Function, func: PrimFunc, words: Sequence[str]) -> Results:
    """`function` is `func`, built or interpreted."""
    signature = function.signature
    values = read_arguments(func, signature, words)
    try:
        result = function(*map(_passed, values))
    except ScriptError:
        raise
    except Exception as error:
        raise KernelRaised from error
    if signature is None:  # the packed form does not declare what it writes
        written = {f"arg{position}": value for position, value in enumerate(values) if _is_array(value)}
    else:
        written = {signature.params[position].name: values[position] for position in output_positions(signature)}
    if _is_array(result):
        result, written = None, {"result": result} | written
    elif isinstance(result, tuple) and any(map(_is_array, result)):
        written = {f"result_{at}": field for at, field in enumerate(result) if _is_array(field)} | written
        result = tuple(field for field in result if not _is_array(field)) or None
    return Results(result, {name: _as_numbers(array) for name, array in written.items()})


def _is_array(value: object) -> bool:
    return hasattr(value, "__dlpack__")


def _passed(value: Any) -> object:
    if not _is_array(value):
        return value
    from tscript.tools.arrays import for_a_call

    return for_a_call(value)


def _as_numbers(array: object) -> object:
    from tscript.tools.arrays import as_numbers

    return as_numbers(array)
