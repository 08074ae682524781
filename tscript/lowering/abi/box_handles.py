"""Retype opaque handles to the FFI's tagged value. After this pass a `T.handle` is only an address.

    def pick(a: T.handle) -> T.handle:          def pick(a: T.any) -> T.any:
        if T.isnullptr(a):                          if T.isnullptr(a):
            T.ret("nothing")                            T.ret(T.box("any", "nothing"))
        T.ret(a)                                    T.ret(a)

A returned allocation becomes a tensor on the heap.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from tscript import ops
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import ANY, HANDLE, VOID_POINTER, DType
from tscript.lowering.context import Context
from tscript.nodes import (
    Allocate,
    Assign,
    Buffer,
    Call,
    Evaluate,
    Expr,
    FuncCall,
    Let,
    LetExpr,
    Local,
    Node,
    PrimFunc,
    Return,
    Stmt,
    Store,
    StringImm,
    Var,
)
from tscript.nodes.build import call, type_annotation
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import rewrite, walk
from tscript.ops.records import Rule
from tscript.ops.signatures import assignable


def box_handles(func: PrimFunc, context: Context) -> PrimFunc:
    boxer = _Boxer(func, context)
    params = [p if p.buffer else p.replace(var=boxer.boxed.get(p.var, p.var)) for p in func.params]
    prologue = [let for param in params for let in boxer.address_of(param.var)]
    body = (*prologue, *rewrite(func.body, boxer.rule))
    return func.replace(params=tuple(params), body=body, result=boxer.result)


def _at_edge(dtype: DType, func: PrimFunc) -> DType:
    """What the type of a parameter or a result becomes."""
    return ANY if dtype is HANDLE and not func.is_packed else dtype


def _converted(value: Expr | Buffer, target: DType) -> Expr:
    if isinstance(value, Buffer):
        return call(ops.BOX, value, dtype=target) if target.is_tagged else call(ops.ADDRESS_OF, value)
    if target.is_tagged and not (value.dtype.is_tagged and assignable(value.dtype, target)):
        return call(ops.BOX, value, dtype=target, span=value.span)
    return call(ops.UNBOX, value, dtype=target) if value.dtype.is_tagged and target.kind == "handle" else value


def _origins(value: Expr) -> Iterator[Expr]:
    """The expressions whose value this one may pass on."""
    pending = [value]
    while pending:
        match pending.pop():
            case Call(op=op, args=args) if op.signature.rule is Rule.CHOICE or op is ops.CAST:
                pending += args[-2:]
            case LetExpr(body=body):
                pending.append(body)
            case origin:
                yield origin


def _opaque_variables(func: PrimFunc, nodes: list[Node]) -> set[Var]:
    """The handles that may hold something other than an address."""
    pending = [p.var for p in func.params if p.var.dtype is HANDLE and not func.is_packed]
    flows: dict[Node, list[Var]] = defaultdict(list)
    for node in nodes:
        if isinstance(node, Let | Local | Assign | LetExpr) and node.var.dtype is HANDLE and node.value is not None:
            for origin in _origins(node.value):
                flows[origin].append(node.var)
                is_call = isinstance(origin, FuncCall) or getattr(origin, "op", None) in (ops.CALL_PACKED, ops.TENSOR)
                if origin.dtype.is_tagged or (is_call and origin.dtype is HANDLE):
                    pending.append(node.var)
    opaque = set()
    while pending:
        if (var := pending.pop()) not in opaque:
            opaque.add(var)
            pending += flows[var]
    return opaque


class _Boxer:
    def __init__(self, func: PrimFunc, context: Context) -> None:
        nodes = list(walk(func.body))
        self.name, self.functions, self.result = func.name, context.functions, _at_edge(func.result, func)
        self.matched = {param.var: param.buffer for param in func.params if param.buffer}
        opaque = _opaque_variables(func, nodes) - self.matched.keys()
        self.boxed: dict[Expr, Var] = {var: var.replace(dtype=ANY) for var in opaque}
        viewed = [self.boxed[n.data] for n in nodes if isinstance(n, Buffer) and n.data in self.boxed]
        self.addresses: dict[Expr, Var] = {var: Var(f"{var.name}_data", VOID_POINTER) for var in viewed}
        self.tensors: dict[Expr, tuple[Var, Buffer]] = {}
        allocated = {node.var for node in nodes if isinstance(node, Allocate)}
        for node in nodes:
            if isinstance(node, Call) and node.op is ops.TENSOR:
                buffer = node.args[0]
                if buffer.data not in allocated or buffer.strides or not is_constant(buffer.elem_offset, 0):
                    message = f"`{buffer.name}` cannot be returned: only the whole of a compact T.alloc_buffer can"
                    raise ScriptError(message, node.span)
                self.tensors.setdefault(buffer.data, (Var(f"{buffer.name}_tensor", ANY), buffer))

    def address_of(self, var: Var) -> list[Stmt]:
        """Defines the pointer through which buffers view a boxed handle, if any do."""
        return [Let(_converted(var, VOID_POINTER), self.addresses[var])] if var in self.addresses else []

    def rule(self, node: Node) -> Node | list[Stmt] | None:
        match node:
            case Var():
                return _converted(self.matched[node], ANY) if node in self.matched else self.boxed.get(node)
            case Buffer() if node.data in self.addresses:
                return node.replace(data=self.addresses[node.data])
            case Call():
                return self._call(node)
            case FuncCall():
                return self._sibling_call(node)
            case Let() | Local() | Assign() | LetExpr():
                if node.value is not None and (value := _converted(node.value, node.var.dtype)) is not node.value:
                    node = node.replace(value=value)
                return [node, *self.address_of(node.var)] if isinstance(node, Let | Local) else node
            case Return(value=Expr() as value):
                return node.replace(value=_converted(value, self.result))
            case Store() if node.value.dtype.is_tagged:
                return node.replace(value=_converted(node.value, node.buffer.dtype))
            case Evaluate(value=Call(op=ops.CHECKED_UNBOX, args=(Call(op=ops.CALL_PACKED) as unused, _))):
                return node.replace(value=unused)
            case Allocate() if node.var in self.tensors:
                tensor, buffer = self.tensors[node.var]
                new = call(ops.NEW_TENSOR, type_annotation(buffer.dtype), *buffer.shape)
                return [Let(new, tensor, span=node.span), Let(_converted(tensor, node.var.dtype), node.var)]
        return None

    def _call(self, node: Call) -> Expr | None:
        op, args = node.op, node.args
        if op is ops.TENSOR:
            return self.tensors[args[0].data][0]
        if op is ops.CALL_PACKED:
            boxed = [arg if isinstance(arg, Expr) and arg.dtype.is_tagged else _converted(arg, ANY) for arg in args]
            answer = node.replace(args=tuple(boxed), dtype=ANY)
            if node.dtype in (HANDLE, ANY):
                return answer
            callee = f"`{args[0].value}`" if isinstance(args[0], StringImm) else "a packed call"
            return call(ops.CHECKED_UNBOX, answer, StringImm(f"{self.name}: the result of {callee}"), dtype=node.dtype)
        if not node.dtype.is_tagged and not any(isinstance(arg, Expr) and arg.dtype.is_tagged for arg in args):
            return None
        dtype = ANY if node.dtype is HANDLE else node.dtype
        if op is ops.CAST:
            return _converted(args[0], dtype)
        if op.signature.rule is Rule.CHOICE:
            arms = [_converted(arm, dtype) for arm in args[1:]]
            return call(op, args[0], *arms, span=node.span)
        if op in (ops.EQ, ops.NE, ops.REINTERPRET):
            return node.replace(args=tuple(_converted(arg, HANDLE) for arg in args))
        return None

    def _sibling_call(self, node: FuncCall) -> FuncCall:
        callee, args = self.functions[node.callee], []
        for param, arg in zip(callee.params, node.args, strict=True):
            if param.buffer is None:
                arg = _converted(arg, _at_edge(param.var.dtype, callee))
            elif isinstance(arg, Call) and arg.op is ops.BOX:
                arg = arg.args[0]
            args.append(
                arg if isinstance(arg, Buffer) or not param.buffer else _converted(arg, param.buffer.data.dtype)
            )
        return node.replace(args=tuple(args), dtype=_at_edge(node.dtype, callee))
