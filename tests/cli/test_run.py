"""`tscript run` and `tscript build`."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cli.scripts import ADD, DUMP, FACTORY, SIGN

import tscript

SHOW = """
@T.prim_func
def show(i: T.int64, f: T.float64, p: T.bool, s: T.string) -> T.string:
    return f"{i} {f} {p} {s}"
"""
BFLOAT16 = """
@T.prim_func
def negate(A: T.Buffer(("n",), "bfloat16"), B: T.Buffer(("n",), "bfloat16")):
    for i in range(A.shape[0]):
        B[i] = -A[i]
"""


@pytest.mark.parametrize("words", [["k.py", "-2.5"], ["k.py", "sign", "-1e-3"], ["k.py:sign", "-inf"], [".", "-1"]])
def test_a_string_is_returned(cli, write, words):
    write("k.py", SIGN)
    assert cli("run", *words) == "negative\n"


def test_standard_input_is_decoded_as_a_file_is(cli):
    text = "# coding: latin-1\n" + SIGN.replace("not negative", "é")
    assert cli("run", "-", "sign", "1", stdin=text.encode("latin-1")) == "é\n"


def test_scalars_are_read_by_type(cli, write):
    write("k.py", SHOW)
    assert cli("run", "k.py", "-0x10", "3", "true", "12") == "-16 3.0 True 12\n"
    assert cli("run", "k.py", "--", "007", "-.5", "0", "--help") == "7 -0.5 False --help\n"


def test_outputs_are_allocated_then_printed_or_saved(cli, write):
    write("k.py", ADD)
    np.save("a.npy", np.array([1, 2], "int32"))
    assert cli("run", "k.py", "[1, 2]", "-3") == "B = [ 0, -2, -1]\n"
    assert cli("run", "k.py", "a.npy", "1", "[9, 9, 9]") == "B = [9, 2, 3]\n"
    cli("run", "k.py", "a.npy", "1", "-o", "b.npy")
    cli("run", "k.py", "a.npy", "1", "--save", "out")
    assert np.load("b.npy").tolist() == np.load("out/B.npy").tolist() == [0, 2, 3]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "takes 2 to 3 arguments, not 0"),
        (["[1]", "1.5"], "`k: int8`: '1.5' is not of type int8"),
        (["[1]", "300"], "300 is not between -128 and 127"),
        (["[1.5]", "1"], "'1.5' is not of type int32"),
        (["[[1], 2]", "1"], "rows of one length"),
        (["[[1]]", "1"], "it has the shape (1, 1)"),
        (["[1]", "1", "[0]"], "it has the shape (1,), not (2,)"),
        (["one", "1"], "neither a .npy file nor a JSON list"),
        (["wide.npy", "1"], "wide.npy holds float64"),
        (["text.npy", "1"], "text.npy cannot be read"),
        (["absent.npy", "1"], "absent.npy: No such file"),
    ],
)
def test_wrong_arguments_are_misuse(cli, write, args, message):
    np.save("wide.npy", np.zeros(1))
    write("text.npy", "no array")
    assert message in cli("run", write("k.py", ADD), *args, code=2)


@pytest.mark.parametrize("options", [[], ["--interpret"]])
def test_bfloat16_arrays(cli, write, options):
    write("k.py", BFLOAT16)
    # Two ties, a number just above one, an overflow, and the least subnormal.
    given = [1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-40, 3.4e38, 2**-133]
    cli("run", "k.py", str(given), "-o", "b.npy", *options)
    assert np.load("b.npy").dtype == np.float32
    assert np.load("b.npy").tolist() == [-1, -1 - 2**-6, -1 - 2**-7, -np.inf, -(2**-133)]
    np.save("wide.npy", np.array([1.501, np.nan], "float32"))
    assert cli("run", "k.py", "wide.npy", *options) == "B = [-1.5,  nan]\n"
    np.save("bits.npy", np.array([0x3FC0, 0xC040], "uint16").view("V2"))  # as ml_dtypes' arrays are saved
    assert cli("run", "k.py", "bits.npy", *options) == "B = [-1.5,  3. ]\n"


def test_other_commands_say_that_they_take_no_bfloat16(cli, write):
    assert "not run: NumPy has no bfloat16" in cli("verify", write("k.py", BFLOAT16), "[1]", code=1)
    assert "NumPy has no bfloat16" in cli("bench", "k.py", "--size", "n=1", code=1)


def test_one_of_several_functions_is_named(cli, write):
    write("k.py", SIGN + ADD + FACTORY)
    assert cli("run", "k.py", "sign", "1") == "not negative\n"
    assert "did you mean `sign`" in cli("run", write("two.py", SIGN + ADD), "sing", "1", code=2)
    assert "did you mean `sign`" in cli("run", "k.py:sing", code=2)


def test_a_private_kernel_of_a_dump_runs_with_what_it_calls(cli, write):
    write("dump.py", DUMP)
    assert cli("run", "dump.py:next", "41") == cli("run", "dump.py:Module.next", "41") == "42\n"
    assert cli("run", "dump.py", "next", "99", code=1).startswith("AssertionError")
    assert cli("run", "dump.py:main", "[1, 2, 3, 4]") == "result = [1., 2., 3., 4.]\n"


def test_a_nested_kernel_is_bound_or_reported(cli, write):
    write("k.py", FACTORY)
    assert cli("run", "k.py", "-D", "size=2**2", "-D", "dtype=float16") == "B = [1., 0., 0., 2.]\n"
    assert cli("run", "k.py:make", "-Dsize=2", "-Ddtype=int8") == "B = [1, 2]\n"
    assert "-D dtype=VALUE -D size=VALUE" in cli("run", "k.py", code=1)


def test_import_runs_a_module(cli, write):
    write(
        "made.py",
        FACTORY.replace("import this_is_never_imported", "from tscript import tir as T") + "two = make(2, 'int8')",
    )
    assert cli("run", "--import", "made:two") == "B = [1, 2]\n"
    assert cli("run", "--import", "made:make", "-Dsize=3", "-Ddtype=int8") == "B = [1, 0, 2]\n"
    assert "raised TypeError" in cli("run", "--import", "made:make", code=1)
    assert "no attribute 'three'" in cli("run", "--import", "made:three", code=2)
    assert "cannot be imported" in cli("run", "--import", "absent:x", code=2)
    assert "This runs the module" in " ".join(cli("run", "--help").split())


def test_lowered_text_runs(cli, write):
    assert cli("run", "-", "[1]", "1", stdin=cli("lower", write("k.py", ADD))) == "B = [0, 2]\n"
    assert cli("run", "-", "sign", "-1", stdin=cli("lower", write("k.py", SIGN))) == "negative\n"
    assert cli("run", "--", "-:next", "1", stdin=cli("lower", write("k.py", DUMP))) == "2\n"


def test_build_writes_a_library_or_c_with_a_header(cli, write):
    cli("build", write("dump.py", DUMP) + ":next", "-o", "libk.so")
    assert tscript.load("libk.so")["next"](1) == 2
    assert "k_next(" in Path("libk.h").read_text()
    cli("build", write("k.py", SIGN), "-o", "s.c", "--exact")
    assert "s_sign(" in Path("s.h").read_text()
    assert "s_sign(" in Path("s.c").read_text()
    assert list(tscript.load(cli("build", "k.py").strip())) == ["sign"]


def test_build_refuses(cli, write):
    assert "must end in .so" in cli("build", write("k.py", SIGN), "-o", "k.txt", code=2)
    assert "there is no folder" in cli("build", "k.py", "-o", "absent/k.so", code=2)
    assert "tvm_storage_sync" in cli("build", write("dump.py", DUMP), "-o", "k.c", code=1)


@pytest.mark.parametrize("command", ["run", "verify", "reduce"])
def test_a_mistaken_option_is_not_taken_for_an_argument(cli, write, command):
    write("k.py", SIGN)
    assert "no option `--exatc`; did you mean `--exact`?" in cli(command, "k.py", "-1", "--exatc", code=2)


def test_a_mistaken_command_gets_the_nearest(cli):
    assert "did you mean `build`?" in cli("biuld", "k.py", code=2)


@pytest.mark.parametrize("options", [[], ["--interpret"]])
def test_print_is_pythons(tmp_path, options):
    script = tmp_path / "k.py"
    script.write_text("""
@T.prim_func
def f(A: T.Buffer(3, "float16")):
    for i in range(3):
        print(f"{i=}", A[i] in (1, 2), sep=":", end=" ")
    print()
""")
    command = [sys.executable, "-m", "tscript", "run", script, "[2, 1e9, 1]", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("i=0:True i=1:False i=2:True \n", "")


def test_float8_arrays(cli, write):
    write("k.py", '@T.prim_func\ndef f(A: T.Buffer((3,), "float8_e4m3fn")):\n    A[0:3] = A[0:3] + A[0:3]')
    np.save("bits.npy", np.array([0x38, 0x2A, 0xC0], "uint8").view("V1"))
    for given in ("[1, 0.3, -2]", "bits.npy"):
        assert "[2.,0.625,-4.]" in cli("run", "k.py", given).replace(" ", "")
