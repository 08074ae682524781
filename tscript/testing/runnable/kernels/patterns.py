"""Short kernels that each test one assumption of an optimiser. Free choice seldom lines up so many details."""

from __future__ import annotations

from tscript.testing.runnable.kernels.kernel import Counter, Extent, Kernel, Scope, plus
from tscript.testing.runnable.kernels.statements import Statements

_TABLE = Extent("300")


def stages(kernel: Kernel) -> None:
    """Elementwise nests over arrays of one shape, which a caller may run in place. Their ranges and orders differ."""
    dice, text = kernel.dice, kernel.text
    kernel.note("elementwise stages")
    shape = tuple(map(Extent, kernel.bases[: dice.choice((1, 1, 2))]))
    source, *outputs = (kernel.parameter(kernel.dtype, shape) for _ in range(dice.choice((3, 3, 4))))
    margins = [dice.choice((0, 1, 1, 1, 2, 3)) for _ in shape]
    for position, output in enumerate(outputs):
        names = [text.fresh("i") for _ in shape]
        heads = []
        for name, size, margin in zip(names, shape, margins, strict=True):
            low = dice.choice((min(position, margin), dice.randint(0, margin)))
            heads.append(f"for {name} in range({low}, {size + (low - margin)})")
        indices = [f"{size + -1} - {name}" if dice.one_in(8) else name for name, size in zip(names, shape, strict=True)]
        at = ", ".join(indices)
        operand = dice.choice([source, source, *outputs[:position]])
        with text.suite(*heads[:: -1 if dice.one_in(6) else 1]):
            text.line(f"{output.name}[{at}] = {operand.name}[{at}] + T.{kernel.dtype}({position + 1})")
        kernel.written.append(output.memory)
        kernel.nests.append(tuple(size.base for size in shape))


def table_updates(kernel: Kernel) -> None:
    """A loop that updates a table from itself, at indices that are equal until one of them wraps."""
    dice, text = kernel.dice, kernel.text
    kernel.note("tables")
    table, start, name = kernel.parameter(kernel.dtype, (_TABLE,)), kernel.scalar(_TABLE), text.fresh("i")
    index = dice.choice((start, start, f"({start} + {name}) % 300", plus(f"{name} % 40", 250)))
    other = f"T.{dice.choice(('uint8', 'uint8', 'uint16'))}({index})"
    target, operand = (other, index) if dice.one_in(4) else (index, other)
    with text.suite(f"for {name} in range({kernel.bases[0]})"):
        text.line(f"{table.name}[{target}] {dice.choice('+-')}= {table.name}[{operand}]")
    kernel.written.append(table.memory)
    kernel.nests.append((kernel.bases[0],))


def interior(kernel: Kernel) -> None:
    """A nest that leaves out the ends of each axis, so that its counts are negative at the smallest sizes."""
    dice = kernel.dice
    kernel.note("loops that leave out the ends")
    kernel.bases = list("nmk"[: dice.choice((2, 2, 3))])
    counters = [Counter(kernel.text.fresh("i"), base, dice.randint(0, 2), dice.randint(1, 2)) for base in kernel.bases]
    _copy_or_add(kernel, counters, counters[:-1] if dice.one_in(4) else counters)


def strided_output(kernel: Kernel) -> None:
    """A nest whose output has the caller's strides, which may lay its elements over each other."""
    kernel.bases = (kernel.bases * 2)[:2]
    counters = [Counter(kernel.text.fresh("i"), base) for base in kernel.bases]
    _copy_or_add(kernel, counters, counters[:: kernel.dice.choice((1, -1))], is_strided=True)


def _copy_or_add(kernel: Kernel, counters: list[Counter], stored: list[Counter], is_strided: bool = False) -> None:
    """The input has the nest's axes in any order."""
    dice, text, loaded = kernel.dice, kernel.text, kernel.dice.sample(counters, len(counters))
    source = kernel.parameter(kernel.dtype, tuple(Extent(each.base) for each in loaded))
    output = kernel.parameter(kernel.dtype, tuple(Extent(each.base) for each in stored), is_strided=is_strided)
    load, store = (", ".join(each.name for each in axes) for axes in (loaded, stored))
    with text.suite(*(f"for {each.name} in range({each.low}, {plus(each.base, -each.high)})" for each in counters)):
        text.line(f"{output.name}[{store}] {dice.choice(('=', '=', '+='))} {source.name}[{load}]")
    kernel.written.append(output.memory)
    kernel.nests.append(tuple(each.base for each in counters))


def latest_value(kernel: Kernel) -> None:
    """A temporary that only some iterations fill, and that each of them reads."""
    text, size = kernel.text, Extent(kernel.bases[0])
    kernel.note("temporaries that may not be written")
    source, output = (kernel.parameter(kernel.dtype, (size,)) for _ in range(2))
    counter, temporary = Counter(text.fresh("i"), size.base), text.fresh("S")
    kernel.temporaries.append(f"{temporary} = T.alloc_buffer((1,), {kernel.dtype!r})")
    with text.suite(f"for {counter.name} in range({size})"):
        with Statements(kernel).perhaps(Scope((counter,))):
            text.line(f"{temporary}[0] = {source.name}[{counter.name}]")
        text.line(f"{output.name}[{counter.name}] = {temporary}[0]")
    kernel.written.append(output.memory)
    kernel.nests.append((size.base,))


def stepped_reads(kernel: Kernel) -> None:
    """A loop that goes through an array in steps of the caller's, whose last index may wrap back into range."""
    dice, text, size = kernel.dice, kernel.text, Extent(kernel.bases[0])
    kernel.note("an index that may be out of range")
    kernel.is_risky = True
    source, output = (kernel.parameter(kernel.dtype, (size,)) for _ in range(2))
    name, step = text.fresh("i"), kernel.scalar(Extent("2"))
    index = dice.choice((f"{name} * {step}", f"{size + -1} - {name} * {step}"))
    with text.suite(f"for {name} in range({size})"):
        text.line(f"{output.name}[{name}] {dice.choice(('=', '+='))} {source.name}[{index}]")
    kernel.written.append(output.memory)
    kernel.nests.append((size.base,))


PATTERNS = (stages, table_updates, interior, strided_output, latest_value, stepped_reads)
