"""Everyday Python: views, whole arrays, loops over items, swaps and calls. Python runs the text on plain arrays.

Every number is an int64, so each program has one exact answer.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from tscript.testing.arguments import Arguments
from tscript.testing.runnable.samples import IMPORT, Dice, Sample, Text, buffer_parameter

_ARRAYS = {"x": 1, "A": 2, "B": 3}  # with their ranks
_HEAD = f"{IMPORT}import math\nimport numpy as np\n\nTABLE = np.array([[3, -1, 4], [1, 5, -9]])\n"
# `$` stands for the name of the sample, since many share a library.
_HELPERS = """
@T.prim_func(private=True)
def $_count(v: T.Buffer(("n",), np.int64), first: int, step: int = 3):
    for i in range(len(v)):
        v[i] += first + i * step

@T.prim_func(private=True)
def $_rows(M: T.Buffer(("m", "n"), "int64"), k: int):
    for i in range(M.shape[0]):
        row = M[i]
        $_count(row[1:], k + i)

@T.jit
def $_weigh(v, by: T.constexpr = 2):
    total = 0
    for i, item in enumerate(v.flat, 1):
        total += i * item * by
    return total, v.size

@T.jit
def $_shifted(v, k):
    new, old = v.copy(), v * 2
    for _ in range(k % 3):
        new += k
        new, old = old, new
    return new, v.sum()
