"""Give each public function an entry in the TVM-FFI ABI, which checks every argument and calls it."""

from __future__ import annotations

from typing import NamedTuple

from tscript import ops
from tscript.analysis.layouts import strides_of
from tscript.analysis.signatures import sizes_of
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import ANY, HANDLE, INT32, INT64, VOID, VOID_POINTER, DType
from tscript.lowering.context import Context
from tscript.nodes import (
    NO_ATTRIBUTES,
    PACKED_CONVENTION,
    PACKED_PREFIX,
    Assert,
    Buffer,
    DeclBuffer,
    Evaluate,
    Expr,
    FuncCall,
    IntImm,
    Let,
    Node,
    Param,
    PrimFunc,
    Return,
    Stmt,
    StringImm,
    Var,
    build,
)
from tscript.nodes.build import all_of, any_of, call, cast, equal
from tscript.nodes.traversal import rewrite

# TVM's numbers for the fields of a DLTensor, for a whole tagged value, and for an item of an int64 array.
_DATA, _SHAPE, _STRIDES, _BYTE_OFFSET, _VALUE, _ITEM = 1, 2, 3, 8, 15, 17


def make_packed_api(func: PrimFunc, context: Context) -> PrimFunc | list[PrimFunc]:
    if func.symbol is None or func.is_packed:
        return func
    for dtype in (func.result, *(param.var.dtype for param in func.params)):
        if dtype.is_vector:
            hint = "it takes and returns integers, floats, bools, strings, handles and buffers"
            raise ScriptError(f"a public function cannot pass a {dtype}", func.span, hint)
    return [func, _Entry(func, context).finish()]


def _field(address: Expr, index: int, field: int, dtype: DType) -> Expr:
    return call(ops.STRUCT_GET, address, IntImm(index), IntImm(field), dtype=dtype)


class _Array(NamedTuple):
    """An argument for a buffer, as the caller gave it."""

    declared: Buffer
    place: str
    data: Var
    shape: list[Expr]
    strides: Var  # null if it is compact


