"""The three ways to run a script, for tests that expect one answer from them all."""

from functools import cache

import pytest

import tscript

_ENGINES = {
    "interpreted": lambda module, **_: tscript.interpret(module),
    "unoptimised": lambda module, **options: tscript.build(module, optimize=False, **options),
    "optimised": tscript.build,
}
in_every_engine = pytest.mark.parametrize("engine", _ENGINES)


@cache
def loaded(engine, script, **options):
    return _ENGINES[engine](tscript.parse(script), **options)
