"""A call of a tensor function to steps.

A kernel that is a row of plain loop nests is taken apart: each nest becomes a step, and each temporary a storage. So
the later stages see the same steps whether or not TVM has fused the module.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tscript import nodes as n
from tscript.analysis.effects import Effects
from tscript.analysis.results import result_of
from tscript.core.diagnostics import ScriptError, counted
from tscript.core.dtypes import HANDLE, SCALARS, VOID
from tscript.graph.sizes import Scope, Sizes
from tscript.graph.steps import Launch, NestLaunch, NotBuilt, Role, Tensor
from tscript.graph.weights import CONSTANT_PREFIX
from tscript.nodes import build
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import rewrite, statements, walk
from tscript.ops.records import Effect

_IN_NESTS = (n.For, n.Block, n.Init, n.Store, n.Let, n.Local, n.Assign, n.If)


class _Piece(NamedTuple):
    kernel: n.PrimFunc
    buffers: list[n.Buffer]  # the whole kernel's buffers that this piece's parameters stand for
    written: frozenset[int]


class Kernels:
    def __init__(self, functions: Mapping[str, n.PrimFunc], sizes: Sizes, *, splits: bool) -> None:
        self.sizes, self.splits, self.effects = sizes, splits, Effects(functions)
        self._bodies: dict[n.PrimFunc, n.Body | None] = {}
        self._pieces: dict[object, list[_Piece]] = {}

    def launch(self, kernel: n.PrimFunc, args: Sequence[object], fresh: Sequence[object] = ()) -> None:
        """`fresh` are the arguments that are made for this call."""
        scope: Scope = {}
        passed = self._matched(kernel, args, scope)
        written = self.effects.written_arguments(kernel.name)
        changed = self.effects.written[kernel.name]
        outputs = {at for at, p in enumerate(kernel.params) if (p.buffer.data if p.buffer else p.var) in changed}
        for at in outputs:
            if isinstance(arg := passed[at], Tensor) and arg.storage.role is Role.WEIGHT and written is not None:
                raise ScriptError(f"`{kernel.name}` writes `{kernel.params[at].name}`, which is a constant")
        outputs = {
            at for at in outputs if isinstance(arg := passed[at], Tensor) and arg.storage.role is not Role.WEIGHT
        }
        if kernel not in self._bodies:
            self._bodies[kernel] = _row_of_nests(kernel) if self.splits else None
        if (body := self._bodies[kernel]) and all(passed[at] in fresh for at in outputs):
            self._launch_nests(kernel, body, passed, scope)
        else:
            guard, span = self.sizes.guard, self.sizes.span
            self.sizes.steps.append(
                Launch(passed, kernel, written is None, written=frozenset(outputs), guard=guard, span=span)
            )

    def _matched(self, kernel: n.PrimFunc, args: Sequence[object], scope: Scope) -> tuple[Tensor | n.Expr, ...]:
        """The arguments, in the shapes that the kernel declares. Its sizes and scalars are put in `scope`."""
        if len(args) != len(kernel.params):
            takes = counted(len(kernel.params), "argument")
            raise ScriptError(
                f"`{kernel.name}` takes {takes}, but this call has {len(args)} with its outputs and sizes"
            )
        if kernel.is_packed or result_of(kernel) is not VOID:
            raise NotBuilt(f"a Relax function cannot call `{kernel.name}`, which returns a value")
        pairs: list[tuple[n.Expr, n.Expr, str]] = []
        for param, arg in zip(kernel.params, args, strict=True):
            what, buffer = f"`{param.name}` of `{kernel.name}`", param.buffer
            if isinstance(arg, n.Expr) and param.var.dtype.is_number:
                scope[param.var] = arg
            elif not isinstance(arg, Tensor) or param.var.dtype.is_number:
                raise ScriptError(f"{what} must be {'a scalar' if param.var.dtype.is_number else 'a tensor'}")
            elif buffer and (buffer.dtype is not arg.dtype or len(buffer.shape) != len(arg.shape)):
                declared, found = (f"{each.dtype} with {len(each.shape)} dimensions" for each in (buffer, arg))
                raise ScriptError(f"{what} is {declared}, but `{arg.storage.name}` is {found}")
            elif buffer:
                pairs += [(size, arg.shape[axis], f"axis {axis} of {what}") for axis, size in enumerate(buffer.shape)]
        self.sizes.match(pairs, scope)
        return tuple(self._argument(param, arg, scope) for param, arg in zip(kernel.params, args, strict=True))

    def _argument(self, param: n.Param, arg: object, scope: Scope) -> Tensor | n.Expr:
        if isinstance(arg, Tensor):
            return Tensor(arg.storage, self._shape(param.buffer, scope)) if param.buffer else arg
        return self.sizes.evaluated(param.var, scope)

    def _shape(self, buffer: n.Buffer, scope: Scope) -> tuple[n.Expr, ...]:
        return self.sizes.shape(self.sizes.evaluated(size, scope) for size in buffer.shape)

    def _launch_nests(self, kernel: n.PrimFunc, body: n.Body, args: Sequence[Tensor | n.Expr], scope: Scope) -> None:
        sizes, origin = self.sizes, object()
        tensors = {
            p.buffer: arg for p, arg in zip(kernel.params, args, strict=True) if p.buffer and isinstance(arg, Tensor)
        }
        for buffer in (stmt.buffer for stmt in body if isinstance(stmt, n.AllocBuffer)):
            tensors[buffer] = sizes.new_tensor(buffer.name, buffer.dtype, self._shape(buffer, scope))
        literals = {buffer: value for buffer, tensor in tensors.items() if (value := _literal(tensor)) is not None}
        scalars = [sizes.size(value) if value.dtype.is_integer else value for value in scope.values()]
        key = kernel, *scalars, *((buffer, tensors[buffer].storage) for buffer in literals)
        if key not in self._pieces:
            values = {var: sizes.evaluated(var, scope) for var in scope if isinstance(var, n.Var)}
            nests = [stmt for stmt in body if not isinstance(stmt, n.AllocBuffer)]
            self._pieces[key] = [_piece(kernel, nest, tensors, values, literals) for nest in nests]
        for piece in self._pieces[key]:
            passed = tuple(tensors[buffer] for buffer in piece.buffers)
            launch = NestLaunch(
                passed, piece.kernel, origin=origin, written=piece.written, guard=sizes.guard, span=sizes.span
            )
            sizes.steps.append(launch)


def _literal(tensor: Tensor) -> n.Expr | None:
    """The one element of a constant of the script, such as a bound of a clip."""
    data = tensor.storage.data
    if not data or data.shape or not tensor.storage.name.startswith(CONSTANT_PREFIX) or data.dtype not in SCALARS:
        return None
    array = data.numpy()  # which has only the bits of a type that NumPy lacks
    return build.const(array.item(), data.dtype) if array.dtype.name == data.dtype.name else None


def _piece(
    kernel: n.PrimFunc,
    nest: n.Stmt,
    tensors: Mapping[n.Buffer, Tensor],
    values: Mapping[n.Var, n.Expr],
    literals: Mapping[n.Buffer, n.Expr],
) -> _Piece:
    """One nest as a function of its buffers, in which the sizes are the graph's."""
    own: dict[n.Buffer, n.Buffer] = {}

    def rule(node: n.Node) -> n.Node | None:
        if isinstance(node, n.Load) and node.buffer in literals:
            return literals[node.buffer]
        if isinstance(node, n.Load | n.Store):
            old = node.buffer
            return node.replace(buffer=own.setdefault(old, build.new_buffer(old.name, tensors[old].shape, old.dtype)))
        if isinstance(node, n.Block):
            hints = zip(node.attrs.keys, node.attrs.values, strict=True)
            stale = [key for key, value in hints if any(isinstance(each, n.Buffer) for each in walk(value))]
            return node.replace(reads=None, writes=None, attrs=node.attrs.without(*stale))
        return values.get(node) if isinstance(node, n.Var) else None

    body = rewrite((nest,), rule, lambda node: not isinstance(node, n.Buffer | n.Region))
    stored = {stmt.buffer for stmt in statements(body) if isinstance(stmt, n.Store)}
    written = frozenset(at for at, buffer in enumerate(own.values()) if buffer in stored)
    return _Piece(kernel_of(kernel.name, list(own.values()), body).replace(span=kernel.span), list(own), written)


