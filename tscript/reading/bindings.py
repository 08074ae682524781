"""Assignments: what `x = e`, `x: type = e` and `A[i] += e` mean in each dialect."""

from __future__ import annotations

from functools import partial
from typing import Any

from tscript import ops
from tscript.core.diagnostics import Mark, MarkedSpan, ScriptError, warn
from tscript.core.dtypes import DType
from tscript.core.trampoline import Task
from tscript.dialects import Binding
from tscript.nodes import Assign, Buffer, Expr, FloatImm, IntImm, Let, Local, Var, build
from tscript.nodes.build import describe
from tscript.nodes.folding import can_drop, is_constant
from tscript.reading import arrays
from tscript.reading.context import Context, Names
from tscript.reading.evaluation import evaluate, placed
from tscript.reading.expressions import operate
from tscript.reading.forms.buffers import decl_buffer
from tscript.reading.forms.operators import bound_value
from tscript.reading.forms.types import BindingKind
from tscript.reading.joins import Joined, is_shared, share
from tscript.reading.members import how_to_index, place_in
from tscript.reading.numbers import holding_both, typed
from tscript.reading.rebinding import HELD, rebind
from tscript.reading.recovery import SPOILED
from tscript.reading.swaps import read_swap
from tscript.reading.targets import unpack
from tscript.reading.unbound import unknown
from tscript.reading.values import ArrayType, GrowingList, Meta, Slices, as_dtype, as_written, names_a_type
from tscript.reading.views import is_vector, view
from tscript.syntax import tree

_HOW_TO_FILL = "a list is a constant: make a buffer, as with `T.zeros(shape, dtype)`"
_HOW_TO_SCATTER = "write the loop over the elements"
_VALUES = (Expr, Slices, int, float, str)


def assignment(context: Context, syntax: tree.Assignment) -> Task[None]:
    if type(syntax.value) is tree.Tuple and read_swap(context, syntax):
        return
    value = yield evaluate(context, syntax.value)
    if type(value) is list and context.is_generic:
        _require_one_array(context, syntax, value)
    pairs = [pair for target in syntax.targets for pair in unpack(context, target, value)]
    if len(pairs) > 1 and any(_overwrites(context, target) for target, _ in pairs):
        # As in Python, every value is taken before any is stored.
        distinct = {id(part): part for _, part in pairs}
        leaving = [_outer_buffer(context, target) for target, _ in pairs]
        # In `old, new = new, newer`, the memory of `new` is about to be overwritten.
        arriving = {id(part) for (_, part), old in zip(pairs, leaving, strict=True) if old is not None}
        moved = arriving & {id(old) for old in leaving if old is not None}
        taken = {key: (arrays.copy if key in moved else _kept)(context, part) for key, part in distinct.items()}
        pairs = [(target, taken[id(part)]) for target, part in pairs]
    for position, (target, part) in enumerate(pairs, 1):
        if len(pairs) > 1:
            context.names.values[HELD] = [later for _, later in pairs[position:] if type(later) in (Buffer, Slices)]
        if type(target) is tree.Name:
            is_copy = isinstance(part, Slices) and is_vector(context, part) and context.body is not None
            placed(target, _assign_name, context, target, part)
            if is_copy and context.body and isinstance(context.body[-1], Let | Local):
                context.body[-1] = context.body[-1].replace(span=MarkedSpan(target.span, Mark.SLICE))
        else:
            place = yield _place(context, target)
            placed(target, _store, context, place, part)


def _require_one_array(context: Context, syntax: tree.Assignment, value: list[Any]) -> None:
    """A list that is stored to becomes an array where it is made, or else its other names would not see the stores."""
    names = [each.name for each in (*syntax.targets, syntax.value) if isinstance(each, tree.Name)]
    if len(names) > 1 and any(_is_to_be_array(context, name, value) for name in names):
        if isinstance(syntax.value, tree.Name):
            context.lessons["stored", syntax.value.name] = True
        raise ScriptError("a list that is stored to must be made under one name", syntax.span, _HOW_TO_FILL)


