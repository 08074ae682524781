"""Values of a kernel's type. Every conversion is written out, so that NumPy's rules give the same types."""

from __future__ import annotations

from tscript.testing.runnable.kernels.accesses import Accesses, Element
from tscript.testing.runnable.kernels.kernel import Extent, Kernel, Scope, plus

_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_CLAMP = """\
@T.prim_func(private=True)
def {name}(x: T.{dtype}, top: T.{dtype}) -> T.{dtype}:
    if x > top:
        return top
    return x + x
"""


class Values:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.dice, self.note, self.accesses = kernel, kernel.dice, kernel.note, Accesses(kernel)

    def constant(self, least: int = 0) -> str:
        return f"T.{self.kernel.dtype}({max(self.dice.choice((0, 1, 2, 3)), least)})"

    def loaded(self, element: Element) -> str:
        dice, dtype, stored = self.dice, self.kernel.dtype, element.array.dtype
        if stored == dtype:
            return str(element)
        self.note(f"{stored} operands of wider arithmetic")
        if stored == "uint8" and dice.one_in(2):
            self.note("packed nibbles")
            nibble = dice.choice((f"T.int32({element} & 15)", f"T.int32({element} >> 4)"))
            return f"T.{dtype}({nibble} - 8)"
        return f"T.{dtype}({element})"

    def leaf(self, scope: Scope, target: Element | None = None) -> str:
        dice, roll = self.dice, self.dice.random()
        if target and roll < 0.25 and (near := self.accesses.neighbour(scope, target)):
            self.note("recurrences")
            return self.loaded(near)
        if scope.values and roll > 0.6:
            return dice.choice(scope.values[-2:])
        if scope.counters and roll > 0.96:
            return f"T.{self.kernel.dtype}({dice.choice(scope.counters).name} % 4)"
        element = self.accesses.operand(scope)
        return self.loaded(element) if element else self.constant()

    def product(self, scope: Scope, target: Element | None = None) -> str:
        return f"{self.leaf(scope, target)} * {self.leaf(scope)}"

    def value(self, scope: Scope, target: Element | None = None) -> str:
        """`target` is where it will be stored, whose neighbours it may read."""
        dice, roll = self.dice, self.dice.random()
        if roll < 0.15:
            return self.product(scope, target)
        if roll < 0.27 and (centre := self.accesses.operand(scope)):
            self.note("stencils")
            around = (self.accesses.neighbour(scope, centre) for _ in range(dice.randint(1, 3)))
            return " + ".join(self.loaded(each) for each in (centre, *around) if each)
        a = self.leaf(scope, target)
        if roll < 0.5:
            return a
        if roll < 0.62:
            return f"{a} * {self.constant(least=1)} + {self.constant()}"  # reading drops a load that is multiplied by 0
        b = self.leaf(scope, target)
        if roll < 0.82:
            return f"{a} {dice.choice('++-')} {b}"
        if roll < 0.9:
            return f"T.{dice.choice(('min', 'max'))}({a}, {b})"
        if roll < 0.96:
            return f"({a} if {self.condition(scope)} else {b})"
        self.note("calls")
        name = self.kernel.text.fresh(f"{self.kernel.name}_clamp")
        self.kernel.helpers.append(_CLAMP.format(name=name, dtype=self.kernel.dtype))
        return f"{name}({a}, {b})"

    def condition(self, scope: Scope) -> str:
        dice = self.dice
        if not scope.counters or dice.one_in(2):
            return f"{self.leaf(scope)} {dice.choice(_COMPARISONS)} {self.constant()}"
        a, b = dice.choice(scope.counters), dice.choice(scope.counters)
        bound = b.name if a is not b else dice.choice((str(dice.randint(0, 5)), plus(a.base, -2)))
        return dice.choice((f"{a.name} {dice.choice(_COMPARISONS)} {bound}", f"{a.name} % {dice.randint(2, 3)} == 0"))

    def trips(self, scope: Scope) -> str:
        """A count of up to 3, which is often 0 in some iterations of the loops around it and not in the first."""
        dice = self.dice
        if not scope.counters:
            return self.kernel.scalar(Extent("4"))
        if dice.one_in(3):
            return self.accesses.key(scope, Extent("4"))
        counter = dice.choice(scope.counters)
        turn = plus(counter.name, -counter.low)
        return dice.choice((f"({turn} + 1) % {dice.randint(2, 3)}", f"{dice.randint(1, 3)} - ({turn})"))
