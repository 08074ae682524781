"""Puts neighbouring nests in one kernel, where the loop optimiser can fuse them.

A nest joins the group that holds all readers of its results. A group is a contraction with what follows it element by
element, or else any number of maps and reductions. Nests of one call may always stay together.
"""

from __future__ import annotations

from collections.abc import Sequence

from tscript.graph.kernels import kernel_of
from tscript.graph.nests import Nests
from tscript.graph.steps import Launch, NestLaunch, Step, Tensor, Uses
from tscript.nodes import AllocBuffer, Buffer, PrimFunc, Stmt, build
from tscript.nodes.traversal import rewrite
from tscript.transforms.substitute import refresh

_MOST_NESTS = 24
_MOST_NAMES = 4


def fuse(steps: Sequence[Step], nests: Nests) -> list[Step]:
    uses, epilogues = Uses(steps), _epilogues(steps, nests)
    root_of: dict[int, int] = {}
    groups: dict[int, list[NestLaunch]] = {}  # by the position of the last nest, and from that one backwards
    for position, step in reversed(list(enumerate(steps))):
        if not isinstance(step, NestLaunch):
            continue
        roots = {
            root_of.get(user) for output in step.outputs for user in uses.users[output.storage] if user != position
        }
        root = roots.pop() if len(roots) == 1 else None
        is_movable = all(uses.is_plain(each.storage) for each in step.outputs) and not any(
            uses.is_written_after(each.storage, position) for each in step.inputs
        )
        if root is None or not is_movable or not _suits(step, groups[root], position in epilogues, nests):
            root = position
        root_of[position] = root
        groups.setdefault(root, []).append(step)
    kernels: dict[object, PrimFunc] = {}
    kept = ((position, step) for position, step in enumerate(steps) if root_of.get(position, position) == position)
    return [_merged(groups[position][::-1], kernels) if position in groups else step for position, step in kept]


def _epilogues(steps: Sequence[Step], nests: Nests) -> set[int]:
    """The positions of the contractions, and of the maps that follow one in its shape."""
    found: set[int] = set()
    results: set[Tensor] = set()
    uses = Uses(steps)
    for position, step in enumerate(steps):
        if not isinstance(step, NestLaunch):
            continue
        nest = nests[step.kernel]
        follows = nest.is_map and any(each in results and each.shape == step.outputs[0].shape for each in step.inputs)
        if nest.is_contraction or follows:
            found.add(position)
            readers = [steps[user] for each in step.outputs for user in uses.users[each.storage]]
            if all(isinstance(r, NestLaunch) and (r is step or nests[r.kernel].is_map) for r in readers):
                results.update(step.outputs)
    return found


def _suits(launch: NestLaunch, group: list[NestLaunch], is_epilogue: bool, nests: Nests) -> bool:
    members = [nests[each.kernel] for each in group]
    if launch.guard is not group[0].guard or len(group) >= _MOST_NESTS:
        return False
    if any(member.is_contraction for member in members):
        return any(each.origin is launch.origin and nests[each.kernel].is_contraction for each in group)
    if is_epilogue:
        shapes = {output.shape for each in group if set(launch.outputs) & set(each.inputs) for output in each.outputs}
        return all(member.is_map for member in members) and shapes | {group[0].outputs[0].shape} == {
            launch.outputs[0].shape
        }
    return True


def _merged(group: list[NestLaunch], kernels: dict[object, PrimFunc]) -> Launch:
    """One kernel for a group of nests. Only the results of the last nest leave it."""
    last = group[-1]
    if len(group) == 1:
        return last
    inner = dict.fromkeys(output for launch in group[:-1] for output in launch.outputs)
    inputs = dict.fromkeys(each for launch in group for each in launch.inputs if each not in inner)
    outer = [*inputs, *last.outputs]
    slots = {tensor: slot for slot, tensor in enumerate([*outer, *inner])}
    key = tuple((launch.kernel, tuple(slots[tensor] for tensor in launch.tensors)) for launch in group)
    if key not in kernels:
        buffers: dict[Tensor, Buffer] = {}
        body: list[Stmt] = []
        for launch in group:
            renamed = {}
            for param, tensor in zip(launch.kernel.params, launch.tensors, strict=True):
                renamed[param.buffer] = buffers.setdefault(
                    tensor, build.new_buffer(param.name, tensor.shape, tensor.dtype)
                )
            body += refresh(rewrite(launch.kernel.body, renamed.get, lambda node: not isinstance(node, Buffer)))
        allocations = [AllocBuffer(buffers[tensor]) for tensor in inner]
        kernel = kernel_of(_name(group), [buffers[tensor] for tensor in outer], (*allocations, *body))
        kernels[key] = kernel.replace(span=last.kernel.span)
    written = frozenset(range(len(inputs), len(outer)))
    return Launch(tuple(outer), kernels[key], written=written, guard=last.guard, span=last.span)


def _name(group: list[NestLaunch]) -> str:
    names = list(dict.fromkeys(launch.kernel.name for launch in group))
    return (
        "_".join(["fused", *(name.removeprefix("fused_") for name in names[:_MOST_NAMES])]) if names[1:] else names[0]
    )
