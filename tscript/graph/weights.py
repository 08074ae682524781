"""The weights of a module: the arrays that a user gives by name, and the constants of its script."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tscript.analysis.effects import Effects
from tscript.analysis.results import result_of
from tscript.core.diagnostics import ScriptError, did_you_mean, listed
from tscript.core.dtypes import INT64, SCALARS, VOID
from tscript.graph.steps import Role, Storage
from tscript.nodes import (
    CONSTANTS,
    Buffer,
    DeclBuffer,
    Evaluate,
    Expr,
    ForeignFunc,
    FuncCall,
    IntImm,
    IRModule,
    Let,
    Node,
    PrimFunc,
    Program,
    Return,
    Stmt,
    Var,
    Weight,
    build,
)
from tscript.nodes.graphs import Constant, GraphFunc, OmittedConstant
from tscript.nodes.tensors import TensorData
from tscript.nodes.traversal import rewrite, walk
from tscript.transforms.simplify import simplify
from tscript.transforms.substitute import refresh, substitute

CONSTANT_PREFIX = "constant."  # of the names that a script's own constants get, which no parameter can have
_MOST_NAMES_SHOWN = 8


class Weights:
    def __init__(self, params: Mapping[str, Any], module: IRModule) -> None:
        """TVM's importers write `fc.weight` as `fc_weight`, so either name finds that parameter."""
        if not isinstance(params, Mapping):
            raise TypeError(f"`params` must map names to arrays, and this is a {type(params).__name__}")
        known = dict.fromkeys(_bindable_names(module)) if params else {}
        self._given: dict[str, Storage] = {}
        self._constants: dict[TensorData, Storage] = {}
        for written, array in params.items():
            name = written if written in known else re.sub(r"\W", "_", str(written))
            if name not in known:
                few = listed(
                    [*list(known)[:_MOST_NAMES_SHOWN], *["others"] * (len(known) > _MOST_NAMES_SHOWN)] or ["none"]
                )
                hint = did_you_mean(name, known) or f"its public functions have {few}"
                raise ScriptError(f"the module has no parameter `{written}` to bind", hint=hint)
            if name in self._given:
                raise ScriptError(f"two arrays are given for `{name}`")
            self._given[name] = _storage(name, _tensor_data(name, array))

    def given(self, name: str) -> Storage | None:
        return self._given.get(name)

    def constant(self, data: TensorData) -> Storage:
        return self._constants.setdefault(data, _storage(f"{CONSTANT_PREFIX}{len(self._constants)}", data))

    def filled(self, func: PrimFunc) -> PrimFunc:
        """The function with the arrays of its `T.weight`s, which its text does not hold."""

        def rule(node: Node) -> Node | None:
            if type(node) is not Weight or not (found := self.given(node.name)) or not found.data:
                return None
            _check(found.data, node.element, node.shape, node)
            return node.replace(data=found.data)

        return rewrite(func, rule) if self._given else func

    def bound(self, func: PrimFunc, effects: Effects, fresh_name: Callable[[str], str]) -> list[PrimFunc]:
        """A public function without the buffers that are given, and the kernel that it calls with them."""
        given = {at: found for at, p in enumerate(func.params) if p.buffer and (found := self.given(p.name))}
        if not given or not func.symbol:
            return [func]
        sizes: dict[Expr, int] = {}
        for at, storage in given.items():
            buffer = func.params[at].buffer
            assert buffer and storage.data
            if buffer.data in effects.written[func.name]:
                raise ScriptError(f"`{func.name}` may write `{buffer.name}`, so that cannot be a weight", buffer.span)
            sizes = {
                var: n for var, n in zip(buffer.shape, storage.data.shape, strict=False) if isinstance(var, Var)
            } | sizes
        kernel_name = fresh_name(f"{func.name}_kernel")
        scalars = {param.var for param in func.params}
        kernel = substitute(func, {var: size for var, size in sizes.items() if var not in scalars})
        outer, body, args = refresh(kernel.replace(body=())), list[Stmt](), list[Expr | Buffer]()
        for at, param in enumerate(outer.params):
            if param.buffer and at in given:
                body += _view(param.buffer, given[at])
            args.append(
                body[-1].buffer if at in given and isinstance(body[-1], DeclBuffer) else param.buffer or param.var
            )
        call = FuncCall(kernel_name, tuple(args), result_of(func), span=func.span)
        body.append(Evaluate(call) if call.dtype is VOID else Return(call))
        params = tuple(param for at, param in enumerate(outer.params) if at not in given)
        kernel = kernel.replace(name=kernel_name, symbol=None).with_attr(CONSTANTS, list(given))
        return [PrimFunc(func.name, params, tuple(body), func.result, func.symbol, span=func.span), kernel]


def without_weights(program: Program) -> Program:
    """Drop the data of the weights, as TVM does when it prints a module without `show_meta`."""
    numbers: dict[int, int] = {}

    def rule(node: Node) -> Node | None:
        if isinstance(node, Constant) and not node.inline:
            return OmittedConstant(numbers.setdefault(id(node.data), len(numbers)))
        return node.replace(metadata="") if isinstance(node, ForeignFunc) else None

    return rewrite(program, rule, lambda node: not isinstance(node, PrimFunc))


def address_of(storage: Storage) -> Weight:
    assert storage.data
    return Weight(storage.name, storage.data.shape, storage.dtype, storage.data)


def _view(declared: Buffer, storage: Storage) -> list[Stmt]:
    """A size that is still symbolic is checked with the call."""
    assert storage.data
    wanted = [size.value if isinstance(size, IntImm) else None for size in map(simplify, declared.shape)]
    _check(storage.data, declared.dtype, tuple(wanted), declared)
    view = build.new_buffer(declared.name, storage.shape, declared.dtype)
    assert isinstance(view.data, Var)
    return [Let(address_of(storage), view.data), DeclBuffer(view)]


def _check(data: TensorData, dtype: object, shape: tuple[int | None, ...], declared: Buffer | Weight) -> None:
    if data.dtype is not dtype:
        raise ScriptError(f"the weight `{declared.name}` must have dtype {dtype}, not {data.dtype}", declared.span)
    if len(shape) != len(data.shape) or any(a not in (None, b) for a, b in zip(shape, data.shape, strict=True)):
        wanted = str(shape).replace("None", "any")
        raise ScriptError(f"the weight `{declared.name}` must have the shape {wanted}, not {data.shape}", declared.span)


def _storage(name: str, data: TensorData) -> Storage:
    return Storage(name, data.dtype, tuple(IntImm(size, INT64) for size in data.shape), Role.WEIGHT, data=data)


def _bindable_names(module: IRModule) -> Iterator[str]:
    for func in module.functions:
        if isinstance(func, GraphFunc) and func.symbol:
            yield from (param.name for param in func.params)
        elif isinstance(func, PrimFunc):
            yield from (param.name for param in func.params if param.buffer and func.symbol)
            yield from (node.name for node in walk(func.body) if type(node) is Weight)


def _tensor_data(name: str, array: Any) -> TensorData:
    """The data of a NumPy, PyTorch or TVM array."""
    import numpy as np

    if isinstance(array, TensorData):
        return array
    array = array.detach() if hasattr(array, "detach") else array
    try:
        array = np.asarray(array.numpy() if hasattr(array, "numpy") else array)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ScriptError(f"the weight `{name}` is not an array that NumPy can read: {error}") from None
    if array.dtype.name not in map(str, SCALARS):
        raise ScriptError(f"the weight `{name}` must be an array of numbers, not of {array.dtype.name}")
    return TensorData.of(array)
