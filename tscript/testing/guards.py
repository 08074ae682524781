"""Copies of arguments between pages that may not be touched, so that C which strays from an array is stopped."""

from __future__ import annotations

import ctypes
import mmap
from typing import Any

import numpy as np

from tscript.testing.arguments import Arguments, copied

_GUARD = 64 * mmap.PAGESIZE
_FILLER = 0xA5
_NO_ACCESS = 0
_LIBC = ctypes.CDLL(None, use_errno=True)


class Guarded:
    """In `args`, each array starts just after a guard, or ends just before one. Those that overlap move as one."""

    def __init__(self, args: Arguments, at_end: bool) -> None:
        self._at_end = at_end
        self._open: list[Any] = []  # the bytes between each pair of guards
        self.args = copied(args, self._allocate)

    def _allocate(self, size: int) -> Any:
        room = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
        pages = np.frombuffer(mmap.mmap(-1, room + 2 * _GUARD, flags=mmap.MAP_PRIVATE), np.uint8)
        for start in (0, _GUARD + room):
            if _LIBC.mprotect(ctypes.c_void_p(pages.ctypes.data + start), ctypes.c_size_t(_GUARD), _NO_ACCESS):
                raise OSError(ctypes.get_errno(), "cannot protect a guard page")
        self._open.append(between := pages[_GUARD : _GUARD + room])
        between[:] = _FILLER
        start = _GUARD + (room - size) * self._at_end
        return pages[start:]

    def is_intact(self) -> bool:
        """Whether nothing was written beside the arrays, or in the gaps of their strides. This erases the arrays."""
        for array in self.args:
            if isinstance(array, np.ndarray):
                array[..., None].view(np.uint8)[...] = _FILLER
        return all((between == _FILLER).all() for between in self._open)
