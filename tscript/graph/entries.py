"""The functions that one Relax function becomes.

    main            allocates the outputs, and returns them
    main_into       takes the outputs, and calls the kernels; it is the entry for C
    main_constants  computes what depends only on weights, once

If the shape of an output depends on data, `main` does the work itself.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from tscript import nodes as n
from tscript import ops
from tscript.analysis.effects import MAKE_SHAPE, MAKE_TUPLE
from tscript.core.dtypes import HANDLE, INT64, UINT8, VOID, pointer
from tscript.graph.emission import Emitter, Functions, buffer_for
from tscript.graph.flatten import Flat, ShapeOf, Value
from tscript.graph.memory import Arena, plan
from tscript.graph.steps import Role, Step, Tensor, Uses
from tscript.nodes import build
from tscript.nodes.graphs import GraphFunc
from tscript.transforms.substitute import free_variables


def add_entries(func: GraphFunc, flat: Flat, once: Sequence[Step], steps: Sequence[Step], functions: Functions) -> None:
    leaves = list(_leaves(flat.result))
    outputs = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
    buffers = {tensor: buffer_for(tensor) for tensor in (*flat.inputs, *outputs) if isinstance(tensor, Tensor)}

    def parameters(values: Sequence[Tensor | n.Var]) -> tuple[n.Param, ...]:
        return tuple(
            n.Param(n.Var(buffers[each].name, HANDLE), buffers[each])
            if isinstance(each, Tensor)
            else n.Param(each, None)
            for each in values
        )

    main = n.PrimFunc(func.name, parameters(flat.inputs), (), symbol=func.symbol, span=func.span)
    sizes = tuple(size for leaf in leaves for size in (leaf.shape if isinstance(leaf, Tensor) else [leaf]))
    is_sized_by_inputs = not free_variables(main.replace(body=tuple(map(n.Evaluate, sizes))))
    takes_outputs = is_sized_by_inputs and len(outputs) == len(leaves)
    given = {tensor: buffer for tensor, buffer in buffers.items() if takes_outputs or tensor not in outputs}
    emitter = Emitter(steps, functions, given)
    emitter.body += _overlap_checks(given, Uses(steps))
    if once:
        name = functions.fresh_name(f"{func.name}_constants")
        kept, block = n.Var("constants", HANDLE), n.Var("constants_data", pointer(UINT8))
        emitter.body += [n.Let(n.FuncCall(name, (), HANDLE), kept), n.Let(kept, block)]
        emitter.place(_add_constants(name, once, functions), block)
    body = emitter.emitted()
    if takes_outputs:
        name = functions.fresh_name(f"{func.name}_into")
        inner = n.PrimFunc(name, parameters([*flat.inputs, *outputs]), tuple(body), span=func.span)
        functions.add(inner)
        call = n.FuncCall(name, tuple(param.buffer or param.var for param in inner.params), VOID, span=func.span)
        body, main = (
            [*(n.AllocBuffer(buffers[each]) for each in outputs), n.Evaluate(call)],
            main.with_attr(n.C_ENTRY, name),
        )
    else:
        buffers |= {tensor: emitter.view(tensor, body) for tensor in outputs}
    body.append(n.Return(_returned(flat.result, buffers)))
    functions.add(main.replace(body=tuple(body)))


def _leaves(value: Value) -> Iterator[Tensor | n.Expr]:
    if isinstance(value, tuple):
        for field in value:
            yield from _leaves(field)
    elif isinstance(value, ShapeOf):
        yield from value.sizes
    elif isinstance(value, Tensor | n.Expr):
        yield value


def _returned(value: Value, buffers: Mapping[Tensor, n.Buffer]) -> n.Expr:
    if isinstance(value, Tensor):
        return build.call(ops.TENSOR, buffers[value])
    if isinstance(value, ShapeOf):
        return build.call(ops.CALL_PACKED, n.StringImm(MAKE_SHAPE), *value.sizes, dtype=HANDLE)
    if isinstance(value, tuple):
        fields = (_returned(field, buffers) for field in value)
        return build.call(ops.CALL_PACKED, n.StringImm(MAKE_TUPLE), *fields, dtype=HANDLE)
    assert isinstance(value, n.Expr)
    return value


def _overlap_checks(buffers: Mapping[Tensor, n.Buffer], uses: Uses) -> Iterator[n.Stmt]:
    """The kernels take different storages to be different memory, which matters for an input that is overwritten."""
    inputs = {tensor: buffer for tensor, buffer in buffers.items() if tensor.storage.role is Role.INPUT}
    starts = {tensor: build.call(ops.REINTERPRET, buffer.data, dtype=INT64) for tensor, buffer in inputs.items()}
    ends = {tensor: start + build.product(tensor.shape) * tensor.dtype.bytes for tensor, start in starts.items()}
    others = [tensor for tensor in inputs if tensor.storage in uses.users]
    for written in [tensor for tensor in others if uses.writers[tensor.storage]]:
        others.remove(written)
        if others:
            apart = (build.any_of((ends[written] <= starts[each], ends[each] <= starts[written])) for each in others)
            message = n.StringImm(f"`{written.storage.name}` is overwritten, so it may not overlap another argument")
            yield n.Assert(build.all_of(apart), (message,), "ValueError")


def _add_constants(name: str, steps: Sequence[Step], functions: Functions) -> Arena:
    """Adds the function that runs the steps, and says where their results lie in the tensor that it returns."""
    arena = plan({storage: (0, 0) for storage in Uses(steps).users if storage.role is Role.DERIVED})
    block, emitter = build.new_buffer("constants", [arena.size], UINT8), Emitter(steps, functions, {})
    emitter.body.append(n.AllocBuffer(block))
    emitter.place(arena, block.data)
    body = *emitter.emitted(), n.Return(build.call(ops.TENSOR, block))
    functions.add(n.PrimFunc(name, (), body, HANDLE).with_attr(n.RUNS_ONCE, True))
    return arena
