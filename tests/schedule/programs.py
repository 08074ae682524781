"""Small programs for schedules, as bodies for one signature, and their results."""

from textwrap import dedent, indent

import numpy as np

import tscript
from tscript.nodes import For, LoopKind
from tscript.nodes.traversal import rewrite_statements
from tscript.transforms.widen.accumulations import carried_variables, is_regroupable

VECTORS = ", ".join(f'{name}: T.Buffer((8,), "int32")' for name in "ABC")
MATRICES = ", ".join(f'{name}: T.Buffer((4, 8), "int32")' for name in "MN")
COUNTS = (-3, 0, 1, 5, 8)


def program(body, dtype="int32"):
    """The body starts at line 3."""
    buffers = f"{VECTORS}, {MATRICES}".replace("int32", dtype)
    return tscript.parse(f"@T.prim_func\ndef main({buffers}, n: T.int32):\n{indent(dedent(body).strip(), '    ')}\n")


def take(steps, sch, known=()):
    """Run lines of Python in which a loop's name stands for its handle. It gives the names that they set."""

    class Names(dict):
        def __missing__(self, name):
            return sch.get_loop(name)

    exec(steps, {}, names := Names(known, sch=sch))
    return names


def results(node, counts=COUNTS):
    """For each `n`, the arrays after a call, or that it failed. Vectorized loops are run as parallel, to find races."""

    def as_parallel(stmt):
        is_concurrent = isinstance(stmt, For) and stmt.kind in (LoopKind.VECTORIZED, LoopKind.THREAD_BINDING)
        carried = carried_variables(stmt) if is_concurrent else []
        has_copies = carried and all(is_regroupable(var, stmt) for var in carried)
        return stmt.replace(kind=LoopKind.PARALLEL, thread=None) if is_concurrent and not has_copies else None

    function, found = tscript.interpret(rewrite_statements(node, as_parallel))["main"], []
    for n in counts:
        random = np.random.default_rng(0)
        arrays = [random.integers(-3, 8, shape, "int32") for shape in [8, 8, 8, (4, 8), (4, 8)]]
        try:
            function(*arrays, n)
            found.append([each.tolist() for each in arrays])
        except IndexError:
            found.append("out of range")
    assert found != ["out of range"] * len(counts)
    return found


def assert_keeps_results(before, after, counts=COUNTS):
    assert results(after, counts) == results(before, counts)
    tscript.assert_structural_equal(tscript.parse(after.script()), after)
