"""Types, slices and the like, as reading holds them, and the `as_` functions that take a value as a form needs it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any, TypeVar

from tscript.arith.analyzer import lanes_between
from tscript.core import dtypes
from tscript.core.diagnostics import Mark, MarkedSpan, ScriptError, Source, Span
from tscript.core.dtypes import VOID, DType
from tscript.nodes import Buffer, Call, Expr, FloatImm, IntImm, Map, Node, Range, Region, Var, build, tiles, to_map
from tscript.nodes.build import describe
from tscript.reading.context import Context
from tscript.reading.specials import Form, Special
from tscript.syntax.literals import no_complex_numbers

V = TypeVar("V")
_NOWHERE = Span(Source(""), 0)  # for a constant that Python itself makes
_PYTHON_TYPES = {"int": "int64", "float": "float64", "bool": "bool", "str": "string"}


class TypeName(Special):
    """`T.int32`: a type in an annotation; called, a constant, a cast or a new variable."""

    def __init__(self, dtype: DType) -> None:
        self.dtype = dtype
        self.description = f"the type T.{dtype}"

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Any:
        dtype = self.dtype
        if len(args) == 1 and not keywords and type(args[0]) is int:
            return build.const(args[0], dtype)
        return Form(dtype.name, self.make).call(context, args, keywords)

    def make(self, context: Context, expr: Any = None, *, is_size_var: bool = False) -> Expr:
        if expr is None:
            return Var("", self.dtype, as_instance(is_size_var, bool, "True or False"), span=context.span)
        if self.dtype.kind == "float" and isinstance(expr, str) and expr in ("inf", "-inf", "nan"):
            expr = float(expr)
        return as_written(context, build.coerce(expr, self.dtype))

    def subscript(self, context: Context, index: Any) -> ArrayType:
        return ArrayType(self.dtype, index)

    def __or__(self, other: Any) -> TypeName:
        return TypeName(dtypes.variant((self.dtype, as_dtype(other))))

    __ror__ = __or__

    def __repr__(self) -> str:
        return f"T.{self.dtype}"


def as_written(context: Context, value: Expr, mark: Mark = Mark.CAST) -> Expr:
    """The result of a conversion that the script spells out, which warnings then know."""
    span = context.span or (_NOWHERE if type(value) is FloatImm else None)
    if span is None or value.dtype.kind == "bool" or value in context.integer_math:
        return value
    if type(value) is FloatImm:
        return FloatImm(value.value, value.dtype, span=MarkedSpan(span, mark))
    return Call(value.op, value.args, value.dtype, span=MarkedSpan(span, mark)) if type(value) is Call else value


class ConstantArray(list[Any]):
    """A NumPy array that is known while reading: nested lists, with a dtype."""

    dtype: DType

    @classmethod
    def of(cls, rows: Any, dtype: DType) -> ConstantArray:
        array = cls(cls.of(row, dtype) if isinstance(row, list | tuple) else row for row in rows)
        array.dtype = dtype
        return array


def flattened(value: Any) -> tuple[list[int], list[Any]]:
    """The shape of nested lists, and their elements."""
    shape, elements = [], [value]
    while elements and isinstance(elements[0], tuple | list):
        shape.append(len(elements[0]))
        if not all(isinstance(row, tuple | list) and len(row) == shape[-1] for row in elements):
            raise ScriptError("the rows of an array must have one length")
        elements = [element for row in elements for element in row]
    return shape, elements


@dataclass
class ArrayType:
    """`T.float32[4]`: the annotation that declares a local buffer."""

    dtype: DType
    shape: Any
    description = "the type of a local array, which takes no value"


@dataclass
class Meta:
    """`T.meta_var(value)`: bound to a name as it is, with no variable."""

    value: Any

    def as_expr(self) -> Expr:
        return build.literal(self.value)


@dataclass
class Unknown:
    """A name whose value only running the file would give. Using it is an error that says why."""

    reason: str
    lacks: frozenset[str] = frozenset()  # the free names that would make it known
    parameter: str = ""  # the argument of a factory that it is, or the dotted attribute of one


@dataclass
class Slices:
    """`A[0:4, i]`: a region where one is expected, a vector load if it can be one, and otherwise a view."""

    buffer: Buffer
    indices: tuple[Any, ...]
    span: Span | None = None
    is_view: bool = False  # it leaves out axes, as `A[i]` does, so it is never a vector
    description = "a slice of a buffer"

    def region(self) -> Region:
        ranges = []
        for index, size in self._with_sizes():
            if not isinstance(index, slice):
                ranges.append(Range(build.literal(index)))
            elif index.step is not None and as_int(index.step, "the step of a region") != 1:
                raise ScriptError("a region cannot have a step")
            else:
                ranges.append(Range(*_bounds(index, size)))
        build.check_indices(self.buffer, [each.start for each in ranges])
        return Region(self.buffer, tuple(ranges))

    def vector_indices(self) -> list[Any]:
        return [_ramp(index, size) if isinstance(index, slice) else index for index, size in self._with_sizes()]

    def _with_sizes(self) -> Iterator[tuple[Any, Expr]]:
        # Surplus indices are kept, so that the check of the rank sees them.
        return zip(self.indices, chain(self.buffer.shape, repeat(IntImm(1))), strict=False)

    def as_expr(self) -> Expr:
        if self.is_view:
            build.check_indices(self.buffer, [IntImm(0) for index in self.indices if not isinstance(index, slice)])
        return tiles.by_rows(build.load(self.buffer, self.vector_indices(), span=self.span))


@dataclass(kw_only=True)
class GrowingList(Slices):
    """A list of numbers whose length changes at run time. As an array, it is the view `buffer[:count]`."""

    count: Var
    site: object  # the syntax that makes it
    lengths: set[Expr] = field(default_factory=set)  # the sizes of the views that loops have gone over
    description = "a list that grows"

    def as_expr(self) -> Expr:
        hint = "index it, take its `len`, or make it an array with `np.array`"
        raise ScriptError(f"expected a value, found {self.description}", hint=hint)


def _bounds(index: slice, size: Expr) -> tuple[Expr, Expr]:
    stop = as_index(size if index.stop is None else index.stop, "the end of a slice")
    start = IntImm(0, stop.dtype) if index.start is None else as_index(index.start, "the start of a slice")
    return start, stop


def _ramp(index: slice, size: Expr) -> Expr:
    start, stop = _bounds(index, size)
    step = 1 if index.step is None else as_int(index.step, "the step of a slice")
    lanes, scalable = lanes_between(start, stop, step)
    return start if lanes == 1 and not scalable else build.ramp(start, build.const(step, start.dtype), lanes, scalable)


def _python_type(value: Any) -> str | None:
    """The dtype that one of Python's or NumPy's types stands for."""
    if isinstance(value, Form):
        return _PYTHON_TYPES.get(value.description)
    kind = getattr(value, "value", None) if isinstance(value, Special) else value
    if type(kind).__module__ == "numpy.dtypes":
        return str(kind)
    if not isinstance(kind, type):
        return None
    if any((base.__module__, base.__name__) == ("numpy", "generic") for base in kind.__mro__):
        return kind.__name__.removesuffix("_")
    return _PYTHON_TYPES.get(kind.__name__) if kind.__module__ == "builtins" else None


def names_a_type(value: Any) -> bool:
    return _python_type(value) is not None


def as_dtype(value: Any) -> DType:
    if isinstance(value, str):
        return dtypes.dtype(value)
    if isinstance(value, TypeName) or (isinstance(value, Var) and not value.name):
        return value.dtype
    if value is None or isinstance(value, DType):
        return value or VOID
    if name := _python_type(value):
        if name.startswith("complex"):
            raise no_complex_numbers()
        return dtypes.dtype(name)
    raise ScriptError(f'expected a type, such as T.int32 or "float32", found {describe(value)}')


def as_int(value: Any, what: str) -> int:
    if isinstance(value, int):
        return int(value)
    if isinstance(value, IntImm):
        return value.value
    raise ScriptError(f"{what} must be a constant integer, not {describe(value)}")


def as_index(value: Any, what: str) -> Expr:
    if isinstance(value, int | Expr | Meta):
        expr = build.literal(value)
        if expr.dtype.is_integer and not expr.dtype.is_vector:
            return expr
    raise ScriptError(f"{what} must be an integer, not {describe(value)}")


def as_text(value: Any, what: str) -> str:
    text = getattr(value, "value", value)
    if not isinstance(text, str):
        raise ScriptError(f"{what} must be a string, not {describe(value)}")
    return text


def as_list(value: Any) -> list[Any]:
    """A sequence as it is, nothing for None, and any other value alone."""
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


def as_dict(value: Any, what: str) -> dict[Any, Any]:
    if not isinstance(value, dict | None):
        raise ScriptError(f"{what} must be a dict, not {describe(value)}")
    return value or {}


def as_annotations(value: Any) -> Map:
    return to_map(as_dict(value, "`annotations`"))


def as_attributes(context: Context, value: Any) -> dict[str, Node]:
    """The attributes of a module, a function or a block, under their native keys."""
    attrs = to_map(as_dict(value, "the attributes"))
    return dict(zip(map(context.dialect.translate_key, attrs.keys), attrs.values, strict=True))


def as_condition(value: Any) -> Expr:
    condition = build.literal(value)
    if condition.dtype.is_vector or not (condition.dtype.kind == "bool" or condition.dtype.is_integer):
        hint = "compare it, as in `x != 0`" if condition.dtype.kind == "float" else None
        raise ScriptError(f"a condition must be a bool, not {condition.dtype}", hint=hint)
    return condition


def as_bool(value: Any) -> Expr:
    """An operand that counts for its truth. As in Python, an integer is true unless it is 0."""
    operand = build.literal(value)
    return build.infix("!=", operand, 0) if operand.dtype.is_integer else operand


def as_instance(value: Any, cls: type[V], what: str) -> V:
    if not isinstance(value, cls):
        raise ScriptError(f"expected {what}, found {describe(value)}")
    return value
