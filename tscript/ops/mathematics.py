"""The table's entries for math functions.

Reading converts an integer operand to a float. A node that has one all the same computes in float64 and casts back.
"""

import math
from collections.abc import Callable

from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import BOOL, DType
from tscript.ops.float8 import FLOAT8
from tscript.ops.records import C, Op
from tscript.ops.scalars import fit, from_bytes, libm, round_to, to_bytes, working_type
from tscript.ops.signatures import uniform


def _from_libm(name: str, doc: str, params: str = "x", *, vector: bool = False, alias: str | None = None) -> Op:
    """`vector` says that a vector form may differ from libm's in its last bits."""
    arity = len(params.split())
    operands = ", ".join("abc"[:arity])
    return Op(
        name,
        doc,
        uniform(params, "real" if arity == 1 else "float"),
        aliases=(alias,) if alias else (),
        evaluate=lambda t, *values: libm(name, t, arity)(*values),
        c=C({"float": f"{name}$f({operands})"}, {"float": f"${name}({operands})"} if vector else {}),
        ulps=4 if vector else 0,
    )


EXP = _from_libm("exp", "e to the power `x`.", vector=True)
EXP2 = _from_libm("exp2", "2 to the power `x`.")
EXPM1 = _from_libm("expm1", "`exp(x) - 1`, accurate near 0.")
LOG = _from_libm("log", "The natural logarithm.", vector=True)
LOG2 = _from_libm("log2", "The logarithm to base 2.")
LOG10 = _from_libm("log10", "The logarithm to base 10.")
LOG1P = _from_libm("log1p", "`log(1 + x)`, accurate near 0.")
SIN = _from_libm("sin", "The sine.", vector=True)
COS = _from_libm("cos", "The cosine.", vector=True)
TAN = _from_libm("tan", "The tangent.")
ASIN = _from_libm("asin", "The inverse sine.")
ACOS = _from_libm("acos", "The inverse cosine.")
ATAN = _from_libm("atan", "The inverse tangent.")
SINH = _from_libm("sinh", "The hyperbolic sine.")
COSH = _from_libm("cosh", "The hyperbolic cosine.")
TANH = _from_libm("tanh", "The hyperbolic tangent.", vector=True)
ASINH = _from_libm("asinh", "The inverse hyperbolic sine.")
ACOSH = _from_libm("acosh", "The inverse hyperbolic cosine.")
ATANH = _from_libm("atanh", "The inverse hyperbolic tangent.")
ERF = _from_libm("erf", "The error function.", vector=True)
POW = _from_libm("pow", "`x` to the power `y`.", "x y", vector=True, alias="power")
ATAN2 = _from_libm("atan2", "The angle of the point `(x2, x1)`.", "x1 x2")
HYPOT = _from_libm("hypot", "The length of `(x1, x2)`.", "x1 x2")
FMOD = _from_libm("fmod", "The remainder of `x / y`, with the sign of `x`.", "x y")
FMA = Op(
    "fma",
    "`x * y + z`, rounded once.",
    uniform("x y z", "float"),
    evaluate=lambda t, *values: libm("fma", t, 3)(*values),
    c=C({"float": "fma$f(a, b, c)"}, {"float": "$fma(a, b, c)"}),
)


def _work(value: float, dtype: DType) -> float:
    return round_to(value, working_type(dtype))


def _sqrt(value: float) -> float:
    return math.sqrt(value) if value >= 0 else math.nan


def _reciprocal(value: float) -> float:
    return 1 / value if value else math.copysign(math.inf, value)


