"""Functions and modules as lines."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Iterable, Sequence
from keyword import iskeyword

from tscript import nodes as n
from tscript.analysis.wellformed import IllFormed, check_scopes
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import HANDLE, VOID
from tscript.core.trampoline import run
from tscript.dialects import Dialect
from tscript.nodes import graphs as g
from tscript.nodes.traversal import may_hold_statements, rename_calls, walk
from tscript.writing.declarations import free_variable
from tscript.writing.expressions import attributes, buffer_arguments
from tscript.writing.graph_values import Constants
from tscript.writing.graphs import graph_function
from tscript.writing.literals import annotation, plain, variable_type
from tscript.writing.metadata import constants_table, table_statement
from tscript.writing.page import RESERVED, Line, Page, identifier
from tscript.writing.sizes import SizeNames, fits_signature, signature_size, size_names, type_variables
from tscript.writing.statements import write_body

_RELAX_IMPORT = "from tvm.script import relax as R"


def lone_function(func: n.PrimFunc, dialect: Dialect) -> list[Line]:
    name = f"{func.name}_" if func.name in RESERVED else identifier(func.name)
    if name != func.name:
        func = rename_calls(func, {func.name: name}).replace(name=name)
    sizes = size_names()
    lines, metadata = _function(func, dialect, sizes, callee_prefix="", options=_checks([func]))
    return [*_metadata(metadata), *_head([dialect.imports["T"]], type_variables(sizes)), *lines]


def lone_graph(func: g.GraphFunc, dialect: Dialect) -> list[Line]:
    sizes, constants = size_names(), _constants([func])
    lines, metadata = graph_function(func, dialect, sizes, constants)
    head = _head([dialect.imports["T"], _RELAX_IMPORT], type_variables(sizes))
    return [*_metadata(metadata), *_table(constants, dialect), *head, *lines]


def module(mod: n.IRModule, dialect: Dialect) -> list[Line]:
    page = Page(dialect)
    members = [[Line(0, attributes(page, "I.module_attrs", mod.attrs), mod.attrs)]] if mod.attrs else []
    imports, sizes = list(dialect.imports.values()), size_names(mod)
    constants = _constants(mod.functions) if mod.graph_funcs else Constants()
    for func in mod.functions:
        if identifier(func.name) != func.name or iskeyword(func.name):
            raise ScriptError(f"a function in a module cannot be named {func.name!r}", func.span)
        if isinstance(func, n.ForeignFunc):
            lines = [Line(0, line, func, is_verbatim=True) for line in func.text.split("\n")]
            metadata = {func.metadata}
        elif isinstance(func, g.GraphFunc):
            lines, metadata = graph_function(func, dialect, sizes, constants)
        else:
            lines, metadata = _function(func, dialect, sizes, callee_prefix="Module.", options=[])
        members.append(lines)
        page.metadata |= metadata
    if len(mod.prim_funcs) < len(mod.functions):
        imports.append(_RELAX_IMPORT)
    inner = [line for member in members for line in (Line(0, ""), *member)][1:] or [Line(0, "pass")]
    for line in inner:
        line.depth += 1
    decorator = _decorator("I.ir_module", _checks(mod.prim_funcs.values()))
    head = [
        *_metadata(page.metadata),
        *_table(constants, dialect),
        *_head(imports, {*mod.preamble, *type_variables(sizes)}),
    ]
    return [*head, Line(0, decorator), Line(0, "class Module:", mod), *inner]


def _constants(functions: Sequence[n.Node]) -> Constants:
    """Constants get a table of their own where `metadata` means a table that they are not in."""
    is_taken = any(
        type(node) is g.Constant for node in walk(functions, lambda node: type(node) is not n.PrimFunc)
    ) and any(
        isinstance(node, n.Omitted | g.OmittedConstant) or (isinstance(node, n.ForeignFunc) and "metadata" in node.text)
        for node in walk(functions)
    )
    return Constants("constants" if is_taken else "metadata")


def _table(constants: Constants, dialect: Dialect) -> list[Line]:
    return table_statement(constants.name, constants_table(constants.indices, dialect)) if constants.indices else []


def _metadata(tables: set[str]) -> list[Line]:
    """The table that was read, for the placeholders and the texts that index it."""
    match list(tables - {""}):
        case []:
            return []
        case [json]:
            return table_statement("metadata", json)
    raise _two_values("metadata")


def _two_values(name: str) -> ScriptError:
    message = f"the functions need different values of `{name}`, so they cannot be printed as one module"
    return ScriptError(message, hint="pick one definition, as in FILE:NAME")


def _head(imports: list[str], constants: set[str]) -> list[Line]:
    for name, count in Counter(line.partition(" ")[0] for line in constants).items():
        if count > 1:
            raise _two_values(name)
    if any("TypeVar(" in line for line in constants):
        imports = ["from typing import TypeVar", *imports]
    return [Line(0, line) for line in (*(f"# {statement}" for statement in imports), "", *sorted(constants))]


def _decorator(name: str, options: list[str]) -> str:
    return f"@{name}({', '.join(options)})" if options else f"@{name}"


def _checks(functions: Iterable[n.PrimFunc]) -> list[str]:
    """Ill-formed IR says so, or its text would not read back."""
    try:
        for func in functions:
            check_scopes(func)
    except IllFormed:
        return ["check_well_formed=False"]
    return []


def _function(
    func: n.PrimFunc, dialect: Dialect, sizes: SizeNames, callee_prefix: str, options: list[str]
) -> tuple[list[Line], set[str]]:
    """Its lines, and the metadata that they use. A buffer stands in the signature unless the body uses its handle."""
    tried = ChainMap({}, sizes)
    page = _write(func, Page(dialect, callee_prefix=callee_prefix), options, tried, frozenset())
    if used_handles := frozenset(page.free) & {param.var for param in func.params}:
        tried.clear()
        page = _write(func, Page(dialect, callee_prefix=callee_prefix), options, tried, used_handles)
    sizes.update(tried.maps[0])
    lines = page.finished()
    lines[page.declarations_at : page.declarations_at] = [Line(1, free_variable(page, var), var) for var in page.free]
    return lines, page.metadata


def _fits_signature(param: n.Param, params: set[n.Var], dialect: Dialect) -> bool:
    buffer = param.buffer
    if buffer is None or param.var.dtype is not HANDLE or buffer.data.dtype.pointee is not buffer.dtype:
        return False
    sizes = [size for size in buffer.shape if not (dialect.sizes_in_signature and fits_signature(size, params))]
    return all(isinstance(size, n.IntImm) for size in (*sizes, *buffer.strides, buffer.elem_offset))


def _write(func: n.PrimFunc, page: Page, options: list[str], sizes: SizeNames, used_handles: frozenset[n.Var]) -> Page:
    dialect = page.dialect
    page.body = func.body
    if not page.callee_prefix:
        page.unused(func.name)
    privacy = ["private=True"] if func.symbol is None else []
    page.write(_decorator("T.prim_func", [*privacy, *options, *dialect.decorator_arguments]))
    page.write("", func)
    header = page.lines[-1]
    with page.suite():
        params, matched = _parameters(page, func, sizes, used_handles)
        result = "" if func.result is VOID else f" -> {annotation(func.result, dialect)}"
        header.text = f"def {func.name}({', '.join(params)}){result}:"
        _prologue(page, func, matched)
        if _has_implicit_root(func.body):
            page.write(f'# with {dialect.spell("block")}("root"):')
        run(write_body(page, func.body))
    return page


def _parameters(
    page: Page, func: n.PrimFunc, sizes: SizeNames, used_handles: frozenset[n.Var]
) -> tuple[list[str], dict[n.Param, n.Buffer]]:
    """The text of each parameter, and the buffers that are left for T.match_buffer."""
    texts, matched = [], {}
    variables = {param.var for param in func.params}
    for param in func.params:
        buffer = param.buffer
        is_plain = _fits_signature(param, variables, page.dialect) and param.var not in used_handles
        if buffer and is_plain and buffer.data not in page.names:
            shape = [signature_size(page, size, sizes) for size in buffer.shape]
            arguments, members = buffer_arguments(page, buffer, owns_data=True, with_dtype=True, shape=shape)
            texts.append(f"{page.bind_with_members(buffer, members)}: T.Buffer({arguments})")
        else:
            default = "" if param.default is None else f" = {_default(param.default)}"
            texts.append(f"{page.bind(param.var)}: {variable_type(param.var, page.dialect)}{default}")
            if buffer:
                matched[param] = buffer
    return texts, matched


def _default(constant: n.Expr) -> str:
    """Bare, since the parameter gives it its type."""
    assert isinstance(constant, n.IntImm | n.FloatImm | n.StringImm)
    return plain(bool(constant.value) if constant.dtype.kind == "bool" else constant.value)


def _prologue(page: Page, func: n.PrimFunc, matched: dict[n.Param, n.Buffer]) -> None:
    """The attributes come before the matched buffers, unless they use variables."""
    attrs = func.attrs if func.symbol in (None, func.name) else func.attrs.updated({"global_symbol": func.symbol})
    attrs_lead = not any(isinstance(node, n.Var) for node in walk(attrs))
    if attrs and attrs_lead:
        page.write(attributes(page, "T.func_attr", attrs), func.attrs)
    page.declarations_at = len(page.lines)
    for param, buffer in matched.items():
        page.start_statement()
        arguments, members = buffer_arguments(page, buffer, owns_data=True)
        target = page.bind_with_members(buffer, members)
        page.write(f"{target} = T.match_buffer({page.names[param.var]}, {arguments})", param)
    if not attrs_lead:
        page.start_statement()
        page.write(attributes(page, "T.func_attr", attrs), func.attrs)


def _has_implicit_root(body: n.Body) -> bool:
    """Whether TVM, as it reads the body, puts a block around it."""
    if len(body) == 1 and isinstance(body[0], n.Block) and not body[0].axes:
        return False
    return any(type(node) is n.Block or type(node) is n.AllocBuffer for node in walk(body, may_hold_statements))
