"""Forms that declare and allocate buffers."""

from __future__ import annotations

from typing import Any

from tscript import ops
from tscript.analysis.layouts import allocated_extents
from tscript.arith.analyzer import Analyzer
from tscript.core.diagnostics import ScriptError, Source, Span
from tscript.core.dtypes import FLOAT32, INT32, pointer
from tscript.core.trampoline import run
from tscript.nodes import (
    DEFAULT_ALIGNMENT,
    Allocate,
    AllocateConst,
    AllocBuffer,
    Buffer,
    Call,
    DeclBuffer,
    Expr,
    FloatImm,
    IntImm,
    Let,
    MatchBuffer,
    Range,
    Realize,
    Var,
    Weight,
    build,
)
from tscript.nodes.build import describe
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import walk
from tscript.reading.context import MISSING, Context, Names
from tscript.reading.evaluation import evaluate
from tscript.reading.forms.blocks import as_region
from tscript.reading.forms.vendor import refusal
from tscript.reading.specials import FORMS, Form, form
from tscript.reading.values import as_annotations, as_condition, as_dtype, as_index, as_int, as_list, as_text
from tscript.reading.views import Layout, layout_of, root_of
from tscript.syntax.parsing import parse_fragment


class _Sizes:
    """The names inside a size that is written as a string. One that is new becomes a variable."""

    def __init__(self, context: Context) -> None:
        self.context, self.outer = context, context.names

    def find(self, name: str) -> Any:
        known = self.outer.find(name)
        if name in self.context.constants:
            return self.context.constants[name]
        parameter = self.context.parameters.get(name)
        if isinstance(known, Var) and known is not parameter:
            return known
        if parameter is not None:
            return self.context.sizes.setdefault(name, parameter)
        if name in ("T", "min", "max"):
            return MISSING
        return self.context.sizes.setdefault(name, Var(name, INT32, span=self.context.span))

    def names(self) -> list[str]:
        return []


def quoted_size(context: Context, text: str, names: Names) -> Any:
    """The value of a size that is written as a string."""
    span = context.span
    if any(quote in text for quote in "'\""):
        raise ScriptError("a size that is written as a string cannot hold another string")
    try:
        with context.scope(names):
            value = run(evaluate(context, parse_fragment(Span(Source(text), 0, text))))
    except ScriptError as error:
        raise ScriptError(f"in the size {text!r}: {error.message}", span, error.hint) from None
    context.span = span
    return value


def _size(context: Context, value: Any) -> Expr:
    if isinstance(value, str):
        value = quoted_size(context, value, Names(_Sizes(context)))
    size = as_index(value, "the size of a buffer")
    if isinstance(size, IntImm) and size.value < 0:
        raise ScriptError(f"the size of a buffer cannot be {size.value}")
    return size


def _stride(context: Context, value: Any) -> Expr:
    """A string is a new variable each time, unless a shape or a parameter has that name."""
    if isinstance(value, str) and value.isidentifier() and not (value in context.sizes or value in context.parameters):
        return Var(value, INT32, span=context.span)
    return _size(context, value) if isinstance(value, str) else as_index(value, "a stride")


def buffer(
    context: Context,
    shape: Any,
    dtype: Any = FLOAT32,
    data: Any = None,
    strides: Any = None,
    elem_offset: Any = None,
    scope: Any = "global",
    align: Any = 0,
    offset_factor: Any = 0,
    buffer_type: Any = "",
    axis_separators: Any = None,
    byte_offset: Any = None,
    layout: Any = None,
    allocated_addr: Any = None,
) -> Buffer:
    """The type of an array parameter, or with `data` a view of memory."""
    element, span = as_dtype(dtype), context.span
    if layout not in (None, "default") or allocated_addr is not None:
        raise refusal("layout=" if allocated_addr is None else "allocated_addr=", "layouts")
    if byte_offset is not None:
        raise ScriptError("`byte_offset` is not supported", hint="give `elem_offset`")
    sizes = tuple(_size(context, size) for size in as_list(shape))
    index_type = sizes[0].dtype if sizes else INT32
    steps = tuple(_stride(context, stride) for stride in as_list(strides))
    if steps and len(steps) != len(sizes):
        raise ScriptError(f"a buffer of {len(sizes)} dimensions needs {len(sizes)} strides, not {len(steps)}")
    factor = as_int(offset_factor, "`offset_factor`")
    if isinstance(elem_offset, str):
        offset = _size(context, elem_offset)
    elif elem_offset is not None:
        offset = as_index(elem_offset, "`elem_offset`")
    else:
        offset = Var("", index_type, span=span) if factor else IntImm(0, index_type)
    own_type = pointer(element, as_text(scope, "a scope") or "global")
    memory = Var("", own_type, span=span) if data is None else build.literal(data)
    if memory.dtype.kind != "handle":
        raise ScriptError(f"the data of a buffer must be a pointer, not {describe(memory)}", hint="write `A.data`")
    alignment, kind = as_int(align, "`align`"), as_text(buffer_type, "`buffer_type`")
    separators = tuple(as_int(separator, "an axis separator") for separator in as_list(axis_separators))
    return Buffer(
        "",
        memory,
        element,
        sizes,
        steps,
        offset,
        align=alignment if alignment > 0 else DEFAULT_ALIGNMENT,
        offset_factor=factor or 1,
        buffer_type="" if kind == "default" else kind,
        axis_separators=separators,
        span=span,
    )


