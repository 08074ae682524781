"""The spellings of TVM 0.8 to 0.13. Each reads as today's form, or is refused with it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import pointer
from tscript.nodes import Buffer, DeclBuffer, Var
from tscript.reading.context import Context
from tscript.reading.forms.buffers import buffer
from tscript.reading.specials import Form
from tscript.reading.values import as_dtype, as_instance, as_text

# Each name with the last TVM that had it, and what to write now.
_REMOVED = {
    "store": ("0.11", "`A[i] = value`, with `A = T.decl_buffer(shape, dtype, data=pointer)` for a pointer"),
    "reduce_axis": ("0.11", "`vk = T.axis.reduce(extent, k)` inside the block"),
    "scan_axis": ("0.11", "`v = T.axis.scan(extent, i)` inside the block"),
    "opaque_axis": ("0.11", "`v = T.axis.opaque(extent, i)` inside the block"),
}


def _preflattened(context: Context, postflattened: Any, shape: Any, dtype: Any = None, **layout: Any) -> None:
    """The parameter gets the shape that callers pass, and the flat buffer becomes a view of it."""
    flat = as_instance(postflattened, Buffer, "a buffer")
    handle = next((var for var, known in context.buffers.items() if known is flat), None)
    if handle is None:
        raise ScriptError(f"T.preflattened_buffer describes a parameter, and `{flat.name}` is not one")
    whole = Form("Buffer", buffer).call(context, [shape, dtype or flat.dtype], layout | {"data": flat.data})
    context.buffers[handle] = whole.replace(name=flat.name)
    context.emit(DeclBuffer(flat, span=context.span))


def _buffer_var(context: Context, dtype: Any, storage_scope: Any) -> Var:
    return Var("", pointer(as_dtype(dtype), as_text(storage_scope, "a scope") or "global"), span=context.span)


_READ: dict[str, Callable[..., Any]] = {"preflattened_buffer": _preflattened, "buffer_var": _buffer_var}


def old_form(name: str) -> Form | None:
    """`T.<name>`, if only an older TVM has it. These are never printed, and `T` does not list them."""
    if name in _REMOVED:
        version, today = _REMOVED[name]
        raise ScriptError(f"`T.{name}` is a spelling of TVM {version} and before", hint=f"today it is {today}")
    return Form(name, _READ[name]) if name in _READ else None
