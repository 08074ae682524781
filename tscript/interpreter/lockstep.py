"""Runs a kernel as a GPU does: its blocks in turn, and the threads of a block together, one step at a time.

Threads that branch apart wait at their blocks of code, and those that are earliest in the script run next. So they
meet again where the branches join, and a barrier that does not find all of them is one that some never reach.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from operator import attrgetter
from typing import TYPE_CHECKING

from tscript.core.diagnostics import ScriptError
from tscript.core.trampoline import Task
from tscript.interpreter.code import Block, Code, Frame, Launch
from tscript.interpreter.faults import Failure
from tscript.interpreter.threads import Grid, Thread, threads_of_block

if TYPE_CHECKING:
    from tscript.interpreter.machine import Machine

MOST_THREADS = 1 << 16  # in a block, with virtual ones


def run_kernel(machine: Machine, code: Code, launch: Launch, host: Frame, depth: int) -> Task[None]:
    with machine.races.watching(Grid()) as grid:
        for threads in _blocks(launch, host):
            machine.spend(code, len(threads))
            for thread in threads:
                thread.frame = host.copy()
                for axis, register in launch.indices.items():
                    thread.frame[register] = thread.indices[axis]
            waiting = {launch.entry: threads} if threads else {}
            while waiting:
                block = min(waiting, key=attrgetter("order"))
                group = waiting.pop(block)
                _run_steps(machine, code, launch, grid, block, group)
                for thread in group:
                    frame = thread.frame
                    if call := block.call:
                        grid.thread = thread
                        frame[call.result] = yield machine.run(
                            call.callee, [frame[n] for n in call.arguments], depth + 1
                        )
                    if following := block.if_true if frame[block.condition] else block.if_false:
                        waiting.setdefault(following, []).append(thread)
                    else:
                        frame.clear()  # the record of accesses keeps the thread


def _blocks(launch: Launch, host: Frame) -> Iterator[list[Thread]]:
    extents = {axis: max(host[register], 0) for axis, register in launch.extents.items()}
    across = {axis: extents.pop(axis) for axis in launch.extents if axis.startswith("blockIdx")}
    if (count := math.prod(extents.values())) > MOST_THREADS:
        raise ScriptError(f"a block has at most {MOST_THREADS} threads, not {count}", launch.span)
    for flat in range(math.prod(across.values())):
        place = {}
        for axis, extent in reversed(across.items()):
            flat, place[axis] = divmod(flat, extent)
        yield threads_of_block(place, extents, launch.warp_size)


def _run_steps(machine: Machine, code: Code, launch: Launch, grid: Grid, block: Block, group: list[Thread]) -> None:
    machine.spend(code, (len(block.steps) + 1) * len(group))
    races = machine.races
    try:
        for step in block.steps:
            grid.span = code.spans[step]
            if launch.implies_barriers:
                grid.synchronize(group[0].block)
            for grid.thread in group:
                step(grid.thread.frame)
            if races.found:
                machine.report_race(grid.span)
        if block.collective:
            grid.span = code.spans[block.collective]
            block.collective(grid, group)
    except (Failure, ScriptError) as error:
        raise machine.placed(error, code, grid.span) from None
