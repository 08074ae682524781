"""Values that give calls, attributes and subscripts their own meaning, and the table of the language's forms."""

from __future__ import annotations

import inspect
import linecache
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

from tscript.core.diagnostics import ScriptError, Source, Span, did_you_mean
from tscript.core.trampoline import run
from tscript.reading.context import ACTIVE, Context

F = TypeVar("F", bound=Callable[..., Any])


class Special:
    """A value with its own meaning for calls, attributes or subscripts. Each may give a task."""

    description = "this"
    takes_unknowns = False  # whether an argument may be a name with no value, which then fails only where it is used

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Any:
        raise ScriptError(f"{self.description} cannot be called")

    def call_as_statement(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Any:
        return self.call(context, args, keywords)

    def attribute(self, context: Context, name: str) -> Any:
        raise ScriptError(f"{self.description} has no attribute `{name}`")

    def subscript(self, context: Context, index: Any) -> Any:
        raise ScriptError(f"{self.description} cannot be indexed")

    # Python itself evaluates the annotations of a decorated function, and the functions that it captures.
    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return _for_python(lambda context: self.call(context, list(args), keywords))

    def __getitem__(self, index: Any) -> Any:
        return _for_python(lambda context: self.subscript(context, index))

    __iter__ = None


def _for_python(work: Callable[[Context], Any]) -> Any:
    try:
        return run(work(ACTIVE.get() or Context()))
    except ScriptError as error:
        raise error.at(python_span(sys._getframe(2))) from None


def python_span(frame: FrameType) -> Span | None:
    """The expression that Python is evaluating in a frame, where its text is known."""
    place = inspect.getframeinfo(frame, context=0).positions
    filename = frame.f_code.co_filename
    source = Source("".join(linecache.getlines(filename, frame.f_globals)), filename)
    if place is None or place.lineno is None or not source.text or place.lineno > len(source.line_starts):
        return None
    line = source.line_text(place.lineno).encode()  # Python counts its columns in bytes
    end = place.end_col_offset if place.end_lineno == place.lineno else None
    before = line[: place.col_offset or 0].decode(errors="ignore")
    text = line[place.col_offset : end].decode(errors="ignore")
    return Span(source, source.line_starts[place.lineno - 1] + len(before), text)


class Form(Special):
    """A name of the language, served by a function that takes the context and then the script's arguments."""

    def __init__(self, name: str, function: Callable[..., Any], title: str | None = None) -> None:
        self.name, self.function = name, function
        self.description = title or (name if name.startswith("R.") else f"T.{name}")
        self.__doc__ = function.__doc__

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Any:
        if order := context.dialect.parameters.get(self.name):
            args, keywords = args[len(order) :], dict(zip(order, args, strict=False)) | keywords
        try:
            return self.function(context, *args, **keywords)
        except TypeError:
            self._check_arguments(args, keywords)
            raise

    def _check_arguments(self, args: list[Any], keywords: dict[str, Any]) -> None:
        signature = inspect.signature(self.function)
        try:
            signature.bind(None, *args, **keywords)
        except TypeError as error:
            known = list(signature.parameters)[1:]
            hint = next((did_you_mean(key, known) for key in keywords if key not in known), None)
            raise ScriptError(f"{self.description}: {error}", hint=hint or f"it takes ({', '.join(known)})") from None

    def __repr__(self) -> str:
        return self.description


FORMS: dict[str, Special] = {}  # by their native names, with no `T.`


def form(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        FORMS.update(dict.fromkeys(names, Form(names[0], function)))
        return function

    return register
