"""Turns the intrinsics of other compilers that a CPU can run into operators: `T.dp4a`, and LLVM's math."""

from __future__ import annotations

from tscript import ops
from tscript.core.dtypes import INT8, INT32, UINT8, DType
from tscript.lowering.context import Context
from tscript.nodes import Call, Expr, IntImm, LetExpr, Load, Node, PrimFunc, Shuffle, StringImm, Var, build
from tscript.nodes.folding import can_drop
from tscript.nodes.traversal import rewrite

_BYTES = 4


def lower_intrinsics(func: PrimFunc, context: Context) -> PrimFunc:
    def rule(node: Node) -> Expr | None:
        if not isinstance(node, Call):
            return None
        if node.op in ops.LLVM_CALLS:
            return _from_llvm(node, context.options.exact)
        return _as_products(node) if node.op is ops.DP4A and ops.is_dp4a(_types(node)) else None

    return rewrite(func, rule)


def _types(call: Call) -> list[DType]:
    return [build.operand_type(arg) for arg in call.args]


def _from_llvm(call: Call, is_exact: bool) -> Expr | None:
    name = call.args[0].value if call.args and isinstance(call.args[0], StringImm) else ""
    if (op := ops.llvm_operator(name, _types(call)[1:], call.dtype)) is None:
        return None
    args = call.args[-len(op.signature.params) :]
    if name == ops.FMULADD and not is_exact:  # the C compiler fuses it where that is faster
        return build.call(ops.ADD, build.call(ops.MUL, *args[:2]), args[2], span=call.span)
    return build.call(op, *args, span=call.span)


def _as_products(call: Call) -> Expr:
    """`T.dp4a` as plain loads and products, which analyses follow. The vectorizer finds the instruction again."""
    is_plain = all(map(can_drop, call.args))
    names = [arg if is_plain and _ramp(arg) else Var("bytes", arg.dtype) for arg in call.args[:2]]
    total: Expr = build.cast(call.args[2], INT32) if call.args[2:] else IntImm(0)
    for byte in range(_BYTES):
        a, b = (build.cast(_byte(name, byte), INT32) for name in names)
        total = total + a * b
    for arg, name in reversed(list(zip(call.args, names, strict=False))):
        total = LetExpr(arg, name, total) if isinstance(name, Var) else total
    return total


def _ramp(operand: Expr) -> tuple[Expr, Expr] | None:
    """The start and the stride of a plain load of bytes."""
    match operand:
        case Load(indices=(*_, Call(op=ops.RAMP, args=(start, stride))), predicate=None):
            return (start, stride) if operand.buffer.dtype in (INT8, UINT8) else None
    return None


def _byte(operand: Expr, byte: int) -> Expr:
    if isinstance(operand, Load) and (ramp := _ramp(operand)):
        return operand.replace(indices=(*operand.indices[:-1], ramp[0] + ramp[1] * byte))
    return Shuffle((operand,), (byte,)) if operand.dtype.is_vector else build.cast(operand >> 8 * byte, INT8)
