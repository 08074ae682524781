"""The arguments of a kernel, from the words of a command line."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

import click

from tscript.analysis.signatures import Parameter, Signature
from tscript.diagnostics import did_you_mean
from tscript.dtypes import BFLOAT16, SCALARS, DType, dtype
from tscript.nodes import Buffer, Expr, IntImm, PrimFunc, Var
from tscript.transforms.simplify import simplify
from tscript.transforms.substitute import substitute

_BOOLS = {"true": True, "1": True, "false": False, "0": False}


class TakesNumbers(click.Command):
    """A command whose arguments may be negative numbers. A word such as `--exatc` is still a mistaken option."""

    ignore_unknown_options = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        known = [name for param in self.get_params(ctx) for name in (*param.opts, *param.secondary_opts)]
        for word in takewhile(lambda word: word != "--", args):
            if word.startswith("--") and (name := word.partition("=")[0]) not in known:
                hint = did_you_mean(name, known) or "put `--` before an argument that looks like one"
                ctx.fail(f"there is no option `{name}`; {hint}")
        return super().parse_args(ctx, args)


def read_arguments(
    func: PrimFunc, signature: Signature | None, words: Sequence[str]
) -> tuple[list[Any], dict[str, Any]]:
    """The values to call with, and by name those of them that are output arrays."""
    if signature is None:  # the packed form declares no types, nor what it writes
        values = [_untyped(word) for word in words]
        return values, {f"arg{n}": value for n, value in enumerate(values) if hasattr(value, "__dlpack__")}
    params = signature.params
    outputs = [n for n, param in enumerate(params) if param.written and param.type.kind == "tensor"]
    missing = len(params) - len(words)
    if not 0 <= missing <= len(outputs):
        wanted = f"{len(params) - len(outputs)} to {len(params)}" if outputs else len(params)
        raise click.UsageError(f"{func.name}{signature} takes {wanted} argument{'s' * (wanted != 1)}, not {len(words)}")
    left_out = outputs[len(outputs) - missing :]
    texts = dict(zip([n for n in range(len(params)) if n not in left_out], words, strict=True))
    given: dict[int, Any] = {}
    try:
        for n, text in texts.items():
            given[n] = typed_argument(params[n], text)
        sizes = _sizes(func, given)
        for n, param in enumerate(func.params):
            if param.buffer is not None:
                given[n] = _of_shape(given.get(n), param.buffer, sizes)
    except ValueError as error:
        raise click.UsageError(f"argument `{params[n]}`: {error}") from None
    return [given[n] for n in range(len(params))], {params[n].name: given[n] for n in outputs}


def typed_argument(param: Parameter, text: str) -> Any:
    kind = param.type.kind
    if kind == "tensor":
        return _array(text, dtype(param.type.dtype))
    if kind == "scalar":
        return _scalar(text, dtype(param.type.dtype))
    return text if kind == "string" else _untyped(text)


def _scalar(text: str, wanted: DType) -> int | float:
    try:
        if wanted.kind == "float":
            return float(text)
        value = _BOOLS[text.lower()] if wanted.kind == "bool" else int(text, 10 if text.lstrip("-").isdigit() else 0)
    except (KeyError, ValueError):
        raise ValueError(
            f"{text!r} is not {'true or false' if wanted.kind == 'bool' else f'of type {wanted}'}"
        ) from None
    least, greatest = wanted.limits
    if not least <= value <= greatest:
        raise ValueError(f"{value} is not between {least} and {greatest}")
    return value


def _untyped(text: str) -> Any:
    """For a parameter that takes several kinds of value: a .npy file, JSON's scalars, or else the text itself."""
    if text.endswith(".npy"):
        try:
            return _array_file(text)
        except ValueError as error:
            raise click.UsageError(str(error)) from None
    with suppress(ValueError, RecursionError):
        if not isinstance(value := json.loads(text), list | dict):
            return value
    return text


def _numpy_type(wanted: DType) -> str:
    if wanted not in SCALARS or wanted is BFLOAT16:
        raise ValueError(f"NumPy has no {wanted}, so call this function from Python")
    return wanted.name


def _array_file(path: str) -> Any:
    import numpy as np

    with open(path, "rb") as file:
        try:
            array = np.lib.format.read_array(file)
        except (ValueError, EOFError) as error:
            raise ValueError(f"{path} cannot be read: {error}") from None
    return array.astype(array.dtype.newbyteorder("="), order="C", copy=False)


def _array(text: str, wanted: DType) -> Any:
    import numpy as np

    name = _numpy_type(wanted)
    if text.endswith(".npy"):
        array = _array_file(text)
        if array.dtype != name:
            raise ValueError(f"{text} holds {array.dtype}")
        return array
    try:
        items = np.array(json.loads(text), dtype=object)
    except (ValueError, RecursionError):
        raise ValueError(f"{text!r} is neither a .npy file nor a JSON list") from None
    if not all(isinstance(item, int | float) for item in items.flat):
        raise ValueError("the list must hold only numbers, in rows of one length")
    numbers = [_scalar(json.dumps(item), wanted) for item in items.flat]
    with np.errstate(over="ignore"):  # a float rounds to infinity, as a scalar does
        return np.array(numbers, name).reshape(items.shape)


def _sizes(func: PrimFunc, given: dict[int, Any]) -> dict[Var, Expr]:
    """The variables that the given arguments define."""
    pairs: list[tuple[Expr, Any]] = []
    for n, value in given.items():
        buffer = func.params[n].buffer
        pairs += zip(buffer.shape, value.shape, strict=False) if buffer else [(func.params[n].var, value)]
    return {var: IntImm(size, var.dtype) for var, size in pairs[::-1] if isinstance(var, Var) and var.dtype.is_integer}


def _of_shape(array: Any, buffer: Buffer, sizes: dict[Var, Expr]) -> Any:
    """The array that was given, if it has the buffer's shape, or else zeros of that shape."""
    import numpy as np

    extents = [simplify(substitute(size, sizes)) for size in buffer.shape]
    shape = tuple(extent.value for extent in extents if isinstance(extent, IntImm))
    if array is None:
        if len(shape) < len(extents):
            raise ValueError("the other arguments do not tell its shape, so it cannot be left out")
        return np.zeros(shape, _numpy_type(buffer.dtype))
    if array.ndim != len(extents) or (len(shape) == len(extents) and array.shape != shape):
        wanted = shape if len(shape) == len(extents) else f"one of rank {len(extents)}"
        raise ValueError(f"it has the shape {array.shape}, not {wanted}")
    return array
