"""`Schedule`, with each primitive as a method."""

from __future__ import annotations

import copy
from random import Random
from typing import TYPE_CHECKING, Any, TypeVar, cast

from tscript.analysis.effects import Effects
from tscript.analysis.wellformed import check_well_formed
from tscript.core.diagnostics import did_you_mean, listed
from tscript.nodes import Block, For, IRModule, PrimFunc, as_module
from tscript.nodes.traversal import rename_calls, statements
from tscript.schedule.errors import ScheduleError
from tscript.schedule.finishing import finished, opened, unlabelled
from tscript.schedule.handles import BlockHandle, LoopHandle
from tscript.schedule.intrinsics import TensorIntrin, resolved
from tscript.schedule.primitives.add_unit_loop import add_unit_loop
from tscript.schedule.primitives.annotate import annotate, enter_postproc, unannotate
from tscript.schedule.primitives.begin_plan import begin_plan
from tscript.schedule.primitives.blockize import blockize
from tscript.schedule.primitives.cache import cache_read, cache_write
from tscript.schedule.primitives.carry import carry
from tscript.schedule.primitives.clean_up import clean_up
from tscript.schedule.primitives.compute_at import compute_at
from tscript.schedule.primitives.decompose import decompose_padding, decompose_reduction
from tscript.schedule.primitives.distribute import distribute
from tscript.schedule.primitives.expand import expand
from tscript.schedule.primitives.find import (
    get_block,
    get_child_blocks,
    get_consumers,
    get_loop,
    get_loops,
    get_output_blocks,
    get_producers,
    work_on,
)
from tscript.schedule.primitives.forward import forward
from tscript.schedule.primitives.fuse import fuse
from tscript.schedule.primitives.hoist import hoist
from tscript.schedule.primitives.inline import compute_inline, inline, reverse_compute_inline
from tscript.schedule.primitives.jam import jam
from tscript.schedule.primitives.kinds import bind, parallel, parallel_if, unroll, vectorize
from tscript.schedule.primitives.merge import merge
from tscript.schedule.primitives.partition import cut, loop_partition, peel
from tscript.schedule.primitives.precompute import precompute
from tscript.schedule.primitives.prefetch import prefetch
from tscript.schedule.primitives.promote import promote
from tscript.schedule.primitives.reorder import reorder, rfactor_order
from tscript.schedule.primitives.reverse_compute_at import reverse_compute_at
from tscript.schedule.primitives.rfactor import rfactor
from tscript.schedule.primitives.rfactor_lanes import rfactor_lanes
from tscript.schedule.primitives.rfactor_within import rfactor_within
from tscript.schedule.primitives.sample import sample_categorical, sample_compute_location, sample_perfect_tile
from tscript.schedule.primitives.shift import shift, skew
from tscript.schedule.primitives.simplify import simplify
from tscript.schedule.primitives.split import split
from tscript.schedule.primitives.storage import set_scope, storage_align
from tscript.schedule.primitives.tensorize import tensorize as tensorize_step
from tscript.schedule.primitives.tile import tile
from tscript.schedule.primitives.tile_time import tile_time
from tscript.schedule.primitives.transform_layout import transform_layout
from tscript.schedule.primitives.unswitch import unswitch
from tscript.schedule.primitives.version import version
from tscript.schedule.state import State
from tscript.schedule.steps import PRIMITIVES
from tscript.schedule.trace import NOT_OFFERED, Trace

Program = TypeVar("Program", PrimFunc, IRModule)


