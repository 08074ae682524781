"""The passes in order, and the running of them from wherever a function's lowering has got to."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tscript.analysis.wellformed import check_well_formed
from tscript.core.diagnostics import ScriptError, ScriptWarning, did_you_mean
from tscript.core.options import Options
from tscript.lowering.abi.box_handles import box_handles
from tscript.lowering.abi.make_packed_api import make_packed_api
from tscript.lowering.abi.manage_ownership import manage_ownership
from tscript.lowering.abi.outline_parallel import outline_parallel
from tscript.lowering.check.bind_integers import bind_integers
from tscript.lowering.check.check_bounds import check_bounds
from tscript.lowering.check.check_calls import check_calls
from tscript.lowering.check.guard_overlap import guard_overlap
from tscript.lowering.check.inline_calls import inline_calls
from tscript.lowering.check.insert_checks import insert_checks
from tscript.lowering.check.normalize_loops import normalize_loops
from tscript.lowering.check.replace_continues import replace_continues
from tscript.lowering.context import Context, Note, Promises
from tscript.lowering.hoist_constants import hoist_constants
from tscript.lowering.normalize.lower_blocks import lower_blocks
from tscript.lowering.normalize.lower_init import lower_init
from tscript.lowering.normalize.lower_intrinsics import lower_intrinsics
from tscript.lowering.normalize.lower_threads import lower_threads
from tscript.lowering.normalize.lower_views import lower_views
from tscript.lowering.normalize.resolve_returns import resolve_returns
from tscript.lowering.schedule.check_promises import check_promises
from tscript.lowering.schedule.multiply_squares import multiply_squares
from tscript.lowering.schedule.place_allocations import place_allocations
from tscript.lowering.schedule.reuse_temporaries import reuse_temporaries
from tscript.lowering.schedule.schedule import schedule
from tscript.lowering.schedule.widen_counters import widen_counters
from tscript.lowering.simplify import simplify
from tscript.lowering.vectorize.accumulate_vectors import accumulate_vectors
from tscript.lowering.vectorize.alternate_accumulators import alternate_accumulators
from tscript.lowering.vectorize.flatten import flatten
from tscript.lowering.vectorize.promote_registers import promote_registers
from tscript.lowering.vectorize.split_vectors import split_vectors
from tscript.lowering.vectorize.unroll import unroll
from tscript.lowering.vectorize.vectorize import vectorize
from tscript.nodes import Body, IRModule, PrimFunc
from tscript.writing.excerpts import fault_excerpt

Pass = Callable[[PrimFunc, Context], PrimFunc | list[PrimFunc]]

PHASES: dict[str, dict[str, Pass]] = {
    # Nothing later knows of threads, blocks or matched views.
    "normalize": {
        "resolve_returns": resolve_returns,
        "lower_intrinsics": lower_intrinsics,
        "lower_threads": lower_threads,
        "lower_init": lower_init,
        "lower_blocks": lower_blocks,
        "lower_views": lower_views,
    },
    # Checks go in while indices are still the script's own, so that a message can name its line and axis.
    # The passes between `check_calls` and `check_bounds` only make more indices provable.
    "check": {
        "insert_checks": insert_checks,
        "check_calls": check_calls,
        "inline_calls": inline_calls,
        "replace_continues": replace_continues,
        "bind_integers": bind_integers,
        "normalize_loops": normalize_loops,
        "simplify": simplify,
        "check_bounds": check_bounds,
        "guard_overlap": guard_overlap,
    },
    # With every check explicit and overlapping arguments sent elsewhere, statements may be reordered.
    "schedule": {
        "multiply_squares": multiply_squares,
        "place_allocations": place_allocations,
        "check_promises": check_promises,
        "widen_counters": widen_counters,
        "schedule": schedule,
        "hoist_constants": hoist_constants,
        "reuse_temporaries": reuse_temporaries,
    },
    # Lanes are contiguous or not in the flat index, and registers need the constant indices that unrolling gives.
    "vectorize": {
        "flatten": flatten,
        "simplify_indices": simplify,
        "vectorize": vectorize,
        "split_vectors": split_vectors,
        "unroll": unroll,
        "simplify_unrolled": simplify,
        "promote_registers": promote_registers,
        "accumulate_vectors": accumulate_vectors,
        "alternate_accumulators": alternate_accumulators,
    },
    # Ownership is settled before bodies are outlined, so that a thread's function only borrows its values.
    "abi": {
        "box_handles": box_handles,
        "manage_ownership": manage_ownership,
        "outline_parallel": outline_parallel,
        "make_packed_api": make_packed_api,
    },
}
PIPELINE = {name: run for phase in PHASES.values() for name, run in phase.items()}
PASS_NAMES = tuple(PIPELINE)
# Pass names of the release whose work `schedule` now does, each with the pass that is now nearest its place.
RETIRED = {
    **dict.fromkeys(
        ("distribute", "sink_reductions", "peel_init", "simplify_peeled", "inline_temporaries", "fuse_loops"),
        "place_allocations",
    ),
    **dict.fromkeys(("promote_scalars", "accumulate", "simplify_accumulated", "forward_values"), "widen_counters"),
    **dict.fromkeys(
        ("hoist_conditions", "split_divided", "tabulate", "pack_operands", "split_borders"), "widen_counters"
    ),
}
LOWERED = "tscript.lowered"  # the attribute that holds a function's last pass, and the options that it ran with
_RECORDED = ("exact", "checked", "optimize", "vector_bits")


@dataclass(frozen=True)
class UserPass:
    """A function from PrimFunc to PrimFunc, to run after the named pass, or first."""

    function: Callable[[PrimFunc], PrimFunc]
    after: str | None = None

    @property
    def name(self) -> str:
        name: str = getattr(self.function, "__name__", repr(self.function))
        return f"user.{name}" if name in PIPELINE or name in RETIRED else name


@dataclass(frozen=True)
class ModulePass(UserPass):
    """One whose function takes and gives the whole module."""

    function: Callable[[Any], Any]


class PassError(ScriptError):
    """A user's pass gave ill-formed IR."""

    def __init__(self, name: str, error: ScriptError, module: IRModule) -> None:
        message = f"the pass `{name}` gave ill-formed IR: {error.message}\n{fault_excerpt(module, error)}"
        super().__init__(message, hint=error.hint)
        self.name, self.error, self.module = name, error, module

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.error, self.module), self.__dict__


