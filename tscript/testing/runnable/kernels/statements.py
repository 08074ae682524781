"""The loops and statements of a kernel. Any of them may stand in any other."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from tscript.testing.runnable.kernels.accesses import Element
from tscript.testing.runnable.kernels.kernel import Array, Counter, Extent, Independent, Kernel, Scope, tuple_text
from tscript.testing.runnable.kernels.values import Values

_MARGINS = ((1, 0), (0, 1), (1, 1), (1, 1), (1, 2), (2, 0), (2, 2), (0, 3))
_DEEPEST = 3


class Statements:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.dice, self.text, self.note = kernel, kernel.dice, kernel.text, kernel.note
        self.values = Values(kernel)
        self.accesses = self.values.accesses
        self.rank = self.dice.choice((1, 1, 2, 2, 2, 3))  # how deep its nests mostly are
        self.left = self.dice.choice((1, 1, 2, 2, 3))  # stores
        self.is_plain = self.dice.one_in(3)  # only loops and stores, on which the optimiser does most
        self.previous: dict[int, Counter] = {}  # the latest loop at each depth

    def program(self, scope: Scope) -> None:
        with ExitStack() as around:
            if self.dice.one_in(10):
                self.note("repeated sweeps")
                self.left = max(self.left, 2)
                count = self.dice.choice(("2", self.kernel.scalar(Extent("4"))))
                around.enter_context(self.text.suite(f"for sweep in range({count})"))
            while self.left > 0:
                self.statement(scope)

    def body(self, scope: Scope) -> None:
        self.statement(scope)
        while self.left > 0 and self.dice.one_in(3):
            self.statement(scope)

    def statement(self, scope: Scope) -> None:
        """Each form ends in at least one store."""
        depth = len(scope.counters)
        forms: dict[Callable[[Scope], None], float] = {self.store: 12 if depth >= self.rank else depth}
        if depth < _DEEPEST:
            forms[self.nest] = 20 if depth < self.rank else 0.5
        if depth <= _DEEPEST:
            forms[self.reduction] = 5 if depth else 1
        if not self.is_plain and self.text.depth < 6:
            forms |= {self.guarded: 2, self.temporary: 2.5, self.binding: 1, self.view: 2, self.exit: 1.5 * bool(depth)}
            if depth < _DEEPEST and not self.kernel.is_helper:
                forms |= {self.call: 2, self.extreme: 1}
        self.dice.choices(list(forms), list(forms.values()))[0](scope)

    @contextmanager
    def loop(self, scope: Scope, *, is_reduced: bool = False, base: str | None = None) -> Iterator[Scope]:
        dice, depth = self.dice, len(scope.counters)
        counter, bounds = self._bounds(scope, base or self._base(scope))
        counter, kind = replace(counter, is_reduced=is_reduced), "range"
        self.previous[depth] = counter
        inner = replace(scope, counters=(*scope.counters, counter), may_jump=True)
        if not (is_reduced or self.kernel.is_helper) and len(scope.independent) < _DEEPEST and dice.one_in(2):
            loops = (*scope.independent, Independent(counter))
            # An outer variable that the loop may not assign can still be read.
            inner = replace(inner, independent=loops, assignable=())
            if len(bounds) < 3 and dice.one_in(4 if depth == 0 else 12):
                kind = "T.parallel" if depth + 1 < self.rank or dice.one_in(2) else "T.vectorized"
                self.note(f"{kind} loops")
                inner = replace(inner, may_jump=False)
        with self.text.suite(f"for {counter.name} in {kind}({', '.join(bounds)})"):
            yield inner

    def _base(self, scope: Scope) -> str:
        """Mostly that of the nest before or of a view, so that their arrays fit."""
        dice, bases, depth = self.dice, self.kernel.bases, len(scope.counters)
        counted = [each.base for each in scope.counters]
        axes = [size.base for array in scope.arrays[-1:] for size in array.shape]
        open_axes = [base for base in axes if base not in (*counted, "1")]
        if open_axes and not dice.one_in(4):
            return open_axes[0]
        return dice.choice(bases) if dice.one_in(5) else bases[depth % len(bases)]

    def _bounds(self, scope: Scope, base: str) -> tuple[Counter, list[str]]:
        dice, name, size = self.dice, self.text.fresh("i"), Extent(base)
        before, roll = self.previous.get(len(scope.counters)), dice.random()
        alike = [each for each in scope.counters if each.base == base and each.high >= 0]
        viewed = [each for array in scope.arrays[-1:] for each in array.shape if each.base == base and each.scale == 1]
        low, high = 0, -viewed[0].extra if viewed else 0
        if alike and dice.one_in(2):
            self.note("triangular loops")
            outer = dice.choice(alike).name
            bounds = dice.choice(([outer], [f"{outer} + 1"], [outer, base], [f"{outer} + 1", base]))
            return Counter(name, base), bounds
        if before and before.base == base and before.high >= 0 and not viewed and not dice.one_in(4):
            low = dice.choice((before.low, dice.randint(0, before.low + before.high)))
            high = before.low + before.high - low  # the same count, so that the two may be fused
        elif roll < 0.35:
            low, more = dice.choice(_MARGINS)
            high += more
        elif roll < 0.43 and not self.kernel.is_helper:
            ends = [self.accesses.key(scope, size + 1) for _ in range(dice.randint(1, 2))]
            return Counter(name, base), ends
        if base.isdigit() and low + high >= int(base):
            low, high = 0, -viewed[0].extra if viewed else 0
        if low or high:
            self.note("loops that leave out the ends")
        counter, stop = Counter(name, base, low, high), str(size + -high)
        if dice.one_in(12):
            self.note("loops with steps")
            return counter, dice.choice(
                ([str(low), stop, str(dice.randint(2, 4))], [f"{stop} - 1", str(low - 1), "-1"])
            )
        return counter, [str(low), stop] if low else [stop]

    def nest(self, scope: Scope) -> None:
        with self.loop(scope) as inner:
            self.body(inner)

    def store(self, scope: Scope, value: str | None = None) -> None:
        dice = self.dice
        self.left -= 1
        self.kernel.nests.append(tuple(each.base for each in scope.counters))
        target = None if scope.assignable and not value and dice.one_in(3) else self.accesses.target(scope)
        if target is None:
            total = dice.choice(scope.assignable)
            return self.text.line(f"{total} = {total} + ({value or self.values.value(scope)})")
        value = value or self.values.value(scope, target)
        is_shared = not all(any(each.name in index.split() for index in target.indices) for each in scope.counters)
        if dice.random() < (0.8 if is_shared else 0.2):
            self.note("scatters and histograms" if "K" in "".join(target.indices) else "accumulation in an array")
            self._update(target, value)
        else:
            self.text.line(f"{target} = {self._stored(target, value)}")
        if dice.one_in(10) and (mirror := self.accesses.neighbour(scope, target, writes=True)):
            self.note("mirrored stores")
            self.text.line(f"{mirror} = {target}")
        return None

    def _stored(self, target: Element | str, value: str) -> str:
        dtype = self.kernel.dtype if isinstance(target, str) else target.array.dtype
        return value if dtype == self.kernel.dtype else f"T.{dtype}({value})"

    def _update(self, target: Element | str, value: str) -> None:
        forms = ("{0} += {1}",) * 5 + ("{0} -= {1}", "{0} = T.max({0}, {1})", "{0} = T.min({0}, {1})")
        self.text.line(self.dice.choice(forms).format(target, self._stored(target, value)))

    def reduction(self, scope: Scope) -> None:
        """Into a variable or straight into the output, over a whole axis or over the taps of a window."""
        dice, values, text = self.dice, self.values, self.text
        element = self.accesses.target(scope) if dice.one_in(2) else None
        total = element or text.fresh("total")
        self.note("reductions into the output" if element else "reductions into a local")
        if not (element and dice.one_in(3)):
            text.line(f"{total} = {self._stored(total, values.constant())}")
        with ExitStack() as loops:
            inner, is_window = scope, bool(scope.counters) and dice.one_in(4)
            for _ in range(1 + dice.one_in(2 if is_window else 8)):
                base = dice.choice("233") if is_window else None
                inner = loops.enter_context(self.loop(inner, is_reduced=True, base=base))
            if not self.is_plain and dice.one_in(6):
                inner = loops.enter_context(self.perhaps(inner))
            self.kernel.nests.append(tuple(each.base for each in inner.counters))
            self._update(total, values.product(inner, element) if dice.one_in(2) else values.value(inner, element))
        if isinstance(total, str):
            self.store(scope, dice.choice((total, total, f"T.max({total}, {values.constant()})")))
        else:
            self.left -= 1

    def extreme(self, scope: Scope) -> None:
        """Where the first or the last of the greatest values is."""
        self.note("argmax")
        text, best, place = self.text, self.text.fresh("best"), self.text.fresh("place")
        text.line(f"{best} = {self.values.constant()}")
        text.line(f"{place} = T.int32(0)")
        with self.loop(scope, is_reduced=True) as inner:
            self.kernel.nests.append(tuple(each.base for each in inner.counters))
            value = self.values.leaf(inner)
            with text.suite(f"if {value} {self.dice.choice(('>', '>=', '<'))} {best}"):
                text.line(f"{best} = {value}")
                text.line(f"{place} = T.int32({inner.counters[-1].name})")
        self.store(scope, f"T.{self.kernel.dtype}({place})" + f" + {best}" * self.dice.one_in(2))

    @contextmanager
    def perhaps(self, scope: Scope) -> Iterator[Scope]:
        """What is written inside may run once, several times or never."""
        dice, text, roll = self.dice, self.text, self.dice.random()
        if roll < 0.3:
            self.note("conditions")
            head, first = f"if {self.values.condition(scope)}", []
        elif roll < 0.7:
            self.note("while loops")
            left = text.fresh("left")
            text.line(f"{left} = T.int32({self.values.trips(scope)})")
            head, first = f"while {left} > 0", [f"{left} -= 1"]
        elif roll < 0.85:
            self.note("loops that may be empty")
            head, first = f"for {text.fresh('turn')} in range({self.values.trips(scope)})", []
        else:
            self.note("break and continue")
            turn, jump = text.fresh("turn"), dice.choice(("break", "continue"))
            head, first = f"for {turn} in range(2)", [f"if {turn} >= {self.values.trips(scope)}: {jump}"]
        with text.suite(head):
            for line in first:
                text.line(line)
            yield replace(scope, may_jump=scope.may_jump or roll >= 0.3)

    def guarded(self, scope: Scope) -> None:
        with self.perhaps(scope) as inner:
            self.body(inner)

    def exit(self, scope: Scope) -> None:
        dice, condition = self.dice, self.values.condition(scope)
        if scope.may_jump and not dice.one_in(3):
            self.note("break and continue")
            self.text.line(f"if {condition}: {dice.choice(('break', 'continue'))}")
        else:
            self.note("asserts")
            self.text.line(f"assert {condition} or {self.values.leaf(scope)} != T.{self.kernel.dtype}(3)")
        self.statement(scope)

    def binding(self, scope: Scope) -> None:
        """A variable, which later statements may read and assign."""
        name = self.text.fresh("v")
        self.text.line(f"{name} = {self.values.value(scope)}")
        scope = replace(scope, values=(*scope.values, name), assignable=(*scope.assignable, name))
        self.statement(scope)
        if self.dice.one_in(2):
            self.store(scope, name)

    def temporary(self, scope: Scope) -> None:
        """One that is declared before the loops, and not always filled, keeps what earlier iterations left in it."""
        dice, text, kernel = self.dice, self.text, self.kernel
        self.note("temporaries")
        rank = min(dice.choice((0, 1, 1, 2)), _DEEPEST - len(scope.counters))
        bases = [dice.choice((*kernel.bases, "1", "4")) for _ in range(rank)]
        name, shape = text.fresh("S"), tuple(map(Extent, bases or "1"))
        # A parallel loop is the only one whose iterations must not hand values on.
        is_outside = not dice.one_in(4) and not any("T.parallel" in line or "T.vec" in line for line in text.lines)
        declaration = f"{name} = T.alloc_buffer({tuple_text(shape)}, {kernel.dtype!r})"
        (kernel.temporaries.append if is_outside else text.line)(declaration)
        with ExitStack() as around:
            inner = scope
            if is_outside and scope.counters and not dice.one_in(3):
                self.note("temporaries that may not be written")
                inner = around.enter_context(self.perhaps(scope))
            own = [Counter(text.fresh("i"), base) for base in bases]
            around.enter_context(text.suite(*(f"for {each.name} in range({each.base})" for each in own)))
            inner = replace(inner, counters=(*inner.counters, *own))
            kernel.nests.append(tuple(each.base for each in inner.counters))
            text.line(f"{name}[{', '.join(each.name for each in own) or 0}] = {self.values.value(inner)}")
        array = Array(name, kernel.dtype, shape, name, level=len(scope.independent))
        self.statement(replace(scope, arrays=(*scope.arrays, array)))

    def view(self, scope: Scope) -> None:
        view = self.accesses.view(scope, writes=self.dice.one_in(2))
        self.statement(replace(scope, arrays=(*scope.arrays, view)) if view else scope)

    def call(self, scope: Scope) -> None:
        """Passes an array or a view to a function of its own, which is made as a kernel is."""
        dice, kernel, writes = self.dice, self.kernel, self.dice.one_in(2)
        array = (self.accesses.whole(scope, writes) if dice.one_in(3) else None) or self.accesses.view(scope, writes)
        assert array
        self.note("calls with views" if array.name != array.memory else "calls with buffers")
        bases = [
            str(size) if size.base.isdigit() and dice.one_in(2) else f"d{axis}" for axis, size in enumerate(array.shape)
        ]
        is_strided = not array.is_contiguous or dice.one_in(8)
        strides = tuple(f"stride{axis}" for axis in range(len(bases))) if is_strided else ()
        own = Array("X", array.dtype, tuple(map(Extent, bases)), "X", array.is_writable, not strides, strides)
        name = self.text.fresh(f"{kernel.name}_part")
        helper = Kernel(dice, name, kernel.dtype, kernel.exact, bases, [], is_helper=True, arrays=[own])
        statements = Statements(helper)
        statements.rank, statements.left, statements.is_plain = len(bases), 1, not dice.one_in(4)
        helper.text.line(f"total = {self.values.constant()}")
        statements.nest(Scope(assignable=("total",)))
        helper.text.line("return total")
        kernel.helpers.append(helper.source(f" -> T.{kernel.dtype}"))
        outer = {f"d{axis}": size.base for axis, size in enumerate(array.shape)}
        around = tuple(each.base for each in scope.counters)
        kernel.nests += [(*around, *(outer.get(base, base) for base in nest)) for nest in helper.nests]
        result = self.text.fresh("v")
        self.text.line(f"{result} = {name}({array.name})")
        if array.is_writable:
            kernel.written.append(array.memory)
        self.store(scope, result)