def bind_item(context: Context, target: tree.Syntax, value: Any) -> None:
    """The target of a `for` over items. Like a counter, it is new in the loop."""
    for name, part in unpack(context, target, value):
        if not isinstance(name, tree.Name):
            raise ScriptError("expected a name", name.span)
        if not is_shared(context, name.name):
            context.names.values[name.name] = None
        placed(name, _assign_name, context, name, part)


def _is_array_store(context: Context, place: Slices, value: Any) -> bool:
    """Whether the store needs a loop. A vector goes into a slice of as many lanes at once."""
    if slice not in map(type, place.indices) or (isinstance(value, Expr) and value.dtype.is_vector):
        return False
    if not is_vector(context, place) or arrays.is_array(context, value) or isinstance(value, list | tuple):
        return True
    return not isinstance(value, Slices | Meta) and place.as_expr().dtype.is_vector


def _mask_of(context: Context, place: Slices) -> Any:
    """The array of bools that picks the elements of a store, if one does."""
    if not any(arrays.is_array(context, index) for index in place.indices):
        return None
    mask = arrays.elementwise(context, place.indices[0])
    if mask.dtype.kind != "bool" or len(mask.shape) != len(place.buffer.shape):
        raise ScriptError("a store takes only a mask of the array's shape as its index", hint=_HOW_TO_SCATTER)
    return mask


def _store(context: Context, place: Slices, value: Any) -> None:
    if (mask := _mask_of(context, place)) is not None:
        if arrays.is_array(context, value):
            raise ScriptError("a store under a mask takes one number", hint=_HOW_TO_SCATTER)
        operands = [mask, build.coerce(value, place.buffer.dtype), place.buffer]
        arrays.assign(context, place.buffer, arrays.mapped(context, partial(build.apply, ops.SELECT), operands))
    elif _is_array_store(context, place, value):
        arrays.assign(context, arrays.as_buffer(context, place), value)
    else:
        context.emit(build.store(place.buffer, place.vector_indices(), value, None, place.span))


def _outer_buffer(context: Context, target: tree.Syntax) -> Buffer | None:
    """The array that the reader made for a name in a block further out."""
    if not isinstance(target, tree.Name) or target.name in context.names.values:
        return None
    known = context.names.find(target.name)
    return known if isinstance(known, Buffer) and known in context.layouts else None


def _overwrites(context: Context, target: tree.Syntax) -> bool:
    known = context.names.find(target.name) if isinstance(target, tree.Name) else None
    return known is None or isinstance(known, Buffer) or (isinstance(known, Var) and known.mutable)


def _kept(context: Context, value: Any) -> Any:
    """The value as it is now, in a variable if what it reads might change."""
    if isinstance(value, tuple | list):
        return type(value)([item if isinstance(item, tuple | list) else _kept(context, item) for item in value])
    if isinstance(value, Slices | arrays.Elementwise) and arrays.is_array(context, value):
        if isinstance(value, GrowingList):
            return value
        return view(context, value) if isinstance(value, Slices) else arrays.copy(context, value)
    is_fixed = isinstance(value, IntImm | FloatImm) or (isinstance(value, Var) and not value.mutable)
    if is_fixed or not isinstance(value, Expr) or value.dtype.kind == "void":
        return value
    var = Var("value", value.dtype)
    context.emit(Let(value, var, span=value.span))
    context.bound.add(var)
    return var


