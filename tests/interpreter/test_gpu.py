"""Kernels whose threads depend on each other, against NumPy."""

import re
import textwrap

import numpy as np
import pytest

import tscript
from tscript import ScriptError
from tscript.testing import verify, verify_dumps

BARRIER = 'T.tvm_storage_sync("shared")'
MATMUL = f"""\
@T.prim_func
def main(A: T.Buffer((4, 6), "int32"), B: T.Buffer((6, 4), "int32"), C: T.Buffer((4, 4), "int32")):
    by = T.launch_thread("blockIdx.y", 2)
    total = T.decl_buffer((1,), "int32", scope="local")
    left = T.decl_buffer((2, 2), "int32", scope="shared")
    right = T.decl_buffer((2, 2), "int32", scope="shared")
    bx = T.launch_thread("blockIdx.x", 2)
    y = T.launch_thread("threadIdx.y", 2)
    x = T.launch_thread("threadIdx.x", 2)
    total[0] = 0
    for step in range(3):
        {BARRIER}
        left[y, x] = A[by * 2 + y, step * 2 + x]
        right[y, x] = B[step * 2 + y, bx * 2 + x]
        {BARRIER}
        for k in range(2):
            total[0] += left[y, k] * right[k, x]
    C[by * 2 + y, bx * 2 + x] = total[0]
"""
PLAIN_MATMUL = f"""\
{MATMUL[: MATMUL.index("    by =")]}\
    for i, j in T.grid(4, 4):
        C[i, j] = 0
        for k in range(6):
            C[i, j] += A[i, k] * B[k, j]
"""
SOFTMAX = f"""\
@T.prim_func
def main(X: T.Buffer((2, 11)), Y: T.Buffer((2, 11))):
    own = T.alloc_buffer((1,), scope="local")
    row = T.alloc_buffer((1,), scope="shared")
    for i in T.thread_binding(2, thread="blockIdx.x"):
        for t in T.thread_binding(4, thread="threadIdx.x"):
            own[0] = 0
            for j in range(t, 11, 4):
                own[0] += T.exp(X[i, j])
            with T.attr(T.comm_reducer(lambda a, b: a + b, [T.float32(0)]), "reduce_scope", 0):
                T.tvm_thread_allreduce(T.uint32(1), own[0], True, own[0], t)
            if t == 0:
                row[0] = own[0]
        {BARRIER}
        for u in T.thread_binding(4, thread="threadIdx.x"):
            for j in range(u, 11, 4):
                Y[i, j] = T.exp(X[i, j]) / row[0]
"""


def without(text, *positions):
    """Those barriers become nothing, and lines keep their numbers."""
    count = iter(range(99))
    return re.sub(re.escape(BARRIER), lambda found: "T.evaluate(0)" if next(count) in positions else found[0], text)


def product(text):
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 24), "int32")
    c = np.zeros((4, 4), "int32")
    tscript.interpret(tscript.parse(text))["main"](a.reshape(4, 6), b.reshape(6, 4), c)
    return c.tolist(), (a.reshape(4, 6) @ b.reshape(6, 4)).tolist()


def on_threads(body, threads=8, blocks=1):
    """What a body leaves in `out`, which starts as 0, 1, 2 and so on."""
    head = f"""\
@T.prim_func
def main(out: T.Buffer(({threads},), "int32")):
    b = T.launch_thread("blockIdx.x", {blocks})
    S = T.decl_buffer(({threads},), "int32", scope="shared")
    t = T.launch_thread("threadIdx.x", {threads})
"""
    out = np.arange(threads, dtype="int32")
    tscript.interpret(tscript.parse(head + textwrap.indent(textwrap.dedent(body).strip(), "    ")))["main"](out)
    return out.tolist()


def test_a_tiled_matmul():
    found, expected = product(MATMUL)
    assert found == expected


@pytest.mark.parametrize(
    ("barrier", "race"),
    [(0, "writes it at line 13, and .* reads it at line 17"), (1, "reads it at line 17, and .* 13")],
)
def test_a_missing_barrier_is_a_race_with_both_lines(barrier, race):
    with pytest.raises(ScriptError, match=rf"a race on left\[.*{race}.*no barrier"):
        product(without(MATMUL, barrier))


