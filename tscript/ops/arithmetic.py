"""The table's entries for arithmetic, comparisons, logic, bits, casts and vectors."""

import math
import operator
from collections.abc import Callable
from typing import Any

from tscript.core.dtypes import BOOL, INT32, INT64, DType
from tscript.ops.records import C, Op, Rule, Signature, Written
from tscript.ops.scalars import Number, wrap
from tscript.ops.signatures import KINDS, free, uniform


def _plain(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _, *values: function(*values)


def _ring(name: str, constructor: str, symbol: str, function: Callable[[Any, Any], Any], doc: str) -> Op:
    infix = f"a {symbol} b"
    templates = {"float": infix, "uint32": infix, "uint64": infix, "": f"($T)(($U)a {symbol} ($U)b)"}
    c = C(templates | {"bool": infix + " != 0"}, templates, in_range=infix)
    signature = uniform("a b", "number")
    return Op(name, doc, signature, constructor, symbol=symbol, evaluate=_plain(function), c=c, folds=True)


ADD = _ring("add", "Add", "+", operator.add, "The sum. Integers wrap.")
SUB = _ring("subtract", "Sub", "-", operator.sub, "The difference. Integers wrap.")
MUL = _ring("multiply", "Mul", "*", operator.mul, "The product. Integers wrap.")


def _truncdiv(_: DType, a: Number, b: Number) -> Number:
    if isinstance(a, int):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return a / b if b else a * math.copysign(math.inf, b)


def _division(name: str, constructor: str, doc: str, evaluate: Any, signed: str, symbol: str | None = None) -> Op:
    remainder = name.endswith("mod")
    infix = "a % b" if remainder else "a / b"
    by_minus_one = "0" if remainder else "($T)(0 - ($U)a)"
    templates = {"int": f"b == 0 ? 0 : b == -1 ? {by_minus_one} : {signed}", "uint": f"b == 0 ? 0 : {infix}"}
    floats = {"float": infix} if name == "truncdiv" else {}
    c = C(templates | floats, {"": f"${name}(a, b)"} | floats, in_range=infix)
    signature = uniform("a b", "real" if floats else "integer")
    return Op(name, doc, signature, constructor, symbol=symbol, evaluate=evaluate, c=c, folds=True, divides=True)


_INEXACT = "(a % b != 0 && (a < 0) != (b < 0))"
DIV = _division("truncdiv", "Div", "The quotient; of integers, rounded towards zero.", _truncdiv, "a / b", "/")
MOD = _division(
    "truncmod", "Mod", "The remainder, with the sign of `a`.", lambda t, a, b: a - b * _truncdiv(t, a, b), "a % b"
)
FLOORDIV = _division(
    "floordiv", "FloorDiv", "The quotient, rounded down.", _plain(operator.floordiv), f"a / b - {_INEXACT}", "//"
)
FLOORMOD = _division(
    "floormod",
    "FloorMod",
    "The remainder, with the sign of `b`.",
    _plain(operator.mod),
    f"a % b + ({_INEXACT} ? b : 0)",
    "%",
)


def _extreme(name: str, symbol: str, wins: Callable[[Any, Any], bool], doc: str) -> Op:
    c = C(
        {"float": f"a != a ? a : a {symbol} b ? a : b", "": f"a {symbol} b ? a : b"},
        {"float": f"$float_{name}(a, b)", "": f"${name}(a, b)"},
    )
    evaluate = _plain(lambda a, b: a if wins(a, b) or a != a else b)
    return Op(name, doc, uniform("a b", "number"), name.title(), evaluate=evaluate, c=c, folds=True)


MIN = _extreme("min", "<", operator.lt, "The lesser, or NaN if either is NaN.")
MAX = _extreme("max", ">", operator.gt, "The greater, or NaN if either is NaN.")
ABS = Op(
    "abs",
    "The magnitude. That of the least integer is itself.",
    uniform("x", "integer"),
    evaluate=_plain(abs),
    c=C({"int": "a < 0 ? ($T)(0 - ($U)a) : a", "uint": "a"}, {"int": "$select(a < 0, ($T)(0 - ($U)a), a)"}),
    folds=True,
)


def _comparison(name: str, constructor: str, symbol: str, kinds: str = "number") -> Op:
    signature = uniform("a b", kinds, BOOL, literals_adopt=True)
    evaluate = _plain(getattr(operator, constructor.lower()))
    c = C({"": f"a {symbol} b"}, {"": f"a {symbol} b"})
    return Op(name, f"Whether `a {symbol} b`.", signature, constructor, symbol=symbol, evaluate=evaluate, c=c)


LT = _comparison("less", "LT", "<")
LE = _comparison("less_equal", "LE", "<=")
GT = _comparison("greater", "GT", ">")
GE = _comparison("greater_equal", "GE", ">=")
EQ = _comparison("equal", "EQ", "==", "comparable")
NE = _comparison("not_equal", "NE", "!=", "comparable")

AND = Op(
    "logical_and",
    "Whether both hold. A scalar `b` is evaluated only if `a` is true.",
    uniform("a b", "bool"),
    "And",
    symbol="and",
    evaluate=_plain(operator.and_),
    c=C({"": "a && b"}, {"bool": "a & b"}),
    lazy=True,
)
OR = Op(
    "logical_or",
    "Whether either holds. A scalar `b` is evaluated only if `a` is false.",
    uniform("a b", "bool"),
    "Or",
    symbol="or",
    evaluate=_plain(operator.or_),
    c=C({"": "a || b"}, {"bool": "a | b"}),
    lazy=True,
)
NOT = Op(
    "logical_not",
    "The opposite.",
    uniform("a", "bool"),
    "Not",
    symbol="not",
    evaluate=_plain(operator.not_),
    c=C({"": "!a"}, {"bool": "~a"}),
)


def _bitwise(name: str, symbol: str, function: Callable[[int, int], int]) -> Op:
    signature = uniform("x y", "bits", literals_adopt=True)
    templates = dict.fromkeys(("", "bool"), f"a {symbol} b")
    doc = f"The bitwise {name}."
    return Op(
        f"bitwise_{name}",
        doc,
        signature,
        symbol=symbol,
        evaluate=_plain(function),
        c=C(templates, templates),
        folds=True,
    )


BIT_AND = _bitwise("and", "&", operator.and_)
BIT_OR = _bitwise("or", "|", operator.or_)
BIT_XOR = _bitwise("xor", "^", operator.xor)
BIT_NOT = Op(
    "bitwise_not",
    "Every bit flipped.",
    uniform("x", "bits"),
    symbol="~",
    evaluate=lambda t, a: not a if t is BOOL else ~a,
    c=C({"bool": "!a", "": "($T)~a"}, {"bool": "~a", "": "~a"}),
)
SHIFT_LEFT = Op(
    "shift_left",
    "`x << y`. A count that is negative, or not below the width, gives 0.",
    uniform("x y", "integer", literals_adopt=True),
    symbol="<<",
    evaluate=lambda t, a, b: a << b if 0 <= b < t.bits else 0,
    c=C(
        {"": "($U)b < $bits ? ($T)(($U)a << b) : 0"}, {"": "($T)(($U)a << (($U)b & ($bits - 1))) & ($T)(($U)b < $bits)"}
    ),
    folds=True,
)
SHIFT_RIGHT = Op(
    "shift_right",
    "`x >> y`, keeping the sign. A count that is negative, or not below the width, shifts every bit out.",
    uniform("x y", "integer", literals_adopt=True),
    symbol=">>",
    evaluate=lambda t, a, b: a >> (b if 0 <= b < t.bits else t.bits),
    c=C(
        {"int": "a >> (($U)b < $bits ? b : $bits - 1)", "uint": "b < $bits ? a >> b : 0"},
        {
            "int": "a >> ((b | ($T)(($U)b >= $bits)) & ($bits - 1))",
            "uint": "(a >> (b & ($bits - 1))) & ($T)(b < $bits)",
        },
    ),
    folds=True,
)
_LOW_BITS = "((uint64_t)a & (UINT64_MAX >> (64 - $bits)))"
POPCOUNT = Op(
    "popcount",
    "How many bits are set.",
    uniform("x", "integer"),
    evaluate=lambda t, a: (a % (1 << t.bits)).bit_count(),
    # By halves: with AVX-512, gcc 12 takes a vector of two 64-bit constants for its own count.
    c=C({"": f"__builtin_popcount((uint32_t){_LOW_BITS}) + __builtin_popcount((uint32_t)({_LOW_BITS} >> 32))"}),
)
CLZ = Op(
    "clz",
    "How many zero bits lead: the width, for 0.",
    uniform("x", "integer", INT32),
    evaluate=lambda t, a: t.bits - (a % (1 << t.bits)).bit_length(),
    c=C({"": f"a == 0 ? $bits : __builtin_clzll{_LOW_BITS} - (64 - $bits)"}),
)


def _fixed_point(x: int, y: int, left: int, right: int) -> int:
    left, right = max(0, min(left, 63)), max(0, min(right, 63))
    return wrap((x << left) * y + (1 << right >> 1), INT64) >> right


Q_MULTIPLY_SHIFT = Op(
    "q_multiply_shift",
    "`x * y * 2**s`, rounded, where `y` is a fixed-point number with `q` fractional bits.",
    free("x:integer y:integer q:integer s:integer", INT32),
    evaluate=lambda _, x, y, q, s: _fixed_point(x, y, s, q + max(-s, 0)),
    c=C({"": "ts_fixed_point(a, b, d, (int64_t)c - (d < 0 ? d : 0))"}),
)
Q_MULTIPLY_SHIFT_PER_AXIS = Op(
    "q_multiply_shift_per_axis",
    "T.q_multiply_shift with the left and right shifts given apart.",
    free("x:integer y:integer ls:integer rs:integer q:integer is_lshift_required:bits is_rshift_required:bits", INT32),
    evaluate=lambda _, x, y, ls, rs, q, shifts_left, __: _fixed_point(x, y, ls if shifts_left else 0, q + rs),
    c=C({"": "ts_fixed_point(a, b, f ? c : 0, (int64_t)d + e)"}),
)
LIKELY = Op(
    "likely", "`cond`, which is expected to hold.", uniform("cond", "bool"), evaluate=lambda _, a: a, c=C({"": "a"})
)

# The rest depend on more than one type, or on the order of evaluation, so each consumer has a handler for them.
SELECT = Op(
    "select",
    "One of two values, lane by lane. Both may be evaluated.",
    Signature(Rule.CHOICE, ("condition", "true_value", "false_value")),
    "Select",
    lazy=True,
)
IF_THEN_ELSE = Op(
    "if_then_else",
    "One of two values. Under a scalar condition only that one is evaluated.",
    Signature(Rule.CHOICE, ("cond", "t", "f")),
    lazy=True,
)
CAST = Op(
    "cast",
    "The value in another type. Integers wrap; a float is truncated, saturates, and gives 0 for NaN.",
    Signature(Rule.CAST, ("value",), result=Written.FIRST),
    "Cast",
)
REINTERPRET = Op(
    "reinterpret", "The same bits as another type.", Signature(Rule.REINTERPRET, ("value",), result=Written.FIRST)
)
RAMP = Op(
    "ramp",
    "The vector `base, base + stride, ...`.",
    Signature(Rule.RAMP, ("base", "stride"), (KINDS["integer"],) * 2, Written.LAST),
    "Ramp",
)
ANY_LANE = Op("any_lane", "Whether any lane of a vector of bools is true.", free("mask:bool", BOOL))
DOT_PRODUCT = Op(
    "dot_product",
    "Each int32 lane of `acc`, plus the products of as many bits of `a` and `b`: four of 8 bits, or two of `int16`.",
    Signature(Rule.DOT_PRODUCT, ("a", "b", "acc"), (KINDS["integer"],) * 3, 2),
)
BROADCAST = Op(
    "broadcast",
    "A vector with `value` in every lane.",
    Signature(Rule.BROADCAST, ("value",), (KINDS["number"],), Written.LAST),
    "Broadcast",
)
