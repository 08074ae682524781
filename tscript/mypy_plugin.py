"""Tells mypy, which ignores what a class's decorator returns, that a class under @I.ir_module becomes an IRModule."""

from __future__ import annotations

from collections.abc import Callable

from mypy.plugin import ClassDefContext, Plugin


class _Plugin(Plugin):
    def get_class_decorator_hook(self, fullname: str) -> Callable[[ClassDefContext], None] | None:
        return _as_module if fullname == "tscript.ir.ir_module" else None


def _as_module(context: ClassDefContext) -> None:
    """A class is an instance of its metaclass."""
    module = context.api.named_type_or_none("tscript.ir._Module")
    if module is None:
        context.api.defer()
    context.cls.info.declared_metaclass = context.cls.info.metaclass_type = module


def plugin(version: str) -> type[Plugin]:
    return _Plugin
