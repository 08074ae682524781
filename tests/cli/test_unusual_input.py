"""Input that must get a plain message, and an interrupt that must be heard."""

import io
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

INCREMENT = '@T.prim_func\ndef f(A: T.Buffer(("n",), "int32")):\n    A[0] = A[0] + {}\n'
RELAX = """from tvm.script import tir as T
@I.ir_module
class Module:
    @T.prim_func
    def f():
        pass
    @R.function
    def main(x: R.Tensor((4,))):
        return R.unknown_to_tscript(x, {})[...]
"""


@pytest.mark.parametrize("shape", [(2**40, 2**40), (1,) * 70], ids=["size", "rank"])
def test_a_buffer_that_numpy_cannot_make(cli, write, shape):
    text = f'@T.prim_func\ndef f(B: T.Buffer({shape}, "int32")):\n    B[{(0,) * len(shape)}] = 1\n'
    assert "too much to generate" in cli("verify", write("k.py", text), code=1)


def test_a_coding_line_that_names_no_text_encoding(cli, write):
    assert "cannot be decoded" in cli("check", write("k.py", "# coding: hex\n" + INCREMENT.format(1)), code=1)


def test_arrays_that_cannot_be_read(cli, write):
    np.save(saved := io.BytesIO(), np.arange(4, dtype="int32"))
    Path("a.npy").write_bytes(saved.getvalue()[:10] + b"{'descr': (((" + saved.getvalue()[23:])
    write("k.py", INCREMENT.format(1))
    assert "a.npy cannot be read" in cli("run", "k.py", "a.npy", code=2)
    assert "only numbers" in cli("run", "k.py", "[" * 70 + "1" + "]" * 70, code=2)


def test_a_name_that_is_defined_twice_warns_with_its_lines(cli, write):
    output = cli("print", write("k.py", INCREMENT.format(1) + INCREMENT.format(2)) + ":f")
    assert "`f` is defined 2 times, at line 2 and line 5; this takes the last" in output
    assert "A[0] + 2" in output


@pytest.mark.parametrize("command", [("print", "--dialect"), ("migrate", "--to")], ids=["print", "migrate"])
def test_relax_that_stays_text_is_no_silent_success(cli, write, command):
    output = cli(*command, "tirx", write("old.py", RELAX.format("out_sinfo=None")), code=1)
    assert "cannot read the Relax function `main`, which uses `out_sinfo`" in output
    assert "1 Relax function stayed as written" in cli(*command, "tirx", write("plain.py", RELAX.format(1)))


def test_an_interrupt_stops_a_running_kernel(write):
    write("k.py", "@T.prim_func\ndef f(k: T.int32):\n  print('in')\n  while k != 0:\n    k = k + 2\n  return k\n")
    with subprocess.Popen(
        [sys.executable, "-m", "tscript", "run", "k.py", "1"],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        try:
            assert child.stdout.readline() == b"in\n"
            child.send_signal(signal.SIGINT)
            assert child.wait(timeout=20) == 130
        finally:
            child.kill()


def test_relax_that_stays_text_is_counted_and_explained(cli, write):
    assert "as text: 1 unknown Relax function" in cli("roundtrip", write("model.py", RELAX.format(1)))
    assert "`main` is only kept as text, because of line 9: the index of a tuple" in cli("check", "model.py")
