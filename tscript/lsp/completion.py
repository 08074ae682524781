"""The names that may follow `T.`, `T.axis.` and `I.`."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from tscript.dialects import Dialect
from tscript.lsp.document import Document
from tscript.reading.context import MISSING
from tscript.reading.namespaces import Namespace, tensor_names
from tscript.reading.specials import FORMS
from tscript.syntax.words import words
from tscript.tools.reference import documentation

_OWNER = re.compile(r"(?<![\w.])(\w+(?:\.\w+)*)\.\w*$")


class Completion(NamedTuple):
    name: str
    call: str  # with its parameters, if it has any
    text: str


def completions(document: Document, row: int, column: int) -> list[Completion]:
    """It needs only the imports and the line, so it also works while the file has an open bracket."""
    before = document.rows[row - 1][:column]
    owner = _OWNER.search(before)
    if not owner or any(word.kind == "comment" or word.text in "\"'" for word in words(before)):
        return []
    root, *path = owner[1].split(".")
    namespace = document.member(document.imported.get(root, MISSING), path)
    is_listed = isinstance(namespace, Namespace) and namespace.path in ("T", "T.axis", "I")
    return _members(namespace.path, document.dialect) if is_listed else []


@cache
def _members(path: str, dialect: Dialect) -> list[Completion]:
    prefix = f"{path.removeprefix('T.')}."
    inner = (name.removeprefix(prefix) for name in sorted(FORMS) if name.startswith(prefix))
    names = tensor_names(dialect) if path == "T" else [name for name in inner if "." not in name]
    values = {name: Namespace(path).member(name, dialect) for name in names}
    return [Completion(name, *documentation(f"{path}.{name}", value, dialect)) for name, value in values.items()]
