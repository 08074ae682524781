"""Runs the functions of a module on a caller's values."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from tscript.diagnostics import ScriptError
from tscript.dtypes import ANY, BOOL, HANDLE
from tscript.interpreter.code import FIRST_ARGUMENT, RACES, RESULT, Block, Code
from tscript.interpreter.faults import Failure, OutOfSteps, StrayAccess, UndefinedBehaviour
from tscript.interpreter.races import Races
from tscript.interpreter.statements import translate
from tscript.interpreter.structs import read_value, value_array
from tscript.interpreter.values import checked_tensor, checked_unbox, from_host, to_host
from tscript.nodes import PACKED_PREFIX, Param, PrimFunc
from tscript.trampoline import Task, run

GREATEST_DEPTH = 4000


def entry_name(func: PrimFunc) -> str:
    """What a host calls a public function."""
    return (func.symbol or func.name).removeprefix(PACKED_PREFIX if func.is_packed else "")


class Translations(dict[str, Code]):
    """The code of each function, which is made when it is first needed."""

    def __init__(self, functions: Mapping[str, PrimFunc]) -> None:
        self.functions = functions
        # A packed entry takes the place of the function that it calls.
        public = sorted((func for func in functions.values() if func.symbol), key=lambda func: func.is_packed)
        self.entries = {entry_name(func): func for func in public}

    def __missing__(self, name: str) -> Code:
        return self.setdefault(name, translate(self.functions[name], self.functions))


class Machine:
    """One call from the host. With `allow_races` it goes on in order after a race, and keeps the first in `race`."""

    def __init__(self, code: Translations, budget: int = sys.maxsize, *, allow_races: bool = False) -> None:
        self.code, self.budget, self.allow_races = code, budget, allow_races
        self.race: UndefinedBehaviour | None = None
        self.strayed = False  # it stopped at an access that the IR does not check
        self._races = Races()

    def call(self, func: PrimFunc, args: Sequence[Any]) -> Any:
        values = [from_host(arg) for arg in args]
        if func.is_packed:
            result = value_array([None])
            if status := run(self._run(func.name, [None, value_array(values), len(values), result], 1)):
                raise RuntimeError(f"the packed function returned the status {status}")
            return to_host(read_value(result))
        title, count = f"{func.symbol or func.name}()", len(func.params)
        if len(values) != count:
            raise TypeError(f"{title} takes {count} argument{'s' * (count != 1)}, not {len(values)}")
        pairs = zip(func.params, values, strict=True)
        checked = [_argument(param, value, f"{title}: argument `{param.name}`") for param, value in pairs]
        answer = run(self._run(func.name, checked, 1))
        return bool(answer) if self.code[func.name].result is BOOL else to_host(answer)

    def _run(self, name: str, args: list[Any], depth: int) -> Task[Any]:
        if depth > GREATEST_DEPTH:
            raise RecursionError(f"{name}: calls are nested more than {GREATEST_DEPTH} deep")
        code, races = self.code[name], self._races
        r = code.registers.copy()
        r[RACES], r[FIRST_ARGUMENT : FIRST_ARGUMENT + len(args)] = races, args
        block: Block | None = code.entry
        while block:
            try:
                if races.loops:
                    for step in block.steps:
                        step(r)
                        if races.found:
                            self._report(UndefinedBehaviour(races.found[0], code.spans[step]))
                else:
                    for step in block.steps:
                        step(r)
            except Failure as failure:
                self.strayed, span = isinstance(failure, StrayAccess), code.spans[step]
                raise failure.kind(f"{name}{f', line {span.line}' if span else ''}: {failure.message}") from None
            except ScriptError as error:
                raise error.at(code.spans[step]) from None
            if call := block.call:
                r[call.result] = yield self._run(call.callee, [r[arg] for arg in call.arguments], depth + 1)
            self.budget -= len(block.steps) + 1
            if self.budget < 0:
                raise OutOfSteps(f"`{name}` takes too many steps to interpret")
            block = block.if_true if r[block.condition] else block.if_false
        return r[RESULT]

    def _report(self, race: UndefinedBehaviour) -> None:
        if not self.allow_races:
            raise race
        self.race = self.race or race
        self._races.found.clear()


def _argument(param: Param, value: Any, place: str) -> Any:
    if param.buffer:
        return checked_tensor(value, param.buffer.dtype, len(param.buffer.shape), place)
    dtype = param.var.dtype
    if dtype.is_vector:
        raise ScriptError(f"a public function cannot pass a {dtype}", param.span)
    value = checked_unbox(value, ANY if dtype is HANDLE else dtype, place)
    if param.var.is_size and dtype.is_integer and not 0 <= value <= (greatest := dtype.largest_size):
        raise ValueError(f"{place} is a size, so it must be from 0 to {greatest}, not {value}")
    return value
