"""Operators on operands that are already C: the table's templates, casts, and the making of vectors."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from string import Template

from tscript import ops
from tscript.backend_c.code import Code, Level, called, infix, literal, prefixed
from tscript.backend_c.function_writer import Writer, lane_of
from tscript.backend_c.names import LIBM_CALL
from tscript.backend_c.shuffles import in_register, is_short, low_lanes, shuffle, vector_of
from tscript.backend_c.types import (
    NARROW_FLOATS,
    computed_as,
    declaration,
    is_stored_as_computed,
    libm_suffix,
    padded,
    scalar_type,
    short_name,
    stored_as,
    stored_type,
)
from tscript.backend_c.unit import Unit
from tscript.backend_c.vector_functions import vector_function
from tscript.core import dtypes
from tscript.core.dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, DType
from tscript.ops.float8 import FLOAT8
from tscript.ops.records import Op

_INFIX = re.compile(r"a ([^\w\s]+) b")
_PREFIX = re.compile(r"([!~])a")
_CALL = re.compile(r"([\w$]+)\(a(, b(, c)?)?\)")
_NOT_ON_SHORT_VECTORS = (ops.MUL, ops.SHIFT_LEFT, ops.SHIFT_RIGHT)  # gcc would go lane by lane
_EXACT_IN_16_BITS = frozenset((ops.MIN, ops.MAX, ops.FABS, ops.COPYSIGN, ops.NEXTAFTER, *ops.ROUNDINGS))


def _template(templates: Mapping[str, str], dtype: DType) -> str | None:
    general = None if dtype.is_vector and dtype.kind == "bool" else templates.get("")
    return templates.get(dtype.element.name) or templates.get(dtype.kind) or general


def apply(writer: Writer, op: Op, args: Sequence[Code], result: DType, in_range: bool = False) -> Code:
    """An operator that the table has templates for. `in_range` is as in `ops.C`."""
    assert op.c is not None
    source = args[0].dtype
    if op is ops.NEXTAFTER:
        ops.check_nextafter(source.element)
    template = _template(op.c.vector if source.is_vector else op.c.scalar, source)
    if in_range and op.c.in_range and not source.is_vector:
        template = op.c.in_range
    if source.is_vector and (template is None or (op.ulps and writer.unit.exact)):
        vectors = [writer.named(arg) for arg in args]
        return writer.by_lane(
            result, lambda: apply(writer, op, [lane_of(vector) for vector in vectors], result.element)
        )
    if template is None:
        wide = apply(writer, op, [cast(writer, arg, FLOAT64) for arg in args], BOOL if result is BOOL else FLOAT64)
        return cast(writer, wide, result)
    if is_short(source) and source.is_integer and op in _NOT_ON_SHORT_VECTORS:
        whole = [in_register(writer, arg) for arg in args]
        return low_lanes(writer, apply(writer, op, whole, whole[0].dtype), result)
    mask_bits = computed_as(source).bits
    if source.kind == "bool":
        mask_bits = min((arg.mask_bits for arg in args), key=lambda bits: abs(bits - writer.mask_bits(source)))
    if source.kind == "handle":
        args = [prefixed("(void *)", arg, dtypes.HANDLE) for arg in args]
    if source.is_vector:
        args = [writer.mask(arg, mask_bits) for arg in args]
    elif source.kind == "float" and op in (ops.ADD, ops.SUB):
        # gcc 12 reads `0.0 - x` as `-x` if `x` cannot be -0.0, which gives -0.0 for 0.0. A variable hides the zero.
        args = [writer.copy(arg, "zero") if arg.number == 0 else arg for arg in args]
    value = _instance(writer.unit, op, template, args, result)
    if result.is_vector and result.kind == "bool":
        return prefixed(f"({writer.unit.c_type(result, mask_bits)})", value, result)._replace(mask_bits=mask_bits)
    return value if op in _EXACT_IN_16_BITS and source.element not in FLOAT8 else _rounded(writer, value)


def _instance(unit: Unit, op: Op, template: str, args: Sequence[Code], result: DType) -> Code:
    """A template that is one operator or one call is written in place, and any other becomes a helper."""
    source = computed_as(args[0].dtype)
    if "$f" in template:
        _declare_libm_calls(unit, template, source.element)
    if template == "a":
        return args[0]
    if match := _INFIX.fullmatch(template):
        if result.is_vector and result.kind == "bool" != source.kind and _register_count(unit, source) > 1:
            return called(_wide_comparison(unit, op, match[1], source), result, *args)
        return infix(args[0], match[1], args[1], result)
    if match := _PREFIX.fullmatch(template):
        return prefixed(match[1], args[0], result)
    if match := _CALL.fullmatch(template):
        if match[1].startswith("$"):
            return called(vector_function(unit, match[1][1:], source), result, *args)
        return called(match[1].replace("$f", libm_suffix(source)), result, *args)
    typed = args if op.signature.rule is ops.Rule.FREE else args[:1]
    name = "_".join(["ts", op.name, *(short_name(arg.dtype) for arg in typed)])
    params = [unit.c_type(arg.dtype) for arg in args]
    helper = unit.helper(name, unit.c_type(result, source.bits), params, lambda: _filled(unit, template, source))
    return called(helper, result, *args)


def _register_count(unit: Unit, dtype: DType) -> int:
    return padded(dtype.lanes) * dtype.bits // unit.machine.vector_bits


def _wide_comparison(unit: Unit, op: Op, symbol: str, dtype: DType) -> str:
    """gcc compares lane by lane the vectors that are longer than a register, so this takes them in pieces."""
    count, name = _register_count(unit, dtype), f"ts_{op.name}_{short_name(dtype)}"
    piece = dtype.with_lanes(padded(dtype.lanes) // count)

    def text() -> str:
        whole, mask = unit.c_type(dtype), unit.c_type(BOOL.like(dtype), dtype.bits)
        part, part_mask = unit.c_type(piece), unit.c_type(BOOL.like(piece), dtype.bits)
        steps = (f"    r.parts[{n}] = ({part_mask})(x.parts[{n}] {symbol} y.parts[{n}]);" for n in range(count))
        lines = (
            f"TS_VECTOR {mask} {name}({whole} a, {whole} b) {{",
            f"    union {{ {whole} whole; {part} parts[{count}]; }} x = {{a}}, y = {{b}};",
            f"    union {{ {mask} whole; {part_mask} parts[{count}]; }} r;",
            *steps,
            "    return r.whole;\n}",
        )
        return "\n".join(lines)

    return unit.define(name, text)


def _declare_libm_calls(unit: Unit, template: str, dtype: DType) -> None:
    """Declare the libm functions that a template calls. The macros of <math.h> could clash with a script's names."""
    real = scalar_type(dtype)
    for stem, operands in LIBM_CALL.findall(template):
        name, params = stem + libm_suffix(dtype), ", ".join(real for _ in operands.split(","))
        unit.definitions.setdefault(name, f"{real} {name}({params});")