def _place(context: Context, target: tree.Syntax) -> Task[Slices]:
    if not isinstance(target, tree.Subscript):
        raise ScriptError("only a name or an element of a buffer can be assigned", target.span)
    buffer = yield evaluate(context, target.owner)
    if not isinstance(buffer, Buffer | Slices):
        root = target.owner
        while isinstance(root, tree.Subscript):
            root = root.owner
        if context.is_generic and isinstance(buffer, list) and isinstance(root, tree.Name):
            context.lessons["stored", root.name] = True
        message = f"only a buffer can be stored to, and this is {describe(buffer)}"
        raise ScriptError(message, target.span, _HOW_TO_FILL if isinstance(buffer, list) else how_to_index(buffer))
    return placed(target, place_in, context, buffer, (yield evaluate(context, target.index)), target.span)


def update(context: Context, syntax: tree.Update) -> Task[None]:
    target = syntax.target
    if isinstance(target, tree.Name):
        old = yield evaluate(context, target)
        new = operate(context, syntax, old, (yield evaluate(context, syntax.value)))
        if isinstance(old, Buffer | Slices) and isinstance(new, arrays.Elementwise):
            arrays.assign(context, arrays.as_buffer(context, old), new)
        else:
            _assign_name(context, target, new)
        return
    place = yield _place(context, target)
    if any(arrays.is_array(context, index) for index in place.indices):
        raise ScriptError(f"`{syntax.symbol}=` cannot take an array as its index", target.span, _HOW_TO_SCATTER)
    if slice in map(type, place.indices):
        operand = yield evaluate(context, syntax.value)
        if not is_vector(context, place) or arrays.is_array(context, operand):
            view = placed(target, arrays.as_buffer, context, place)
            arrays.assign(context, view, operate(context, syntax, view, operand))
            return
        syntax = tree.Update(syntax.span, syntax.symbol, target, tree.Literal(syntax.span, operand))
    buffer, indices = place.buffer, placed(target, place.vector_indices)
    indices = [_kept(context, index) if isinstance(index, Expr) and not can_drop(index) else index for index in indices]
    old = placed(target, build.load, buffer, indices, None, target.span)
    value = operate(context, syntax, old, (yield evaluate(context, syntax.value)))
    context.emit(build.store(buffer, indices, value, span=target.span))


def declaration(context: Context, syntax: tree.Declaration) -> Task[None]:
    target = syntax.target
    if not isinstance(target, tree.Name):
        raise ScriptError("only a name can have an annotation", target.span)
    annotation = yield evaluate(context, syntax.annotation)
    value = None if syntax.value is None else (yield evaluate(context, syntax.value))
    if isinstance(value, Meta) or arrays.is_array(context, value):
        _assign_name(context, target, value)
    elif isinstance(annotation, ArrayType) and value is None:
        context.span = target.span
        context.bind(target.name, decl_buffer(context, annotation.shape, annotation.dtype, scope="local"))
    elif isinstance(annotation, BindingKind):
        _declare(context, target, value, annotation.dtype, annotation.mutable)
    elif isinstance(annotation, Var) and annotation.is_size and value is not None:
        var = annotation.replace(name=target.name)
        context.bind(target.name, var)
        context.emit(Let(bound_value(value, var.dtype), var, span=target.span))
    else:
        dtype = placed(syntax.annotation, as_dtype, annotation)
        if isinstance(value, int | float) and dtype.kind == "float":
            value = as_written(context, build.const(value, dtype))
        elif isinstance(value, Expr) and names_a_type(annotation) and value.dtype.is_number and dtype.is_number:
            value = build.cast(value, build.common_type(dtype, value.dtype))
        if value is None:
            _declare(context, target, None, dtype, mutable=True)
        elif context.dialect.binding is not Binding.MUTABLE:
            _assign_name(context, target, bound_value(value, dtype), dtype)
        else:
            first = build.coerce(value, dtype) if dtype.is_number else value
            _declare(context, target, first, dtype, mutable=dtype.kind != "handle")


