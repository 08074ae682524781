"""Names, types and constants, with the awkward ones well represented."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable

from tscript import nodes as n
from tscript.core import dtypes
from tscript.core.dtypes import ANY, BOOL, FLOAT32, HANDLE, INT32, INT64, SCALARS, STRING, VOID, DType
from tscript.nodes import build
from tscript.ops.scalars import round_to
from tscript.testing.generation.context import Context

# Keywords, the script's own namespaces, C's words, names that the printer makes up, and things that are no names.
_NAMES = (
    *("x", "i", "A", "x", "i", "A", "x_1", "A_1", "A_handle", "_", "T", "I", "R", "Module", "main", "metadata"),
    *("for", "None", "lambda", "range", "float", "min", "print", "len", "int", "static", "result", "args"),
    *("", "1st", "a.b", "a b", "threadIdx.x", "é", "\ufb01", "名前", "x\n"),
)
_FRAGMENTS = (*"a \"'\\\n\r\t\0{}#é\u2028🙂", '"""', "%s", "??/", "*/")
_FLOATS = (0.0, 1.0, -1.0, 0.5, -0.0, 0.1, 1 / 3, 1e-5, 65504.0, 1e16, 2.0**-149, 5e-324, 3.4028234663852886e38)
_NOT_FINITE = (math.inf, -math.inf, math.nan)
_SURROGATES = range(0xD800, 0xE000)

NUMBERS = (INT32, FLOAT32, INT64, BOOL, INT32, FLOAT32, *SCALARS)
_UNUSUAL_NUMBERS = tuple(map(dtypes.dtype, ("int4", "uint1", "float8_e4m3fn", "float8_e5m2")))
_POINTERS = (
    *(dtypes.pointer(FLOAT32), dtypes.pointer(INT32, "shared"), dtypes.pointer(dtypes.dtype("float16x4"), "local")),
    *(dtypes.pointer(VOID), dtypes.pointer(HANDLE)),
)
_VARIANTS = (dtypes.variant((INT64, STRING)), dtypes.variant((BOOL, FLOAT32, VOID)))


def name(context: Context) -> str:
    return context.choices.pick(_NAMES)


def text(context: Context) -> str:
    choices = context.choices

    def fragment() -> str:
        if not choices.one_in(6):
            return choices.pick(_FRAGMENTS)
        code = choices.below(0x110000)
        return "?" if code in _SURROGATES else chr(code)

    return "".join(choices.several(fragment, 3))


def scalar_type(context: Context) -> DType:
    return context.choices.pick(_UNUSUAL_NUMBERS if context.rarely(30) else NUMBERS)


def vector_of(context: Context, element: DType) -> DType:
    return element.with_lanes(context.choices.pick((2, 4, 8, 3)), scalable=context.rarely(10))


def number_type(context: Context) -> DType:
    element = scalar_type(context)
    return vector_of(context, element) if context.choices.one_in(6) else element


def handle_type(context: Context) -> DType:
    pointers = [pointer for pointer in _POINTERS if context.expresses(f"T.{pointer}")]
    return context.choices.pick((HANDLE, HANDLE, *pointers))


def value_type(context: Context) -> DType:
    """The type of a name."""
    if context.choices.one_in(10):
        return STRING
    if context.rarely(8):
        return context.choices.pick((ANY, *_VARIANTS)) if context.choices.one_in(4) else handle_type(context)
    return number_type(context)


def integer(context: Context, dtype: DType) -> int:
    least, greatest = dtype.limits
    if not context.choices.one_in(4):
        return min(max(context.choices.pick((0, 1, 2, 3, -1, 7)), least), greatest)
    return context.choices.pick((greatest, least, least + context.choices.below(greatest - least + 1)))


def real(context: Context, dtype: DType) -> float:
    if context.choices.one_in(4):
        (value,) = struct.unpack("<f", struct.pack("<I", context.choices.below(2**32)))
        value /= 3  # digits that no narrower type holds
    else:
        value = context.choices.pick(_FLOATS + _NOT_FINITE)
    return 1.0 if math.isfinite(value) and math.isinf(round_to(value, dtype)) else float(value)


def constant(context: Context, dtype: DType) -> n.Expr:
    """A constant of a number type."""
    element = dtype.element
    return build.const(real(context, element) if element.kind == "float" else integer(context, element), dtype)


def attribute(context: Context, depth: int = 2) -> n.Node:
    choices = context.choices
    makers: tuple[Callable[[], n.Node], ...] = (
        lambda: n.Const(choices.pick((1, True, 1.0, None, False, -0.0, math.inf, math.nan, -(2**40)))),
        lambda: n.Const(text(context)),
        lambda: constant(context, scalar_type(context)),
        lambda: n.StringImm(text(context)),
        lambda: target(context),
        lambda: n.Array(choices.several(lambda: attribute(context, depth - 1), 3)),
        lambda: attributes(context, depth - 1),
    )
    return choices.pick(makers if depth else makers[:-2])()


def _key(context: Context) -> str:
    return context.choices.pick(("key", "tir.key", "tirx.key")) + text(context)


def attributes(context: Context, depth: int = 2) -> n.Map:
    entries = context.choices.several(lambda: (_key(context), attribute(context, depth)), 2)
    return n.to_map(dict(entries))


def few_attributes(context: Context) -> n.Map:
    """Mostly none."""
    return attributes(context) if context.choices.one_in(8) else n.NO_ATTRIBUTES


def target(context: Context) -> n.Target:
    spec = n.to_node(context.choices.pick(("llvm", {"kind": "cuda", "arch": "sm_80", "keys": ["cuda", "gpu"]})))
    return n.Target(spec, context.choices.maybe(lambda: n.Const("c")))
