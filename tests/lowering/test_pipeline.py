"""Lowering as a whole: it can stop anywhere, and go on from the printed text."""

import numpy as np
import pytest
from run.kernels import KERNELS, SOFTMAX

import tscript
from tscript.driver import lower_in_stages
from tscript.nodes import IRModule, as_module
from tscript.nodes.traversal import rename_calls
from tscript.testing import assert_roundtrip

SCALE = """
@T.prim_func
def scale(x: T.Buffer(("n",), "float32"), out: T.Buffer(("n",), "float32")) -> T.string:
    for i in T.parallel(x.shape[0]):
        with T.block("scale"):
            vi = T.axis.spatial(x.shape[0], i)
            out[vi] = x[vi] * 2
    return "scaled"
"""


@pytest.mark.parametrize("kernel", [KERNELS[0], SOFTMAX], ids=lambda kernel: kernel.name)
def test_optimised_ir_reads_back_after_every_pass(kernel):
    assert_roundtrip(tscript.parse(kernel.text("float32", symbolic=True)), lowered=True)


def test_the_text_after_every_pass_builds():
    functions = []
    for name, stage in lower_in_stages(tscript.parse(SCALE)):
        module = as_module(tscript.parse(stage.script()))
        names = {old: f"{old}_{name}" for old in module.names}
        for func in rename_calls(module, names).functions:
            functions.append(func.replace(name=names[func.name], symbol=func.symbol and f"{func.symbol}_{name}"))
    built = tscript.build(IRModule(tuple(functions)))
    assert len(built) > 20
    for function in built.values():
        x, out = np.arange(5, dtype="float32"), np.zeros(5, "float32")
        assert function(x, out) == "scaled"
        assert out.tolist() == [0, 2, 4, 6, 8]


def test_lowered_ir_refuses_other_options():
    lowered = tscript.lower(tscript.parse(SCALE), "flatten", exact=True)
    with pytest.raises(tscript.ScriptError, match="lowered with exact=True"):
        tscript.build(lowered, exact=False)


def test_a_misspelt_pass_gets_the_nearest_name():
    with pytest.raises(ValueError, match="did you mean `flatten`"):
        tscript.lower(tscript.parse(SCALE), "flaten")