def _declare(context: Context, target: tree.Name, value: Any, dtype: DType | None, mutable: bool) -> Var:
    expr = None
    if value is not None:
        expr = build.literal(typed(context, value)) if dtype is None else bound_value(value, dtype)
        dtype = dtype or expr.dtype
    if dtype is None or (expr is None and not mutable):
        raise ScriptError(f"`{target.name}` needs a value")
    if dtype.kind == "void":
        hint = "annotate the result of the function that it calls"
        raise ScriptError(f"this gives no value for `{target.name}` to hold", hint=hint)
    var = context.new_var(target.name, dtype, target.span, mutable=mutable)
    context.emit(Local(expr, var, span=target.span) if mutable or expr is None else Let(expr, var, span=target.span))
    return var


def _assign_name(context: Context, target: tree.Name, value: Any, dtype: DType | None = None) -> None:
    name, rule = target.name, context.dialect.binding
    owner = context.names.owner(name)
    known = owner.values[name] if type(owner) is Names else None  # what the function has bound it to so far
    is_outer = type(owner) is Names and owner is not context.names
    if isinstance(known, Joined):
        known, is_outer = None, False
    if isinstance(value, list) and _is_to_be_array(context, name, value):
        context.lists.add(value := arrays.copy(context, value))
    is_made = isinstance(value, arrays.Elementwise) or (isinstance(value, Buffer) and value in context.layouts)
    if is_outer and is_made and isinstance(known, Buffer):
        context.span = target.span
        if value is not known:
            rebind(context, name, known, value)
        return
    if isinstance(value, Slices | arrays.Elementwise) and arrays.is_array(context, value):
        context.span = target.span
        if isinstance(value, GrowingList):
            _name_object(context, name, value, is_outer)
            return
        value = view(context, value) if isinstance(value, Slices) else arrays.copy(context, value)
    if known is SPOILED:
        raise unknown(target, known)
    if isinstance(known, Var):
        context.hidden_by_loop.discard(known)
    is_fresh = isinstance(value, Var) and dtype is None and value not in context.bound
    if is_fresh and not (isinstance(known, Var) and value.name) and target not in context.reassigned:
        _name_variable(context, name, value)
        if value.name and value.dtype.is_number:  # as in `hi = A.shape[0]`, which may yet be assigned
            context.aliases[name] = target
    elif not isinstance(value, _VALUES):
        _name_object(context, name, value, is_outer)
    elif isinstance(known, Var) and known.mutable:
        context.emit(Assign(_stored(context, known, value), known, span=target.span))
    elif isinstance(known, Buffer) and rule is Binding.MUTABLE and _has_one_element(known):
        context.emit(build.store(known, [0], value, span=target.span))
    elif isinstance(known, Var) and rule is Binding.BY_USE:
        _make_mutable(context, name, known)
        _widen(context, known, value)
    else:
        _check_hiding(context, target, known, is_outer)
        is_number = build.literal(value).dtype.is_number
        mutable = target in context.reassigned or (rule is Binding.MUTABLE and is_number)
        if wider := context.lessons.get(("type", target)):
            value, dtype = build.coerce(value, wider), wider
        context.sites[_declare(context, target, value, dtype, mutable)] = target


def _is_to_be_array(context: Context, name: str, value: list[Any]) -> bool:
    """Whether a list of numbers becomes an array, as in a generic function that stores to it."""
    return ("stored", name) in context.lessons and bool(value)


def _name_variable(context: Context, name: str, var: Var) -> None:
    """A variable with no name of its own yet, such as `A.data`. `m = T.int32()` names the "m" of a shape."""
    size = None if var.name else context.sizes.get(name)
    context.bind(name, size if size is not None and size.dtype is var.dtype else var)


