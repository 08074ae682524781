"""What keeps a loop from being widened."""

from __future__ import annotations

from tscript import ops
from tscript.analysis.control import jumps
from tscript.core.dtypes import SCALARS
from tscript.nodes import (
    Allocate,
    AllocateConst,
    AllocBuffer,
    Assert,
    Assign,
    Attr,
    Break,
    Buffer,
    Call,
    Continue,
    DeclBuffer,
    Evaluate,
    Expr,
    For,
    If,
    Let,
    Load,
    Local,
    LoopKind,
    Node,
    Scope,
    Stmt,
    Store,
    Var,
    While,
)
from tscript.nodes.folding import own_effect, value_of
from tscript.nodes.traversal import children, statements, walk
from tscript.ops.records import Effect
from tscript.transforms.loops import is_counted
from tscript.transforms.widen.accumulations import accumulation, carried_variables, is_regroupable
from tscript.transforms.widen.variance import Variance

CHECKS = (ops.CHECKED_DIVISOR, ops.CHECKED_INDEX)
_MAX_NODES = 6000
_STATEMENTS = (
    *(Let, Local, Assign, Store, Evaluate, Assert, If, For, While, Break, Continue, Scope, Attr),
    *(Allocate, AllocateConst, AllocBuffer, DeclBuffer),
)


def why_not_widened(loop: For, *, exact: bool = False) -> str | None:
    """What would make the loop run without vectors if it were marked.

    That its iterations do not meet in memory is the caller's to prove. They may accumulate into variables.
    """
    if any(count > _MAX_NODES for count, _ in enumerate(walk(loop.body))):
        return "a very long body"
    if not is_counted(loop):
        return "a count that may overflow"
    if any(isinstance(jump, Break) for jump in jumps(loop.body)):
        return "a break"
    carried = carried_variables(loop)
    for var in carried:
        if not is_regroupable(var, loop):
            return f"`{var.name}`, which each iteration hands to the next"
        if exact and var.dtype.kind == "float" and accumulation(var, loop.body):
            return f"`{var.name}`, whose terms an exact build takes in order"
    variance = Variance(loop, carried)
    for stmt in statements(loop.body):
        operands = [child for child in children(stmt) if isinstance(child, Expr)]
        reasons = (_in_expression(node, variance) for node in walk(_widened_operands(stmt, operands), _is_expression))
        if reason := _in_statement(stmt, variance) or next(filter(None, reasons), None):
            return reason
    return _in_temporaries(loop, variance)


def _is_expression(node: Node) -> bool:
    return isinstance(node, Expr)


def _widened_operands(stmt: Stmt, operands: list[Expr]) -> list[Expr]:
    """The message of an assert is computed for one lane, and the pointer of an allocation is shared."""
    if isinstance(stmt, Assert):
        return [stmt.condition]
    return [] if isinstance(stmt, Allocate | AllocateConst) else operands


def _in_statement(stmt: Stmt, variance: Variance) -> str | None:
    if not isinstance(stmt, _STATEMENTS):
        return f"a statement of the kind {type(stmt).__name__}"
    if isinstance(stmt, For) and stmt.kind in (LoopKind.PARALLEL, LoopKind.VECTORIZED):
        return f"a {stmt.kind.value} loop inside it"
    if isinstance(stmt, For) and stmt.step is not None and not value_of(stmt.step) and variance.diverges(stmt):
        return "an inner loop whose step is not a constant"
    if isinstance(stmt, Store) and (stmt.predicate is not None or stmt.buffer.dtype not in SCALARS):
        return "a store under a predicate" if stmt.predicate is not None else f"a buffer of {stmt.buffer.dtype}"
    if isinstance(stmt, Allocate) and (stmt.condition is not None or any(map(variance.varies, stmt.extents))):
        return "a temporary whose size differs between lanes"
    if isinstance(stmt, DeclBuffer | AllocBuffer | Store) and _has_varying_layout(stmt.buffer, variance):
        return f"the layout of `{stmt.buffer.name}`, which differs between lanes"
    if isinstance(stmt, Attr) and variance.varies(stmt):
        return "an attribute that differs between lanes"
    return None


def _has_varying_layout(buffer: Buffer, variance: Variance) -> bool:
    return any(variance.varies(part) and not variance.is_private(part) for part in children(buffer))


def _in_expression(node: Node, variance: Variance) -> str | None:
    if not isinstance(node, Expr):
        return None
    if node.dtype.is_vector:
        return "values that are vectors already"
    if own_effect(node) is Effect.WRITES:
        return "a call with effects"
    if isinstance(node, Load) and (node.predicate is not None or _has_varying_layout(node.buffer, variance)):
        return f"an irregular view of `{node.buffer.name}`"
    if not variance.varies(node):
        return None
    if node.dtype not in SCALARS:
        return f"a value of type {node.dtype}"
    if not isinstance(node, Call):
        return None
    if node.op in CHECKS:
        return f"T.{node.op.name} of a size that varies" if any(map(variance.varies, node.args[1:])) else None
    is_lanewise = node.op.is_elementwise or node.op.evaluate is not None
    return None if is_lanewise and all(arg.dtype in SCALARS for arg in node.args) else f"T.{node.op.name}"


def _in_temporaries(loop: For, variance: Variance) -> str | None:
    """Lanes interleave their copies of a temporary, so its elements must all be of one type, and be found by index."""
    types = {stmt.var: stmt.dtype for stmt in statements(loop.body) if isinstance(stmt, Allocate)}
    for node in walk(loop.body, lambda node: not isinstance(node, Buffer | Allocate)):
        if isinstance(node, Load | Store) and isinstance(memory := node.buffer.data, Var):
            if variance.is_private(memory) and types.setdefault(memory, node.buffer.dtype) is not node.buffer.dtype:
                return f"`{node.buffer.name}`, which views a temporary as another type"
        elif isinstance(node, Var) and node.dtype.kind == "handle" and variance.is_private(node):
            return f"the address of `{node.name}`"
        elif isinstance(node, Assert) and any(own_effect(part) is Effect.WRITES for part in walk(node.message)):
            return "a call with effects"
    return None
