"""Expressions to C.

What may fail or write becomes a statement, as does what is nested deeply. Statements are written from left to right,
and stay inside the conditional arm that they came from.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Any

from tscript import ops
from tscript.analysis.layouts import strides_of
from tscript.backend_c import memory, operators, tagged
from tscript.backend_c.builtins import HANDLERS, computed_arguments
from tscript.backend_c.code import Code, Level, called, compound, infix, literal, prefixed
from tscript.backend_c.function_writer import MAX_NESTED_CHOICES, Branch, Writer
from tscript.backend_c.functions import CFunction
from tscript.backend_c.lines import Lines, braced
from tscript.backend_c.ramps import as_ramp, start_and_offsets
from tscript.backend_c.shuffles import shuffle
from tscript.backend_c.strength import is_widening_product, without_division
from tscript.backend_c.types import check_buildable, scalar_type
from tscript.backend_c.vector_functions import vector_function
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import BOOL, INT64, SCALARS, VOID, DType
from tscript.core.trampoline import Task
from tscript.nodes import Buffer, Call, Expr, FloatImm, FuncCall, IntImm, LetExpr, Load, Shuffle, StringImm, Var, Weight
from tscript.nodes.expressions import access_type
from tscript.nodes.folding import is_constant
from tscript.ops.records import Effect, Rule

MAX_DEPTH = 32
_RING = (ops.ADD, ops.SUB, ops.MUL)
_TAKE_BUFFERS = (ops.BOX, ops.CALL_EXTERN, ops.CALL_PURE_EXTERN)


def expression(writer: Writer, expr: Expr | Buffer, in_address: bool = False) -> Code | Task[Code] | Task[tagged.View]:
    """The Code of an expression or the View of a buffer, or a task that gives it.

    The sums and products of an address cannot overflow, since it lies in memory.
    """
    if type(expr) is Var:
        value = writer.read(expr)
        if expr in writer.c_function.read_only:  # it was declared const
            return prefixed(f"({scalar_type(expr.dtype)})", value, expr.dtype)
        return value
    if type(expr) is IntImm and expr.dtype in SCALARS:
        return literal(expr.value, expr.dtype)
    if type(expr) is StringImm:
        return writer.unit.string(expr.value)
    return _view(writer, expr) if isinstance(expr, Buffer) else _compound(writer, expr, in_address)


def _compound(writer: Writer, expr: Expr, in_address: bool) -> Task[Code]:
    value: Code
    try:
        check_buildable(expr.dtype)
        match expr:
            case IntImm() | FloatImm():
                return literal(expr.value, expr.dtype)
            case Weight():
                return writer.unit.weight(expr.name, expr.dtype)
            case Call():
                value = yield _call(writer, expr, in_address)
            case Load():
                place, _ = yield access(writer, expr.buffer, expr.indices, expr.predicate)
                value = memory.load(writer, place)
            case FuncCall():
                callee = writer.c_functions[expr.callee]
                args = yield arguments(writer, expr, callee)
                writer.writes += 1
                value = writer.attempt(callee.name, args, callee.func.result)
            case Shuffle():
                value = shuffle(writer, (yield operands(writer, expr.vectors)), expr.picks, expr.dtype)
            case LetExpr():
                yield bind(writer, expr.var, expr.value)
                value = yield expression(writer, expr.body)
            case _:
                raise ScriptError(f"{expr} stands for something that TVM left out, so it cannot be built")
    except ScriptError as error:
        raise error.at(expr.span) from None
    return writer.copy(value) if value.depth > MAX_DEPTH else value


def bind(writer: Writer, var: Var, expr: Expr) -> Task[None]:
    value = yield expression(writer, expr)
    if var.mutable and var.dtype.is_vector:
        value = writer.mask(value, writer.mask_bits(var.dtype))
    elif var.mutable or value.dtype is not var.dtype:
        value = tagged.convert(writer, value, var.dtype)
    if not var.mutable:
        writer.facts.bind(var, expr)
    writer.bind(var, writer.copy(value, var.name).text, value.mask_bits)


def operands(writer: Writer, exprs: Sequence[Expr | Buffer], addresses: Container[int] = ()) -> Task[list[Any]]:
    """Evaluate in order: an operand gets a variable if a later one may change the memory that it reads.

    `addresses` are the positions of those that are part of an address.
    """
    values, marks, writes_before = [], [], writer.writes
    for position, expr in enumerate(exprs):
        values.append((yield expression(writer, expr, position in addresses)))
        marks.append((len(writer.lines), writer.writes))
    if writer.writes == writes_before:
        return values
    for position, (line, writes) in reversed(list(enumerate(marks))):
        value = values[position]
        if writes != writer.writes and isinstance(value, Code) and value.depth and value.dtype is not VOID:
            text, values[position] = writer.declared(value, "t")
            writer.lines.insert(line, text)
    return values


def access(
    writer: Writer, buffer: Buffer, indices: tuple[Expr, ...], predicate: Expr | None, *before: Expr
) -> Task[tuple[memory.Access, list[Code]]]:
    """A flat access, and the values that are evaluated before it."""
    index = as_ramp(indices[0], predicate, writer.facts)
    is_ramp = isinstance(index, Call) and index.op is ops.RAMP
    parts = index.args if isinstance(index, Call) and is_ramp else start_and_offsets(index)
    exprs = [*before, *parts]
    if predicate is None:
        values = yield operands(writer, exprs, addresses=range(len(before), len(exprs)))
        mask = None
    else:  # lanes that are off need not lie in memory
        *values, mask = yield operands(writer, [*exprs, predicate])
    start = values[len(before)]
    stride, offsets = (values[-1], None) if is_ramp else (None, values[-1] if index.dtype.is_vector else None)
    return memory.Access(buffer, access_type(buffer, indices), start, stride, offsets, mask), values[: len(before)]


def _view(writer: Writer, buffer: Buffer) -> Task[tagged.View]:
    strides = buffer.strides or strides_of(buffer)  # declared ones keep their type, which C widens
    offset, *sizes = yield operands(writer, [buffer.elem_offset, *buffer.shape, *strides])
    rank = len(buffer.shape)
    return tagged.View(buffer, memory.element_address(writer, buffer, offset), sizes[:rank], sizes[rank:])


def arguments(writer: Writer, call: FuncCall, callee: CFunction) -> Task[list[Code]]:
    """The value of each of the callee's `variables`."""
    given = yield operands(writer, call.args)
    values = [arg.data if isinstance(arg, tagged.View) else arg for arg in given]
    for size in callee.sizes:
        view = given[size.param]
        if not isinstance(view, tagged.View):
            raise ScriptError(f"`{call.callee}` takes `{size.var.name}` from a buffer, but is given only a pointer")
        values.append((view.strides if size.is_stride else view.shape)[size.axis])
    values = [tagged.convert(writer, value, var.dtype) for value, var in zip(values, callee.variables, strict=True)]
    known: dict[Expr, Code] = dict(zip(callee.variables, values, strict=True))
    for position, param in enumerate(callee.func.params):
        if param.buffer:
            values[position] = _before_offset(values[position], param.buffer, known)
    return values


