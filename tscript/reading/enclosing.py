"""The names that Python's own scopes hold around a decorated definition."""

from __future__ import annotations

import symtable
from collections import ChainMap
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from types import CellType, CodeType, FrameType, FunctionType
from typing import Any

from tscript.core.diagnostics import ScriptError, Source
from tscript.nodes import Buffer, Var
from tscript.nodes.traversal import walk
from tscript.reading.values import TypeName, Unknown


def around_function(function: FunctionType, caller: FrameType, source: Source) -> ChainMap[str, Any]:
    """The caller's own names come last, since it may be a stranger that only applies the decorator."""
    outer = _outer_scopes(function.__code__, caller, source)
    return ChainMap(_Closure(function), *outer, function.__globals__, caller.f_locals, caller.f_globals)


def in_frame(frame: FrameType, source: Source) -> ChainMap[str, Any]:
    return ChainMap(frame.f_locals, *_outer_scopes(frame.f_code, frame.f_back, source), frame.f_globals)


def evaluated_annotations(function: FunctionType) -> dict[str, Buffer | TypeName]:
    """The annotations that Python evaluated at the `def` to a type, or to a buffer of constant layout."""

    def is_constant(value: Any) -> bool:
        if isinstance(value, Buffer):
            return not any(isinstance(node, Var) and node.name for node in walk(value))
        return isinstance(value, TypeName)

    with suppress(NameError):  # Python 3.14 evaluates them only now
        return {name: value for name, value in function.__annotations__.items() if is_constant(value)}
    return {}


class _Closure(dict[str, Any]):
    """The variables that a function shares with those around it. @T.jit may read one that is bound only later."""

    def __init__(self, function: FunctionType) -> None:
        self.cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        super().__init__({name: self.cells[name].cell_contents for name in self.cells if name in self})

    def __contains__(self, name: object) -> bool:
        return name in self.cells and self.cells[str(name)] != CellType()

    def __missing__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        return self.cells[name].cell_contents


def _outer_scopes(code: CodeType, frame: FrameType | None, source: Source) -> Iterator[dict[str, Any]]:
    """The locals of what encloses `code`, from the inside out. Those of a function that has returned are unknown.

    A name that only an annotation uses is in no closure, so it can be found only in a frame.
    """
    running = _running(code, frame)
    path = code.co_qualname
    while path := path.rpartition(".")[0].removesuffix(".<locals>"):
        if path in running:
            yield running[path].f_locals
        else:
            reason = f"it was a local of `{path}`, which has ended; apply the decorator there"
            yield dict.fromkeys(_locals_of(source, path, code.co_firstlineno), Unknown(reason))
    if "<module>" in running:
        yield running["<module>"].f_locals


def _running(code: CodeType, frame: FrameType | None) -> dict[str, FrameType]:
    """The innermost frame of each scope that encloses `code`, by its qualified name."""
    frames: dict[str, FrameType] = {}
    while frame is not None:
        name = frame.f_code.co_qualname
        is_outer = name == "<module>" or code.co_qualname.startswith(f"{name}.")
        if is_outer and frame.f_code.co_filename == code.co_filename:
            frames.setdefault(name, frame)
        frame = frame.f_back
    return frames


def _locals_of(source: Source, path: str, line: int) -> list[str]:
    """The names that belong to the function or class at a qualified name. Of several, it is the last before `line`."""
    table = _symbols(source)
    for name in path.replace(".<locals>", "").split("."):
        named = [child for child in _inner_tables(table) if child.get_name() == name and child.get_lineno() <= line]
        if not named:  # the file has changed since Python read it
            return []
        table = max(named, key=lambda child: child.get_lineno())
    return [symbol.get_name() for symbol in table.get_symbols() if symbol.is_local()]


def _inner_tables(table: symtable.SymbolTable) -> Iterator[symtable.SymbolTable]:
    """A generic function lies inside a scope of its type parameters."""
    for child in table.get_children():
        yield from child.get_children() if child.get_type().startswith("type param") else [child]


@lru_cache(maxsize=8)
def _symbols(source: Source) -> symtable.SymbolTable:
    try:
        return symtable.symtable(source.text, source.filename, "exec")
    except SyntaxError as error:
        raise ScriptError(f"{source.filename} has changed since Python read it: {error.msg}") from None
