"""Small programs of several stages, with or without blocks, for trying schedules on. Some are traps for a step."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from textwrap import indent

Shape = tuple[int | str, ...]
Loops = list[tuple[str, str, str]]  # a counter, its kind of axis, and the arguments of its range


@dataclass
class Staged:
    """`sizes` gives the value of each symbolic size, and `shapes` has the parameters in their order."""

    text: str
    dtype: str
    shapes: list[Shape]
    sizes: dict[str, int]


@dataclass
class _Writer:
    random: Random
    has_blocks: bool
    dtype: str
    rows: int | str
    columns: int
    lines: list[str] = field(default_factory=list)
    matrices: list[str] = field(default_factory=lambda: ["A", "B"])
    vectors: list[str] = field(default_factory=lambda: ["V"])

    def element(self, row: str = "i", column: str = "j") -> str:
        """The latest buffers are the likeliest, so that stages form chains."""
        last = self.columns - 1
        name = self.matrices[-1] if self.random.random() < 0.7 else self.random.choice(self.matrices)
        others = [
            f"{name}[{row}, {last} - {column}]",
            f"{name}[{row}, T.min({column} + 1, {last})]",
            f"{name}[{row}, {column} // 2]",
            f"{name}[T.max({row} - 1, 0), {column}]",
            f"T.if_then_else({column} > 0, {name}[{row}, {column} - 1], T.{self.dtype}(0))",
            f"{self.vectors[-1]}[{row}]",
        ]
        return f"{name}[{row}, {column}]" if self.random.random() < 0.6 else self.random.choice(others)

    def value(self, row: str = "i", column: str = "j") -> str:
        a, b = self.element(row, column), self.element(row, column)
        return self.random.choice([a, f"{a} * 3 + 1", f"{a} * 2 - {b}", f"T.max({a}, {b})"])

    def nest(self, name: str, loops: Loops, body: str, init: str = "", where: str = "") -> None:
        heads = [f"for {counter} in range({bounds}):" for counter, _, bounds in loops]
        if self.has_blocks:
            axes = [
                f"{counter} = T.axis.{kind}({_domain(bounds, self)}, {counter}0)" for counter, kind, bounds in loops
            ]
            heads = [f"for {counter}0 in range({_renamed(bounds)}):" for counter, _, bounds in loops]
            parts = [
                *axes,
                *[f"T.where({_renamed(where)})"] * bool(where),
                *[f"with T.init(): {init}"] * bool(init),
                body,
            ]
            heads.append(f'with T.block("{name}"):')
            body = "\n".join(parts)
        else:
            body = f"if {where}:\n{indent(body, '    ')}" if where else body
            if init and (first := next(n for n, each in enumerate(loops) if each[1] == "reduce")) == len(loops) - 1:
                heads[first] = f"{init}\n{heads[first]}"
            elif init:
                starts = " and ".join(f"{counter} == 0" for counter, kind, _ in loops if kind == "reduce")
                body = f"if {starts}: {init}\n{body}"
        self.lines += [indent(text, "    " * depth) for depth, text in enumerate((*heads, body))]

    def grid(self) -> Loops:
        return [("i", "spatial", str(self.rows)), ("j", "spatial", str(self.columns))]

    def elementwise(self, name: str) -> None:
        self.nest(name, self.grid()[:: self.random.choice([1, 1, -1])], f"{name}[i, j] = {self.value()}")

    def padded(self, name: str) -> None:
        inside = f"1 <= j and j < {self.columns - 1}"
        self.nest(name, self.grid(), f"{name}[i, j] = T.if_then_else({inside}, {self.element()}, T.{self.dtype}(2))")

    def product(self, name: str) -> None:
        term = f"{self.element('i', 'k')} * W[k, j]"
        loops = [*self.grid(), ("k", "reduce", str(self.columns))]
        self.nest(name, loops, self._update(f"{name}[i, j]", term), f"{name}[i, j] = {self.random.choice('001')}")

    def row_sums(self, name: str) -> None:
        loops = [
            self.grid()[0],
            ("j", "reduce", str(self.columns)),
            *[("k", "reduce", "2")] * self.random.randint(0, 1),
        ]
        self.nest(name, loops, self._update(f"{name}[i]", self.value()), f"{name}[i] = {self.random.choice('001')}")

    def _update(self, total: str, term: str) -> str:
        forms = [f"{total} + {term}"] * 3 + [f"T.max({total}, {term})", f"{total} * 2 + {term}"]
        return f"{total} = {self.random.choice(forms)}"

    def sweep(self, name: str) -> None:
        """In place, from a neighbour that may or may not have changed yet."""
        row, column = self.random.choice(["i", "i - 1"]), self.random.choice(["j - 1", "j", "j + 1"])
        loops = [("i", "spatial", f"1, {self.rows}"), ("j", "spatial", f"1, {self.columns - 1}")]
        self.nest(name, loops, f"{name}[i, j] = {name}[{row}, {column}] * 2 + {self.element()}")

    def triangle(self, name: str) -> None:
        bounds = self.random.choice([f"T.min(i + 1, {self.columns})", f"i, {self.columns}"])
        self.nest(name, [self.grid()[0], ("j", "spatial", bounds)], f"{name}[i, j] = {name}[i, j] + {self.element()}")

    def masked(self, name: str) -> None:
        self.nest(name, self.grid(), f"{name}[i, j] = {self.value()}", where=self.random.choice(["j < i", "j != 1"]))

    def with_variables(self, name: str) -> None:
        search = f"if {(offer := self.element())} {self.random.choice(['>', '>=', '<'])} total: total = {offer}; at = j"
        step = self.random.choice([f"total = total + {self.value()}", f"total = total * 2 + {self.value()}", search])
        column = f"{name}[i, j] = total + at" if self.random.random() < 0.5 else f"{name}[i, j] = total * V[i]"
        self.lines.append(
            f"for i in range({self.rows}):\n    total = V[i]\n    at = 0\n    for j in range({self.columns}):\n"
            f"        {step}\n    for j in range({self.columns}):\n        {column}"
        )

    def counts(self, name: str) -> None:
        place = f'T.Cast("int32", {self.element()}) % {self.columns}'
        self.nest(name, self.grid(), f"{name}[0, {place}] = {name}[0, {place}] + 1")

    def switched(self, name: str) -> None:
        loops = f"for i in range({self.rows}):\n    for j in range({self.columns}):\n"
        test = self.random.choice(["i > 1", "V[i] > 0", "j == 0", f"{name}[i, 0] > 0"])
        self.lines.append(f"{loops}        if {test}: {name}[i, j] = V[i]\n        {name}[i, j] += {self.value()}")


def _renamed(text: str) -> str:
    """In terms of the loops' counters, as the axes have taken their names."""
    return re.sub(r"\b([ij])\b", r"\g<1>0", text)


