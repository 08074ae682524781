"""A function as a schedule holds it, and as the schedule gives it back."""

from __future__ import annotations

from tscript.analysis.effects import Effects
from tscript.nodes import AllocBuffer, Block, Body, Expr, For, If, Init, Node, PrimFunc, Scope, Stmt, build, to_map
from tscript.nodes.traversal import Tree, rewrite_statements
from tscript.schedule.handles import IMPLICIT, LABEL, is_implicit, with_new_labels
from tscript.schedule.legality import concurrent_loops, may_be_private
from tscript.transforms.simplify import has_effect_on_rest
from tscript.transforms.substitute import substitute

ROOT = "tscript.root"  # the function attribute that keeps the root block's attributes while that block is removed


def opened(func: PrimFunc) -> PrimFunc:
    """The function with a label on each block, and without the root block that TVM puts around the rest."""
    root = func.body[0] if len(func.body) == 1 else None
    is_root = isinstance(root, Block) and root.name == "root" and not root.axes and root.predicate is None
    if isinstance(root, Block) and is_root and not any(isinstance(stmt, Init) for stmt in root.body):
        func = func.replace(body=root.body).with_attr(ROOT, root.attrs)
    return with_new_labels(func)


def finished(func: PrimFunc, effects: Effects) -> PrimFunc:
    func = unlabelled(_with_private_temporaries(func, effects))
    if ROOT not in func.attrs.keys:
        return func
    root = Block("root", None, (), func.body, attrs=to_map(func.attrs.get(ROOT)))
    return func.replace(body=(root,) if root.attrs else func.body, attrs=func.attrs.without(ROOT))


def unlabelled(tree: Tree, *, keeps: bool = False) -> Tree:
    """The tree without a schedule's labels, and without its implicit blocks unless it `keeps` them."""

    def bare(stmt: Node) -> Node | None:
        return stmt.replace(attrs=stmt.attrs.without(LABEL, IMPLICIT)) if isinstance(stmt, Block) else None

    return rewrite_statements(tree, bare if keeps else _unlabelled)


def _unlabelled(stmt: Node) -> Stmt | Body | None:
    if not isinstance(stmt, Block):
        return None
    if not is_implicit(stmt) or len(stmt.attrs.keys) > 2:
        return stmt.replace(attrs=stmt.attrs.without(LABEL, IMPLICIT))
    body = substitute(stmt.body, {axis.var: build.cast(axis.value, axis.var.dtype) for axis in stmt.axes})
    if stmt.predicate is not None:
        return If(stmt.predicate, body, span=stmt.span)
    return Scope(body) if has_effect_on_rest(body) else body


def _with_private_temporaries(func: PrimFunc, effects: Effects) -> PrimFunc:
    """Move each temporary that threads or lanes would share into their loop. Until now it stayed as declared."""
    homes: dict[Expr, For] = {}
    for site in concurrent_loops(func, effects):
        shared = (found.first.memory for found in site.scope.carried(site.stmt))
        homes |= {memory: site.stmt for memory in shared if may_be_private(site, memory)}
    moved: dict[Expr, list[Stmt]] = {}

    def rule(stmt: Node) -> Stmt | Body | None:
        if isinstance(stmt, AllocBuffer) and stmt.buffer.data in homes:
            moved.setdefault(homes[stmt.buffer.data].var, []).append(stmt)
            return ()
        return (
            stmt.replace(body=(*moved[stmt.var], *stmt.body)) if isinstance(stmt, For) and stmt.var in moved else None
        )

    return rewrite_statements(func, rule) if homes else func
