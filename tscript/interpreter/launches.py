"""The calls with which TVM's host code starts a kernel that it has split off."""

from __future__ import annotations

from functools import partial
from typing import Any

from tscript import ops
from tscript.analysis.threads import as_launch, calls_in
from tscript.interpreter.code import Code
from tscript.interpreter.faults import Failure
from tscript.interpreter.structs import DEVICE_TYPE, VALUE_BYTES, read_value
from tscript.interpreter.values import CPU, typed_pointer, untyped_pointer
from tscript.nodes import Call, IntImm, PrimFunc
from tscript.nodes.folding import is_constant
from tscript.nodes.traversal import statements
from tscript.ops.scalars import convert

SET_DEVICE = "__tvm_set_device"


def add_launch(code: Code, call: Call, kernel: PrimFunc, operands: list[int]) -> int:
    """`operands` follow the kernel's name. Its arguments come first, and then the extents of its axes."""
    given = code.apply(_unpacked, *operands[:3]) if call.op is ops.CALL_PACKED_LOWERED else code.pack(operands)
    code.apply(partial(_check_extents, kernel, _constant_extents(kernel)), given)
    code.call(kernel.name, [code.apply(partial(_argument, kernel, at), given) for at in range(len(kernel.params))])
    return code.register(0)


def _unpacked(array: Any, start: int, stop: int) -> list[Any]:
    return [read_value(untyped_pointer(array).moved(index * VALUE_BYTES)) for index in range(start, stop)]


def _argument(kernel: PrimFunc, position: int, given: list[Any]) -> Any:
    value, dtype = given[position], kernel.params[position].var.dtype
    if dtype.is_number:
        return convert(value, dtype)
    return value if kernel.params[position].buffer else typed_pointer(value)


def _constant_extents(kernel: PrimFunc) -> dict[int, tuple[str, int]]:
    """By the position of its argument, each axis whose extent the kernel has as a constant."""
    axes: list[str] = next(
        (kernel.attrs.get(key) for key in kernel.attrs.keys if key.endswith(".kernel_launch_params")), []
    )
    launches = filter(None, map(as_launch, statements(kernel)))
    extents = {each.thread: each.extent.value for each in launches if isinstance(each.extent, IntImm)}
    return {at: (axis, extents[axis]) for at, axis in enumerate(axes, len(kernel.params)) if axis in extents}


def _check_extents(kernel: PrimFunc, extents: dict[int, tuple[str, int]], given: list[Any]) -> None:
    if len(given) < (count := max(len(kernel.params), max(extents, default=-1) + 1)):
        raise Failure(TypeError, f"a launch of `{kernel.name}` needs {count} arguments, not {len(given)}")
    for position, (axis, extent) in extents.items():
        if given[position] != extent:
            raise Failure(ValueError, f"`{kernel.name}` needs {extent} along {axis}, but is given {given[position]}")


def expected_device(host: PrimFunc) -> int:
    """The type of device on which a packed function asserts that its arrays lie. The interpreter stands in for it."""
    for test in calls_in(host, ops.EQ):
        for field, device in (test.args, test.args[::-1]):
            is_field = isinstance(field, Call) and field.op is ops.STRUCT_GET
            if is_field and is_constant(field.args[2], DEVICE_TYPE) and isinstance(device, IntImm):
                return device.value
    return CPU
