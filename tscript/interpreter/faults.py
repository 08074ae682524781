"""The ways in which a run can stop."""

from __future__ import annotations

import builtins

from tscript.core.diagnostics import ScriptError


class CannotInterpret(ScriptError):
    """The script needs something that the interpreter lacks, such as a GPU's intrinsic."""


class UndefinedBehaviour(ScriptError):
    """The script has no one meaning: it reads memory that was never written, or its threads race."""


class MissingBarrier(UndefinedBehaviour):
    """The threads of a GPU kernel race on shared memory."""


class OutOfSteps(CannotInterpret):
    """The run took more steps than it was allowed."""


class Failure(Exception):
    """An error for the caller, from a step that does not know its place. The machine adds that to the message."""

    def __init__(self, kind: type[Exception], message: str) -> None:
        self.kind, self.message = kind, message


class StrayAccess(Failure):
    """An access out of range that no check in the IR has stopped."""

    def __init__(self, message: str) -> None:
        super().__init__(IndexError, message)


def exception_named(kind: str) -> type[Exception] | None:
    """The built-in class that an error's kind names, if a message is enough to make one."""
    named = getattr(builtins, kind, None)
    if (
        isinstance(named, type)
        and issubclass(named, Exception)
        and not issubclass(named, UnicodeError | ExceptionGroup)
    ):
        return named
    return None
