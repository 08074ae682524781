"""The way out: IR to text that reads back as the same IR."""

from __future__ import annotations

from tscript import dialects
from tscript.nodes import Axis, ForeignFunc, IRModule, Node, Param, PrimFunc, Stmt
from tscript.trampoline import run
from tscript.writing import functions
from tscript.writing.expressions import text
from tscript.writing.page import Line, Page
from tscript.writing.statements import write_statements

INDENT = "    "


def lines_of(node: Node, dialect: str = "classic") -> list[Line]:
    """The lines of a node's text, each with the node that it shows."""
    spelling = dialects.named(dialect)
    if isinstance(node, PrimFunc):
        return functions.lone_function(node, spelling)
    if isinstance(node, IRModule):
        return functions.module(node, spelling)
    if isinstance(node, ForeignFunc):
        return [Line(0, line, node) for line in node.text.split("\n")]
    page = Page(spelling, declares=False)
    if isinstance(node, Stmt):
        run(write_statements(page, (node,)))
    elif isinstance(node, Axis | Param):
        page.write(repr(node), node)
    else:
        page.write(text(page, node), node)
    return page.finished()


def shown(line: Line) -> str:
    return INDENT * line.depth + line.text if line.text else ""


def script(node: Node, dialect: str = "classic") -> str:
    return "\n".join(map(shown, lines_of(node, dialect))) + "\n" * isinstance(node, PrimFunc | IRModule)