EXP10 = Op(
    "exp10",
    "10 to the power `x`.",
    uniform("x", "real"),
    evaluate=lambda t, a: libm("pow", t, 2)(10, a),
    c=C({"float": "pow$f(10, a)"}),
)
SIGMOID = Op(
    "sigmoid",
    "`1 / (1 + exp(-x))`.",
    uniform("x", "real"),
    evaluate=lambda t, a: 1 / _work(1 + libm("exp", t)(-a), t),
    c=C({"float": "1 / (1 + exp$f(-a))"}, {"float": "$sigmoid(a)"}),
    ulps=4,
)
SQRT = Op(
    "sqrt",
    "The square root.",
    uniform("x", "real"),
    evaluate=lambda t, a: _work(_sqrt(a), t),
    c=C({"float": "__builtin_sqrt$f(a)"}, {"float": "$sqrt(a)"}),
)
RSQRT = Op(
    "rsqrt",
    "`1 / sqrt(x)`.",
    uniform("x", "real"),
    evaluate=lambda t, a: _work(_reciprocal(_work(_sqrt(a), t)), t),
    c=C({"float": "1 / __builtin_sqrt$f(a)"}, {"float": "$rsqrt(a)"}),
)
# Those that take an integer, though their results are not whole.
REAL_VALUED = frozenset(
    (EXP, EXP2, EXP10, EXPM1, LOG, LOG2, LOG10, LOG1P, SIN, COS, TAN, ASIN, ACOS, ATAN, SINH, COSH, TANH)
) | {ASINH, ACOSH, ATANH, ERF, SIGMOID, SQRT, RSQRT}
FABS = Op(
    "fabs",
    "The magnitude of a float.",
    uniform("x", "float"),
    evaluate=lambda _, a: abs(a),
    c=C({"float": "__builtin_fabs$f(a)"}, {"float": "$fabs(a)"}),
    folds=True,
)
COPYSIGN = Op(
    "copysign",
    "`x1` with the sign of `x2`.",
    uniform("x1 x2", "float"),
    evaluate=lambda _, a, b: math.copysign(a, b),
    c=C({"float": "__builtin_copysign$f(a, b)"}, {"float": "$copysign(a, b)"}),
)


def _ldexp(dtype: DType, value: float, exponent: float) -> float:
    try:
        return _work(math.ldexp(value, 0 if math.isnan(exponent) else int(max(-9999, min(9999, exponent)))), dtype)
    except OverflowError:
        return math.copysign(math.inf, value)


LDEXP = Op(
    "ldexp",
    "`x1` times 2 to the power of the whole part of `x2`.",
    uniform("x1 x2", "float"),
    evaluate=_ldexp,
    c=C({"float": "__builtin_ldexp$f(a, b != b ? 0 : b < -9999 ? -9999 : b > 9999 ? 9999 : (int)b)"}),
)


def check_nextafter(dtype: DType) -> None:
    if dtype in FLOAT8:
        raise ScriptError(f"T.nextafter takes a float of 16 bits or more, not {dtype}")


def _nextafter(dtype: DType, value: float, towards: float) -> float:
    check_nextafter(dtype)
    if value == towards or math.isnan(value) or math.isnan(towards):
        return value if math.isnan(value) else towards
    if value == 0:
        return math.copysign(from_bytes((1).to_bytes(dtype.bytes, "little"), dtype), towards)
    away_from_zero = (value < towards) == (value > 0)
    bits = int.from_bytes(to_bytes(fit(value, dtype), dtype), "little") + (1 if away_from_zero else -1)
    return from_bytes(bits.to_bytes(dtype.bytes, "little"), dtype)


NEXTAFTER = Op(
    "nextafter",
    "The float next to `x1` in the direction of `x2`.",
    uniform("x1 x2", "float"),
    evaluate=_nextafter,
    c=C({"float": "__builtin_nextafter$f(a, b)", "float16": "ts_next_f16(a, b)", "bfloat16": "ts_next_bf16(a, b)"}),
)


def _rounding(name: str, doc: str, function: Callable[[float], int], c_name: str | None = None) -> Op:
    c_name = c_name or name
    return Op(
        name,
        doc,
        uniform("x", "float"),
        evaluate=lambda _, a: math.copysign(function(a), a) if math.isfinite(a) else a,
        c=C({"float": f"__builtin_{c_name}$f(a)"}, {"float": f"${c_name}(a)"}),
        folds=True,
    )


FLOOR = _rounding("floor", "The nearest whole number that is not greater.", math.floor)
CEIL = _rounding("ceil", "The nearest whole number that is not less.", math.ceil)
TRUNC = _rounding("trunc", "The whole part.", math.trunc)
ROUND = _rounding("round", "The nearest whole number, ties to even.", round, "nearbyint")
NEARBYINT = _rounding("nearbyint", "The nearest whole number, ties to even.", round)
ROUNDINGS = frozenset((FLOOR, CEIL, TRUNC, ROUND, NEARBYINT))


def _test(name: str, doc: str, function: Callable[[float], bool], template: str) -> Op:
    c = C({"float": template}, {"float": template})
    return Op(name, doc, uniform("x", "real", BOOL), evaluate=lambda _, a: function(a), c=c, folds=True)


ISNAN = _test("isnan", "Whether `x` is NaN.", math.isnan, "a != a")
ISINF = _test("isinf", "Whether `x` is infinite.", math.isinf, "(a == __builtin_inf$f()) | (a == -__builtin_inf$f())")
ISFINITE = _test(
    "isfinite",
    "Whether `x` is neither infinite nor NaN.",
    math.isfinite,
    "(a < __builtin_inf$f()) & (a > -__builtin_inf$f())",
)