def _domain(bounds: str, writer: _Writer) -> str:
    return str(writer.columns) if "i" in bounds else f"({bounds})" if "," in bounds else bounds


def staged(seed: int) -> Staged:
    random = Random(seed)
    rows: int | str = "n" if random.random() < 0.25 else random.randint(2, 5)
    writer = _Writer(
        random, random.random() < 0.5, random.choice(["int32", "int32", "float32"]), rows, random.randint(3, 6)
    )
    shape, dtype = (rows, writer.columns), writer.dtype
    whole: list[Callable[[str], None]] = [*[writer.elementwise] * 4, writer.padded, writer.product, writer.product]
    partial = [writer.sweep, writer.sweep, writer.triangle, writer.masked, writer.counts]
    if not writer.has_blocks:
        whole += [writer.with_variables] * 3
        partial.append(writer.switched)
    allocations = []
    for name in ("P", "Q")[: random.choice([0, 1, 1, 1, 2])]:
        is_vector = random.random() < 0.25
        (writer.row_sums if is_vector else random.choice(whole))(name)
        (writer.vectors if is_vector else writer.matrices).append(name)
        allocations.append(f'{name} = T.alloc_buffer(({rows}, {"" if is_vector else writer.columns}), "{dtype}")')
        if random.random() < 0.15:
            random.choice(partial)(random.choice(["A", writer.matrices[-1]]))
    random.choice(whole if random.random() < 0.7 else partial)("C")
    body = "\n".join(writer.lines)
    if random.random() < 0.1:
        body = "for t in range(2):\n" + indent(body, "    ")
    shapes: dict[str, Shape] = {"A": shape, "B": shape, "V": (rows,), "W": (writer.columns,) * 2, "C": shape}
    params = ", ".join(f'{name}: T.Buffer({each!r}, "{dtype}")' for name, each in shapes.items())
    text = indent("\n".join(["n = A.shape[0]"] * (rows == "n") + [*allocations, body]), "    ")
    return Staged(
        f"@T.prim_func\ndef main({params}):\n{text}\n", dtype, list(shapes.values()), {"n": random.choice([0, 1, 3, 5])}
    )
