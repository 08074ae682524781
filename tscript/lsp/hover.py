"""The type of a name and the text of an operator, as Markdown."""

from __future__ import annotations

import reprlib
from contextlib import suppress
from typing import Any

from tscript.core.diagnostics import ScriptError
from tscript.lsp.document import Document
from tscript.lsp.ranges import Range, range_of
from tscript.nodes import Buffer, Expr, IntImm, Var
from tscript.ops.records import OPS
from tscript.reading.context import MISSING
from tscript.reading.functions import Function
from tscript.reading.namespaces import Namespace
from tscript.reading.specials import FORMS, Special
from tscript.reading.values import Unknown
from tscript.syntax.lexer import Token
from tscript.syntax.words import partners
from tscript.tools.reference import documentation
from tscript.writing.excerpts import clipped

_MOST_ITEMS = 100  # more than fit in a clipped line
_ENDS_OF_A_VALUE = frozenset(("NAME", "NUMBER", "STRING", "RPAR", "RSQB"))


def hover(document: Document, offset: int) -> tuple[str, Range] | None:
    if not (found := document.token_at(offset)):
        return None
    tokens, at = found
    if tokens[at].type != "NAME":
        text = _of_operator(document, tokens, at)
    else:
        text = None if _is_keyword_argument(tokens, at) else _of_name(document, tokens, at)
    return (text, range_of(tokens[at])) if text else None


def _markdown(code: str, prose: str = "") -> str:
    return f"```python\n{code}\n```\n{prose}".strip()


def _is_keyword_argument(tokens: list[Token], at: int) -> bool:
    texts = [token.text for token in tokens]
    is_bracketed = any(opener < at < closer for opener, closer in partners(texts).items())
    return texts[at + 1 : at + 2] == ["="] and is_bracketed and texts[0] != "def"


def _of_operator(document: Document, tokens: list[Token], at: int) -> str | None:
    """Of a symbol between two values of a kernel."""
    if not at or tokens[at - 1].type not in _ENDS_OF_A_VALUE or not document.unit_at(tokens[at].row):
        return None
    symbols = (tokens[at].text, tokens[at].text.removesuffix("="))
    op = next((op for symbol in symbols for op in OPS.values() if symbol and op.symbol == symbol), None)
    return _markdown(*documentation(f"T.{op.name}", FORMS[op.name], document.dialect)) if op else None


def _of_name(document: Document, tokens: list[Token], at: int) -> str | None:
    name, value = tokens[at].text, document.value_at(tokens, at)
    if value is MISSING or isinstance(value, Unknown | Namespace):
        return None
    if isinstance(value, Var):
        return _markdown(f"{name}: {value.dtype}", "A local that is assigned again." if value.mutable else "")
    if isinstance(value, Buffer):
        return _markdown(f"{name}: {_buffer_type(value)}")
    if isinstance(value, Expr):
        return _markdown(f"{name}: {value.dtype} = {clipped(value.script())}")
    if isinstance(value, Function):
        with suppress(ScriptError):
            return _markdown(f"def {name}{value.read().signature}")
    if isinstance(value, Special):
        call, text = documentation(_path(tokens, at), value, document.dialect)
        return _markdown(call, text) if text else value.description
    return (
        _markdown(f"{name} = {_constant(value)}")
        if isinstance(value, int | float | str | tuple | list | dict)
        else None
    )


def _path(tokens: list[Token], at: int) -> str:
    return f"{_path(tokens, at - 2)}.{tokens[at].text}" if at > 1 and tokens[at - 1].text == "." else tokens[at].text


def _constant(value: Any) -> str:
    if isinstance(value, tuple):
        items = [item.script() if isinstance(item, Expr) else reprlib.repr(item) for item in value[:_MOST_ITEMS]]
        return clipped(f"({', '.join(items)}{',' * (len(items) == 1)})")
    return reprlib.repr(value)


def _buffer_type(buffer: Buffer) -> str:
    shape = tuple(size.value if isinstance(size, IntImm) else size for size in buffer.shape)
    scope = "" if buffer.scope == "global" else f', scope="{buffer.scope}"'
    return f'T.Buffer({_constant(shape)}, "{buffer.dtype}"{scope})'
