"""The decorators that mark definitions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tscript.core.diagnostics import ScriptError, did_you_mean
from tscript.core.trampoline import Task
from tscript.reading.context import Context
from tscript.reading.evaluation import evaluate
from tscript.reading.specials import FORMS, Special
from tscript.syntax import tree


@dataclass
class Decorator(Special):
    """Says what a `def` or a `class` is. Calling it sets its options."""

    kind: str
    options: dict[str, bool]

    def __post_init__(self) -> None:
        self.description = f"@{self.kind}"

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Decorator:
        if args:
            raise ScriptError(f"{self.description} takes only keywords")
        for key, value in keywords.items():
            if key not in self.options:
                raise ScriptError(f"{self.description} has no option `{key}`", hint=did_you_mean(key, self.options))
            if not isinstance(value, bool):
                raise ScriptError(f"`{key}` is True or False")
        return Decorator(self.kind, self.options | keywords)


PRIM_FUNC, IR_MODULE, MACRO, GRAPH_FUNC = "T.prim_func", "I.ir_module", "T.macro", "R.function"
JIT = "T.jit"
_DEFAULTS = {
    JIT: {"private": False, "optimize": True, "check_well_formed": True, "is_stir": False, "persistent": False},
    PRIM_FUNC: {"private": False, "optimize": True, "check_well_formed": True, "s_tir": False},
    IR_MODULE: {"check_well_formed": True, "s_tir": False},
    MACRO: {"hygienic": True},
    GRAPH_FUNC: {"pure": True, "private": False, "check_well_formed": True},
}
FORMS[GRAPH_FUNC] = Decorator(GRAPH_FUNC, _DEFAULTS[GRAPH_FUNC])
FORMS["macro"] = FORMS["inline"] = Decorator(MACRO, _DEFAULTS[MACRO])
FORMS["jit"] = Decorator(JIT, _DEFAULTS[JIT])
FORMS["prim_func"] = Decorator(PRIM_FUNC, _DEFAULTS[PRIM_FUNC])
FORMS[IR_MODULE] = Decorator(IR_MODULE, _DEFAULTS[IR_MODULE])


def decorator_options(context: Context, decorators: list[tree.Syntax], kind: str) -> Task[dict[str, bool]]:
    """The options of a definition, which its innermost decorator may set."""
    marker = (yield evaluate(context, decorators[-1])) if decorators else None
    return marker.options if isinstance(marker, Decorator) and marker.kind == kind else _DEFAULTS[kind]
