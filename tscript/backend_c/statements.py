"""Statements and whole functions to C."""

from __future__ import annotations

from tscript.analysis.nests import has_loops
from tscript.backend_c import memory, tagged
from tscript.backend_c.builtins import printed_integer
from tscript.backend_c.code import NOTHING, Code, Level, prefixed, quoted
from tscript.backend_c.expressions import access, arguments, bind, expression, operands
from tscript.backend_c.function_writer import Branch, Prefetching, Writer
from tscript.backend_c.lines import Indented, Lines, braced, flattened
from tscript.backend_c.names import Names
from tscript.backend_c.types import declaration, scalar_type
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import BOOL, INT64, VOID
from tscript.core.trampoline import Task, run
from tscript.nodes import (
    PREFETCH,
    PREFETCH_FROM,
    PREFETCH_PACE,
    RUNS_ONCE,
    UNROLL_BY,
    Allocate,
    AllocateConst,
    Assert,
    Assign,
    Attr,
    Body,
    Break,
    Continue,
    DeclBuffer,
    Evaluate,
    Expr,
    For,
    FuncCall,
    If,
    IntImm,
    Let,
    Local,
    LoopKind,
    Omitted,
    Return,
    Scope,
    Stmt,
    Store,
    StringImm,
    Var,
    While,
)
from tscript.nodes.traversal import statements

_MOST_UNROLLED = 64  # iterations; more only slow the C compiler down


def definition(writer: Writer) -> str:
    """The writer's function, after the tasks of its parallel loops."""
    func = writer.func
    prototype, names = writer.c_function.prototype(writer.unit, writer.names)
    _prologue(writer, names)
    writer.lines += run(_body(writer, func.body))
    if not (func.body and isinstance(func.body[-1], Return)):
        if func.result.is_tagged:
            writer.line("*result = TS_NONE;")
        writer.line("return 0;")
    # Inlined into its caller's loops, a nest gains nothing, and gcc may spill the pointers of its innermost loop.
    has_nest = any(isinstance(stmt, For) and has_loops(stmt.body) for stmt in statements(func.body))
    linkage = "" if writer.c_function.is_shared else "static "
    if func.attrs.get(RUNS_ONCE):
        return _running_once(writer, linkage + prototype, names)
    head = f"{linkage}__attribute__((noinline)) {prototype}" if has_nest else linkage + prototype
    return "\n".join(flattened([*writer.tasks, *braced(head, writer.finish())]))


def _running_once(writer: Writer, head: str, names: list[str]) -> str:
    """The function looks for a result under its arguments, and calls its own body only if there is none."""
    c_function = writer.c_function
    if not writer.func.result.is_tagged or not all(v.dtype.pointee or v.dtype.is_integer for v in c_function.variables):
        message = f"a function with {RUNS_ONCE!r} takes buffers and integers, and returns a tensor"
        raise ScriptError(message, writer.func.span)
    first = f"ts_{c_function.name}_first"
    key = f"const uintptr_t ts_key[] = {{{''.join(f'(uintptr_t){name}, ' for name in names)}0}};"
    lookup: Lines = [
        "static ts_memos ts_results;",
        key,
        "if (ts_recall(&ts_results, ts_key, sizeof ts_key, result)) return 0;",
        f"int ts_status = {first}({', '.join([*names, 'result', 'error'])});",
        "return ts_remember(&ts_results, ts_key, sizeof ts_key, ts_status, result, error);",
    ]
    inner = f"static __attribute__((noinline)) int {first}({head.partition('(')[2]}"
    return "\n".join(flattened([*writer.tasks, *braced(inner, writer.finish()), "", *braced(head, lookup)]))


def _prologue(writer: Writer, parameter_names: list[str]) -> None:
    func = writer.func
    writer.may_be_unused("error")
    if func.result is not VOID and not any(isinstance(stmt, Return) for stmt in statements(func.body)):
        writer.line("(void)result;")
    for var, name in zip(writer.c_function.variables, parameter_names, strict=True):
        writer.bind(var, name)
    for offset in [param.buffer.elem_offset for param in func.params if param.buffer]:
        if isinstance(offset, Var) and offset not in writer.variables:
            writer.bind(offset, writer.zeroed(offset.dtype, offset.name).text)
    if writer.c_function.is_recursive:
        writer.line(f"TS_COUNT_DEPTH({quoted(func.name)});")


def _body(writer: Writer, body: Body) -> Task[Lines]:
    outer = writer.hoisted
    with writer.aside() as lines:
        for stmt in body:
            writer.start_statement()
            try:
                yield _statement(writer, stmt)
            except ScriptError as error:
                raise error.at(stmt.span).at(writer.func.span) from None
    writer.hoisted = outer
    return lines


