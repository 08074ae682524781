"""Forms that set attributes, and that make their subjects and values."""

from __future__ import annotations

from typing import Any

from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT32
from tscript.core.trampoline import Task
from tscript.nodes import Attr, Const, Expr, IntImm, IterVar, Node, Reducer, Target, Var, build, to_node
from tscript.reading.context import Context
from tscript.reading.specials import form
from tscript.reading.values import as_attributes, as_index, as_instance, as_list, as_text


@form("func_attr", "I.module_attrs")
def attributes(context: Context, attrs: Any) -> None:
    """Sets attributes of the function or module."""
    for key, value in as_attributes(context, attrs).items():
        if key in context.attrs:
            raise ScriptError(f"the attribute {context.dialect.translate_key(key)!r} is set twice")
        context.attrs[key] = value


@form("attr")
def attr(context: Context, node: Any, attr_key: Any = None, value: Any = None) -> None:
    """Annotates the rest of the body. A lone dict gives several attributes of the subject 0."""
    subject: Node
    if isinstance(node, dict) and attr_key is None:
        subject, pairs = Const(0), list(node.items())
    else:
        subject, pairs = to_node(node), [(attr_key, value)]
    for key, item in pairs:
        context.emit(Attr(subject, as_text(key, "the key of an attribute"), build.literal(item), span=context.span))


@form("target")
def target(context: Context, target_config: Any, host: Any = None) -> Target:
    """A target of TVM's. It is kept as it is written; a build is for the CPU whatever it says."""
    if not isinstance(target_config, str | dict) or not isinstance(host, str | dict | Target | None):
        raise ScriptError("a target is a string or a dict")
    return Target(to_node(target_config), None if host is None else to_node(host), span=context.span)


@form("comm_reducer")
def comm_reducer(context: Context, combiner: Any, identity: Any) -> Task[Reducer]:
    """A reduction: a lambda of the left values and then the right ones, and the identity of each."""
    neutral, span = tuple(map(build.literal, as_list(identity))), context.span
    names = getattr(combiner, "params", None)
    if names is None or len(names) != 2 * len(neutral):
        raise ScriptError(f"T.comm_reducer needs a lambda of {2 * len(neutral)} values, two for each identity")
    variables = tuple(Var(name, value.dtype, span=span) for name, value in zip(names, neutral * 2, strict=True))
    results = yield combiner.call(context, list(variables), {})
    return Reducer(variables, tuple(map(build.literal, as_list(results))), neutral, span=span)


@form("Range")
def bounds(context: Context, begin: Any, end: Any = None) -> tuple[Expr, Expr]:
    """The range from `begin` to `end`."""
    if end is None:
        stop = as_index(begin, "the end of a range")
        return IntImm(0, stop.dtype), stop
    return as_index(begin, "the start of a range"), as_index(end, "the end of a range")


@form("iter_var")
def iter_var(context: Context, v: Any, dom: Any, iter_type: Any, thread_tag: Any = "") -> IterVar:
    """A variable with a range and a role, as the subject of an attribute."""
    var = Var(v, INT32, span=context.span) if isinstance(v, str) else as_instance(v, Var, "a variable")
    ends = () if dom is None else bounds(context, *as_list(dom)[:2] or [None])
    return IterVar(var, ends, as_text(iter_type, "`iter_type`"), as_text(thread_tag, "`thread_tag`"), span=context.span)
