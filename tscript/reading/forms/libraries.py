"""What helpers use of TVM's Python API and of Python's library, where `T` has no such name or means another thing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tscript import ops
from tscript.core.diagnostics import ScriptError
from tscript.core.trampoline import Task
from tscript.nodes import Expr, build
from tscript.reading import host
from tscript.reading.context import Context
from tscript.reading.forms.operators import let_expression
from tscript.reading.specials import Special, form
from tscript.reading.values import as_bool, as_dtype, as_instance, as_int


@form("tvm.tir.Let")
def let(context: Context, var: Any, value: Any, body: Any) -> Expr:
    return let_expression(context, body, {var: value})


@form("tvm.tir.all")
def all_of(context: Context, *conditions: Any) -> Expr:
    return build.all_of(map(as_bool, conditions))


@form("tvm.tir.any")
def any_of(context: Context, *conditions: Any) -> Expr:
    return build.any_of(map(as_bool, conditions))


@form("tvm.tir.get_vscale_expr")
def scalable_lanes(context: Context, dtype: Any, min_size: Any = 128) -> Expr:
    lanes = as_int(min_size, "`min_size`") // max(as_dtype(dtype).bits, 1)
    return build.infix("*", lanes, build.call(ops.VSCALE, span=context.span))


@form("tvm.runtime.convert")
def convert(context: Context, value: Any) -> Any:
    return build.literal(value) if isinstance(value, int | float) else value


@form("tvm.DataType")
def data_type(context: Context, dtype: Any) -> str:
    return as_dtype(dtype).name


@dataclass
class _Partial(Special):
    function: Special
    args: tuple[Any, ...]
    keywords: dict[str, Any]
    description = "a partial function"

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Task[Any]:
        context.spend(10 + len(self.args))
        return (yield self.function.call(context, [*self.args, *args], self.keywords | keywords))


@form("functools.partial")
def partial(context: Context, function: Any, /, *args: Any, **keywords: Any) -> Special:
    return _Partial(as_instance(function, Special, "a function"), args, keywords)


@form("functools.reduce")
def reduce(context: Context, function: Any, values: Any, /, *initial: Any) -> Task[Any]:
    items = [*initial[:1], *host.items(context, values)]
    if not items:
        raise ScriptError("there is nothing to reduce, and no initial value")
    total = items[0]
    for item in items[1:]:
        total = yield as_instance(function, Special, "a function").call(context, [total, item], {})
    return total


@form("math.prod")
def product(context: Context, values: Any, /, *, start: Any = 1) -> Any:
    for item in host.items(context, values):
        is_plain = not (isinstance(start, Expr) or isinstance(item, Expr))
        start = host.binary(context, "*", start, item) if is_plain else build.infix("*", start, item)
    return start
