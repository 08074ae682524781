"""Recursion without Python's stack, for work that follows the depth of a script.

A task is a generator. `value = yield task` runs a sub-task and gives its result, as a call would, and an
exception passes up in the same way. Anything else that is yielded comes straight back, so a function may
return either a task or its answer.
"""

from collections.abc import Generator, Iterable
from types import GeneratorType
from typing import Any, TypeVar, overload

R = TypeVar("R")
Task = Generator[Any, Any, R]


@overload
def run(task: Task[R]) -> R: ...
@overload
def run(task: Task[R] | R) -> R: ...
def run(task: Any) -> Any:
    waiting: list[Task[Any]] = []
    value: Any = task
    if type(value) is not GeneratorType:
        return task
    current: Task[Any] = value
    value = None
    error: Exception | None = None
    while True:
        try:
            if error is not None:
                thrown, error = error, None
                value = current.throw(thrown)
            else:
                value = current.send(value)
            while type(value) is not GeneratorType:
                value = current.send(value)
        except StopIteration as stop:
            value = stop.value
            if not waiting:
                return value
            current = waiting.pop()
        except Exception as raised:
            if not waiting:
                raise
            error, current = raised, waiting.pop()
        else:
            waiting.append(current)
            current, value = value, None


def each(tasks: Iterable[Task[R] | R]) -> Task[list[R]]:
    """The results of several tasks, run in order."""
    results: list[Any] = []
    for task in tasks:
        results.append((yield task) if type(task) is GeneratorType else task)
    return results
