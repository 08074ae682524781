"""How a run-time message says where it comes from."""

from tscript.nodes import Node, PrimFunc


def place(func: PrimFunc, node: Node) -> str:
    return f"{func.name}, line {node.span.line}" if node.span else func.name
