"""What the operator table says about one operator."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import Any

from tscript.core.dtypes import DType


class Precedence(IntEnum):
    """Python's, loosest first."""

    CONDITIONAL = auto()
    OR = auto()
    AND = auto()
    NOT = auto()
    COMPARE = auto()
    BIT_OR = auto()
    BIT_XOR = auto()
    BIT_AND = auto()
    SHIFT = auto()
    SUM = auto()
    PRODUCT = auto()
    UNARY = auto()
    POWER = auto()
    ATOM = auto()


class Effect(IntEnum):
    """What evaluating an operator may do, each allowing those before it."""

    PURE = auto()
    READS = auto()
    FAILS = auto()
    WRITES = auto()


class Rule(Enum):
    """How the types of an operator's operands and result relate."""

    UNIFORM = auto()  # operands of one type, from `kinds`
    CHOICE = auto()  # a condition and two values of one type
    CAST = auto()
    REINTERPRET = auto()
    RAMP = auto()
    BROADCAST = auto()
    DOT_PRODUCT = auto()
    FREE = auto()  # each operand stands alone


class Written(Enum):
    """Where a call spells out its result's type."""

    FIRST = auto()
    LAST = auto()
    KEYWORD = auto()


@dataclass(frozen=True)
class Signature:
    rule: Rule
    params: tuple[str, ...]
    kinds: tuple[frozenset[str], ...] = ()  # for each parameter, the kinds of dtype that it takes; empty for any
    result: DType | int | Written = 0  # a fixed type, the type of the operand at an index, or as written
    default: DType | None = None  # for a KEYWORD type that is left out
    variadic: bool = False
    literals_adopt: bool = False  # a bare number takes the other operand's type, not its default one


@dataclass(frozen=True)
class C:
    """An operator in C, over operands named a, b, c and so on.

    Templates are keyed by dtype, by kind, or by "" for the rest. `$T` is the operands' type, `$U` an unsigned
    type to compute in, `$bits` their width, `$f` libm's suffix, and `$select(mask, x, y)` picks lanes.
    A vector template that is just `$name(a, ...)` calls that function of the back end's vector headers.
    """

    scalar: Mapping[str, str]
    vector: Mapping[str, str] = field(default_factory=dict)  # where it has no template, lane by lane
    in_range: str | None = None  # for integers, where no result overflows and no division has a negative operand


@dataclass(frozen=True, eq=False, repr=False)
class Op:
    """An operator. `T.<name>(...)` coerces its operands and folds; `T.<constructor>(...)` does neither."""

    name: str
    doc: str
    signature: Signature
    constructor: str | None = None
    aliases: tuple[str, ...] = ()
    symbol: str | None = None
    evaluate: Callable[..., Any] | None = None  # (the first operand's element type, *values) to the exact result
    c: C | None = None
    effect: Effect = Effect.PURE
    folds: bool = False  # on constants, while reading, as TVM does
    divides: bool = False  # an integer second operand must not be zero
    lazy: bool = False  # the first operand decides which of the others are evaluated
    ulps: int = 0  # the error that vector math may have
    owns: bool = False  # a tagged result is a new reference

    def __post_init__(self) -> None:
        for spelling in (self.name, *self.aliases):
            assert spelling not in OPS, spelling
            OPS[spelling] = self

    @property
    def is_elementwise(self) -> bool:
        return self.signature.rule in (Rule.UNIFORM, Rule.CHOICE, Rule.CAST, Rule.REINTERPRET)

    def __repr__(self) -> str:
        return f"T.{self.name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return find, (self.name,)


OPS: dict[str, Op] = {}  # by name and by alias


def find(name: str) -> Op:
    return OPS[name]


BINARY_PRECEDENCE = {
    "or": Precedence.OR,
    "and": Precedence.AND,
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!=", "in", "not in", "is", "is not"), Precedence.COMPARE),
    "|": Precedence.BIT_OR,
    "^": Precedence.BIT_XOR,
    "&": Precedence.BIT_AND,
    **dict.fromkeys(("<<", ">>"), Precedence.SHIFT),
    **dict.fromkeys(("+", "-"), Precedence.SUM),
    **dict.fromkeys(("*", "/", "//", "%", "@"), Precedence.PRODUCT),
    "**": Precedence.POWER,
}
PREFIX_PRECEDENCE = {"not": Precedence.NOT, **dict.fromkeys("+-~", Precedence.UNARY)}