def _statement(writer: Writer, stmt: Stmt) -> Task[None]:
    match stmt:
        case Store():
            place, (value,) = yield access(writer, stmt.buffer, stmt.indices, stmt.predicate, stmt.value)
            memory.store(writer, place, value if value.dtype.is_number else tagged.convert(writer, value, place.dtype))
        case Let() | Local():
            if stmt.value is None:
                writer.bind(stmt.var, writer.zeroed(stmt.var.dtype, stmt.var.name).text)
            else:
                yield bind(writer, stmt.var, stmt.value)
        case Assign():
            value = yield expression(writer, stmt.value)
            if stmt.var.dtype.is_vector:
                value = writer.mask(value, writer.read(stmt.var).mask_bits)
            else:
                value = tagged.convert(writer, value, stmt.var.dtype)
            if value.text != writer.read(stmt.var).text:
                writer.line(f"{writer.read(stmt.var)} = {value};")
        case Evaluate():
            _discard(writer, (yield expression(writer, stmt.value)))
        case Return():
            yield _return(writer, stmt.value)
        case Break() | Continue():
            writer.line("break;" if isinstance(stmt, Break) else "continue;")
        case Assert():
            yield _assert(writer, stmt)
        case If():
            yield _if(writer, stmt)
        case While():
            yield _while(writer, stmt)
        case For():
            yield _parallel(writer, stmt) if stmt.kind is LoopKind.PARALLEL else _loop(writer, stmt)
        case Scope():
            body = yield _body(writer, stmt.body)
            writer.lines += braced("", body)
        case Allocate():
            memory.allocate(writer, stmt, (yield operands(writer, stmt.extents)))
        case AllocateConst():
            memory.allocate_constant(writer, stmt)
        case Attr() | DeclBuffer():
            pass
        case _:
            raise AssertionError(f"lowering left a {type(stmt).__name__}")


def _discard(writer: Writer, value: Code) -> None:
    if value.number is None and value.level is not Level.ATOM:
        writer.line(f"(void){value.at(Level.UNARY)};")


def _return(writer: Writer, expr: Expr | None) -> Task[None]:
    result = writer.func.result
    value = NOTHING if expr is None else (yield expression(writer, expr))
    if result is VOID:
        _discard(writer, value)
    else:
        writer.line(f"*result = {tagged.convert(writer, value, result)};")
    writer.line("return 0;")


def _assert(writer: Writer, stmt: Assert) -> Task[None]:
    condition = yield expression(writer, stmt.condition)
    template, args = "", []
    with writer.block(f"if ({prefixed('!', condition, BOOL)})"):
        for part in stmt.message:
            if isinstance(part, StringImm):
                template += part.value.replace("%", "%%").replace("\0", "\\0")
            elif isinstance(part, Omitted):
                template += " "
            else:
                conversion, arg = _printed(writer, writer.named((yield expression(writer, part))))
                template += conversion
                args.append(arg)
        writer.fail(None, stmt.kind or "AssertionError", template or "an assertion failed", *args)


def _printed(writer: Writer, value: Code) -> tuple[str, str]:
    """printf's conversion for any value, and the argument that goes with it."""
    if value.dtype.is_integer and not value.dtype.is_vector:
        return printed_integer(value)
    text = value if value.dtype.kind == "string" else writer.kept(tagged.formatted(writer, value, ""), "TS_OWNED")
    return "%s", f"tscript_string_data({writer.address(text)})"


def _condition(writer: Writer, expr: Expr) -> Task[tuple[Lines, Code]]:
    """A condition that is evaluated apart from the start of its statement, and the lines that it needs."""
    writer.hoisted = []
    with writer.aside() as lines:
        condition = yield expression(writer, expr)
    return writer.hoisted + lines, condition


def _if(writer: Writer, stmt: If) -> Task[None]:
    condition = yield expression(writer, stmt.condition)
    branches = [Branch([], condition, (yield _body(writer, stmt.then)))]
    while len(stmt.orelse) == 1 and isinstance(stmt.orelse[0], If):
        stmt = stmt.orelse[0]
        before, condition = yield _condition(writer, stmt.condition)
        branches.append(Branch(before, condition, (yield _body(writer, stmt.then))))
    writer.branches(branches, (yield _body(writer, stmt.orelse)))


def _while(writer: Writer, stmt: While) -> Task[None]:
    before, condition = yield _condition(writer, stmt.condition)
    body = yield _body(writer, stmt.body)
    if before:
        writer.lines += braced("while (true)", [*before, f"if ({prefixed('!', condition, BOOL)}) break;", *body])
    else:
        writer.lines += braced(f"while ({condition})", body)


