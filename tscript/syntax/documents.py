"""Finds the Python in Markdown, in a notebook's cells and in pasted text, among prose and other languages."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import PurePath

from tscript.core.diagnostics import ScriptError, Source
from tscript.syntax.lexer import Line
from tscript.syntax.parsing import logical_lines

MARKDOWN_SUFFIXES = (".md", ".markdown")
_FENCE = re.compile(r"^(?:[ \t>]|[-*+] |\d+[.)] )*+(```++(?!.*`)|~~~++)[ \t{.]*+(.*)$", re.MULTILINE)
_PYTHON = re.compile(r"|i?python\d?|py\d?|pycon|tvm\w*|tirx?|te?xt|plain\w*|code-cell")  # the labels of its fences
_QUOTATION = re.compile(r"(?m)(?:^[ \t]*+>(?!>> ).*\n?)++")
_QUOTE_MARKS = re.compile(r"(?m)^[ \t]*+>(?: ?>(?!>> ))*+")
_SESSION = re.compile(r"(?m)^[ \t]*+>>> .*(?:\n[ \t]*+\.\.\..*)*+")
_PROMPT = re.compile(r"(?m)^[ \t]*+(?:>>>|\.\.\.)")
_DECORATOR = re.compile(r"(?m)^[ \t]*+@[\w.]*\b(prim_func|ir_module|macro|inline)\b *+(\(.*|#.*)?$")
_STATEMENT = re.compile(
    r"""[ \t]*+(
        @[\w.]+\ *(\(.*|\#.*)?$ | (def|class)\ \w+\ *[(:\[] | (if|elif|else|for|while|with)\b.*:$
        | (\#\ *)?from\ [\w.]+\ import\  | import\ [\w.]+(\ as\ \w+)?$ | \w++(,\ *\w++)*+\ *[-+*/]*=[^=]
    )""",
    re.VERBOSE,
)

Stretch = tuple[int, int]


def is_document(text: str, filename: str) -> bool:
    """Whether prose may stand around the code. Without a telling name, the text is Python unless it cannot be."""
    suffix = PurePath(filename).suffix.lower()
    if suffix in (*MARKDOWN_SUFFIXES, ".txt"):
        return True
    if not any(mark in text for mark in ("```", "~~~", "\n>")) and not text.startswith(">"):
        return False
    try:
        starts = ("".join(token.text for token in line.tokens[:3]) for line in logical_lines(Source(text)))
        return any(start.startswith(("```", "~~~", ">")) for start in starts)
    except ScriptError:
        return bool(_FENCE.search(text) or _QUOTATION.search(text))


def without_margins(text: str) -> str:
    """With spaces for the `>` of a quotation and for Python's prompts."""

    def blank(margin: re.Match[str]) -> str:
        return " " * len(margin[0])

    def unquoted(quotation: re.Match[str]) -> str:
        """Lines that hold no code of their own may continue a comparison."""
        bare = _QUOTE_MARKS.sub(blank, quotation[0])
        return bare if _FENCE.search(bare) or _DECORATOR.search(bare) else quotation[0]

    return _SESSION.sub(lambda session: _PROMPT.sub(blank, session[0]), _QUOTATION.sub(unquoted, text))


def code_blocks(source: Source) -> tuple[str, list[list[Line]]]:
    """The text of the code, and the lines of each of its blocks."""
    text = source.text
    if source.cells:
        stretches = list(pairwise([*(source.line_starts[cell.row - 1] for cell in source.cells), len(text)]))
    elif is_document(text, source.filename):
        stretches = list(_stretches(text))
    else:
        try:
            return text, [list(logical_lines(source))]
        except ScriptError as error:
            if not (error.span and _is_prose(source.line_text(error.span.row)) and _DECORATOR.search(text)):
                raise
        stretches = [(0, len(text))]
    code = "\n".join(text[start:stop] for start, stop in stretches)
    return code, [block for stretch in stretches for block in _blocks(source, *stretch)]


def _is_prose(line: str) -> bool:
    """Whether it starts as no Python does: with two words, or as an item of a list."""
    start = re.match(r"\s*(?:([^\W\d]++)(?:[,.!:]? ++[^\W\d]|'(?:s|t|m|d|ve|re|ll)\b)|\d++\) |[-*] \w)", line)
    return bool(start) and not keyword.iskeyword(start[1] if start else "")


def _stretches(text: str) -> Iterator[Stretch]:
    """The fenced blocks of Python, and the statements of any prose that holds a kernel."""
    start, opening = 0, None
    for fence in [*_FENCE.finditer(text), None]:
        if opening and fence and (fence[2].strip() or not fence[1].startswith(opening[1])):
            continue
        stop = fence.start() if fence else len(text)
        if opening and _PYTHON.fullmatch(re.split(r"[^\w-]", opening[2].lower())[0]):
            yield start, stop
        elif not opening and _DECORATOR.search(text, start, stop):
            yield from _statements(text, start, stop)
        start, opening = min(fence.end() + 1, len(text)) if fence else stop, None if opening else fence


def _blocks(source: Source, start: int, stop: int) -> Iterator[list[Line]]:
    """What is not all Python, such as a cell with a shell's command, is taken statement by statement."""
    try:
        yield [line for line in logical_lines(source, start, stop) if line.tokens[0].text not in ("%", "!")]
    except ScriptError:
        for stretch in _statements(source.text, start, stop):
            try:
                yield list(logical_lines(source, *stretch))
            except ScriptError:
                if _DECORATOR.search(source.text, *stretch):
                    raise


def _statements(text: str, start: int, stop: int) -> Iterator[Stretch]:
    """Each line that starts as a statement does, with the lines that are indented under it or that it decorates."""
    first, margin, decorates = None, 0, False
    for line in re.compile(r"^([ \t]*+)(\S.*)", re.MULTILINE).finditer(text, start, stop):
        indent, words = len(line[1].expandtabs()), line[2]
        is_statement = bool(_STATEMENT.match(line[0].rstrip()))
        goes_on = indent > margin or words[0] in ")]}#" or (decorates and is_statement)
        if first is not None and not goes_on:
            yield first, line.start()
            first = None
        if first is None and is_statement:
            first, margin = line.start(), indent
        if indent <= margin and words[0] not in ")]}#":
            decorates = words[0] == "@"
    if first is not None:
        yield first, stop
