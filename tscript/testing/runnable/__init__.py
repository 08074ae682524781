"""Programs that run, with arguments for them. They are written as text, and one seed decides everything."""

from __future__ import annotations

from dataclasses import replace

from tscript.machine import MINIATURE
from tscript.testing.runnable.everyday import everyday_sample
from tscript.testing.runnable.kernels import kernel_sample
from tscript.testing.runnable.mixed import mixed_sample
from tscript.testing.runnable.nests import nest_sample
from tscript.testing.runnable.samples import Dice, Sample
from tscript.testing.runnable.textbook import textbook_sample

DEFAULT_WORK = 400


def sample(seed: int, work: int = DEFAULT_WORK) -> Sample:
    """A script, and several sets of arguments for it. `work` is about the most iterations that a nest may have."""
    dice, name = Dice(seed), f"f{seed}"
    if seed % 10 == 7:
        made = everyday_sample(dice, name)
    elif seed % 20 == 3:
        made = textbook_sample(dice, name, work)
    elif seed % 5 == 0:
        made = nest_sample(dice, name, work)
    elif seed % 5 == 1:
        made = mixed_sample(dice, name)
    else:
        made = kernel_sample(dice, name, work, is_pattern=seed % 5 == 4)
    return made if dice.one_in(3) else replace(made, cpu=MINIATURE)
