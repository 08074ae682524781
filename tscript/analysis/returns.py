"""The returns that cannot work, which a build and the interpreter refuse alike."""

from __future__ import annotations

from tscript import ops
from tscript.analysis.control import may_finish
from tscript.analysis.conversions import converted
from tscript.arith.analyzer import Analyzer
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import SCALARS, VOID, DType
from tscript.nodes import (
    Allocate,
    AllocBuffer,
    Buffer,
    Call,
    DeclBuffer,
    Expr,
    For,
    Let,
    LoopKind,
    Node,
    PrimFunc,
    Realize,
    Return,
    Var,
    build,
)
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import bound_by, statements

_RETURNABLE = "an integer, a float, a bool, a string, a handle, a buffer that it allocated, or nothing"


def check_returns(func: PrimFunc, result: DType) -> None:
    """Check the returns before lowering, which reshapes allocations. `result` is from `result_of`."""
    needs_value = result is not VOID and VOID not in result.members
    tensors: list[Call] = []
    for stmt in statements(func.body):
        match stmt:
            case For(kind=LoopKind.PARALLEL):
                _check_parallel_loop(stmt)
            case Return(value=None) if needs_value:
                raise ScriptError(f"this returns nothing, but the function returns {result}", stmt.span)
            case Return(value=Expr() as value):
                _check_value(value, result, stmt)
                if isinstance(value, Call) and value.op is ops.TENSOR:
                    tensors.append(value)
    if needs_value and may_finish(func.body):
        message = f"`{func.name}` returns {result}, but can reach its end without a return"
        raise ScriptError(message, func.span, "add a return at the end")
    if tensors:
        _check_tensors(func, tensors)


def _check_parallel_loop(loop: For) -> None:
    for stmt in statements(loop.body):
        if isinstance(stmt, Return):
            hint = "store the answer in a buffer and return it after the loop, or make the loop serial"
            raise ScriptError("a parallel loop cannot return", stmt.span, hint)


def _check_value(value: Expr, result: DType, stmt: Return) -> None:
    for dtype in (value.dtype, result):
        if dtype is VOID or (dtype.is_number and dtype not in SCALARS):
            message = f"a value of type {dtype} cannot be returned: a function can return {_RETURNABLE}"
            raise ScriptError(message, stmt.span)
    try:
        converted(value, result, "the result")
    except ScriptError as error:
        raise error.at(stmt.span) from None


def _check_tensors(func: PrimFunc, tensors: list[Call]) -> None:
    """A returned buffer's memory is allocated as the caller's array, which has just one shape."""
    definers: dict[Expr, Node] = {}
    for node in (*func.params, *statements(func.body)):
        # A realisation gives memory to a buffer that no statement declares.
        for var in [node.region.buffer.data] if isinstance(node, Realize) else bound_by(node):
            definers.setdefault(var, node)
    returned: dict[Node | None, Buffer] = {}
    for tensor in tensors:
        (buffer,) = tensor.args
        assert isinstance(buffer, Buffer)
        origin = definers.get(buffer.data)
        while isinstance(origin, Let) and isinstance(origin.value, Var):
            origin = definers.get(origin.value)
        offset = buffer.elem_offset
        starts_at_zero = is_constant(offset, 0) or isinstance(definers.get(offset), AllocBuffer | DeclBuffer)
        if buffer.strides or not starts_at_zero or not _fills(buffer, origin):
            message = f"`{buffer.name}` cannot be returned: only the whole of a compact T.alloc_buffer can"
            raise ScriptError(message, tensor.span)
        earlier = returned.setdefault(origin, buffer)
        if earlier is not buffer:
            message = f"`{buffer.name}` cannot be returned, since its memory is also returned as `{earlier.name}`"
            raise ScriptError(message, tensor.span)


def _fills(buffer: Buffer, origin: Node | None) -> bool:
    """Whether `origin` allocates just the bytes of a compact buffer."""
    match origin:
        case AllocBuffer(buffer=owner) if owner is buffer:
            return True
        case Realize():
            return origin.region.buffer is buffer
        case AllocBuffer(buffer=owner) if not owner.strides and is_constant(owner.elem_offset, 0):
            allocated = build.product(owner.shape) * owner.dtype.bytes
        case Allocate():
            allocated = build.product(origin.extents) * origin.dtype.bytes
        case _:
            return False
    facts = Analyzer()
    size = facts.form(build.product(buffer.shape) * buffer.dtype.bytes)
    return size.is_stable and size.key == facts.form(allocated).key
