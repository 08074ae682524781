"""How fast scripts are read and printed, beside TVM where it is installed.

    python benchmarks/frontend.py [FILES...] [--dialect tirx] [--tvm-python PATH]

Without files it makes a module of scheduled kernels. Times are CPU times, the best of several rounds.
"""

import argparse
import importlib.util
import json
import subprocess
import sys
import time
from pathlib import Path

ROUNDS = 5
KERNEL = """
@T.prim_func
def layer{k}(X: T.Buffer(({rows}, 64), "float32"), W: T.Buffer((64, 32), "float32"), Y: T.Buffer(({rows}, 32))):
    product = T.alloc_buffer(({rows}, 32))
    for i, j0, k, j1 in T.grid({rows}, 4, 64, 8):
        with T.block("product"):
            vi, vk = T.axis.remap("SR", [i, k])
            vj = T.axis.spatial(32, j0 * 8 + j1)
            T.reads(X[vi, vk], W[vk, vj])
            T.writes(product[vi, vj])
            with T.init():
                product[vi, vj] = T.float32(0)
            product[vi, vj] = product[vi, vj] + X[vi, vk] * W[vk, vj]
    for fused in T.parallel({rows} * 32):
        value = product[fused // 32, fused % 32]
        Y[fused // 32, fused % 32] = T.if_then_else(value > T.float32(0), value, T.exp(value) - T.float32(1))
"""


def best(work):
    times = []
    for _ in range(ROUNDS):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def measure(texts, parse, show):
    reading, programs = best(lambda: [parse(text) for text in texts])
    printing, _ = best(lambda: [show(program) for program in programs])
    return reading, printing


def measure_tvm():
    """Runs in TVM's own Python, which need not have tscript."""
    import tvm.script

    print(json.dumps(measure(json.load(sys.stdin), tvm.script.from_source, lambda program: program.script())))


def main():
    import tscript

    has_tvm = importlib.util.find_spec("tvm") is not None
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--dialect", choices=["classic", "tirx"], default="classic")
    parser.add_argument("--tvm-python", default=sys.executable if has_tvm else None, help="a Python that has TVM")
    options = parser.parse_args()

    texts = [path.read_text(encoding="utf-8") for path in options.files]
    if not texts:
        texts = [tscript.parse("".join(KERNEL.format(k=k, rows=8 + k) for k in range(100))).script(options.dialect)]
    results = {"tscript": measure(texts, tscript.parse, lambda program: program.script(options.dialect))}
    if options.tvm_python:
        command = [options.tvm_python, __file__, "--as-tvm"]
        done = subprocess.run(command, input=json.dumps(texts), capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"TVM did not read the scripts; is its dialect {options.dialect}?\n{done.stderr[-1000:]}")
        results["TVM"] = json.loads(done.stdout.splitlines()[-1])

    kilobytes = sum(map(len, texts)) / 1000
    print(f"{f'{kilobytes:.0f} KB':10}{'reads KB/s':>12}{'prints KB/s':>13}")
    for name, (reading, printing) in results.items():
        print(f"{name:10}{kilobytes / reading:12.0f}{kilobytes / printing:13.0f}")


if __name__ == "__main__":
    measure_tvm() if sys.argv[1:] == ["--as-tvm"] else main()