def _filled(unit: Unit, template: str, dtype: DType) -> str:
    unsigned_bits = dtype.bits if dtype.is_vector else max(dtype.bits, 32)  # C computes what is narrower in `int`
    types = {"T": unit.c_type(dtype), "U": unit.c_type(dtypes.dtype(f"uint{unsigned_bits}").like(dtype))}
    if "$select" in template:
        template = template.replace("$select(", f"{_selector(unit, dtype)}(")
    return Template(template).substitute(types, bits=dtype.bits, f=libm_suffix(dtype))


def _rounded(writer: Writer, value: Code) -> Code:
    """What a float that was computed for a narrower type becomes in it."""
    if value.dtype.element not in NARROW_FLOATS:
        return value
    if value.dtype.element in FLOAT8:
        return from_stored(writer, _float8_conversion(writer, "to", value))
    return _narrow_conversion(writer, "round", value)._replace(stored=_narrow_conversion(writer, "to", value))


def _selector(unit: Unit, dtype: DType) -> str:
    return vector_function(unit, "select", INT32.like(dtype) if dtype.kind == "bool" else dtype)


def _lane_bits(dtype: DType) -> int:
    return INT32.bits if dtype.kind == "bool" else computed_as(dtype).bits


def select_lanes(writer: Writer, condition: Code, first: Code, second: Code) -> Code:
    dtype = first.dtype
    return called(
        _selector(writer.unit, dtype),
        dtype,
        writer.mask(condition, _lane_bits(dtype)),
        writer.mask(first),
        writer.mask(second),
    )


def any_lane(writer: Writer, mask: Code) -> Code:
    dtype = mask.dtype
    if (size := padded(dtype.lanes)) != dtype.lanes:  # the lanes that C adds may hold anything
        mask = shuffle(writer, [mask], [lane % dtype.lanes for lane in range(size)], dtype.with_lanes(size))
    if not dtype.is_vector:
        return mask
    return called(vector_function(writer.unit, "any", dtypes.dtype(f"int{mask.mask_bits}").like(dtype)), BOOL, mask)


def broadcast(writer: Writer, value: Code, dtype: DType) -> Code:
    if dtype.kind == "bool":
        return broadcast(writer, prefixed("-(int32_t)", value, INT32), INT32.like(dtype))._replace(dtype=dtype)
    return called(vector_function(writer.unit, "broadcast", dtype), dtype, value)