def _position(name: str | None) -> int:
    """How many passes have run once `name` has."""
    name = RETIRED.get(name or "", name)
    if name is not None and name not in PIPELINE:
        raise ValueError(
            f"there is no pass {name!r}; {did_you_mean(name, PIPELINE) or 'they are ' + ', '.join(PIPELINE)}"
        )
    return 0 if name is None else PASS_NAMES.index(name) + 1


def _record(func: PrimFunc) -> dict[str, Any]:
    record = func.attrs.get(LOWERED, {})
    if isinstance(record, dict) and (successor := RETIRED.get(str(record.get("after")))):
        return record | {"after": PASS_NAMES[PASS_NAMES.index(successor) - 1]}
    if not isinstance(record, dict) or (record and record.get("after") not in PASS_NAMES):
        raise ScriptError(f"the attribute {LOWERED!r} of `{func.name}` names no pass", func.span, "remove it")
    return record


def recorded_options(module: IRModule) -> dict[str, Any]:
    """The options with which the module's functions have been lowered so far."""
    records = [_record(func) for func in module.prim_funcs.values()]
    return {key: value for record in records for key, value in record.items() if key in _RECORDED}


def unrecorded(module: IRModule) -> IRModule:
    """The module without the attribute that names the last pass, which every pass changes."""
    bare = [f.replace(attrs=f.attrs.without(LOWERED)) if isinstance(f, PrimFunc) else f for f in module.functions]
    return module.replace(functions=tuple(bare))


