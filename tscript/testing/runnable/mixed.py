"""Programs with every kind of statement and type. They are built exactly, and must match bit for bit."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from tscript.testing.runnable.samples import IMPORT, Dice, Sample, Text, buffer_parameter, overlapped
from tscript.testing.runnable.terms import INTEGERS, STORED, Array, Names, Size, Terms

_SIZES = (1, 2, 3, 4, 4, 5, 7, 8, 8, 9, 11)
_HELPER = """\
@T.prim_func(private=True)
def {name}(a: T.int32, b: T.int32) -> T.int32:
    if a < b:
        return a * 3 - b
    c = a ^ b
    return c // 3 + c

"""
_READER = """\
@T.prim_func(private=True)
def {name}({buffer}, place: T.int64) -> T.{dtype}:
    return V[{indices}]

"""


def mixed_sample(dice: Dice, name: str) -> Sample:
    return _Program(dice, name).sample()


class _Program:
    def __init__(self, dice: Dice, name: str) -> None:
        self.dice, self.name, self.text = dice, name, Text()
        types = [dice.choice(STORED) for _ in range(dice.choice((1, 2, 2)))]
        self.terms = Terms(dice, self.text.features, types, is_risky=dice.one_in(4))
        self.extents: dict[Size, int] = {}
        for symbol in "mn":
            size = dice.choice(_SIZES)
            self.extents |= {symbol: 0 if dice.one_in(30) else size} if dice.one_in(3) else {size: size}
        self.sizes = list(self.extents)
        self.result = dice.choice((None, None, None, "string", dice.choice(types)))
        self.readers: list[str] = []  # functions that take one of its buffers
        self.left = dice.randint(1, 4)  # statements

    def note(self, feature: str) -> None:
        self.text.features.add(feature)

    def sample(self) -> Sample:
        dice, terms, text = self.dice, self.terms, self.text
        arrays = [Array("A", terms.types[0], tuple(self.sizes)), self.array("B"), self.array("C", is_written=True)]
        arrays += [self.array("D", is_written=True)] * dice.one_in(3)
        scalars = [("x", dice.choice(terms.types))] * dice.one_in(2)
        params = [buffer_parameter(each.name, each.shape, each.dtype) for each in arrays]
        params += [f"{name}: T.{dtype}" for name, dtype in scalars] + ["s: T.string"] * (self.result == "string")
        others = {size: dice.size(9) if isinstance(size, str) else size for size in self.extents}
        args, more = (self.arguments(arrays, scalars, extents) for extents in (self.extents, others))
        for axis, size in enumerate(self.sizes):
            if isinstance(size, str):
                self.note("symbolic sizes")
                text.line(f"{size} = T.Cast('int32', A.shape[{axis}])")
        names = Names(tuple(arrays), tuple(scalars), helper=f"{self.name}_helper" if dice.one_in(3) else None)
        if self.result == "string":
            self.note("strings")
            text.line("text: T.local[T.string] = s")
            names = replace(names, assignable=(("text", "string"),))
        while self.left > 0:
            names = self.statement(names)
        if self.result:
            self.leave(names)
        source = IMPORT + _HELPER.format(name=names.helper) * ("calls" in text.features)
        source += "".join(self.readers) + text.function(self.name, params, self.annotation())
        return Sample(source, self.name, args, dice.options(exact=True), frozenset(text.features), more_args=[more])

    def arguments(self, arrays: list[Array], scalars: list[tuple[str, str]], extents: dict[Size, int]) -> list[Any]:
        dice, terms = self.dice, self.terms
        args: list[Any] = [terms.data(each.dtype, tuple(extents[size] for size in each.shape)) for each in arrays]
        args += [terms.data(dtype, ()).item() for _, dtype in scalars]
        args += [dice.choice(("", "é", "rather long text"))] * (self.result == "string")
        if arrays[1].dtype == arrays[2].dtype and dice.one_in(6):
            args[1:3] = overlapped(args[1], args[2], dice.choice((0, 0, 1, -1, 2)))
        return args

    def annotation(self) -> str:
        if self.result == "string" and self.dice.one_in(3):
            return " -> T.handle"
        return f" -> T.{self.result}" if self.result and not self.dice.one_in(3) else ""

    def array(self, name: str, is_written: bool = False) -> Array:
        shape = tuple(self.dice.choice(self.sizes) for _ in range(self.dice.choice((1, 1, 2))))
        return Array(name, self.dice.choice(self.terms.types), shape, is_written)

    def body(self, names: Names) -> None:
        names = self.statement(names)
        while self.left > 0 and self.dice.one_in(2):
            names = self.statement(names)

    def statement(self, names: Names) -> Names:
        """Gives what is in scope after it."""
        dice, depth = self.dice, len(names.counters)
        if self.text.depth > 4 or dice.random() > (0.9, 0.6, 0.4, 0.2)[min(depth, 3)]:
            self.store(names)
            return names
        forms = [self.loop] * (9 if depth == 0 else 3) + [self.branch, self.branch, self.binding, self.local]
        forms += [self.temporary, self.exit, self.vectors, self.view, self.repeat, self.call]
        return dice.choice(forms)(names) or names

    def store(self, names: Names) -> None:
        dice, terms = self.dice, self.terms
        self.left -= 1
        if names.assignable and dice.one_in(2):
            target, dtype = dice.choice(names.assignable)
        elif written := [each for each in names.arrays if each.is_written]:
            array = dice.choice(written)
            target, dtype = terms.element(names, array, 1), array.dtype
        else:
            self.text.line("pass")
            return
        if dtype == "string":
            self.text.line(f"text = {self.string(names)}")
            return
        value = terms.value(names, dtype, dice.choice((1, 2, 2, 3)))
        if dtype != "bool" and dice.one_in(3):
            self.note("reductions")
            value = dice.choice((f"{target} + {value}", f"T.max({target}, {value})", f"{value} - {target}"))
        self.text.line(f"{target} = {value}")

    def string(self, names: Names) -> str:
        number = self.terms.leaf(names, self.dice.choice(self.terms.types), 0)
        return self.dice.choice(
            ('text + "-"', "s", f'text + f"{{{number}}}"', 'T.if_then_else(text == s, "same", text)')
        )

    def loop(self, names: Names) -> None:
        dice, var, size = self.dice, self.text.fresh("i"), self.dice.choice(self.sizes)
        kind = dice.choice(("range", "range", "range", "T.parallel", "T.vectorized", "T.vectorized", "T.unroll"))
        self.note(f"{kind} loops")
        bounds = str(size)
        if dice.one_in(4):
            outer = [f"T.min({name} + 1, {size})" for name, _ in names.counters]
            step = f"(1 + {self.terms.value(names, 'int32', 0)} % 3)"
            stepped = f"0, {size}, {step}", f"{size} - 1, -1, -{step}"
            bounds = dice.choice(
                (f"1, {size}", f"{size} - 1", f"0, {size}, 2", f"{size} - 1, -1, -1", *outer, *stepped)
            )
            kind = "range" if bounds in stepped or bounds.endswith((", 2", ", -1")) else kind
        inner = replace(names, counters=(*names.counters, (var, size)), may_jump=kind == "range")
        # A vectorized loop may break its promise, which must then be noticed.
        if kind == "T.parallel" or (kind == "T.vectorized" and not dice.one_in(4)):
            arrays = tuple(_pinned(array, var, size) for array in names.arrays)
            inner = replace(inner, arrays=arrays, assignable=(), may_return=False)
        if kind == "T.unroll" and dice.one_in(4):
            kind, bounds = "T.thread_binding", f"{bounds}, thread='blockIdx.x'"
        if bounds.isdigit() and int(bounds) < 128 and dice.one_in(4):
            self.note("counters of other types")
            counter, dtype = self.text.fresh("c"), dice.choice(INTEGERS)
            with self.text.suite(f"for {counter} in {kind}(T.{dtype}({bounds}))"):
                self.text.line(f"{var} = T.Cast('int32', {counter})")
                return self.body(inner.with_scalar(counter, dtype))
        with self.text.suite(f"for {var} in {kind}({bounds})"):
            return self.body(inner)

    def branch(self, names: Names) -> None:
        self.note("conditions")
        heads = ["if", *["elif"] * self.dice.one_in(5), *["else"] * self.dice.one_in(3)]
        for head in heads:
            with self.text.suite(head if head == "else" else f"{head} {self.terms.condition(names, 1)}"):
                self.body(names)

    def binding(self, names: Names) -> Names:
        name, dtype = self.text.fresh("v"), self.dice.choice((*self.terms.types, "int32"))
        self.text.line(f"{name}: T.{dtype} = {self.terms.value(names, dtype, 2)}")
        return self.statement(names.with_scalar(name, dtype))

    def call(self, names: Names) -> Names:
        """Passes a buffer to a function that declares fixed sizes, which symbolic ones must be checked against."""
        unwritten = [each for each in names.arrays if each.name in "AB"]
        if not unwritten:
            return self.statement(names)
        self.note("calls with buffers")
        array, value = self.dice.choice(unwritten), self.text.fresh("v")
        name = f"{self.name}_{value}"
        is_wrong = self.terms.is_risky and self.dice.one_in(3)
        shape = [size if isinstance(size, int) else max(self.extents[size] + is_wrong, 1) for size in array.shape]
        indices = ", ".join(f"place % {size}" for size in shape)
        buffer = buffer_parameter("V", shape, array.dtype)
        self.readers.append(_READER.format(name=name, buffer=buffer, dtype=array.dtype, indices=indices))
        self.text.line(f"{value}: T.{array.dtype} = {name}({array.name}, {self.terms.small(names)})")
        return self.statement(names.with_scalar(value, array.dtype))

    def local(self, names: Names) -> Names:
        self.note("mutable locals")
        name, dtype = self.text.fresh("total"), self.dice.choice(self.terms.types)
        self.text.line(f"{name}: T.local[T.{dtype}] = {self.terms.value(names, dtype, 1)}")
        names = replace(names.with_scalar(name, dtype), assignable=(*names.assignable, (name, dtype)))
        self.left += 1
        self.loop(names)
        return self.statement(names)

    def temporary(self, names: Names) -> Names:
        self.note("temporaries")
        text, array = self.text, self.array(self.text.fresh("S"), is_written=True)
        text.line(f"{array.name} = T.decl_buffer(({', '.join(map(str, array.shape))},), {array.dtype!r})")
        counters = tuple((text.fresh("i"), size) for size in array.shape)
        with text.suite(*(f"for {var} in range({size})" for var, size in counters)):
            value = self.terms.value(replace(names, counters=(*names.counters, *counters)), array.dtype, 1)
            text.line(f"{array.name}[{', '.join(var for var, _ in counters)}] = {value}")
        return self.statement(replace(names, arrays=(*names.arrays, array)))

    def exit(self, names: Names) -> Names:
        dice, condition = self.dice, self.terms.condition(names, 1)
        if names.may_jump and dice.one_in(2):
            self.note("break and continue")
            with self.text.suite(f"if {condition}"):
                self.text.line(dice.choice(("break", "continue")))
        elif names.may_return and not dice.one_in(4):
            self.note("early returns")
            with self.text.suite(f"if {condition}"):
                self.leave(names)
        else:
            self.note("asserts")
            self.text.line(f"assert {condition} or {self.terms.condition(names, 0)}, 'ValueError: refused'")
        return self.statement(names)

    def leave(self, names: Names) -> None:
        if self.result is None:
            self.text.line("return")
        else:
            is_text = self.result == "string"
            self.text.line(f"return {self.string(names) if is_text else self.terms.value(names, self.result, 1)}")

    def repeat(self, names: Names) -> None:
        self.note("while loops")
        left = self.text.fresh("left")
        self.text.line(f"{left}: T.local[T.int32] = {self.terms.small(names)} % 4")
        with self.text.suite(f"while {left} > 0"):
            self.text.line(f"{left} = {left} - 1")
            self.body(replace(names.with_scalar(left, "int32"), may_jump=True))

    def vectors(self, names: Names) -> None:
        dice = self.dice
        rows = [
            each for each in names.arrays if isinstance(each.shape[-1], int) and each.shape[-1] > 1 and not each.pins
        ]
        if not (written := [each for each in rows if each.is_written and each.dtype != "bool"]):
            return self.store(names)
        self.note("explicit vectors")
        self.left -= 1
        target, source = dice.choice(written), dice.choice(rows)
        lanes = dice.randint(2, min(int(target.shape[-1]), int(source.shape[-1])))

        def at(array: Array) -> str:
            size = int(array.shape[-1])
            start, stride = (
                (size - 1, -1) if dice.one_in(4) else (dice.randint(0, size - lanes + self.terms.is_risky), 1)
            )
            outer = [self.terms.index(names, each, 0) for each in array.shape[:-1]]
            return f"[{', '.join([*outer, f'T.Ramp({start}, {stride}, {lanes})'])}]"

        mask = f"T.Ramp(0, 1, {lanes}) < T.Broadcast({self.terms.small(names)}, {lanes})"
        loaded = f"{source.name}.vload({at(source)}, predicate={mask})" if dice.one_in(3) else source.name + at(source)
        spread = f"T.Broadcast({self.terms.leaf(names, target.dtype, 0)}, {lanes})"
        value = f"T.Cast('{target.dtype}x{lanes}', {loaded}) {dice.choice('+-*')} {spread}"
        masked = f"{target.name}.vstore({at(target)}, {value}, predicate={mask})"
        return self.text.line(masked if dice.one_in(3) else f"{target.name}{at(target)} = {value}")

    def view(self, names: Names) -> None:
        sources = [each for each in names.arrays if len(each.shape) == 2 and not each.pins]
        if not sources:
            return self.store(names)
        self.note("matched views")
        source, name = self.dice.choice(sources), self.text.fresh("V")
        rows, size = source.shape
        row = self.terms.index(replace(names, scalars=()), rows, 0)
        with self.text.suite(f"with T.block({name!r})"):
            region = f"{source.name}[{row}, 0:{size}]"
            self.text.line(f"{name} = T.match_buffer({region}, ({size},), {source.dtype!r}, offset_factor=1)")
            # Under two names, the memory would let the iterations of a parallel loop race.
            others = tuple(each for each in names.arrays if each is not source)
            return self.body(replace(names, arrays=(*others, replace(source, name=name, shape=(size,)))))


def _pinned(array: Array, var: str, size: Size) -> Array:
    """The array as a parallel loop may use it: each iteration has its own part, or else all only read."""
    free = [axis for axis, each in enumerate(array.shape) if each == size and axis not in dict(array.pins)]
    if array.is_written and free:
        return replace(array, pins=(*array.pins, (free[-1], var)))
    return replace(array, is_written=False)
