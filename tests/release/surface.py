"""What programs can use of whichever tscript is imported: each name, with its parameters and its attributes."""

import inspect
from importlib import import_module

from tscript.cli import COMMANDS

MODULES = ("tscript", "tscript.ir", "tscript.passes", "tscript.testing", "tscript.tir", "tscript.tirx")


def parameters(function):
    """The positional ones in order, the names that may be keywords, and those that have no default."""
    own = [each for each in inspect.signature(function).parameters.values() if "VAR" not in each.kind.name]
    return {
        "positional": [each.name for each in own if each.kind is not each.KEYWORD_ONLY],
        "keywords": [each.name for each in own if each.kind is not each.POSITIONAL_ONLY],
        "required": [each.name for each in own if each.default is each.empty],
    }


def surface():
    found = {}

    def add(name, value):
        is_ours = (inspect.isfunction(value) or inspect.ismethod(value)) and value.__module__.startswith("tscript")
        found[name] = parameters(value) if is_ours else None

    for module in map(import_module, MODULES):
        for name in getattr(module, "__all__", None) or dir(module):
            add(path := f"{module.__name__}.{name}", value := getattr(module, name))
            for member in dir(value) if inspect.isclass(value) else ():
                if member == "__init__" or not member.startswith("_"):
                    add(f"{path}.{member}", getattr(value, member, None))
    for name in COMMANDS:
        for param in import_module(f"tscript.cli.{name}").command.params:
            found |= {f"tscript {name} {flag}": None for flag in param.opts if flag.startswith("-")}
    return found
