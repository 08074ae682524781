"""Operators on operands that are already C: the table's templates, casts, and the making of vectors."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from string import Template

from tscript import dtypes, ops
from tscript.backend_c.code import LIBM_CALL, Code, Level, called, compound, infix, literal, prefixed
from tscript.backend_c.types import (
    HALVES,
    computed_as,
    declaration,
    is_stored_as_computed,
    padded,
    scalar_type,
    short_name,
    stored_as,
    stored_type,
)
from tscript.backend_c.unit import Unit
from tscript.backend_c.vector_functions import vector_function
from tscript.backend_c.writer import Writer, lane_of
from tscript.dtypes import BOOL, FLOAT32, FLOAT64, INT32, UINT32, UINT64, DType
from tscript.ops.records import Op

_INFIX = re.compile(r"a ([^\w\s]+) b")
_PREFIX = re.compile(r"([!~])a")
_CALL = re.compile(r"([\w$]+)\(a(, b(, c)?)?\)")
_EXACT_IN_HALVES = frozenset((ops.MIN, ops.MAX, ops.FABS, ops.COPYSIGN, ops.NEXTAFTER, *ops.ROUNDINGS))


def _template(templates: Mapping[str, str], dtype: DType) -> str | None:
    general = None if dtype.is_vector and dtype.kind == "bool" else templates.get("")
    return templates.get(dtype.element.name) or templates.get(dtype.kind) or general


def apply(w: Writer, op: Op, args: Sequence[Code], result: DType, in_range: bool = False) -> Code:
    """An operator that the table has templates for. `in_range` is as in `ops.C`."""
    assert op.c is not None
    source = args[0].dtype
    template = _template(op.c.vector if source.is_vector else op.c.scalar, source)
    if in_range and op.c.in_range and not source.is_vector:
        template = op.c.in_range
    if source.is_vector and (template is None or (op.ulps and w.unit.exact)):
        vectors = [w.named(arg) for arg in args]
        return w.by_lane(result, lambda: apply(w, op, [lane_of(v) for v in vectors], result.element))
    if template is None:
        wide = apply(w, op, [cast(w, arg, FLOAT64) for arg in args], BOOL if result is BOOL else FLOAT64)
        return cast(w, wide, result)
    mask_bits = args[0].mask_bits if source.kind == "bool" else computed_as(source).bits
    if source.kind == "handle":
        args = [prefixed("(void *)", arg, dtypes.HANDLE) for arg in args]
    value = _instance(
        w.unit, op, template, [w.mask(arg, mask_bits) if source.is_vector else arg for arg in args], result
    )
    if result.is_vector and result.kind == "bool":
        return prefixed(f"({w.unit.c_type(result, mask_bits)})", value, result)._replace(mask_bits=mask_bits)
    return value if op in _EXACT_IN_HALVES else _rounded(w, value)


def _instance(unit: Unit, op: Op, template: str, args: list[Code], result: DType) -> Code:
    source = computed_as(args[0].dtype)
    suffix = "f" * (source.element is FLOAT32)
    for name, operands in LIBM_CALL.findall(template):
        real = scalar_type(source.element)
        prototype = f"{real} {name}{suffix}({', '.join([real] * (operands.count(',') + 1))});"
        unit.define(name + suffix, prototype.__str__)
    if template == "a":
        return args[0]
    if match := _INFIX.fullmatch(template):
        return infix(args[0], match[1], args[1], result)
    if match := _PREFIX.fullmatch(template):
        return prefixed(match[1], args[0], result)
    if match := _CALL.fullmatch(template):
        is_ours = match[1].startswith("$")
        name = vector_function(unit, match[1][1:], source) if is_ours else match[1].replace("$f", suffix)
        return called(name, result, *args)

    def body() -> str:
        unsigned = dtypes.dtype(f"uint{source.bits}").like(source) if source.is_vector else None
        names = {"T": unit.c_type(source), "U": unit.c_type(unsigned or (UINT64 if source.bits > 32 else UINT32))}
        text = template.replace("$select(", f"{_selector(unit, source)}(") if "$select" in template else template
        return Template(text).substitute(names, bits=source.bits, f=suffix)

    typed = args if op.signature.rule is ops.Rule.FREE else args[:1]
    name = "_".join(["ts", op.name, *(short_name(arg.dtype) for arg in typed)])
    params = [unit.c_type(arg.dtype) for arg in args]
    return called(unit.helper(name, unit.c_type(result, source.bits), params, body), result, *args)


def _rounded(w: Writer, value: Code) -> Code:
    """What a float that was computed for a narrower type becomes in it."""
    if value.dtype.element not in HALVES:
        return value
    if value.dtype.is_vector:
        return from_stored(w, to_stored(w, value))
    return called(f"ts_round_{short_name(value.dtype)}", value.dtype, value)


def _selector(unit: Unit, dtype: DType) -> str:
    return vector_function(unit, "select", INT32.like(dtype) if dtype.kind == "bool" else dtype)


def _lane_bits(dtype: DType) -> int:
    return INT32.bits if dtype.kind == "bool" else computed_as(dtype).bits


def select_lanes(w: Writer, condition: Code, first: Code, second: Code) -> Code:
    dtype = first.dtype
    return called(_selector(w.unit, dtype), dtype, w.mask(condition, _lane_bits(dtype)), w.mask(first), w.mask(second))


def broadcast(w: Writer, value: Code, dtype: DType) -> Code:
    if dtype.kind == "bool":
        return broadcast(w, prefixed("-(int32_t)", value, INT32), INT32.like(dtype))._replace(dtype=dtype)
    return called(vector_function(w.unit, "broadcast", dtype), dtype, value)


def ramp(w: Writer, base: Code, stride: Code, dtype: DType) -> Code:
    unsigned = dtypes.dtype(f"uint{dtype.bits}")
    vector, wrapping = w.unit.c_type(dtype), w.unit.c_type(unsigned.like(dtype))

    def body() -> str:
        steps = ", ".join(str(lane % (1 << dtype.bits)) for lane in range(padded(dtype.lanes)))
        return f"({vector})(a + b * ({wrapping}){{{steps}}})"

    name = w.unit.helper(f"ts_ramp_{short_name(dtype)}", vector, [scalar_type(unsigned)] * 2, body)
    return called(name, dtype, base, stride)


def shuffle(w: Writer, vectors: Sequence[Code], picks: Sequence[int], dtype: DType) -> Code:
    lanes = [(vector, lane) for vector in map(w.named, vectors) for lane in range(vector.dtype.lanes)]
    chosen = [lane_of(*lanes[pick]) for pick in picks]
    if not dtype.is_vector:
        return chosen[0]
    sources = list(dict.fromkeys(lanes[pick][0] for pick in picks))
    size = padded(sources[0].dtype.lanes)
    if len(sources) <= 2 and size > 1 and padded(sources[-1].dtype.lanes) == size:
        places = [sources.index(lanes[pick][0]) * size + lanes[pick][1] for pick in picks]
        numbers = [literal(place, INT32) for place in (places * 2)[: padded(dtype.lanes)]]
        return called("__builtin_shufflevector", dtype, w.mask(sources[0]), w.mask(sources[-1]), *numbers)
    texts = [f"-(int32_t){lane.at(Level.UNARY)}" if dtype.kind == "bool" else lane.text for lane in chosen]
    return compound(f"(({w.unit.c_type(dtype)}){{{', '.join(texts)}}})", dtype, Level.POSTFIX, *chosen)


def cast(w: Writer, value: Code, target: DType) -> Code:
    """Between numbers, as `ops.scalars.convert` does."""
    source = value.dtype
    if source is target:
        return value
    if target.is_vector:
        return _cast_vector(w, value, target)
    if target is BOOL:
        return infix(value, "!=", literal(0, INT32), BOOL)
    if target in HALVES:
        fits_float = computed_as(source) is FLOAT32 or source.bits <= 16
        return _rounded(
            w, value._replace(dtype=target) if fits_float else called("ts_narrow", target, cast(w, value, FLOAT64))
        )
    if source.kind == "float" and target.is_integer:
        real, (least, greatest) = computed_as(source), target.limits
        body = (
            f"a != a ? 0 : a <= {literal(least, real)} ? {literal(least, target)} : "
            f"a >= {literal(greatest + 1, real)} ? {literal(greatest, target)} : ({scalar_type(target)})a"
        )
        name = f"ts_{short_name(real)}_to_{short_name(target)}"
        return called(w.unit.helper(name, scalar_type(target), [scalar_type(real)], lambda: body), target, value)
    return prefixed(f"({scalar_type(target)})", value, target)


def _cast_vector(w: Writer, value: Code, target: DType) -> Code:
    source = value.dtype
    if target.kind == "bool":
        return apply(w, ops.NE, [value, broadcast(w, literal(0, source.element), source)], target)
    if target.element in HALVES and (computed_as(source).element is FLOAT32 or source.bits <= 16):
        return _rounded(w, cast(w, value, computed_as(target))._replace(dtype=target))
    if target.element in HALVES:
        vector = w.named(value)
        return w.by_lane(target, lambda: cast(w, lane_of(vector), target.element))
    if source.kind == "float" and target.is_integer:
        return _saturated(w, value, target)
    return _converted(w, prefixed("-", value, source) if source.kind == "bool" else value, target)


def _converted(w: Writer, vector: Code, target: DType) -> Code:
    """gcc goes lane by lane if the width more than doubles or halves, so that is done in steps, through integers."""
    start = vector.mask_bits if vector.dtype.kind == "bool" else computed_as(vector.dtype).bits
    end = computed_as(target).bits
    steps = [bits for bits in (16, 32) if min(start, end) < bits < max(start, end)]
    if "float" in (vector.dtype.kind, target.kind) and min(start, end) < max(start, end) == 32:
        steps.append(32)
    for bits in steps if start < end else reversed(steps):
        step = dtypes.dtype(f"int{bits}").like(target)
        vector = called("__builtin_convertvector", step, vector, Code(w.unit.c_type(step), step))
    return called("__builtin_convertvector", target, vector, Code(w.unit.c_type(target), target))


def _saturated(w: Writer, value: Code, target: DType) -> Code:
    """Floats to integers. Only lanes that are in range reach C's conversion."""
    real, (least, greatest) = computed_as(value.dtype), target.limits
    value = w.named(value)._replace(dtype=real)
    low, high, zero = (broadcast(w, literal(bound, real.element), real) for bound in (least, greatest + 1, 0))
    bools = BOOL.like(real)
    raised = select_lanes(w, apply(w, ops.LT, [value, low], bools), low, value)
    if target.bits < real.bits:  # the greatest integer is then a float too, so no mask needs narrowing
        last = broadcast(w, literal(greatest, real.element), real)
        capped = select_lanes(w, apply(w, ops.GE, [value, high], bools), last, zero)
        return _converted(w, select_lanes(w, apply(w, ops.LT, [value, high], bools), raised, capped), target)
    inside = _converted(w, select_lanes(w, apply(w, ops.LT, [value, high], bools), raised, zero), target)
    top = broadcast(w, literal(greatest, target.element), target)
    return select_lanes(w, apply(w, ops.GE, [value, high], bools), top, inside)


