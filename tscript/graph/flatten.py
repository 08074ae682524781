"""A Relax function to steps. Calls of other Relax functions are written out, and tuples and shapes leave no trace."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tscript import ops
from tscript.core import trampoline
from tscript.core.diagnostics import ScriptError, counted
from tscript.core.dtypes import BOOL, HANDLE, INT64
from tscript.core.trampoline import Task, run
from tscript.graph.kernels import Kernels
from tscript.graph.sizes import Scope, Sizes, if_guarded, size_variable
from tscript.graph.steps import Copy, Launch, NotBuilt, Read, Role, Shape, Step, Storage, Tensor
from tscript.graph.weights import Weights
from tscript.nodes import Const, Expr, IntImm, IRModule, Node, Param, PrimFunc, Var, build
from tscript.nodes import graphs as g
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import walk

_MAX_STEPS = 200_000
_BUILTINS = {"vm.builtin.tensor_to_shape": "R.tensor_to_shape", "relax.run.shape_to_tensor": "R.shape_to_tensor"}
_RUNTIME_PREFIXES = ("R.call_", "R.vm.", "R.memory.", "R.builtin.")
_STAGES = "tscript builds a module from any stage between TVM's passes LegalizeOps and FuseTIR"


@dataclass(frozen=True)
class ShapeOf:
    sizes: Shape


@dataclass(frozen=True)
class Closure:
    func: g.GraphFunc
    scope: Mapping[Node, Any]


Value = Tensor | ShapeOf | Expr | Closure | PrimFunc | tuple["Value", ...]
_KINDS = {Tensor: "a tensor", ShapeOf: "a shape", tuple: "a tuple", Closure: "a function", PrimFunc: "a function"}


@dataclass(frozen=True)
class Flat:
    """`inputs` are tensors and scalars. Each tensor in `result` has an output storage of its own."""

    inputs: list[Tensor | Var]
    steps: list[Step]
    result: Value


def flatten(func: g.GraphFunc, module: IRModule, weights: Weights, *, optimize: bool) -> Flat:
    return _Flattener(module, weights, optimize).entry(func)


def _kind(value: Value) -> str:
    return _KINDS.get(type(value), "a scalar")


def _expected(value: Value, kind: Any, what: str) -> Any:
    if not isinstance(value, kind):
        raise ScriptError(f"{what} must be {_KINDS.get(kind, 'a scalar')}, not {_kind(value)}")
    return value


class _Flattener(Sizes):
    def __init__(self, module: IRModule, weights: Weights, optimize: bool) -> None:
        super().__init__()
        self.module, self.weights, self.kernels = module, weights, Kernels(module.prim_funcs, self, splits=optimize)
        self.inputs: list[Tensor | Var] = []
        self.active: list[g.GraphFunc] = []

    def entry(self, func: g.GraphFunc) -> Flat:
        try:
            result = run(self.call(Closure(func, {}), self.arguments(func)))
            return Flat(self.inputs, self.steps, self.output(result, "result"))
        except ScriptError as error:
            raise error.at(self.span or func.span) from None

    def arguments(self, func: g.GraphFunc) -> list[Value]:
        """A value for each parameter: a weight, or new inputs. A weight's shape may settle a size of the others."""
        scope: Scope = {}
        bound = {param: self.weights.given(param.name) for param in func.params}
        values: dict[g.GraphParam, Value] = {}
        for param, data in bound.items():
            if data is not None:
                self.span, values[param] = param.span, Tensor(data, self.shape(data.shape))
                self.match_type(param.type, values[param], scope, f"the weight `{param.name}`")
        free = {param: _declared_type(param, func) for param in func.params if param not in values}
        for param, declared in free.items():
            self.span = param.span
            values[param] = self.new_input(param.name, declared, scope)
        return [values[param] for param in func.params]

    def new_input(self, name: str, declared: g.Type, scope: Scope) -> Value:
        """A tuple is taken field by field, and a shape size by size."""

        def sizes(written: Shape | None, rank: int) -> Iterator[Expr]:
            for axis, size in enumerate(written or [None] * rank):
                if isinstance(size, Var):
                    yield scope.setdefault(size, size_variable(size.name))
                else:  # a computed size is checked once all inputs are known
                    yield size if isinstance(size, IntImm) else size_variable(f"{name}_size{axis}")

        match declared:
            case g.TensorType(dtype=dtype) if dtype and declared.ndim >= 0:
                tensor = Storage(name, dtype, self.shape(sizes(declared.shape, declared.ndim)), Role.INPUT).tensor
                self.inputs.append(tensor)
                self.is_new_shape(tensor.shape)
                return tensor
            case g.TupleType():
                return tuple(self.new_input(f"{name}_{at}", each, scope) for at, each in enumerate(declared.fields))
            case g.ShapeType() if declared.ndim >= 0:
                names = [getattr(size, "name", f"{name}_{axis}") for axis, size in enumerate(declared.sizes or ())]
                variables = [*map(size_variable, names or [f"{name}_{axis}" for axis in range(declared.ndim)])]
                self.inputs += variables
                return ShapeOf(self.shape(variables))
            case g.ScalarType():
                self.inputs.append(var := Var(name, declared.dtype))
                return var
        raise NotBuilt(f"the type of the parameter `{name}` must give its dtype and its rank")

    def output(self, value: Value, name: str) -> Value:
        if isinstance(value, tuple):
            return tuple(self.output(each, f"{name}_{at}") for at, each in enumerate(value))
        if isinstance(value, Closure | PrimFunc):
            raise NotBuilt("a public function cannot return a function")
        if not isinstance(value, Tensor):
            return value
        output = Storage(name, value.dtype, value.shape, Role.OUTPUT).tensor
        self.steps.append(Copy((value, output)))
        return output

    def call(self, closure: Closure, args: list[Value]) -> Task[Value]:
        func, scope = closure.func, dict(closure.scope)
        if func in self.active:
            raise NotBuilt(f"`{func.name}` calls itself, and recursive Relax functions are not built")
        if len(args) != len(func.params):
            raise ScriptError(f"`{func.name}` takes {counted(len(func.params), 'argument')}, not {len(args)}")
        sizes: list[tuple[Expr, Expr, str]] = []
        for param, arg in zip(func.params, args, strict=True):
            scope[param.var] = arg
            sizes += self.size_pairs(param.type, arg, scope, f"`{param.name}` of `{func.name}`")
        self.match(sizes, scope)
        self.active.append(func)
        yield self.body(func.body, scope)
        result: Value = yield self.value(func.result, scope, "result")
        self.active.pop()
        return result

    def body(self, body: g.Steps, scope: Scope) -> Task[None]:
        for step in body:
            self.span = step.span
            if len(self.steps) > _MAX_STEPS:
                raise ScriptError(f"the function makes more than {_MAX_STEPS:,} calls")
            if isinstance(step, g.Dataflow):
                yield self.body(step.body, scope)
            elif isinstance(step, g.Branch):
                scope[step.var] = yield self.branch(step, scope)
            else:
                assert isinstance(step, g.Binding | g.MatchCast)
                name = step.var.name if step.var else "value"
                value = yield self.value(step.value, scope, name)
                if isinstance(step, g.MatchCast):
                    self.match_type(step.type, value, scope, f"`{name}`")
                if step.var:
                    scope[step.var] = value

    def match_type(self, declared: g.Type, value: Value, scope: Scope, what: str) -> None:
        self.match(self.size_pairs(declared, value, scope, what), scope)

    def size_pairs(self, declared: g.Type, value: Value, scope: Scope, what: str) -> list[tuple[Expr, Expr, str]]:
        """Checks all of a type but its sizes, and gives each of those with the value's own."""
        if isinstance(declared, g.TupleType):
            if len(fields := _expected(value, tuple, what)) != len(declared.fields):
                raise ScriptError(f"{what} must have {counted(len(declared.fields), 'field')}, not {len(fields)}")
            pairs = enumerate(zip(declared.fields, fields, strict=True))
            return [each for at, pair in pairs for each in self.size_pairs(*pair, scope, f"field {at} of {what}")]
        if isinstance(declared, g.ScalarType):
            scalar = _expected(value, Expr, what)
            if isinstance(declared.value, Var):
                scope.setdefault(declared.value, scalar)
            return [] if declared.value is None or not scalar.dtype.is_integer else [(declared.value, scalar, what)]
        if isinstance(declared, g.TensorType):
            tensor = _expected(value, Tensor, what)
            if declared.dtype and declared.dtype is not tensor.dtype:
                raise ScriptError(f"{what} must have dtype {declared.dtype}, not {tensor.dtype}")
            written, actual = declared.shape, tensor.shape
        elif isinstance(declared, g.ShapeType):
            written, actual = declared.sizes, _expected(value, ShapeOf, what).sizes
        else:
            return []
        if declared.ndim not in (g.UNKNOWN_RANK, len(actual)):
            raise ScriptError(f"{what} must have rank {declared.ndim}, not {len(actual)}")
        return [(size, actual[axis], f"axis {axis} of {what}") for axis, size in enumerate(written or ())]

    def value(self, node: Node, scope: Scope, name: str) -> Task[Value]:
        """`name` is for the tensors that it makes."""
        match node:
            case g.GraphVar():
                if node not in scope:
                    raise NotBuilt(f"`{node.name}` has no value here", hint="a local function cannot call itself")
                known: Value = scope[node]
                return known
            case g.Constant():
                return Tensor(self.weights.constant(node.data), self.shape(node.data.shape))
            case g.OmittedConstant():
                raise NotBuilt("TVM left this constant out", hint="print the module with `script(show_meta=True)`")
            case g.GlobalRef():
                return self.global_function(node.name)
            case g.GraphFunc():
                return Closure(node, dict(scope))
            case g.TupleValue():
                return tuple((yield trampoline.each(self.value(field, scope, name) for field in node.fields)))
            case g.TupleItem():
                fields: tuple[Value, ...] = _expected(
                    (yield self.value(node.value, scope, name)), tuple, "what is indexed"
                )
                if not -len(fields) <= node.index < len(fields):
                    raise ScriptError(f"a tuple of {counted(len(fields), 'field')} has no field {node.index}")
                return fields[node.index]
            case g.ShapeValue():
                return ShapeOf(self.shape(self.evaluated(size, scope) for size in node.sizes))
            case g.ScalarValue():
                return self.evaluated(node.value, scope)
            case g.KernelCall():
                args = yield trampoline.each(self.value(arg, scope, name) for arg in node.args)
                sizes = (yield self.value(node.sizes, scope, name)) if node.sizes else ShapeOf(())
                return self.kernel_call(node, args, _expected(sizes, ShapeOf, "`tir_vars`").sizes, scope, name)
            case g.FunctionCall():
                callee, *args = yield trampoline.each(
                    self.value(each, scope, name) for each in (node.callee, *node.args)
                )
                if isinstance(callee, PrimFunc):
                    self.kernels.launch(callee, args)
                    return ()
                result: Value = yield self.call(_expected(callee, Closure, "what is called"), args)
                return result
            case g.OpCall():
                op, operands = _operator(node)
                return self.builtin(
                    op, (yield trampoline.each(self.value(each, scope, name) for each in operands)), name
                )
        raise NotBuilt(f"a {type(node).__name__} in a Relax function is not built", hint=_STAGES)

    def global_function(self, name: str) -> Closure | PrimFunc:
        func = self.module[name] if name in self.module.names else None
        if isinstance(func, g.GraphFunc):
            return Closure(func, {})
        if not isinstance(func, PrimFunc):
            raise NotBuilt(f"`{name}` is {'only kept as text' if func else 'not a function of this module'}")
        return func

    def kernel_call(self, call: g.KernelCall, args: list[Value], sizes: Shape, scope: Scope, name: str) -> Value:
        kernel = self.global_function(call.kernel.name)
        if not isinstance(kernel, PrimFunc):
            raise ScriptError(f"R.call_tir takes a tensor function, and `{call.kernel.name}` is a Relax function")
        if call.inplace and len(call.inplace) != len(call.outputs):
            raise ScriptError("`inplace_indices` must have an index for each output")
        outputs, fresh = list[Value](), list[Value]()
        for declared, at in zip(call.outputs, call.inplace or [-1] * len(call.outputs), strict=True):
            if at >= len(args):
                raise ScriptError(f"`inplace_indices` names the argument {at}, but there are {len(args)}")
            if at < 0:
                fresh.append(self.new_output(declared, scope, name))
            else:
                args[at] = self.writable(_expected(args[at], Tensor, "an argument that is overwritten"))
                self.match_type(declared, args[at], scope, f"`{name}`")
            outputs.append(fresh[-1] if at < 0 else args[at])
        self.kernels.launch(kernel, [*args, *fresh, *sizes], fresh)
        return tuple(outputs) if isinstance(call.result, g.TupleType) else outputs[0]

    def new_output(self, declared: g.Type, scope: Scope, name: str) -> Tensor:
        if isinstance(declared, g.TensorType) and declared.dtype:
            if declared.shape is not None:
                sizes = self.shape(self.evaluated(size, scope) for size in declared.shape)
                return self.new_tensor(name, declared.dtype, sizes)
            if declared.shape_var:
                shape = _expected(scope.get(declared.shape_var, ()), ShapeOf, f"`{declared.shape_var.name}`")
                return self.new_tensor(name, declared.dtype, shape.sizes)
        raise ScriptError("an output of R.call_tir must be a tensor with a shape and a dtype")

    def writable(self, tensor: Tensor) -> Tensor:
        """A weight is overwritten in a copy."""
        if tensor.storage.role is not Role.WEIGHT:
            return tensor
        copy = self.new_tensor("copy", tensor.dtype, tensor.shape)
        self.steps.append(Copy((tensor, copy), guard=self.guard))
        return copy

    def builtin(self, op: str, operands: list[Value], name: str) -> Value:
        operand = operands[0]
        if op == "R.shape_to_tensor":
            sizes = _expected(operand, ShapeOf, f"the operand of {op}").sizes
            tensor = self.new_tensor(name, INT64, self.shape([len(sizes)]))
            buffer = build.new_buffer("sizes", tensor.shape, INT64)
            stores = tuple(build.store(buffer, [axis], size) for axis, size in enumerate(sizes))
            kernel = PrimFunc("shape_to_tensor", (Param(Var("sizes", HANDLE), buffer),), stores)
            self.steps.append(Launch((tensor,), kernel, written=frozenset({0}), guard=self.guard))
            return tensor
        tensor = _expected(operand, Tensor, f"the operand of {op}")
        if op == "R.reshape":
            shape = _expected(operands[1], ShapeOf, f"the shape of {op}").sizes
            reshaped = self.new_tensor(name, tensor.dtype, shape)
            self.require_equal(build.product(tensor.shape), build.product(shape), f"the count of elements of `{name}`")
            self.steps.append(Copy((tensor, reshaped), guard=self.guard))
            return reshaped
        if op == "R.shape_of":
            return ShapeOf(tensor.shape)
        if len(tensor.shape) != 1 or not isinstance(rank := tensor.shape[0], IntImm) or not tensor.dtype.is_integer:
            raise ScriptError(f"the operand of {op} must be a vector of integers with a fixed length")
        found = [self.read(tensor, axis, Var(f"{name}_{axis}", INT64)) for axis in range(rank.value)]
        self.check(build.all_of(size >= 0 for size in found), "ValueError", f"`{name}` cannot have a negative size")
        return ShapeOf(self.shape(self.define(size_variable(size.name), size) for size in found))

    def read(self, tensor: Tensor, index: int, var: Var) -> Var:
        self.steps.append(Read((tensor,), var, index, guard=self.guard))
        return var

    def branch(self, branch: g.Branch, scope: Scope) -> Task[Value]:
        condition = yield self.value(branch.condition, scope, "condition")
        if isinstance(condition, Tensor) and all(is_constant(size, 1) for size in condition.shape):
            condition = self.read(condition, 0, Var("condition", BOOL))
        elif not isinstance(condition, Expr):
            raise ScriptError("the condition of an `if` must be a scalar, or a tensor of one element")
        outer, holds = self.guard, build.cast(condition, BOOL)
        guards, values = [], []
        for name, test, arm in (("then", holds, branch.then), ("otherwise", build.negated(holds), branch.orelse)):
            self.guard = self.define(Var(name, BOOL), if_guarded(outer, test))
            guards.append(self.guard)
            yield self.body(arm, inner := dict(scope))
            last = g.last_bound(arm)
            values.append(inner[last] if last else ())
        self.guard, self.span = outer, branch.span
        return self.joined(values[0], values[1], guards, branch.var.name)

    def joined(self, a: Value, b: Value, guards: list[Var], name: str) -> Value:
        """The value of an `if`. Its tensors are new ones, so no memory of one arm is used in the other."""

        def chosen(x: Expr, y: Expr, var: Var) -> Expr:
            return (
                x if x is y else self.define(var, build.apply(ops.IF_THEN_ELSE, guards[0], x, if_guarded(guards[1], y)))
            )

        def shape(x: Shape, y: Shape) -> Shape:
            return self.shape(chosen(*pair, size_variable(f"{name}_size")) for pair in zip(x, y, strict=True))

        match a, b:
            case tuple(), tuple() if len(a) == len(b):
                return tuple(self.joined(x, y, guards, name) for x, y in zip(a, b, strict=True))
            case Tensor(), Tensor() if a.dtype is b.dtype and len(a.shape) == len(b.shape):
                tensor = Storage(name, a.dtype, shape(a.shape, b.shape), guard=self.guard).tensor
                for arm, guard in zip((a, b), guards, strict=True):
                    self.steps.append(Copy((arm, Tensor(tensor.storage, arm.shape)), guard=guard))
                return tensor
            case ShapeOf(), ShapeOf() if len(a.sizes) == len(b.sizes):
                return ShapeOf(shape(a.sizes, b.sizes))
            case Expr(), Expr() if a.dtype is b.dtype:
                return chosen(a, b, Var(name, a.dtype))
        raise ScriptError(f"the arms of this `if` must give `{name}` values of one kind, dtype and rank")


