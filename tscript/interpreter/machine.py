"""Runs the functions of a module on a caller's values."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from tscript.analysis.threads import device_kernels
from tscript.core.diagnostics import ScriptError, Span
from tscript.core.dtypes import ANY, BOOL, HANDLE
from tscript.core.trampoline import Task, run
from tscript.interpreter.code import FIRST_ARGUMENT, RACES, RESULT, Block, Code
from tscript.interpreter.faults import Failure, MissingBarrier, OutOfSteps, StrayAccess, UndefinedBehaviour
from tscript.interpreter.launches import expected_device
from tscript.interpreter.lockstep import run_kernel
from tscript.interpreter.races import Races
from tscript.interpreter.statements import translate
from tscript.interpreter.structs import read_value, value_array
from tscript.interpreter.values import CPU, Tensor, checked_tensor, checked_unbox, from_host, to_host
from tscript.nodes import Param, PrimFunc

GREATEST_DEPTH = 4000


class Translations(dict[str, Code]):
    """The code of each function, which is made when it is first needed."""

    def __init__(self, functions: Mapping[str, PrimFunc]) -> None:
        self.functions, self.kernels = functions, device_kernels(functions)
        # A packed entry takes the place of the function that it calls.
        public = sorted((func for func in functions.values() if func.symbol), key=lambda func: func.is_packed)
        self.entries = {func.entry_name: func for func in public}

    def __missing__(self, name: str) -> Code:
        return self.setdefault(name, translate(Code(self.functions[name], self.functions, self.kernels)))


class Machine:
    """One call from the host. With `allow_races` it goes on in order after a race, and keeps the first in `race`."""

    def __init__(self, code: Translations, budget: int = sys.maxsize, *, allow_races: bool = False) -> None:
        self.code, self.budget, self.allow_races = code, budget, allow_races
        self.race: UndefinedBehaviour | None = None
        self.strayed = False  # it stopped at an access that the IR does not check
        self.races = Races()

    def call(self, func: PrimFunc, args: Sequence[Any]) -> Any:
        values = [from_host(arg) for arg in args]
        return self._call_packed(func, values) if func.is_packed else self._call_plain(func, values)

    def _call_packed(self, func: PrimFunc, values: list[Any]) -> Any:
        result, device = value_array([None]), expected_device(func)
        for value in values:
            if isinstance(value, Tensor) and value.device == CPU:
                value.device = device
        status = run(self.run(func.name, [None, value_array(values), len(values), result], 1))
        if status:
            raise RuntimeError(f"the packed function returned the status {status}")
        return to_host(read_value(result))

    def _call_plain(self, func: PrimFunc, values: list[Any]) -> Any:
        title, count = f"{func.entry_name}()", len(func.params)
        if len(values) != count:
            wanted = "1 argument" if count == 1 else f"{count} arguments"
            raise TypeError(f"{title} takes {wanted}, not {len(values)}")
        pairs = zip(func.params, values, strict=True)
        checked = [_argument(param, value, f"{title}: argument `{param.name}`") for param, value in pairs]
        answer = run(self.run(func.name, checked, 1))
        return bool(answer) if self.code[func.name].result is BOOL else to_host(answer)

    def run(self, name: str, args: list[Any], depth: int) -> Task[Any]:
        if depth > GREATEST_DEPTH:
            raise RecursionError(f"{name}: calls are nested more than {GREATEST_DEPTH} deep")
        code, races = self.code[name], self.races
        frame = code.registers.copy()
        frame[RACES], frame[FIRST_ARGUMENT : FIRST_ARGUMENT + len(args)] = races, args
        block: Block | None = code.entry
        while block:
            try:
                if races.loops:
                    for step in block.steps:
                        step(frame)
                        if races.found:
                            self.report_race(code.spans[step])
                else:
                    for step in block.steps:
                        step(frame)
            except (Failure, ScriptError) as error:
                raise self.placed(error, code, code.spans[step]) from None
            if call := block.call:
                frame[call.result] = yield self.run(call.callee, [frame[arg] for arg in call.arguments], depth + 1)
            elif block.launch:
                yield run_kernel(self, code, block.launch, frame, depth)
            self.spend(code, len(block.steps) + 1)
            block = block.if_true if frame[block.condition] else block.if_false
        return frame[RESULT]

    def spend(self, code: Code, steps: int) -> None:
        self.budget -= steps
        if self.budget < 0:
            raise OutOfSteps(f"`{code.func.name}` takes too many steps to interpret")

    def placed(self, error: Failure | ScriptError, code: Code, span: Span | None) -> Exception:
        """What the caller gets for a step's error."""
        if isinstance(error, ScriptError):
            return error.at(span)
        self.strayed = isinstance(error, StrayAccess)
        place = f"{code.func.name}, {span.where}" if span else code.func.name
        return error.kind(f"{place}: {error.message}")

    def report_race(self, span: Span | None) -> None:
        found = self.races.found[0]
        race = (MissingBarrier if found.is_shared else UndefinedBehaviour)(found.message, span)
        if not self.allow_races:
            raise race
        self.race = self.race or race
        self.races.found.clear()


def _argument(param: Param, value: Any, place: str) -> Any:
    if param.buffer:
        return checked_tensor(value, param.buffer.dtype, len(param.buffer.shape), place)
    dtype = param.var.dtype
    if dtype.is_vector:
        raise ScriptError(f"a public function cannot pass a {dtype}", param.span)
    value = checked_unbox(value, ANY if dtype is HANDLE else dtype, place)
    if param.var.is_size and dtype.is_integer and not 0 <= value <= dtype.largest_size:
        raise ValueError(f"{place} is a size, so it must be from 0 to {dtype.largest_size}, not {value}")
    return value
