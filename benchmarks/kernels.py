"""Plain loops under tscript, TVM, Numba and NumPy, on one thread and on all: a table, and a chart for the docs.

python benchmarks/kernels.py [--tvm-python PATH] [--numba-python PATH] [--docs] [KERNEL...]
"""

import argparse
import json
import math
import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

from kernel_set import KERNELS

import tscript
from tscript.machine.toolchain import find_compiler

HERE = Path(__file__).resolve().parent
DOCS = HERE.parent / "docs"
CORES = os.cpu_count() or 1
PEERS = {"TVM": "#d9822b", "Numba": "#8f5fc7", "NumPy": "#2f7fd8"}
Times = dict[tuple[str, int], dict[str, float]]  # seconds by kernel, for each tool and number of threads


def measure(pythons: dict[str, str], names: list[str]) -> Times:
    texts = {k.name: tscript.parse(k.script()).script("tirx") for k in KERNELS if not names or k.name in names}
    times: Times = {}
    with tempfile.TemporaryDirectory() as folder:
        (jobs := Path(folder, "jobs.json")).write_text(json.dumps(texts))
        for tool, python in pythons.items():
            if subprocess.run([python, "-c", f"import {tool.lower()}"], capture_output=True).returncode:
                print(f"{tool} is not installed for {python}, so it is left out", file=sys.stderr)
                continue
            for threads in sorted({1, 1 if tool == "TVM" else CORES}):  # TVM never threads plain loops
                environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
                environment |= dict.fromkeys(
                    ("TSCRIPT_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), str(threads)
                )
                output = subprocess.check_output([python, HERE / "worker.py", tool, jobs], env=environment)
                times[tool, threads] = json.loads(output.splitlines()[-1])
    return times


def gains(times: Times) -> dict[str, tuple[float, str]]:
    """How many times faster tscript is on all threads than the fastest rival, and which that is."""
    rivals = [(tool, column) for (tool, _), column in times.items() if tool != "tscript"]
    ours = times["tscript", CORES]
    return {name: min((column[name] / seconds, tool) for tool, column in rivals) for name, seconds in ours.items()}


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{model[1] if model else platform.machine()}, {CORES} cores, {find_compiler().vector_bits}-bit vectors"


def table(times: Times) -> str:
    titles = [f"{tool}, {threads}" for tool, threads in times]
    rows = [["Kernel", *titles, "Gain"], ["---", *["---:"] * (len(titles) + 1)]]
    for name, (gain, _) in gains(times).items():
        rows.append([name, *(f"{column[name] * 1e3:.3g}" for column in times.values()), f"{gain:.1f}"])
    mean = geometric_mean(gain for gain, _ in gains(times).values())
    rows.append(["geometric mean", *[""] * len(titles), f"**{mean:.1f}**"])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\nMeasured on {hardware()}.\n"


def chart(times: Times) -> str:
    """Bars on a logarithmic axis, from the line where tscript and its rival are equally fast."""
    found, row, top = sorted(gains(times).items(), key=lambda item: item[1], reverse=True), 20, 36
    bottom = top + row * len(found)

    def x(gain: float) -> float:
        return 230 + 100 * math.log2(gain)

    title = "How many times faster tscript is than the fastest of Numba, NumPy and TVM, on the same threads"
    parts = [f'<text x="10" y="18" font-weight="bold">{title}</text>']
    for gain in (2**power for power in range(-1, 5)):
        parts.append(f'<path d="M{x(gain):.0f} {top - 4}V{bottom}" stroke="{"#444" if gain == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{x(gain):.0f}" y="{bottom + 14}" text-anchor="middle">{gain}x</text>')
    for n, (name, (gain, tool)) in enumerate(found):
        (left, right), y = sorted((x(1), x(gain))), top + row * n
        parts.append(f'<text x="10" y="{y + 12}">{name}</text>')
        parts.append(f'<rect x="{left:.0f}" y="{y}" width="{right - left:.0f}" height="14" fill="{PEERS[tool]}"/>')
        parts.append(f'<text x="{right + 4:.0f}" y="{y + 12}" font-size="11">{gain:.1f}x {tool}</text>')
    parts.append(f'<text x="10" y="{bottom + 34}" fill="#666">{hardware()}</text>')
    size = f'width="740" height="{bottom + 44}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="KERNEL")
    parser.add_argument("--tvm-python", default=sys.executable, metavar="PATH", help="a Python that has TVM 0.27")
    parser.add_argument("--numba-python", default=sys.executable, metavar="PATH", help="a Python that has Numba")
    parser.add_argument("--docs", action="store_true", help="write the table and the chart into docs/")
    options = parser.parse_args()
    pythons = {
        "tscript": sys.executable,
        "TVM": options.tvm_python,
        "Numba": options.numba_python,
        "NumPy": sys.executable,
    }
    times = measure(pythons, options.names)
    print(table(times))
    if options.docs:
        page = DOCS / "performance.md"
        before, marker, rest = page.read_text().partition("<!-- kernels -->\n")
        page.write_text(before + marker + table(times) + marker + rest.partition(marker)[2])
        (DOCS / "kernels.svg").write_text(chart(times))


if __name__ == "__main__":
    main()