def _before_offset(pointer: Code, param: Buffer, known: dict[Expr, Code]) -> Code:
    """The callee adds its offset to the pointer that it is given. A variable that nothing else defines is 0."""
    offset = param.elem_offset
    if not isinstance(offset, IntImm | Var):
        raise ScriptError(f"the elem_offset of the parameter `{param.name}` must be a constant or a variable")
    count = literal(offset.value, INT64) if isinstance(offset, IntImm) else known.get(offset)
    if count is None or is_constant(offset, 0):
        return pointer
    start = f"(uintptr_t){pointer.at(Level.UNARY)} - (uintptr_t){count.at(Level.UNARY)}"
    return Code(f"(void *)({start} * {param.dtype.bytes})", param.data.dtype, Level.UNARY)


def _call(writer: Writer, call: Call, in_address: bool) -> Code | Task[Code]:
    op = call.op
    if op.lazy and not call.args[0].dtype.is_vector:
        return _choice(writer, call) if op.signature.rule is Rule.CHOICE else _short_circuit(writer, call)
    if op is ops.ASSUME:
        return literal(1, BOOL)
    if op is ops.ADDRESS_OF:
        return _address_of(writer, call.args[0])
    if op is ops.CAST and isinstance(load := call.args[0], Load) and _widens(load.dtype, call.dtype):
        return _widened_load(writer, load, call.dtype)
    if op not in _TAKE_BUFFERS and (op.c or op in HANDLERS) and Buffer in map(type, call.args):
        raise ScriptError(f"{op!r} cannot be built on a buffer")
    if op.c:
        return _from_template(writer, without_division(call), in_address)
    if op in HANDLERS:
        return _from_handler(writer, call)
    is_named = op in (ops.NAMED_INTRINSIC, ops.INSTRUCTION) and isinstance(call.args[0], StringImm)
    raise ScriptError(f"{call.args[0].value if is_named else repr(op)} cannot be built for a CPU")


