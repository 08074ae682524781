"""Programs that run, with arguments for them. They are written as text, and one seed decides everything."""

from __future__ import annotations

from tscript.testing.runnable.mixed import mixed_sample
from tscript.testing.runnable.nests import nest_sample
from tscript.testing.runnable.samples import Dice, Sample

DEFAULT_WORK = 400


def sample(seed: int, work: int = DEFAULT_WORK) -> Sample:
    """`work` is about the most iterations that a nest may have."""
    dice = Dice(seed)
    return mixed_sample(dice, f"f{seed}") if seed % 2 else nest_sample(dice, f"f{seed}", work)
