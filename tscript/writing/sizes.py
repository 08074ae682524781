"""Symbolic sizes in a signature, as tirx writes them: an int32 one in a string, and an int64 one as a `TypeVar`."""

from __future__ import annotations

import re
from collections.abc import Collection, MutableMapping

from tscript import nodes as n
from tscript import ops
from tscript.core.dtypes import INT32, INT64, DType
from tscript.nodes.traversal import walk
from tscript.writing.expressions import text
from tscript.writing.literals import quoted
from tscript.writing.page import Page

# A TypeVar is seen by the whole file, so there a size's name has one type. None marks a name that no size may take.
SizeNames = MutableMapping[str, DType | None]
_ARITHMETIC = (ops.ADD, ops.SUB, ops.MUL, ops.FLOORDIV, ops.FLOORMOD)


def size_names(mod: n.IRModule | None = None) -> SizeNames:
    """What is spoken for before any function is written."""
    names: SizeNames = dict.fromkeys(("min", "max", "TypeVar"))
    if mod is not None:
        texts = [func.text for func in mod.functions if isinstance(func, n.ForeignFunc)]
        names.update(dict.fromkeys((*mod.names, *re.findall(r"\w+", " ".join(texts)))))
        names.update({line.partition(" ")[0]: INT64 for line in mod.preamble if "TypeVar(" in line})
    return names


def type_variables(names: SizeNames) -> set[str]:
    return {f'{name} = TypeVar("{name}")' for name, dtype in names.items() if dtype is INT64}


def fits_signature(size: n.Expr, params: Collection[n.Var]) -> bool:
    """Whether a size is arithmetic in one type, on constants and on variables that only shapes define."""

    def fits(node: n.Node) -> bool:
        if isinstance(node, n.Var):
            return not node.is_size and node not in params
        return isinstance(node, n.IntImm) or (isinstance(node, n.Call) and node.op in _ARITHMETIC)

    return size.dtype in (INT32, INT64) and all(map(fits, walk(size)))


def signature_size(page: Page, size: n.Expr, names: SizeNames) -> str:
    variables = [node for node in walk(size) if isinstance(node, n.Var)]
    for var in variables:
        while var not in page.names:
            name = page.unused(var.name, anywhere=True)
            if names.setdefault(name, var.dtype) is var.dtype:
                page.names[var] = name
                if var.dtype is INT32:  # for TVM, the body must declare a string's names
                    page.free.append(var)
    return quoted(text(page, size)) if variables and size.dtype is INT32 else text(page, size)