@pytest.mark.parametrize("text", [SOFTMAX, without(SOFTMAX, 0)], ids=["with its barrier", "as a schedule, with none"])
def test_a_softmax_that_reduces_across_threads(text):
    x, y = np.random.default_rng(0).normal(size=(2, 2, 11)).astype("float32")
    tscript.interpret(tscript.parse(text))["main"](x, y)
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)


def test_a_reduction_of_pairs_along_one_axis_of_two():
    text = """
@T.prim_func
def main(X: T.Buffer((3, 5), "int32"), at: T.Buffer((3, 5), "int32")):
    y = T.launch_thread("threadIdx.y", 3)
    x = T.launch_thread("threadIdx.x", 5)
    best = T.decl_buffer((1,), "int32", scope="local")
    T.attr(T.comm_reducer(lambda i, a, j, b: (T.Select(a >= b, i, j), T.max(a, b)), [-1, -99]), "reduce_scope", 0)
    T.tvm_thread_allreduce(T.uint32(2), x, X[y, x], x != 4, at[y, x], best[0], x)
"""
    x, at = np.random.default_rng(1).permutation(15).astype("int32").reshape(3, 5), np.zeros((3, 5), "int32")
    tscript.interpret(tscript.parse(text))["main"](x, at)
    assert at.tolist() == [[best] * 5 for best in x[:, :4].argmax(1)]


@pytest.mark.parametrize(
    ("shuffle", "operand", "expected"),
    [
        ("", 5, [1, 1, 1, 1, 5, 5, 5, 5]),
        ("_up", 1, [0, 0, 1, 2, 4, 4, 5, 6]),
        ("_down", 2, [2, 3, 2, 3, 6, 7, 6, 7]),
        ("_xor", 1, [1, 0, 3, 2, 5, 4, 7, 6]),
        ("_xor", 4, [0, 1, 2, 3, 0, 1, 2, 3]),
    ],
)
def test_shuffles_within_segments_of_four_lanes(shuffle, operand, expected):
    assert on_threads(f"out[t] = T.tvm_warp_shuffle{shuffle}(T.uint32(255), out[t], {operand}, 4, 32)") == expected


def test_each_warp_shuffles_by_itself():
    body = """
        total = out[t]
        for step in range(5):
            total += T.tvm_warp_shuffle_xor(T.tvm_warp_activemask(), total, 1 << step, 32, 32)
        out[t] = total
    """
    assert on_threads(body, 64) == [sum(range(32))] * 32 + [sum(range(32, 64))] * 32


def test_the_active_mask_follows_branches():
    assert on_threads("if t % 3 == 0:\n    out[t] = T.tvm_warp_activemask()") == [73, 1, 2, 73, 4, 5, 73, 7]


def test_threads_meet_again_after_loops_of_different_lengths():
    body = f"""
        S[t] = 0
        for turn in range(2):
            {BARRIER}
            if t == 7:
                continue
            for i in range(9):
                if i == t:
                    break
                S[t] += 1
        {BARRIER}
        out[t] = S[7 - t]
    """
    assert on_threads(body) == [0, 12, 10, 8, 6, 4, 2, 0]


def test_a_warp_barrier_orders_only_its_warp():
    body = 'S[t] = t\nT.tvm_storage_sync("warp")\nout[t] = S[t ^ {}]'
    assert on_threads(body.format(1), 64) == [t ^ 1 for t in range(64)]
    with pytest.raises(ScriptError, match="no barrier"):
        on_threads(body.format(32), 64)


