"""Expressions to C.

What may fail or write becomes a statement, as does what is nested deeply. Statements are written from left to right,
and stay inside the conditional arm that they came from.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tscript import ops
from tscript.analysis.layouts import strides_of
from tscript.backend_c import memory, operators, tagged
from tscript.backend_c.builtins import HANDLERS, NAMING_PARAMS
from tscript.backend_c.code import Code, Level, Lines, braced, compound, infix, literal, prefixed
from tscript.backend_c.interface import Interface
from tscript.backend_c.ramps import as_ramp
from tscript.backend_c.types import check_buildable, scalar_type
from tscript.backend_c.writer import Writer
from tscript.diagnostics import ScriptError
from tscript.dtypes import BOOL, INT64, VOID, DType
from tscript.nodes import Buffer, Call, Expr, FloatImm, FuncCall, IntImm, LetExpr, Load, Shuffle, StringImm, Var
from tscript.nodes.expressions import access_type
from tscript.nodes.folding import is_constant
from tscript.ops.records import Effect, Rule
from tscript.trampoline import Task

MAX_DEPTH = 32
MAX_NESTED_CHOICES = 8
_RING = (ops.ADD, ops.SUB, ops.MUL)
_TAKE_BUFFERS = (ops.BOX, ops.CALL_EXTERN, ops.CALL_PURE_EXTERN)


def expression(w: Writer, expr: Expr | Buffer, in_address: bool = False) -> Any:
    """The Code of an expression or the View of a buffer, or a task that gives it.

    The sums and products of an address cannot overflow, since it lies in memory.
    """
    if type(expr) is Var:
        value = w.read(expr)
        return prefixed(f"({scalar_type(expr.dtype)})", value, expr.dtype) if expr in w.interface.read_only else value
    if type(expr) is StringImm:
        return w.unit.string(expr.value)
    return _view(w, expr) if isinstance(expr, Buffer) else _compound(w, expr, in_address)


def _compound(w: Writer, expr: Expr, in_address: bool) -> Task[Code]:
    value: Code
    try:
        check_buildable(expr.dtype)
        match expr:
            case IntImm() | FloatImm():
                return literal(expr.value, expr.dtype)
            case Call():
                value = yield _call(w, expr, in_address)
            case Load():
                place, _ = yield access(w, expr.buffer, expr.indices, expr.predicate)
                value = memory.load(w, place)
            case FuncCall():
                callee = w.interfaces[expr.callee]
                args = yield arguments(w, expr, callee)
                w.writes += 1
                value = w.attempt(callee.name, args, None if callee.func.result is VOID else callee.func.result)
            case Shuffle():
                value = operators.shuffle(w, (yield operands(w, expr.vectors)), expr.picks, expr.dtype)
            case LetExpr():
                yield bind(w, expr.var, expr.value)
                value = yield expression(w, expr.body)
            case _:
                raise ScriptError(f"{expr} stands for something that TVM left out, so it cannot be built")
    except ScriptError as error:
        raise error.at(expr.span) from None
    return w.copy(value) if value.depth > MAX_DEPTH else value


def bind(w: Writer, var: Var, expr: Expr) -> Task[None]:
    value = yield expression(w, expr)
    if var.mutable or value.dtype is not var.dtype:
        value = tagged.convert(w, value, var.dtype)
    if not var.mutable:
        w.facts.bind(var, expr)
    w.bind(var, w.copy(value, var.name).text, value.mask_bits)


def operands(w: Writer, exprs: Sequence[Expr | Buffer], addresses: range = range(0)) -> Task[list[Any]]:
    """Evaluate in order: an operand gets a variable if a later one may change the memory that it reads."""
    values, marks = [], []
    for position, expr in enumerate(exprs):
        values.append((yield expression(w, expr, position in addresses)))
        marks.append((len(w.lines), w.writes))
    for position, (line, writes) in reversed(list(enumerate(marks))):
        value = values[position]
        if writes != w.writes and isinstance(value, Code) and value.depth and value.dtype is not VOID:
            text, values[position] = w.declared(value, "t")
            w.lines.insert(line, text)
    return values


def access(
    w: Writer, buffer: Buffer, indices: tuple[Expr, ...], predicate: Expr | None, *before: Expr
) -> Task[tuple[memory.Access, list[Code]]]:
    """A flat access, and the values that are evaluated before it."""
    index = as_ramp(indices[0], predicate, w.facts)
    parts = list(index.args) if isinstance(index, Call) and index.op is ops.RAMP else [index]
    addresses = range(len(before), len(before) + len(parts) * (predicate is None))
    values = yield operands(w, [*before, *parts, *([] if predicate is None else [predicate])], addresses)
    start, *rest = values[len(before) :]
    stride = rest.pop(0) if len(parts) == 2 else None
    return memory.Access(buffer, access_type(buffer, indices), start, stride, *rest or [None]), values[: len(before)]


def _view(w: Writer, buffer: Buffer) -> Task[tagged.View]:
    strides = buffer.strides or strides_of(buffer)
    offset, *sizes = yield operands(w, [buffer.elem_offset, *buffer.shape, *strides])
    rank = len(buffer.shape)
    return tagged.View(buffer, memory.element_address(w, buffer, offset), sizes[:rank], sizes[rank:])


def arguments(w: Writer, call: FuncCall, callee: Interface) -> Task[list[Code]]:
    """The value of each of the callee's `variables`."""
    given = yield operands(w, call.args)
    values = [arg.data if isinstance(arg, tagged.View) else arg for arg in given]
    for size in callee.sizes:
        view = given[size.param]
        if not isinstance(view, tagged.View):
            raise ScriptError(f"`{call.callee}` takes `{size.var.name}` from a buffer, but is given only a pointer")
        values.append((view.strides if size.is_stride else view.shape)[size.axis])
    values = [tagged.convert(w, value, var.dtype) for value, var in zip(values, callee.variables, strict=True)]
    known: dict[Expr, Code] = dict(zip(callee.variables, values, strict=True))
    for position, buffer in enumerate(param.buffer for param in callee.func.params):
        # The callee adds its offset to the pointer that it is given. A variable that nothing else defines is 0.
        if buffer is None or is_constant(offset := buffer.elem_offset, 0):
            continue
        if not isinstance(offset, IntImm | Var):
            raise ScriptError(f"the elem_offset of the parameter `{buffer.name}` must be a constant or a variable")
        if count := literal(offset.value, INT64) if isinstance(offset, IntImm) else known.get(offset):
            start = f"(uintptr_t){values[position].at(Level.UNARY)} - (uintptr_t){count.at(Level.UNARY)}"
            values[position] = Code(f"(void *)({start} * {buffer.dtype.bytes})", buffer.data.dtype, Level.UNARY)
    return values


