"""Relax functions that read and print. Their types need not agree with their values."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tscript import nodes as n
from tscript.core import dtypes
from tscript.core.dtypes import BOOL, FLOAT32, FLOAT64, INT32, INT64
from tscript.nodes import graphs as g
from tscript.nodes.tensors import TensorData
from tscript.testing.generation import values
from tscript.testing.generation.context import Context

_ELEMENTS = (FLOAT32, INT64, BOOL, dtypes.FLOAT16, dtypes.BFLOAT16, dtypes.dtype("uint8"))
_PLAIN = (0, 1.5, "NCHW", None, True, -1)


def graph_function(context: Context, name: str, members: Sequence[str]) -> g.GraphFunc:
    """`members` are the functions of its module."""
    symbol = context.choices.pick((name, name, None, f"{name}_symbol"))
    return _Graph(context, [*members, name]).function(name, depth=2).replace(symbol=symbol)


class _Graph:
    def __init__(self, context: Context, members: Sequence[str]) -> None:
        self.context, self.choices, self.members = context, context.choices, members
        self.variables: list[g.GraphVar] = []
        self.scalars: set[n.Node] = set()  # the variables that cannot be called or indexed
        self.sizes: list[n.Var] = []

    def one_of(self, *makers: Callable[[], n.Node]) -> n.Node:
        return self.choices.part(lambda: self.choices.pick(makers)())

    def new_variable(self, *about: n.Node | None) -> g.GraphVar:
        """`about` are its type and its value."""
        self.variables.append(var := g.GraphVar(values.name(self.context)))
        if any(isinstance(each, g.ScalarType | g.ScalarValue) or each in self.scalars for each in about):
            self.scalars.add(var)
        return var

    def compound(self) -> list[g.GraphVar]:
        return [var for var in self.variables if var not in self.scalars]

    def new_size(self) -> n.Var:
        self.sizes.append(n.Var(values.name(self.context), INT64))
        return self.sizes[-1]

    def size(self, *, may_define: bool = False) -> n.Expr:
        kind = self.choices.below(4)
        if kind == 1 and may_define:
            return self.new_size()
        if kind < 2 or not self.sizes:
            return n.IntImm(self.choices.pick((4, 1, 0, 2**33)), INT64)
        size = self.choices.pick(self.sizes)
        factors: list[n.Expr] = [n.IntImm(2, INT64), *self.sizes]
        return size if kind == 2 else size * self.choices.pick(factors) + 1

    def shape(self, *, may_define: bool = False) -> tuple[n.Expr, ...]:
        return self.choices.several(lambda: self.size(may_define=may_define), 3)

    def tensor_type(self, *, may_define: bool = False) -> g.TensorType:
        choices = self.choices
        dtype, device = choices.pick((*_ELEMENTS, None)), choices.maybe(lambda: "llvm:0", 8)
        if choices.one_in(4):
            holder = choices.maybe(lambda: choices.pick(self.compound())) if self.compound() else None
            return g.TensorType(None, dtype, choices.pick((g.UNKNOWN_RANK, 0, 2)), holder, device)
        return g.TensorType(self.shape(may_define=may_define), dtype, vdevice=device)

    def type(self, depth: int = 1, *, may_define: bool = False) -> g.Type:
        choices = self.choices

        def inner() -> tuple[g.Type, ...]:
            return choices.several(lambda: self.type(depth - 1), 2) if depth else ()

        makers: list[Callable[[], g.Type]] = [
            lambda: self.tensor_type(may_define=may_define),
            lambda: g.ShapeType(self.shape(may_define=may_define)),
            lambda: g.ShapeType(ndim=choices.pick((g.UNKNOWN_RANK, 2))),
            lambda: g.ScalarType(choices.pick(_ELEMENTS)),
            lambda: g.TupleType(inner()),
            lambda: g.FunctionType(choices.maybe(inner, 2), choices.maybe(g.AnyType, 2), choices.one_in(2)),
            lambda: g.DistributedType(g.TensorType(self.shape(), FLOAT32), n.Const("mesh[0]"), n.Const("S[0]")),
            g.AnyType,
        ]
        return choices.pick(makers)() if choices.one_in(2) else makers[0]()

    def constant(self) -> g.Constant:
        dtype, shape = self.choices.pick(_ELEMENTS), self.choices.pick(((), (2,), (1, 2), (0, 2), (2, 0)))
        length = (0 if 0 in shape else 2 if shape else 1) * dtype.bits // 8
        content = bytes(self.choices.below(2 if dtype is BOOL else 256) for _ in range(length))
        return g.Constant(TensorData(dtype, shape, content), self.choices.one_in(2))

    def value(self, depth: int = 2) -> g.Value:
        choices = self.choices
        if self.variables and (not depth or choices.one_in(4)):
            return choices.pick(self.variables)

        def several() -> tuple[g.Value, ...]:
            return choices.several(lambda: self.value(depth - 1), 3)

        scalars = (n.FloatImm(0.5, FLOAT64), n.FloatImm(0.5, FLOAT32), n.IntImm(1, INT32), n.IntImm(1, BOOL))
        leaves: list[Callable[[], g.Value]] = [
            self.constant,
            lambda: g.OmittedConstant(choices.below(3)),
            lambda: g.ShapeValue(self.shape()),
            lambda: g.ScalarValue(self.size() if choices.one_in(2) else choices.pick(scalars)),
            lambda: g.StringValue(choices.pick(("", 'a"\n'))),
            lambda: g.DTypeValue("float32"),
            lambda: g.ExternRef("vm.builtin.f"),
        ]
        calls: list[Callable[[], g.Value]] = [
            lambda: self.kernel_call(several()),
            lambda: self.operator_call(depth - 1),
            lambda: g.FunctionCall(choices.pick((self.member(), *self.compound()[-1:])), several()),
            lambda: g.TupleValue(several()),
            lambda: g.TupleItem(choices.pick((*self.compound(), g.TupleValue(several()))), choices.below(3)),
        ]
        return choices.part(choices.pick(calls if depth and not choices.one_in(3) else leaves))

    def member(self) -> g.GlobalRef:
        return g.GlobalRef(self.choices.pick(self.members))

    def kernel_call(self, args: tuple[g.Value, ...]) -> g.KernelCall:
        choices = self.choices
        result = g.TupleType(choices.several(self.tensor_type, 2)) if choices.one_in(3) else self.tensor_type()
        sizes = choices.maybe(lambda: g.ShapeValue(self.shape()))
        return g.KernelCall(self.member(), args, result, sizes, choices.pick(((), (), (0,), (-1, 0))))

    def argument(self, depth: int) -> n.Node:
        def index_map() -> g.IndexMap:
            index = n.Var(values.name(self.context), INT64)
            return g.IndexMap((index,), (index // 4, index % 4))

        return self.one_of(
            lambda: self.value(depth),
            lambda: n.Const(self.choices.pick(_PLAIN)),
            lambda: n.Array(self.choices.several(self.size, 2)),
            self.tensor_type,
            index_map,
        )

    def operator_call(self, depth: int) -> g.OpCall:
        choices = self.choices
        order = tuple(dict.fromkeys(choices.several(lambda: choices.pick(("axis", "sinfo_args", "dtype")), 2)))
        args = choices.several(lambda: self.argument(depth), 2)
        keywords = n.to_map({key: self.argument(depth) for key in order})
        return g.OpCall(choices.pick(("R.add", "R.nn.relu", "R.call_packed")), args, keywords, order)

    def binding(self) -> g.Step:
        value = self.value()
        if self.choices.one_in(5):
            cast = self.type(may_define=True)
            return g.MatchCast(value, cast, self.new_variable(cast))
        written = self.choices.maybe(self.type, 2)
        return g.Binding(value, written, self.new_variable(written, value))

    def step(self, depth: int) -> g.Step:
        kind = self.choices.below(8) if depth else 0
        outer = list(self.variables)
        if kind == 4:
            return g.Binding(self.operator_call(1), None, None)
        if kind == 5:
            body = self.choices.several(self.binding, 3)
            outputs = tuple(var for var in self.variables[len(outer) :] if self.choices.one_in(2))
            self.variables = [*outer, *outputs]
            return g.Dataflow(body, outputs)
        if kind == 6:
            condition, arms = self.value(0), []
            for _ in range(2):
                arms.append((*self.choices.several(lambda: self.step(depth - 1), 2), self.binding()))
                self.variables = list(outer)
            return g.Branch(condition, arms[0], arms[1], self.new_variable())
        if kind == 7:
            local = self.function("local", depth - 1)
            self.variables = outer
            return g.Binding(local, None, self.new_variable())
        return self.binding()

    def parameter(self) -> g.GraphParam:
        written = g.ScalarType(INT64, self.new_size()) if self.choices.one_in(6) else self.type(may_define=True)
        return g.GraphParam(written, self.new_variable(written))

    def function(self, name: str, depth: int) -> g.GraphFunc:
        choices, outer = self.choices, list(self.sizes)
        params, result_type = choices.several(self.parameter, 3), choices.maybe(self.type, 2)
        body, result = choices.several(lambda: self.step(depth), 4), self.value(1)
        attrs = n.to_map({"num_input": 1} if choices.one_in(3) else {})
        self.sizes = outer
        return g.GraphFunc(name, params, result_type, body, result, pure=not choices.one_in(4), attrs=attrs)
