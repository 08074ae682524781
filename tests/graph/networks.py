"""Writes a Relax module as TVM's LegalizeOps would, and computes its results with NumPy on the way."""

from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

import tscript
from tscript.driver import prepared


@dataclass
class Tensor:
    name: str
    shape: tuple  # of numbers, and of texts in the symbolic size `n`
    value: np.ndarray


def sizes(shape):
    return "(" + "".join(f"{size if isinstance(size, str) else f'T.int64({size})'}, " for size in shape) + ")"


def type_of(shape, quoted=False):
    written = (repr(size) if quoted else str(size) for size in shape)
    return f'R.Tensor(({"".join(f"{size}, " for size in written)}), dtype="float32")'


def nest(shape, target, value, window=(), init="T.float32(0)"):
    """`i0`, `i1`... run over the target, and `k0`, `k1`... over the window that it sums."""
    own, summed = [f"i{axis}" for axis in range(len(shape))], [f"k{axis}" for axis in range(len(window))]
    loops, element = ", ".join(f"_{each}" for each in own + summed), f"{target}[{', '.join(own)}]"
    lines = [
        f"for {loops}, in T.grid(*{sizes((*shape, *window))}):",
        f'    with T.block("{target}"):',
        f'        {", ".join(own + summed)}, = T.axis.remap("{"S" * len(own)}{"R" * len(summed)}", [{loops}])',
    ]
    if len(own + summed) == 1:
        lines = [line.replace(", in ", " in ").replace(", = ", " = ") for line in lines]
    if window:
        lines += ["        with T.init():", f"            {element} = {init}"]
    return [*lines, f"        {element} = {f'{element} + ' * bool(window)}{value}"]


def at(tensor):
    return f"[{', '.join(f'i{axis}' for axis in range(len(tensor.shape)))}]"


