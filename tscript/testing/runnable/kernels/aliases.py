"""Short kernels in which two accesses may or may not be one element. Free choice seldom lines up so many details."""

from __future__ import annotations

from tscript.testing.runnable.kernels.kernel import Extent, Kernel, plus

_TABLE = Extent("300")


def stages(kernel: Kernel) -> None:
    """Elementwise nests over arrays of one shape, which a caller may run in place. Their ranges and orders differ."""
    dice, text = kernel.dice, kernel.text
    kernel.note("elementwise stages")
    shape = tuple(map(Extent, kernel.bases[: dice.choice((1, 1, 2))]))
    source, *outputs = (kernel.parameter(kernel.dtype, shape) for _ in range(dice.randint(3, 4)))
    margins = [dice.choice((0, 1, 1, 2)) for _ in shape]
    for position, output in enumerate(outputs):
        names = [text.fresh("i") for _ in shape]
        heads = []
        for name, size, margin in zip(names, shape, margins, strict=True):
            low = dice.randint(0, margin)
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