def _loop(writer: Writer, loop: For) -> Task[None]:
    increment = IntImm(1, loop.var.dtype) if loop.step is None else loop.step
    start, stop, step = yield operands(writer, [loop.start, loop.stop, increment])
    stop, step = _fixed(writer, stop, loop.stop, "stop"), _fixed(writer, step, increment, "step")
    name, c_type = writer.names.fresh(loop.var.name), scalar_type(loop.var.dtype)
    if step.number and _cannot_overflow(writer, loop, int(step.number)):
        advance = {1: f"{name}++", -1: f"{name}--"}.get(int(step.number), f"{name} += {step}")
        head = f"for ({c_type} {name} = {start}; {name} {'<' if step.number > 0 else '>'} {stop}; {advance})"
        count = _unroll_count(loop)
    else:
        count = None  # gcc ignores the pragma, with a warning, where the test has an effect
        start, left = writer.named(start, "start"), writer.names.fresh("left")
        writer.fail(f"{step} == 0", "ValueError", "%s: the step of a loop is zero", quoted(writer.func.name))
        runs = f"({step} < 0 ? {start} > {stop} : {start} < {stop})"
        writer.line(f"uint64_t {left} = {runs} ? ts_trips({start}, {stop}, {step}, {step} < 0) : 0;")
        head = f"for ({c_type} {name} = {start}; {left}--; {name} = ({c_type})((uint64_t){name} + (uint64_t){step}))"
    writer.variables[loop.var] = Code(name, loop.var.dtype)
    writer.facts.bind_loop(loop)
    writer.prefetching = yield _prefetching(writer, loop, Code(name, loop.var.dtype))
    body = yield _body(writer, loop.body)
    writer.prefetching = Prefetching()
    if count:
        writer.line(f"#pragma GCC unroll {count}")
    writer.lines += braced(head, body)


def _unroll_count(loop: For) -> int | None:
    count = loop.annotations.get(UNROLL_BY)
    return min(count, _MOST_UNROLLED) if type(count) is int and count > 1 and not has_loops(loop.body) else None


def _prefetching(writer: Writer, loop: For, counter: Code) -> Task[Prefetching]:
    ahead, start, pace = (loop.annotations.get(key) for key in (PREFETCH, PREFETCH_FROM, PREFETCH_PACE))
    wanted = Prefetching(ahead if type(ahead) is int and ahead > 0 else 0)
    if isinstance(start, Expr) and isinstance(pace, Expr) and start.dtype is pace.dtype is INT64:
        first, step = map(writer.named, (yield operands(writer, [start, pace])))
        wanted.offset = f"(uintptr_t){first} + (uintptr_t){counter} * (uintptr_t){step}"
    return wanted


def _fixed(writer: Writer, value: Code, bound: Expr, hint: str) -> Code:
    """A loop's body may change a local or the memory that a bound was read from."""
    is_fixed = value.number is not None or (isinstance(bound, Var) and not bound.mutable)
    return value if is_fixed else writer.copy(value, hint)


def _cannot_overflow(writer: Writer, loop: For, step: int) -> bool:
    """Whether the counter can take its last step."""
    if abs(step) == 1:
        return True
    (least, greatest), (low, high) = loop.var.dtype.limits, writer.facts.interval(loop.stop)
    return high - 1 + step <= greatest if step > 0 else low + 1 + step >= least


def _parallel(writer: Writer, loop: For) -> Task[None]:
    """Hand the pool a task that calls the outlined body for a run of iterations, and a closure of its arguments."""
    (stmt,) = loop.body
    assert isinstance(stmt, Evaluate) and isinstance(stmt.value, FuncCall)
    callee = writer.c_functions[stmt.value.callee]
    count = yield expression(writer, loop.stop)
    writer.variables[loop.var] = Code("0", loop.var.dtype)  # the task passes its own counter instead
    values = yield arguments(writer, stmt.value, callee)
    fields: Lines = []
    names, captured, passed = Names(), [], []
    for var, arg, value in zip(callee.variables, stmt.value.args, values, strict=True):
        if arg is loop.var:
            passed.append(f"({scalar_type(var.dtype)})iteration")
        else:
            name = names.fresh(var.name)
            fields.append(f"{declaration(writer.unit.c_type(var.dtype), name)};")
            captured.append(value.text)
            passed.append(f"closure.{name}")
    stem = f"ts_{writer.c_function.name}_loop_{len(writer.tasks)}"
    writer.tasks.append(_task(stem, fields, f"{callee.name}({', '.join([*passed, 'error'])})"))
    shared = f"&({stem}_closure){{{', '.join(captured)}}}" if fields else "NULL"
    writer.attempt("ts_parallel", [stem, shared, count])


def _task(name: str, fields: Lines, call: str) -> Lines:
    """A function that makes a call for each iteration of a run, after the type of its closure."""
    closure: Lines = ["typedef struct {", Indented(fields), f"}} {name}_closure;", ""] if fields else []
    head = f"static int {name}(const void *shared, int64_t begin, int64_t end, tscript_error *error)"
    body: Lines = [
        f"const {name}_closure closure = *(const {name}_closure *)shared;" if fields else "(void)shared;",
        "for (int64_t iteration = begin; iteration < end; iteration++)",
        Indented([f"if ({call}) return -1;"]),
        "return 0;",
    ]
    return [*closure, *braced(head, body), ""]