class Network:
    def __init__(self, seed=0, n=3):
        self.random, self.n = np.random.default_rng(seed), n
        self.kernels, self.functions, self.lines, self.depth, self.count = {}, [], [], 2, 0
        self.params, self.arguments, self.weights, self.inputs = [], [], {}, []
        self.constants = []
        self.is_taken = True  # whether the lines that are being written will run

    def numbers(self, shape):
        return tuple(eval(size, {"n": self.n}) if isinstance(size, str) else size for size in shape)

    def name(self, hint="v"):
        self.count += 1
        return f"{hint}{self.count}"

    def write(self, line):
        self.lines.append("    " * self.depth + line)

    def bind(self, text, shape, value):
        self.write(f"{(name := self.name())} = {text}")
        return Tensor(name, shape, np.array(value, "float32"))

    def input(self, *shape, weight=False):
        tensor = Tensor(
            self.name("w" if weight else "x"), shape, self.random.uniform(-1, 1, self.numbers(shape)).astype("float32")
        )
        self.params.append(f"{tensor.name}: {type_of(shape, quoted=True)}")
        if weight:
            self.weights[tensor.name] = tensor.value.copy()
            self.constants.append(tensor.value)
        else:
            self.inputs.append((len(self.arguments), tensor))
            self.arguments.append(tensor.value.copy())
        return tensor

    def weight(self, *shape):
        return self.input(*shape, weight=True)

    def flag(self, holds):
        self.params.append(f'{(name := self.name("flag"))}: R.Tensor((), dtype="bool")')
        self.arguments.append(np.array(holds))
        return name

    def kernel(self, hint, shapes, body, temporaries=()):
        """Its buffers are A, B, C and so on. Gives the start of a call's arguments, and their end."""
        letters, is_symbolic = "ABCDE"[: len(shapes)], any(isinstance(size, str) for shape in shapes for size in shape)
        params = [f"{letter.lower()}: T.handle" for letter in letters] + ["n: T.int64"] * is_symbolic
        lines = [
            f"{letter} = T.match_buffer({letter.lower()}, {sizes(shape)})"
            for letter, shape in zip(letters, shapes, strict=True)
        ]
        lines += [f"{name} = T.alloc_buffer({sizes(shape)})" for name, shape in temporaries]
        text = f"({', '.join(params)}):\n" + "".join(f"        {line}\n" for line in [*lines, *body])
        name = self.kernels.setdefault(text, f"{hint}{len(self.kernels)}")
        return f"cls.{name}", ", tir_vars=R.shape([n])" * is_symbolic

    def call(self, hint, args, shape, body, value, temporaries=()):
        callee, extra = self.kernel(hint, [*(arg.shape for arg in args), shape], body, temporaries)
        passed = "".join(f"{arg.name}, " for arg in args)
        return self.bind(f"R.call_tir({callee}, ({passed}), out_sinfo={type_of(shape)}{extra})", shape, value)

    def relu(self, a):
        return self.call(
            "relu", [a], a.shape, nest(a.shape, "B", f"T.max(A{at(a)}, T.float32(-0.25))"), np.maximum(a.value, -0.25)
        )

    def add(self, a, b):
        """`b` has the shape of `a`, with ones where it is broadcast."""
        indices = ", ".join(f"i{axis}" if size != 1 else "0" for axis, size in enumerate(b.shape))
        return self.call("add", [a, b], a.shape, nest(a.shape, "C", f"A{at(a)} + B[{indices}]"), a.value + b.value)

    def halve(self, a):
        half = Tensor('R.const(0.5, "float32")', (), None)
        return self.call("scale", [a, half], a.shape, nest(a.shape, "C", f"A{at(a)} * B[()]"), a.value / 2)

    def matmul(self, a, b):
        shape = a.shape[0], b.shape[1]
        return self.call(
            "matmul", [a, b], shape, nest(shape, "C", "A[i0, k0] * B[k0, i1]", a.shape[1:]), a.value @ b.value
        )

    def center(self, a):
        """A kernel with a temporary."""
        rows, indices = a.shape[:-1] or (1,), [f"i{axis}" for axis in range(len(a.shape) - 1)]
        body = nest(rows, "total", f"A[{', '.join([*indices, 'k0'])}]", a.shape[-1:])
        body += nest(a.shape, "B", f"A{at(a)} - total[{', '.join(indices) or 0}] * T.float32(0.125)")
        return self.call("center", [a], a.shape, body, a.value - a.value.sum(-1, keepdims=True) / 8, [("total", rows)])

    def transpose(self, a, *order):
        shape, indices = tuple(a.shape[axis] for axis in order), (f"i{order.index(axis)}" for axis in range(len(order)))
        return self.call(
            "transpose", [a], shape, nest(shape, "B", f"A[{', '.join(indices)}]"), a.value.transpose(order)
        )

    def reshape(self, a, *shape):
        flat, indices = "i0", []
        for axis, size in list(enumerate(shape))[1:]:
            flat = f"({flat} * ({size}) + i{axis})"
        for size in reversed(a.shape):
            indices.insert(0, f"{flat} % ({size})")
            flat = f"{flat} // ({size})"
        return self.call(
            "reshape", [a], shape, nest(shape, "B", f"A[{', '.join(indices)}]"), a.value.reshape(self.numbers(shape))
        )

    def reverse(self, a):
        """It looks like a reshape, and is none."""
        value = f"A[{at(a)[1:-1].replace('i0', f'({a.shape[0]}) - 1 - i0')}]"
        return self.call("reverse", [a], a.shape, nest(a.shape, "B", value), a.value[::-1])

    def convolve(self, a, w, depthwise=False):
        """With a padding of one."""
        (batch, channels, height, width), filters = a.shape, w.shape[0]
        padded, shape = (batch, channels, height + 2, width + 2), (batch, filters, height, width)
        inside = f"1 <= i2 and i2 <= {height} and 1 <= i3 and i3 <= {width}"
        body = nest(padded, "pad", f"T.if_then_else({inside}, A[i0, i1, i2 - 1, i3 - 1], T.float32(0))")
        body += nest(shape, "C", f"pad[i0, {'i1 + ' * depthwise}k0, i2 + k1, i3 + k2] * B[i1, k0, k1, k2]", w.shape[1:])
        windows = np.lib.stride_tricks.sliding_window_view(
            np.pad(a.value, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3)
        )
        value = np.einsum("nfyxij,fcij->nfyx" if depthwise else "ncyxij,fcij->nfyx", windows, w.value)
        return self.call("conv", [a, w], shape, body, value, [("pad", padded)])

    def fork(self, a):
        """A kernel with two outputs."""
        callee, extra = self.kernel(
            "fork", [a.shape] * 3, nest(a.shape, "B", f"A{at(a)}") + nest(a.shape, "C", f"-A{at(a)}")
        )
        both = self.bind(
            f"R.call_tir({callee}, ({a.name},), out_sinfo=[{type_of(a.shape)}, {type_of(a.shape)}]{extra})", (), 0
        )
        return self.bind(f"{both.name}[0]", a.shape, a.value), self.bind(f"{both.name}[1]", a.shape, -a.value)

    def accumulate(self, a, b):
        """In place, so `a` changes too, unless it is a weight."""
        callee, extra = self.kernel(
            "accumulate", [a.shape] * 2, nest(a.shape, "A", f"A{at(a)} * T.float32(0.5) + B{at(a)}")
        )
        call = f"R.call_tir_inplace({callee}, ({a.name}, {b.name}), [0], out_sinfo={type_of(a.shape)}{extra})"
        result = self.bind(call, a.shape, a.value / 2 + b.value)
        if not any(a.value is each for each in self.constants):
            if self.is_taken:
                a.value[...] = result.value
            result.value = a.value
        return result

    def cast(self, a):
        alias = self.bind(f"R.match_cast({a.name}, {type_of(a.shape)})", a.shape, 0)
        alias.value = a.value
        return alias

    def branch(self, holds, then, otherwise):
        """Each arm is a function that writes its lines, and gives a list of tensors."""
        name, outer, arms = self.name("chosen"), self.is_taken, []
        for head, arm, is_taken in (f"if {self.flag(holds)}:", then, holds), ("else:", otherwise, not holds):
            self.write(head)
            self.is_taken, self.depth = outer and is_taken, self.depth + 1
            arms.append(arm())
            self.write(f"{name} = ({''.join(f'{each.name}, ' for each in arms[-1])})")
            self.depth -= 1
        self.is_taken = outer
        return [self.bind(f"{name}[{at}]", each.shape, each.value) for at, each in enumerate(arms[0 if holds else 1])]

    @contextmanager
    def function(self, a):
        """The lines inside make a Relax function of `a`. They give its result as `returned`."""
        outer, self.lines, self.depth = (self.lines, self.depth), [], 2
        yield Tensor("given", a.shape, a.value)
        name, result, body = self.name("function"), self.returned, self.lines
        head = f"def {name}(given: {type_of(a.shape, quoted=True)}, size: R.Shape(['n'])):"
        self.functions.append(self.definition("(private=True)", head, body, result.name))
        self.lines, self.depth = outer
        self.returned = self.bind(
            f"cls.{name}({a.name}, R.shape([{'n' if self.is_symbolic else self.n}]))", result.shape, 0
        )
        self.returned.value = result.value

    @property
    def is_symbolic(self):
        return any("n" in tensor.shape for _, tensor in self.inputs)

    def definition(self, options, head, body, result):
        start = ["        n = T.int64()"] * ("'n'" in head) + ["        cls = Module"]
        return "\n".join([f"    @R.function{options}", f"    {head}", *start, *body, f"        return {result}"])

    def script(self, *results):
        self.results = results
        returned = results[0].name if len(results) == 1 else f"({', '.join(each.name for each in results)})"
        main = self.definition("", f"def main({', '.join(self.params)}):", self.lines, returned)
        kernels = [f"    @T.prim_func(private=True)\n    def {name}{text}" for text, name in self.kernels.items()]
        return "\n".join(["@I.ir_module\nclass Module:", *kernels, *self.functions, main, ""])

    def module(self, *results):
        return tscript.parse(self.script(*results))

    def optimised(self, *results):
        """The tensor functions that the passes start from."""
        return prepared(self.module(*results), {"params": self.weights})[0]

    def check(self, main):
        """Two calls give NumPy's results, change the inputs as it does, and leave each other's results alone."""
        calls = [[each.copy() for each in self.arguments] for _ in range(2)]
        results = [main(*args) for args in calls]
        for args, result in zip(calls, results, strict=True):
            found = [np.from_dlpack(each) for each in (result if len(self.results) > 1 else [result])]
            pairs = [
                *zip(found, self.results, strict=True),
                *((args[position], tensor) for position, tensor in self.inputs),
            ]
            for got, want in pairs:
                scale = max(1, np.abs(want.value).max(initial=0))
                np.testing.assert_allclose(got, want.value, rtol=0, atol=1e-4 * scale, strict=True)
