"""Small programs of several stages, with or without blocks, for trying schedules on. Some are traps for a step."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from random import Random
from textwrap import indent

Shape = tuple[int | str, ...]
Loops = list[tuple[str, str, str]]  # a counter, its kind of axis, and the arguments of its range


@dataclass
class Staged:
    """`shapes` has the parameters in their order. A size may be the symbol "n"."""

    text: str
    dtype: str
    shapes: list[Shape]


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
        heads = [f"for {counter} in range({self._varied(bounds, kind)}):" for counter, kind, bounds in loops]
        if self.has_blocks:
            axes = [
                f"{counter} = T.axis.{kind}({_domain(bounds, self)}, {counter}0)" for counter, kind, bounds in loops
            ]
            heads = list(map(_renamed, heads))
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

    def _varied(self, bounds: str, kind: str) -> str:
        """Now and then, the same range backwards or in a narrow type."""
        others = [f"T.int8({bounds})"] * bounds.isdigit()
        others += [f"{bounds} - 1, -1, -1"] * 2 * (kind == "spatial" and (bounds.isdigit() or bounds == "n"))
        return self.random.choice(others) if others and self.random.random() < 0.12 else bounds

    def grid(self) -> Loops:
        return [("i", "spatial", str(self.rows)), ("j", "spatial", str(self.columns))]

    def elementwise(self, name: str) -> None:
        self.nest(name, self.grid()[:: self.random.choice([1, 1, -1])], f"{name}[i, j] = {self.value()}")

    def reshaped(self, name: str) -> None:
        """One loop over all of the elements."""
        row, column = f"i // {self.columns}", f"i % {self.columns}"
        loops = [("i", "spatial", f"{self.rows} * {self.columns}")]
        self.nest(name, loops, f"{name}[{row}, {column}] = {self.matrices[-1]}[{row}, {column}] * 2")

    def padded(self, name: str) -> None:
        inside = f"1 <= j and j < {self.columns - 1}"
        self.nest(name, self.grid(), f"{name}[i, j] = T.if_then_else({inside}, {self.element()}, T.{self.dtype}(2))")

    def product(self, name: str) -> None:
        term = f"{self.element('i', 'k')} * W[k, j]"
        loops = [*self.grid(), ("k", "reduce", str(self.columns))]
        self.nest(name, loops, self._update(f"{name}[i, j]", term), f"{name}[i, j] = {self.random.choice('001')}")

    def stepped(self, name: str) -> None:
        """With few rows its count is negative."""
        columns = self.random.choice([f"1, {self.columns}, 2", f"{self.columns - 1}, 0, -2", "2, 1"])
        self.plain([f"2, {self.rows}", columns], f"{name}[i, j] = {name}[i - 1, j - 1] + {self.element()}")

    def jumping(self, name: str) -> None:
        jump = self.random.choice(["break", "continue"])
        self.plain(self.whole(), f"if {self.element()} > 3: {jump}\n{name}[i, j] += {self.value()}")

    def viewed(self, name: str) -> None:
        """Through a flat view, and in place."""
        flat, place = f"flat{len(self.lines)}", f"i * {self.columns} + {self.random.choice(['j', 'j // 2'])}"
        self.lines.append(f'{flat} = T.decl_buffer(({self.rows} * {self.columns},), "{self.dtype}", data={name}.data)')
        self.plain(self.whole(), f"{flat}[{place}] = {name}[T.max(i - 1, 0), j] * 2 + {self.element()}")

    def paired(self, name: str) -> None:
        """Two stores in one body, of which each may feed the other."""
        first, second = (self.random.choice(["j", "j", "T.max(j - 1, 0)", "j // 2"]) for _ in range(2))
        body = f"value = {self.value()}\n{name}[i, j] = B[i, {first}] + value\nB[i, j] = {name}[i, {second}] - value"
        self.plain(self.whole(), body)

    def time_steps(self, name: str) -> None:
        """Sweeps that take turns, each from a row near its own."""
        sweeps = []
        for target, source in (name, "B"), ("B", name):
            near = self.random.choice(["i - 1", "i", "i + 1", "i + 1", "0"])
            store = f"{target}[i, j] = {source}[{near}, j] - {source}[i - 1, j] * 2 + step"
            sweeps.append(f"for i in range(1, {self.rows} - 1):\n    for j in range(2): {store}")
        self.lines.append(f"for step in range({self.random.randint(0, 5)}):\n" + indent("\n".join(sweeps), "    "))

    def with_scratch(self, name: str) -> None:
        """A row that every iteration of `i` fills, or else adds to."""
        row, old = f"row{len(self.lines)}", self.random.random() < 0.3
        columns = f"for j in range({self.columns}):"
        self.lines += [f'{row} = T.alloc_buffer(({self.columns},), "{self.dtype}")', *[f"{columns} {row}[j] = 0"] * old]
        fill, use = f"{row}[j] {'+=' if old else '='} {self.value()}", f"{name}[i, j] = {row}[j // 2] + V[i]"
        self.plain([str(self.rows)], f"{columns} {fill}\n{columns} {use}")

    def whole(self) -> list[str]:
        return [str(self.rows), str(self.columns)]

    def plain(self, ranges: list[str], body: str) -> None:
        """A nest over `i` and `j` that never has a block."""
        heads = [f"for {counter} in range({bounds}):" for counter, bounds in zip("ij", ranges, strict=False)]
        self.lines += [indent(text, "    " * depth) for depth, text in enumerate((*heads, body))]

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

    def recurrence(self, name: str) -> None:
        """Several stores in a turn, which may or may not be what the next turn loads."""

        def place() -> str:
            return f"{name}[{self.random.choice('iii0')}, {self.random.choice(['j - 1', 'j', 'j', 'j + 1'])}]"

        steps = [f"{name}[i, j] = {name}[i, j - 1] * 2 + {self.element()}"]
        for _ in range(self.random.randint(1, 2)):
            test = self.random.choice(["", "", "if V[i] > j: "])
            steps.insert(self.random.randint(0, len(steps)), f"{test}{place()} = {place()} - {place()}")
        self.plain([str(self.rows), f"1, {self.columns - 1}"], "\n".join(steps))

    def triangle(self, name: str) -> None:
        bounds = self.random.choice([f"T.min(i + 1, {self.columns})", f"i, {self.columns}"])
        self.nest(name, [self.grid()[0], ("j", "spatial", bounds)], f"{name}[i, j] = {name}[i, j] + {self.element()}")

    def masked(self, name: str) -> None:
        self.nest(name, self.grid(), f"{name}[i, j] = {self.value()}", where=self.random.choice(["j < i", "j != 1"]))

    def running_total(self, name: str) -> None:
        self._with_variables(name, self._update("total", self.value()))

    def search(self, name: str) -> None:
        offer, beats = self.element(), self.random.choice([">", ">=", "<"])
        self._with_variables(name, f"if {offer} {beats} total: total = {offer}; at = j")

    def _with_variables(self, name: str, step: str) -> None:
        columns, result = f"for j in range({self.columns}):", self.random.choice(["total + at", "total * V[i] - at"])
        self.plain([str(self.rows)], f"total = V[i]\nat = 0\n{columns}\n    {step}\n{columns} {name}[i, j] = {result}")

    def counts(self, name: str) -> None:
        place = f'T.Cast("int32", {self.element()}) % {self.columns}'
        self.nest(name, self.grid(), f"{name}[0, {place}] = {name}[0, {place}] + 1")

    def switched(self, name: str) -> None:
        test = self.random.choice(["i > 1", "V[i] > 0", "j == 0", f"{name}[i, 0] > 0"])
        self.plain(self.whole(), f"if {test}: {name}[i, j] = V[i]\n{name}[i, j] += {self.value()}")


def _renamed(text: str) -> str:
    """In terms of the loops' counters, as the axes have taken their names."""
    return re.sub(r"\b([ijk])\b", r"\g<1>0", text)