def ramp(writer: Writer, base: Code, stride: Code, dtype: DType) -> Code:
    unsigned = dtypes.dtype(f"uint{dtype.bits}")
    vector, wrapping = writer.unit.c_type(dtype), writer.unit.c_type(unsigned.like(dtype))

    def body() -> str:
        steps = ", ".join(str(lane % (1 << dtype.bits)) for lane in range(padded(dtype.lanes)))
        return f"({vector})(a + b * ({wrapping}){{{steps}}})"

    name = writer.unit.helper(f"ts_ramp_{short_name(dtype)}", vector, [scalar_type(unsigned)] * 2, body)
    return called(name, dtype, base, stride)


def cast(writer: Writer, value: Code, target: DType) -> Code:
    """Between numbers, as `ops.scalars.convert` does."""
    source = value.dtype
    if source is target:
        return value
    if target.is_vector:
        return _cast_vector(writer, value, target)
    if target is BOOL:
        return infix(value, "!=", literal(0, INT32), BOOL)
    if target in NARROW_FLOATS:
        if _rounds_through_float32(source, target):
            return _rounded(writer, value._replace(dtype=target))
        return _rounded(writer, called("ts_narrow", target, cast(writer, value, FLOAT64)))
    if source.kind == "float" and target.is_integer:
        return _saturated(writer, value, target)
    return prefixed(f"({scalar_type(target)})", value, target)


def _rounds_through_float32(source: DType, narrow: DType) -> bool:
    """Whether rounding twice is right. An integer that a float32 cannot hold is too large for a float16."""
    is_exact = computed_as(source).element is FLOAT32 or source.bits <= 16
    return is_exact or (source.is_integer and narrow.element is FLOAT16)


def _saturated(writer: Writer, value: Code, target: DType) -> Code:
    """A float to an integer. Only one that is in range reaches C's conversion."""
    real, (least, greatest) = computed_as(value.dtype), target.limits
    body = (
        f"a != a ? 0 : a <= {literal(least, real)} ? {literal(least, target)} : "
        f"a >= {literal(greatest + 1, real)} ? {literal(greatest, target)} : ({scalar_type(target)})a"
    )
    name = f"ts_{short_name(real)}_to_{short_name(target)}"
    return called(writer.unit.helper(name, scalar_type(target), [scalar_type(real)], lambda: body), target, value)


def _cast_vector(writer: Writer, value: Code, target: DType) -> Code:
    source = value.dtype
    if computed_as(source) is target:
        return value._replace(dtype=target)
    if target.kind == "bool":
        return apply(writer, ops.NE, [value, broadcast(writer, literal(0, source.element), source)], target)
    if target.element in NARROW_FLOATS and (_rounds_through_float32(source, target) or source.bits == 32):
        if not _rounds_through_float32(source, target):
            value = called(vector_function(writer.unit, "sticky", source), source, value)
        return _rounded(writer, cast(writer, value, computed_as(target))._replace(dtype=target))
    if target.element in NARROW_FLOATS:
        vector = writer.named(value)
        return writer.by_lane(target, lambda: cast(writer, lane_of(vector), target.element))
    if source.kind == "float" and target.is_integer:
        return _saturated_lanes(writer, value, target)
    if source.kind == "bool":
        value = prefixed("-", value, dtypes.dtype(f"int{value.mask_bits}").like(source))
    return _converted(writer, value, target)


def _converted(writer: Writer, vector: Code, target: DType) -> Code:
    """gcc makes one instruction of a widening that is written lane by lane. Before AVX-512 it narrows by halves."""
    start, end, machine = computed_as(vector.dtype).bits, computed_as(target).bits, writer.unit.machine
    if start < end and target.lanes * end <= machine.vector_bits:
        step = INT32.like(target) if target.kind == "float" and start < 32 else target
        named = writer.named(vector)
        vector = vector_of(writer, [Code(f"{named}[{lane}]", step.element) for lane in range(step.lanes)], step)
        return vector if step is target else _by_builtin(writer, vector, target)
    steps = [bits for bits in (16, 32) if min(start, end) < bits < max(start, end)]
    if start > end and machine.has("avx512bw") and 128 <= target.lanes * start <= machine.vector_bits:
        steps = []
    if "float" in (vector.dtype.kind, target.kind) and min(start, end) < max(start, end) == 32:
        steps.append(32)
    for bits in steps if start < end else reversed(steps):
        vector = _by_builtin(writer, vector, dtypes.dtype(f"int{bits}").like(target))
    return _by_builtin(writer, vector, target)


def _by_builtin(writer: Writer, vector: Code, target: DType) -> Code:
    return called("__builtin_convertvector", target, vector, Code(writer.unit.c_type(target), target))


