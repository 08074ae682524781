"""The named arrays of a .npz or a .safetensors file."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from tscript.core import dtypes
from tscript.nodes.tensors import TensorData
from tscript.tools.errors import Misuse

_SAFETENSORS_TYPES = {"BOOL": dtypes.BOOL, "BF16": dtypes.BFLOAT16} | {
    f"{each.kind[0].upper()}{each.bits}": each
    for each in (*dtypes.SIGNED, *dtypes.UNSIGNED, dtypes.FLOAT16, dtypes.FLOAT32, dtypes.FLOAT64)
}
_LENGTH_BYTES = 8


def read_weights(path: Path) -> dict[str, Any]:
    readers = {".npz": _npz, ".safetensors": _safetensors}
    if path.suffix not in readers:
        raise Misuse(f"{path} must end in .npz or .safetensors")
    try:
        return readers[path.suffix](path)
    except Exception as error:  # a damaged header may make NumPy or zipfile raise anything
        raise Misuse(f"{path} cannot be read: {error}") from None


def _npz(path: Path) -> dict[str, Any]:
    import numpy as np

    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        return dict(archive)


def _safetensors(path: Path) -> dict[str, Any]:
    """The length of a JSON header, the header, and the bytes that it points into. The library of that name cannot
    give bfloat16 without PyTorch."""
    content = memoryview(path.read_bytes())
    start = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES], "little")
    if start > len(content):
        raise ValueError("it ends inside its header")
    header, arrays = json.loads(bytes(content[_LENGTH_BYTES:start])), {}
    for name in header.keys() - {"__metadata__"}:
        kind, shape, (first, past) = (header[name][field] for field in ("dtype", "shape", "data_offsets"))
        if kind not in _SAFETENSORS_TYPES:
            raise ValueError(f"`{name}` has the type {kind}, in which tscript does not compute")
        if not all(type(number) is int and number >= 0 for number in (*shape, first, past)):
            raise ValueError(f"`{name}` has a size or an offset that is not a count")
        arrays[name] = TensorData(_SAFETENSORS_TYPES[kind], tuple(shape), bytes(content[start + first : start + past]))
    return dict(sorted(arrays.items()))
