"""Forms that apply operators: one or two for each entry of the table, and a few with arguments of their own."""

from __future__ import annotations

from functools import partial, reduce
from typing import Any

from tscript import ops
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT32, DType, pointer
from tscript.nodes import Buffer, Call, Expr, IntImm, LetExpr, Load, Shuffle, StringImm, Var, build
from tscript.ops.records import OPS, Op, Rule, Written
from tscript.ops.signatures import assignable, title
from tscript.reading import host
from tscript.reading.context import Context
from tscript.reading.integer_math import apply_math
from tscript.reading.numbers import widened
from tscript.reading.specials import FORMS, Special, form
from tscript.reading.values import as_dict, as_dtype, as_index, as_instance, as_int, as_list, as_text, as_written
from tscript.reading.views import needs_compact

# The table gives a vendor's intrinsic any operands. These are the names under which scripts pass them.
_VENDORS_KEYWORDS = {
    "make_filled_simdgroup_matrix": ("d", "index", "value", "col", "row"),
    **dict.fromkeys(
        ("simdgroup_load", "simdgroup_store"), ("d", "index", "ptr", "stride", "col", "row", "transpose_matrix")
    ),
}


class OpForm(Special):
    """`T.<name>`, which coerces and folds, or with `raw` the constructor, which does neither."""

    def __init__(self, op: Op, *, raw: bool) -> None:
        self.op, self.raw = op, raw
        self.description = f"T.{op.constructor}" if raw and op.constructor else f"T.{op.name}"
        self.__doc__ = op.doc

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Expr:
        op, signature = self.op, self.op.signature
        written = keywords.pop("dtype", None)  # older scripts give every call one, whether or not it has a choice
        params = signature.params or _VENDORS_KEYWORDS.get(op.name, ())
        if signature.result is Written.FIRST and written is None and args:
            written = args.pop(0)
        if signature.result is Written.LAST and written is None and len(args) > len(params):
            written = args.pop()
        if keywords:
            args += [keywords.pop(name) for name in params[len(args) :] if name in keywords]
        if keywords:
            takes = f"it takes ({', '.join(params)})"
            raise ScriptError(f"{title(op)} has no parameter `{next(iter(keywords))}` left", hint=takes)
        dtype = as_dtype(written) if written is not None and isinstance(signature.result, Written) else None
        if context.is_generic and signature.rule is Rule.UNIFORM and not self.raw:
            args = widened(context, args, to_float=op in ops.REAL_VALUED)
        if op in (ops.MIN, ops.MAX) and len(args) > 2 and not self.raw:
            return build.literal(reduce(partial(build.apply, op, span=context.span), args))
        if op in ops.REAL_VALUED and len(args) == 1:
            return apply_math(context, op, args[0])
        if self.raw or signature.rule is Rule.REINTERPRET:
            return build.call(op, *map(build.literal, args), dtype=dtype, span=context.span)
        return build.apply(op, *args, dtype=dtype, span=context.span)

    def __repr__(self) -> str:
        return self.description


# Only tirx has these constructors, so they are read but never printed.
_BIT_CONSTRUCTORS = {
    "LShift": ops.SHIFT_LEFT,
    "RShift": ops.SHIFT_RIGHT,
    "BitwiseAnd": ops.BIT_AND,
    "BitwiseOr": ops.BIT_OR,
    "BitwiseXor": ops.BIT_XOR,
    "BitwiseNot": ops.BIT_NOT,
}
FORMS.update({spelling: OpForm(op, raw=False) for spelling, op in OPS.items()})
FORMS.update({op.constructor: OpForm(op, raw=True) for op in OPS.values() if op.constructor})
FORMS.update({constructor: OpForm(op, raw=True) for constructor, op in _BIT_CONSTRUCTORS.items()})


@form("cast")
def cast(context: Context, value: Any, dtype: Any) -> Expr:
    """The value in another type: itself if it has that type, and a constant if it is one."""
    target = as_dtype(dtype)
    if isinstance(value, float) and target.kind == "float":
        return as_written(context, build.coerce(value, target))
    return as_written(context, build.explicit_cast(build.literal(value), target))


@form("ceildiv")
def ceildiv(context: Context, lhs: Any, rhs: Any, dtype: Any = None) -> Expr:
    """`(lhs + rhs - 1) // rhs`."""
    host.weigh(context, rhs)
    return build.apply(ops.FLOORDIV, build.apply(ops.ADD, lhs, rhs) - 1, rhs, span=context.span)


def _vector_of(element: DType, lanes: Any) -> DType:
    """`lanes` is a constant, or a constant times `T.vscale()`."""
    if isinstance(lanes, Call) and lanes.op is ops.MUL:
        for count, other in (lanes.args, lanes.args[::-1]):
            if isinstance(count, IntImm) and isinstance(other, Call) and other.op is ops.VSCALE:
                return element.with_lanes(count.value, scalable=True)
    if isinstance(lanes, Call) and lanes.op is ops.VSCALE:
        return element.with_lanes(1, scalable=True)
    number = as_int(lanes, "the number of lanes")
    if number < 2:
        raise ScriptError("a vector has at least 2 lanes")
    return element.with_lanes(number)


@form("Ramp", "ramp")
def ramp(context: Context, base: Any, stride: Any, lanes: Any) -> Expr:
    """The vector `base, base + stride, ...`."""
    start = as_index(base, "the base of a ramp")
    dtype = _vector_of(start.dtype, lanes)
    return build.ramp(start, as_index(stride, "the stride of a ramp"), dtype.lanes, dtype.scalable)


