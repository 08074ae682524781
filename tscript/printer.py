"""The way out: IR to text that reads back as the same IR."""

from __future__ import annotations

import sys

from tscript import dialects
from tscript.nodes import Axis, ForeignFunc, IRModule, Node, Param, PrimFunc, Stmt
from tscript.trampoline import run
from tscript.writing import functions
from tscript.writing.expressions import text
from tscript.writing.highlighting import as_html, for_stream
from tscript.writing.page import Line, Page
from tscript.writing.statements import write_statements
from tscript.writing.wrapping import wrapped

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


def script(node: Node, dialect: str = "classic", width: int | None = None) -> str:
    if width is not None and width < 1:
        raise ValueError(f"the width must be at least 1, not {width}")
    rows = (row for line in lines_of(node, dialect) for row in _rows(line, width))
    return "\n".join(rows) + "\n" * isinstance(node, PrimFunc | IRModule)


def _rows(line: Line, width: int | None) -> list[str]:
    # A Relax function compares as text, so its lines must stay as they are.
    if width is None or not line.text or isinstance(line.node, ForeignFunc):
        return [shown(line)]
    return wrapped(line.text, len(INDENT) * line.depth, width)


def show(node: Node, dialect: str = "classic", width: int | None = None) -> None:
    print(for_stream(script(node, dialect, width), sys.stdout))


def html(node: Node) -> str:
    return as_html(script(node))
