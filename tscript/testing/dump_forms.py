"""The forms that each kernel takes along TVM's dumps, as modules that can run."""

from __future__ import annotations

from collections.abc import Iterator

from tscript import ops
from tscript.analysis.calls import callees_of
from tscript.analysis.threads import calls_in, device_kernels, launched_by
from tscript.driver import with_callees
from tscript.nodes import Allocate, Block, Body, DeclBuffer, IRModule, Node, PrimFunc, Program, Var, as_module
from tscript.nodes.equality import first_difference
from tscript.nodes.traversal import rewrite, rewrite_bodies, rewrite_statements, statements


class Forms:
    """TVM's last passes dump a host's code and its device kernels apart, so each is joined with the other's latest."""

    def __init__(self) -> None:
        self._hosts: dict[str, dict[str, PrimFunc]] = {}  # each with what it calls
        self._devices: dict[str, PrimFunc] = {}
        self._latest: dict[str, IRModule] = {}

    def changed_in(self, dump: Program) -> Iterator[tuple[str, IRModule]]:
        """The name and the new form of each kernel that the next dump changes."""
        functions = {name: _mended(func) for name, func in as_module(dump).prim_funcs.items()}
        devices = device_kernels(functions)
        self._devices |= devices
        used = {name for host in (functions, *self._hosts.values()) for name in _started(host)} if devices else set()
        entries = [name for name, func in functions.items() if (func.symbol or name) not in used & devices.keys()]
        module = IRModule(tuple(functions.values()))
        self._hosts |= {name: as_module(with_callees(module, name)).prim_funcs for name in entries}
        for name, host in self._hosts.items():
            if name in entries or (devices and devices.keys() & _started(host)):
                launched = [self._devices[each] for each in sorted(_started(host) & self._devices.keys())]
                form = IRModule(tuple(({func.name: func for func in launched} | host).values()))
                if name not in self._latest or first_difference(self._latest[name], form):
                    self._latest[name] = form
                    yield name, form


def _started(functions: dict[str, PrimFunc]) -> set[str]:
    """The names that they call or launch."""
    launches = (launched_by(call) for func in functions.values() for call in calls_in(func, *ops.LAUNCHES))
    return {*filter(None, launches), *(name for func in functions.values() for name in callees_of(func))}


def _mended(func: PrimFunc) -> PrimFunc:
    """Without two faults of TVM's own that change no result."""
    return _views_after_allocations(rewrite_statements(func, _without_regions))


def _without_regions(stmt: Node) -> Node | None:
    """Some passes leave variables in them that nothing defines."""
    return stmt.replace(reads=None, writes=None) if isinstance(stmt, Block) else None


def _views_after_allocations(func: PrimFunc) -> PrimFunc:
    """A device kernel may start with views of memory that it allocates later. Only a name joins them in the text."""
    early: dict[tuple[str, object], Var] = {}
    allocated: dict[Node, Var] = {}
    defined: set[Node] = {param.var for param in func.params}
    for stmt in statements(func) if device_kernels({func.name: func}) else ():
        if isinstance(stmt, DeclBuffer) and isinstance(data := stmt.buffer.data, Var) and data not in defined:
            early[data.name, data.dtype] = data
        elif isinstance(stmt, Allocate):
            defined.add(stmt.var)
            if (view := early.pop((stmt.var.name, stmt.var.dtype), None)) is not None:
                allocated[view] = stmt.var

    def without_early_views(body: Body) -> Body:
        return tuple(stmt for stmt in body if not (isinstance(stmt, DeclBuffer) and stmt.buffer.data in allocated))

    return rewrite(rewrite_bodies(func, without_early_views), allocated.get) if allocated else func