@form("Broadcast", "broadcast")
def broadcast(context: Context, value: Any, lanes: Any) -> Expr:
    """A vector with `value` in every lane."""
    scalar = build.literal(value)
    return build.call(ops.BROADCAST, scalar, dtype=_vector_of(scalar.dtype, lanes), span=context.span)


@form("Shuffle")
def shuffle(context: Context, vectors: Any, indices: Any) -> Expr:
    """The lanes at `indices` of the vectors laid end to end."""
    sources = tuple(map(build.literal, as_list(vectors)))
    picks = tuple(as_int(index, "a lane") for index in as_list(indices))
    if len({source.dtype.element for source in sources}) != 1 or not sources[0].dtype.is_number:
        raise ScriptError("T.Shuffle takes vectors of one element type")
    lanes = sum(source.dtype.lanes for source in sources)
    if not picks or not all(0 <= pick < lanes for pick in picks):
        raise ScriptError(f"T.Shuffle picks lanes from 0 to {lanes - 1}")
    return Shuffle(sources, picks, span=context.span)


@form("Let")
def let_expression(context: Context, expr: Any, where: Any) -> Expr:
    """`expr`, with the variables of `where` bound to their values."""
    body = build.literal(expr)
    for var, value in reversed(as_dict(where, "`where`").items()):
        as_instance(var, Var, "a variable, declared as in `x = T.int32()`")
        body = LetExpr(bound_value(value, var.dtype), var, body, span=context.span)
    return body


def bound_value(value: Any, dtype: DType) -> Expr:
    """The value of a variable that has a declared type. Only a bare number converts."""
    if isinstance(value, int | float) and dtype.is_number and (dtype.kind == "float" or isinstance(value, int)):
        return build.const(value, dtype)
    expr = build.literal(value)
    if expr.dtype.kind == "void":
        raise ScriptError("this gives no value for a variable to hold")
    if not assignable(expr.dtype, dtype):
        hint = f'convert it with T.Cast("{dtype}", ...)' if expr.dtype.is_number and dtype.is_number else None
        raise ScriptError(f"a variable of type {dtype} cannot hold a value of type {expr.dtype}", hint=hint)
    return expr


@form("address_of")
def address_of(context: Context, obj: Any, dtype: Any = None) -> Expr:
    """The address of an element, or of a buffer's first."""
    element = obj[(0,) * len(obj.shape)] if isinstance(obj, Buffer) else build.literal(obj)
    load = as_instance(element, Load, "an element of a buffer, as in `T.address_of(A[0])`")
    needs_compact(context, load.buffer, "an address")
    return build.call(ops.ADDRESS_OF, element, span=context.span)


@form("tvm_access_ptr")
def access_ptr(
    context: Context, ptype: Any, data: Any, offset: Any, extent: Any, rw_mask: Any, dtype: Any = None
) -> Expr:
    """The address `offset` elements of type `ptype` into `data`."""
    element = ptype if isinstance(ptype, Expr) else build.type_annotation(as_dtype(ptype))
    return build.apply(ops.ACCESS_PTR, element, data, offset, extent, rw_mask, span=context.span)


@form("call_ffi_kernel")
def call_ffi_kernel(context: Context, *args: Any, launch_params: Any = (), ret_ty: Any = "int32") -> Expr:
    """Launches a device's kernel by its name. `launch_params` names the operands that follow its arguments."""
    if as_dtype(ret_ty) is not INT32:
        raise ScriptError("T.call_ffi_kernel gives an int32")
    names = [as_text(name, "the name of a launch parameter") for name in as_list(launch_params)]
    return build.apply(ops.CALL_FFI_KERNEL, *args, *names, span=context.span)


@form("ptr_byte_offset")
def ptr_byte_offset(context: Context, data: Any, byte_offset: Any, dtype: Any) -> Expr:
    """A pointer to `dtype`, `byte_offset` bytes after `data`."""
    address = build.apply(ops.BYTE_OFFSET, data, byte_offset, span=context.span)
    target = pointer(as_dtype(dtype), build.literal(data).dtype.scope or "global")
    return build.call(ops.REINTERPRET, address, dtype=target, span=context.span)


@form("tvm.ir.Op.get")
def operator_name(context: Context, op_name: Any) -> str:
    return as_text(op_name, "the name of an operator")


@form("Call")
def raw_call(context: Context, *parts: Any, args: Any = None, ret_ty: Any = None) -> Expr:
    """An operator by its name in TVM, on a list of operands. Nothing is coerced or folded."""
    given = list(parts)
    if ret_ty is not None:
        given.insert(0, ret_ty)
    if args is not None:
        given.append(args)
    if len(given) != 3:
        raise ScriptError(f"write {context.dialect.raw_call.format(dtype='dtype', op='name', args='...')}")
    dtype, name = as_dtype(given[0]), as_text(given[1], "the name of an operator")
    operands = [arg if isinstance(arg, Buffer) else build.literal(arg) for arg in as_list(given[2])]
    op = OPS.get(name.removeprefix("tir.").removeprefix("tirx."))
    if op is not None and (op.signature.rule is Rule.FREE or not any(isinstance(arg, Buffer) for arg in operands)):
        node = build.call(op, *operands, dtype=dtype, span=context.span)
        if node.dtype is dtype:
            return node
    return build.call(ops.NAMED_INTRINSIC, StringImm(name), *operands, dtype=dtype, span=context.span)


@form("call_intrin")
def call_intrin(context: Context, *args: Any, dtype: Any = None) -> Expr:
    """An operator by its name in TVM, after the type of its result."""
    given = args if dtype is None else (dtype, *args)
    return raw_call(context, *given[:2], list(given[2:]))
