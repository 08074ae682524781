"""The check that IR reads back from its text."""

from __future__ import annotations

import difflib
import warnings
from itertools import islice
from typing import TYPE_CHECKING, Any

from tscript import nodes as n
from tscript.analysis.wellformed import check_well_formed
from tscript.core.diagnostics import ScriptError, ScriptWarning
from tscript.core.dtypes import HANDLE
from tscript.nodes.traversal import walk
from tscript.parser import parse
from tscript.transforms.comparison import difference_report
from tscript.transforms.substitute import free_variables
from tscript.writing.excerpts import fault_excerpt

if TYPE_CHECKING:
    from tscript.driver import Passes

_DIFF_LINES = 12


def assert_roundtrip(
    node: n.Node, dialect: str = "classic", *, lowered: bool = False, passes: Passes = (), **options: Any
) -> None:
    """Assert that IR is well-formed, reads back from its text as an equal program, and prints the same again.

    An expression or a statement is checked inside a function that takes its free variables. With `lowered`, or with
    `passes` of your own as `tscript.lower` takes them, the IR after every pass is checked too.
    """
    program = _enclosed(node)
    if fault := _ill_formedness(program):
        raise AssertionError(fault)
    assert_reads_back(program, dialect)
    if lowered or passes:
        assert_stages_read_back(program, passes, **options)
    elif options:
        raise TypeError(f"the option `{next(iter(options))}` is for lowering, so it needs `lowered=True`")


def assert_stages_read_back(program: n.PrimFunc | n.IRModule, passes: Passes = (), **options: Any) -> int:
    """Gives the number of stages. They are printed in the native spelling, which alone expresses them all."""
    from tscript.driver import lower_in_stages
    from tscript.lowering.pipeline import PassError

    count, was_well_formed = 0, _ill_formedness(program) is None
    try:
        for name, stage in lower_in_stages(program, passes, **options):
            if was_well_formed and (fault := _ill_formedness(stage)):
                raise AssertionError(f"after the pass `{name}`, {fault}")
            assert_reads_back(stage, "classic", f"after the pass `{name}`, ")
            count += 1
    except PassError as error:
        raise AssertionError(error.message) from None
    return count


def assert_reads_back(program: n.PrimFunc | n.IRModule, dialect: str, stage: str = "") -> None:
    """The round trip alone. Where the dialect cannot express the program, this raises the printer's ScriptError."""
    text = program.script(dialect)
    try:
        with warnings.catch_warnings(action="ignore", category=ScriptWarning):
            again = parse(text, filename="<printed>")
    except ScriptError as error:
        raise AssertionError(f"{stage}the printed text cannot be read:\n{error}") from None
    if report := difference_report(program, again, ("printed", "read back")):
        raise AssertionError(f"{stage}{report}")
    if (second := again.script(dialect)) != text:
        changes = difflib.unified_diff(text.split("\n"), second.split("\n"), "first", "second", lineterm="", n=1)
        raise AssertionError("\n".join([f"{stage}the second print differs:", *islice(changes, _DIFF_LINES)]))


def _ill_formedness(program: n.PrimFunc | n.IRModule) -> str | None:
    try:
        check_well_formed(program)
    except ScriptError as error:
        return f"the IR is ill-formed: {error.message}\n{fault_excerpt(program, error)}"
    return None


def _enclosed(node: n.Node) -> n.PrimFunc | n.IRModule:
    if isinstance(node, n.PrimFunc | n.IRModule):
        return node
    if not isinstance(node, n.Expr | n.Stmt):
        raise TypeError(f"expected a module, a function, a statement or an expression, not {type(node).__name__}")
    free = dict.fromkeys(free_variables(node))
    declared = {each.buffer for each in walk(node) if isinstance(each, n.DeclBuffer)}
    matched = []
    for each in walk(node):
        if isinstance(each, n.Buffer) and each not in declared and isinstance(each.data, n.Var) and each.data in free:
            del free[each.data]
            matched.append(n.Param(n.Var(f"{each.name}_handle", HANDLE), each))
    params = [n.Param(var, None) for var in free if not var.mutable]
    body = [n.Local(None, var) for var in free if var.mutable]
    return n.PrimFunc("main", (*params, *matched), (*body, node if isinstance(node, n.Stmt) else n.Evaluate(node)))