"""


class _Writer:
    """`total` is the one number that statements update."""

    def __init__(self, dice: Dice, *, is_generic: bool) -> None:
        self.dice, self.text, self.is_generic = dice, Text(), is_generic
        self.arrays = dict(_ARRAYS)

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        outer = dict(self.arrays)
        with self.text.suite(head):
            yield
        self.arrays = outer

    def number(self) -> str:
        return self.dice.choice(("k", "j", "k - j", "j * 2 + 1", "total % 5", "-k"))

    def slice(self) -> str:
        dice = self.dice
        start, stop = (dice.choice(("", "", "0", "1", "2", "-1", "-3", "9", self.number())) for _ in range(2))
        step = dice.choice(("", "", "", ":2", ":-1", ":-2", ":3", ":k % 3 + 1"))
        return f"{start}:{stop}{step}"

    def view(self, rank: int) -> str:
        """The parameters are never empty along an axis that is indexed, and a name for a view is only sliced."""
        dice = self.dice
        fitting = [name for name, own in self.arrays.items() if own == rank or (own > rank and name in _ARRAYS)]
        name = dice.choice(fitting)
        fixed = dice.sample(range(self.arrays[name]), self.arrays[name] - rank)
        parts = [
            f"({self.number()}) % {name}.shape[{axis}]" if axis in fixed else dice.choice((":", self.slice()))
            for axis in range(self.arrays[name])
        ]
        while parts[1:] and parts[-1] == ":" and dice.one_in(2):
            parts.pop()
        self.text.features.add("rows and slices")
        turned = ".T" * (self.is_generic and rank > 1 and dice.one_in(4))
        return f"{name}[{', '.join(parts)}]{turned}"

    def named(self, rank: int = 0) -> str:
        rank, name = rank or self.dice.choice((1, 1, 2, 3)), self.text.fresh("v")
        self.text.line(f"{name} = {self.view(rank)}")
        self.arrays[name] = rank
        return name

    def add(self, value: str) -> None:
        self.text.line(f"total = total * 3 % 1009 + {value}")

    def statements(self, count: int) -> None:
        for _ in range(count):
            form = self.dice.choice(_GENERIC if self.is_generic else _TYPED)
            self.text.features.add(_feature(form))
            form(self)


def _calls_with_slices(w: _Writer) -> None:
    if w.dice.one_in(3):
        w.text.line(f"$_rows({w.view(2)}, k={w.number()})")
    else:
        w.text.line(f"$_count({w.view(1)}, {w.number()}{w.dice.choice(('', ', 7', ', step=j'))})")


def _returned_tuples(w: _Writer) -> None:
    weight, size = w.text.fresh("weight"), w.text.fresh("size")
    w.text.line(f"{weight}, {size} = $_weigh({w.view(w.dice.randint(1, 3))}{w.dice.choice(('', ', by=5'))})")
    w.add(f"{weight} + {size}")


def _filled_rows(w: _Writer) -> None:
    index = w.dice.choice(("{i}", "{i}, :", ":, {i}")).format(i="k % min(A.shape[0], A.shape[1])")
    w.text.line(f"A[{index}] = {w.number()}")


def _returned_arrays(w: _Writer) -> None:
    rank, name, whole = w.dice.randint(1, 2), w.text.fresh("v"), w.text.fresh("sum")
    w.text.line(f"{name}, {whole} = $_shifted({w.view(rank)}, {w.number()})")
    w.add(f"{whole} + $_weigh({name})[0]")


def _constant_tables(w: _Writer) -> None:
    w.add(w.dice.choice(("TABLE[k % 2, j % 3]", "[2, 7, 1, 8][k % 4]", "(k, j)[total % 2]")))


def _variables_from_both_arms(w: _Writer) -> None:
    name = w.text.fresh("joined")
    for head in (f"if {w.number()} > 0", "else"):
        with w.block(head):
            w.statements(w.text.depth < 3 and w.dice.one_in(2))
            w.text.line(f"{name} = {w.number()}")
    w.add(name)


def _raises(w: _Writer) -> None:
    with w.block(f"if total % 23 == {w.dice.randrange(23)}"):
        w.text.line('raise ValueError(f"the total is {total}")')


def _zeros_and_swaps(w: _Writer) -> None:
    u, v = w.text.fresh("u"), w.text.fresh("u")
    w.text.line(f"{u}, {v} = x.copy(), T.zeros(x.size, np.int64)")
    with w.block(f"for {w.text.fresh('turn')} in range(k % 4)"):
        w.text.line(f"$_count({v}, {u}.sum() % 7)")
        w.text.line(f"{u}, {v} = {v}, {u}")
    w.add(f"$_weigh({u})[0] - {v}.sum()")


def _loops_over_items(w: _Writer) -> None:
    i, item, v = w.text.fresh("i"), w.text.fresh("item"), w.view(1) if w.is_generic else "x"
    heads = (f"{item} in {v}", f"{i}, {item} in enumerate(reversed({v}))", f"{i}, {item} in zip(x, {v})")
    with w.block(f"for {w.dice.choice(heads)}"):
        w.add(item)
        w.statements(w.text.depth < 3 and w.dice.one_in(3))


def _printed_arrays(w: _Writer) -> None:
    w.text.line(f"print({w.dice.choice(('x', 'A[0]'))}, total)")


def _math_of_python(w: _Writer) -> None:
    forms = ("math.floor(math.sqrt(np.float64(k * k + 1)) * np.pi)", "math.gcd(k, j)", "math.ceil(np.sqrt(j * j))")
    w.add(w.dice.choice(forms + ("j ** (k % 4)", "(k and j or 3)", "int(k * 2.5 % 4 // 1)") * w.is_generic))


def _stores_of_arrays(w: _Writer) -> None:
    v = w.named()
    forms = ("{v}[:] = {n}", "{v}[::-1] = {v} - {n}", "{v} += {v}[::-1]", "{v}[1:] = {v}[:-1]", "{v}[{v} > {n}] = 2")
    w.text.line(w.dice.choice(forms).format(v=v, n=f"({w.number()})"))


def _reductions(w: _Writer) -> None:
    v = w.named()
    forms = ("{v}.sum()", "np.count_nonzero({v} % 2)", "{v}.any()", "np.sum(({v} * {v}).sum(axis=-1))", "len({v})")
    if w.dice.one_in(2):
        w.add(w.dice.choice(forms).format(v=v))
        return
    with w.block(f"if {v}.size > 0"):
        w.add(w.dice.choice(("{v}.max()", "np.argmin({v})", "np.sum({v}.argmax(axis=0))")).format(v=v))


def _computed_arrays(w: _Writer) -> None:
    v, M = w.named(1), w.named(2)
    forms = (
        *("{M} @ {M}.T", "np.dot({v}, np.outer({v}, x))", "{v}[:, None] - x", "{M}.ravel()", "A.reshape(-1, 1)"),
        *("{v}[{v} > k]", "x[{v} % len(x)]", "np.where({M} > j, {M}, k)", "np.nonzero({M})[1]", "np.sort({v})"),
        *("np.cumsum({M})", "np.diff({v})", "np.arange(k, j, -2)", "np.bincount({v} % 7, minlength=k % 9)"),
        *("np.roll({M}, k)", "np.unique({M} % 5)", "np.cumprod({v} % 2 * 2 - 1)", "np.concatenate((x, {v}, {v} * k))"),
        *("np.cross(TABLE[0] * k, TABLE[:, ::-1] + j)", "x + np.trace({M})"),
    )
    w.add(f"$_weigh({w.dice.choice(forms).format(v=v, M=M)})[0]")


def _arrays_bound_again(w: _Writer) -> None:
    u, turn = w.text.fresh("u"), w.text.fresh("turn")
    w.text.line(f"{u} = {w.view(w.dice.randint(1, 2))}.copy()")
    with w.block(f"for {turn} in range(k % 3 + 1)"):
        w.text.line(f"{u} = {u} * 2 - {u}[::-1]")
    w.add(f"{turn} + $_weigh({u})[0]")


def _unpacked_arrays(w: _Writer) -> None:
    v, first, second = w.named(w.dice.randint(1, 2)), w.text.fresh("part"), w.text.fresh("part")
    with w.block(f"if len({v}) > 1"):
        w.text.line(f"{first}, {second} = {v}[:2]{w.dice.choice(('', ' * 2'))}")
        w.add(f"{first} - {second}" if w.arrays[v] == 1 else f"({first} - {second}).sum()")


def _comprehensions(w: _Writer) -> None:
    v = w.named(1)
    heads = (f"e in {v}", f"e in range({w.number()})", f"i in range(len({v})) for e in range(i, -1, -2)")
    clauses = f"for {w.dice.choice(heads)}{w.dice.choice(('', '', ' if e % 3', ' if e != k'))}"
    forms = ("sum(e * j {})", "any(e > j {})", "all(e - j {})", "(j in [e + 1 {}])", "len([e {}])")
    w.add(w.dice.choice((*forms, *["$_weigh(np.array([e * k {}]))[0]"] * 2)).format(clauses))


def _lists_that_grow(w: _Writer) -> None:
    v, stack, item = w.named(1), w.text.fresh("stack"), w.text.fresh("item")
    w.text.line(f"{stack} = [{w.dice.choice(('', 'k', '1, j'))}]")
    with w.block(f"for {item} in {w.dice.choice((v, 'range(k, j * 2)', 'range(j, -k, -3)'))}"):
        with w.block(f"{w.dice.choice(('if', 'while'))} {stack} and {stack}[len({stack}) - 1] > {item}"):
            w.add(f"{stack}.pop()")
        w.text.line(f"{stack}.append({item})")
        with w.block(f"if {item} % 3 == 0"):
            forms = ("{}.append(total % 7)", "{}[0] -= 1", "{}.clear()", "{}.sort()")
            w.text.line(w.dice.choice(forms).format(stack))
    w.add(f"$_weigh(np.array({stack}))[0]")


_TYPED: tuple[Callable[[_Writer], None], ...] = (
    *(_calls_with_slices,) * 4,
    *(_returned_tuples, _returned_tuples, _filled_rows, _returned_arrays, _constant_tables, _raises),
    *(_variables_from_both_arms, _zeros_and_swaps, _loops_over_items, _printed_arrays, _math_of_python),
)
_GENERIC = (
    *_TYPED,
    *(_stores_of_arrays, _computed_arrays) * 4,
    *(_reductions, _arrays_bound_again, _unpacked_arrays, _comprehensions, _lists_that_grow) * 2,
)


def _feature(form: Callable[[_Writer], None]) -> str:
    return form.__name__.strip("_").replace("_", " ")


FEATURES = frozenset(map(_feature, _GENERIC))


def everyday_sample(dice: Dice, name: str) -> Sample:
    """A typed function, or one that hands its arguments to a generic one."""
    writer, is_symbolic = _Writer(dice, is_generic=not dice.one_in(3)), not dice.one_in(3)
    writer.text.line("total = np.int64(0)")
    writer.statements(dice.randint(1, 4))
    writer.text.line(f"return {dice.choice(('total', 'total, k', 'total, A[0] * 2'))}")

    def shapes() -> dict[str, list[int]]:
        return {key: [dice.choice((1, 2, 3, 5, 9)[: 6 - rank]) for _ in range(rank)] for key, rank in _ARRAYS.items()}

    def arguments() -> Arguments:
        arrays = [
            dice.numbers.integers(-9, 10, shape, np.int64) for shape in (shapes() if is_symbolic else fixed).values()
        ]
        return [*arrays, dice.randint(-6, 6), dice.randint(-6, 6)]

    fixed = shapes()
    symbols = {key: [f"{key}{axis}" for axis in range(rank)] for key, rank in _ARRAYS.items()}
    params = [buffer_parameter(key, (symbols if is_symbolic else fixed)[key], "int64") for key in _ARRAYS]
    params += ["k: int", "j: int"]
    functions, body = [_HEAD, _HELPERS], writer.text
    if writer.is_generic:
        functions.append("\n".join(["@T.jit", "def $_body(x, A, B, k, j):", *body.lines, ""]))
        (body := Text()).line("return $_body(x, A, B, k, j)")
    text = "\n".join([*functions, body.function("$", params)]).replace("$", name)
    features = frozenset({*writer.text.features, *["generic functions"] * writer.is_generic})
    more = [arguments() for _ in range(3)]
    return Sample(text, name, arguments(), dice.options(dice.one_in(2)), features, more_args=more, is_plain_python=True)
