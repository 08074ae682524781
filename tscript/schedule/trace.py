"""`Trace`: the steps of a schedule, apart from any program."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from tscript.core.diagnostics import ScriptError, counted
from tscript.parser import decoded
from tscript.schedule.errors import ScheduleError
from tscript.schedule.instructions import NOT_OFFERED, Instruction, Name, instructions, results
from tscript.schedule.json_form import read_json, write_json
from tscript.schedule.python_form import line_of, read_python
from tscript.schedule.state import State, Step

__all__ = ["NOT_OFFERED", "Trace"]
_ASSIGNS_TO_LIST = re.compile(r"\s*\[[\w\s,*]*\]\s*=")


class Trace:
    """Steps, in either of TVM's forms. Reading a trace never runs it."""

    def __init__(self, insts: Iterable[Instruction] = ()) -> None:
        self.insts = list(insts)

    @classmethod
    def of(cls, steps: Sequence[Step]) -> Trace:
        return cls(instructions(steps))

    @classmethod
    def from_python(cls, text: str | Sequence[str], filename: str = "<trace>") -> Trace:
        """From calls on `sch`, as `as_python` gives them or `show` prints them."""
        _load_primitives()
        return cls(read_python(text if isinstance(text, str) else "\n".join(text), filename))

    @classmethod
    def from_json(cls, data: Any) -> Trace:
        """From what `as_json` gives, or from a record of MetaSchedule's database. Either may be text."""
        _load_primitives()
        try:
            return cls(read_json(json.loads(data) if isinstance(data, str | bytes) else data))
        except (json.JSONDecodeError, RecursionError) as error:
            raise ScheduleError(f"this is not JSON: {error}") from None

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Trace:
        """From a file in either form."""
        with Path(path).open("rb") as file:
            text, _ = decoded(file, os.fspath(path))
        if not text.lstrip().startswith(("[", "{")) or _ASSIGNS_TO_LIST.match(text):
            return cls.from_python(text, os.fspath(path))
        try:
            return cls.from_json(text)
        except ScheduleError as error:
            raise ScheduleError(f"{path}: {error.message}", hint=error.hint) from None

    @staticmethod
    def apply_json_to_schedule(json_obj: Any, sch: State) -> None:
        """`from_json`, then `apply_to_schedule`."""
        Trace.from_json(json_obj).apply_to_schedule(sch)

    def as_python(self, remove_postproc: bool = False) -> list[str]:
        """A line for each step."""
        return list(map(line_of, self._kept(remove_postproc)))

    def as_json(self, remove_postproc: bool = False) -> list[Any]:
        """The steps in TVM's JSON form."""
        return write_json(self._kept(remove_postproc))

    def _kept(self, remove_postproc: bool) -> list[Instruction]:
        return list(takewhile(lambda each: not remove_postproc or each.primitive.name != "enter_postproc", self.insts))

    def __str__(self) -> str:
        return "".join(f"{line}\n" for line in self.as_python())

    def show(self, **_: Any) -> None:
        """Print the steps as Python."""
        print(self, end="")

    def apply_to_schedule(self, sch: State, remove_postproc: bool = False) -> None:
        """Take every step, or else none."""
        with sch.undone_on_error():
            for _ in Trace(self._kept(remove_postproc)).applying(sch):
                pass

    def applying(self, sch: State) -> Iterator[Instruction]:
        """Take the steps one by one."""
        named: dict[str, Any] = {}
        for number, each in enumerate(self.insts, 1):
            try:
                result = each.primitive.apply(
                    sch, {name: _found(value, named) for name, value in each.arguments.items()}
                )
                _bind(each, results(result), named)
            except (TypeError, ValueError, AttributeError) as error:
                raise ScheduleError(f"step {number}, {each.primitive.name}: {error}", each.span) from error
            except ScriptError as error:
                place = f"at {each.span!r}" if each.span else f"step {number} of the trace"
                raise ScheduleError(
                    f"{error.message}\n  ({place})" if error.span or not each.span else error.message,
                    error.span or each.span,
                    error.hint,
                ) from None
            yield each

    @property
    def regroups(self) -> bool:
        """Whether the trace has a step that may round a sum of floats in another way."""
        return any(each.primitive.name.startswith("rfactor") for each in self.insts)

    def parted(self) -> tuple[Trace, Trace]:
        """The steps for the script, and those from `begin_plan` on."""
        first = list(takewhile(lambda each: each.primitive.name != "begin_plan", self.insts))
        return Trace(first), Trace(self.insts[len(first) :])


def _load_primitives() -> None:
    import tscript.schedule.schedule  # noqa: F401


def _found(value: Any, named: dict[str, Any]) -> Any:
    if isinstance(value, list | tuple):
        parts = (
            _found(each, named) if isinstance(each, Name) and each[0] == "*" else [_found(each, named)]
            for each in value
        )
        return type(value)(each for part in parts for each in part)
    if not isinstance(value, Name):
        return value
    name, _, index = value.removeprefix("*").partition("[")
    if name not in named:
        raise ValueError(f"no earlier step gives `{name}`")
    if index and not -len(named[name]) <= int(index[:-1]) < len(named[name]):
        raise ValueError(f"`{name}` has only {counted(len(named[name]), 'item')}")
    return named[name][int(index[:-1])] if index else named[name]


def _bind(instruction: Instruction, values: list[Any], named: dict[str, Any]) -> None:
    names = instruction.outputs
    if star := [position for position, name in enumerate(names) if name[0] == "*"]:
        end = len(values) - (len(names) - star[0] - 1)
        values = [*values[: star[0]], values[star[0] : end], *values[end:]] if end >= star[0] else values
    if names and len(names) != len(values):
        raise ValueError(f"it gives {counted(len(values), 'result')} here, and the trace names {len(names)}")
    named.update(zip((name.removeprefix("*") for name in names), values, strict=False))
