"""Forms that make a block and describe it."""

from __future__ import annotations

from enum import Enum
from typing import Any

from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT32, INT64
from tscript.nodes import Axis, AxisKind, Buffer, Expr, IntImm, Load, Range, Region, Var, to_map, to_node, to_python
from tscript.nodes.build import describe
from tscript.nodes.equality import first_difference
from tscript.reading.context import BlockParts, Context
from tscript.reading.specials import FORMS, Form, form
from tscript.reading.values import Slices, as_attributes, as_condition, as_index, as_list, as_text


class Opens(Enum):
    """What a `with` statement makes of its body, where that is not a block."""

    INIT = "T.init()"
    SCOPE = "T.scope()"
    DECLARATION = "a declaration"  # such as T.allocate, which then holds only for that body

    @property
    def description(self) -> str:
        return f"{self.value}, which needs `with`"


class _BlockForm(Form):
    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Any:
        if args and isinstance(args[0], list | tuple):
            hint = 'today it is `with T.block("name"):` in loops, with axes from `vi, vj = T.axis.remap("SS", [i, j])`'
            raise ScriptError("a block that lists its extents is a spelling from before TVM 0.8's release", hint=hint)
        return super().call(context, args, keywords)


def block(context: Context, name: Any = "") -> BlockParts:
    """A unit of computation with its own axes, and the regions that it reads and writes."""
    return BlockParts(as_text(name, "the name of a block"))


FORMS["block"] = _BlockForm("block", block)


@form("init")
def init(context: Context) -> Opens:
    """The part of a block that runs first when each reduce axis is at its start."""
    context.current_block("T.init")
    return Opens.INIT


@form("scope")
def scope(context: Context) -> Opens:
    """A body at whose end its declarations end."""
    return Opens.SCOPE


@form("where")
def where(context: Context, predicate: Any) -> None:
    """Runs the block only where a condition on the outer loops holds."""
    parts = context.current_block("T.where")
    if parts.predicate is not None:
        raise ScriptError("a block has one T.where", hint="join the conditions with `and`")
    parts.predicate = as_condition(bool(predicate) if isinstance(predicate, int) else predicate)


@form("block_attr")
def block_attr(context: Context, attrs: Any) -> None:
    """Annotates the block."""
    parts = context.current_block(context.dialect.spell("block_attr"))
    parts.attrs = _merged(parts.attrs, to_python(to_map(as_attributes(context, attrs))))


def _merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Dicts under one key merge. Any other value may only be repeated."""
    merged = dict(old)
    for key, value in new.items():
        if key not in old:
            merged[key] = value
        elif isinstance(old[key], dict) and isinstance(value, dict):
            merged[key] = _merged(old[key], value)
        elif first_difference(to_node(old[key]), to_node(value)):
            raise ScriptError(f"the attribute {key!r} is set twice, to different values")
    return merged


def as_region(value: Any) -> Region:
    if isinstance(value, Slices):
        return value.region()
    if isinstance(value, Load):
        return Region(value.buffer, tuple(map(Range, value.indices)))
    if isinstance(value, Buffer):
        return Region(value, tuple(Range(IntImm(0, size.dtype), size) for size in value.shape))
    raise ScriptError(f"expected a region of a buffer, such as `A[i, 0:8]`, found {describe(value)}")


def _declare(context: Context, access: str, regions: tuple[Any, ...]) -> None:
    declared = context.current_block(f"T.{access}").regions
    if access in declared:
        raise ScriptError(f"a block has one T.{access}", hint="list all of the regions in it")
    declared[access] = tuple(as_region(region) for item in regions for region in as_list(item))


@form("reads")
def reads(context: Context, *regions: Any) -> None:
    """Declares what the block reads. Lowering does not rely on it."""
    _declare(context, "reads", regions)


@form("writes")
def writes(context: Context, *regions: Any) -> None:
    """Declares what the block writes. Lowering does not rely on it."""
    _declare(context, "writes", regions)


def _axis_variable(context: Context, start: Expr, stop: Expr) -> Var:
    return Var("", INT64 if max(start.dtype.bits, stop.dtype.bits) > 32 else INT32, span=context.span)


def _register_axis(kind: AxisKind, *names: str) -> None:
    def axis(context: Context, dom: Any, binding: Any, dtype: Any = None) -> Var:
        bounds = [as_index(bound, "the bound of an axis") for bound in as_list(dom)]
        if len(bounds) not in (1, 2):
            raise ScriptError("the domain of an axis is an extent, or a start and a stop")
        start, stop = bounds if len(bounds) == 2 else (IntImm(0, bounds[0].dtype), bounds[0])
        var = _axis_variable(context, start, stop)
        value = as_index(binding, "the value of an axis")
        context.current_block("T.axis").axes.append(Axis(start, stop, value, var, kind, span=context.span))
        return var

    axis.__doc__ = f"The next {kind.value} axis of the block, over `dom`, that takes the value `binding`."
    form(*(f"axis.{name}" for name in names))(axis)


_register_axis(AxisKind.SPATIAL, "spatial", "S")
_register_axis(AxisKind.REDUCE, "reduce", "R")
_register_axis(AxisKind.SCAN, "scan")
_register_axis(AxisKind.OPAQUE, "opaque")
_LETTERS = {"S": AxisKind.SPATIAL, "R": AxisKind.REDUCE}


@form("axis.remap")
def remap(context: Context, kinds: Any, bindings: Any, dtype: Any = None) -> Var | list[Var]:
    """One axis for each loop variable, over the loop's range: spatial for "S" and reduce for "R"."""
    letters, values = as_text(kinds, "the kinds of T.axis.remap"), as_list(bindings)
    if len(letters) != len(values) or not set(letters) <= set(_LETTERS):
        raise ScriptError(f'T.axis.remap needs one "S" or "R" for each of its {len(values)} variables')
    axes = []
    for letter, value in zip(letters, values, strict=True):
        loop = context.loops.get(value) if isinstance(value, Var) else None
        if loop is None:
            hint = "use T.axis.spatial(extent, value)"
            raise ScriptError("T.axis.remap takes the variables of enclosing loops", hint=hint)
        var = _axis_variable(context, loop.start, loop.stop)
        axes.append(Axis(loop.start, loop.stop, value, var, _LETTERS[letter], span=context.span))
    context.current_block("T.axis").axes += axes
    return axes[0].var if len(axes) == 1 else [axis.var for axis in axes]
