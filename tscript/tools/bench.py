"""Times a built function."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from tscript.lowering.pipeline import recorded_options
from tscript.nodes import PrimFunc, Program, Var, as_module
from tscript.nodes.traversal import walk
from tscript.runtime.calling import Function
from tscript.testing.arguments import Arguments, copied, generated_arguments
from tscript.tools.errors import KernelRaised

_SHORTEST_SAMPLE = 1e-3  # seconds; quicker calls are timed in batches, so that the clock's own cost does not count
_FEWEST_SAMPLES = 3
_ATTEMPTS = 4  # each with integers that are more likely to be valid as indices
_MOST_ELEMENTS = 1 << 31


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


def builds_to_compare(program: Program, options: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The options of each build, by its title. There is only one if the user or the IR has settled `optimize`."""
    settled = (recorded_options(as_module(program)) | options).get("optimize")
    if settled is None:
        return {"optimised": options, "unoptimised": options | {"optimize": False}}
    return {"optimised" if settled else "unoptimised": options}


def symbolic_sizes(func: PrimFunc) -> list[Var]:
    shapes = [size for param in func.params if param.buffer for size in param.buffer.shape]
    return [node for node in dict.fromkeys(walk(shapes)) if isinstance(node, Var)]


def candidate_arguments(func: PrimFunc, sizes: Mapping[Var, int], values: Mapping[int, Any]) -> Iterator[Arguments]:
    """Generated ones, except for the `values` at their positions."""
    known = {func.params[position].var: value for position, value in values.items()} | dict(sizes)
    for args in islice(generated_arguments(func, known=known, most_elements=_MOST_ELEMENTS), _ATTEMPTS):
        yield [values.get(position, arg) for position, arg in enumerate(args)]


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
    raise KernelRaised from errors[0]


def measure(
    function: Function,
    args: Arguments,
    seconds: float,
    clock: Callable[[], float] = time.perf_counter,
    tell: Callable[[float], None] = lambda share: None,
) -> Timing:
    """Calls it for about `seconds`, after a warm-up. Between batches, `tell` gets the share of the work that is done.

    Each batch starts from the values that were given.
    """
    params = function.signature.params if function.signature else ()
    written = [at for at, param in enumerate(params) if param.written and isinstance(args[at], np.ndarray)]
    own = copied(args)

    def sample(batch: int) -> float:
        for position in written:
            own[position][...] = args[position]
        start = clock()
        try:
            for _ in range(batch):
                function(*own)
        except Exception as error:
            raise KernelRaised from error
        return clock() - start

    tell(0)
    sample(1)  # which starts the threads, and brings in the pages
    batch = 1
    while (first := sample(batch)) < _SHORTEST_SAMPLE:
        batch *= 2
    samples, began = [first], clock() - first
    while (elapsed := clock() - began) < seconds or len(samples) < _FEWEST_SAMPLES:
        tell(min(elapsed / max(seconds, elapsed), len(samples) / _FEWEST_SAMPLES))
        samples.append(sample(batch))
    return Timing(tuple(each / batch for each in samples), batch)
