"""The passes in order, and the running of them from wherever a function's lowering has got to."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from tscript.analysis.wellformed import check_well_formed
from tscript.diagnostics import ScriptError, did_you_mean
from tscript.excerpts import fault_excerpt
from tscript.lowering.context import Context, Note
from tscript.nodes import Body, IRModule, PrimFunc
from tscript.options import Options

Pass = Callable[[PrimFunc, Context], PrimFunc | list[PrimFunc]]


def _in_file(path: str) -> Pass:
    """A pass is the function that has the name of its file."""
    function: Pass = getattr(import_module(f"tscript.lowering.{path}"), path.rpartition(".")[2])
    return function


PIPELINE: dict[str, Pass] = {
    "resolve_returns": _in_file("resolve_returns"),
    "lower_threads": _in_file("lower_threads"),
    "lower_init": _in_file("lower_init"),
    "lower_blocks": _in_file("lower_blocks"),
    "lower_views": _in_file("lower_views"),
    "insert_checks": _in_file("insert_checks"),
    "check_calls": _in_file("check_calls"),
    "inline_calls": _in_file("optimizer.inline_calls"),
    "replace_continues": _in_file("optimizer.replace_continues"),
    "bind_integers": _in_file("optimizer.bind_integers"),
    "normalize_loops": _in_file("normalize_loops"),
    "simplify": _in_file("simplify"),
    "check_bounds": _in_file("check_bounds"),
    "guard_overlap": _in_file("guard_overlap"),
    "multiply_squares": _in_file("optimizer.multiply_squares"),
    "distribute": _in_file("optimizer.distribute"),
    "sink_reductions": _in_file("optimizer.sink_reductions"),
    "peel_init": _in_file("optimizer.peel_init"),
    "simplify_peeled": _in_file("simplify"),
    "inline_temporaries": _in_file("optimizer.inline_temporaries"),
    "fuse_loops": _in_file("optimizer.fuse_loops"),
    "place_allocations": _in_file("place_allocations"),
    "check_promises": _in_file("check_promises"),
    "promote_scalars": _in_file("optimizer.promote_scalars"),
    "accumulate": _in_file("optimizer.accumulate"),
    "simplify_accumulated": _in_file("simplify"),
    "forward_values": _in_file("optimizer.forward_values"),
    "hoist_conditions": _in_file("optimizer.peel_init"),
    "split_divided": _in_file("optimizer.split_divided"),
    "tabulate": _in_file("optimizer.tabulate"),
    "pack_operands": _in_file("optimizer.pack_operands"),
    "split_borders": _in_file("optimizer.split_borders"),
    "schedule": _in_file("optimizer.schedule"),
    "reuse_temporaries": _in_file("optimizer.reuse_temporaries"),
    "flatten": _in_file("flatten"),
    "simplify_indices": _in_file("simplify"),
    "vectorize": _in_file("vectorize"),
    "split_vectors": _in_file("split_vectors"),
    "unroll": _in_file("unroll"),
    "simplify_unrolled": _in_file("simplify"),
    "promote_registers": _in_file("promote_registers"),
    "accumulate_vectors": _in_file("optimizer.accumulate"),
    "alternate_accumulators": _in_file("optimizer.alternate_accumulators"),
    "box_handles": _in_file("box_handles"),
    "manage_ownership": _in_file("manage_ownership"),
    "outline_parallel": _in_file("outline_parallel"),
    "make_packed_api": _in_file("make_packed_api"),
}
PASS_NAMES = tuple(PIPELINE)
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
        return f"user.{name}" if name in PIPELINE else name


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
    if name is not None and name not in PIPELINE:
        raise ValueError(
            f"there is no pass {name!r}; {did_you_mean(name, PIPELINE) or 'they are ' + ', '.join(PIPELINE)}"
        )
    return 0 if name is None else PASS_NAMES.index(name) + 1


def _record(func: PrimFunc) -> dict[str, Any]:
    record = func.attrs.get(LOWERED, {})
    if not isinstance(record, dict) or (record and record.get("after") not in PASS_NAMES):
        raise ScriptError(f"the attribute {LOWERED!r} of `{func.name}` names no pass", func.span, "remove it")
    return record


def recorded_options(module: IRModule) -> dict[str, Any]:
    """The options with which the module's functions have been lowered so far."""
    records = [_record(func) for func in module.prim_funcs.values()]
    return {key: value for record in records for key, value in record.items() if key in _RECORDED}


def unrecorded(module: IRModule) -> IRModule:
    """Without the attribute that names the last pass, which every pass changes."""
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
    module: IRModule, options: Options, passes: Sequence[UserPass] = (), notes: list[Note] | None = None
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
        name, context = PASS_NAMES[position], Context(module, options, notes)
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

    module = module.replace(functions=tuple(applied(f) if isinstance(f, PrimFunc) else f for f in module.functions))
    try:
        check_well_formed(module)
    except ScriptError as error:
        raise PassError(user_pass.name, error, module) from None
    return module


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
