"""Kernels as people write them, in a part of the language that Python can run too, with NumPy's arrays."""

from __future__ import annotations

from tscript.testing.runnable.kernels.inputs import arguments, is_small
from tscript.testing.runnable.kernels.kernel import Kernel, Scope
from tscript.testing.runnable.kernels.patterns import PATTERNS
from tscript.testing.runnable.kernels.statements import Statements
from tscript.testing.runnable.samples import IMPORT, Dice, Sample

_INPUTS = 5


def kernel_sample(dice: Dice, name: str, work: int, is_pattern: bool = False) -> Sample:
    while True:
        kernel = Kernel.chosen(dice, name, work)
        if is_pattern:
            dice.choice(PATTERNS)(kernel)
        else:
            Statements(kernel).program(Scope())
        if is_small(kernel, work):
            break
    args, *more = (arguments(kernel, work, is_plain=number == 0) for number in range(_INPUTS))
    return Sample(
        IMPORT + kernel.source(),
        name,
        args,
        dice.options(kernel.exact),
        frozenset(kernel.text.features),
        more_args=more,
        is_python=True,
    )
