"""Stock TVM loads a library. TSCRIPT_TVM_PYTHON names a Python that has TVM 0.27, if this one does not."""

import importlib.util
import json
import os
import subprocess
import sys

import pytest

import tscript

PYTHON = os.environ.get("TSCRIPT_TVM_PYTHON") or (importlib.util.find_spec("tvm") and sys.executable)
SCRIPT = """
@T.prim_func
def sign(x: T.float32) -> T.string:
    if x < 0:
        T.ret("a negative number")
    return f"the number {x:.1f}"

@T.prim_func
def double(A: T.Buffer(("n",), "float32")):
    for i in T.parallel(A.shape[0]):
        A[i] = A[i] * 2
"""
CLIENT = """
import json, socket, sys
import numpy as np, tvm, tvm.rpc

def use(module, device):
    array = tvm.runtime.tensor(np.float32([1, 2, 3]), device)
    module["double"](array)
    return [module["sign"](-1.0), module["sign"](2.5), array.numpy().tolist()]

with socket.socket() as probe:
    probe.bind(("127.0.0.1", 0))
    port = probe.getsockname()[1]
server = tvm.rpc.Server(host="127.0.0.1", port=port, port_end=port + 1, silent=True)
try:
    session = tvm.rpc.connect("127.0.0.1", server.port)
    session.upload(sys.argv[1])
    remote = use(session.load_module("libk.so"), session.cpu())
finally:
    server.terminate()
print(json.dumps([use(tvm.runtime.load_module(sys.argv[1]), tvm.cpu()), remote]))
"""


@pytest.mark.skipif(not PYTHON, reason="needs TVM")
def test_tvm_calls_a_library_in_its_process_and_over_rpc(tmp_path):
    tscript.export(tscript.parse(SCRIPT), library := tmp_path / "libk.so")
    job = subprocess.run([PYTHON, "-c", CLIENT, library], capture_output=True, text=True, timeout=120)
    assert job.returncode == 0, job.stderr
    assert json.loads(job.stdout) == [["a negative number", "the number 2.5", [2, 4, 6]]] * 2
