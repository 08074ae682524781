"""Which parameters of a lowered function may be given the same array."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from tscript.nodes import Attr, Buffer, DeclBuffer, For, FuncCall, Load, Node, PrimFunc, Stmt, Store, Var, While
from tscript.nodes.traversal import bottom_up, children


class _Use(NamedTuple):
    time: int  # counts the statements outside loops
    element: object  # equal for two uses in one loop with one index
    writes: bool


class _Place(NamedTuple):
    pointers: Mapping[Any, Node]  # the parameter's memory that each name points to
    callers: tuple[str, ...]
    loop: object  # the innermost one, on this path of calls
    in_loop: bool


class Aliasing:
    """The accesses that a function and its callees make to the memory of its buffer parameters."""

    def __init__(self, func: PrimFunc, functions: Mapping[str, PrimFunc]) -> None:
        self._uses: dict[Node, list[_Use]] = defaultdict(list)
        self._escaped: set[Node] = set()  # whose address is taken, so that any use is possible
        self._numbers: dict[Node, int] = {}
        self._forms: dict[object, int] = {}
        pointers = {param.buffer.data: param.buffer.data for param in func.params if param.buffer}
        top = _Place(pointers, (func.name,), None, False)
        stack: list[tuple[Node, _Place]] = [(stmt, top) for stmt in reversed(func.body)]
        time = 0
        while stack:
            node, place = stack.pop()
            time += isinstance(node, Stmt) and not place.in_loop
            stack += reversed(self._visit(node, place, time, functions))

    def _visit(
        self, node: Node, place: _Place, time: int, functions: Mapping[str, PrimFunc]
    ) -> list[tuple[Node, _Place]]:
        below = children(node)
        if isinstance(node, Load | Store):
            below.remove(node.buffer)
            if (memory := place.pointers.get(node.buffer.data)) is not None:
                element = place.loop, node.buffer.dtype.bytes, *map(self._number, node.indices)
                self._uses[memory].append(_Use(time, element, isinstance(node, Store)))
        elif node in place.pointers:
            self._escaped.add(place.pointers[node])
        elif isinstance(node, For | While):
            place = place._replace(loop=object(), in_loop=True)
        elif isinstance(node, DeclBuffer | Attr):
            return []
        elif isinstance(node, FuncCall) and node.callee in functions and node.callee not in place.callers:
            callee, passed, others = functions[node.callee], {}, []
            for param, arg in zip(callee.params, node.args, strict=True):
                if arg in place.pointers:
                    passed[param.buffer.data if param.buffer else param.var] = place.pointers[arg]
                elif isinstance(arg, Buffer) and arg.data in place.pointers and param.buffer and _is_whole(arg):
                    passed[param.buffer.data] = place.pointers[arg.data]
                else:
                    others.append((arg, place))
            inside = _Place(passed, (*place.callers, node.callee), object(), place.in_loop)
            return [*others, *[(stmt, inside) for stmt in callee.body if passed]]
        return [(child, place) for child in below]

    def _number(self, index: Node) -> int:
        """The same for two indices that are the same operators on the same variables."""
        for node in bottom_up(index, self._numbers):
            form = type(node), node.roles.data(node), *[self._numbers[child] for child in children(node)]
            self._numbers[node] = self._forms.setdefault(node if isinstance(node, Var) else form, len(self._forms))
        return self._numbers[index]

    def is_elementwise(self, first: Buffer, second: Buffer) -> bool:
        """Whether each loop uses the same elements of both, from the first write of either to the last use of both.

        Then no order of iterations, or of lanes, changes what happens when the two are one array.
        """
        if self._escaped & {first.data, second.data}:
            return False
        uses = self._uses[first.data], self._uses[second.data]
        start = min([use.time for use in uses[0] + uses[1] if use.writes], default=0)
        end = min(each[-1].time if each else -1 for each in uses)
        left, right = ({use.element for use in each if start <= use.time <= end} for each in uses)
        return left == right


def _is_whole(buffer: Buffer) -> bool:
    return getattr(buffer.elem_offset, "value", None) == 0
