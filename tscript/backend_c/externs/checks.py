"""Checks calls of C functions against their prototypes. A call that passes loses no value and misreads no memory."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from tscript import ops
from tscript.backend_c.externs.prototypes import CType, Prototype, Prototypes, read_prototypes
from tscript.backend_c.types import stored_as
from tscript.core.diagnostics import ScriptError, did_you_mean, listed, raise_all
from tscript.core.dtypes import ANY, BFLOAT16, HANDLE, INT32, STRING, VOID, DType
from tscript.core.options import Options
from tscript.nodes import Buffer, Call, Evaluate, Expr, FloatImm, IntImm, Let, Load, Node, PrimFunc, StringImm, Var
from tscript.nodes.traversal import rewrite, statements, walk

_INTEGERS = ("int", "uint", "integer")
_ANYTHING = CType("void", name="void")
_OBJECT = CType("object", name="an opaque object")  # what a T.handle points to
_TEXT = CType("integer", 8, "char", is_const=True)


def extern_name(node: Node) -> str | None:
    """The name of the C function that a node calls."""
    if not isinstance(node, Call) or node.op not in (ops.CALL_EXTERN, ops.CALL_PURE_EXTERN):
        return None
    name = node.args[0]
    if not isinstance(name, StringImm):
        raise ScriptError(f"`func_name` of {node.op!r} must be a string literal", node.span)
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name.value):
        raise ScriptError(f"{name.value!r} is not the name of a C function", node.span)
    return name.value


def check_externs(functions: Mapping[str, PrimFunc], options: Options) -> Prototypes:
    """The prototypes of what the functions call, if there are headers."""
    if not options.headers:
        return {}
    calls = [
        (func, node, name)
        for func in functions.values()
        for node in walk(func.body)
        if isinstance(node, Call) and (name := extern_name(node))
    ]
    prototypes, declared = read_prototypes(sorted({name for _, _, name in calls}), options)
    checkers = {func: _Checker(func, prototypes) for func in functions.values()}
    errors = []
    for func, call, name in calls:
        span, prototype = call.span or func.span, prototypes.get(name)
        if prototype is None:
            message = f"no function `{name}` is declared by {listed(options.headers, 'or')}"
            hint = did_you_mean(name, declared) or "once one header is named, every C function needs its own"
            errors.append(ScriptError(message, span, hint))
        elif fault := next(checkers[func].faults(call, prototype), None):
            errors.append(ScriptError(f"`{name}` {fault}\n  {prototype.text};  /* {prototype.place} */", span))
    raise_all(errors)
    return prototypes


def without_const_arguments(functions: Mapping[str, PrimFunc], prototypes: Prototypes) -> Mapping[str, PrimFunc]:
    """For finding what they write: the functions, less the pointers that C promises only to read through."""

    def rule(node: Node) -> Node | None:
        prototype = prototypes.get(extern_name(node) or "")
        if prototype is None or not isinstance(node, Call) or node.dtype.kind == "handle":  # as strchr gives one back
            return None
        params = enumerate(prototype.params, 1)  # the function's name comes first
        only_read = {position for position, param in params if param.pointee and param.pointee.is_const}
        return node.replace(args=tuple(arg for position, arg in enumerate(node.args) if position not in only_read))

    return {name: rewrite(func, rule) for name, func in functions.items()} if prototypes else functions


def _in_memory(dtype: DType) -> CType:
    dtype = dtype.element
    if dtype.kind == "handle":
        return CType("pointer", dtype.bits, dtype.name, _in_memory(dtype.pointee) if dtype.pointee else _ANYTHING)
    return CType("bfloat" if dtype is BFLOAT16 else dtype.kind, dtype.bits, dtype.name)


def _is_compatible(given: CType, wanted: CType) -> bool:
    """Whether a pointer to `given` may be used as a pointer to `wanted`."""
    if "void" in (given.kind, wanted.kind):
        return True
    if given.pointee and wanted.pointee:
        return _is_compatible(given.pointee, wanted.pointee)
    if wanted.kind == "other":
        return given is _OBJECT or given.name == wanted.name
    is_signless = "integer" in (given.kind, wanted.kind) and given.kind in _INTEGERS and wanted.kind in _INTEGERS
    return given.bits == wanted.bits and (given.kind == wanted.kind or is_signless)


def _holds(wanted: CType, arg: Expr) -> bool:
    """Whether a number converts to a C type with none of its bits lost."""
    dtype = arg.dtype
    if wanted.kind in ("float", "bfloat"):
        return isinstance(arg, IntImm | FloatImm) or (dtype.kind == "float" and dtype.bits <= wanted.bits)
    if wanted.kind not in (*_INTEGERS, "bool") or dtype.kind == "float":
        return False
    if not isinstance(arg, IntImm):
        return dtype.kind == "bool" or (wanted.kind != "bool" and dtype.bits <= wanted.bits)
    if wanted.kind == "bool":
        return arg.value in (0, 1)
    half = 1 << wanted.bits - 1
    least, limit = {"int": (-half, half), "uint": (0, 2 * half), "integer": (-half, 2 * half)}[wanted.kind]
    return least <= arg.value < limit


def _number_mismatch(arg: Expr, wanted: CType) -> str | None:
    is_null = isinstance(arg, IntImm) and arg.value == 0
    if (wanted.pointee and is_null) or _holds(wanted, arg):
        return None
    if isinstance(arg, IntImm | FloatImm):
        return f"the number {arg.value}"
    advice = "" if wanted.kind in ("pointer", "other") else "; convert it with T.Cast"
    return f"a value of type {arg.dtype}{advice}"


def _string_mismatch(wanted: CType) -> str | None:
    target = wanted.pointee
    if target and (target.kind == "void" or (target.kind in _INTEGERS and target.bits == 8)):
        return None if target.is_const else "a string, which must not be written"
    return "a string"


class _Checker:
    def __init__(self, func: PrimFunc, prototypes: Prototypes) -> None:
        self.prototypes = prototypes
        self.objects = {param.var for param in func.params if not func.is_packed}
        body = list(statements(func.body))
        self.values = {stmt.var: stmt.value for stmt in body if isinstance(stmt, Let)}
        self.named_as = {value: var.dtype for var, value in self.values.items() if var.dtype.pointee}
        self.unused = {stmt.value for stmt in body if isinstance(stmt, Evaluate)}

    def faults(self, call: Call, prototype: Prototype) -> Iterator[str]:
        args, count = call.args[1:], len(prototype.params)
        if len(args) < count or (len(args) > count and not prototype.is_variadic):
            wanted = "1 argument" if count == 1 else f"{count} arguments"
            yield f"takes {'at least ' if prototype.is_variadic else ''}{wanted}, not {len(args)}"
        for position, arg in enumerate(args):
            if isinstance(arg, Expr) and (arg.dtype.is_vector or arg.dtype.kind in ("variant", "void")):
                yield f"cannot take a value of type {arg.dtype} as argument {position + 1}"
            elif position < count:
                given = self._mismatch(arg, prototype.params[position])
                if given:
                    yield f"takes `{prototype.declared[position]}` as argument {position + 1}, but is given {given}"
        if not self._returns(call, prototype.result):
            yield f"returns `{prototype.result.name}`, but is called as {self.named_as.get(call, call.dtype)}"

    def _mismatch(self, arg: Expr | Buffer, wanted: CType) -> str | None:
        """What an argument is, if it does not suit."""
        if isinstance(arg, Expr) and arg.dtype.is_number:
            return _number_mismatch(arg, wanted)
        if arg.dtype is STRING:
            return _string_mismatch(wanted)
        forms = self._pointees(arg)
        if wanted.pointee and any(_is_compatible(form, wanted.pointee) for form in forms):
            return None
        if forms[0] is _OBJECT:
            return "a T.handle, which is an opaque object; pass a buffer's `.data` or a typed handle"
        return f"a pointer to {forms[0].name}"

    def _pointees(self, arg: Expr | Buffer) -> list[CType]:
        """What a pointer points to, in each form that C may know it by."""
        while isinstance(arg, Var) and arg.dtype in (HANDLE, ANY) and arg in self.values:
            arg = self.values[arg]
        match arg:
            case (Buffer() as typed) | Call(op=ops.ADDRESS_OF, args=(Load() | Buffer() as typed,)):
                dtype = typed.dtype
            case Call(op=ops.ACCESS_PTR):
                dtype = arg.args[0].dtype
            case Expr(dtype=DType(pointee=DType() as dtype)):
                pass
            case Call() if prototype := self.prototypes.get(extern_name(arg) or ""):
                return [prototype.result.pointee or _ANYTHING]
            case _:
                is_answer = isinstance(arg, Call) and arg.op is ops.CALL_PACKED
                is_object = is_answer or arg in self.objects or arg.dtype is ANY
                return [_OBJECT if is_object else _ANYTHING]
        return [_in_memory(dtype), _in_memory(stored_as(dtype))]

    def _returns(self, call: Call, result: CType) -> bool:
        dtype = self.named_as.get(call, call.dtype)
        # TVM's scripts give every call a type, and use these two for one that has no result.
        if dtype is VOID or (result.kind == "void" and call in self.unused and dtype in (INT32, HANDLE)):
            return True
        if result.pointee is None:
            same_kind = (dtype.is_integer and result.kind in _INTEGERS) or _in_memory(dtype).kind == result.kind
            return same_kind and dtype.bits == result.bits and not dtype.is_vector
        if dtype is STRING:
            return result.pointee.kind != "void" and _is_compatible(result.pointee, _TEXT)
        forms = (dtype.pointee, stored_as(dtype.pointee)) if dtype.pointee else (VOID,)
        return dtype.kind == "handle" and any(_is_compatible(result.pointee, _in_memory(form)) for form in forms)
