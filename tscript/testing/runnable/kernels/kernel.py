"""A kernel under construction. Its parameters are made when a statement needs them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from tscript.testing.runnable.samples import Dice, Text

_STORED_AS = {  # for each type to compute in, the other types that its arrays may have
    "float32": ("float16", "float16", "uint8", "int8"),
    "int32": ("int8", "uint8", "uint8", "int16"),
    "float64": ("float32",),
    "int64": ("int32", "uint32"),
}
_COMPUTED_IN = ("float32",) * 5 + ("int32",) * 5 + ("float64", "int64", "float16", "uint8", "int16")


def plus(term: str, constant: int) -> str:
    return f"{term} {'-' if constant < 0 else '+'} {abs(constant)}" if constant else term


@dataclass(frozen=True)
class Extent:
    """`scale * base + extra`, where the base is a symbol or a number."""

    base: str
    scale: int = 1
    extra: int = 0

    def __add__(self, extra: int) -> Extent:
        return replace(self, extra=self.extra + extra)

    def __str__(self) -> str:
        if self.base.isdigit():
            return str(self.value({}))
        return plus(self.base if self.scale == 1 else f"{self.scale} * {self.base}", self.extra)

    def value(self, sizes: dict[str, int]) -> int:
        return self.scale * (int(self.base) if self.base.isdigit() else sizes[self.base]) + self.extra


@dataclass(frozen=True)
class Counter:
    """A loop's variable, with `low <= name < base - high`."""

    name: str
    base: str
    low: int = 0
    high: int = 0
    is_reduced: bool = False  # stores leave it out of their indices


@dataclass(frozen=True)
class Array:
    name: str
    dtype: str
    shape: tuple[Extent, ...]
    memory: str  # the parameter or the temporary that it is, or is a view of
    is_writable: bool = True
    is_contiguous: bool = True
    strides: tuple[int | str, ...] = ()  # those that a parameter declares
    limit: Extent | None = None  # it holds indices below this
    level: int = 0  # how many independent loops are around its declaration


@dataclass(frozen=True)
class Pin:
    """Each iteration of an independent loop has this index of this axis to itself."""

    array: Array
    axis: int
    index: str


@dataclass(frozen=True)
class Independent:
    """A loop whose iterations share no element that one writes. A memory that they only read has no pin."""

    counter: Counter
    pins: dict[str, Pin | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Scope:
    counters: tuple[Counter, ...] = ()
    independent: tuple[Independent, ...] = ()
    arrays: tuple[Array, ...] = ()  # views and temporaries
    values: tuple[str, ...] = ()  # variables of the kernel's type
    assignable: tuple[str, ...] = ()
    may_jump: bool = False


@dataclass
class Kernel:
    dice: Dice
    name: str
    dtype: str  # that of its arithmetic
    exact: bool
    bases: list[str]  # the sizes that its loops run over
    stored: list[str]  # the types of its arrays
    is_risky: bool = False  # an index or a view may be out of range
    is_helper: bool = False  # its caller has settled its parameters
    text: Text = field(default_factory=Text)
    arrays: list[Array] = field(default_factory=list)
    written: list[str] = field(default_factory=list)  # memories, the latest last
    scalars: dict[str, tuple[str, Extent]] = field(default_factory=dict)  # each with its type and its usual limit
    temporaries: list[str] = field(default_factory=list)  # the declarations that head the body
    helpers: list[str] = field(default_factory=list)
    nests: list[tuple[str, ...]] = field(default_factory=list)  # the bases of the loops around each store

    @classmethod
    def chosen(cls, dice: Dice, name: str, work: int) -> Kernel:
        dtype, is_symbolic = dice.choice(_COMPUTED_IN), not dice.one_in(3)
        symbols = "nmk"[: dice.choice((1, 2, 2, 3))]
        fixed = [str(dice.size(work // 6, least=1 if dice.one_in(8) else 5)) for _ in symbols]
        bases = [
            each if is_symbolic and not dice.one_in(5) else size for each, size in zip(symbols, fixed, strict=True)
        ]
        stored = [dtype, *_STORED_AS.get(dtype, ())] if dice.one_in(4) else [dtype]
        # Sums of float16 are seldom exact, and a default build may regroup them.
        return cls(dice, name, dtype, dtype == "float16" or dice.one_in(3), bases, stored, dice.one_in(4))

    @property
    def symbols(self) -> list[str]:
        return [base for base in self.bases if not base.isdigit()]

    def note(self, feature: str) -> None:
        self.text.features.add(feature)

    def parameter(
        self, dtype: str, shape: tuple[Extent, ...], limit: Extent | None = None, *, is_strided: bool = False
    ) -> Array:
        dice, name = self.dice, self.text.fresh("K" if limit else "A")
        strides: tuple[int | str, ...] = ()
        if is_strided or (shape and dice.one_in(10)):
            self.note("declared strides")
            strides = tuple(self.text.fresh("stride") for _ in shape)
            strides = (*strides[:-1], 1) if len(shape) > 1 and dice.one_in(2) else strides
        # NumPy leaves open what a float becomes in an integer that cannot hold it.
        is_writable = limit is None and ("float" in dtype) == ("float" in self.dtype)
        self.arrays.append(Array(name, dtype, shape, name, is_writable, not strides, strides, limit))
        return self.arrays[-1]

    def scalar(self, limit: Extent) -> str:
        """An integer parameter that is mostly below `limit`."""
        name = next((name for name, (_, known) in self.scalars.items() if known == limit), None)
        if name is None and self.is_helper:
            return "T.int32(0)"
        if name is None:
            self.scalars[name := self.text.fresh("s")] = self.dice.choice(("int32", "int64")), limit
        return name

    def size_source(self, symbol: str) -> str | None:
        """An axis whose size is the symbol. Without one, the symbol is a parameter."""
        axes = ((array, axis, size) for array in self.arrays for axis, size in enumerate(array.shape))
        return next((f"{array.name}.shape[{axis}]" for array, axis, size in axes if size == Extent(symbol)), None)

    def source(self, result: str = "") -> str:
        sources = {symbol: self.size_source(symbol) for symbol in self.symbols}
        params = [f"{symbol}: T.{self.dice.choice(('int32', 'int64'))}" for symbol in sources if not sources[symbol]]
        params += [
            *map(_declaration, self.arrays),
            *(f"{name}: T.{dtype}" for name, (dtype, _) in self.scalars.items()),
        ]
        head = [*(f"{symbol} = {source}" for symbol, source in sources.items() if source), *self.temporaries]
        self.text.lines[:0] = [f"    {line}" for line in head]
        return "\n".join([*self.helpers, self.text.function(self.name, params, result, is_private=self.is_helper)])


def _declaration(array: Array) -> str:
    shape = tuple(size.value({}) if size.base.isdigit() else str(size) for size in array.shape)
    strides = f", strides={array.strides!r}" if array.strides else ""
    return f"{array.name}: T.Buffer({shape!r}, {array.dtype!r}{strides})"


def tuple_text(shape: tuple[Extent, ...]) -> str:
    return f"({', '.join(map(str, shape))}{',' * (len(shape) == 1)})"
