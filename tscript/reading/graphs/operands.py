"""A Relax value as the evaluator holds it, and the state of the reader inside a Relax function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tscript.core.diagnostics import ScriptError
from tscript.dialects import Dialect
from tscript.nodes import Var
from tscript.nodes import graphs as g
from tscript.reading.context import Context, Surroundings
from tscript.reading.specials import FORMS, Special
from tscript.reading.values import as_int

MAX_NESTING = 64  # `a + b + ...` prints as nested calls, and brackets have a limit


class GraphContext(Context):
    def __init__(self, dialect: Dialect, surroundings: Surroundings) -> None:
        super().__init__(dialect, surroundings)
        self.types: dict[g.GraphVar, g.Type | None] = {}  # as far as they are written
        # In tirx a scalar variable may stand in sizes too. Its name then gives a size, which this maps back to it.
        self.scalars: dict[Var, g.GraphVar] = {}
        self.declared: set[Var] = set()  # by `n = T.int64()`


def _operator(name: str, *, reflected: bool = False) -> Callable[..., Operand]:
    def method(self: Operand, *others: Any) -> Operand:
        operands = [*others, self] if reflected else [self, *others]
        if not all(isinstance(operand, Operand) for operand in operands):
            raise ScriptError(f"R.{name} takes tensors", hint="make a number one with R.const")
        depth = 1 + max(operand.depth for operand in operands)
        return Operand(g.OpCall(f"R.{name}", tuple(operand.node for operand in operands)), depth)

    return method


class Operand(Special):
    """Gives Python's operators, calls and subscripts their meaning on a Relax value."""

    description = "a Relax value"

    def __init__(self, node: g.Value, depth: int = 0) -> None:
        if depth > MAX_NESTING:
            raise ScriptError(f"this Relax value is nested more than {MAX_NESTING} levels deep")
        self.node, self.depth = node, depth

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", reflected=True)
    __mod__, __pow__, __neg__ = _operator("mod"), _operator("power"), _operator("negative")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")

    def __eq__(self, other: object) -> bool:
        raise ScriptError("`==` and `!=` do not compare Relax values", hint="write R.equal or R.not_equal")

    def __bool__(self) -> bool:
        raise ScriptError("a Relax value has no truth value while it is read")

    __hash__ = Special.__hash__

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Any:
        return FORMS["R.__call__"].call(context, [self, *args], keywords)

    def subscript(self, context: Context, index: Any) -> Operand:
        return Operand(g.TupleItem(self.node, as_int(index, "the index of a tuple"), span=context.span), self.depth + 1)
