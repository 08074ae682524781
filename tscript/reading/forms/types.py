"""Forms that name types, variables and constants."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from tscript.core import dtypes
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import (
    BFLOAT16,
    BOOL,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    HANDLE,
    INT32,
    SIGNED,
    UNSIGNED,
    VOID,
    VOID_POINTER,
    DType,
    pointer,
)
from tscript.dialects.records import RAW_POINTER
from tscript.nodes import Expr, StringImm, Var, build
from tscript.ops.scalars import LARGEST, from_bytes, round_to
from tscript.reading.context import Context
from tscript.reading.forms.operators import let_expression
from tscript.reading.forms.statements import let_statement
from tscript.reading.specials import FORMS, Form, Special, form
from tscript.reading.values import Meta, TypeName, as_dtype, as_list, as_text

_IEEE_FLOATS = (FLOAT16, FLOAT32, FLOAT64)


class _Handle(TypeName):
    """`T.handle` is an opaque object, `T.handle("void")` a raw pointer, and `T.handle("float32")` a typed one."""

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Any:
        return Form("handle", _handle).call(context, args, keywords)


def _handle(context: Context, dtype: Any = None, storage_scope: Any = None, *, is_size_var: bool = False) -> Var:
    if dtype is None and storage_scope is None:
        return Var("", HANDLE, span=context.span)
    scope = "global" if storage_scope is None else as_text(storage_scope, "a storage scope")
    typed = pointer(as_dtype(dtype), scope)
    is_opaque = typed is VOID_POINTER and RAW_POINTER in context.dialect.inexpressible
    return Var("", HANDLE if is_opaque else typed, span=context.span)


class _Ptr(_Handle):
    """The older spelling of a typed pointer: `T.Ptr[T.float32]`."""

    def subscript(self, context: Context, index: Any) -> Any:
        return self.call(context, as_list(index), {})


@dataclass
class BindingKind(Special):
    """`T.let` or `T.local` in an annotation, with or without a type in square brackets."""

    mutable: bool
    dtype: DType | None = None
    description = "an annotation"

    def subscript(self, context: Context, index: Any) -> BindingKind:
        return BindingKind(self.mutable, as_dtype(index))

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Any:
        if self.mutable or self.dtype:
            return super().call(context, args, keywords)
        return Form("let", _older_let).call(context, args, keywords)


def _older_let(context: Context, v: Any, value: Any, body: Any = None) -> Expr:
    """Up to TVM 0.13, `T.let(x, value)` is a statement, and with a body an expression."""
    return let_statement(context, value, var=v) if body is None else let_expression(context, body, {v: value})


FORMS.update(handle=_Handle(HANDLE), Ptr=_Ptr(HANDLE), ptr=_Ptr(HANDLE), boolean=TypeName(BOOL), void=TypeName(VOID))
FORMS.update({f"{dtype.name[0]}{dtype.bits}": TypeName(dtype) for dtype in (*SIGNED, *UNSIGNED, *_IEEE_FLOATS)})
FORMS.update(bf16=TypeName(BFLOAT16))
FORMS.update(let=BindingKind(mutable=False), local=BindingKind(mutable=True))


@form("Var")
def variable(context: Context, name: Any, dtype: Any = INT32) -> Var:
    """A new variable."""
    return Var(as_text(name, "a name"), as_dtype(dtype), span=context.span)


@form("SizeVar")
def size_variable(context: Context, name: Any, dtype: Any = INT32) -> Var:
    """A new variable that is never negative."""
    return variable(context, name, dtype).replace(is_size=True)


@form("var")
def unnamed_variable(context: Context, dtype: Any, name: Any = "") -> Var:
    """A new variable."""
    return variable(context, name, dtype)


@form("typing.TypeVar")
def type_variable(context: Context, name: Any, bound: Any = None) -> Var:
    return variable(context, name, dtypes.INT64)


@form("IntImm", "FloatImm")
def immediate(context: Context, dtype: Any, value: Any) -> Expr:
    """A constant of the given type."""
    return TypeName(as_dtype(dtype)).make(context, value)


@form("const")
def constant(context: Context, value: Any, dtype: Any = None) -> Expr:
    """A constant, of its default type unless one is given."""
    return build.literal(value) if dtype is None else immediate(context, dtype, value)


@form("StringImm")
def string(context: Context, value: Any) -> Expr:
    """A string constant."""
    return StringImm(as_text(value, "the value of T.StringImm"), span=context.span)


def _limits(dtype: DType) -> tuple[float, float]:
    if dtype.element in LARGEST:
        if math.isnan(round_to(-1.0, dtype.element)):  # a type with no sign
            return from_bytes(b"\0", dtype.element), LARGEST[dtype.element]
        return -LARGEST[dtype.element], LARGEST[dtype.element]
    if not (dtype.is_integer or dtype.kind == "bool"):
        raise ScriptError(f"the range of {dtype} is not known")
    return dtype.limits


@form("min_value")
def min_value(context: Context, dtype: Any) -> Expr:
    """The least finite value of a type."""
    return build.const(min(_limits(as_dtype(dtype))), as_dtype(dtype))


@form("max_value")
def max_value(context: Context, dtype: Any) -> Expr:
    """The greatest finite value of a type."""
    return build.const(max(_limits(as_dtype(dtype))), as_dtype(dtype))


@form("infinity")
def infinity(context: Context, dtype: Any) -> Expr:
    """Infinity in a float type."""
    return build.const(math.inf, as_dtype(dtype))


@form("meta_var")
def meta_var(context: Context, value: Any) -> Meta:
    """Gives a name to a value while reading: each use of the name stands for the value itself."""
    return value if isinstance(value, Meta) else Meta(value)
