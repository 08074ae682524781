"""What the threads of a kernel do together: barriers, warp shuffles, and reductions across threads."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from tscript import ops
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import DType
from tscript.core.trampoline import Task
from tscript.interpreter import lanes
from tscript.interpreter.accesses import add_store
from tscript.interpreter.code import ALWAYS, Block, Code, Launch
from tscript.interpreter.expressions import access, converted, expression, operands
from tscript.interpreter.faults import CannotInterpret, UndefinedBehaviour
from tscript.interpreter.memory import garbage
from tscript.interpreter.threads import Grid, Thread, Warp
from tscript.nodes import Call, IntImm, Load, Reducer, StringImm

_MASK_BITS = 32
# The lane that a shuffle reads, from the reader's own, the operand, and the width of a segment of the warp.
_SOURCES: dict[ops.Op, Callable[[int, int, int], int]] = {
    ops.SHUFFLE: lambda lane, source, width: lane - lane % width + source % width,
    ops.SHUFFLE_UP: lambda lane, distance, width: lane - distance,
    ops.SHUFFLE_DOWN: lambda lane, distance, width: lane + distance,
    ops.SHUFFLE_XOR: lambda lane, bits, width: lane ^ bits,
}


def collective(code: Code, launch: Launch, call: Call) -> Task[int]:
    """The register of the call's value."""
    result = code.register(0)
    if call.op is ops.STORAGE_SYNC:
        code.together(_barrier(code, call))
    elif call.op is ops.THREAD_RETURN:
        code.jump(None)
    elif call.op is ops.ACTIVE_MASK:
        code.together(partial(_active_mask, result))
    elif call.op is ops.ALLREDUCE:
        yield _allreduce(code, launch, call)
    elif len(call.args) == 5:
        mask, value, operand, width = yield operands(code, call.args[:4])
        code.together(partial(_shuffle, call, launch.warp_size, mask, value, operand, width, result))
    else:
        raise ScriptError(f"{call.op!r} takes a mask, a value, a lane, a width and the warp's size", code.span)
    return result


def _barrier(code: Code, call: Call) -> Callable[[Grid, list[Thread]], None]:
    scope = call.args[0].value if call.args and isinstance(call.args[0], StringImm) else None
    if scope is None or not scope.startswith(("shared", "warp")):
        raise CannotInterpret("the interpreter runs barriers of the scopes `shared` and `warp` only", code.span)
    return _warp_barrier if scope == "warp" else _block_barrier


def _block_barrier(grid: Grid, group: list[Thread]) -> None:
    block = group[0].block
    if len(group) != block.size:
        raise UndefinedBehaviour(f"only {len(group)} of the block's {block.size} threads reach this barrier")
    grid.synchronize(block)


def _warp_barrier(grid: Grid, group: list[Thread]) -> None:
    """TVM puts these under conditions that only part of a warp meets."""
    for warp in _by_warp(group):
        grid.synchronize(warp)


def _by_warp(group: list[Thread]) -> dict[Warp, dict[int, Thread]]:
    warps: dict[Warp, dict[int, Thread]] = {}
    for thread in group:
        warps.setdefault(thread.warp, {})[thread.lane] = thread
    return warps


def _active_mask(result: int, grid: Grid, group: list[Thread]) -> None:
    for active in _by_warp(group).values():
        mask = sum(1 << lane for lane in active if lane < _MASK_BITS)
        for thread in active.values():
            thread.frame[result] = mask


def _shuffle(
    call: Call, size: int, mask: int, value: int, operand: int, width: int, result: int, grid: Grid, group: list[Thread]
) -> None:
    """A lane past the end of its segment stands for the reader's own. One that takes no part gives garbage."""
    for warp, active in _by_warp(group).items():
        absent = warp.lanes - active.keys()
        for lane, thread in active.items():
            frame = thread.frame
            if missed := [other for other in absent if frame[mask] >> other & 1]:
                raise UndefinedBehaviour(f"the mask of this shuffle names lane {min(missed)}, which does not reach it")
            if frame[width] <= 0 or size % frame[width]:
                raise UndefinedBehaviour(f"a shuffle's width must divide {size}, and {frame[width]} does not")
            start = lane - lane % frame[width]
            source = _SOURCES[call.op](lane, frame[operand], frame[width])
            least = 0 if call.op is ops.SHUFFLE_XOR else start  # only this one may read an earlier segment
            other = active.get(source if least <= source < start + frame[width] else lane)
            frame[result] = other.frame[value] if other else _garbage(call.dtype)


