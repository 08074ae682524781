"""What a function takes and gives, as its caller sees it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from tscript import ops
from tscript.analysis.effects import Effects, is_container
from tscript.analysis.results import result_of
from tscript.core.dtypes import ANY, HANDLE, VOID, DType
from tscript.nodes import Buffer, Call, Expr, IntImm, PrimFunc, Return, Var
from tscript.nodes.traversal import statements


@dataclass(frozen=True)
class ValueType:
    """`kind` is "tensor", "object", "pointer", "scalar", "string", "variant", "tuple" or "none".

    `dtype` is that of a tensor's elements, or what a pointer points to. A symbolic size is its text.
    """

    kind: str
    dtype: str = ""
    shape: tuple[int | str, ...] = ()
    strides: tuple[int | str, ...] = ()  # empty for a compact tensor
    scope: str = "global"
    fields: tuple[ValueType, ...] = ()  # of a tuple

    def __str__(self) -> str:
        if self.kind == "tuple":
            return f"Tuple({', '.join(map(str, self.fields))})"
        if self.kind == "tensor":
            strides = f", strides={_as_tuple(self.strides)}" if self.strides else ""
            return f"Tensor({_as_tuple(self.shape)}, {self.dtype}{strides})"
        if self.kind == "pointer":
            return f"Pointer({self.dtype})" if self.scope == "global" else f"Pointer({self.dtype}, {self.scope})"
        return {"object": "Object", "none": "None"}.get(self.kind) or self.dtype.replace("void", "None")


def _as_tuple(sizes: tuple[int | str, ...]) -> str:
    return f"({sizes[0]},)" if len(sizes) == 1 else f"({', '.join(map(str, sizes))})"


@dataclass(frozen=True)
class Parameter:
    """One parameter of a Signature."""

    name: str
    type: ValueType
    written: bool = False  # the function may write the memory of this tensor or pointer
    default: bool | int | float | str | None = None  # None if it has none

    def __str__(self) -> str:
        return f"{self.name}: {self.type}" + ("" if self.default is None else f" = {self.default!r}")


@dataclass(frozen=True)
class Signature:
    """A function is `pure` if it writes nothing that its caller can see, and calls nothing impure or unknown."""

    params: tuple[Parameter, ...]
    result: ValueType
    pure: bool

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.params))}) -> {self.result}"

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Signature:
        """The reverse of `dataclasses.asdict`, also after a trip through JSON."""

        def value_type(fields: Mapping[str, Any]) -> ValueType:
            sizes = {name: tuple(fields[name]) for name in ("shape", "strides")}
            return ValueType(**{**fields, **sizes, "fields": tuple(map(value_type, fields.get("fields", ())))})

        params = [
            Parameter(param["name"], value_type(param["type"]), param["written"], param.get("default"))
            for param in fields["params"]
        ]
        return cls(tuple(params), value_type(fields["result"]), fields["pure"])


def type_of(value: DType | Buffer) -> ValueType:
    if isinstance(value, Buffer):
        shape, strides = (tuple(map(_size, sizes)) for sizes in (value.shape, value.strides))
        return ValueType("tensor", value.dtype.name, shape, strides)
    if value.pointee:
        return ValueType("pointer", value.pointee.name, scope=value.scope)
    if value is HANDLE or value is ANY or value is VOID:
        return ValueType("none" if value is VOID else "object")
    return ValueType("scalar" if value.is_number else value.kind, value.name)


def _size(size: Expr) -> int | str:
    if isinstance(size, IntImm):
        return size.value
    return size.name if isinstance(size, Var) else size.script().strip().rpartition("\n")[2]


def signature_of(func: PrimFunc, effects: Effects | None = None, result: DType | None = None) -> Signature:
    """`effects` are those of its module. `result` is the type that lowering found for it, if it has run."""
    effects = effects or Effects({func.name: func})
    written = effects.written[func.name]
    params = []
    for param in func.params:
        pointer = param.buffer.data if param.buffer else param.var
        default = getattr(param.default, "value", None)
        default = bool(default) if default is not None and param.var.dtype.kind == "bool" else default
        params.append(Parameter(param.name, type_of(param.buffer or param.var.dtype), pointer in written, default))
    return Signature(tuple(params), _result(func, result), effects.is_pure(func.name))


def _result(func: PrimFunc, known: DType | None) -> ValueType:
    values = [stmt.value for stmt in statements(func.body) if isinstance(stmt, Return) and stmt.value is not None]
    found = {_type_returned(value) for value in values}
    if len(found) == 1 and next(iter(found)).kind in ("tensor", "tuple"):
        return found.pop()
    if found and all(each.kind == "tuple" for each in found):  # whose items differ from one return to another
        return ValueType("tuple", fields=(ValueType("object"),) * max(len(each.fields) for each in found))
    if found and all(each.kind == "tensor" for each in found) and len({(e.dtype, len(e.shape)) for e in found}) == 1:
        first = found.pop()
        return ValueType("tensor", first.dtype, ("?",) * len(first.shape))
    return type_of(result_of(func) if known is None else known)


def _type_returned(value: Expr) -> ValueType:
    if isinstance(value, Call) and is_container(value) and value.dtype is HANDLE:
        fields = (type_of(arg) if isinstance(arg, Buffer) else _type_returned(arg) for arg in value.args[1:])
        return ValueType("tuple", fields=tuple(fields))
    return type_of(value.args[0] if isinstance(value, Call) and value.op is ops.TENSOR else value.dtype)


class Size(NamedTuple):
    """A variable that a call defines by the shape or the strides of one of its buffers."""

    var: Var
    param: int
    is_stride: bool
    axis: int


def sizes_of(func: PrimFunc) -> tuple[Size, ...]:
    """The variables that stand alone in the layouts of parameters and are not parameters, where each first does."""
    known = {param.var for param in func.params}
    sizes = []
    for position, param in enumerate(func.params):
        if param.buffer is None:
            continue
        for is_stride, extents in ((False, param.buffer.shape), (True, param.buffer.strides)):
            for axis, extent in enumerate(extents):
                if isinstance(extent, Var) and extent not in known:
                    known.add(extent)
                    sizes.append(Size(extent, position, is_stride, axis))
    return tuple(sizes)
