"""Built kernels against NumPy, under each way of building them."""

from functools import cache

import numpy as np
import pytest
from run.kernels import KERNELS, SOFTMAX

import tscript
from tscript.driver import plan

BUILDS = {
    "fixed": ("float32", False, {}),
    "symbolic": ("float64", True, {"vector_bits": 256}),
    "integers": ("int16", False, {"vector_bits": 128}),
    "unoptimised": ("float32", True, {"optimize": False}),
}
OTHER_SIZES = [
    {"m": 1, "n": 1, "p": 1, "b": 1},
    {"m": 5, "n": 0, "p": 3, "b": 2},
    {"m": 4, "n": 9, "p": 0, "b": 0},
    {"m": 210, "n": 130, "p": 64, "b": 2},
]


def kernels_of(dtype):
    return [*KERNELS, SOFTMAX] if dtype.startswith("float") else KERNELS


@cache
def built(build):
    dtype, symbolic, options = BUILDS[build]
    return tscript.build(tscript.parse("\n".join(k.text(dtype, symbolic) for k in kernels_of(dtype))), **options)


@pytest.mark.parametrize("build", [pytest.param(b, marks=[pytest.mark.slow] * (b != "fixed")) for b in BUILDS])
def test_kernels_agree_with_numpy(build):
    dtype, symbolic, _ = BUILDS[build]
    for kernel in kernels_of(dtype):
        for sizes in [None, *OTHER_SIZES * symbolic]:
            arguments = kernel.arguments(dtype, sizes)
            expected = kernel.reference(*(array.copy() for array in arguments))
            built(build)[kernel.name](*arguments)
            if expected is not None:
                tolerance = 2e-6 * (kernel is SOFTMAX)
                np.testing.assert_allclose(arguments[-1], expected, rtol=tolerance, err_msg=f"{kernel.name} {sizes}")


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("kernel", [k for k in (*KERNELS, SOFTMAX) if k.steps], ids=lambda kernel: kernel.name)
def test_the_optimiser_does_what_the_kernel_calls_for(kernel, symbolic):
    beyond_caches = {"m": 777, "n": 831, "p": 451, "b": 3}
    steps = plan(tscript.parse(kernel.text("float32", symbolic, beyond_caches)), vector_bits=256)
    assert set(kernel.steps) <= {each.primitive.name for each in steps.insts}, str(steps)
