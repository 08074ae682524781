"""The typing rules that operators share."""

from collections.abc import Sequence

from tscript.core.diagnostics import ScriptError, counted, listed
from tscript.core.dtypes import BOOL, INT16, INT32, DType
from tscript.ops.records import Op, Rule, Signature, Written

KINDS = {
    "bool": frozenset({"bool"}),
    "integer": frozenset({"int", "uint"}),
    "bits": frozenset({"bool", "int", "uint"}),
    "float": frozenset({"float"}),
    "real": frozenset({"int", "uint", "float"}),
    "number": frozenset({"bool", "int", "uint", "float"}),
    "comparable": frozenset({"bool", "int", "uint", "float", "handle"}),
    "string": frozenset({"string"}),
    "handle": frozenset({"handle", "string", "any", "variant"}),
    "": frozenset[str](),
}
_PLURALS = {"bool": "bools", "int": "integers", "uint": "integers", "float": "floats", "any": "handles"}


def uniform(params: str, kinds: str, result: DType | int = 0, *, literals_adopt: bool = False) -> Signature:
    names = tuple(params.split())
    return Signature(Rule.UNIFORM, names, (KINDS[kinds],) * len(names), result, literals_adopt=literals_adopt)


def free(params: str, result: DType | int | Written, default: DType | None = None) -> Signature:
    """`params` reads like "address:handle offset:integer *rest"."""
    parts = [param.partition(":") for param in params.split()]
    fixed = {name: KINDS[kinds] for name, _, kinds in parts if not name.startswith("*")}
    return Signature(Rule.FREE, tuple(fixed), tuple(fixed.values()), result, default, variadic=len(fixed) < len(parts))


def title(op: Op) -> str:
    return f"`{op.symbol}`" if op.symbol else f"T.{op.constructor or op.name}"


def assignable(source: DType, target: DType) -> bool:
    """Whether a value may stand for `target` with no cast: handles convert, and a variant takes its members."""
    if source is target or source in target.members:
        return True
    if target.kind == "handle":
        return source.kind == "handle" or (target.pointee is None and source.is_tagged)
    return bool(source.members) and set(source.members) <= set(target.members)


def result_type(op: Op, operands: Sequence[DType], written: DType | None = None) -> DType:
    """The type of `op` on these operands. `written` is the type that the call spells out, if it does."""
    signature = op.signature
    count = len(signature.params)
    if len(operands) != count and not (signature.variadic and len(operands) > count):
        takes = "takes at least" if signature.variadic else "takes"
        raise ScriptError(f"{title(op)} {takes} {counted(count, 'operand')}, not {len(operands)}")
    for kinds, operand in zip(signature.kinds, operands, strict=False):
        if kinds and operand.kind not in kinds:
            taken = dict.fromkeys(_PLURALS.get(kind, f"{kind}s") for kind in sorted(kinds - {"variant"}))
            raise ScriptError(f"{title(op)} takes {listed(taken, 'or')}, not {operand}", hint=_remedy(op, operand))
    result = signature.result
    if isinstance(result, Written):
        written = written or signature.default
        if written is None:
            raise ScriptError(f"{title(op)} needs the dtype of its result")
        _check_conversion(op, operands, written)
        return written
    if signature.rule is Rule.UNIFORM:
        first = operands[0]
        for operand in operands:
            if operand is not first and not operand.kind == first.kind == "handle":
                raise mismatch(title(op), first, operand)
        return result.like(first) if isinstance(result, DType) else first
    if signature.rule is Rule.CHOICE:
        return _choice_type(op, *operands)
    if signature.rule is Rule.DOT_PRODUCT:
        _check_dot_product(op, *operands)
    return result if isinstance(result, DType) else operands[result]


def _check_dot_product(op: Op, a: DType, b: DType, total: DType) -> None:
    are_narrow = a.bits == b.bits == 8 or a.element is b.element is INT16
    if not (are_narrow and total.element is INT32 and a.bytes == b.bytes == total.bytes):
        wanted = "two vectors of 8-bit integers or of int16, and int32 lanes of the same size in all"
        raise ScriptError(f"{title(op)} takes {wanted}, not {listed([str(a), str(b), str(total)])}")


def _remedy(op: Op, operand: DType) -> str | None:
    """What to write where Python would have taken the operand."""
    if operand.kind == "string" and op.symbol in ("+", "%"):
        return 'put numbers into text with an f-string, as in f"n = {n}"'
    if operand.is_number and op.symbol in ("and", "or", "not"):
        return "compare it, as in `x != 0`"
    if operand.kind == "float":
        return {"//": "write `T.floor(a / b)`", "%": "T.fmod(a, b) has the sign of `a`"}.get(op.symbol or "")
    return None


def mismatch(what: str, first: DType, second: DType) -> ScriptError:
    hint = f'convert one with T.Cast("{first}", ...)' if first.is_number and second.is_number else None
    return ScriptError(f"{what} needs operands of one type, not {first} and {second}", hint=hint)


def _choice_type(op: Op, condition: DType, first: DType, second: DType) -> DType:
    if condition.element is not BOOL or (condition.is_vector and not condition.same_lanes(first)):
        hint = "compare it, as in `x != 0`" if condition.kind != "bool" else None
        raise ScriptError(f"the condition of {title(op)} must be {BOOL.like(first)}, not {condition}", hint=hint)
    if first.kind == "void":
        raise ScriptError(f"{title(op)} needs values to choose between", hint="annotate the result of what it calls")
    if assignable(second, first):
        return first
    if assignable(first, second):
        return second
    raise mismatch(title(op), first, second)


def _check_conversion(op: Op, operands: Sequence[DType], result: DType) -> None:
    rule = op.signature.rule
    if rule is Rule.FREE:
        return
    source = operands[0]
    if rule is Rule.CAST:
        converts = result.is_number if source.is_number else assignable(source, result)
        fits = converts and source.same_lanes(result) and source.kind != "void" and result.kind != "void"
    elif rule is Rule.REINTERPRET:
        fits = source.bits * source.lanes == result.bits * result.lanes and not (source.is_tagged or result.is_tagged)
    else:
        fits = result.is_vector and all(operand is result.element for operand in operands)
        if rule is Rule.RAMP and source is not operands[1]:
            raise mismatch(title(op), source, operands[1])
    if not fits:
        raise ScriptError(f"{title(op)} cannot make {result} from {source}")
