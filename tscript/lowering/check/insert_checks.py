"""Makes run-time failures explicit: each assert gets its kind and its line, and each divisor and step a check."""

from __future__ import annotations

import re

from tscript import ops
from tscript.lowering.context import Context
from tscript.nodes import (
    Assert,
    Call,
    For,
    If,
    IntImm,
    Let,
    Node,
    Omitted,
    PrimFunc,
    Stmt,
    StringImm,
    Var,
    While,
    build,
)
from tscript.nodes.folding import own_effect
from tscript.nodes.traversal import rewrite
from tscript.ops.records import Effect
from tscript.transforms.checks import place

_NAMED_KIND = re.compile(r"([A-Z]\w*(?:Error|Exception)): ?", re.ASCII)


def insert_checks(func: PrimFunc, context: Context) -> PrimFunc:
    def rule(node: Node) -> Node | list[Stmt] | None:
        if isinstance(node, If | While | Assert) and node.condition.dtype.is_integer:
            node = node.replace(condition=build.apply(ops.NE, node.condition, 0))
        if isinstance(node, Assert):
            return _located(node, "" if func.is_packed else f"{place(func, node)}: ")
        if isinstance(node, Omitted) and node.dtype.kind == "string":
            return StringImm(" ... ")
        if isinstance(node, Call) and node.op.divides and own_effect(node) is Effect.FAILS:
            checked = build.call(ops.CHECKED_DIVISOR, node.args[1], StringImm(place(func, node)))
            return node.replace(args=(node.args[0], checked))
        if isinstance(node, For) and node.step is not None and not isinstance(node.step, IntImm):
            start, stop, step = (Var(name, node.var.dtype) for name in ("start", "stop", "step"))
            message = StringImm(f"{place(func, node)}: the step of a loop cannot be zero")
            check = Assert(build.apply(ops.NE, step, 0), (message,), "ValueError", span=node.span)
            bounds = Let(node.start, start), Let(node.stop, stop), Let(node.step, step)
            return [*bounds, check, node.replace(start=start, stop=stop, step=step)]
        return node

    return rewrite(func, rule)


def _located(stmt: Assert, prefix: str) -> Assert:
    kind, parts = stmt.kind, list(stmt.message)
    if len(parts) == 1 and isinstance(joined := parts[0], Call) and joined.op is ops.STRING_JOIN:
        parts = list(joined.args)
    text = "" if parts else f"assert {stmt.condition.script()[:200]}"
    if parts and isinstance(first := parts[0], StringImm):
        text, parts = first.value, parts[1:]
    if kind is None and (named := _NAMED_KIND.match(text)):
        kind, text = named[1], text[named.end() :]
    return stmt.replace(message=(StringImm(prefix + text), *parts), kind=kind or "AssertionError")
