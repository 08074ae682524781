"""What one call did, in the interpreter or in a build, and how two such outcomes differ."""

from __future__ import annotations

import io
import multiprocessing
import os
import signal
import tempfile
import traceback
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tscript.core.diagnostics import ScriptError
from tscript.driver import build
from tscript.interpreter.machine import Machine, Translations
from tscript.nodes import IRModule, PrimFunc
from tscript.testing.arguments import Arguments, copied

DEFAULT_STEPS = 5_000_000
_SECONDS_TO_RUN = 20  # far more than C needs for what the interpreter could finish


@dataclass(frozen=True)
class Outcome:
    """After an error only its class counts, since checks may be made early and lanes run together."""

    result: Any = None
    arrays: tuple[Any, ...] = ()  # for each argument, what it holds afterwards, or None
    error: str | None = None  # the name of the class
    message: str = ""
    strayed: bool = False  # the error is an access out of range which the IR does not check
    race: str | None = None
    steps: int = 0

    def __str__(self) -> str:
        return f"raises {self.error} ({self.message})" if self.error else "succeeds"


def _outcome(function: Callable[..., Any], args: Arguments) -> Outcome:
    args = copied(args)
    try:
        result = function(*args)
    except ScriptError:
        raise
    except Exception as error:
        return Outcome(error=type(error).__name__, message=str(error))
    if hasattr(result, "__dlpack__"):
        result = np.from_dlpack(result).copy()
    elif not isinstance(result, int | float | str | None):
        result = "an object"
    return Outcome(result, tuple(arg if isinstance(arg, np.ndarray) else None for arg in args))


def interpreted(code: Translations, func: PrimFunc, args: Arguments, steps: int) -> Outcome:
    """A script that cannot run, or that reads what was never written, raises its ScriptError."""
    machine = Machine(code, steps, allow_races=True)
    with redirect_stdout(io.StringIO()):
        outcome = _outcome(lambda *copies: machine.call(func, copies), args)
    race = None if machine.race is None else str(machine.race)
    return replace(outcome, strayed=machine.strayed, race=race, steps=steps - machine.budget)


class BuildFailed(Exception):
    """The C could not be made or compiled, or it crashed."""


def built(module: IRModule, calls: Sequence[tuple[str, Arguments]]) -> list[Outcome]:
    """Builds lowered IR and calls it, in a process of its own, so that a crash is only a finding."""
    forking = multiprocessing.get_context("fork")
    receiver, sender = forking.Pipe(duplex=False)

    def work(cache: str) -> None:
        os.environ["TSCRIPT_CACHE"] = cache
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        try:
            functions = build(module)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(_SECONDS_TO_RUN)
            sender.send([_outcome(functions[name], args) for name, args in calls])
        except Exception as error:
            sender.send("".join(traceback.format_exception(error, limit=-2)).strip())

    with tempfile.TemporaryDirectory(prefix="tscript-") as cache, receiver:
        with sender:
            (child := forking.Process(target=work, args=(cache,))).start()
        try:
            answer = receiver.recv()
        except EOFError:
            answer = None
        child.join()
    if isinstance(answer, list):
        return answer
    status = child.exitcode or 0
    ending = f"the signal {signal.Signals(-status).name}" if status < 0 else f"the status {status}"
    raise BuildFailed(answer or f"the built function ended its process with {ending}")


def difference(want: Outcome, got: Outcome, names: Sequence[str], tolerance: float | None) -> str | None:
    """Floats may differ by `tolerance` of the largest in their array. With None, even a zero's sign counts."""
    if want.error or got.error:
        return None if want.error == got.error else f"it {got}, where the source {want}"
    if type(want.result) is not type(got.result):
        return f"it returns {got.result!r}, not {want.result!r}"
    pairs = zip(("the result", *names), (want.result, *want.arrays), (got.result, *got.arrays), strict=True)
    for name, wanted, found in pairs:
        if not isinstance(wanted, float | np.ndarray):
            if wanted != found:
                return f"it returns {found!r}, not {wanted!r}"
        elif report := _between_arrays(name, np.asarray(wanted), np.asarray(found), tolerance):
            return report
    return None


def _between_arrays(name: str, want: Any, got: Any, tolerance: float | None) -> str | None:
    if (want.dtype, want.shape) != (got.dtype, got.shape):
        return f"{name} is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
    if want.tobytes() == got.tobytes():
        return None
    agree = want == got
    if want.dtype.kind == "f":
        if tolerance is None:
            agree &= np.signbit(want) == np.signbit(got)
        elif tolerance:
            scale = float(np.abs(want[np.isfinite(want)]).max(initial=0))
            allowed = scale * max(tolerance, 4 * float(np.finfo(want.dtype).eps))
            agree |= np.isclose(got.astype(float), want.astype(float), rtol=0, atol=allowed)
        agree |= np.isnan(want) & np.isnan(got)
    wrong = np.argwhere(~np.asarray(agree))
    if not len(wrong):
        return None
    at, others = tuple(map(int, wrong[0])), f", and {len(wrong) - 1} more differ" * (len(wrong) > 1)
    return f"{name}{list(at) if at else ''} is {got[at]!s}, not {want[at]!s}{others}"
