"""A function of a buffer's indices, as text, so that a trace can hold it."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tscript.core.dtypes import INT32
from tscript.nodes import Buffer, Expr, Var, build
from tscript.schedule.errors import refusal
from tscript.schedule.expressions import read, written


@dataclass(frozen=True)
class IndexMap:
    names: tuple[str, ...]
    results: tuple[str, ...]

    @classmethod
    def of(cls, function: IndexMap | Callable[..., Any], rank: int) -> IndexMap:
        own = inspect.signature(function).parameters.values() if callable(function) else ()
        names = (
            [each.name for each in own if each.kind is not each.VAR_POSITIONAL]
            if callable(function)
            else list(function.names)
        )
        if len(names) > rank or (len(names) < rank and len(own) <= len(names)):
            raise refusal(f"the function takes {len(names)} indices, and the buffer has {rank}")
        if not callable(function):
            return function
        variables: dict[str, Var | Buffer] = {
            name: Var(name, INT32) for name in (*names, *(f"i{n}" for n in range(len(names), rank)))
        }
        found = function(*variables.values())
        results = found if isinstance(found, list | tuple) else [found]
        return cls(tuple(variables), tuple(written(build.literal(each), variables) for each in results))

    @classmethod
    def read(cls, function: ast.Lambda) -> IndexMap:
        parts = function.body.elts if isinstance(function.body, ast.Tuple | ast.List) else [function.body]
        return cls(tuple(each.arg for each in function.args.args), tuple(map(ast.unparse, parts)))

    def applied(self, variables: Sequence[Var]) -> tuple[Expr, ...]:
        return tuple(read(text, dict(zip(self.names, variables, strict=True))) for text in self.results)

    def __str__(self) -> str:
        return f"lambda {', '.join(self.names)}: ({', '.join(self.results)},)"