def _widens(source: DType, target: DType) -> bool:
    are_integers = all(dtype.is_integer and dtype.element in SCALARS for dtype in (source, target))
    return are_integers and target.is_vector and source.bits < target.bits


def _widened_load(writer: Writer, load: Load, target: DType) -> Task[Code]:
    place, _ = yield access(writer, load.buffer, load.indices, load.predicate)
    return memory.load_widened(writer, place, target)


def _from_template(writer: Writer, call: Call, in_address: bool) -> Task[Code]:
    op = call.op
    assert op.c is not None
    in_address = in_address and op in _RING and call.dtype is INT64
    args = yield operands(writer, call.args, (0, 1) if in_address else ())
    if is_widening_product(call):
        return called(vector_function(writer.unit, "multiply_halves", call.dtype), call.dtype, *args)
    in_range = op.c.in_range is not None and call.dtype.is_integer and (in_address or writer.facts.is_plain(call))
    return operators.apply(writer, op, args, call.dtype, in_range)


def _from_handler(writer: Writer, call: Call) -> Task[Code]:
    args = yield operands(writer, computed_arguments(call))
    if call.op.effect is Effect.WRITES:
        writer.writes += 1
    return HANDLERS[call.op](writer, call, args)


def _address_of(writer: Writer, target: Expr | Buffer) -> Task[Code]:
    if isinstance(target, Buffer):
        view: tagged.View = yield _view(writer, target)
        return view.data
    if not isinstance(target, Load):
        raise ScriptError("T.address_of takes an element of a buffer")
    place, _ = yield access(writer, target.buffer, target.indices, None)
    first = place.index
    if place.offsets:
        first = infix(first, "+", Code(f"{writer.named(place.offsets)}[0]", INT64, Level.POSTFIX), INT64)
    return memory.element_address(writer, target.buffer, first)


def _guarded(writer: Writer, expr: Expr, dtype: DType) -> Task[tuple[Lines, Code]]:
    """A value, with the statements that it needs kept apart."""
    with writer.aside() as lines:
        value = tagged.convert(writer, (yield expression(writer, expr)), dtype)
    return lines, value


def _short_circuit(writer: Writer, call: Call) -> Task[Code]:
    first = yield expression(writer, call.args[0])
    lines, second = yield _guarded(writer, call.args[1], BOOL)
    if not lines:
        return infix(first, "&&" if call.op is ops.AND else "||", second, BOOL)
    holds = writer.copy(first, "holds")
    undecided = f"if ({holds})" if call.op is ops.AND else f"if (!{holds})"
    writer.lines += braced(undecided, [*lines, f"{holds} = {second};"])
    return holds


def _choice(writer: Writer, call: Call) -> Task[Code]:
    """A whole chain of conditionals, each in the last arm of the one before."""
    dtype = call.dtype
    arms: list[tuple[Branch, Code]] = []
    rest: Expr = call
    while isinstance(rest, Call) and rest.op.signature.rule is Rule.CHOICE and rest.args[0].dtype is BOOL:
        if arms:
            before, condition = yield _guarded(writer, rest.args[0], BOOL)
        else:
            before, condition = [], (yield expression(writer, rest.args[0]))
        lines, value = yield _guarded(writer, rest.args[1], dtype)
        arms.append((Branch(before, condition, lines), value))
        rest = rest.args[2]
    last: Code
    last_lines, last = yield _guarded(writer, rest, dtype)
    has_statements = last_lines or any(branch.before or branch.body for branch, _ in arms)
    # gcc refuses `?:` between a vector and a load through its unaligned type.
    if has_statements or dtype.is_vector or len(arms) > MAX_NESTED_CHOICES:
        chosen = writer.zeroed(dtype, "chosen")
        for branch, value in arms:
            branch.body.append(f"{chosen} = {value};")
        writer.branches([branch for branch, _ in arms], [*last_lines, f"{chosen} = {last};"])
        return chosen
    for branch, value in reversed(arms):
        text = f"{branch.condition.at(Level.COMPARE)} ? {value.at(Level.LOGIC)} : {last}"
        last = compound(text, dtype, Level.CONDITIONAL, branch.condition, value, last)
    return last
