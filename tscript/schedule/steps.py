"""The decorator that makes a function a primitive: its steps are recorded, and a refused one changes nothing."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, cast

from tscript.analysis.wellformed import check_scopes
from tscript.arith.solver import TooHard
from tscript.core.diagnostics import ScriptError
from tscript.schedule.errors import ScheduleError, described
from tscript.schedule.finishing import unlabelled
from tscript.schedule.hints import without_stray_hints
from tscript.schedule.state import State, Step

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False)
class Primitive:
    """`kind`, `inputs` and `attrs` say how TVM's JSON holds a step. A `*` spreads a list."""

    name: str
    call: Callable[..., Any]
    signature: inspect.Signature
    kind: str
    inputs: tuple[str, ...]
    attrs: tuple[str, ...]
    is_tvms: bool

    @property
    def gives_list(self) -> bool:
        return str(self.signature.return_annotation).startswith("list")

    def bound(self, *args: Any, **keywords: Any) -> dict[str, Any]:
        try:
            arguments = self.signature.bind(*args, **keywords)
        except TypeError as error:
            raise TypeError(f"{self.name}: {error}") from None
        arguments.apply_defaults()
        return dict(arguments.arguments)

    def apply(self, sch: State, arguments: dict[str, Any]) -> Any:
        spread = inspect.BoundArguments(self.signature, arguments)
        return self.call(sch, *spread.args, **spread.kwargs)


PRIMITIVES: dict[str, Primitive] = {}


def primitive(kind: str = "", inputs: str | None = None, attrs: str = "") -> Callable[[Function], Function]:
    """Register a primitive. One that TVM lacks gives no arguments, and its JSON has every parameter as an input."""

    def register(function: Function) -> Function:
        @wraps(function)
        def step(sch: State, /, *args: Any, **keywords: Any) -> Any:
            if sch.running is not None:  # a part of another step
                return function(sch, *args, **keywords)
            return _recorded(sch, entry, entry.bound(*args, **keywords), lambda: function(sch, *args, **keywords))

        name, whole = function.__name__, inspect.signature(function)
        signature = whole.replace(parameters=list(whole.parameters.values())[1:])
        own = ["*" * (each.kind is each.VAR_POSITIONAL) + each.name for each in signature.parameters.values()]
        layout = tuple(own if inputs is None else inputs.split()), tuple(attrs.split())
        entry = PRIMITIVES[name] = Primitive(
            name, step, signature, kind or name.title().replace("_", ""), *layout, bool(kind)
        )
        return cast("Function", step)

    return register


def _recorded(sch: State, entry: Primitive, arguments: dict[str, Any], take: Callable[[], Any]) -> Any:
    functions, sch.running, sch.touched = sch.functions, arguments, None
    try:
        with sch.undone_on_error():
            result = take()
            before, after = (each.get(sch.touched or "") for each in (functions, sch.functions))
            if before is not None and after is not None and after is not before:
                sch.commit(after := without_stray_hints(before, after))
            if sch.is_detailed and after is not None and after is not before:
                check_scopes(unlabelled(after))
    except TooHard:
        raise ScheduleError(f"{entry.name}: it is too hard to prove that this keeps the results") from None
    except ScriptError as error:
        refused = ScheduleError(f"{entry.name}: {error.message}", error.span, error.hint)
        refused.dependence = getattr(error, "dependence", None)
        if sch.is_detailed and refused.dependence:
            refused.message += described(refused.dependence)
        raise refused from None
    finally:
        sch.running = None
    kept = {name: list(value) if isinstance(value, list) else value for name, value in arguments.items()}
    sch.steps.append(Step(entry, kept, list(result) if isinstance(result, list) else result, before, after))
    return result
