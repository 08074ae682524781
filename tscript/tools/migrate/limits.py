"""What the other TVM lacks, where that shows better in the IR than in the text."""

from __future__ import annotations

from tscript import nodes as n
from tscript import ops
from tscript.core.diagnostics import ScriptError
from tscript.tools.migrate.respelling import Respelling
from tscript.writing.literals import annotation


def check_limits(file: Respelling) -> None:
    for node in file.nodes:
        if isinstance(node, n.Var) and node.dtype.pointee is not None:
            try:
                annotation(node.dtype, file.target)
            except ScriptError as error:
                file.problems.append(error.at(node.span))
        elif isinstance(node, n.Load | n.Store) and node.predicate is not None:
            if file.source.masked_load != file.target.masked_load:
                file.lacks(node.span, "this form of masked access", "`tscript print --dialect` shows its own")
        elif file.to_tirx:
            _check_for_tirx(file, node)
        else:
            _check_for_classic(file, node)


def _check_for_tirx(file: Respelling, node: n.Node) -> None:
    if isinstance(node, n.Target) and node.span is not None:
        texts = {str(part.value) for part in (node.spec, node.host) if isinstance(part, n.Const)}
        if any(" -" in text and (node.span.start, text) not in file.respelled_targets for text in texts):
            file.lacks(node.span, "options in a target's string", 'write a dict, as in {"kind": "llvm", ...}')
    elif isinstance(node, n.Let) and _converts_pointer(node):
        file.lacks(node.span, "bindings that change a pointer's type", "convert it with T.reinterpret")


def _check_for_classic(file: Respelling, node: n.Node) -> None:
    if isinstance(node, n.Assign) or (isinstance(node, n.Local) and node.value is None):
        file.lacks(node.span, "mutable variables", f"keep `{node.var.name}` in a buffer of one element")
    elif isinstance(node, n.Assert) and node.kind is not None:
        file.lacks(node.span, "asserts that name their exception", "give the message as one string")
    elif isinstance(node, n.Var) and node.span is not None and node.span.text == "TypeVar":
        file.lacks(node.span, "sizes from TypeVar", "declare it with T.int64(), and use T.match_buffer")


def _converts_pointer(let: n.Let) -> bool:
    """In tirx the address of an element is a typed pointer."""
    if isinstance(let.value, n.Call) and let.value.op is ops.ADDRESS_OF:
        return let.var.dtype.pointee is not let.value.args[0].dtype
    return let.var.dtype.kind == "handle" and let.var.dtype is not let.value.dtype
