"""What one call did, in the interpreter or in a build, and how two such outcomes differ."""

from __future__ import annotations

import faulthandler
import io
import multiprocessing
import os
import signal
import tempfile
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from tscript.core.diagnostics import ScriptError
from tscript.driver import build
from tscript.interpreter.faults import MissingBarrier
from tscript.interpreter.machine import Machine, Translations
from tscript.nodes import IRModule, PrimFunc
from tscript.testing.arguments import Arguments, copied
from tscript.testing.guards import Guarded

DEFAULT_STEPS = 5_000_000
SECONDS_TO_RUN = 20
_LATE = f"the signal {signal.SIGALRM.name}"

Item = TypeVar("Item")


@dataclass(frozen=True)
class Outcome:
    """After an error only its class counts, since checks may be made early and lanes run together."""

    result: Any = None
    arrays: tuple[Any, ...] = ()  # for each argument, what it holds afterwards, or None
    error: str | None = None  # the name of the class
    message: str = ""
    strayed: bool = False  # the error is an access out of range which the IR does not check
    race: str | None = None
    lacks_barrier: bool = False  # the race is on a GPU's shared memory
    steps: int = 0
    is_compiled: bool = False  # unoptimised C stood in for the interpreter
    crash: str | None = None  # how a build ended its process, or strayed from its arrays

    @property
    def is_late(self) -> bool:
        """Whether a build's call was stopped after `SECONDS_TO_RUN`."""
        return self.crash is not None and self.crash.endswith(_LATE)

    def __str__(self) -> str:
        return f"raises {self.error} ({self.message})" if self.error else "succeeds"


@dataclass
class Trial:
    args: Arguments
    expected: Outcome
    race: tuple[str, str] | None = None  # the stage since which its threads race, and how


def outcome_of(function: Callable[..., Any], args: Arguments) -> Outcome:
    try:
        result = function(*args)
    except ScriptError:
        raise
    except Exception as error:
        return Outcome(error=type(error).__name__, message=str(error))
    return Outcome(_kept(result), tuple(arg.copy() if isinstance(arg, np.ndarray) else None for arg in args))


def _kept(result: Any) -> Any:
    """What can be compared of a result."""
    if hasattr(result, "__dlpack__"):
        return np.from_dlpack(result).copy()
    if isinstance(result, Sequence) and not isinstance(result, str | bytes):
        return tuple(map(_kept, result))
    return result if isinstance(result, int | float | str | None) else "an object"


def _fields(name: str, value: Any) -> list[tuple[str, Any]]:
    if not isinstance(value, tuple):
        return [(name, value)]
    return [field for at, each in enumerate(value) for field in _fields(f"field {at} of {name}", each)]


def interpreted(code: Translations, func: PrimFunc, args: Arguments, steps: int) -> Outcome:
    """A script that cannot run, or that reads what was never written, raises its ScriptError."""
    machine = Machine(code, steps, allow_races=True)
    with redirect_stdout(io.StringIO()):
        outcome = outcome_of(lambda *copies: machine.call(func, copies), copied(args))
    race = None if machine.race is None else str(machine.race)
    outcome = replace(outcome, race=race, lacks_barrier=isinstance(machine.race, MissingBarrier))
    return replace(outcome, strayed=machine.strayed, steps=steps - machine.budget)


class BuildFailed(Exception):
    """The C could not be made or compiled."""


def built(
    module: IRModule, calls: Sequence[tuple[str, Arguments]], options: Mapping[str, Any] = {}
) -> list[list[Outcome]]:
    """Builds lowered IR, and makes each call twice: with a guard page before each array, and with one after it.

    That happens in other processes, so that a crash is only an outcome.
    """

    def work(cache: str) -> Iterator[list[list[Outcome]] | str]:
        os.environ["TSCRIPT_CACHE"] = cache
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        try:
            functions = build(module, **options)
            yield _survived([partial(_guarded, functions[name], args) for name, args in calls])
        except Exception as error:
            yield "".join(traceback.format_exception(error, limit=-2)).strip()

    with tempfile.TemporaryDirectory(prefix="tscript-") as cache:
        answers, ending = _forked(work(cache))
    if not answers or isinstance(answers[0], str):
        raise BuildFailed(answers[0] if answers else f"the build ended its process with {ending}")
    return answers[0]


def _guarded(function: Callable[..., Any], args: Arguments) -> list[Outcome]:
    for ending in (signal.SIGALRM, signal.SIGSEGV):  # tvm_ffi's handler prints Python's C stack, slowly
        signal.signal(ending, signal.SIG_DFL)
    signal.alarm(SECONDS_TO_RUN)
    outcomes = []
    for at_end in (False, True):
        guarded = Guarded(args, at_end)
        outcome = outcome_of(function, guarded.args)
        outcomes.append(outcome if guarded.is_intact() else Outcome(crash="it wrote outside its arrays"))
    return outcomes


def _survived(calls: Sequence[Callable[[], list[Outcome]]]) -> list[list[Outcome]]:
    """One process makes all of the calls. After a crash, a new one makes the rest."""
    faulthandler.disable()
    outcomes: list[list[Outcome]] = []
    while len(outcomes) < len(calls):
        done, ending = _forked(call() for call in calls[len(outcomes) :])
        outcomes += done
        if len(outcomes) < len(calls):
            outcomes.append([Outcome(crash=f"the built function ended its process with {ending}")])
    return outcomes


def _forked(items: Iterable[Item]) -> tuple[list[Item], str]:
    """The items, as far as a child process could compute them, and how that ended."""
    forking = multiprocessing.get_context("fork")
    receiver, sender = forking.Pipe(duplex=False)

    def work() -> None:
        for item in items:
            sender.send(item)

    received: list[Item] = []
    with receiver, suppress(EOFError):
        with sender:
            (child := forking.Process(target=work)).start()
        while True:
            received.append(receiver.recv())
    child.join()
    status = child.exitcode or 0
    return received, f"the signal {signal.Signals(-status).name}" if status < 0 else f"the status {status}"


def difference(want: Outcome, got: Outcome, names: Sequence[str], tolerance: float | None) -> str | None:
    """Floats may differ by `tolerance` of the largest in their array. With None, even a zero's sign counts."""
    if want.error or got.error:
        return None if want.error == got.error else f"it {got}, where the source {want}"
    wanted_fields, found_fields = (dict(_fields("the result", each.result)) for each in (want, got))
    if [(n, type(v)) for n, v in wanted_fields.items()] != [(n, type(v)) for n, v in found_fields.items()]:
        return f"it returns {got.result!r}, not {want.result!r}"
    pairs = zip(
        (*wanted_fields, *names),
        (*wanted_fields.values(), *want.arrays),
        (*found_fields.values(), *got.arrays),
        strict=True,
    )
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
