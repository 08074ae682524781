"""Relax functions read as IR, print in both spellings, and stay text where the reader does not know them."""

import textwrap

import pytest

import tscript
from tscript import dialects
from tscript.nodes import ForeignFunc, IRModule, Node
from tscript.nodes import graphs as g
from tscript.nodes.traversal import walk
from tscript.testing import assert_roundtrip
from tscript.testing.generation.choices import SeededChoices
from tscript.testing.generation.context import Context
from tscript.testing.generation.graphs import graph_function

KERNEL = """
@I.ir_module
class Module:
    @T.prim_func
    def kernel():
        pass
"""
CLASSIC = """\
@R.function
def main(x: R.Tensor(("n", 4), dtype="float32"), flag: R.Prim("bool")) -> R.Tensor(("n * 4",), dtype="float32"):
    n = T.int64()
    m = T.int64()
    R.func_attr({"num_input": 1})
    cls = Module
    with R.dataflow():
        parts = R.call_tir(cls.kernel, (x,), out_sinfo=[R.Tensor((n,), dtype="int8"), R.Tensor((n + 1,), dtype="int8")])
        head: R.Object = parts[0]
        R.output(head)
    sized = R.match_cast(head, R.Tensor((m,), dtype="int8"))
    if flag:
        y = R.call_tir_inplace(cls.kernel, (sized,), out_sinfo=R.Tensor((m,), dtype="int8"), inplace_indices=[0])
    else:
        y = R.nn.pad(sized, R.const([1, 2], "int8"), pad_width=[0, 1], pad_mode="constant")
    R.call_packed("trace", y, R.shape([m * 2]), sinfo_args=(R.Tuple,))
    return y
"""
TIRX = (
    CLASSIC.replace('("n", 4)', "(n, 4)")
    .replace("    n = T.int64()\n", "")
    .replace('R.Prim("bool")', "T.bool")
    .replace("out_sinfo", "out_ty")
    .replace("sinfo_args", "ty_args")
    .replace("R.Object", "R.Any")
)


def module(function, head=""):
    return tscript.parse(head + KERNEL + "\n" + textwrap.indent(function, "    "))


def main(signature, *body, head=""):
    return module(f"@R.function\ndef main({signature}):\n" + "".join(f"    {line}\n" for line in body), head)["main"]


def test_both_spellings_are_one_program():
    classic, tirx = module(CLASSIC), module(TIRX, '# from tvm.script import tirx as T\nn = TypeVar("n")')
    tscript.assert_structural_equal(classic, tirx)
    assert tscript.structural_hash(classic) == tscript.structural_hash(tirx)
    assert textwrap.indent(CLASSIC, "    ") in tirx.script()
    assert textwrap.indent(TIRX, "    ") in classic.script("tirx")
    assert 'n = TypeVar("n")' in classic.script("tirx")
    tscript.assert_structural_equal(tscript.parse(classic.script(width=50)), classic)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("n + 1", "n + 2"),
        ("parts[0]", "parts[1]"),
        ("[1, 2]", "[1, 3]"),
        ("[0])", "[-1])"),
        ("m * 2", "n * 2"),
        ("R.nn.pad(sized", "R.nn.pad(x"),
        ('"constant"', '"edge"'),
        ("return y", "return sized"),
        ("@R.function", "@R.function(pure=False)"),
    ],
)
def test_a_difference_is_shown_on_its_line(old, new):
    with pytest.raises(AssertionError) as raised:
        tscript.assert_structural_equal(module(CLASSIC), module(CLASSIC.replace(old, new)))
    marked = [line for line in str(raised.value).split("\n") if line.startswith(">")]
    assert ("def main" if "pure" in new else new) in marked[1]


def test_names_and_layout_do_not_count():
    renamed = CLASSIC.replace("sized", "other").replace("cls", "this").replace('dtype="int8"', '"int8"')
    tscript.assert_structural_equal(module(CLASSIC), module(renamed))


@pytest.mark.parametrize(
    ("short", "long"),
    [
        (["return -x * x"], ["return R.multiply(R.negative(x), x)"]),
        (["a, b = x", "return b"], ["a = x[0]", "b = R.TupleGetItem(x, 1)", "return b"]),
        (["a = 2", "return a"], ['a = R.const(2, "int32")', "return a"]),
        (["return R.call_tir(Module.kernel, x, [R.Tensor])"], ["return R.call_tir(Module.kernel, (x,), R.Tensor())"]),
        (["sizes = [2, 3]", "return R.shape(sizes)"], ["return R.shape([T.int64(2), 3])"]),
        (
            ["if x:", " y = x", "elif x[0]:", " y = x[1]", "else:", " y = x[2]", "return y"],
            ["if x:", " y = x", "else:", " if x[0]:", "  y = x[1]", " else:", "  y = x[2]", "return y"],
        ),
    ],
)
def test_sugar(short, long):
    first, second = main("x: R.Object", *short), main("x: R.Object", *long)
    assert isinstance(first, g.GraphFunc)
    tscript.assert_structural_equal(first, second)


def test_a_scalar_of_tirx_is_a_variable_and_a_size():
    body = "return R.call_tir(Module.kernel, (n, k), R.Tensor((n + 1,)))"
    function = main("n: T.int64, k: T.int64", body, head="# from tvm.script import tirx as T")
    n, k = function.params
    assert function.result.args == (n.var, k.var)
    assert function.result.result.shape[0].args[0] is n.type.value
    assert k.type.value is None


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (["return y"], "`y` is not defined"),
        (["with R.dataflow():", " y = x", "return y"], "`y` is not defined here"),
        (["return Module.kernal(x)"], "has no function `kernal`"),
        (["y = x"], "ends by returning"),
        (["if x:", " y = x", "return x"], "needs an `else`"),
        (["if x:", " y = x", "else:", " z = x", "return x"], "the same name"),
        (["return x == x"], "do not compare"),
        (['return R.const(300, "int8")'], "does not fit int8"),
        (["return R.const([[1], [1, 2]])"], "one length"),
        (["return " + " + ".join(["x"] * 3000)], "levels deep"),
    ],
)
def test_what_the_reader_does_not_know_stays_text(body, reason):
    function = main("x: R.Tensor", *body)
    assert isinstance(function, ForeignFunc)
    assert reason in function.reason
    assert body[-1] in function.text


def test_a_function_outside_a_module_counts_only_where_it_is_alone():
    lone = "@R.function\ndef forward(x: R.Tensor):\n    return x\n"
    assert list(tscript.parse(lone).graph_funcs) == ["forward"]
    assert isinstance(tscript.parse(lone + "@T.prim_func\ndef f():\n    pass\n"), tscript.PrimFunc)


def test_a_long_function():
    function = main("x: R.Tensor", *["x = R.exp(x)"] * 2000, "return x")
    assert len(function.body) == 2000
    assert_roundtrip(IRModule((function,)))


def test_generated_functions_read_back_and_hold_every_node_class():
    found = set()
    for seed in range(120):
        dialect = ("classic", "tirx")[seed % 2]
        function = graph_function(Context(SeededChoices(seed), dialects.named(dialect), False), "main", [])
        assert_roundtrip(IRModule((function,)), dialect)
        found |= {type(node) for node in walk(function)}
    classes = {each for each in vars(g).values() if isinstance(each, type) and issubclass(each, Node)}
    assert {each for each in classes if each.__module__ == g.__name__} - found == {g.Type, g.Value, g.Step}
