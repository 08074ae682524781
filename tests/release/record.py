"""Records what users of a release have. With that release installed: `python record.py ITS_EXAMPLES_FOLDER`.

It writes VERSION.tar.xz beside itself, which `test_promises.py` reads. An archive is never written again.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from surface import surface

import tscript
from tscript.passes import PASS_NAMES

# Blocks, a temporary, a contraction, a call, a check, threads, vectors, a reduction and a string.
SCRIPT = """
@I.ir_module
class Module:
    @T.prim_func(private=True)
    def second_power(x: T.float32) -> T.float32:
        return x**2

    @T.prim_func
    def kernel(
        A: T.Buffer((13, 8), "float32"), W: T.Buffer((8, 8), "float32"), at: T.int32, Y: T.Buffer((13, 8), "float32")
    ) -> T.string:
        P = T.alloc_buffer((13, 8), "float32")
        for i, j, k in T.grid(13, 8, 8):
            with T.block("product"):
                vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                with T.init():
                    P[vi, vj] = 0
                P[vi, vj] += A[vi, vk] * W[vj, vk]
        for i in T.parallel(13):
            for j in T.vectorized(8):
                Y[i, j] = Module.second_power(P[i, j])
        total = T.float32(0)
        for j in range(8):
            total += Y[at, j]
        return f"row {at} adds up to {total:.0f}"
"""

if __name__ == "__main__":
    module, target = tscript.parse(SCRIPT), {"cpu": "x86-64", "vector_bits": 128}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(sys.argv[1], folder / "examples", ignore=shutil.ignore_patterns("__pycache__"))
        (folder / "surface.json").write_text(json.dumps(surface(), indent=1))
        (folder / "script.py").write_text(module.script())
        (folder / "stages").mkdir()
        for number, after in enumerate(PASS_NAMES):
            (folder / f"stages/{number:02}_{after}.py").write_text(tscript.lower(module, after, **target).script())
        tscript.export(module, folder / "old.c", **target)
        shutil.make_archive(str(Path(__file__).with_name(tscript.__version__)), "xztar", folder)
