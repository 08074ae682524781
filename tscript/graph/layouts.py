"""Chooses the order of the axes of each temporary, and rewrites the nests that use it.

Images keep their channels last from one convolution to the next, so that vectors run along them. The two sides of a
transpose get the same order in memory where the last axis stays last, which makes the transpose a view.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from tscript.analysis.nests import nested
from tscript.graph.kernels import kernel_of
from tscript.graph.nests import Nest, Nests
from tscript.graph.steps import NestLaunch, Step, Storage, Tensor, Uses
from tscript.nodes import Buffer, Expr, IntImm, Load, Node, PrimFunc, Store
from tscript.nodes.traversal import rewrite

Order = tuple[int, ...]  # the axes as they were written, from the outermost in memory to the innermost
_FEWEST_CHANNELS = 8


def choose_layouts(steps: Sequence[Step], nests: Nests) -> list[Step]:
    uses = Uses(steps)
    free = {
        storage
        for storage, users in uses.users.items()
        if uses.is_plain(storage) and all(isinstance(steps[position], NestLaunch) for position in users)
    }
    launches = {position: step for position, step in enumerate(steps) if isinstance(step, NestLaunch)}
    orders = _channels_last(launches, nests, uses, free)
    for launch in launches.values():
        _follow_transpose(launch, nests[launch.kernel], orders, free)
    permuted = cache(lambda kernel, orders: _permuted(nests[kernel], orders))

    def changed(launch: NestLaunch) -> Step:
        own = tuple(orders.get(tensor.storage) for tensor in launch.tensors)
        if all(order is None or list(order) == sorted(order) for order in own):
            return launch
        args = tuple(Tensor(t.storage, _in_order(t.shape, order)) for t, order in zip(launch.tensors, own, strict=True))
        return replace(launch, args=args, kernel=permuted(launch.kernel, own))

    return [changed(step) if isinstance(step, NestLaunch) else step for step in steps]


def _channels_last(
    launches: dict[int, NestLaunch], nests: Nests, uses: Uses, free: set[Storage]
) -> dict[Storage, Order]:
    """Put channels last: convolutions say which axes those are, and the nests around them pass that on."""
    orders: dict[Storage, Order] = {}
    pending = [
        (launch.tensors[position], axis)
        for launch in launches.values()
        for position, axis in _channels(nests[launch.kernel])
    ]
    for tensor, axis in pending:
        if tensor.storage in orders or tensor.storage not in free or len(tensor.shape) < 3:
            continue
        orders[tensor.storage] = (*(other for other in range(len(tensor.shape)) if other != axis), axis)
        for launch in (launches[position] for position in uses.users[tensor.storage]):
            alike = _alike(nests[launch.kernel], launch.tensors.index(tensor), axis)
            pending += [(launch.tensors[position], other) for position, other in alike]
    return orders


def _is_wide(size: Expr) -> bool:
    return isinstance(size, IntImm) and size.value >= _FEWEST_CHANNELS


def _channels(nest: Nest) -> Iterator[tuple[int, int]]:
    """For a convolution, the position and the channel axis of its output and of its image."""
    if nest.spatial is None or not nest.is_contraction or len(nest.loads) != 2:
        return
    output = nest.stores[0].buffer
    for kernel, image in (nest.loads, nest.loads[::-1]):
        own = nest.counters_in(*kernel.indices) - nest.reduced
        axes = [axis for axis, loop in enumerate(nest.spatial) if loop and loop.var in own]
        if len(axes) != 1 or not 0 < axes[0] < len(output.shape) - 1 or len(kernel.indices) < 3:
            continue
        if _is_wide(output.shape[axes[0]]):
            yield nest.position(output), axes[0]
        for axis, (index, size) in enumerate(zip(image.indices, image.buffer.shape, strict=True)):
            if _is_wide(size) and nest.counters_in(index) <= own | nest.reduced:
                yield nest.position(image.buffer), axis


def _alike(nest: Nest, position: int, axis: int) -> Iterator[tuple[int, int]]:
    """The axes of the nest's other buffers that one counter walks together with this one."""
    if nest.is_contraction:
        return
    walkers = {nest.counters_in(each.indices[axis]) for each in nest.accesses if each.buffer is nest.buffers[position]}
    for access in nest.accesses:
        axes = [
            other for other, index in enumerate(access.indices) if nest.counters_in(index) in walkers - {frozenset()}
        ]
        if len(axes) == 1:
            yield nest.position(access.buffer), axes[0]


def _follow_transpose(launch: NestLaunch, nest: Nest, orders: dict[Storage, Order], free: set[Storage]) -> None:
    if nest.moved is None or not nest.spatial:
        return
    keys = [nest.facts.form(index).key for index in nest.moved.indices]
    written = [nest.facts.form(index).key for index in nest.stores[0].indices]
    (source,), (target,) = launch.inputs, launch.outputs
    if len(set(keys)) != len(keys) or len(keys) != len(written) or set(keys) != set(written):
        return
    # The axis that one side has innermost must be so in the other, or its kernels would lose their contiguous rows.
    for fixed, moving, known, unknown in ((source, target, keys, written), (target, source, written, keys)):
        fixed_order = orders.get(fixed.storage, tuple(range(len(keys))))
        order = tuple(unknown.index(known[axis]) for axis in fixed_order)
        if moving.storage in free and moving.storage not in orders and order[-1] == len(order) - 1:
            orders[moving.storage], orders[fixed.storage] = order, fixed_order
            return


def _in_order(items: tuple[Expr, ...], order: Order | None) -> tuple[Expr, ...]:
    return items if order is None else tuple(items[axis] for axis in order)


def _permuted(nest: Nest, orders: tuple[Order | None, ...]) -> PrimFunc:
    """The loops follow the output's new order, and reductions keep theirs, so that every sum rounds as it did."""
    order_of = dict(zip(nest.buffers, orders, strict=True))
    buffers = {old: old.replace(shape=_in_order(old.shape, order)) for old, order in order_of.items()}
    body = nest.kernel.body
    if nest.spatial and (order := order_of[nest.stores[0].buffer]):
        outer = [loop for axis in order if (loop := nest.spatial[axis])]
        body = nested([*outer, *(loop for loop in nest.loops if loop not in outer)], nest.inner)

    def rule(node: Node) -> Node | None:
        if not isinstance(node, Load | Store):
            return None
        return node.replace(buffer=buffers[node.buffer], indices=_in_order(node.indices, order_of[node.buffer]))

    body = rewrite(body, rule, lambda node: not isinstance(node, Buffer))
    return kernel_of(nest.kernel.name, list(buffers.values()), body).replace(span=nest.kernel.span)
