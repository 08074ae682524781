"""The prover against plain enumeration, on small generated nests."""

from collections import Counter
from itertools import combinations
from random import Random
from types import SimpleNamespace

import pytest

import tscript
from tscript import ops
from tscript.analysis.dataflow import exposed_read
from tscript.analysis.regions import bounds
from tscript.arith import solver
from tscript.nodes.traversal import walk
from tscript.schedule.stages import is_in_range

SIZE = 64
PYTHONS = {
    "T": SimpleNamespace(min=min, max=max, Cast=lambda dtype, value: value % 256 if dtype == "uint8" else value),
    "range": range,
}


class Nest:
    """Two loops around `A[written] = A[read]`. It is text that both tscript and Python can evaluate."""

    def __init__(self, seed):
        self.random = random = Random(seed)
        self.is_symbolic = seed % 3 == 0
        stop = "n" if self.is_symbolic else random.randint(2, 6)
        self.outer = random.choice([f"{stop}", f"1, {stop}", f"{stop}, 0, -1", f"0, {stop}, 2"])
        self.inner = random.choice(["4", "4", "i", "i, 5", "T.min(i + 1, 3)", "5, i, -2", "0"])
        self.guard = random.choice(["0 <= i"] * 3 + ["j < i", "j != 1", "(i + j) % 2 == 0", "i < 2 or j > 2"])
        self.written = self.index()
        self.read = random.choice([self.index(), self.written, f"{self.written} + {random.randint(-5, 5)}"])

    def index(self):
        random = self.random
        linear = f"(i * {random.choice([0, 1, 4, 5, 8, -5])} + j * {random.choice([0, 1, 1, 2, -1])} + 20)"
        forms = [f"{linear} // 2", f"{linear} % 7", f"T.max({linear}, 23)", f"{linear} // 3 * 4 + j % 2"]
        forms += [f'T.Cast("int32", T.Cast("uint8", {linear} * 32))', *["i * n + j"] * 2 * self.is_symbolic]
        return random.choice([linear] * 4 + forms)

    @property
    def text(self):
        head = f'@T.prim_func\ndef main(A: T.Buffer(({SIZE},), "int32"), size: T.int8):\n    n = T.Cast("int32", size)'
        loops = f"    for i in range({self.outer}):\n        for j in range({self.inner}):"
        return f"{head}\n{loops}\n            if {self.guard}: A[{self.written}] = A[{self.read}]"

    def runs(self):
        """For each size, every access in its order: the counters, whether it writes, and the element."""
        accesses = f"((i, j), False, {self.read}), ((i, j), True, {self.written})"
        text = f"[a for i in range({self.outer}) for j in range({self.inner}) if {self.guard} for a in ({accesses})]"
        return [eval(text, PYTHONS | {"n": n}) for n in (range(-1, 8) if self.is_symbolic else [0])]


@pytest.fixture(scope="module")
def nests():
    found = []
    for nest in map(Nest, range(240)):
        sch = tscript.Schedule(tscript.parse(nest.text))
        found.append((nest, nest.runs(), [sch.loop(sch.get_loop(name)) for name in "ij"]))
    return found


def meetings(run, depth):
    """The pairs of iterations, first apart in the loop at this depth, that meet in an element which one writes."""
    return {
        (a, b)
        for (a, a_writes, x), (b, b_writes, y) in combinations(run, 2)
        if x == y and (a_writes or b_writes) and a[:depth] == b[:depth] and a[depth] != b[depth]
    }


def test_dependences(nests):
    answers = Counter()
    for nest, runs, sites in nests:
        for depth, site in enumerate(sites):
            real = set().union(*(meetings(run, depth) for run in runs))
            found = next(site.scope.carried(site.stmt), None)
            answers["never" if found is None else "unknown" if found.doubt else "witness"] += 1
            if found is None:
                assert not real, nest.text
            elif not nest.is_symbolic:
                assert found.witness, f"{nest.text}\n{found.doubt}"
                first, second = (tuple(each.values()) for each in found.witness[:2])
                assert (first, second) in {(a[depth:], b[depth:]) for a, b in real}, nest.text
    assert min(answers["never"], answers["witness"]) > 100 > 3 * answers["unknown"], answers


def test_bounds_and_regions(nests):
    proved = 0
    for nest, runs, (site, inner) in nests:
        for access in site.scope.inside:
            real = [element for run in runs for _, writes, element in run if writes is access.writes]
            if is_in_range(site.facts, access):
                proved += 1
                assert all(0 <= element < SIZE for element in real), nest.text
            box = bounds(site.facts, site.facts.exact(access.indices[0]), {site.stmt.var, inner.stmt.var})
            if real and not nest.is_symbolic:
                assert box[0].value <= min(real) <= max(real) <= box[1].value, nest.text
    assert proved > 200


def test_reads_that_no_earlier_write_covers(nests):
    covered = 0
    for nest, runs, (site, _) in nests:
        is_exposed = any(
            not writes and 0 <= element < SIZE and (True, element) not in [each[1:] for each in run[:position]]
            for run in runs
            for position, (_, writes, element) in enumerate(run)
        )
        found = exposed_read(site.scope, next(iter(site.scope.inside.by_memory))) is not None
        assert found >= is_exposed if nest.is_symbolic else found == is_exposed, nest.text
        covered += not found
    assert covered > 20


def test_a_quick_question_leaves_the_budget_of_the_work_around_it():
    text = "{ [i, j] : 0 <= i < j < 9 and (i + j) mod 3 = 1 }"
    with solver.budget():
        with pytest.raises(solver.TooHard), solver.limited(0.00001), solver.budget():
            solver.read("Set", text).lexmin()
        assert solver.coordinates(solver.read("Set", text).lexmin()) == [0, 1]


@pytest.mark.parametrize(
    "nest",
    [
        "for i in range(len(M)):\n        for j in range(i): M[j, i] = M[i, j]",
        "for i, j in T.grid(m, n): A[i * n + j] = A[i * n + j] * 2",
    ],
)
def test_independence_does_not_depend_on_a_size(nest):
    head = 'def f(M: T.Buffer(("k", "k"), "int32"), A: T.Buffer(("size",), "int32"), m: T.int64, n: T.int64):'
    sch = tscript.Schedule(tscript.parse(f"@T.prim_func\n{head}\n    {nest}"))
    sch.parallel(sch.get_loop("i"))
    assert "for i in T.parallel" in sch.mod.script()


@pytest.mark.parametrize(("last", "checks"), [("b < len(A)", 0), ("b <= len(A) + 1", 1)])
def test_a_chain_of_conditions_proves_an_index(last, checks):
    head = '@T.prim_func\ndef f(A: T.Buffer(("n",), "int32"), a: T.int32, b: T.int32):'
    lowered = tscript.lower(tscript.parse(f"{head}\n    if 0 <= a and a < b and {last}: A[a] = 1"), "check_bounds")
    assert sum(getattr(node, "op", None) is ops.CHECKED_INDEX for node in walk(lowered)) == checks
