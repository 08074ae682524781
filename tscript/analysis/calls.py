"""Which functions of a module call which. Each question takes time linear in the count of calls."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from tscript.nodes import FuncCall, PrimFunc
from tscript.nodes.traversal import walk

CallGraph = Mapping[str, Collection[str]]  # the callees of each function


def callees_of(func: PrimFunc) -> list[str]:
    return list(dict.fromkeys(node.callee for node in walk(func.body) if isinstance(node, FuncCall)))


def callers_in(graph: CallGraph) -> dict[str, list[str]]:
    callers: dict[str, list[str]] = {name: [] for name in graph}
    for name, callees in graph.items():
        for callee in callees:
            callers.setdefault(callee, []).append(name)
    return callers


def callees_first(graph: CallGraph, roots: Iterable[str], seen: set[str] | None = None) -> list[str]:
    """The functions that the roots reach, in postorder. Those in `seen` are left out, and the rest are added to it."""
    seen, order = set() if seen is None else seen, []
    stack = [(root, False) for root in roots][::-1]
    while stack:
        name, is_done = stack.pop()
        if is_done:
            order.append(name)
        elif name in graph and name not in seen:
            seen.add(name)
            stack += [(name, True), *((callee, False) for callee in graph[name])]
    return order


def recursive_in(graph: CallGraph) -> set[str]:
    """The functions that can reach themselves, by Kosaraju's algorithm for strongly connected components."""
    callers, seen = callers_in(graph), set[str]()
    components = [callees_first(callers, [name], seen) for name in reversed(callees_first(graph, graph))]
    return {name for component in components for name in component if len(component) > 1 or name in graph[name]}


def uncalled(functions: Mapping[str, PrimFunc]) -> list[str]:
    """The functions that no other calls."""
    called = {callee for name, func in functions.items() for callee in callees_of(func) if callee != name}
    return [name for name in functions if name not in called]
