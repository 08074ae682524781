"""Finds the steps that depend only on weights, which then run once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tscript.graph.nests import Nests
from tscript.graph.sizes import element_count
from tscript.graph.steps import Launch, NestLaunch, Role, Step, Tensor, Uses, is_static
from tscript.nodes import IntImm
from tscript.transforms.substitute import free_variables

_MOST_GROWTH = 2  # of a result's bytes over those of its operands
_SMALL_BYTES = 1 << 14


def split_off_constants(steps: Sequence[Step], nests: Nests) -> tuple[list[Step], list[Step]]:
    """The steps that run once, and the rest. What the rest read of their results gets the role DERIVED."""
    uses, once, rest = Uses(steps), list[Step](), list[Step]()
    known = {storage for storage in uses.users if storage.role is Role.WEIGHT}
    for position, step in enumerate(steps):
        is_sole_writer = all(
            uses.writers[each.storage] == [position] and each.storage.role is Role.TEMPORARY for each in step.outputs
        )
        is_known = is_sole_writer and all(each.storage in known for each in step.inputs) and _is_fixed(step, nests)
        if is_known and not _is_cheaper_in_its_reader(step, steps, uses):
            known.update(each.storage for each in step.outputs)
            once.append(replace(step, guard=None))
        else:
            rest.append(step)
    for storage in known:
        storage.guard = None
    for tensor in (tensor for step in rest for tensor in step.tensors):
        if tensor.storage in known and tensor.storage.role is Role.TEMPORARY:
            tensor.storage.role = Role.DERIVED
    return once, rest


def _is_fixed(step: Step, nests: Nests) -> bool:
    """Whether the step needs nothing from the call. In an arm of an `if`, it must also be safe to run always."""
    if not isinstance(step, Launch) or step.has_effects or not step.written or free_variables(step.kernel):
        return False
    if step.guard is not None and (not isinstance(step, NestLaunch) or nests[step.kernel].may_fail):
        return False
    return all(is_static(arg.shape) if isinstance(arg, Tensor) else isinstance(arg, IntImm) for arg in step.args)


def _is_cheaper_in_its_reader(step: Step, steps: Sequence[Step], uses: Uses) -> bool:
    """A kernel that widens its own quantised weights is meant to read the narrow ones."""
    if not isinstance(step, NestLaunch):
        return False
    read, written = (sum(element_count(t.shape) * t.dtype.bytes for t in side) for side in (step.inputs, step.outputs))
    readers = (steps[position] for output in step.outputs for position in uses.users[output.storage])
    is_internal = all(isinstance(each, NestLaunch) and each.origin is step.origin for each in readers)
    return is_internal and written > max(_MOST_GROWTH * read, _SMALL_BYTES)