class Schedule(State):
    """Rewrites the loops of a function or a module, step by step, with TVM's methods. Each step is proved legal.

    A lone function is named "main" in `mod`, as under TVM, and keeps its symbol. Different parameters are taken to be
    different memory. With `error_render_level="none"` a refusal does not look for the iterations that cause it.
    """

    def __init__(
        self,
        mod: PrimFunc | IRModule,
        *,
        seed: int | None = None,
        debug_mask: str | int = "none",
        error_render_level: str = "detail",
        enable_check: bool = True,
    ) -> None:
        if isinstance(mod, PrimFunc):
            mod = rename_calls(mod, {mod.name: "main"}).replace(name="main")
        self._module = as_module(mod)
        functions = self._module.prim_funcs
        working = {name: opened(func) for name, func in functions.items()}
        super().__init__(working, Effects(functions), seed=seed, is_detailed=error_render_level == "detail")
        self._finished = {working[name]: func for name, func in functions.items()}

    @property
    def mod(self) -> IRModule:
        """The module as the steps so far have made it."""
        return self.module_with(*self.functions.values())

    def module_with(self, *functions: PrimFunc) -> IRModule:
        for func in (each for each in functions if each not in self._finished):
            self._finished[func] = finished(func, self.effects)
        changed = {func.name: self._finished[func] for func in functions}
        return self._module.replace(functions=tuple(changed.get(each.name, each) for each in self._module.functions))

    @property
    def trace(self) -> Trace:
        """The steps so far."""
        return Trace.of(self.steps)

    @property
    def func_working_on(self) -> str | None:
        return self.working_on

    def show(self, dialect: str = "classic", **_: Any) -> None:
        """Print the module, and the steps that made it."""
        self.mod.show(dialect)
        self.trace.show()

    def copy(self) -> Schedule:
        """A schedule that goes on by itself. The handles so far are good for both."""
        other = copy.copy(self)
        other.steps, other.random = list(self.steps), Random(self.fork_seed())
        return other

    def seed(self, seed: int) -> None:
        """Restart the random numbers of the `sample_` steps."""
        self.random = Random(seed)

    def fork_seed(self) -> int:
        return self.random.randrange(1, 2**31)

    def get(self, rand_var_or_sref: LoopHandle | BlockHandle | int) -> Any:
        """The loop, the block or the number that a handle stands for now."""
        handle = rand_var_or_sref
        if isinstance(handle, int):
            return int(handle)
        if isinstance(handle, BlockHandle) and handle.label is None:
            func = self.mod[handle.function]
            return (
                func.body[0]
                if [getattr(s, "name", "") for s in func.body] == ["root"]
                else Block("root", None, (), func.body)
            )
        stmt = self.either(handle).stmt
        return stmt.replace(body=unlabelled(stmt.body)) if isinstance(stmt, For) else unlabelled(stmt, keeps=True)

    def _missing(self, name: str) -> Any:
        if name in NOT_OFFERED:
            raise NotOffered(f"`{name}` is a method of TVM's that tscript does not offer")
        hint = did_you_mean(name, PRIMITIVES)
        # With a name but no object, Python adds no hint of its own.
        raise AttributeError(f"a schedule has no `{name}`" + (f"; {hint}" if hint else ""), name=name)

    if not TYPE_CHECKING:  # which would accept any misspelt name
        __getattr__ = _missing

    work_on = work_on
    get_block = get_sblock = get_block
    get_loop = get_loop
    get_loops = get_loops
    get_child_blocks = get_child_blocks
    get_producers = get_producers
    get_consumers = get_consumers
    get_output_blocks = get_output_blocks

    split = split
    fuse = fuse
    reorder = reorder
    merge = merge
    loop_partition = loop_partition
    add_unit_loop = add_unit_loop
    parallel = parallel
    vectorize = vectorize
    unroll = unroll
    bind = bind

    compute_at = compute_at
    reverse_compute_at = reverse_compute_at
    compute_inline = compute_inline
    reverse_compute_inline = reverse_compute_inline

    cache_read = cache_read
    cache_write = cache_write
    set_scope = set_scope
    storage_align = storage_align
    transform_layout = transform_layout
    decompose_padding = decompose_padding

    decompose_reduction = decompose_reduction
    rfactor = rfactor
    blockize = blockize
    tensorize = tensorize_step

    annotate = annotate
    unannotate = unannotate
    enter_postproc = enter_postproc
    sample_perfect_tile = sample_perfect_tile
    sample_categorical = sample_categorical
    sample_compute_location = sample_compute_location

    # Those that TVM lacks.
    tile = tile
    cut = cut
    peel = peel
    shift = shift
    skew = skew
    distribute = distribute
    jam = jam
    version = version
    unswitch = unswitch
    hoist = hoist
    expand = expand
    promote = promote
    carry = carry
    prefetch = prefetch
    precompute = precompute
    rfactor_within = rfactor_within
    parallel_if = parallel_if
    rfactor_order = rfactor_order
    rfactor_lanes = rfactor_lanes
    tile_time = tile_time
    inline = inline
    forward = forward
    clean_up = clean_up
    simplify = simplify
    begin_plan = begin_plan


class NotOffered(ScheduleError, AttributeError):
    """A method of TVM's that is missing. It is an AttributeError too, so that `hasattr` answers False."""


def tensorize(node: Program, block_name: str, intrin_name: str | TensorIntrin) -> Program:
    """New IR in which an intrinsic's implementation takes the place of the inner loops around a block.

    The loops must be those of its description, up to names and offsets. If not, a ScriptError says where they differ.
    """
    resolved(intrin_name)
    module = as_module(node)
    blocks = [
        (f.name, stmt.name) for f in module.prim_funcs.values() for stmt in statements(f) if isinstance(stmt, Block)
    ]
    owners = [owner for owner, name in blocks if name == block_name]
    if not owners:
        known = dict.fromkeys(name for _, name in blocks)
        advice = did_you_mean(block_name, known) or f"there is {listed(map(repr, known)) if known else 'none at all'}"
        raise ValueError(f"there is no block {block_name!r}; {advice}")
    if owners[1:]:
        functions = listed({f"`{name}`": None for name in owners})
        raise ValueError(f"{len(owners)} blocks are named {block_name!r}, in {functions}: give each a name of its own")
    sch = Schedule(module)
    sch.tensorize(sch.get_block(block_name, owners[0]), intrin_name)
    check_well_formed(result := sch.mod)
    return cast("Program", result[owners[0]] if isinstance(node, PrimFunc) else result)
