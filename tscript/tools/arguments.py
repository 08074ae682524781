"""The arguments of a kernel, from the words of a command line. Only a kernel with arrays pays for importing NumPy."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from tscript.analysis.signatures import Parameter, Signature
from tscript.core.diagnostics import counted
from tscript.core.dtypes import DType, dtype
from tscript.nodes import Buffer, Expr, IntImm, PrimFunc, Var
from tscript.tools.errors import Misuse
from tscript.transforms.simplify import simplify
from tscript.transforms.substitute import substitute

_BOOLS = {"true": True, "1": True, "false": False, "0": False}


def read_arguments(func: PrimFunc, signature: Signature | None, words: Sequence[str]) -> list[Any]:
    """Arrays that the function writes may be left out, the last first. They start as zeros."""
    if signature is None:  # the packed form declares no types
        return [_untyped(word) for word in words]
    params = signature.params
    values = {position: param.default for position, param in enumerate(params) if param.default is not None}
    for position, word in zip(_positions(func.name, signature, len(words)), words, strict=True):
        with _blaming(params[position]):
            values[position] = typed_argument(params[position], word)
    sizes = _sizes(func, values)
    for position, param in enumerate(func.params):
        if param.buffer is not None:
            with _blaming(params[position]):
                values[position] = _of_shape(values.get(position), param.buffer, sizes)
    return [values[position] for position in range(len(params))]


def output_positions(signature: Signature) -> list[int]:
    return [at for at, param in enumerate(signature.params) if param.written and param.type.kind == "tensor"]


def _positions(name: str, signature: Signature, count: int) -> list[int]:
    """The parameters that so many words are for."""
    most, outputs = len(signature.params), output_positions(signature)
    optional = [*outputs, *(at for at, param in enumerate(signature.params) if param.default is not None)]
    fewest = most - len(optional)
    if not fewest <= count <= most:
        wanted = f"{fewest} to {most} arguments" if optional else counted(most, "argument")
        raise Misuse(f"{name}{signature} takes {wanted}, not {count}")
    left_out = [*optional[len(outputs) :], *outputs][count - fewest :]
    return [position for position in range(most) if position not in left_out]


@contextmanager
def _blaming(param: Parameter) -> Iterator[None]:
    try:
        yield
    except Misuse as error:
        raise Misuse(f"argument `{param}`: {error}") from None


def typed_argument(param: Parameter, text: str) -> Any:
    match param.type.kind:
        case "tensor":
            return _array(text, dtype(param.type.dtype))
        case "scalar":
            return scalar(text, dtype(param.type.dtype))
        case "string":
            return text
        case _:
            return _untyped(text)


def scalar(text: str, wanted: DType) -> int | float:
    if wanted.kind == "bool":
        if text.lower() not in _BOOLS:
            raise Misuse(f"{text!r} is not true or false")
        return _BOOLS[text.lower()]
    try:
        if wanted.kind == "float":
            return float(text)
        value = int(text, 10 if text.lstrip("-").isdigit() else 0)  # base 0 refuses leading zeros
    except ValueError:
        raise Misuse(f"{text!r} is not of type {wanted}") from None
    least, greatest = wanted.limits
    if not least <= value <= greatest:
        raise Misuse(f"{value} is not between {least} and {greatest}")
    return value


def _untyped(text: str) -> Any:
    """For a parameter that takes several kinds of value: a .npy file, JSON's scalars, or else the text itself."""
    if text.endswith(".npy"):
        from tscript.tools import arrays

        return arrays.loaded(text)
    with suppress(ValueError, RecursionError):
        value = json.loads(text)
        if not isinstance(value, list | dict):
            return value
    return text


def _array(text: str, wanted: DType) -> Any:
    from tscript.tools import arrays

    if text.endswith(".npy"):
        return arrays.loaded_as(text, wanted)
    try:
        nested = json.loads(text)
    except (ValueError, RecursionError):
        raise Misuse(f"{text!r} is neither a .npy file nor a JSON list") from None
    return arrays.from_lists(nested, wanted, lambda item: scalar(json.dumps(item), wanted))


def _sizes(func: PrimFunc, values: Mapping[int, Any]) -> dict[Var, Expr]:
    """The variables that the given arguments define. The first that defines one counts."""
    sizes: dict[Var, Expr] = {}
    for position, value in values.items():
        param = func.params[position]
        pairs = zip(param.buffer.shape, value.shape, strict=False) if param.buffer else [(param.var, value)]
        for var, size in pairs:
            if isinstance(var, Var) and var.dtype.is_integer:
                sizes.setdefault(var, IntImm(size, var.dtype))
    return sizes


def _of_shape(array: Any, buffer: Buffer, sizes: dict[Var, Expr]) -> Any:
    """The array that was given, if it has the buffer's shape, or else zeros of that shape."""
    from tscript.tools import arrays

    extents = [simplify(substitute(size, sizes)) for size in buffer.shape]
    shape = tuple(extent.value for extent in extents if isinstance(extent, IntImm))
    is_known = len(shape) == len(extents)
    if array is None:
        if not is_known:
            raise Misuse("the other arguments do not tell its shape, so it cannot be left out")
        return arrays.zeros(shape, buffer.dtype)
    if is_known and array.shape != shape:
        raise Misuse(f"it has the shape {array.shape}, not {shape}")
    if array.ndim != len(extents):
        raise Misuse(f"it has the shape {array.shape}, not one of rank {len(extents)}")
    return array