def _call(w: Writer, call: Call, in_address: bool) -> Task[Code]:
    op = call.op
    if op.lazy and not call.args[0].dtype.is_vector:
        return (yield _choice(w, call) if op.signature.rule is Rule.CHOICE else _short_circuit(w, call))  # type: ignore[no-any-return]
    if op is ops.ASSUME:
        return literal(1, BOOL)
    if op is ops.ADDRESS_OF:
        return (yield _address_of(w, call.args[0]))  # type: ignore[no-any-return]
    if op.c is None and op not in HANDLERS and op.signature.rule is not Rule.CHOICE:
        named = op in (ops.NAMED_INTRINSIC, ops.INSTRUCTION) and isinstance(call.args[0], StringImm)
        raise ScriptError(f"{call.args[0].value if named else repr(op)} cannot be built for a CPU")
    params = op.signature.params
    exprs = [arg for n, arg in enumerate(call.args) if n >= len(params) or params[n] not in NAMING_PARAMS]
    if op not in _TAKE_BUFFERS and any(isinstance(arg, Buffer) for arg in exprs):
        raise ScriptError(f"{op!r} cannot be built on a buffer")
    in_address = in_address and op in _RING and call.dtype is INT64
    args = yield operands(w, exprs, range(2 * in_address))
    if op.signature.rule is Rule.CHOICE:
        return operators.select_lanes(w, *args)
    if op.c is None:
        w.writes += op.effect is Effect.WRITES
        return HANDLERS[op](w, call, args)
    in_range = op.c.in_range is not None and call.dtype.is_integer and (in_address or w.facts.is_plain(call))
    return operators.apply(w, op, args, call.dtype, in_range)