class _Entry:
    def __init__(self, func: PrimFunc, context: Context) -> None:
        self.func, self.context = func, context
        self.args, self.count, self.result = Var("args", HANDLE), Var("num_args", INT32), Var("result", VOID_POINTER)
        self.body: list[Stmt] = []
        self.values: dict[Node, Expr] = {}  # for the function's own variables

    def let(self, name: str, value: Expr, dtype: DType | None = None) -> Var:
        var = Var(name, dtype or value.dtype)
        self.body.append(Let(value, var))
        return var

    def check(self, condition: Expr, kind: str, *message: Expr | str) -> None:
        parts: list[Expr] = []
        for part in message:
            text = str(part.value) if isinstance(part, IntImm) else part
            if isinstance(text, str) and parts and isinstance(last := parts[-1], StringImm):
                parts[-1] = StringImm(last.value + text)
            else:
                parts.append(build.literal(text))
        self.body.append(Assert(condition, tuple(parts), kind))

    def local(self, size: Expr) -> Expr:
        """A size of the function's, in terms of this entry's variables."""
        return rewrite(size, self.values.get)

    def finish(self) -> PrimFunc:
        func, count = self.func, len(self.func.params)
        takes = f"{func.symbol}() takes {count} argument{'s' * (count != 1)}, not "
        self.check(equal(self.count, count), "TypeError", takes, self.count)
        arrays: dict[int, _Array] = {}
        for position, param in enumerate(func.params):
            given, place = _field(self.args, position, _VALUE, ANY), f"{func.symbol}(): argument `{param.name}`"
            if param.buffer:
                arrays[position] = self.unpack_array(param.buffer, given, place)
            else:
                self.unpack_value(param.var, given, place)
        for size in sizes_of(func):
            array = arrays[size.param]
            self.define_size(size.var, array, size.is_stride, size.axis)
        views = {position: self.check_layout(array) for position, array in arrays.items()}
        args = tuple(views.get(position) or self.values[param.var] for position, param in enumerate(func.params))
        value: Expr = FuncCall(func.name, args, func.result)
        if func.result is not VOID:
            boxed = value if func.result.is_tagged else call(ops.BOX, value, dtype=ANY)
            value = call(ops.STRUCT_SET, self.result, IntImm(0), IntImm(_VALUE), boxed)
        return PrimFunc(
            self.context.fresh_name(f"{func.name}_packed"),
            tuple(Param(var, None) for var in (Var("self_handle", HANDLE), self.args, self.count, self.result)),
            (*self.body, Evaluate(value), Return(IntImm(0))),
            INT32,
            f"{PACKED_PREFIX}{func.symbol}",
            NO_ATTRIBUTES.updated({"calling_conv": PACKED_CONVENTION}),
            span=func.span,
        )

    def unpack_value(self, var: Var, given: Expr, place: str) -> None:
        value = given if var.dtype is ANY else call(ops.CHECKED_UNBOX, given, StringImm(place), dtype=var.dtype)
        if var.dtype.is_tagged:
            # The argument may be a view of the caller's memory, which the result must not point into.
            value = call(ops.TEMPORARY, call(ops.BOX, value, dtype=var.dtype))
        self.values[var] = value = self.let(var.name, value)
        if var.is_size and var.dtype.is_integer:
            greatest = build.const(var.dtype.largest_size, var.dtype)
            message = f"{place} is a size, so it must be from 0 to ", greatest, ", not ", value
            self.check(all_of([value >= 0, value <= greatest]), "ValueError", *message)

    def unpack_array(self, buffer: Buffer, given: Expr, place: str) -> _Array:
        name, rank = buffer.name, len(buffer.shape)
        checked = call(ops.CHECKED_TENSOR, given, build.type_annotation(buffer.dtype), IntImm(rank), StringImm(place))
        tensor = self.let(f"{name}_tensor", checked)
        start = call(ops.BYTE_OFFSET, _field(tensor, 0, _DATA, HANDLE), _field(tensor, 0, _BYTE_OFFSET, INT64))
        extents = _field(tensor, 0, _SHAPE, HANDLE)
        shape = [self.let(f"{name}_shape_{axis}", _field(extents, axis, _ITEM, INT64)) for axis in range(rank)]
        data = self.let(f"{name}_data", start, buffer.data.dtype)
        return _Array(buffer, place, data, [*shape], self.let(f"{name}_strides", _field(tensor, 0, _STRIDES, HANDLE)))

    def stride(self, array: _Array, axis: int) -> Expr:
        compact = build.product(array.shape[axis + 1 :])
        return call(
            ops.IF_THEN_ELSE, call(ops.ISNULLPTR, array.strides), compact, _field(array.strides, axis, _ITEM, INT64)
        )

    def define_size(self, var: Var, array: _Array, is_stride: bool, axis: int) -> None:
        found = self.let(f"{var.name}_found", self.stride(array, axis)) if is_stride else array.shape[axis]
        greatest = var.dtype.largest_size
        least = max(var.dtype.limits[0], -greatest) if is_stride and not var.is_size else 0
        what = f"{array.place} has the {'stride' if is_stride else 'size'} "
        limits = f" along axis {axis}, but `{var.name}` holds {least} to {greatest}"
        self.check(all_of([found >= least, found <= greatest]), "ValueError", what, found, limits)
        self.values[var] = self.let(var.name, cast(found, var.dtype))

    def check_layout(self, array: _Array) -> Buffer:
        """Gives the view that is passed to the function."""
        declared = array.declared
        view = build.new_buffer(
            declared.name,
            map(self.local, declared.shape),
            declared.dtype,
            array.data,
            strides=tuple(map(self.local, declared.strides)),
        )
        agree = [equal(found, cast(size, INT64)) for found, size in zip(array.shape, view.shape, strict=True)]
        # A size that is a parameter was not checked as it was defined.
        agree += [
            found <= size.dtype.largest_size
            for found, size in zip(array.shape, declared.shape, strict=True)
            if size.dtype.bits >= 32 and any(size is param.var for param in self.func.params)
        ]
        if agree:
            message = f"{array.place} must have the shape ", *_tuple(view.shape), ", not ", *_tuple(array.shape)
            self.check(all_of(agree), "ValueError", *message)
            self.check_strides(array, view)
        self.body.append(DeclBuffer(view))
        return view

    def check_strides(self, array: _Array, view: Buffer) -> None:
        """The stride of an axis of size 1 does not matter, nor does any of an empty array."""
        wanted = strides_of(view)
        axes = range(len(wanted))
        found = [self.stride(array, n) if view.strides else _field(array.strides, n, _ITEM, INT64) for n in axes]
        agree = all_of(any_of([equal(found[n], wanted[n]), equal(array.shape[n], 1)]) for n in axes)
        is_empty = equal(build.product(array.shape), 0)
        if view.strides:
            message = f"{array.place} must have the strides ", *_tuple(wanted), ", not ", *_tuple(found)
            self.check(any_of([agree, is_empty]), "ValueError", *message)
        else:
            advice = f"{array.place} must be contiguous, since its buffer declares no strides"
            self.check(any_of([call(ops.ISNULLPTR, array.strides), agree, is_empty]), "ValueError", advice)


def _tuple(sizes: tuple[Expr, ...] | list[Expr]) -> list[Expr | str]:
    """The parts of a message that shows sizes as Python does."""
    parts: list[Expr | str] = [part for size in sizes for part in (", ", size)]
    return ["(", *parts[1:], ",)" if len(sizes) == 1 else ")"]
