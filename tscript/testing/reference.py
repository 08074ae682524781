"""Runs a generated script as Python, on NumPy's arrays and scalars: an answer that owes nothing to tscript's code."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from tscript.testing.arguments import Arguments, copied
from tscript.testing.outcomes import Outcome, outcome_of
from tscript.testing.runnable.samples import IMPORT

_NUMBERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "float16", "float32", "float64")
_MOST_ITERATIONS = 100_000
_EXACT_UP_TO = {"e": 2**8, "f": 2**11, "d": 2**24}  # whole numbers whose products and sums need no rounding


@dataclass
class Answer:
    outcome: Outcome | None = None  # None if the language leaves it open
    is_exact: bool = True  # its floats are small enough to come out the same in any order
    has_overrun: bool = False  # a view reaches past its source, which need only fail where that part is used
    iterations: int = 0

    def iterate(self) -> bool:
        """The interpreter may have stopped at an error that NumPy does not meet, before a loop of no end."""
        self.iterations += 1
        if self.iterations > _MOST_ITERATIONS:
            raise _Unspecified
        return True


class _Buffer:
    """An array for which a negative index is out of range."""

    def __init__(self, array: Any, answer: Answer) -> None:
        self.array, self.answer, self.limit = array, answer, _EXACT_UP_TO.get(array.dtype.char)
        self.shape = tuple(map(np.int32, array.shape))

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        return self._view(parts) if slice in map(type, parts) else self.array[_checked(parts)]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.array[_checked(key if isinstance(key, tuple) else (key,))] = value
        if self.limit and not abs(value) <= self.limit:
            self.answer.is_exact = False

    def _view(self, parts: tuple[Any, ...]) -> _Buffer:
        for part, size in zip(parts, self.array.shape, strict=True):
            start, stop = (int(part.start), int(part.stop)) if isinstance(part, slice) else (int(part), int(part) + 1)
            if not 0 <= start <= stop or (stop > size and not isinstance(part, slice)):
                raise _Unspecified
            self.answer.has_overrun |= stop > size
        return _Buffer(self.array[parts], self.answer)


class _Unspecified(Exception):
    """NumPy would count from the end, would refuse a view that a script may declare and not use, or goes on and on."""


def _checked(indices: tuple[Any, ...]) -> tuple[Any, ...]:
    if indices and min(indices) < 0:
        raise IndexError("a negative index")
    return indices


def _counters(answer: Answer, *bounds: Any) -> Iterator[Any]:
    dtype = np.int64 if np.int64 in map(type, bounds) else np.int32
    return (dtype(value) for value in range(*bounds) if answer.iterate())


def _namespace(answer: Answer) -> SimpleNamespace:
    def prim_func(function: Callable[..., Any] | None = None, private: bool = False) -> Callable[..., Any]:
        return function or prim_func

    return SimpleNamespace(
        **{name: getattr(np, name) for name in _NUMBERS},
        prim_func=prim_func,
        jit=prim_func,
        zeros=np.zeros,
        parallel=partial(_counters, answer),
        vectorized=partial(_counters, answer),
        min=np.minimum,
        max=np.maximum,
        alloc_buffer=lambda shape, dtype: _Buffer(np.zeros(shape, dtype), answer),
        match_buffer=lambda view, shape, dtype, offset_factor=0: view,
    )


def plain_answer(text: str, function: str, args: Arguments) -> Answer:
    """For a text that needs nothing but NumPy's own arrays and Python's integers."""
    names: dict[str, Any] = {"T": _namespace(answer := Answer()), "print": lambda *values: None}
    exec(text.replace(IMPORT, "from __future__ import annotations\n\n"), names)

    def call(*values: Any) -> Any:
        result = names[function](*values)
        return tuple(map(_as_returned, result)) if isinstance(result, tuple) else _as_returned(result)

    answer.outcome = outcome_of(call, copied(args))
    return answer


def _as_returned(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def numpy_answer(text: str, function: str, args: Arguments) -> Answer:
    answer, args = Answer(), copied(args)
    names: dict[str, Any] = {"T": _namespace(answer), "range": partial(_counters, answer), "answer": answer}
    text = text.replace(" while ", " while answer.iterate() and ")
    exec(text.replace(IMPORT, "from __future__ import annotations\n\n"), names)
    types = [annotation.removeprefix("T.") for annotation in names[function].__annotations__.values()]
    values = [
        _Buffer(arg, answer) if isinstance(arg, np.ndarray) else np.dtype(dtype).type(arg)
        for arg, dtype in zip(args, types, strict=True)
    ]
    try:
        with np.errstate(all="ignore", divide="raise"):
            names[function](*values)
    except (_Unspecified, OverflowError):  # NumPy refuses a literal beside a type that cannot hold it
        return answer
    except (IndexError, AssertionError, FloatingPointError) as error:
        name = "ZeroDivisionError" if isinstance(error, FloatingPointError) else type(error).__name__
        answer.outcome = Outcome(error=name, message=str(error))
        return answer
    if not answer.has_overrun:
        answer.outcome = Outcome(None, tuple(arg if isinstance(arg, np.ndarray) else None for arg in args))
    return answer
