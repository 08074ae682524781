"""Chains of loop nests, for the optimiser to work on."""

from __future__ import annotations

from collections.abc import Callable

from tscript.testing.runnable import filters, steps
from tscript.testing.runnable.chain import Chain, Tensor
from tscript.testing.runnable.samples import Dice, Sample

Step = Callable[[Chain, Tensor], Tensor]
_WEIGHTS: dict[Step, int] = {
    steps.elementwise: 6,
    steps.reduction: 6,
    steps.contraction: 5,
    steps.convolution: 3,
    steps.guarded_window: 5,
    filters.bordered: 6,
    steps.stencil: 2,
    steps.transpose: 2,
    steps.padding: 2,
    steps.concatenation: 1,
    steps.reshape: 3,
    steps.clip_in_place: 1,
    steps.pooling: 2,
    steps.resampling: 2,
    steps.running_sum: 2,
    steps.skewed: 2,
    steps.gather: 2,
    steps.layer_by_rows: 1,
    steps.rounds: 1,
}
_SCHEDULED = (steps.tiled_product, steps.tiled_product, steps.wide_vectors)


def nest_sample(dice: Dice, name: str, work: int) -> Sample:
    while True:
        chain = Chain(dice, work * (6 if dice.one_in(16) else 1))
        chosen = _write_nests(chain)
        if chain.is_usable:
            return chain.finish(name, in_place=chosen == [steps.elementwise])


def _write_nests(chain: Chain) -> list[Step]:
    dice = chain.dice
    if dice.one_in(16):
        scheduled = dice.choice(_SCHEDULED)
        chain.text.features.add(scheduled.__name__.replace("_", " "))
        scheduled(chain)
        return []
    rank = dice.choice((1, 2, 2, 2, 3))
    value = chain.input(*(chain.size(rank + 0.3) for _ in range(rank)))
    for step in (chosen := _chosen_steps(chain)):
        if value.shape:
            chain.text.features.add(step.__name__.replace("_", " "))
            value = step(chain, value)
    return chosen


def _chosen_steps(chain: Chain) -> list[Step]:
    """A step that rounds comes last, since sums of its results would not be exact."""
    dice = chain.dice
    chosen = dice.choices(list(_WEIGHTS), list(_WEIGHTS.values()), k=dice.choice((1, 1, 1, 2, 2, 3)))
    if "float" not in chain.dtype or not dice.one_in(4):
        return chosen
    if dice.one_in(5):
        return [steps.compensated_sum]
    return [*chosen[1:], dice.choice((steps.math_function, steps.softmax))]
