"""Relax: functions over whole tensors, which call tensor functions and operators.

Types are kept as they were written, and never inferred. A size is an `Expr` of the tensor IR. A `Var` that stands alone
as a size is defined by the first parameter or `MatchCast` whose type has it, or by a `Binding` whose `ScalarType`
has it as its value.
"""

from __future__ import annotations

from typing import Any

from tscript.core.dtypes import DType
from tscript.nodes.attributes import NO_ATTRIBUTES, Map
from tscript.nodes.base import Node, binder, compared, ignored, node
from tscript.nodes.expressions import Expr, Var
from tscript.nodes.tensors import TensorData

UNKNOWN_RANK = -1


class Type(Node):
    """What is known of a value before it is computed."""

    __slots__ = ()


class Value(Node):
    """A tensor, a shape, a scalar, a function, or a tuple of these."""

    __slots__ = ()


class Step(Node):
    """A statement of a Relax function."""

    __slots__ = ()


Steps = tuple[Step, ...]


@node
class GraphVar(Value):
    """A variable. It is itself only, and its type stands where it is defined."""

    name: str = ignored()


@node
class TensorType(Type):
    """`R.Tensor`. Its shape is its sizes, a variable that holds them, or unknown."""

    shape: tuple[Expr, ...] | None = None
    dtype: DType | None = compared(default=None)
    ndim: int = compared(default=UNKNOWN_RANK)
    shape_var: GraphVar | None = None
    vdevice: str | None = compared(default=None)

    def __post_init__(self) -> None:
        if self.shape is not None:
            object.__setattr__(self, "ndim", len(self.shape))


@node
class DistributedType(Type):
    """`R.DTensor`: a tensor that is spread over a mesh of devices."""

    tensor: TensorType
    mesh: Node
    placement: Node


@node
class ShapeType(Type):
    """`R.Shape`."""

    sizes: tuple[Expr, ...] | None = None
    ndim: int = compared(default=UNKNOWN_RANK)

    def __post_init__(self) -> None:
        if self.sizes is not None:
            object.__setattr__(self, "ndim", len(self.sizes))


@node
class ScalarType(Type):
    """`R.Prim`, or `T.int64` and its like. `value` is the scalar as sizes use it, if any do."""

    dtype: DType = compared()
    value: Expr | None = None


@node
class TupleType(Type):
    fields: tuple[Type, ...] = ()


@node
class FunctionType(Type):
    """`R.Callable`. Without `params` it takes anything."""

    params: tuple[Type, ...] | None = None
    result: Type | None = None
    pure: bool = compared(default=False)
    derive_func: str | None = compared(default=None)


@node
class AnyType(Type):
    """`R.Object`, or `R.Any`."""


@node
class Constant(Value):
    """A tensor whose elements are known. It prints as `R.const(...)` if `inline`, and else in the metadata."""

    data: TensorData = compared()
    inline: bool = ignored(default=False)


@node
class OmittedConstant(Value):
    """A constant that TVM left out when it printed."""

    index: int = compared()


@node
class GlobalRef(Value):
    """`cls.name`: a function of the module."""

    name: str = compared()


@node
class ExternRef(Value):
    """`R.ExternFunc(symbol)`: a function that the host registers."""

    symbol: str = compared()


@node
class TupleValue(Value):
    fields: tuple[Node, ...] = ()  # values, or plain `Const`s among an operator's arguments


@node
class TupleItem(Value):
    value: Value
    index: int = compared()


@node
class ShapeValue(Value):
    """`R.shape([...])`."""

    sizes: tuple[Expr, ...]


@node
class ScalarValue(Value):
    """`R.prim_value(value)`."""

    value: Expr


@node
class StringValue(Value):
    """`R.str(value)`."""

    value: str = compared()


@node
class DTypeValue(Value):
    """`R.dtype(name)`."""

    name: str = compared()


@node
class KernelCall(Value):
    """`R.call_tir` and `R.call_tir_inplace`: calls `kernel(*args, *new_outputs, *sizes)` and gives its outputs.

    `result` is a TupleType for several outputs. `inplace` is empty, or has for each output the index of the argument
    that it overwrites, or -1 for a new one. `sizes` is the classic `tir_vars`; tirx has scalars among `args` instead.
    """

    kernel: GlobalRef
    args: tuple[Value, ...]
    result: Type
    sizes: Value | None = None
    inplace: tuple[int, ...] = compared(default=())

    @property
    def outputs(self) -> tuple[Type, ...]:
        return self.result.fields if isinstance(self.result, TupleType) else (self.result,)


@node
class FunctionCall(Value):
    """`cls.f(...)`, or a call of a variable. A tensor function that is called so gets its outputs as arguments."""

    callee: Value
    args: tuple[Value, ...]


@node
class OpCall(Value):
    """A call of an operator, such as "R.nn.relu". Its arguments are values, types and plain attributes."""

    op: str = compared()
    args: tuple[Node, ...] = ()
    keywords: Map = NO_ATTRIBUTES
    order: tuple[str, ...] = ignored(default=())  # of the keywords, as they were written


@node
class IndexMap(Node):
    """A lambda among an operator's arguments, from indices to indices."""

    variables: tuple[Var, ...] = binder()
    indices: tuple[Expr, ...]


@node
class Binding(Step):
    """`var: type = value`. A call that stands alone has no variable."""

    value: Value
    type: Type | None
    var: GraphVar | None = binder()


@node
class MatchCast(Step):
    """`var = R.match_cast(value, type)`: checks the value, defines the type's new sizes, and copies nothing."""

    value: Value
    type: Type
    var: GraphVar | None = binder()


@node
class Dataflow(Step):
    """`with R.dataflow():`. Of its variables only `outputs` outlive it."""

    body: Steps
    outputs: tuple[GraphVar, ...]


@node
class Branch(Step):
    """`if`, which gives `var` the value that the arm binds last."""

    condition: Value
    then: Steps
    orelse: Steps
    var: GraphVar = binder()


def last_bound(arm: Steps) -> GraphVar | None:
    """The variable that holds the value of an arm of a `Branch`."""
    return arm[-1].var if arm and isinstance(arm[-1], Binding | MatchCast | Branch) else None


@node
class GraphParam(Node):
    type: Type
    var: GraphVar = binder()

    @property
    def name(self) -> str:
        return self.var.name


@node
class GraphFunc(Value):
    """`@R.function`. `symbol` is None for a private one. As the value of a binding it is a local function."""

    name: str = ignored()
    params: tuple[GraphParam, ...]
    result_type: Type | None
    body: Steps
    result: Value
    symbol: str | None = compared(default=None)
    pure: bool = compared(default=True)
    attrs: Map = NO_ATTRIBUTES

    @property
    def text(self) -> str:
        """Its text, as a `ForeignFunc` holds it."""
        text = self.script()
        return text[text.index("@R.function") :].rstrip()

    def with_attr(self, key: str, value: Any) -> GraphFunc:
        if key == "global_symbol":
            return self.replace(symbol=value)
        return self.replace(attrs=self.attrs.updated({key: value}))
