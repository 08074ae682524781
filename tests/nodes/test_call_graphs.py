"""Questions about a module's calls, against the transitive closure."""

import numpy as np

from tscript.analysis.calls import callees_first, recursive_in


def test_reach_and_recursion_agree_with_the_closure():
    random = np.random.default_rng(0)
    for _ in range(100):
        calls = random.random((7, 7)) < 0.17
        graph = {str(caller): [str(callee) for callee in np.flatnonzero(row)] for caller, row in enumerate(calls)}
        reaches = calls @ np.linalg.matrix_power(calls | np.eye(7, dtype=bool), 7)
        assert recursive_in(graph) == set(map(str, np.flatnonzero(reaches.diagonal())))
        assert set(callees_first(graph, ["0"])) == {"0", *map(str, np.flatnonzero(reaches[0]))}
