"""C names for a script's names."""

from __future__ import annotations

import re
from collections.abc import Iterable

from tscript import ops

LIBM_CALL = re.compile(r"\b([a-z]\w*)\$f\(([^()]*)\)")  # in an operator's template: the name and the operands
_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const const_cast
    consteval constexpr constinit continue co_await co_return co_yield decltype default delete do double dynamic_cast
    else enum explicit export extern false float for friend goto if inline int long mutable namespace new noexcept not
    not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires restrict return short
    signed sizeof static static_assert static_cast struct switch template this thread_local throw true try typedef
    typeid typename typeof typeof_unqual union unsigned using virtual void volatile while xor xor_eq
    NULL offsetof unreachable linux unix i386 errno error result lane
"""
_RESERVED = frozenset(_KEYWORDS.split()) | {
    name + suffix
    for op in ops.OPS.values()
    for name, _ in LIBM_CALL.findall(op.c.scalar.get("float", "") if op.c else "")
    for suffix in ("", "f")
}
_RESERVED_FORM = re.compile(
    r"$|\d|_[_A-Z]|(?:ts|TS|tscript|TSCRIPT)(?:_|$)|(?:u?int|size|ptrdiff|wchar|max_align)\w*_t$"
    r"|(?:U?INT|SIZE|PTRDIFF|SIG_ATOMIC|WCHAR|WINT)\w*_(?:MIN|MAX|WIDTH|C)$"
)


def identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", lambda match: "_" if match[0].isascii() else f"u{ord(match[0]):04x}", name)


class Names:
    """Hands out C names that are close to the script's, and clash with nothing."""

    def __init__(self, outer: Names | None = None) -> None:
        self._outer = outer._taken if outer else set[str]()
        self._taken: set[str] = set()
        self._counts: dict[str, int] = {}

    def reserve(self, names: Iterable[str]) -> None:
        self._taken.update(names)

    def fresh(self, hint: str) -> str:
        base = identifier(hint)
        if _RESERVED_FORM.match(base):
            base = "v" + base
        name = base
        while name in self._taken or name in self._outer or name in _RESERVED:
            self._counts[base] = self._counts.get(base, 0) + 1
            name = f"{base.rstrip('_') or 'v'}_{self._counts[base]}"
        self._taken.add(name)
        return name
