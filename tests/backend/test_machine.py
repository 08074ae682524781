"""The record of the target, against what is published of each CPU."""

import shutil

import pytest

import tscript
from tscript.core.options import Options
from tscript.machine import MINIATURE, Caches, machine_for, typical_machine
from tscript.machine.caches import host_caches
from tscript.machine.toolchain import find_compiler

ARM = "aarch64-linux-gnu-gcc"
on_x86 = pytest.mark.skipif(not find_compiler().defines("__x86_64__"), reason="needs a compiler for x86-64")


def summary(machine):
    return machine.vector_registers, machine.has_fma, machine.has_masks, [each.name for each in machine.dot_products]


@on_x86
@pytest.mark.parametrize(
    ("cpu", "bits", "expected"),
    [
        ("x86-64", 128, (16, False, False, ["pmaddwd"])),
        ("haswell", 256, (16, True, False, ["pmaddwd"])),
        ("cascadelake", 512, (32, True, True, ["vpdpbusd", "vpdpwssd", "pmaddwd"])),
        ("cascadelake", 256, (32, True, True, ["vpdpbusd", "vpdpwssd", "pmaddwd"])),
        ("x86-64", 512, (32, True, True, ["pmaddwd"])),
    ],
)
def test_a_named_cpu(cpu, bits, expected):
    machine = machine_for(Options(cpu=cpu, vector_bits=bits))
    assert (machine.vector_bits, summary(machine)) == (bits, expected)


@pytest.mark.skipif(not shutil.which(ARM), reason="needs a compiler for Arm")
def test_an_arm_cpu():
    assert summary(machine_for(Options(compiler=ARM, cpu="neoverse-n1"))) == (32, True, False, ["sdot", "udot"])


def test_without_a_compiler_it_is_typical():
    assert machine_for(Options(compiler="no-such-compiler", vector_bits=256)) == typical_machine(256)


def test_a_miniature_cpu_shares_a_small_loop_between_threads():
    text = "@T.prim_func\ndef f(A: T.Buffer((64,))):\n    for i in range(64):\n        A[i] += 1\n"
    usual, small = (tscript.lower(tscript.parse(text), "schedule", cpu=cpu).script() for cpu in ("native", MINIATURE))
    assert "T.parallel" in small and "T.parallel" not in usual


@pytest.mark.parametrize(("command", "is_optimized"), [("cc", True), ("cc -O0", False)])
def test_the_compiler_may_name_its_own_level(command, is_optimized):
    compiler = find_compiler(command)
    assert ("__OPTIMIZE__" in compiler.ask(*compiler.flags(Options()), "-dM", "-E", "-x", "c", "-")) == is_optimized


def test_caches_that_linux_does_not_report_stay_typical(tmp_path):
    reported = [("Data", 1, "48K"), ("Instruction", 1, "32K"), ("Unified", 2, ""), ("Unified", 3, "2048K")]
    for number, values in enumerate(reported):
        (folder := tmp_path / f"index{number}").mkdir()
        for name, value in zip(("type", "level", "size", "coherency_line_size"), (*values, 128), strict=True):
            (folder / name).write_text(f"{value}\n")
    assert host_caches(Caches(1, 2), tmp_path) == Caches(48 * 1024, 2, 128)
