"""`metadata`: the table of what TVM leaves out of a script. With `show_meta=True` it prints the table too, as JSON.

The table holds a model's weights, so it can be far longer than any script. It is cut out before the text is read, and
its tensors are decoded straight from the text.
"""

from __future__ import annotations

import binascii
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from tscript.core.diagnostics import ScriptError, Source, Span
from tscript.dialects import NATIVE, TIRX
from tscript.nodes import Omitted
from tscript.nodes.graphs import Constant, OmittedConstant
from tscript.nodes.tensors import SERIALIZED_PREFIX, TensorData
from tscript.reading.context import Context
from tscript.reading.graphs.operands import GraphContext, Operand
from tscript.reading.specials import Special, form
from tscript.reading.values import as_int, as_text
from tscript.syntax.literals import unescape

OPENING = ' = tvm.ir.load_json("""'
_CLOSING = '""")'
_CONSTANT_KEYS = (NATIVE.constant_key, TIRX.constant_key)


class Table:
    """The JSON in `text[start:stop]`. `decode` undoes the escapes of the literal that holds it."""

    def __init__(self, text: str, start: int = 0, stop: int | None = None, decode: Callable[[str], str] = str) -> None:
        self.text, self.start, self.stop, self.decode = text, start, len(text) if stop is None else stop, decode
        self._payloads: list[tuple[int, int]] = []  # where the Base64 of each tensor is
        self._tensors: dict[int, TensorData] = {}

    @cached_property
    def json(self) -> str:
        return self.decode(self.text[self.start : self.stop])

    @cached_property
    def _graph(self) -> Any:
        """The parsed JSON, in which each tensor is the number of its payload."""
        text, position, parts = self.text, self.start, []
        while (start := text.find(f'"{SERIALIZED_PREFIX}', position, self.stop) + 1) > 0:
            stop = text.index('"', start, self.stop)
            parts += [self.decode(text[position:start]), str(len(self._payloads)), '"']
            self._payloads.append((start, stop))
            position = stop + 1
        return json.loads("".join([*parts, self.decode(text[position : self.stop])]))

    def counts(self) -> dict[str, int]:
        """How many entries each key has."""
        with _decoding():
            return {key: len(entries) for key, entries in _entries(self._graph).items()}

    def tensor(self, key: str, index: int) -> TensorData:
        with _decoding():
            entries = _entries(self._graph).get(key, [])
            if not 0 <= index < len(entries):
                raise ScriptError(f"the metadata has no [{key!r}][{index}]")
            number = int(_payload(self._graph, entries[index]))
            if number not in self._tensors:
                start, stop = self._payloads[number]
                # The decoder skips the backslash before each `/`.
                self._tensors[number] = TensorData.deserialized(binascii.a2b_base64(self.text[start:stop]))
            return self._tensors[number]


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError):
        raise ScriptError("the metadata does not hold this constant as a tensor, as TVM would") from None
    except (ValueError, RecursionError) as error:
        raise ScriptError(f"the metadata is damaged: {error}") from None


def _entries(graph: Any) -> dict[str, list[int]]:
    """For each key, the numbers of its nodes."""
    nodes = graph["nodes"]
    if "root" in graph:  # before TVM 0.22
        root = nodes[graph["root"]]
        return {key: nodes[value]["data"] for key, value in zip(root["keys"], root["data"], strict=True)}
    pairs = nodes[graph["root_index"]]["data"]
    return {nodes[key]["data"]: nodes[value]["data"] for key, value in zip(pairs[::2], pairs[1::2], strict=True)}


def _payload(graph: Any, constant: int) -> Any:
    node = graph["nodes"][constant]
    if "root" in graph:
        return graph["b64ndarrays"][int(node["attrs"]["data"])]
    tensor = graph["nodes"][node["data"]["value" if "value" in node["data"] else "data"]]
    if tensor["type"] not in ("ffi.Tensor", "ffi.NDArray"):
        raise TypeError(tensor["type"])
    return tensor["data"]


def cut_tables(text: str) -> tuple[str, dict[int, Table]]:
    """The text with only the line ends of its tables left, and each table by the place where its literal starts."""
    parts: list[str] = []
    tables: dict[int, Table] = {}
    position = length = 0
    while (opening := text.find(OPENING, position)) >= 0:
        start = opening + len(OPENING)
        stop = text.find('"""', start)
        is_statement = re.fullmatch(r"\w+", text[text.rfind("\n", 0, opening) + 1 : opening])
        is_table = is_statement and stop > 0 and text.startswith(_CLOSING, stop) and text[stop - 1] == "}"
        parts.append(text[position:start])
        length, position = length + start - position, start
        if is_table:
            tables[length - len('"""')] = Table(text, start, stop, _unescaped)
            parts.append("\n" * text.count("\n", start, stop))
            length, position = length + len(parts[-1]), stop
    return "".join([*parts, text[position:]]), tables


def _unescaped(text: str) -> str:
    try:
        return unescape(text, Span(Source(""), 0))
    except ScriptError as error:
        raise ScriptError(f"the metadata is damaged: {error.message}") from None


class Metadata(Special):
    """The name of the table, and that name with a key."""

    description = "`metadata`"

    def __init__(self, table: Table | None = None, key: str | None = None) -> None:
        self.table, self.key = table, key

    @property
    def json(self) -> str:
        return "" if self.table is None else self.table.json

    def subscript(self, context: Context, index: Any) -> Any:
        if self.key is None:
            return Metadata(self.table, as_text(index, "the key of `metadata`"))
        number, span = as_int(index, "the index of `metadata`"), context.span
        if not (isinstance(context, GraphContext) and self.key in _CONSTANT_KEYS):
            return Omitted(self.key, number, self.json, span=span)
        if self.table is None:
            return Operand(OmittedConstant(number, span=span))
        return Operand(Constant(self.table.tensor(self.key, number), span=span))


@form("tvm.ir.load_json")
def load_json(context: Context, json_str: Any) -> Metadata:
    return Metadata(Table(as_text(json_str, "the JSON of `metadata`")))
