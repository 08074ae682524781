"""TVM's builder of statements, as a helper uses it: `T.buffer_store`, and the frames `T.If`, `T.Then` and `T.Else`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from tscript.core.diagnostics import ScriptError
from tscript.nodes import Body, Buffer, If, Stmt, build
from tscript.reading.context import Context
from tscript.reading.specials import Form, Special
from tscript.reading.values import Slices, as_condition, as_instance, as_list


class Frame(Special):
    """Between `enter` and `exit`, it gathers the statements that are made."""

    def __init__(self, name: str) -> None:
        self.name, self.description = name, f"T.{name}, which a plain function opens"
        self._outer: list[Stmt] | None = None

    def attribute(self, context: Context, name: str) -> Any:
        methods = {"__enter__": self.enter, "__exit__": self.exit}
        return Form(name, methods[name]) if name in methods else super().attribute(context, name)

    def enter(self, context: Context) -> None:
        if context.body is None or not context.macro_depth or self in context.frames:
            raise ScriptError(f"T.{self.name} is opened once, by a plain function that a kernel calls")
        self._outer, context.body = context.body, []
        context.frames.append(self)

    def exit(self, context: Context, *exception: Any) -> None:
        if context.frames[-1:] != [self]:
            raise ScriptError(f"this T.{self.name} is not the frame that was opened last")
        context.frames.pop()
        body, context.body = tuple(context.body or ()), self._outer
        self.finish(context, body)

    def finish(self, context: Context, body: Body) -> None:
        """`T.Then` and `T.Else` give their statements to the `T.If` around them."""
        owner = context.frames[-1] if context.frames else None
        if not isinstance(owner, _Condition) or self.name in owner.arms:
            raise ScriptError(f"T.{self.name} stands once, directly inside a T.If")
        owner.arms[self.name] = body


class _Condition(Frame):
    def __init__(self, context: Context, condition: Any) -> None:
        super().__init__("If")
        self.condition, self.span = as_condition(condition), context.span
        self.arms: dict[str, Body] = {}

    def finish(self, context: Context, body: Body) -> None:
        if body:
            raise ScriptError("the statements of a T.If belong under T.Then or T.Else")
        context.emit(If(self.condition, self.arms.pop("Then", ()), self.arms.pop("Else", ()), span=self.span))


def _arm(name: str, context: Context) -> Frame:
    return Frame(name)


def _store(context: Context, buffer: Any, value: Any, indices: Any) -> None:
    place = Slices(as_instance(buffer, Buffer, "a buffer"), tuple(as_list(indices)))
    context.emit(build.store(buffer, place.vector_indices(), value, span=context.span))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "If": _Condition,
    "Then": partial(_arm, "Then"),
    "Else": partial(_arm, "Else"),
    "buffer_store": _store,
}
BUILDER_FORMS = {name: Form(name, function) for name, function in _FUNCTIONS.items()}
