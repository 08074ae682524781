"""The nests that the planners are for, in the many ways that people write them: products, sweeps, tables and scatters.

Each is over the matrices `A`, `B` and `C` and the vectors `x` and `y`, whose sides are all `n`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tscript.testing.runnable.samples import IMPORT, Dice, Sample, Text, buffer_parameter

_RANKS = {"A": 2, "B": 2, "C": 2, "x": 1, "y": 1}


class _Kernel(Text):
    def __init__(self, dice: Dice) -> None:
        super().__init__()
        self.dice, self.dtype = dice, dice.choice(("int32", "int32", "int64", "float32", "float64", "int16"))
        self.inputs = self.dtype  # of `A` and `B`
        self.depth_of_work = 2  # how many loops of about `n` turns are nested
        self.grows = False  # its values outgrow those that a float holds exactly

    def outer(self, name: str, bounds: str = "n") -> str:
        """The head of an independent loop, which its author may have marked."""
        return f"for {name} in {'T.parallel' if self.dice.one_in(5) else 'range'}({bounds})"

    def element(self, array: str, *indices: str) -> str:
        """Of an input, which may be transposed."""
        text = f"{array}[{', '.join(indices[:: self.dice.choice((1, -1))])}]"
        return text if self.inputs == self.dtype else f"T.{self.dtype}({text})"

    def triangle(self, outer: str) -> str:
        return self.dice.choice(("n", "n", "n", outer, f"{outer} + 1", f"{outer}, n", f"{outer} + 1, n", "1, n - 1"))


def _product(k: _Kernel) -> None:
    dice, k.depth_of_work = k.dice, 3
    if k.dtype == "int32" and dice.one_in(2):
        k.inputs = dice.choice(("int8", "uint8", "int16"))
    columns, terms = k.triangle("i"), k.triangle(dice.choice("iij")) if dice.one_in(2) else "n"
    a, b = k.element("A", "i", "k"), k.element("B", "k", "j")
    term = dice.choice((f"{a} * {b}", f"{a} * {b}", f"({a} - x[i]) * ({b} - x[j])", f"T.max({a}, {b})"))
    with k.suite(k.outer("i")):
        if "j" not in terms and dice.one_in(3):
            if dice.one_in(2):
                k.line(f"for j in range({columns}): C[i, j] = 0")
            with k.suite(f"for k in range({terms})"):
                k.line(f"a = {a}")
                k.line(f"for j in range({columns}): C[i, j] += {term.replace(a, 'a')}")
        else:
            with k.suite(f"for j in range({columns})"):
                total = dice.choice(("total", "C[i, j]"))
                k.line(f"{total} = {dice.choice((f'T.{k.dtype}(0)', 'x[j]'))}")
                k.line(f"for k in range({terms}): {total} += {term}")
                k.line(f"C[i, j] = {dice.choice((total, f'T.max({total}, 0)', f'{total} - x[i]'))}")
        if dice.one_in(3):
            k.line("for j in range(n): y[i] += C[i, j]")


def _window(k: _Kernel) -> None:
    k.depth_of_work = 3
    with k.suite(k.outer("i", "n - 2"), "for j in range(n)"):
        k.line(f"C[i, j] = T.{k.dtype}(0)")
        loops = ["for c in range(n)", "for d in range(3)"][:: k.dice.choice((1, 1, -1))]
        with k.suite(*loops):
            k.line(f"C[i, j] += A[i + d, c] * {k.element('B', 'c', 'j')}")


def _sweeps(k: _Kernel) -> None:
    dice, k.grows = k.dice, True
    is_flat, reach = dice.one_in(2), dice.choice((1, 1, 2))
    k.depth_of_work = 1 if is_flat else 2
    arrays = ("x", "y") if is_flat else ("A", "B")
    with k.suite("for t in range(steps)"):
        for target, source in (arrays, arrays[::-1], arrays)[: dice.choice((1, 2, 2, 2, 3))]:
            heads = [k.outer("i", f"{reach}, n - {dice.choice((reach, 3))}"), *["for j in range(1, n)"] * (not is_flat)]
            rest = [""] if is_flat else [", j", ", j - 1"]
            reads = (f"{source}[i + {dice.randint(-reach, reach)}{dice.choice(rest)}]" for _ in range(2))
            with k.suite(*heads):
                k.line(f"{target}[i{rest[0]}] {dice.choice(('=', '+='))} {' - '.join(reads)} + T.{k.dtype}(t)")


def _table(k: _Kernel) -> None:
    k.grows = True
    near = ["C[i - 1, j]", "C[i, j - 1]", "C[i - 1, j - 1]", "C[i - 1, j + 1]", "C[i + 1, j]", "C[i, j + 1]"]
    first, second = k.dice.sample(near[: k.dice.choice((2, 3, 4, 6))], 2)
    with k.suite("for i in range(1, n - 1)", "for j in range(1, n - 1)"):
        k.line(f"C[i, j] = T.min({first}, {second} + x[j]) + A[i, j]")
        if k.dice.one_in(2):
            k.line(f"{k.dice.choice((*near, 'y[j]', 'y[j]'))} -= {k.dice.choice(near)}")


def _pivots(k: _Kernel) -> None:
    k.depth_of_work, k.grows = 3, True
    rest = k.dice.choice(("n", "n", "k + 1, n", "k, n"))
    with k.suite("for k in range(n)", f"for i in range({rest})", f"for j in range({rest})"):
        k.line("C[i, j] = T.min(C[i, j], C[i, k] + C[k, j])")


def _substitution(k: _Kernel) -> None:
    k.depth_of_work, k.grows = 3, True
    is_cholesky = k.dice.one_in(2)  # free choices would hardly ever make one
    with k.suite("for i in range(n)", f"for j in range({'i + 1' if is_cholesky else k.triangle('i')})"):
        k.line("total = A[i, j]")
        left, right, terms = k.dice.choice(("i, k", "i, k", "k, j")), k.dice.choice("BC"), k.dice.choice("ijj")
        if is_cholesky:
            left, right, terms = "i, k", "C", "j"
        k.line(f"for k in range({terms}): total -= C[{left}] * {right}[j, k]")
        k.line(f"C[i, j] = {k.dice.choice(('total', 'total if i == j else total - C[j, j]'))}")


def _scatter(k: _Kernel) -> None:
    place = k.dice.choice(("j", "T.int32(T.abs(A[i, j])) % n", "T.min(i, j)"))
    with k.suite("for i in range(n)"):
        k.line("weight = x[i]")
        with k.suite(f"for j in range({k.triangle('i')})", *["if B[i, j] > 0"] * k.dice.one_in(3)):
            k.line(f"y[{place}] += weight * {k.element('B', 'i', 'j')}")
            if k.dice.one_in(2):
                k.line(f"C[{k.dice.choice('0i')}, 0] += A[i, j]")


def _echo(k: _Kernel) -> None:
    k.grows = True
    lag = k.dice.choice(("4", "9", "16", "steps", "steps * 4", "(T.int32(T.abs(x[0])) * 7)"))
    near, far = k.dice.choice(((f"i + {lag}", "i"), ("i", f"i + {lag}"), ("n - 1 - i", f"n - 1 - i - {lag}")))
    with k.suite(f"for i in range(T.max(-{lag}, 0), n - T.max({lag}, 0))"):
        k.line(f"y[{near}] {k.dice.choice(('=', '-='))} y[{far}] + x[i]")


def _stages(k: _Kernel) -> None:
    pairs = "for group in range(n // 8 * (4 >> stage))", "for j in range(1 << stage)"
    with k.suite(k.outer("i"), "for stage in range(3)", *pairs):
        k.line("at = (group << (stage + 1)) + j")
        k.line("low = C[i, at]")
        k.line("C[i, at] = low + C[i, at + (1 << stage)]")
        k.line("C[i, at + (1 << stage)] = low - C[i, at + (1 << stage)]")


_FAMILIES: dict[str, Callable[[_Kernel], None]] = {
    "a product": _product,
    "a window over channels": _window,
    "sweeps in time": _sweeps,
    "a table of neighbours": _table,
    "pivots": _pivots,
    "a substitution": _substitution,
    "an echo": _echo,
    "scattered sums": _scatter,
    "the stages of a transform": _stages,
}


def textbook_sample(dice: Dice, name: str, work: int) -> Sample:
    kernel, family = _Kernel(dice), dice.choice([*_FAMILIES, "a product", "a product", "sweeps in time"])
    _FAMILIES[family](kernel)
    most = round((8 * work) ** (1 / kernel.depth_of_work) / (1 + (family == "sweeps in time")))
    sizes = [dice.randint(most // 2, most), dice.size(most)]
    is_symbolic = not dice.one_in(3)
    types = {array: kernel.inputs if array in "AB" else kernel.dtype for array in _RANKS}
    side = "n" if is_symbolic else sizes[0]
    params = [buffer_parameter(array, [side] * rank, types[array]) for array, rank in _RANKS.items()]
    kernel.lines.insert(0, f"    n = {'x.shape[0]' if is_symbolic else f'T.meta_var({side})'}")

    def arguments(n: int) -> list[Any]:
        arrays = [dice.numbers.integers(-3, 4, [n] * rank).astype(types[array]) for array, rank in _RANKS.items()]
        return [*arrays, dice.choice((-1, 1, 2, 5, 9))]

    options = dice.options(dice.one_in(4) or (kernel.grows and "float" in kernel.dtype)) | {"optimize": True}
    text = IMPORT + kernel.function(name, [*params, "steps: T.int32"])
    more = [arguments(sizes[1])] * is_symbolic
    return Sample(text, name, arguments(sizes[0]), options, frozenset([family]), more_args=more)
