"""The spelling of strings, numbers and types."""

from __future__ import annotations

import math

from tscript.core.dtypes import DType
from tscript.dialects import Dialect
from tscript.nodes import Var


def quoted(text: str) -> str:
    text = text.replace("\\", "\\\\").replace('"', '\\"')
    if not text.isprintable():
        text = "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
    return f'"{text}"'


def plain(value: object) -> str:
    """One of Python's own constants."""
    if isinstance(value, str):
        return quoted(value)
    return f'float("{value}")' if isinstance(value, float) and not math.isfinite(value) else repr(value)


def annotation(dtype: DType, dialect: Dialect) -> str:
    if dtype.members:
        return " | ".join("None" if member.kind == "void" else annotation(member, dialect) for member in dtype.members)
    if dtype.pointee is None:
        return f"T.{dtype}"
    scope = "" if dtype.scope == "global" else f", {quoted(dtype.scope)}"
    text = f"T.handle({type_argument(dtype.pointee, dialect)}{scope})"
    dialect.require(text)
    return text


def variable_type(var: Var, dialect: Dialect) -> str:
    if not var.is_size:
        return annotation(var.dtype, dialect)
    dialect.require("is_size_var")
    return f"{annotation(var.dtype, dialect)}(is_size_var=True)"


def type_argument(dtype: DType, dialect: Dialect) -> str:
    """A type where a call takes one."""
    if dtype.pointee is not None:
        return annotation(dtype, dialect) + dialect.type_of_variable
    return annotation(dtype, dialect) if dtype.members else f'"{dtype}"'


def lanes(dtype: DType) -> str:
    if not dtype.scalable:
        return str(dtype.lanes)
    return f"T.vscale() * {dtype.lanes}" if dtype.lanes > 1 else "T.vscale()"
