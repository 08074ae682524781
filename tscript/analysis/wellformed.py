"""Whether IR means anything: each variable is defined once and used in its scope, and the types agree."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tscript import nodes as n
from tscript import ops
from tscript.core.diagnostics import ScriptError
from tscript.core.trampoline import Task, run
from tscript.nodes import build
from tscript.nodes.traversal import bound_by, children, walk
from tscript.ops.signatures import assignable, result_type


class IllFormed(ScriptError):
    """A fault in IR, which may have no text. `node` is the guilty node."""

    def __init__(self, message: str, node: n.Node | None = None, hint: str | None = None) -> None:
        super().__init__(message, None if node is None else node.span, hint)
        self.node = node


def check_well_formed(program: n.PrimFunc | n.IRModule) -> None:
    """Raise IllFormed, a ScriptError, for the first fault."""
    functions = n.as_module(program).prim_funcs
    for func in functions.values():
        for node in walk(func):
            try:
                _check_types(node, functions)
            except ScriptError as error:
                raise IllFormed(error.message, node, error.hint) from None
        check_scopes(func)


def check_scopes(func: n.PrimFunc) -> None:
    """The part of the check that reading does not ensure by construction."""
    run(_Scopes().function(func))


class _Scopes:
    def __init__(self) -> None:
        self.visible: dict[n.Node, None] = {}  # in order of definition, with the buffers whose layouts were checked
        self.defined: set[n.Var] = set()
        self.loop_variables: list[n.Var] = []
        self.hidden: set[n.Var] = set()  # the variables of loops outside the nearest block that has axes
        self.loop_depth = 0
        self.assigned: set[n.Var] = set()
        self.in_layouts: dict[n.Var, tuple[n.Buffer, n.Node]] = {}  # mutable variables, which must not be assigned

    def function(self, func: n.PrimFunc) -> Task[None]:
        for param in func.params:
            self.define(param.var, param)
        for param in func.params:
            self.define_new(param)
        for param in func.params:
            self.use(children(param), param)
        yield self.body(func.body)
        for var in walk(func.attrs):
            if isinstance(var, n.Var) and var in self.defined and var not in self.visible:
                raise IllFormed(f"an attribute of the function uses `{var.name}`, which only its body has", func)
        for var, (buffer, site) in self.in_layouts.items():
            if var in self.assigned:
                message = f"the layout of `{buffer.name}` uses `{var.name}`, which is assigned again"
                raise IllFormed(message, site, "copy it to a new name first")

    def define(self, var: n.Var, site: n.Node) -> None:
        if var in self.defined:
            raise IllFormed(f"`{var.name}` is defined twice", site, "each definition needs a variable of its own")
        if var.mutable != isinstance(site, n.Local):
            kind = "mutable" if var.mutable else "immutable"
            raise IllFormed(f"`{var.name}` is {kind}, so a {type(site).__name__} cannot define it", site)
        self.defined.add(var)
        self.visible[var] = None

    def define_new(self, site: n.Node) -> None:
        """A match defines the variables that it meets first, and checks the others."""
        self.visible.update(dict.fromkeys(bound_by(site)))

    def leave(self, mark: int) -> None:
        while len(self.visible) > mark:
            self.visible.popitem()

    def use(self, roots: Iterable[n.Node | None], site: n.Node) -> None:
        visible, hidden = self.visible, self.hidden
        stack: list[Any] = [root for root in roots if root is not None]
        while stack:
            node = stack.pop()
            kind = type(node)
            if kind is n.Call:
                stack += node.args
            elif kind is n.Var:
                if node not in visible or node in hidden:
                    raise self.unbound(node, site)
            elif kind is n.Buffer:
                if node not in visible:
                    self.layout(node, site)
            elif kind is n.LetExpr:
                stack += (len(visible), node.body, (node.var,), node.value)
            elif kind is tuple:
                visible[node[0]] = None
            elif kind is int:
                self.leave(node)
            elif kind is not n.IntImm:
                stack += children(node)

    def layout(self, buffer: n.Buffer, site: n.Node) -> None:
        for var in walk(buffer):
            if type(var) is not n.Var:
                continue
            if var.mutable:
                self.in_layouts.setdefault(var, (buffer, site))
            if var is buffer.data and var not in self.visible:
                hint = "allocate it with T.alloc_buffer, or give it `data`"
                raise IllFormed(f"the buffer `{buffer.name}` has no memory here", site, hint)
            if var not in self.visible:
                raise self.unbound(var, site)
        self.visible[buffer] = None

    def unbound(self, var: n.Var, site: n.Node) -> ScriptError:
        if var in self.visible:
            message = f"a block that has axes cannot use the outer loop's `{var.name}`"
            return IllFormed(message, site, "give it an axis, and use that")
        if var in self.defined:
            return IllFormed(f"`{var.name}` is used outside its scope", site)
        hint = "a declared size gets its value by standing alone in the shape or strides of a matched buffer"
        return IllFormed(f"`{var.name}` is used, but nothing gives it a value", site, hint)

    def body(self, body: n.Body, block: n.Block | None = None) -> Task[None]:
        mark = len(self.visible)
        regions_at = n.leading_buffers(body) if block else -1
        for position, stmt in enumerate((*body, None)):
            if block and position == regions_at:
                self.use((*(block.reads or ()), *(block.writes or ())), block)
            if isinstance(stmt, n.Init) and position != regions_at:
                raise IllFormed("a block has one T.init, which stands directly in it", stmt)
            if stmt is not None:
                yield self.statement(stmt)
        self.leave(mark)

    def statement(self, stmt: n.Stmt) -> Task[None] | None:
        if isinstance(stmt, n.For | n.While):
            return self.loop(stmt)
        if isinstance(stmt, n.Block):
            return self.block(stmt)
        if isinstance(stmt, n.If):
            return self.branches(stmt)
        if isinstance(stmt, n.Scope | n.Init):
            return self.body(stmt.body)
        if isinstance(stmt, n.Break | n.Continue) and not self.loop_depth:
            raise IllFormed(f"`{type(stmt).__name__.lower()}` is outside any loop", stmt)
        if isinstance(stmt, n.Attr):
            # The subject of an attribute is only a label. The oldest way to launch a thread is one, though.
            if isinstance(stmt.subject, n.IterVar):
                self.visible[stmt.subject.var] = None
            self.use([stmt.value], stmt)
        elif isinstance(stmt, n.MatchBuffer):
            self.use([stmt.source], stmt)
            self.define_new(stmt)
            self.use([stmt.buffer], stmt)
        elif isinstance(stmt, n.AllocBuffer | n.Realize):
            buffer = stmt.region.buffer if isinstance(stmt, n.Realize) else stmt.buffer
            layout = (buffer.data, buffer.elem_offset, *buffer.strides)
            self.visible.update({var: None for var in layout if isinstance(var, n.Var)})
            self.use(children(stmt), stmt)
        elif isinstance(stmt, n.Let | n.Local | n.Allocate | n.AllocateConst | n.LaunchThread):
            operands = list(children(stmt))
            operands.remove(stmt.var)
            self.use(operands, stmt)
            if isinstance(stmt, n.LaunchThread):
                self.defined.discard(stmt.var)
            self.define(stmt.var, stmt)
        else:
            if isinstance(stmt, n.Assign):
                self.assigned.add(stmt.var)
            self.use(children(stmt), stmt)
        return None

    def branches(self, stmt: n.If) -> Task[None]:
        self.use([stmt.condition], stmt)
        yield self.body(stmt.then)
        yield self.body(stmt.orelse)

    def loop(self, loop: n.For | n.While) -> Task[None]:
        mark, count = len(self.visible), len(self.loop_variables)
        if isinstance(loop, n.For):
            self.use((loop.start, loop.stop, loop.step), loop)
            self.define(loop.var, loop)
            self.loop_variables.append(loop.var)
        else:
            self.use([loop.condition], loop)
        self.loop_depth += 1
        yield self.body(loop.body)
        self.loop_depth -= 1
        del self.loop_variables[count:]
        self.leave(mark)

    def block(self, block: n.Block) -> Task[None]:
        mark, hidden = len(self.visible), self.hidden
        self.use((block.predicate, *(axis.value for axis in block.axes)), block)
        for axis in block.axes:
            self.use((axis.start, axis.stop), axis)
            self.define(axis.var, axis)
        if block.axes:
            self.hidden = hidden | set(self.loop_variables)
        yield self.body(block.body, block)
        self.hidden = hidden
        self.leave(mark)


def _expect(found: Any, wanted: Any, what: str) -> None:
    if not assignable(found, wanted):
        raise ScriptError(f"{what} is {found}, where {wanted} is needed")


def _check_types(node: n.Node, functions: dict[str, n.PrimFunc]) -> None:
    for name, value in zip(node.roles.child_names, node.roles.children(node), strict=True):
        holds_statements = name in ("body", "then", "orelse") and isinstance(value, tuple)
        for child in value if isinstance(value, tuple) else () if value is None else (value,):
            if not isinstance(child, n.Node) or isinstance(child, n.Stmt) != holds_statements:
                raise ScriptError(f"the {name} of a {type(node).__name__} cannot hold {type(child).__name__}")
    if isinstance(node, n.Call):
        wanted = result_type(node.op, [build.operand_type(arg) for arg in node.args], node.dtype)
        _expect(node.dtype, wanted, f"T.{node.op.name}")
        if node.op is ops.ADDRESS_OF and not isinstance(node.args[0], n.Load):
            raise ScriptError("T.address_of takes an element of a buffer")
    elif isinstance(node, n.IntImm):
        if type(node.value) is not int or node.dtype.is_vector or node.dtype.kind == "float":
            raise ScriptError(f"an IntImm cannot hold {node.value!r} as {node.dtype}")
        build.const(node.value, node.dtype)
    elif isinstance(node, n.Load | n.Store):
        build.check_indices(node.buffer, node.indices)
        if isinstance(node, n.Store):
            _expect(node.value.dtype, n.access_type(node.buffer, node.indices), "the stored value")
    elif isinstance(node, n.Let | n.Local | n.Assign | n.LetExpr):
        if not isinstance(node.var, n.Var):
            raise ScriptError(f"a {type(node).__name__} needs a variable, not {type(node.var).__name__}")
        if node.value is not None:
            _expect(node.value.dtype, node.var.dtype, f"the value of `{node.var.name}`")
        if isinstance(node, n.Assign) and not node.var.mutable:
            raise ScriptError(f"`{node.var.name}` is assigned, but is not a mutable local")
    elif isinstance(node, n.For):
        for bound in (node.start, node.stop, node.stop if node.step is None else node.step):
            _expect(bound.dtype, node.var.dtype, f"a bound of `{node.var.name}`")
    elif isinstance(node, n.If | n.While | n.Assert):
        if node.condition.dtype.is_vector or node.condition.dtype.kind not in ("bool", "int", "uint"):
            raise ScriptError(f"a condition must be a bool, not {node.condition.dtype}")
    elif isinstance(node, n.FuncCall):
        if node.callee not in functions:
            raise ScriptError(f"there is no function `{node.callee}` to call")
        if len(node.args) != (count := len(functions[node.callee].params)):
            raise ScriptError(f"`{node.callee}` takes {count} arguments, not {len(node.args)}")
