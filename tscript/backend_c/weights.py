"""A library's weights: one file of bytes, which the assembler includes."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from tscript.backend_c.code import quoted
from tscript.core.diagnostics import ScriptError
from tscript.nodes import DEFAULT_ALIGNMENT, IRModule, Weight
from tscript.nodes.tensors import TensorData
from tscript.nodes.traversal import walk

SUFFIX = ".weights"  # after the name of a C file

# x86-64 reaches data within 2 GB of the code, so the weights go in the section that is laid out after all others.
_INCLUSION = r"""/* The weights, whose SHA-256 is {digest}. */
#ifndef TSCRIPT_WEIGHTS_FILE
#define TSCRIPT_WEIGHTS_FILE __FILE__ "{suffix}"
#endif
#if defined __APPLE__
#define TS_WEIGHTS_SECTION "__TEXT,__const"
#elif defined __x86_64__
#define TS_WEIGHTS_SECTION ".lrodata,\"a\""
#else
#define TS_WEIGHTS_SECTION ".rodata"
#endif
__asm__(".pushsection " TS_WEIGHTS_SECTION "\n.balign {alignment}\n"
        "{pointer}_start:\n.incbin \"" TSCRIPT_WEIGHTS_FILE "\"\n.byte 0\n.popsection");
extern const char {pointer}_start[] __asm__("{pointer}_start") TS_HIDDEN;
TS_HIDDEN const char *volatile {pointer} = {pointer}_start;"""


class WeightFile:
    def __init__(self, modules: Sequence[IRModule]) -> None:
        self.arrays: dict[str, TensorData] = {}
        for weight in (node for module in modules for node in walk(module)):
            if type(weight) is Weight and self.arrays.setdefault(weight.name, weight.given) != weight.given:
                raise ScriptError(f"two different weights are named `{weight.name}`", weight.span)
        self.offsets: dict[str, int] = {}
        end = 0
        for name, data in self.arrays.items():
            self.offsets[name] = end
            end += len(data.content) + _padding(data)

    def __bool__(self) -> bool:
        return bool(self.arrays)

    def chunks(self) -> Iterator[bytes]:
        for data in self.arrays.values():
            yield from (data.content, bytes(_padding(data)))

    def inclusion(self, pointer: str) -> str:
        """The C that defines `pointer`. It names the weights' digest, so it changes when they do."""
        digest = hashlib.sha256()
        for chunk in self.chunks():
            digest.update(chunk)
        return _INCLUSION.format(digest=digest.hexdigest(), suffix=SUFFIX, alignment=DEFAULT_ALIGNMENT, pointer=pointer)

    def write_for_compiler(self, folder: Path) -> str:
        """Gives the flag with which the compiler finds the file."""
        path = folder / f"library{SUFFIX}"
        with path.open("wb") as file:
            file.writelines(self.chunks())
        for_assembler = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
        return f"-DTSCRIPT_WEIGHTS_FILE={quoted(for_assembler)}"


def _padding(data: TensorData) -> int:
    return -len(data.content) % DEFAULT_ALIGNMENT