def made_public(func: PrimFunc) -> PrimFunc:
    """The function with a symbol. The last pass is due again, if it gave no packed entry to a private function."""
    if func.symbol is not None:
        return func
    if (record := _record(func)).get("after") == PASS_NAMES[-1]:
        func = func.with_attr(LOWERED, record | {"after": PASS_NAMES[-2]})
    return func.replace(symbol=func.name)


def is_past(module: IRModule, name: str | None) -> bool:
    """Whether a function has been lowered further than the pass `name`."""
    return any(_position(_record(func).get("after")) > _position(name) for func in module.prim_funcs.values())


def stages(
    module: IRModule,
    options: Options,
    passes: Sequence[UserPass] = (),
    notes: list[Note] | None = None,
    promises: Promises | None = None,
) -> Iterator[tuple[str, IRModule]]:
    """The module after each pass that still has a function to run on. The passes add what they did to `notes`."""
    recorded = {key: getattr(options, key) for key in _RECORDED}
    progress = {name: _position(_record(func).get("after")) for name, func in module.prim_funcs.items()}
    start = min(progress.values(), default=0)
    placed = [(max(_position(each.after), start), each) for each in passes]
    settled: dict[tuple[Pass, str], Body] = {}  # a pass that is listed again need not see its own result
    for position in range(start, len(PIPELINE) + 1):
        for each in (each for at, each in placed if at == position):
            yield each.name, (module := _run_user_pass(each, module))
        if position == len(PIPELINE):
            return
        name, context = PASS_NAMES[position], Context(module, options, notes, promises)
        functions = []
        for func in module.functions:
            if not isinstance(func, PrimFunc) or progress.get(func.name, 0) > position:
                functions.append(func)
                continue
            run = PIPELINE[name]
            result = func if settled.get((run, func.name)) == func.body else run(func, context)
            made = [result] if isinstance(result, PrimFunc) else result
            settled[run, func.name] = made[0].body
            functions += [each.with_attr(LOWERED, {"after": name, **recorded}) for each in made]
        yield name, (module := module.replace(functions=tuple(functions)))


def _run_user_pass(user_pass: UserPass, module: IRModule) -> IRModule:
    def applied(func: PrimFunc) -> PrimFunc:
        if not isinstance(result := user_pass.function(func), PrimFunc):
            raise ScriptError(f"the pass `{user_pass.name}` must return a PrimFunc, not {type(result).__name__}")
        return result

    if isinstance(user_pass, ModulePass):
        module = user_pass.function(module)
    else:
        module = module.replace(functions=tuple(applied(f) if isinstance(f, PrimFunc) else f for f in module.functions))
    try:
        check_well_formed(module)
    except ScriptError as error:
        raise PassError(user_pass.name, error, module) from None
    return module


def through_user_passes(module: IRModule, options: Options, passes: Sequence[UserPass]) -> IRModule:
    """The module after the last of these passes. What is left to do then depends on the IR alone."""
    own = (lowered for name, lowered in stages(module, options, passes) if name not in PIPELINE)
    for _ in passes:
        module = next(own)
    return module


def lowered_with_warnings(module: IRModule, options: Options) -> tuple[IRModule, list[ScriptWarning]]:
    """After the last pass. Past `check_promises`, a loop's kind may be the optimiser's and so is no promise."""
    last = _position("check_promises")
    promises = Promises(f for f in module.prim_funcs.values() if _position(_record(f).get("after")) < last)
    for _, lowered in stages(module, options, promises=promises):
        module = lowered
    return module, promises.broken


def run_pipeline(
    module: IRModule, options: Options, after: str | None = None, passes: Sequence[UserPass] = ()
) -> IRModule:
    """The module after the pass named `after`, or after the last."""
    is_ours = after is not None and all(after != each.name for each in passes)
    last = _position(after) if is_ours else len(PIPELINE)
    if is_ours and is_past(module, after):
        raise ValueError(f"this IR is already lowered past {after!r}")
    for name, lowered in stages(module, options, passes):
        if name in PIPELINE and _position(name) > last:
            break
        module = lowered
        if name == after:
            break
    return module