def _domain(bounds: str, writer: _Writer) -> str:
    return str(writer.columns) if "i" in bounds else f"({bounds})" if "," in bounds else bounds


# The stages that write all of their result, and those that write a part of it or work in place.
_WHOLE = (*["elementwise"] * 6, "reshaped", "padded", "product", "product", "running_total", "search", "with_scratch")
_PARTIAL = ("sweep", "sweep", "triangle", "masked", "counts", "switched", "stepped", "jumping", "viewed", "paired")
_REPEATED = 0.2  # the share of programs whose stages are all in one loop


def staged(seed: int, *, last: str | None = None, has_blocks: bool | None = None, temporaries: int = 0) -> Staged:
    """`last` names the kind of its last stage. It has at least so many `temporaries`."""
    random = Random(seed)
    rows: int | str = "n" if random.random() < 0.25 else random.randint(2, 4)
    rows = rows * 4 if last == "time_steps" and isinstance(rows, int) else rows  # enough for several tiles
    dtype = random.choice(["int32", "int32", "float32"])
    writer = _Writer(
        random, random.random() < 0.5 if has_blocks is None else has_blocks, dtype, rows, random.randint(3, 5)
    )
    shape, allocations = (rows, writer.columns), []
    for name in ("P", "Q")[: max(random.choice([0, 0, 1, 1, 2]), temporaries)]:
        is_vector = random.random() < 0.2
        getattr(writer, "row_sums" if is_vector else random.choice(_WHOLE))(name)
        (writer.vectors if is_vector else writer.matrices).append(name)
        allocations.append(f'{name} = T.alloc_buffer(({rows}, {"" if is_vector else writer.columns}), "{dtype}")')
        if random.random() < 0.15:
            getattr(writer, random.choice(_PARTIAL))(random.choice(["A", writer.matrices[-1]]))
    is_repeated = random.random() < _REPEATED
    if is_repeated and random.random() < 0.6:
        writer.lines.append(f"if W[t, 0] > 1: {random.choice(['break', 'continue'])}")
    getattr(writer, last or random.choice(_WHOLE if random.random() < 0.6 else _PARTIAL))("C")
    body = "\n".join(writer.lines)
    if is_repeated:
        body = random.choice(["for t in range(2):\n", "t = 0\nwhile t < 2:\n    t += 1\n"]) + indent(body, "    ")
    shapes: dict[str, Shape] = {"A": shape, "B": shape, "V": (rows,), "W": (writer.columns,) * 2, "C": shape}
    params = ", ".join(f'{name}: T.Buffer({each!r}, "{dtype}")' for name, each in shapes.items())
    text = indent("\n".join(["n = A.shape[0]"] * (rows == "n") + [*allocations, body]), "    ")
    return Staged(f"@T.prim_func\ndef main({params}):\n{text}\n", dtype, list(shapes.values()))
