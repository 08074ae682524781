"""Loads a library."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tscript.backend_c.exports import MANIFEST_SYMBOL, packed_symbol
from tscript.core.cache import Cache, is_noexec
from tscript.runtime.functions import Functions
from tscript.runtime.manifest import LoadError, Manifest


class Module(Functions):
    """Built functions, by name: `module["name"](*args)`."""

    def __init__(self, path: Path, manifest: Manifest, shown: object = None) -> None:
        """No other content may ever be at `path`, since the loader keeps what it has loaded from there."""
        import ctypes

        import tvm_ffi  # noqa: F401  # first, or the library's weak symbols stay null

        super().__init__(manifest.signatures)
        self.path, self.manifest = path, manifest
        path = _loadable(path)
        try:
            self._library = ctypes.CDLL(str(path))
            self._entry(MANIFEST_SYMBOL)()  # which fails on a CPU that lacks what the library needs
        except (OSError, AttributeError, RuntimeError) as error:
            raise LoadError(f"{shown or path} cannot be loaded: {str(error).removeprefix(f'{path}: ')}") from None

    def _entry(self, symbol: str) -> Callable[..., Any]:
        import ctypes

        import tvm_ffi

        address = ctypes.cast(self._library[symbol], ctypes.c_void_p).value
        assert address is not None
        return tvm_ffi.Function.__from_extern_c__(address)

    def _packed(self, name: str) -> Callable[..., Any]:
        return self._entry(packed_symbol(name))

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_content, (self.path.read_bytes(),)

    def __repr__(self) -> str:
        return f"<tscript module of {', '.join(self) or 'no functions'}>"


def open_library(path: Path) -> Module:
    """Load a copy that is named by its content, so that a file which was replaced is loaded anew."""
    content = path.read_bytes()
    if _is_cut_short(content):
        raise LoadError(f"{path} is cut short")
    manifest = Manifest.inside(content, path)
    return Module(Cache.open().store(content, ".so"), manifest, path)


def _from_content(content: bytes) -> Module:
    return Module(Cache.open().store(content, ".so"), Manifest.inside(content, "the pickled module"))


def _loadable(path: Path) -> Path:
    """A cached library, or a temporary copy if the cache is on a noexec mount."""
    if not is_noexec(path.parent):
        return path
    copy = Cache.temporary().store(path.read_bytes(), path.suffix)
    if is_noexec(copy):
        places = f"the cache {path.parent} and the temporary folder {copy.parent} are mounted noexec"
        raise LoadError(f"no library can be loaded, since {places}: name another folder in TSCRIPT_CACHE or TMPDIR")
    return copy


def _is_cut_short(content: bytes) -> bool:
    """The loader would map such a file and crash. The table of sections comes last in a 64-bit ELF file."""
    fields = content[40:48], content[58:60], content[60:62]
    start, entry_size, count = (int.from_bytes(field, "little") for field in fields)
    return content.startswith(b"\x7fELF\x02\x01") and len(content) < start + entry_size * count
