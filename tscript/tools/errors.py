"""What goes wrong in the use of a tool, and not in a script."""

from __future__ import annotations

from collections.abc import Sequence

from tscript.core.diagnostics import ScriptError
from tscript.reading.unbound import Unbound


class Misuse(Exception):
    """A wrong name or argument."""


class KernelRaised(Exception):
    """A call of the user's function ended in an error, which is the cause of this one."""

    def __str__(self) -> str:
        return f"{type(self.__cause__).__name__}: {self.__cause__}"


def missing_definitions(errors: Sequence[ScriptError]) -> str | None:
    """The -D options that may mend the first error, and the others. One with a hint is more likely a typo."""
    first = errors[0]
    if not isinstance(first, Unbound) or not first.lacks or first.hint is not None:
        return None
    lacks = {name for error in errors if isinstance(error, Unbound) for name in error.lacks}
    return " ".join(f"-D {name}=VALUE" for name in sorted(lacks))