def test_threads_may_write_one_value_at_once():
    assert on_threads("S[0] = 7\nout[t] = S[0]", blocks=2) == [7] * 8


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"if t < 3:\n    {BARRIER}", "only 3 of the block's 8 threads reach this barrier"),
        (f"if t < 3:\n    {BARRIER}\nelse:\n    {BARRIER}", "only 3 of"),
        (f"for i in range(t + 1):\n    {BARRIER}", "only 7 of"),
        (f"if t == 0:\n    T.thread_return()\n{BARRIER}", "only 7 of"),
        ("if t < 4:\n    out[t] = T.tvm_warp_shuffle(T.uint32(255), t, 0, 32, 32)", "names lane 4"),
        ("S[0] = t", "writes it at line 6, and the thread with threadIdx.x=0 writes it"),
        (f"{BARRIER}\nout[t] += 1", "reads it at line 7, .* blockIdx.x=0 writes it at line 7, in another block"),
        (f"if b == 0:\n    S[t] = 1\n{BARRIER}\nout[t] = S[t]", "never written"),
        ('T.tvm_storage_sync("global")', "`shared` and `warp` only"),
        ("T.tvm_thread_allreduce(T.uint32(1), t, True, out[t], t)", "needs a T.comm_reducer"),
    ],
)
def test_faults(body, message):
    with pytest.raises(ScriptError, match=message):
        on_threads(body, blocks=2)


@pytest.mark.parametrize("text", [MATMUL, without(MATMUL, 0, 1), SOFTMAX])
def test_a_build_refuses_and_points_to_the_interpreter(text):
    with pytest.raises(ScriptError, match=r"CPU loop does not have(.|\n)*tscript.interpret"):
        tscript.lower(tscript.parse(text))


def test_bound_loops_that_exchange_values_wait_for_each_other():
    text = """
@T.prim_func
def main(x: T.Buffer((4,), "int32")):
    S = T.alloc_buffer((4,), "int32", scope="shared")
    for t in T.thread_binding(4, thread="threadIdx.x"):
        S[t] = x[t] * 2
        x[t] = S[INDEX]
"""
    exchanging, alone = (tscript.parse(text.replace("INDEX", index)) for index in ("3 - t", "t"))
    tscript.interpret(exchanging)["main"](x := np.arange(4, dtype="int32"))
    assert x.tolist() == [6, 4, 2, 0]
    with pytest.raises(ScriptError, match="need barriers"):
        tscript.lower(exchanging)
    tscript.build(alone)["main"](x)
    assert x.tolist() == [12, 8, 4, 0]


def test_verify_on_one_kernel():
    assert verify(tscript.parse(MATMUL)) is None
    finding = verify(tscript.parse(without(MATMUL, 1)))
    assert (finding.kind, finding.stage) == ("race", "source")


def findings(**dumps):
    report = verify_dumps((stage, tscript.parse(text, check=False)) for stage, text in dumps.items())
    assert not report.not_run and (report.findings or report.runs == {"main": len(set(dumps.values()))})
    return [(finding.stage, finding.kind) for finding in report.findings]


def test_a_race_in_dumps_counts_once_barriers_are_due_and_if_it_lasts():
    early = {"source": PLAIN_MATMUL, "Lift": without(MATMUL, 0, 1)}
    assert findings(**early) == []
    assert findings(**early, ThreadSync=early["Lift"]) == [("ThreadSync", "race")]
    assert findings(**early, ThreadSync=without(MATMUL, 0), ThreadSync2=MATMUL) == []
    assert findings(**early, ThreadSync=MATMUL, RemoveNoOp=without(MATMUL, 0)) == [("RemoveNoOp", "race")]


