"""Nested lines of C."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

Lines: TypeAlias = list["str | Lines"]  # an inner list may be filled in later


class Indented(list["str | Lines"]):
    pass


def braced(head: str, body: Lines) -> Lines:
    return [f"{head} {{".lstrip(), Indented(body), "}"]


def flattened(lines: Lines) -> Iterator[str]:
    stack = [(iter(lines), "")]
    while stack:
        items, indent = stack[-1]
        for item in items:
            if isinstance(item, str):
                yield indent + item
            elif item:
                stack.append((iter(item), indent + "    " if isinstance(item, Indented) else indent))
                break
        else:
            stack.pop()
