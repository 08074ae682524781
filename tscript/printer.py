"""The way out: IR to text that reads back as the same IR."""

from __future__ import annotations

import sys

from tscript import dialects
from tscript.core.trampoline import run
from tscript.nodes import Axis, ForeignFunc, IRModule, Node, Param, PrimFunc, Stmt, as_printed
from tscript.nodes.graphs import GraphFunc, GraphParam, IndexMap, Step, Type, Value
from tscript.nodes.traversal import walk
from tscript.writing import functions, graphs
from tscript.writing.expressions import text
from tscript.writing.highlighting import as_html, for_stream
from tscript.writing.page import Line, Page
from tscript.writing.statements import write_statements
from tscript.writing.wrapping import wrapped

INDENT = "    "


def lines_of(node: Node, dialect: str = "classic") -> list[Line]:
    """The lines of a node's text, each with the node that it shows."""
    spelling, node = dialects.named(dialect), as_printed(node)
    if isinstance(node, PrimFunc):
        return functions.lone_function(node, spelling)
    if isinstance(node, IRModule):
        return functions.module(node, spelling)
    if isinstance(node, ForeignFunc):
        return [Line(0, line, node, is_verbatim=True) for line in node.text.split("\n")]
    if isinstance(node, GraphFunc):
        return functions.lone_graph(node, spelling)
    if any(isinstance(part, Type | Value | Step | GraphParam | IndexMap) for part in walk(node)):
        return graphs.fragment(node, spelling)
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
    lines = lines_of(node, dialect)
    rows = map(shown, lines) if width is None else (row for line in lines for row in _wrapped(line, width))
    ending = "\n" if isinstance(node, PrimFunc | GraphFunc | IRModule) else ""
    return "\n".join(rows) + ending


def _wrapped(line: Line, width: int) -> list[str]:
    if not line.text or line.is_verbatim:
        return [shown(line)]
    return wrapped(line.text, len(INDENT) * line.depth, width)


def show(node: Node, dialect: str = "classic", width: int | None = None) -> None:
    print(for_stream(script(node, dialect, width), sys.stdout))


def html(node: Node) -> str:
    return as_html(script(node))