DOUBLE = '@T.prim_func\ndef main(A: T.Buffer((4,), "int32")):\n    for i in range(4):\n        A[i] *= 2\n'
DEVICE = """
    @T.prim_func
    def main_kernel(data: T.handle("int32"), factor: T.int32):
        T.func_attr({"calling_conv": 2, "tir.kernel_launch_params": ["threadIdx.x"]})
        early = T.handle("int32", "shared")
        S = T.decl_buffer((4,), "int32", data=early, scope="shared")
        A = T.decl_buffer((4,), "int32", data=data)
        t = T.launch_thread("threadIdx.x", 4)
        early = T.allocate([4], "int32", "shared")
        S[t] = A[t] * factor
        A[t] = S[t]
"""
HOST = """
    @T.prim_func
    def main(A: T.Buffer((4,), "int32")):
        T.call_ffi_kernel("main_kernel", A.data, 2, 4, launch_params=["threadIdx.x"], ret_ty="int32")
"""
PACKED_HOST = """
    @T.prim_func
    def main(me: T.handle, args: T.handle, count: T.int32, result: T.handle("void")) -> T.int32:
        T.func_attr({"calling_conv": 1, "global_symbol": "__tvm_ffi_main"})
        stack: T.handle = T.tvm_stack_alloca("tvm_ffi_any", 4)
        tensor: T.handle = T.tvm_struct_get(args, 0, 15, "handle")
        assert T.tvm_struct_get(tensor, 0, 10, "int32") == 2, "not on a GPU"
        T.call_packed("__tvm_set_device", 2, 0)
        T.tvm_struct_set(stack, 0, 13, 4)
        T.tvm_struct_set(stack, 0, 15, T.tvm_struct_get(tensor, 0, 1, "handle"))
        for i in range(1, 3):
            T.tvm_struct_set(stack, i, 13, 1)
            T.tvm_struct_set(stack, i, 15, T.Cast("int64", i * 2))
        T.call_packed_lowered("main_kernel", stack, 0, 3)
        return 0
"""


def module(*functions):
    return "@I.ir_module\nclass Module:" + "".join(functions)


def test_a_host_and_its_kernel_are_followed_when_they_are_dumped_apart():
    dumps = {"source": DOUBLE, "Split": module(DEVICE, HOST), "Filter": module(PACKED_HOST)}
    assert findings(**dumps) == []
    assert findings(**dumps, Simplify=module(DEVICE.replace("* factor", "+ factor"))) == [("Simplify", "wrong result")]
    assert findings(**dumps, Launch=module(HOST.replace("2, 4,", "2, 3,"))) == [("Launch", "wrong error")]


def test_a_launch_prints_its_parameters():
    text = tscript.parse(module(HOST)).script("tirx")
    assert '2, 4, launch_params=["threadIdx.x"])' in text
    tscript.assert_structural_equal(tscript.parse(text), tscript.parse(module(HOST)))


@pytest.mark.parametrize(
    "memory",
    ['T.decl_buffer((2, 2), "int32", strides=(5, 1))', 'T.decl_buffer((2, 2), "int32", data=WORKSPACE)'],
)
def test_temporaries_as_tirx_declares_them(memory):
    text = f"""
@T.prim_func
def main() -> T.int32:
    A = {memory.replace("WORKSPACE", "T.TVMBackendAllocWorkspace(1, 0, T.uint64(16), 0, 32)")}
    A[1, 1], A[0, 0] = 3, 4
    return A[1, 1] * T.decl_buffer((1,), "int32", data=A.data)[0]
"""
    program = tscript.parse(text)
    tscript.testing.assert_roundtrip(program)
    assert tscript.interpret(program)["main"]() == tscript.build(program)["main"]() == 12


def test_an_axis_that_only_its_name_tells():
    text = "@T.prim_func\ndef f():\n    blockIdx_y = T.int32()\n    T.launch_thread(blockIdx_y, 2)\n    T.evaluate(0)"
    assert tscript.parse(text).body[0].thread == "blockIdx.y"


def test_cudas_own_shuffles_read_and_print_as_tvm_writes_them():
    line = "A[0] = T.cuda.__shfl_down_sync(T.cuda.__activemask(), A[1], 16, 32)"
    func = tscript.parse(f"@T.prim_func(s_tir=True)\ndef main(A: T.Buffer((2,), 'float16')):\n    {line}")
    shuffle = func.body[0].value
    assert (shuffle.dtype.name, shuffle.args[1].dtype.name) == ("float16", "uint32")
    assert line in func.script("tirx")
    classic = tscript.parse(
        func.script("tirx").replace("(s_tir=True)", "").replace("tirx", "tir").replace("T.cuda", "T.tir.cuda")
    )
    assert classic.body[0].value.dtype.name == "float16"
    assert line.replace("T.cuda", "T.tir.cuda") in classic.script("classic")
