"""A step that could change a result says why, and leaves the schedule as it was."""

import pickle

import pytest
from schedule.programs import program, take

import tscript

P = 'P = T.alloc_buffer((8,), "int32")\n'
COPY = "for i in range(8): B[i] = A[i]"
SCAN = "for i in range(1, 8): A[i] += A[i - 1]"
SUM = "for i, k in T.grid(4, 8): B[i] += M[i, k]"
HORNER = "for i, k in T.grid(4, 8): B[0] = B[0] * 2 + M[i, k]"
BREAK = "for i in range(8):\n    if A[i] < 0: break\n    B[i] = 1"
STAGES = P + "for i in range(8): P[i] = A[i]\n{}\nfor j in range(8): C[j] = P[j]"
VIEW = 'F = T.decl_buffer((32,), "int32", data=M.data)\n'
FOLDED = 'F = T.decl_buffer((4, 4), "int32", data=A.data, strides=(1, 1))\nfor i, j in T.grid(4, 4): F[i, j] += 1'
AROUND = "for t in range(4):\n    for i in range(8): B[i] = t\n    if A[t] > 0: {}\n    for j in range(8): C[j] += B[j]"
LYING = """
for i in range(7):
    with T.block("A"):
        v = T.axis.spatial(7, i)
        T.reads()
        T.writes(A[v + 1])
        A[v + 1] = A[v]
"""
REDUCTION = """
for i, k in T.grid(4, 8):
    with T.block("B"):
        vi, vk = T.axis.remap("SR", [i, k])
        with T.init(): B[{0}] = 0
        B[{0}] = {1} + M[vi, vk]
"""
CASES = [
    (COPY, "sch.split(i, [2, 3])", "product 6 may be less than the extent 8"),
    (COPY, "sch.split(i, [None, None])", "at most one may be None"),
    (COPY, "sch.split(i, [None, 0])", "must be positive"),
    ("for i in range(n): B[0] = i", "sch.split(i, [4, 4])", "may be less than the extent"),
    (BREAK, "sch.split(i, [None, 2])", "has a `break`"),
    (COPY, "sch.tile(i, 'n')", "sure to be positive"),
    (COPY, "sch.tile(i, 2.5)", "not an integer"),
    ("for i in range(4):\n    for j in range(i): M[i, j] = 0", "sch.fuse(i, j)", "may change as the outer loops run"),
    ("for i in range(4):\n    B[i] = 0\n    for j in range(8): M[i, j] = 0", "sch.fuse(i, j)", "not the whole body"),
    ("for i, j in T.grid(3, 7): M[i + 1, j] = M[i, j + 1]", "sch.reorder(j, i)", "reverse two accesses of `M`"),
    (VIEW + "for i, j in T.grid(3, 7): M[i + 1, j] = F[i * 8 + j + 1]", "sch.reorder(j, i)", "reverse two accesses"),
    (HORNER, "sch.reorder(k, i)", "reverse two accesses of `B`"),
    (SUM, "sch.reorder(i, i)", "given twice"),
    (COPY + "\nfor j in range(8): C[j] = B[7 - j]", "sch.merge(i, j)", "reverse two accesses of `B`"),
    (COPY + "\nB[3] = 0\nfor j in range(8): C[j] = B[j]", "sch.merge(i, j)", "must stay between them"),
    ("for i in range(7):\n    B[i] = C[i]\n    C[i + 1] = A[i]", "sch.distribute(i)", "reverse two accesses of `C`"),
    (COPY, "sch.loop_partition(i, [5, 5])", "only 8 iterations"),
    (COPY, "sch.cut(i, ['A[0]'])", "reads data"),
    (COPY, "sch.cut(i, ['i'])", "has no value before the loop"),
    (BREAK, "sch.peel(i)", "has a `break`"),
    (COPY, "sch.shift(i, 2**63 - 4)", "might not fit int64"),
    (SUM, "sch.skew(i, k)", "is not around"),
    (HORNER, "sch.jam(i)", "may depend on each other through `B`"),
    (BREAK, "sch.add_unit_loop(i); sch.parallel(i)", "has a `break`"),
    (SCAN, "sch.parallel(i)", "depend on each other through `A`"),
    (SCAN, "sch.vectorize(i)", "depend on each other through `A`"),
    (SUM, "sch.bind(k, 'threadIdx.x')", "depend on each other through `B`"),
    (COPY, "sch.bind(i, 'x')", "not an axis of threads"),
    ("for i in range(0, 8, 2): B[i] = 0", "sch.bind(i, 'blockIdx.x')", "can have no step"),
    (LYING, "sch.parallel(i)", "depend on each other through `A`"),
    ("for i in range(8): B[A[i]] = i", "sch.parallel(i)", "may depend(?s:.*)it is not known whether they meet"),
    (P + "for i in range(8):\n    P[0] = A[i]\n    B[i] = P[0]\nC[0] = P[0]", "sch.parallel(i)", "through `P`"),
    ("for i in range(8): T.call_extern('int32', 'putchar', A[i])", "sch.parallel(i)", "effects of this are not known"),
    ("for i in range(8):\n    if A[i] < 0: return\n    B[i] = 0", "sch.parallel(i)", "leaves the function"),
    (COPY, "sch.version(i, 'n + 1')", "not a condition"),
    ("for i in range(8):\n    if A[0] > 0: A[i] = 0", "sch.unswitch(i)", "never changes"),
    (STAGES.format("A[2] = 0"), "sch.compute_at('P', j)", "order of two accesses of `A`"),
    (STAGES.format("B[0] = P[7]"), "sch.compute_at('P', j)", "also used outside the loop"),
    (COPY + "\nfor j in range(4): C[j] = B[j]", "sch.compute_at('B', j)", "not a temporary"),
    (BREAK + "\nfor j in range(8): C[j] = B[j]", "sch.reverse_compute_at('C', i)", "has a `break`"),
    (
        BREAK.replace("break", "continue") + "\nfor j in range(8): C[j] = B[j]",
        "sch.reverse_compute_at('C', i)",
        "has a `continue`",
    ),
    (AROUND.format("break"), "sch.merge(i, j)", "this `break` skips what follows"),
    (
        AROUND.format("continue").replace("for t in range(4):", "t = 0\nwhile t < 4:\n    t += 1"),
        "sch.reverse_compute_at('C', i)",
        "this `continue` skips what follows",
    ),
    (STAGES.format("B[0] = C[7]"), "sch.reverse_compute_at('C', i)", "order of two accesses of `C`"),
    (
        STAGES.format("").replace("P[j]", "P[T.checked_index(n, 8, 'P')]"),
        "sch.compute_inline('P')",
        "this index of `P` may fail",
    ),
    (
        STAGES.format("").replace("A[i]", "A[T.checked_index(B[i], 8, 'A')]"),
        "sch.compute_inline('P')",
        "also for an element that nothing reads",
    ),
    (
        STAGES.format("").replace("A[i]", "T.if_then_else(i > 0, P[0], 0)"),
        "sch.compute_inline('P')",
        "reads elements of `P` to compute others",
    ),
    ("x = 0\nfor i in range(8):\n    if i == n: x = A[i]\nB[0] = x", "sch.parallel(i)", "assigns `x`"),
    (STAGES.format("A[2] = 0"), "sch.compute_inline('P')", "order of two accesses of `A`"),
    (STAGES.format("B[0] = C[7]"), "sch.reverse_compute_inline('C')", "order of two accesses of `C`"),
    (P + "for i in range(2, 1): P[i] = P[i - 1] + A[i]", "sch.reverse_compute_inline('P')", "from other memory"),
    (STAGES.format("").replace("P[j]", "P[j // 2]"), "sch.reverse_compute_inline('C')", "does not tell its `j`"),
    (
        STAGES.format("").replace("P[j]", "T.if_then_else(j > 0, P[j - 1], 0)"),
        "sch.reverse_compute_inline('C')",
        "where `P` has no element for it",
    ),
    (
        "x = 1\n" + STAGES.format("x = x + B[0]").replace("P[j]", "P[j] + x"),
        "sch.reverse_compute_inline('C')",
        "order of two accesses of `x`",
    ),
    (P + "P[0:8] = A[0:8]\nC[0] = P[0]", "sch.compute_inline('P')", "writes a vector of `P`"),
    (FOLDED, "sch.cache_write('F', 0, 'local')", "two of its elements in one place"),
    (FOLDED, "sch.transform_layout('F', 'F', lambda i, j: (j, i))", "a view of other memory"),
    ("for i in range(8): A[i] = A[0] + 1", "sch.hoist(i)", "is the same each time"),
    (
        "for i in range(4):\n    stop: T.let[T.int32] = B[0]\n    for j in range(stop): A[i] += B[j % 8] * 2",
        "sch.precompute(j, 'B[j % 8] * 2', i)",
        "nothing ahead bounds the range of the loop over `j`",
    ),
    (
        "for i in range(4):\n    for j in range(T.Select(i == 1, 0, 10**9)): A[i] += B[j % 8] * 2",
        "sch.precompute(j, 'B[j % 8] * 2', i)",
        "nothing ahead bounds the range of the loop over `j`",
    ),
    ("for i, j in T.grid(4, 8): A[i] += A[j] * 2", "sch.precompute(j, 'A[j] * 2', i)", "may change `A`"),
    (COPY, "sch.cache_read('B', 1, 'local')", "it reads `A`"),
    (LYING.replace("T.writes(A", "T.writes(B"), "sch.cache_write('A', 0, 'local')", "writes `B`, but does not"),
    (COPY, "sch.set_scope('B', 0, 'local')", "not a temporary"),
    (STAGES.format(""), "sch.storage_align('P', 0, 1, 4, 0)", "has no axis 1"),
    (STAGES.format(""), "sch.transform_layout('P', 'P', lambda i: i // 2)", "might share a place"),
    (STAGES.format(""), "sch.transform_layout('P', 'P', lambda i: i - 1)", "might be negative"),
    (
        'P = T.alloc_buffer((n,), "int32")\nfor i in range(n): P[i] = i\nif 0 < n and n <= 4: C[0] = P[0]',
        "sch.transform_layout('C', 'P', lambda i: i % 4)",
        "might share a place",
    ),
    ("for i in range(8): A[i] = T.if_then_else(i > 0, A[7 - i], 0)", "sch.decompose_padding('A', i)", "earlier values"),
    (
        "for i in range(4):\n    t = 0\n    for k in T.vectorized(8): t += M[i, k]\n    B[i] = t",
        "sch.expand(i, 't')",
        "stays a variable",
    ),
    (
        "for i in range(4):\n    t = 0\n    for k in T.vectorized(8): t += M[i, k]\n    B[i] = t",
        "sch.reverse_compute_at('B', k)",
        "would then share `t`",
    ),
    (COPY, "sch.expand(i, 't')", "does not declare `t`"),
    ("for i in range(8): B[0] += B[i]", "sch.promote(i)", "apart from the others"),
    ("for i in range(7):\n    B[i + 1] = B[i] * 2\n    B[3] = 0", "sch.carry(i)", "what the last one stored"),
    ("for i in range(7):\n    if A[i] > 0: B[i + 1] = B[i] * 2", "sch.carry(i)", "what the last one stored"),
    (SUM, "sch.decompose_reduction('B', i)", "has no T.init"),
    (REDUCTION.format("0", "B[0]"), "sch.decompose_reduction('B', i)", "cannot be moved before the loops"),
    (REDUCTION.format("vi", "B[vi] * 2"), "sch.rfactor(k, 0)", "is not a sum"),
    (REDUCTION.format("vi", "B[vi]"), "sch.rfactor(i, 0)", "must move reduce axes alone"),
    (HORNER, "sch.rfactor_within(k, i)", "more than one sum"),
    (SUM, "sch.rfactor_lanes(k)", "`B` is not a variable"),
    (SCAN, "sch.parallel_if(i, 'n > 4')", "depend on each other through `A`"),
    (COPY, "sch.parallel_if(i, 'n')", "is not a condition"),
    (COPY, "sch.forward(i)", "starts with no binding"),
    ("for i in range(8):\n    a = A[0]\n    for j in range(8): A[j] = a + j", "sch.forward(i)", "`A` may change"),
    ("for i in range(8):\n    B[i] = 1\n    C[i] = 2", "sch.inline(i)", "nothing but store one element"),
    (COPY, "sch.tile_time(i, 2, 4)", "nothing but loops"),
    ("for t in range(n):\n    " + SCAN, "sch.tile_time(t, 2, 4)", "rows of a sweep may depend"),
    (
        "for t in range(n):\n    for i in range(8): B[i] = A[7 - i]\n    for j in range(8): A[j] = B[j]",
        "sch.tile_time(t, 2, 4)",
        "may touch any row of `A`",
    ),
    (BREAK.replace("break", "return"), "sch.blockize(i)", "would leave the new block"),
    (COPY, "sch.tensorize(i, 'none such')", "there is no intrinsic"),
    (COPY, "sch.unannotate(i, 'note')", "no annotation 'note'"),
    (COPY, "old = i; sch.split(i, [2, 4]); sch.unroll(old)", "an earlier step replaced it"),
    (COPY, "old = sch.get_block('B'); sch.peel(i); sch.get_loops(old)", "has been copied by an earlier step"),
    (COPY + "\n" + SCAN, "sch.get_loop('i')", "2 loops could be 'i': line 3 and line 4"),
    (COPY + "\nB[0] = 1", "sch.get_block('B')", "2 blocks could be 'B': line 3 and line 4"),
    (COPY, "sch.get_block('b')", "there is no block 'b'"),
    (COPY, "sch.rolling_buffer('B', 0)", "a method of TVM's that tscript does not offer"),
]


