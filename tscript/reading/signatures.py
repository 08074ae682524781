"""Matches the arguments of a call to the parameters of a macro, a helper or a lambda, as Python does."""

from __future__ import annotations

from collections.abc import Sequence
from inspect import Parameter, Signature
from typing import Any

from tscript.core.diagnostics import ScriptError
from tscript.core.trampoline import Task
from tscript.reading.context import Context
from tscript.reading.evaluation import evaluate
from tscript.syntax import tree


def signature_of(context: Context, params: Sequence[tree.Parameter], title: str) -> Task[Signature]:
    """The defaults are evaluated in the scope that the context has open."""
    parameters: list[Parameter] = []
    kind: Any = Parameter.POSITIONAL_OR_KEYWORD
    try:
        for param in params:
            if param.stars == "/":
                parameters = [each.replace(kind=Parameter.POSITIONAL_ONLY) for each in parameters]
                continue
            default = Parameter.empty if param.default is None else (yield evaluate(context, param.default))
            own_kind = {"": kind, "*": Parameter.VAR_POSITIONAL, "**": Parameter.VAR_KEYWORD}[param.stars]
            if param.name:
                parameters.append(Parameter(param.name, own_kind, default=default))
            if param.stars:
                kind = Parameter.KEYWORD_ONLY
        return Signature(parameters)
    except ValueError as error:
        raise ScriptError(f"{title}: {error}", params[0].span) from None


def bound_arguments(signature: Signature, args: list[Any], keywords: dict[str, Any], title: str) -> dict[str, Any]:
    try:
        bound = signature.bind(*args, **keywords)
    except TypeError as error:
        raise ScriptError(f"{title}: {error}", hint=f"it takes ({', '.join(signature.parameters)})") from None
    bound.apply_defaults()
    return dict(bound.arguments)
