"""Times kernels in a process of its own: `worker.py TOOL JOBS.json`. It needs only NumPy and that tool."""

import json
import math
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from kernel_set import KERNELS, Kernel


def best_seconds(call: Callable[[], object], budget: float = 0.5) -> float:
    call()
    times: list[float] = []
    while len(times) < 3 or sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def with_tscript(kernel: Kernel, text: str, arrays: list[Any]) -> Callable[[], object]:
    import tscript

    function = tscript.build(tscript.parse(kernel.script()))["main"]
    return lambda: function(*arrays)


def with_tvm(kernel: Kernel, text: str, arrays: list[Any]) -> Callable[[], object]:
    import tvm
    import tvm.script

    target = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
    function = tvm.tirx.build(tvm.script.from_source(text), target=target)["main"]
    tensors = [tvm.runtime.from_dlpack(array) for array in arrays]
    return lambda: function(*tensors)


def _plain_lines(body: str) -> Iterator[str]:
    """With nested loops for `T.grid`, and `prange` for the outermost, which is independent in every kernel."""
    added: dict[int, int] = {}  # the levels of indentation that each open `T.grid` adds, by its own
    for line in body.split("\n"):
        depth = (len(line) - len(line.lstrip())) // 4
        added = {level: count for level, count in added.items() if level < depth}
        shift = depth + sum(added.values())
        heads = [line.strip()]
        if grid := re.fullmatch(r"for (.*) in T\.grid\((.*)\):", heads[0]):
            pairs = zip(grid[1].split(", "), grid[2].split(", "), strict=True)
            heads = [f"for {name} in range({count}):" for name, count in pairs]
            added[depth] = len(heads) - 1
        for level, head in enumerate(heads, shift):
            yield "    " * level + (head if level else head.replace(" range(", " prange("))


def with_numba(kernel: Kernel, text: str, arrays: list[Any]) -> Callable[[], object]:
    """The same loops, with Python's names for what the script takes from `T`."""
    import numba

    body = re.sub(r"T\.alloc_buffer\((.*)\)", r"np.empty(\1, np.float32)", "\n    ".join(_plain_lines(kernel.body)))
    body = re.sub(r"T\.(exp|sqrt)", r"math.\1", body.replace("T.float32", "np.float32"))
    names = {"np": np, "math": math, "prange": numba.prange}
    exec(f"def main({', '.join(kernel.shapes)}):{body.replace('T.', '')}", names)
    flags = {"contract", "reassoc", "arcp", "nsz", "afn"}
    function = numba.njit(names["main"], fastmath=flags, error_model="numpy", parallel=numba.get_num_threads() > 1)
    return lambda: function(*arrays)


def with_numpy(kernel: Kernel, text: str, arrays: list[Any]) -> Callable[[], object]:
    arrays[-1][...] = kernel.numpy(*arrays[:-1])
    return lambda: kernel.numpy(*arrays[:-1])


def main(tool: str, jobs: str) -> None:
    texts, seconds = json.loads(Path(jobs).read_text()), {}
    for kernel in (kernel for kernel in KERNELS if kernel.name in texts):
        arrays = kernel.arguments()
        seconds[kernel.name] = best_seconds(globals()[f"with_{tool.lower()}"](kernel, texts[kernel.name], arrays))
        expected = kernel.numpy(*arrays[:-1])
        np.testing.assert_allclose(arrays[-1], expected, atol=1e-4 * np.abs(expected).max(), err_msg=kernel.name)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
