"""Removes copies: a target becomes a view of its source, or the source is computed in the target's memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

from tscript.graph.nests import Nests
from tscript.graph.reshapes import copies_in_order
from tscript.graph.steps import Copy, NestLaunch, Role, Step, Storage, Tensor, Uses, with_tensors
from tscript.transforms.substitute import free_variables

# Chooses which of a copy's source and target is replaced by the other, if either can be.
Choice = Callable[[Storage, Storage, int, Uses], Storage | None]


def as_views(steps: Sequence[Step], nests: Nests) -> list[Step]:
    """A reshape becomes a view, unless one side is overwritten while the other may live."""
    is_copy = cache(lambda kernel: copies_in_order(nests[kernel]))
    steps = [
        Copy((*step.inputs, *step.outputs), guard=step.guard)
        if isinstance(step, NestLaunch) and is_copy(step.kernel)
        else step
        for step in steps
    ]

    def choice(source: Storage, target: Storage, position: int, uses: Uses) -> Storage | None:
        is_settled = uses.writers[target] == [position] and not uses.is_written_after(source, position)
        return target if is_settled and target.role is Role.TEMPORARY else None

    return _merged(steps, choice)


def in_place(steps: Sequence[Step]) -> list[Step]:
    """Kernels write straight into an output, or into the value of an `if`."""

    def choice(source: Storage, target: Storage, position: int, uses: Uses) -> Storage | None:
        is_own = source.role is Role.TEMPORARY and source.guard is steps[position].guard
        is_sized_in_time = set(free_variables(target.shape)) <= set(free_variables(source.shape))
        stay_equal = not uses.is_written_after(source, position) and not uses.is_written_after(target, position)
        return source if is_own and is_sized_in_time and (stay_equal or uses.users[source][-1] == position) else None

    return _merged(steps, choice)


def _merged(steps: Sequence[Step], choice: Choice) -> list[Step]:
    uses, kept = Uses(steps), []
    merged: dict[Storage, Storage] = {}

    def final(storage: Storage) -> Storage:
        while storage in merged:
            storage = merged[storage]
        return storage

    for position, step in enumerate(steps):
        if isinstance(step, Copy):
            source, target = (final(tensor.storage) for tensor in step.tensors)
            if gone := choice(source, target, position, uses):
                stays = merged[gone] = target if gone is source else source
                for positions in (uses.users, uses.writers):
                    positions[stays] = sorted({*positions[stays], *positions[gone]} - {position})
                continue
        kept.append(step)
    return with_tensors(kept, lambda tensor: Tensor(final(tensor.storage), tensor.shape))
