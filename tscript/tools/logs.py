"""The dumps in a log of TVM's `PrintAfterAll` and `PrintBeforeAll`."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tscript.core.diagnostics import ScriptError, did_you_mean, listed
from tscript.parser import MAX_TEXT
from tscript.tools.errors import Misuse

_MOST_BYTES = 4 * MAX_TEXT  # a longer file is not read to its end
_HEADING = re.compile(r"^(After|Before) Running Pass: (.*)\n?", re.MULTILINE)
_PASS = re.compile(r'name(?:="|: )([^",]+)')  # as tirx and as classic TVM describe a pass
_DEFINITION = re.compile(r"^@", re.MULTILINE)
# A line that TVM's printer does not write: whatever else the program has printed.
_OTHER_LINE = re.compile(r"^(?![\s#@]|(?:class|def) |\w+ = ).+", re.MULTILINE)


class Dump(NamedTuple):
    stage: str  # as `DumpIR` would name its file, such as "012_tir.Simplify"
    line: int  # how many lines of the log come before it
    text: str


def stage_named(wanted: str, stages: Sequence[str], title: str) -> int:
    """The position of the one stage with this name, this number or this pass."""

    def names(stage: str) -> list[str]:
        number, _, rest = stage.partition("_")
        name = rest if number.isdecimal() else stage
        return [stage, name, name.rpartition(".")[2], *([number, number.lstrip("0") or "0"] * number.isdecimal())]

    found = [position for position, stage in enumerate(stages) if wanted in names(stage)]
    if len(found) > 1:
        raise Misuse(f"in {title}, `{wanted}` may mean {listed([stages[at] for at in found], 'or')}: give its number")
    if not found:
        advice = did_you_mean(wanted, (name for stage in stages for name in names(stage)[1:3]))
        raise Misuse(f"{title} has no stage `{wanted}`; {advice or '`tscript diff` lists those that change something'}")
    return found[0]


def dumps_in(content: bytes, filename: str) -> list[Dump]:
    """Each is named after the pass that gave it. So one that is printed before a pass has the name of the previous."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell redirects output
    log = content.decode("utf-16" if is_wide else "utf-8-sig", "replace").replace("\r\n", "\n")
    if not (_HEADING.match if filename.endswith(".py") else _HEADING.search)(log):  # Python code may quote a log
        return []
    if len(content) > _MOST_BYTES:
        raise ScriptError(f"{filename} is longer than {_MOST_BYTES >> 20} MB: split it, or use TVM's DumpIR")
    dumps: list[Dump] = []
    previous, was_after = "source", False
    for when, name, line, text in _entries(log):
        if when == "After":
            dumps.append(Dump(f"{len(dumps):03}_{name}", line, text))
        elif not was_after:
            dumps.append(Dump(f"{len(dumps):03}_{previous}", line, text))
        elif text.strip() != dumps[-1].text.strip():  # the program has changed it between two passes
            dumps.append(Dump(f"{len(dumps):03}_source", line, text))
        previous, was_after = name, when == "After"
    return dumps


def _entries(log: str) -> Iterator[tuple[str, str, int, str]]:
    line = counted_to = 0
    for heading, following in pairwise([*_HEADING.finditer(log), None]):
        assert heading is not None
        line, counted_to = line + log.count("\n", counted_to, heading.end()), heading.end()
        named = _PASS.search(heading[2])
        text = log[heading.end() : following.start() if following else None]
        yield heading[1], (named[1] if named else heading[2]).strip(), line, _script_in(text)


def _script_in(text: str) -> str:
    """Other output is blanked before the script, so that lines keep their numbers, and cut off after it."""
    start = found.start() if (found := _DEFINITION.search(text)) else len(text)
    other = _OTHER_LINE.search(text, start)
    return _OTHER_LINE.sub("", text[:start]) + text[start : other.start() if other else None]
