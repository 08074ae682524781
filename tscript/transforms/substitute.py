"""Replacing variables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tscript.nodes import AllocBuffer, Expr, MatchBuffer, Node, Stmt, Var, build
from tscript.nodes.traversal import Tree, bound_by, rewrite, rewrite_statements, walk


def substitute(tree: Tree, values: Mapping[Any, Any]) -> Tree:
    """Put a value in the place of each variable, or a buffer in that of a buffer. A number takes the type."""
    typed = {old: build.coerce(new, old.dtype) if isinstance(new, int | float) else new for old, new in values.items()}
    return rewrite(tree, typed.get) if typed else tree


def defined_variables(tree: Node | tuple[Node, ...]) -> list[Var]:
    """The variables that a piece of IR defines, in order."""
    found: dict[Var, None] = {}
    for node in walk(tree):
        if isinstance(node, AllocBuffer | MatchBuffer):
            # The other variables of its layout are uses, unless they have no name but through it.
            found |= {var: None for var in bound_by(node) if var is node.buffer.data or not var.name}
        else:
            found |= dict.fromkeys(bound_by(node))
    return list(found)


def free_variables(tree: Node | tuple[Node, ...]) -> list[Var]:
    """Those that a piece of IR uses but does not define, in order."""
    defined = set(defined_variables(tree))
    return list({node: None for node in walk(tree) if isinstance(node, Var) and node not in defined})


def refresh(tree: Tree, values: Mapping[Var, Expr] | None = None) -> Tree:
    """A copy that defines variables of its own, so that it can stand beside the original. `values` are substituted."""
    copy = substitute(tree, {var: var.replace() for var in defined_variables(tree)} | dict(values or {}))
    # A statement in two places would be rewritten once, and so define in both whatever a later pass adds to it.
    return rewrite_statements(copy, lambda node: node.replace() if isinstance(node, Stmt) else None)
