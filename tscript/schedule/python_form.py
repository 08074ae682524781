"""A trace as Python: calls on `sch`. Reading it runs nothing."""

from __future__ import annotations

import ast
import json
import textwrap
from collections.abc import Iterator
from inspect import Parameter
from typing import Any

from tscript.core.diagnostics import ScriptError, Source, Span
from tscript.schedule.errors import ScheduleError
from tscript.schedule.index_maps import IndexMap
from tscript.schedule.instructions import Instruction, Name, primitive_named, require_storable


def line_of(instruction: Instruction) -> str:
    """TVM's own primitives are written with all of their arguments, as TVM does, and the others with few."""
    entry, parts = instruction.primitive, list[str]()
    for name, value in instruction.arguments.items():
        parameter = entry.signature.parameters[name]
        is_tvms = name in entry.attrs or (name in entry.inputs and entry.is_tvms)
        if parameter.kind is Parameter.VAR_POSITIONAL:
            parts += map(_literal, value)
        elif parameter.default is Parameter.empty and not entry.is_tvms:
            parts.append(_literal(value))
        elif value is not None and (
            is_tvms or parameter.default is Parameter.empty or _literal(value) != _literal(parameter.default)
        ):
            parts.append(f"{name}={_literal(value)}")
    call = f"sch.{'get_sblock' if entry.name == 'get_block' else entry.name}({', '.join(parts)})"
    outputs = instruction.outputs
    return f"{', '.join(outputs)}{',' * (len(outputs) == 1 and entry.gives_list)} = {call}" if outputs else call


def _literal(value: Any) -> str:
    require_storable(value)
    if isinstance(value, list | tuple):
        items = ", ".join(map(_literal, value))
        return f"({items})" if isinstance(value, tuple) and value[1:] else f"[{items}]"
    if isinstance(value, IndexMap):
        return str(value)
    if isinstance(value, float) and not abs(value) < float("inf"):
        return f'float("{value}")'
    return (
        str(value)
        if isinstance(value, Name)
        else json.dumps(value, ensure_ascii=False)
        if isinstance(value, str)
        else repr(value)
    )


def read_python(text: str, filename: str) -> Iterator[Instruction]:
    """The calls may be the body of a function, as `show` prints them. Imports and comments are skipped."""
    source = Source(textwrap.dedent(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")), filename)
    try:
        body = ast.parse(source.text).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line = min(getattr(error, "lineno", None) or 1, len(source.line_starts))
        raise ScheduleError(
            f"this is not Python: {getattr(error, 'msg', error)}", Span(source, source.line_starts[line - 1])
        ) from None
    known: set[str] = set()
    for stmt in (each for top in body for each in (top.body if isinstance(top, ast.FunctionDef) else [top])):
        span = Span(
            source,
            source.line_starts[stmt.lineno - 1] + stmt.col_offset,
            (ast.get_source_segment(source.text, stmt) or "").partition("\n")[0],
        )
        match stmt:
            case ast.Import() | ast.ImportFrom() | ast.Pass() | ast.Expr(value=ast.Constant()):
                pass
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name())) as call):
                yield _instruction(call, [], known, span)
            case ast.Assign(targets=[target], value=ast.Call(func=ast.Attribute(value=ast.Name())) as call):
                yield _instruction(call, _targets(target, span), known, span)
            case _:
                raise ScheduleError(
                    "a trace holds only calls on `sch`, with names for their results",
                    span,
                    "the file is read, and never run",
                )


def _targets(target: ast.expr, span: Span) -> list[str]:
    """A list that is not unpacked has one name, which starts with a star as the rest of a list does."""
    names = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
    found = [ast.unparse(each) for each in names]
    if not all(name.removeprefix("*").isidentifier() for name in found):
        raise ScheduleError("the results of a step can only be given names", span)
    return found if isinstance(target, ast.Tuple | ast.List) else [f"={found[0]}"]


def _instruction(call: ast.Call, outputs: list[str], known: set[str], span: Span) -> Instruction:
    assert isinstance(call.func, ast.Attribute)
    entry = primitive_named(call.func.attr, span)
    if outputs and outputs[0].startswith("="):
        outputs = [("*" if entry.gives_list else "") + outputs[0][1:]]
    try:
        args = [_value(each, known, span) for each in call.args]
        arguments = entry.bound(*args, **{str(each.arg): _value(each.value, known, span) for each in call.keywords})
    except TypeError as error:
        raise ScheduleError(str(error), span) from None
    except ScriptError as error:
        raise ScheduleError(error.message, span, error.hint) from None
    known.update(name.removeprefix("*") for name in outputs)
    return Instruction(entry, arguments, tuple(outputs), span)


def _value(node: ast.expr, known: set[str], span: Span) -> Any:
    match node:
        case ast.Name(id=name) | ast.Subscript(value=ast.Name(id=name)) | ast.Starred(value=ast.Name(id=name)):
            if name not in known:
                raise ScheduleError(f"no earlier step gives `{name}`", span)
            index = _value(node.slice, known, span) if isinstance(node, ast.Subscript) else None
            return Name("*" * isinstance(node, ast.Starred) + name + ("" if index is None else f"[{int(index)}]"))
        case ast.List() | ast.Tuple():
            return (list if isinstance(node, ast.List) else tuple)(_value(each, known, span) for each in node.elts)
        case ast.Lambda():
            return IndexMap.read(node)
        case ast.Call(func=ast.Attribute(attr="from_func"), args=[ast.Lambda() as function]):
            return IndexMap.read(function)
        case ast.Call(func=ast.Name(id="float"), args=[ast.Constant(value="inf" | "-inf" | "nan" as word)]):
            return float(word)
        case ast.Call(func=ast.Attribute(value=ast.Name(id="T")), args=[only]):
            return _value(only, known, span)
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        raise ScheduleError(f"`{ast.unparse(node)}` is neither a constant nor the result of a step", span) from None
