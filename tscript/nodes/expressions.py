"""Expressions, and the buffers that they read."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tscript.core import dtypes
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import DType
from tscript.nodes.base import Node, binder, compared, ignored, node
from tscript.nodes.tensors import TensorData
from tscript.ops.records import Op

DEFAULT_ALIGNMENT = 64


def _operator(symbol: str, *, reflected: bool = False) -> Callable[[Expr, Expr | float], Expr]:
    def method(self: Expr, other: Expr | float) -> Expr:
        from tscript.nodes.build import infix

        return infix(symbol, other, self) if reflected else infix(symbol, self, other)

    return method


class Expr(Node):
    """A value. Python's operators build on it with the coercions and folding of a script's own.

    Between two nodes `==` stays identity: use `T.EQ(a, b)` for the comparison.
    """

    __slots__ = ()
    dtype: DType

    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", reflected=True)
    __mod__, __rmod__ = _operator("%"), _operator("%", reflected=True)
    __pow__, __rpow__ = _operator("**"), _operator("**", reflected=True)
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", reflected=True)
    __rshift__, __rrshift__ = _operator(">>"), _operator(">>", reflected=True)
    __and__, __rand__ = _operator("&"), _operator("&", reflected=True)
    __or__, __ror__ = _operator("|"), _operator("|", reflected=True)
    __xor__, __rxor__ = _operator("^"), _operator("^", reflected=True)
    __lt__, __le__, __gt__, __ge__ = _operator("<"), _operator("<="), _operator(">"), _operator(">=")
    __hash__ = Node.__hash__

    def __eq__(self, other: object) -> Any:
        return _operator("==")(self, other) if isinstance(other, int | float) else self is other

    def __ne__(self, other: object) -> Any:
        return _operator("!=")(self, other) if isinstance(other, int | float) else self is not other

    def __neg__(self) -> Expr:
        from tscript.nodes.build import prefix

        return prefix("-", self)

    def __invert__(self) -> Expr:
        from tscript.nodes.build import prefix

        return prefix("~", self)

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth value before it runs: use T.if_then_else, T.And, T.Or or T.max")

    def astype(self, dtype: DType | str) -> Expr:
        """The value cast to another type."""
        from tscript.nodes.build import cast

        return cast(self, dtypes.dtype(dtype) if isinstance(dtype, str) else dtype)


@node
class Var(Expr):
    """A variable. It is itself only: its name is a hint for the printer."""

    name: str = ignored()
    dtype: DType = compared()
    is_size: bool = compared(default=False)  # never negative
    mutable: bool = compared(default=False)  # declared by a Local


@node
class IntImm(Expr):
    """An integer or bool constant."""

    value: int = compared()
    dtype: DType = compared(default=dtypes.INT32)

    def __int__(self) -> int:
        return self.value

    def __bool__(self) -> bool:
        """Only a comparison of constants, such as `loop.extent == 4`, has a truth value."""
        return bool(self.value) if self.dtype is dtypes.BOOL else Expr.__bool__(self)


@node
class FloatImm(Expr):
    """A float constant. It keeps the digits that were written, and means them rounded to its type."""

    value: float = compared()
    dtype: DType = compared(default=dtypes.FLOAT32)


@node
class StringImm(Expr):
    """A string constant."""

    value: str = compared()
    dtype: DType = compared(default=dtypes.STRING, init=False)


@node
class Omitted(Expr):
    """`metadata[key][index]`: something that TVM left out when it printed."""

    key: str = compared()
    index: int = compared()
    metadata: str = compared(default="")  # the JSON that it indexes, if the script has it
    dtype: DType = compared(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", dtypes.STRING if self.key.endswith("StringImm") else dtypes.HANDLE)


@node
class Weight(Expr):
    """`T.weight(name, shape, element)`: the address of a named array that a library holds.

    The array is not part of the text, so IR that was read back gets it again from `params`.
    """

    name: str = compared()
    shape: tuple[int, ...] = compared()
    element: DType = compared()
    data: TensorData | None = ignored(default=None)
    dtype: DType = compared(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", dtypes.pointer(self.element))

    @property
    def given(self) -> TensorData:
        if self.data is None:
            raise ScriptError(
                f"the weight `{self.name}` has no value", self.span, "give it in `params`, or with --params"
            )
        return self.data


@node
class Buffer(Node):
    """A way to index the memory at `data`. Two buffers with equal fields are the same thing."""

    name: str = ignored()
    data: Expr
    dtype: DType = compared()
    shape: tuple[Expr, ...]
    strides: tuple[Expr, ...]  # empty for a compact row-major layout
    elem_offset: Expr
    align: int = compared(default=DEFAULT_ALIGNMENT)
    offset_factor: int = compared(default=1)
    buffer_type: str = compared(default="")
    axis_separators: tuple[int, ...] = compared(default=())

    @property
    def scope(self) -> str:
        """Where its memory lives, such as "global" or "local"."""
        return self.data.dtype.scope or "global"

    def __getitem__(self, indices: Expr | int | tuple[Expr | int, ...]) -> Load:
        from tscript.nodes.build import load

        return load(self, indices if isinstance(indices, tuple) else (indices,))

    __iter__ = None


@node
class Load(Expr):
    """`buffer[indices]`. The last index may be a vector; lanes that `predicate` turns off read as zero."""

    buffer: Buffer
    indices: tuple[Expr, ...]
    predicate: Expr | None = None
    dtype: DType = compared(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", access_type(self.buffer, self.indices))


def access_type(buffer: Buffer, indices: tuple[Expr, ...]) -> DType:
    if not indices or not indices[-1].dtype.is_vector:
        return buffer.dtype
    last = indices[-1].dtype
    return buffer.dtype.with_lanes(buffer.dtype.lanes * last.lanes, last.scalable)


@node
class Call(Expr):
    """An operator of the table, applied. Only operators with free signatures take buffers."""

    op: Op = compared()
    args: tuple[Any, ...]
    dtype: DType = compared()


@node
class FuncCall(Expr):
    """A call of a function of the same module."""

    callee: str = compared()
    args: tuple[Expr | Buffer, ...]
    dtype: DType = compared()


@node
class Shuffle(Expr):
    """Lanes picked from the concatenation of `vectors`."""

    vectors: tuple[Expr, ...]
    picks: tuple[int, ...] = compared()
    dtype: DType = compared(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", self.vectors[0].dtype.with_lanes(len(self.picks)))


@node
class LetExpr(Expr):
    """`T.Let(body, where={var: value})`."""

    value: Expr
    var: Var = binder()
    body: Expr
    dtype: DType = compared(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", self.body.dtype)
