"""Say who holds each reference to a tagged value.

Every expression then gives a borrowed value. A mutable local owns what it holds, and so does the caller a result.

    s: T.local[T.string] = name                 s: T.local[T.string] = T.retain(name)
                                                T.release_on_exit(s)
    s = s + "!"                                 new_s: T.string = T.string_join(s, "!")
                                                T.release(s)
                                                s = new_s
    T.ret(T.string_length(s + s))               T.ret(T.string_length(T.temporary(T.string_join(s, s))))
"""

from __future__ import annotations

from tscript import ops
from tscript.core.dtypes import STRING
from tscript.lowering.context import Context
from tscript.nodes import Assign, Call, Evaluate, Expr, FuncCall, Let, Local, Node, PrimFunc, Return, StringImm, Var
from tscript.nodes.build import call
from tscript.nodes.traversal import rewrite


def manage_ownership(func: PrimFunc, context: Context) -> PrimFunc:
    return func.replace(body=rewrite(func.body, _rule))


def _owned(value: Expr) -> Expr:
    match value:
        case Call(op=ops.TEMPORARY, args=(Expr() as new,)):
            return new
    return call(ops.RETAIN, value)


def _lasts(value: Expr) -> bool:
    """Whether a borrowed value is sure to live to the end of the body."""
    match value:
        case Call(op=ops.TEMPORARY) | StringImm() | Var(mutable=False):
            return True
    return False


def _rule(node: Node) -> Node | list[Node] | None:
    match node:
        case Call() | FuncCall() if node.dtype.is_tagged and (isinstance(node, FuncCall) or node.op.owns):
            return call(ops.TEMPORARY, node)
        case Call(op=ops.STRUCT_SET) if node.args[-1].dtype.is_tagged:
            return node.replace(args=(*node.args[:-1], _owned(node.args[-1])))
        case Let() if node.var.dtype.is_tagged and not _lasts(node.value):
            return node.replace(value=call(ops.TEMPORARY, _owned(node.value)))
        case Local() if node.var.dtype.is_tagged:
            first = StringImm("") if node.value is None and node.var.dtype is STRING else node.value
            owner = node if first is None else node.replace(value=_owned(first))
            return [owner, Evaluate(call(ops.RELEASE_ON_EXIT, node.var))]
        case Assign() if node.var.dtype.is_tagged:
            new = Var(f"new_{node.var.name}", node.value.dtype)
            return [Let(_owned(node.value), new), Evaluate(call(ops.RELEASE, node.var)), node.replace(value=new)]
        case Return(value=Expr() as value) if value.dtype.is_tagged:
            return node.replace(value=_owned(value))
    return None