def _garbage(dtype: DType) -> Any:
    return lanes.from_lanes([garbage(dtype.element)] * dtype.lanes)


def _allreduce(code: Code, launch: Launch, call: Call) -> Task[None]:
    """The operands are a count, that many values, a condition, as many elements for the results, and thread axes.

    The first thread of each team combines the team's values, and then hands the totals to the rest.
    """
    reducer = code.reducer
    if reducer is None:
        raise ScriptError('T.tvm_thread_allreduce needs a T.comm_reducer in a "reduce_scope" attribute', code.span)
    count = len(reducer.results)
    targets, bound = call.args[count + 2 : 2 * count + 2], call.args[2 * count + 2 :]
    threads = [each for each in bound if not isinstance(each, IntImm)]  # TVM leaves a 0 for an axis of one thread
    if len(targets) < count or not all(isinstance(each, Load) for each in targets):
        raise ScriptError(f"{call.op!r} needs a value and an element for each result of its reducer", code.span)
    if not all(each in launch.axes for each in threads):
        raise ScriptError("T.tvm_thread_allreduce reduces over the variables of thread axes", code.span)
    axes = [launch.axes[each] for each in threads]
    values = code.pack((yield operands(code, call.args[1 : count + 1])))
    takes_part, gathered = (yield expression(code, call.args[count + 1])), code.register()
    code.together(partial(_gather, axes, launch, values, takes_part, gathered))
    totals = yield _fold(code, reducer, gathered)
    code.together(partial(_broadcast, axes, totals))
    for total, target in zip(totals, targets, strict=True):
        view, indices, _ = yield access(code, target.buffer, target.indices, None)
        add_store(code, total, view, indices, ALWAYS, target.dtype)


def _fold(code: Code, reducer: Reducer, gathered: int) -> Task[list[int]]:
    """The registers of the reducer's results, over the tuples that an iterator gives."""
    count, totals = len(reducer.results), []
    for identity, var in zip(reducer.identity, reducer.variables, strict=False):
        totals.append(code.copy((yield converted(code, identity, var.dtype))))
    head = code.start(Block())
    item = code.apply(lambda items: next(items, None), gathered)
    end = code.branch(item)
    with code.scope():
        parts = [code.apply(tuple.__getitem__, item, code.register(position)) for position in range(count)]
        code.names.update(zip(reducer.variables, totals + parts, strict=True))
        results = [code.copy(result) for result in (yield operands(code, reducer.results))]
    for result, total in zip(results, totals, strict=True):
        code.copy(result, total)
    code.jump(head, end)
    return totals


def _teams(axes: Sequence[str], group: list[Thread]) -> list[list[Thread]]:
    """The threads that differ only along `axes`, each team in the order of its indices."""
    teams: dict[Hashable, list[Thread]] = {}
    for thread in sorted(group, key=lambda thread: list(thread.indices.values())):
        teams.setdefault(tuple(at for axis, at in thread.indices.items() if axis not in axes), []).append(thread)
    return list(teams.values())


def _gather(
    axes: Sequence[str], launch: Launch, values: int, takes_part: int, gathered: int, grid: Grid, group: list[Thread]
) -> None:
    size = math.prod(group[0].frame[launch.extents[axis]] for axis in set(axes))
    for team in _teams(axes, group):
        if len(team) != size:
            raise UndefinedBehaviour(f"only {len(team)} of the {size} threads of this reduction reach it")
        items = [thread.frame[values] for thread in team if thread.frame[takes_part]]
        for thread in team:
            thread.frame[gathered] = iter(items if thread is team[0] else ())


def _broadcast(axes: Sequence[str], totals: Sequence[int], grid: Grid, group: list[Thread]) -> None:
    for first, *others in _teams(axes, group):
        for thread in others:
            for total in totals:
                thread.frame[total] = first.frame[total]
