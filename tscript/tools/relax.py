"""What each TVM cannot read of the other's Relax: what only one of them has, and what is kept as text."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tscript.core.diagnostics import ScriptError, ScriptWarning, counted, listed
from tscript.dialects import named
from tscript.nodes import ForeignFunc, IRModule, Program, as_module
from tscript.nodes.graphs import GraphFunc
from tscript.writing.graph_values import Constants
from tscript.writing.graphs import graph_function
from tscript.writing.sizes import size_names


def _keywords(names: str) -> str:
    return rf"[(,]\s*({names})\s*=(?!=)"


_UNREADABLE = {
    "classic": (
        _keywords("out_ty|ty_args|ty"),
        r"\b(R\.Any)\b",
        r"""\b(metadata\[["']ir\.GenericConst["']\])""",
        r"[(,]\s*\w+\s*:\s*(T\.\w+)",
    ),
    "tirx": (
        _keywords("out_sinfo|sinfo_args|struct_info|tir_vars|is_size_var|(?:input_)?axis_separators"),
        r"""\b(metadata\[["']relax\.expr\.Constant["']\])""",
        r"\bR\.Prim\((?:[^()]*,)?\s*(value)\s*=",
    ),
}


def _relax_of(program: Program) -> list[ForeignFunc]:
    return [func for func in getattr(program, "functions", ()) if isinstance(func, ForeignFunc)]


def unreadable_relax(program: Program, dialect: str) -> Iterator[ScriptError]:
    """An error for each Relax function that the TVM of a dialect is known not to read."""
    preamble = program.preamble if isinstance(program, IRModule) else ()
    type_variables = {line.partition(" ")[0] for line in preamble if "TypeVar(" in line}
    texts: dict[ForeignFunc | GraphFunc, str] = {func: func.text for func in _relax_of(program)}
    for graph in as_module(program).graph_funcs.values():
        lines, _ = graph_function(graph, named(dialect), size_names(), Constants())
        texts[graph] = "\n".join(line.text for line in lines)
    for func, text in texts.items():
        code = re.sub(r"""("[^"\n]*"|'[^'\n]*')|#.*""", r"\1", text)
        found = [f"`{word}`" for pattern in _UNREADABLE[dialect] for word in re.findall(pattern, code)]
        if (
            dialect == "classic"
            and isinstance(func, ForeignFunc)
            and type_variables.intersection(re.findall(r"\w+", code))
        ):
            found.append("sizes from TypeVar")
        if found:
            message = f"TVM's {dialect} dialect cannot read the Relax function `{func.name}`"
            hint = "change it by hand, or export the model from that TVM"
            yield ScriptError(f"{message}, which uses {listed(dict.fromkeys(found))}", func.span, hint)


def unconverted_relax(program: Program, dialect: str) -> Iterator[ScriptWarning]:
    """For a program of the other dialect, whose Relax has no known obstacle."""
    if functions := [func for func in _relax_of(program) if func.reason]:
        message = f"{counted(len(functions), 'Relax function')} stayed as written, and not in the {dialect} dialect"
        yield ScriptWarning(message, functions[0].span, "check that the other TVM reads it")


def unknown_relax(program: Program) -> Iterator[ScriptWarning]:
    return (ScriptWarning(func.complaint, func.span) for func in _relax_of(program) if func.reason)