def _name_object(context: Context, name: str, value: Any, is_outer: bool) -> None:
    """Something that exists only while reading, such as a buffer or a tuple."""
    if value is None:
        hint = "a statement or a macro has no result; T.meta_var names an expression"
        raise ScriptError(f"this gives no value for `{name}` to hold", hint=hint)
    is_new_buffer = isinstance(value, Buffer) and not value.name
    if is_outer and is_new_buffer and value in context.layouts:
        hint = f"use a new name, or copy into the old array with `{name}[:] = ...`"
        raise ScriptError(f"`{name}` cannot become another array inside a loop or a branch", hint=hint)
    if is_outer and context.dialect.binding is Binding.BY_USE and not is_new_buffer:
        if isinstance(value, Buffer):
            hint = f"use a new name, copy with `{name}[:] = ...`, or swap two buffers as in `u, v = v, u`"
            raise ScriptError(f"`{name}` cannot become {describe(value)} inside a loop or a branch", hint=hint)
        hint = "use a new name" + f", or `{name}.clear()` and `{name}.append(...)`" * isinstance(value, GrowingList)
        raise ScriptError(f"`{name}` cannot become {describe(value)} inside a loop or a branch", hint=hint)
    context.bind(name, value.value if isinstance(value, Meta) else _kept(context, value))


def _has_one_element(buffer: Buffer) -> bool:
    return len(buffer.shape) == 1 and is_constant(buffer.shape[0], 1)


def _make_mutable(context: Context, name: str, var: Var) -> None:
    """Note that a variable is reassigned, so that the next reading of the function declares it mutable."""
    if name in context.aliases and var not in context.sites:
        context.reassigned.add(context.aliases[name])
        return
    if var not in context.sites:
        share(context, name, var)
        message = f"`{name}` is a loop variable, an axis, a size or a T.let, so it cannot be assigned"
        raise ScriptError(message, hint="use a new name")
    context.reassigned.add(context.sites[var])


def _check_hiding(context: Context, target: tree.Name, known: Any, is_outer: bool) -> None:
    """Check a new variable whose name may hide another."""
    name = target.name
    if context.dialect.binding is not Binding.BY_USE:
        if is_outer:
            hint = f"declare it as `{name}: T.local = ...` to assign to it, or use a new name"
            warn(f"this makes a new `{name}`; the outer one keeps its value", target.span, hint)
    elif isinstance(known, Buffer) and (is_outer or known in context.buffers.values()):
        hint = f"store to an element, as in `{name}[...] = ...`, or use a new name"
        raise ScriptError(f"`{name}` is a buffer, so it cannot be assigned", hint=hint)
    elif is_outer:
        raise ScriptError(f"`{name}` is {describe(known)}, so it cannot be assigned", hint="use a new name")


def _widen(context: Context, var: Var, value: Any) -> bool:
    """In a generic function, a variable gets the type that holds all of its values, from the next reading on."""
    if not context.is_generic or var not in context.sites:
        return False
    is_weak = isinstance(value, float) and var.dtype.kind == "float"  # a bare float suits any float variable
    found = var.dtype if is_weak else build.literal(typed(context, value)).dtype
    if not (var.dtype.is_number and found.is_number) or var.dtype.is_vector or found.is_vector:
        return False
    lesson = ("type", context.sites[var])
    wider = holding_both(context.lessons.get(lesson, var.dtype), found)
    if wider is not var.dtype:
        context.lessons[lesson] = wider
    return wider is not var.dtype


def _stored(context: Context, var: Var, value: Any) -> Expr:
    dtype = var.dtype
    if _widen(context, var, value):
        return build.const(0, dtype)  # a placeholder: the function will be read again
    found = build.literal_for(value, dtype).dtype
    if not (dtype.is_number and found.is_number):
        return bound_value(value, dtype)
    if isinstance(value, int | float):
        narrows = dtype.kind != "float" and (found.kind == "float" or (dtype.kind == "bool" and found.kind != "bool"))
    else:
        narrows = build.common_type(dtype, found) is not dtype.element
    if narrows and context.dialect.binding is not Binding.MUTABLE:
        hint = f'start it wider, as in `{var.name} = T.{found.element}(0)`, or store T.Cast("{dtype}", ...)'
        raise ScriptError(f"`{var.name}` is {dtype}, so storing {found} in it would lose information", hint=hint)
    return build.coerce(value, dtype)