def _saturated_lanes(writer: Writer, value: Code, target: DType) -> Code:
    real, (least, greatest) = computed_as(value.dtype), target.limits
    value = writer.named(value)._replace(dtype=real)
    low, high, zero = (broadcast(writer, literal(bound, real.element), real) for bound in (least, greatest + 1, 0))

    def where(comparison: Op, bound: Code, chosen: Code, otherwise: Code) -> Code:
        return select_lanes(writer, apply(writer, comparison, [value, bound], BOOL.like(real)), chosen, otherwise)

    raised = where(ops.LT, low, low, value)
    if target.bits < real.bits:  # the greatest integer is then a float too, so no mask needs narrowing
        capped = where(ops.GE, high, broadcast(writer, literal(greatest, real.element), real), zero)
        return _converted(writer, where(ops.LT, high, raised, capped), target)
    inside = _converted(writer, where(ops.LT, high, raised, zero), target)
    return where(ops.GE, high, broadcast(writer, literal(greatest, target.element), target), inside)


def _narrow_conversion(writer: Writer, direction: str, value: Code) -> Code:
    if value.dtype.element in FLOAT8:
        return _float8_conversion(writer, direction, value)
    dtype, name = value.dtype, f"{direction}_{short_name(value.dtype.element)}"
    return called(vector_function(writer.unit, name, dtype) if dtype.is_vector else f"ts_{name}", dtype, value)


def _float8_conversion(writer: Writer, direction: str, value: Code) -> Code:
    dtype, form = value.dtype, FLOAT8[value.dtype.element]
    source, target = (dtype, stored_as(dtype)) if direction == "to" else (stored_as(dtype), dtype)
    if dtype.is_vector:
        vector = writer.named(value._replace(dtype=source))._replace(dtype=dtype)
        converted = writer.by_lane(target, lambda: _float8_conversion(writer, direction, lane_of(vector)))
        return converted._replace(dtype=dtype)
    body = f"ts_{direction}_f8(a, {form.mantissa_bits}, {form.bias}, TS_F8_{form.specials.name})"
    name = f"ts_{direction}_{short_name(dtype)}"
    return called(writer.unit.helper(name, scalar_type(target), [scalar_type(source)], lambda: body), dtype, value)


def to_stored(writer: Writer, value: Code) -> Code:
    """A value as memory holds it."""
    if value.dtype.kind == "bool" and value.dtype.is_vector:
        return cast(writer, value, stored_as(value.dtype))
    if value.stored and value.stored.dtype is value.dtype:
        return value.stored
    return _narrow_conversion(writer, "to", value) if value.dtype.element in NARROW_FLOATS else value


def from_stored(writer: Writer, value: Code) -> Code:
    """The inverse of `to_stored`. `value` is in the stored form of its dtype."""
    if value.dtype.kind == "bool":
        return cast(writer, value._replace(dtype=stored_as(value.dtype)), value.dtype)
    return (
        _narrow_conversion(writer, "from", value)._replace(stored=value)
        if value.dtype.element in NARROW_FLOATS
        else value
    )


def reinterpret(writer: Writer, value: Code, target: DType) -> Code:
    source = value.dtype
    are_plain_vectors = all(dtype.is_vector and is_stored_as_computed(dtype) for dtype in (source, target))
    if are_plain_vectors or source.kind == target.kind == "handle":
        return prefixed(f"({writer.unit.c_type(target)})", value, target)
    if source.is_vector != target.is_vector and all(
        is_stored_as_computed(t) and t.is_integer for t in (source, target)
    ):
        word = value if source.is_vector else prefixed(f"({scalar_type(source)})", value, source)  # not C's `int`
        return prefixed(f"({writer.unit.c_type(target)})", word, target)
    first = declaration(stored_type(source), f"from[{source.lanes}]")
    second = declaration(stored_type(target), f"to[{target.lanes}]")
    union = f"union {{ {first}; {second}; }}"
    if not source.is_vector and not target.is_vector:
        name = f"ts_{short_name(source)}_as_{short_name(target)}"
        taken, given = ("void *" if dtype.kind == "handle" else stored_type(dtype) for dtype in (source, target))
        helper = writer.unit.helper(name, given, [taken], lambda: f"({union}){{{{a}}}}.to[0]")
        return from_stored(writer, called(helper, target, to_stored(writer, value)))
    value, bits = writer.named(value), writer.names.fresh("bits")
    writer.line(f"{union} {bits};")
    with writer.each_lane(source.lanes):
        writer.line(f"{bits}.from[lane] = {to_stored(writer, lane_of(value))};")
    if not target.is_vector:
        return from_stored(writer, Code(f"{bits}.to[0]", target, Level.POSTFIX))
    return writer.by_lane(target, lambda: from_stored(writer, Code(f"{bits}.to[lane]", target.element, Level.POSTFIX)))