def kernel_of(name: str, buffers: Sequence[n.Buffer], body: n.Body) -> n.PrimFunc:
    return n.PrimFunc(name, tuple(n.Param(n.Var(buffer.name, HANDLE), buffer) for buffer in buffers), body)


def _row_of_nests(kernel: n.PrimFunc) -> n.Body | None:
    """The kernel's body, if that is only allocations and unscheduled nests, and no two nests write one buffer."""
    body = kernel.body
    if len(body) == 1 and isinstance(root := body[0], n.Block) and not root.axes and root.predicate is None:
        body = root.body if not any(isinstance(stmt, n.Init | n.Let | n.Local) for stmt in root.body) else body
    buffers = {param.buffer for param in kernel.params if param.buffer}
    buffers |= {stmt.buffer for stmt in body if isinstance(stmt, n.AllocBuffer)}
    nests = [stmt for stmt in body if not isinstance(stmt, n.AllocBuffer)]
    is_ours = any(key.startswith("tscript.") for key in kernel.attrs.keys)
    if is_ours or any(b.strides or not is_constant(b.elem_offset, 0) or b.scope != "global" for b in buffers):
        return None
    if len({buffer.data for buffer in buffers}) < len(buffers) or not all(
        isinstance(s, n.For | n.Block | n.Store) for s in nests
    ):
        return None
    inside = walk(nests, lambda node: not isinstance(node, n.Buffer | n.Region))
    writers = Counter(b for nest in nests for b in {s.buffer for s in statements(nest) if isinstance(s, n.Store)})
    return body if all(_is_plain(node, buffers) for node in inside) and set(writers.values()) == {1} else None


def _is_plain(node: n.Node, buffers: set[n.Buffer]) -> bool:
    match node:
        case n.For():
            return node.kind is n.LoopKind.SERIAL and not node.annotations
        case n.Load() | n.Store():
            return (
                node.buffer in buffers and node.predicate is None and not any(i.dtype.is_vector for i in node.indices)
            )
        case n.Stmt():
            return isinstance(node, _IN_NESTS)
        case n.Call():
            return (
                node.op.effect is Effect.PURE
                and node.dtype.is_number
                and not any(isinstance(a, n.Buffer) for a in node.args)
            )
        case n.Var():
            return node.dtype.is_number
    return not isinstance(node, n.FuncCall)
