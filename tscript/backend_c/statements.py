"""Statements and whole functions to C."""

from __future__ import annotations

from tscript.analysis.nests import has_loops
from tscript.backend_c import memory, tagged
from tscript.backend_c.builtins import printed_integer
from tscript.backend_c.code import Code, Indented, Level, Lines, Names, braced, flattened, prefixed, quoted
from tscript.backend_c.expressions import access, arguments, bind, expression, operands, write_branches
from tscript.backend_c.types import declaration, scalar_type
from tscript.backend_c.writer import Writer
from tscript.diagnostics import ScriptError
from tscript.dtypes import BOOL, HANDLE, VOID
from tscript.nodes import (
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
from tscript.trampoline import Task, run


def function(w: Writer) -> str:
    interface, func = w.interface, w.interface.func
    prototype, names = interface.prototype(w.unit, w.names)
    w.may_be_unused("error")
    if func.result is not VOID and not any(isinstance(stmt, Return) for stmt in statements(func.body)):
        w.line("(void)result;")
    for var, name in zip(interface.variables, names, strict=True):
        w.bind(var, name)
    for param in func.params:
        if param.buffer and isinstance(offset := param.buffer.elem_offset, Var) and offset not in w.variables:
            w.bind(offset, w.zeroed(offset.dtype, offset.name).text)
    if interface.is_recursive:
        w.line(f"TS_COUNT_DEPTH({quoted(func.name)});")
    w.lines += run(_body(w, func.body))
    if not (func.body and isinstance(func.body[-1], Return)):
        w.lines += ["*result = TS_NONE;"] * func.result.is_tagged + ["return 0;"]
    # Inlined into its caller's loops, a nest gains nothing, and gcc may spill the pointers of its innermost loop.
    has_nest = any(isinstance(stmt, For) and has_loops(stmt.body) for stmt in statements(func.body))
    head = f"static {'__attribute__((noinline)) ' * has_nest}{prototype}"
    return "\n".join(flattened([*w.tasks, *braced(head, w.finish())]))


def _body(w: Writer, body: Body) -> Task[Lines]:
    outer = w.hoisted
    with w.aside() as lines:
        for stmt in body:
            w.start_statement()
            try:
                yield _statement(w, stmt)
            except ScriptError as error:
                raise error.at(stmt.span).at(w.interface.func.span) from None
    w.hoisted = outer
    return lines


def _statement(w: Writer, stmt: Stmt) -> Task[None]:
    match stmt:
        case Store():
            place, (value,) = yield access(w, stmt.buffer, stmt.indices, stmt.predicate, stmt.value)
            memory.store(w, place, value if value.dtype.is_number else tagged.convert(w, value, place.dtype))
        case Let() | Local():
            if stmt.value is None:
                w.bind(stmt.var, w.zeroed(stmt.var.dtype, stmt.var.name).text)
            else:
                yield bind(w, stmt.var, stmt.value)
        case Assign():
            value = tagged.convert(w, (yield expression(w, stmt.value)), stmt.var.dtype)
            if value.text != w.read(stmt.var).text:
                w.line(f"{w.read(stmt.var)} = {value};")
        case Evaluate():
            _discard(w, (yield expression(w, stmt.value)))
        case Return():
            yield _return(w, stmt.value)
        case Break() | Continue():
            w.line("break;" if isinstance(stmt, Break) else "continue;")
        case Assert():
            yield _assert(w, stmt)
        case If():
            yield _if(w, stmt)
        case While():
            before, condition = yield _condition(w, stmt.condition)
            body = yield _body(w, stmt.body)
            if before:
                body, condition = [*before, f"if ({prefixed('!', condition, BOOL)}) break;", *body], "true"
            w.lines += braced(f"while ({condition})", body)
        case For():
            yield _parallel(w, stmt) if stmt.kind is LoopKind.PARALLEL else _loop(w, stmt)
        case Scope():
            body = yield _body(w, stmt.body)
            w.lines += braced("", body)
        case Allocate():
            memory.allocate(w, stmt, (yield operands(w, stmt.extents)))
        case AllocateConst():
            memory.allocate_constant(w, stmt)
        case Attr() | DeclBuffer():
            pass
        case _:
            raise AssertionError(f"lowering left a {type(stmt).__name__}")


def _discard(w: Writer, value: Code) -> None:
    if value.number is None and value.level is not Level.ATOM:
        w.line(f"(void){value.at(Level.UNARY)};")


def _return(w: Writer, expr: Expr | None) -> Task[None]:
    result = w.interface.func.result
    value = Code("0", VOID, number=0) if expr is None else (yield expression(w, expr))
    if result is VOID:
        _discard(w, value)
    else:
        w.line(f"*result = {tagged.convert(w, value, result)};")
    w.line("return 0;")


def _assert(w: Writer, stmt: Assert) -> Task[None]:
    condition = yield expression(w, stmt.condition)
    template, args = "", []
    with w.block(f"if ({prefixed('!', condition, BOOL)})"):
        for part in stmt.message:
            if isinstance(part, StringImm | Omitted):
                template += part.value.replace("%", "%%").replace("\0", "\\0") if isinstance(part, StringImm) else " "
                continue
            value = w.named((yield expression(w, part)))
            if value.dtype.is_integer and not value.dtype.is_vector:
                conversion, arg = printed_integer(value)
            else:
                text = value if value.dtype.kind == "string" else w.kept(tagged.formatted(w, value, ""), "TS_OWNED")
                conversion, arg = "%s", f"tscript_string_data({w.address(text)})"
            template += conversion
            args.append(arg)
        w.fail(None, stmt.kind or "AssertionError", template or "an assertion failed", *args)


def _condition(w: Writer, expr: Expr) -> Task[tuple[Lines, Code]]:
    """A condition that is evaluated apart from the start of its statement, and the lines that it needs."""
    w.hoisted = []
    with w.aside() as lines:
        condition = yield expression(w, expr)
    return w.hoisted + lines, condition


def _if(w: Writer, stmt: If) -> Task[None]:
    condition = yield expression(w, stmt.condition)
    branches: list[tuple[Lines, Code, Lines]] = [([], condition, (yield _body(w, stmt.then)))]
    while len(stmt.orelse) == 1 and isinstance(following := stmt.orelse[0], If):
        stmt = following
        before, condition = yield _condition(w, stmt.condition)
        branches.append((before, condition, (yield _body(w, stmt.then))))
    write_branches(w, branches, (yield _body(w, stmt.orelse)))


def _loop(w: Writer, loop: For) -> Task[None]:
    exprs = [loop.start, loop.stop, IntImm(1, loop.var.dtype) if loop.step is None else loop.step]
    start, stop, step = yield operands(w, exprs)
    # The body may change a local or the memory that a bound was read from.
    stop, step = (
        value if value.number is not None or (isinstance(expr, Var) and not expr.mutable) else w.copy(value, hint)
        for value, expr, hint in ((stop, exprs[1], "stop"), (step, exprs[2], "step"))
    )
    name, c_type = w.names.fresh(loop.var.name), scalar_type(loop.var.dtype)
    if (by := int(step.number or 0)) and _cannot_overflow(w, loop, by):
        advance = {1: f"{name}++", -1: f"{name}--"}.get(by, f"{name} += {step}")
        head = f"for ({c_type} {name} = {start}; {name} {'<' if by > 0 else '>'} {stop}; {advance})"
    else:
        start, left = w.named(start, "start"), w.names.fresh("left")
        w.fail(f"{step} == 0", "ValueError", "%s: the step of a loop is zero", quoted(w.interface.func.name))
        runs = f"({step} < 0 ? {start} > {stop} : {start} < {stop})"
        w.line(f"uint64_t {left} = {runs} ? ts_trips({start}, {stop}, {step}, {step} < 0) : 0;")
        head = f"for ({c_type} {name} = {start}; {left}--; {name} = ({c_type})((uint64_t){name} + (uint64_t){step}))"
    with w.aside():
        w.bind(loop.var, name)
    w.facts.bind_loop(loop)
    body = yield _body(w, loop.body)
    w.lines += braced(head, body)


def _cannot_overflow(w: Writer, loop: For, step: int) -> bool:
    """Whether the counter can take its last step."""
    if abs(step) == 1:
        return True
    (least, greatest), (low, high) = loop.var.dtype.limits, w.facts.interval(loop.stop)
    return high - 1 + step <= greatest if step > 0 else low + 1 + step >= least


def _parallel(w: Writer, loop: For) -> Task[None]:
    """Hand the pool a task that calls the outlined body for a run of iterations, and a closure of its arguments."""
    (stmt,) = loop.body
    assert isinstance(stmt, Evaluate) and isinstance(stmt.value, FuncCall)
    callee = w.interfaces[stmt.value.callee]
    count = yield expression(w, loop.stop)
    with w.aside():
        w.bind(loop.var, "0")
    values = yield arguments(w, stmt.value, callee)
    names, fields, captured, passed = Names(), [], [], []
    for var, arg, value in zip(callee.variables, stmt.value.args, values, strict=True):
        if arg is loop.var:
            passed.append(f"({scalar_type(var.dtype)})iteration")
        else:
            name = names.fresh(var.name)
            fields.append(f"{declaration(w.unit.c_type(var.dtype), name)};")
            captured.append(value.text)
            passed.append(f"closure.{name}")
    stem = f"ts_{w.interface.name}_loop_{len(w.tasks)}"
    task = [
        f"const {stem}_closure closure = *(const {stem}_closure *)shared;" if fields else "(void)shared;",
        "for (int64_t iteration = begin; iteration < end; iteration++)",
        Indented([f"if ({callee.name}({', '.join([*passed, 'error'])})) return -1;"]),
        "return 0;",
    ]
    closure = ["typedef struct {", Indented(fields), f"}} {stem}_closure;", ""] if fields else []
    head = f"static int {stem}(const void *shared, int64_t begin, int64_t end, tscript_error *error)"
    w.tasks.append([*closure, *braced(head, task), ""])
    shared = Code(f"&({stem}_closure){{{', '.join(captured)}}}" if fields else "NULL", HANDLE)
    w.attempt("ts_parallel", [stem, shared, count])
