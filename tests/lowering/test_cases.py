"""Each file of cases/ is named after a pass. It holds a script, then in comments the script's IR after that pass."""

from pathlib import Path

import numpy as np
import pytest

import tscript
from tscript.nodes import NO_ATTRIBUTES, as_module

CASES = sorted(Path(__file__).with_name("cases").glob("*.py"))
MARKER = "\n# Afterwards:\n"
NO_COMPILER = "no-such-compiler"  # lowering then takes a typical CPU, and not this one


def arguments(func):
    random = np.random.default_rng(0)
    for param in func.params:
        if param.buffer:
            shape = [getattr(size, "value", 6) for size in param.buffer.shape]
            yield random.integers(0, 9, shape).astype(param.buffer.dtype.name)
        else:
            yield 3


def outcome(program, source):
    values = list(arguments(as_module(source)["main"]))
    return tscript.interpret(program)["main"](*values), values


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_a_pass_gives_the_expected_ir_with_the_same_meaning(path, request):
    script, _, expected = path.read_text().partition(MARKER)
    source = tscript.parse(script)
    lowered = tscript.lower(source, path.stem, vector_bits=256, compiler=NO_COMPILER)
    bare = as_module(lowered).replace(
        functions=tuple(f.replace(attrs=NO_ATTRIBUTES) for f in as_module(lowered).functions)
    )
    lines = bare.script().partition("class Module:\n")[2].splitlines()
    found = "".join(f"# {line[4:]}".rstrip() + "\n" for line in lines)
    if request.config.getoption("--update"):
        path.write_text(script + MARKER + found)
    else:
        assert found == expected
    np.testing.assert_equal(outcome(lowered, source), outcome(source, source))