@pytest.mark.parametrize(("body", "steps", "message"), CASES, ids=[steps for _, steps, _ in CASES])
def test_the_last_step_is_refused_and_changes_nothing(body, steps, message):
    earlier, _, last = steps.rpartition("; ")
    names = take(earlier, sch := tscript.Schedule(program(body)))
    before, taken = sch.mod, len(sch.trace.insts)
    with pytest.raises(tscript.ScheduleError, match=message):
        take(last, sch, names)
    assert tscript.structural_equal(sch.mod, before)
    assert {each.primitive.name for each in sch.trace.insts[taken:]} <= {"get_loop"}


def test_a_refusal_shows_both_accesses_in_iterations_that_meet():
    sch = tscript.Schedule(program("for i in range(2, 4):\n    B[i] = A[i - 1]\n    A[i] = 0"))
    with pytest.raises(tscript.ScheduleError) as raised:
        sch.parallel(sch.get_loop("i"))
    assert raised.value.message.splitlines() == [
        "parallel: the iterations of the loop over `i` depend on each other through `A`",
        "  line 5 writes `A[i]` when i = 2",
        "  line 4 reads `A[i - 1]` when i = 3",
        "  both are A[2]",
    ]
    assert (raised.value.line, str(pickle.loads(pickle.dumps(raised.value)))) == (4, str(raised.value))


def test_a_handle_of_another_schedule_is_refused():
    first, second = (tscript.Schedule(program(COPY)) for _ in range(2))
    with pytest.raises(tscript.ScheduleError, match="not in this schedule"):
        second.unroll(first.get_loop("i"))


def test_floats_take_their_terms_in_another_order_only_along_declared_axes():
    plain = "for i, k in T.grid(4, 8): B[0] += M[i, k]"
    take("sch.reorder(k, i)", tscript.Schedule(program(plain)))
    with pytest.raises(tscript.ScheduleError, match="reverse two accesses of `B`"):
        take("sch.reorder(k, i)", tscript.Schedule(program(plain, "float32")))
    declared = REDUCTION.format("0", "B[0]").replace("SR", "RR")
    with pytest.warns(tscript.ScriptWarning, match="may round differently"):
        take("sch.reorder(k, i)", tscript.Schedule(program(declared, "float32")))
