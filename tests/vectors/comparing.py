"""Scripts whose vectorized loops must become vectors, and give what the interpreter gives for the loops in order."""

from functools import cache

import numpy as np

import tscript
from tscript.nodes import Expr
from tscript.nodes.traversal import walk
from tscript.testing import assert_roundtrip
from tscript.testing.guards import Guarded


@cache
def widened(script, **options):
    module = tscript.lower(tscript.parse(script), after="promote_registers", optimize=False, **options)
    assert_roundtrip(module)
    return module


@cache
def engines(script, compiler="", **options):
    module = widened(script, **options)
    scalar = tscript.lower(tscript.parse(script), after="check_bounds", optimize=False, **options)
    return tscript.interpret(scalar), tscript.interpret(module), tscript.build(module, compiler=compiler)


def vector_nodes(script, name, **options):
    nodes = walk(widened(script, **options)[name].body)
    return [node for node in nodes if isinstance(node, Expr) and node.dtype.is_vector]


def outcome(function, args, at_end):
    """The arrays afterwards, or the error. Each array touches a page that may not be read."""
    guarded = Guarded(args, at_end)
    try:
        function(*guarded.args)
    except (IndexError, AssertionError, ZeroDivisionError) as error:
        return type(error), str(error).rpartition(": ")[2]
    return [np.array(arg) for arg in guarded.args]


def assert_agree(script, name, args, **options):
    """Gives the outcome."""
    assert vector_nodes(script, name, **{key: value for key, value in options.items() if key != "compiler"})
    source, lowered, built = (engine[name] for engine in engines(script, **options))
    expected = outcome(source, args, at_end=False)
    for function, at_end in (lowered, False), (built, False), (built, True):
        np.testing.assert_equal(outcome(function, args, at_end), expected)
    return expected
