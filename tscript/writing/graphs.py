"""Relax functions and their statements as lines."""

from __future__ import annotations

from collections import Counter

from tscript import nodes as n
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT64
from tscript.core.trampoline import Task, run
from tscript.dialects import Dialect
from tscript.nodes import graphs as g
from tscript.nodes.traversal import children, walk
from tscript.writing.declarations import free_variable
from tscript.writing.expressions import attributes, text
from tscript.writing.graph_values import Constants, GraphPage
from tscript.writing.page import Line
from tscript.writing.sizes import SizeNames


def graph_function(
    func: g.GraphFunc, dialect: Dialect, sizes: SizeNames, constants: Constants
) -> tuple[list[Line], set[str]]:
    """Its lines, and the metadata that its placeholders use."""
    page = GraphPage(dialect, constants)
    nodes = list(walk(func))
    unused = {size for size, uses in Counter(nodes).items() if uses == 1 and isinstance(size, n.Var)}
    holders = (node for node in nodes if isinstance(node, g.OpCall | g.TupleValue | n.Array | n.Map))
    page.own_names = {part for holder in holders for part in children(holder)} | unused.difference(walk(func.params))
    run(_function(page, func, func.name, sizes))
    # A scalar parameter that defines a size which nothing uses is declared, so that it reads back as a size.
    idle = (size for size in walk(func.params) if isinstance(size, n.Var) and size in unused & page.scalar_sizes)
    declared = [*page.free, *idle]
    lines = page.finished()
    lines[2:2] = [Line(1, free_variable(page, var), var) for var in declared]
    return lines, page.metadata


def fragment(node: n.Node, dialect: Dialect) -> list[Line]:
    """A part of a Relax function."""
    page = GraphPage(dialect, Constants(), declares=False)
    if isinstance(node, g.Step):
        run(_steps(page, (node,)))
    else:
        page.write(_parameter(page, node, None) if isinstance(node, g.GraphParam) else text(page, node), node)
    return page.finished()


def _function(page: GraphPage, func: g.GraphFunc, name: str, sizes: SizeNames | None) -> Task[None]:
    """`sizes` is None for a local function, which sees the sizes that the outermost declares."""
    is_outermost = sizes is not None
    options = ["pure=False"] * (not func.pure) + ["private=True"] * (is_outermost and func.symbol is None)
    page.write(f"@R.function({', '.join(options)})" if options else "@R.function")
    page.in_signature = is_outermost
    params = ", ".join(_parameter(page, param, sizes) for param in func.params)
    result = "" if func.result_type is None else f" -> {text(page, func.result_type)}"
    page.in_signature = False
    page.write(f"def {name}({params}){result}:", func)
    with page.suite():
        attrs = func.attrs if func.symbol in (None, name) else func.attrs.updated({"global_symbol": func.symbol})
        if attrs:
            page.write(attributes(page, "R.func_attr", attrs), func.attrs)
        if is_outermost and any(type(node) is g.GlobalRef for node in walk(func)):
            page.write("cls = Module")
        yield _steps(page, func.body)
        page.write(text(page, "return ", func.result), func.result)


def _parameter(page: GraphPage, param: g.GraphParam, sizes: SizeNames | None) -> str:
    written = _own_type(page, param.var, param.type)
    if sizes is not None and page.dialect.sizes_in_signature:
        for size in walk(written):
            while isinstance(size, n.Var) and size.dtype is INT64 and size not in page.names:
                name = page.unused(size.name, anywhere=True)
                if sizes.setdefault(name, INT64) is INT64:
                    page.names[size] = name
                    page.type_variables.add(size)
    annotation = text(page, written)
    return f"{page.value_name(param.var)}: {annotation}"


def _own_type(page: GraphPage, var: g.GraphVar | None, written: g.Type) -> g.Type:
    """In tirx, a scalar variable and the size that it defines share a name, so its type need not say which."""
    if var is None or not (page.dialect.scalars_are_sizes and isinstance(written, g.ScalarType)):
        return written
    size = written.value
    if not isinstance(size, n.Var) or size in page.names or size in page.own_names or size.dtype is not written.dtype:
        return written
    page.names[size] = page.value_name(var)
    page.scalar_sizes.add(size)
    return g.ScalarType(written.dtype)


def _steps(page: GraphPage, steps: g.Steps) -> Task[None]:
    for step in steps:
        if isinstance(step, g.Dataflow):
            page.write("with R.dataflow():", step)
            with page.suite():
                yield _steps(page, step.body)
                page.write(f"R.output({', '.join(map(page.value_name, step.outputs))})")
        elif isinstance(step, g.Branch):
            yield _branch(page, step)
        elif isinstance(step, g.MatchCast):
            cast = text(page, "R.match_cast(", step.value, ", ", _own_type(page, step.var, step.type), ")")
            page.write(cast if step.var is None else f"{page.value_name(step.var)} = {cast}", step)
        elif isinstance(step, g.Binding):
            yield _binding(page, step)


def _binding(page: GraphPage, step: g.Binding) -> Task[None]:
    if step.var is None:
        page.write(text(page, step.value), step)
    elif isinstance(step.value, g.GraphFunc):
        yield _function(page, step.value, page.value_name(step.var), None)
    else:
        value = text(page, step.value)
        annotation = "" if step.type is None else text(page, ": ", _own_type(page, step.var, step.type))
        page.write(f"{page.value_name(step.var)}{annotation} = {value}", step)


def _branch(page: GraphPage, step: g.Branch) -> Task[None]:
    name = page.value_name(step.var)
    for header, arm in ((text(page, "if ", step.condition, ":"), step.then), ("else:", step.orelse)):
        last = g.last_bound(arm)
        if last is None:
            raise ScriptError("an arm of a Relax `if` must end by binding a variable", step.span)
        page.names[last] = name
        page.write(header, step)
        with page.suite():
            yield _steps(page, arm)
