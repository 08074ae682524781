"""The sizes of one graph, and the steps that check them."""

from __future__ import annotations

import math
from collections.abc import Iterable, MutableMapping
from typing import Any

from tscript import ops
from tscript.arith.analyzer import Analyzer
from tscript.core.diagnostics import ScriptError, Span
from tscript.core.dtypes import FLOAT64, INT64, DType
from tscript.graph.steps import Scalar, Shape, Step, Storage, Tensor, is_static
from tscript.nodes import Assert, Expr, IntImm, Let, Node, StringImm, Var, build
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import rewrite

Scope = MutableMapping[Node, Any]  # what each variable of a script stands for


def size_variable(name: str) -> Var:
    return Var(name, INT64, is_size=True)


def is_not_negative(shape: Shape) -> Expr:
    return build.all_of(size >= 0 for size in shape if not isinstance(size, IntImm) and not is_size(size))


def fits_memory(shape: Shape) -> Expr:
    """The condition that a tensor fits in memory. It is computed in floats, which do not wrap."""
    return build.product(shape, FLOAT64) <= float(INT64.largest_size)


def is_size(size: Expr) -> bool:
    return isinstance(size, Var) and size.is_size


def shown(size: Expr) -> str:
    return str(size.value) if isinstance(size, IntImm) else size.script().strip().rpartition("\n")[2]


class Sizes:
    """Collects the steps of a graph, each with the `guard` and the `span` that are current."""

    def __init__(self) -> None:
        self.facts = Analyzer()
        self.steps: list[Step] = []
        self.guard: Var | None = None
        self.span: Span | None = None
        self._sizes: dict[object, Expr] = {}
        self._checked: set[object] = set()

    def size(self, value: Expr | int) -> Expr:
        """One object for all sizes that are the same polynomial."""
        if isinstance(value, Expr) and not value.dtype.is_integer:
            raise ScriptError(f"a size must be an integer, not {value.dtype}")
        form = self.facts.form(build.coerce(value, INT64))
        return self._sizes.setdefault(form.key, form.expr(INT64))

    def shape(self, sizes: Iterable[Expr | int]) -> Shape:
        return tuple(map(self.size, sizes))

    def evaluated(self, expr: Expr, scope: Scope) -> Expr:
        """An expression of a script, in terms of the graph's own variables."""

        def rule(node: Node) -> Expr | None:
            if isinstance(node, Var) and node not in scope:
                hint = "a size gets its value by standing alone in the type of a parameter or of an R.match_cast"
                raise ScriptError(f"`{node.name}` is used, but nothing gives it a value", hint=hint)
            return build.cast(scope[node], node.dtype) if isinstance(node, Var) else None

        return rewrite(expr, rule)

    def match(self, pairs: Iterable[tuple[Expr, Expr, str]], scope: Scope) -> None:
        """Each is a declared size, the actual one and its name. Defines the new variables, and checks the rest."""
        pairs = list(pairs)
        for declared, actual, _ in pairs:
            if isinstance(declared, Var):
                scope.setdefault(declared, actual)
        for declared, actual, what in pairs:
            self.require_equal(self.evaluated(declared, scope), actual, what)

    def require_equal(self, wanted: Expr, found: Expr, what: str) -> None:
        wanted, found = self.size(wanted), self.size(found)
        if self.facts.form(wanted - found).value:
            raise ScriptError(f"{what} must be {shown(wanted)}, but it is {shown(found)}")
        if wanted is not found and self._is_new((wanted, found)):
            self.check(build.equal(wanted, found), "ValueError", f"{what} must be ", wanted, ", but it is ", found)

    def new_tensor(self, name: str, dtype: DType, shape: Shape) -> Tensor:
        for size in shape:
            if isinstance(size, IntImm) and size.value < 0:
                raise ScriptError(f"`{name}` cannot have the size {size.value}")
        if is_static(shape):
            if element_count(shape) > INT64.largest_size:
                raise ScriptError(f"`{name}` has too many elements for any memory")
        elif self.is_new_shape(shape):
            self.check(is_not_negative(shape), "ValueError", f"`{name}` cannot have a negative size")
            self.check(fits_memory(shape), "MemoryError", f"`{name}` does not fit in memory")
        return Storage(name, dtype, shape, guard=self.guard).tensor

    def define(self, var: Var, value: Expr) -> Var:
        """Bind a variable. The binding runs whatever the guard is, so `value` must not fail."""
        self.steps.append(Scalar((), Let(value, var)))
        return var

    def check(self, condition: Expr, kind: str, *message: str | Expr) -> None:
        if condition is not build.TRUE:
            parts = tuple(StringImm(part) if isinstance(part, str) else part for part in message)
            self.steps.append(Scalar((), Assert(condition, parts, kind, span=self.span), guard=self.guard))

    def is_new_shape(self, shape: Shape) -> bool:
        """Whether no tensor is known to exist with these sizes, in any order."""
        return self._is_new(frozenset((size, shape.count(size)) for size in shape if not is_constant(size, 1)))

    def _is_new(self, fact: object) -> bool:
        is_known = (fact, None) in self._checked or (fact, self.guard) in self._checked
        self._checked.add((fact, self.guard))
        return not is_known


def element_count(shape: Shape) -> int:
    """The number of elements of a static shape."""
    return math.prod(size.value for size in shape if isinstance(size, IntImm))


def if_guarded(guard: Var | None, value: Expr) -> Expr:
    """Zero if the guard is false, and then `value` is not evaluated."""
    return value if guard is None else build.apply(ops.IF_THEN_ELSE, guard, value, build.const(0, value.dtype))