def _address_of(w: Writer, target: Expr | Buffer) -> Task[Code]:
    if isinstance(target, Buffer):
        view: tagged.View = yield _view(w, target)
        return view.data
    if not isinstance(target, Load):
        raise ScriptError("T.address_of takes an element of a buffer")
    place, _ = yield access(w, target.buffer, target.indices, None)
    first = place.index
    if first.dtype.is_vector:
        first = Code(f"{w.named(first)}[0]", INT64, Level.POSTFIX)
    return memory.element_address(w, target.buffer, first)


def _guarded(w: Writer, expr: Expr, dtype: DType) -> Task[tuple[Lines, Code]]:
    """A value, with the statements that it needs kept apart."""
    with w.aside() as lines:
        value = tagged.convert(w, (yield expression(w, expr)), dtype)
    return lines, value


def _short_circuit(w: Writer, call: Call) -> Task[Code]:
    first = yield expression(w, call.args[0])
    lines, second = yield _guarded(w, call.args[1], BOOL)
    if not lines:
        return infix(first, "&&" if call.op is ops.AND else "||", second, BOOL)
    holds = w.copy(first, "holds")
    w.lines += braced(f"if ({'!' * (call.op is ops.OR)}{holds})", [*lines, f"{holds} = {second};"])
    return holds


def _choice(w: Writer, call: Call) -> Task[Code]:
    """A whole chain of conditionals, each in the last arm of the one before."""
    dtype = call.dtype
    clauses: list[tuple[Lines, Code, Lines, Code]] = []
    rest: Expr = call
    while isinstance(rest, Call) and rest.op.signature.rule is Rule.CHOICE and rest.args[0].dtype is BOOL:
        if clauses:
            before, condition = yield _guarded(w, rest.args[0], BOOL)
        else:
            before, condition = [], (yield expression(w, rest.args[0]))
        clauses.append((before, condition, *(yield _guarded(w, rest.args[1], dtype))))
        rest = rest.args[2]
    last_lines: Lines
    last: Code
    last_lines, last = yield _guarded(w, rest, dtype)
    # gcc refuses `?:` between a vector and a load through its unaligned type.
    is_simple = not (dtype.is_vector or last_lines or any(c[0] or c[2] for c in clauses))
    if len(clauses) <= MAX_NESTED_CHOICES and is_simple:
        for _, condition, _, value in reversed(clauses):
            text = f"{condition.at(Level.COMPARE)} ? {value.at(Level.LOGIC)} : {last}"
            last = compound(text, dtype, Level.CONDITIONAL, condition, value, last)
        return last
    chosen = w.zeroed(dtype, "chosen")
    branches = [(before, test, [*lines, f"{chosen} = {value};"]) for before, test, lines, value in clauses]
    write_branches(w, branches, [*last_lines, f"{chosen} = {last};"])
    return chosen


def write_branches(w: Writer, branches: Sequence[tuple[Lines, Code, Lines]], otherwise: Lines) -> None:
    """Run the body of the first branch whose condition holds. Each has the lines that its condition needs.

    Compilers are slow on a long chain of `else if`, so that becomes a row of `if`s which jump to its end.
    """
    if len(branches) <= MAX_NESTED_CHOICES and not any(before for before, _, _ in branches):
        heads = [f"{'} else ' * (n > 0)}if ({condition})" for n, (_, condition, _) in enumerate(branches)]
        bodies = [body for _, _, body in branches] + [otherwise] * bool(otherwise)
        for head, body in zip([*heads, "} else"], bodies, strict=False):
            w.lines += braced(head, body)[:-1]
        w.line("}")
        return
    end = w.names.fresh("done")
    for before, condition, body in branches:
        branch = braced(f"if ({condition})", [*body, f"goto {end};"])
        w.lines += braced("", before + branch) if before else branch
    w.lines += [*(braced("", otherwise) if otherwise else []), f"{end}:;"]
