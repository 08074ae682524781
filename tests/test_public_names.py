"""What users may rely on. A line of public_names.txt is never removed; `pytest --update` adds the new ones."""

import inspect
from dataclasses import fields
from importlib import import_module
from pathlib import Path

from tscript.cli import COMMANDS
from tscript.core.options import Keywords, Options

LIST = Path(__file__).with_name("public_names.txt")
MODULES = ("tscript", "tscript.ir", "tscript.passes", "tscript.testing", "tscript.tir", "tscript.tirx")


def public_names():
    for module in map(import_module, MODULES):
        for name in getattr(module, "__all__", None) or dir(module):
            yield f"{module.__name__}.{name}"
            if inspect.isfunction(value := getattr(module, name)) and name != "prim_func":
                yield from (f"{module.__name__}.{name}({param})" for param in inspect.signature(value).parameters)
    yield from (f"option {field.name}" for field in fields(Options))
    for name in COMMANDS:
        yield f"command {name}"
        params = import_module(f"tscript.cli.{name}").command.params
        yield from (f"command {name} {flag}" for param in params for flag in param.opts if flag.startswith("-"))


def test_type_checkers_know_every_option():
    assert set(Keywords.__annotations__) == {"params", "all_functions", *(field.name for field in fields(Options))}


def test_the_public_names_are_those_of_the_list(request):
    listed, found = set(LIST.read_text().splitlines()), set(public_names())
    assert listed - found == set(), "these are promised, so they must keep working"
    if request.config.getoption("--update"):
        LIST.write_text("".join(f"{name}\n" for name in sorted(found)))
    else:
        assert found - listed == set(), "if these are meant to be public, add them with `pytest --update`"