def _half_conversion(w: Writer, direction: str, value: Code) -> Code:
    dtype, name = value.dtype, f"{direction}_{short_name(value.dtype.element)}"
    return called(vector_function(w.unit, name, dtype) if dtype.is_vector else f"ts_{name}", dtype, value)


def to_stored(w: Writer, value: Code) -> Code:
    """A value as memory holds it."""
    if value.dtype.kind == "bool" and value.dtype.is_vector:
        return cast(w, value, stored_as(value.dtype))
    return _half_conversion(w, "to", value) if value.dtype.element in HALVES else value


def from_stored(w: Writer, value: Code) -> Code:
    """The reverse. `value` is in the stored form of its dtype."""
    if value.dtype.kind == "bool":
        return cast(w, value._replace(dtype=stored_as(value.dtype)), value.dtype)
    return _half_conversion(w, "from", value) if value.dtype.element in HALVES else value


def reinterpret(w: Writer, value: Code, target: DType) -> Code:
    source = value.dtype
    if source.kind == target.kind == "handle" or all(
        t.is_vector and is_stored_as_computed(t) for t in (source, target)
    ):
        return prefixed(f"({w.unit.c_type(target)})", value, target)
    members = [declaration(stored_type(t), f"{name}[{t.lanes}]") for name, t in (("from", source), ("to", target))]
    union = f"union {{ {'; '.join(members)}; }}"
    if not source.is_vector and not target.is_vector:
        name, body = f"ts_{short_name(source)}_as_{short_name(target)}", f"({union}){{{{a}}}}.to[0]"
        types = ["void *" if t.kind == "handle" else stored_type(t) for t in (source, target)]
        return from_stored(
            w, called(w.unit.helper(name, types[1], types[:1], lambda: body), target, to_stored(w, value))
        )
    value, bits = w.named(value), w.names.fresh("bits")
    w.line(f"{union} {bits};")
    w.each_lane(source.lanes, lambda: w.line(f"{bits}.from[lane] = {to_stored(w, lane_of(value))};"))
    if not target.is_vector:
        return from_stored(w, Code(f"{bits}.to[0]", target, Level.POSTFIX))
    return w.by_lane(target, lambda: from_stored(w, Code(f"{bits}.to[lane]", target.element, Level.POSTFIX)))
