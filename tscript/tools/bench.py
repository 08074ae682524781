"""Times a built function."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tscript.runtime.calling import Function
from tscript.testing.arguments import Arguments, copied

_SHORTEST_SAMPLE = 1e-3  # seconds; quicker calls are timed in batches, so that the clock's own cost does not count
_FEWEST_SAMPLES = 3


@dataclass(frozen=True)
class Timing:
    samples: tuple[float, ...]  # the seconds that a call took, in each batch
    batch: int

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def spread(self) -> float:
        """The width of the middle half of the samples, as a share of the median."""
        low, _, high = statistics.quantiles(self.samples, method="inclusive")
        return (high - low) / self.median


def first_accepted(function: Function, candidates: Iterable[Arguments]) -> Arguments:
    """The first arguments on which the function raises nothing. If there are none, this raises its first error."""
    errors = []
    for args in candidates:
        try:
            function(*copied(args))
        except Exception as error:
            errors.append(error.with_traceback(None))
        else:
            return args
    raise errors[0]


def measure(
    function: Function, args: Arguments, seconds: float, clock: Callable[[], float] = time.perf_counter
) -> Timing:
    """Calls it for about `seconds`, after a warm-up. Each batch starts from the values that were given."""
    params = function.signature.params if function.signature else ()
    written = [n for n, param in enumerate(params) if param.written and isinstance(args[n], np.ndarray)]
    own: list[Any] = copied(args)

    def sample(batch: int) -> float:
        for position in written:
            own[position][...] = args[position]
        start = clock()
        for _ in range(batch):
            function(*own)
        return clock() - start

    sample(1)  # which starts the threads, and brings in the pages
    batch = 1
    while (first := sample(batch)) < _SHORTEST_SAMPLE:
        batch *= 2
    samples, end = [first], clock() + seconds - first
    while len(samples) < _FEWEST_SAMPLES or clock() < end:
        samples.append(sample(batch))
    return Timing(tuple(each / batch for each in samples), batch)
