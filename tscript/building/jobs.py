"""Runs jobs on all cores."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

Result = TypeVar("Result")
_inherited: list[Callable[[], Any]] = []  # in a worker, the jobs of the process that forked it


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def results_of(jobs: Sequence[Callable[[], Result]]) -> Iterator[Result]:
    """In the order of the jobs. Workers are forked, so a job is never pickled and a worker imports nothing again."""
    workers = min(core_count(), len(jobs))
    if workers < 2 or not _may_fork():
        yield from (job() for job in jobs)
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(workers, get_context("fork"), initializer=_inherit, initargs=(jobs,))
    try:
        with warnings.catch_warnings():
            # Python warns of any other thread, such as OpenBLAS's or a kernel's. A worker takes none of their locks.
            warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
            results = pool.map(_run, range(len(jobs)))
        yield from results
    finally:
        pool.shutdown(cancel_futures=True)


def _may_fork() -> bool:
    """A worker of `multiprocessing.Pool` may have no children."""
    from multiprocessing import current_process

    return not current_process().daemon


def _inherit(jobs: Sequence[Callable[[], Any]]) -> None:
    _inherited[:] = jobs


def _run(number: int) -> Any:
    return _inherited[number]()