def _declared_type(param: g.GraphParam, func: g.GraphFunc) -> g.Type:
    """The parameter's own type or, if that leaves the dtype or the rank open, the one that it is first cast to."""
    declared = param.type
    if isinstance(declared, g.AnyType) or (
        isinstance(declared, g.TensorType) and (not declared.dtype or declared.ndim < 0)
    ):
        casts = (step for step in walk(func.body) if isinstance(step, g.MatchCast) and step.value is param.var)
        return next((cast.type for cast in casts), declared)
    return declared


def _operator(call: g.OpCall) -> tuple[str, tuple[Node, ...]]:
    """The name and the operands of one of the few operators that are built, since they only handle shapes."""
    op, operands = call.op, call.args
    if (
        op == "R.call_pure_packed"
        and operands
        and isinstance(symbol := operands[0], Const | g.StringValue | g.ExternRef)
    ):
        name = symbol.symbol if isinstance(symbol, g.ExternRef) else str(symbol.value)
        op, operands = _BUILTINS.get(name, f"{op}({name!r})"), operands[1:]
    if op.startswith(_RUNTIME_PREFIXES):
        raise NotBuilt(f"`{op}` needs TVM's runtime, and only calls of tensor functions are built", call.span, _STAGES)
    is_view = op == "R.reshape" and len(operands) == 2 and isinstance(operands[1], g.ShapeValue | g.GraphVar)
    if not is_view and (op not in ("R.shape_of", *_BUILTINS.values()) or len(operands) != 1):
        message = f"`{op}` is an operator, and only calls of tensor functions are built: run TVM's LegalizeOps first"
        raise NotBuilt(message, call.span, _STAGES)
    return op, operands
