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
            # TVM and Numba run plain loops on one thread, however many they have.
            for threads in sorted({1, CORES if tool in ("tscript", "NumPy") else 1}):
                environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
                environment |= dict.fromkeys(("TSCRIPT_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
                output = subprocess.check_output([python, HERE / "worker.py", tool, jobs], env=environment)
                times[tool, threads] = json.loads(output.splitlines()[-1])
    return times


def gains(times: Times, tool: str) -> dict[str, float]:
    """How many times faster tscript is, with every thread for both."""
    theirs = times.get((tool, CORES)) or times[tool, 1]
    return {name: theirs[name] / seconds for name, seconds in times["tscript", CORES].items()}


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{model[1] if model else platform.machine()}, {CORES} cores, {find_compiler().vector_bits}-bit vectors"


def table(times: Times) -> str:
    peers = [tool for tool in PEERS if (tool, 1) in times]
    titles = [f"{tool}, {threads}" if tool in ("tscript", "NumPy") else tool for tool, threads in times]
    rows = [["Kernel", *titles, *(f"x {tool}" for tool in peers)], ["---", *["---:"] * (len(titles) + len(peers))]]
    for name in times["tscript", 1]:
        milliseconds = [f"{column[name] * 1e3:.3g}" for column in times.values()]
        rows.append([name, *milliseconds, *(f"{gains(times, tool)[name]:.1f}" for tool in peers)])
    means = [f"**{geometric_mean(gains(times, tool).values()):.1f}**" for tool in peers]
    rows.append(["geometric mean", *[""] * len(titles), *means])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\nMeasured on {hardware()}.\n"


def chart(times: Times) -> str:
    """Bars on a logarithmic axis, from the line where tscript and the other are equally fast."""
    peers, names = [tool for tool in PEERS if (tool, 1) in times], list(times["tscript", 1])
    row, top = 11 * len(peers) + 9, 50
    bottom = top + row * len(names)

    def x(gain: float) -> float:
        return 190 + 62 * math.log2(gain)

    parts = ['<text x="10" y="18" font-weight="bold">How many times faster tscript runs the same work</text>']
    for gain in (2**power for power in range(-1, 9)):
        parts.append(f'<path d="M{x(gain):.0f} {top - 4}V{bottom}" stroke="{"#444" if gain == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{x(gain):.0f}" y="{bottom + 14}" text-anchor="middle">{gain}x</text>')
    parts += [f'<text x="10" y="{top + row * n + row // 2}">{name}</text>' for n, name in enumerate(names)]
    for place, tool in enumerate(peers):
        parts.append(f'<text x="{190 + 110 * place}" y="38" fill="{PEERS[tool]}" font-weight="bold">than {tool}</text>')
        for n, gain in enumerate(gains(times, tool).values()):
            left, right = sorted((x(1), x(gain)))
            y = top + row * n + 11 * place
            parts.append(f'<rect x="{left:.0f}" y="{y}" width="{right - left:.0f}" height="9" fill="{PEERS[tool]}"/>')
            parts.append(f'<text x="{right + 4:.0f}" y="{y + 8}" font-size="9">{gain:.1f}</text>')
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
