"""A step as a trace holds it: a primitive, with names in the place of handles and text in that of expressions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tscript.analysis.effects import Effects
from tscript.core.diagnostics import Span, did_you_mean
from tscript.nodes import Buffer, Expr, FloatImm, For, IntImm, PrimFunc, StringImm
from tscript.nodes.traversal import statements
from tscript.schedule.errors import ScheduleError
from tscript.schedule.expressions import names_at, written
from tscript.schedule.handles import BlockHandle, LoopHandle, Sampled
from tscript.schedule.intrinsics import TensorIntrin
from tscript.schedule.sites import Site, paths
from tscript.schedule.state import Step
from tscript.schedule.steps import PRIMITIVES, Primitive

NOT_OFFERED = frozenset(
    {
        *("state", "get_sref", "remove_rv", "sample_partitioned_tile", "reorder_block_iter_var", "reindex"),
        *("reindex_cache_read", "reindex_cache_write", "cache_inplace", "cache_index", "read_at", "write_at"),
        *("fuse_reduction_epilogue", "unsafe_set_dtype", "transform_block_layout", "set_axis_separator", "pad_einsum"),
        *("can_decompose_padding", "rolling_buffer", "unsafe_hide_buffer_access", "annotate_buffer_access"),
    }
)
_ALIASES = {"get_sblock": "get_block", "getblock": "get_block", "getsblock": "get_block"}


class Name(str):
    """The name of an earlier step's result."""


@dataclass(frozen=True, eq=False)
class Instruction:
    primitive: Primitive
    arguments: dict[str, Any]
    outputs: tuple[str, ...]
    span: Span | None = None


def primitive_named(name: str, span: Span | None = None) -> Primitive:
    """The primitive, by its method's name or by its kind in JSON."""
    plain = name.replace("_", "").lower()
    known = {each.replace("_", ""): each for each in (*PRIMITIVES, *NOT_OFFERED)} | {"rfactor": "rfactor"}
    found = _ALIASES.get(plain) or known.get(plain, name)
    if found in NOT_OFFERED:
        raise ScheduleError(f"`{found}` is a method of TVM's that tscript does not offer", span)
    if found not in PRIMITIVES:
        raise ScheduleError(f"there is no primitive `{name}`", span, did_you_mean(name, PRIMITIVES))
    return PRIMITIVES[found]


def results(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list) else [value]


def instructions(steps: Sequence[Step]) -> Iterator[Instruction]:
    """A loop that no earlier step gave, as a planner finds them, gets a step that finds it by its name."""
    names: dict[object, Name] = {}
    count = 0
    finding: list[Instruction] = []

    def key(handle: Any) -> object:
        return (
            handle.var
            if isinstance(handle, LoopHandle | For)
            else handle.label
            if isinstance(handle, BlockHandle) and handle.label is not None
            else id(handle)
        )

    def fresh(handle: Any) -> Name:
        nonlocal count
        names[key(handle)] = Name(
            f"{'b' if isinstance(handle, BlockHandle) else 'v' if isinstance(handle, int) else 'l'}{count}"
        )
        count += 1
        return names[key(handle)]

    def stored(value: Any, step: Step) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(stored(each, step) for each in value)
        if isinstance(value, LoopHandle | For) and key(value) not in names and step.before is not None:
            finding.append(Instruction(PRIMITIVES["get_loop"], _finding(value.var, step.before), (fresh(value),)))
        if isinstance(value, LoopHandle | For | BlockHandle | Sampled):
            return names.get(key(value), int(value) if isinstance(value, int) else getattr(value, "name", None))
        if isinstance(value, IntImm | FloatImm | StringImm):
            return value.value
        if isinstance(value, Expr) and step.before is not None:
            return written(value, names_at(_site(step)))
        return value.name if isinstance(value, Buffer) else value

    for step in steps:
        arguments = {name: stored(value, step) for name, value in step.arguments.items()}
        yield from finding
        finding.clear()
        yield Instruction(step.primitive, arguments, tuple(map(fresh, results(step.result))))


def _finding(var: Any, func: PrimFunc) -> dict[str, Any]:
    alike = [stmt.var for stmt in statements(func) if isinstance(stmt, For) and stmt.var.name == var.name]
    nth = next(n for n, each in enumerate(alike) if each is var) if alike[1:] else None
    return {"name": var.name, "func_name": None, "nth": nth}


def _site(step: Step) -> Site[Any]:
    """The site of the step's loop, in whose names its expressions are written."""
    assert step.before is not None
    var = step.arguments["loop"].var
    around, loop = next(pair for pair in paths(step.before.body) if isinstance(pair[1], For) and pair[1].var is var)
    return Site(step.before, Effects({}), around, loop)


def require_storable(value: Any) -> None:
    if isinstance(value, TensorIntrin):
        raise ScheduleError("a trace can name only a registered intrinsic", hint="use `TensorIntrin.register`")