class _BufferForm(Form):
    def subscript(self, context: Context, index: Any) -> Any:
        """The older `T.Buffer[(4, 4), "float32"]`."""
        is_pair = isinstance(index, tuple) and len(index) == 2 and isinstance(index[1], str)
        return self.call(context, list(index) if is_pair else [index], {})


FORMS["Buffer"] = FORMS["buffer"] = FORMS["buffer_decl"] = _BufferForm("Buffer", buffer)


def _described(context: Context, name: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> Buffer:
    described: Buffer = Form("Buffer", buffer, context.dialect.spell(name)).call(context, list(args), keywords)
    return described


def _extent(bounds: Range) -> Expr:
    if bounds.stop is None:
        return IntImm(1, bounds.start.dtype)
    extent = bounds.stop - bounds.start
    constant = Analyzer().form(extent).value
    return extent if constant is None else build.const(constant, extent.dtype)


@form("match_buffer")
def match_buffer(context: Context, param: Any, *args: Any, **keywords: Any) -> Buffer:
    """The buffer that a handle parameter holds, or a view of a region. The other arguments are T.Buffer's."""
    if isinstance(param, Var):
        if context.buffers.get(param, MISSING) is not None or param.dtype.kind != "handle":
            raise ScriptError(f"`{param.name}` is not a T.handle parameter that is still unmatched")
        matched = _described(context, "match_buffer", args, keywords)
        if param in context.matches:  # this reading is for a call that passes a strided view
            matched = context.matches[param].laid_out(context, matched)
        context.buffers[param] = matched
        return matched
    source = as_region(param)
    if not args and "shape" not in keywords:
        keywords |= {"shape": [_extent(each) for each in source.ranges], "dtype": source.buffer.dtype}
    view = _described(context, "match_buffer", args, keywords)
    if len(view.shape) > len(source.ranges):
        raise ScriptError(f"a view of `{source.buffer.name}` cannot have more dimensions than it has")
    context.emit(MatchBuffer(source, view, span=context.span))
    context.roots[view.data] = root_of(context, source.buffer)
    if layout_of(context, source.buffer) is not Layout.COMPACT:
        context.layouts[view] = Layout.STRIDED
    return view


@form("alloc_buffer")
def alloc_buffer(context: Context, *args: Any, **keywords: Any) -> Buffer:
    """A temporary buffer, which lowering places and shrinks. The arguments are T.Buffer's."""
    allocated = _described(context, "alloc_buffer", args, keywords)
    context.emit(AllocBuffer(allocated, span=context.span))
    return allocated


@form("decl_buffer")
def decl_buffer(context: Context, *args: Any, **keywords: Any) -> Buffer:
    """A view of the memory at `data`, or without it a temporary. The arguments are T.Buffer's."""
    annotations = as_annotations(keywords.pop("annotations", None))
    declared = _described(context, "decl_buffer", args, keywords)
    data = args[2] if len(args) > 2 else keywords.get("data")
    if any(isinstance(node, Call) and node.op is ops.ALLOC_WORKSPACE for node in walk(declared.data)):
        # tirx allocates here and frees `A.data` later, which must not allocate again.
        address = Var("workspace", declared.data.dtype, span=context.span)
        context.emit(Let(declared.data, address, span=context.span))
        declared = declared.replace(data=address)
    if data is None and isinstance(declared.data, Var):
        extents = allocated_extents(declared)
        context.emit(Allocate(extents, declared.data, declared.dtype, None, annotations, span=context.span))
    context.emit(DeclBuffer(declared, span=context.span))
    return declared


form("alloc_in_place")(decl_buffer)  # what tirx spells T.alloc_buffer


def _register_scoped(scope: str) -> None:
    def allocate_in_scope(context: Context, shape: Any, dtype: Any = FLOAT32, **keywords: Any) -> Buffer:
        return decl_buffer(context, shape, dtype, **{"scope": scope} | keywords)

    allocate_in_scope.__doc__ = f"A temporary buffer in {scope} memory."
    form(f"alloc_{scope}")(allocate_in_scope)


_register_scoped("local")
_register_scoped("shared")


def _unless_true(condition: Any) -> Expr | None:
    expr = None if condition is None else as_condition(condition)
    return None if is_constant(expr, 1) else expr


@form("allocate")
def allocate(
    context: Context, extents: Any, dtype: Any, scope: Any = "global", condition: Any = None, annotations: Any = None
) -> Var:
    """A pointer to new memory, which lasts to the end of the body."""
    element, hints = as_dtype(dtype), as_annotations(annotations)
    var = Var("", pointer(element, as_text(scope, "a scope")), span=context.span)
    sizes = tuple(_size(context, extent) for extent in as_list(extents))
    context.emit(Allocate(sizes, var, element, _unless_true(condition), hints, span=context.span))
    return var


@form("allocate_const")
def allocate_const(context: Context, data: Any, dtype: Any, extents: Any, annotations: Any = None) -> Var:
    """A pointer to constant data."""
    element, hints = as_dtype(dtype), as_annotations(annotations)
    sizes = tuple(as_index(extent, "an extent") for extent in as_list(extents))
    constants = [build.coerce(value, element) for value in as_list(data)]
    values = tuple(constant.value for constant in constants if isinstance(constant, IntImm | FloatImm))
    if len(values) != len(constants):
        raise ScriptError("the data of T.allocate_const must be constant numbers")
    var = Var("", pointer(element), span=context.span)
    context.emit(AllocateConst(sizes, var, element, values, hints, span=context.span))
    return var


@form("weight")
def weight(context: Context, name: Any, shape: Any, dtype: Any) -> Weight:
    """A pointer to a named array that the library holds. A build takes its elements from `params`."""
    sizes = tuple(as_int(size, "a size of a weight") for size in as_list(shape))
    element = as_dtype(dtype)
    if not element.is_number or min(sizes, default=0) < 0:
        raise ScriptError("a weight is an array of numbers, with no negative size")
    return Weight(as_text(name, "the name of a weight"), sizes, element, span=context.span)


@form("realize")
def realize(context: Context, buffer_slice: Any, storage_scope: Any = "", condition: Any = None) -> None:
    """Gives memory to a region of a buffer, as TVM's older schedules did."""
    scope = as_text(storage_scope, "a scope")
    context.emit(Realize(as_region(buffer_slice), scope, _unless_true(condition), span=context.span))


def view(context: Context, source: Buffer, *shape: Any, layout: Any = None) -> Buffer:
    """The same memory in another shape, in which one size may be -1, or with the elements of another type."""
    sizes, dtype = list(shape), source.dtype
    index_type = source.shape[0].dtype if source.shape else INT32
    if len(sizes) == 1 and isinstance(sizes[0], str) and source.shape:
        dtype = as_dtype(sizes[0])
        sizes = [*source.shape[:-1], source.shape[-1] * source.dtype.bytes // dtype.bytes]
    unknown = [position for position, size in enumerate(sizes) if type(size) is int and size == -1]
    if len(unknown) == 1:
        others = [as_index(size, "a size") for position, size in enumerate(sizes) if position != unknown[0]]
        sizes[unknown[0]] = build.product(source.shape, index_type) // build.product(others, index_type)
    offset = source.elem_offset if dtype is source.dtype else source.elem_offset * source.dtype.bytes // dtype.bytes
    options = {"align": source.align, "offset_factor": source.offset_factor, "layout": layout}
    return decl_buffer(context, sizes, dtype, source.data, elem_offset=offset, **options)
