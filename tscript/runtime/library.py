"""A loaded library."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tscript.backend_c.cache import Cache
from tscript.backend_c.entries import MANIFEST_SYMBOL, packed_symbol
from tscript.diagnostics import did_you_mean, listed
from tscript.runtime.manifest import LoadError, Manifest

if TYPE_CHECKING:
    from tscript.runtime.calling import Function


class Module(Mapping[str, "Function"]):
    """Built functions, by name: `module["name"](*args)`."""

    def __init__(self, path: Path, manifest: Manifest, shown: object = None) -> None:
        """No other content may ever be at `path`, since the loader keeps what it has loaded from there."""
        import ctypes

        import tvm_ffi  # noqa: F401  # first, or the library's weak symbols stay null

        self.path, self.manifest = path, manifest
        try:
            self._library = ctypes.CDLL(str(path))
            self._entry(MANIFEST_SYMBOL)()  # which fails on a CPU that lacks what the library needs
        except (OSError, AttributeError, RuntimeError) as error:
            raise LoadError(f"{shown or path} cannot be loaded: {str(error).removeprefix(f'{path}: ')}") from None
        self._functions: dict[str, Function] = {}

    def _entry(self, symbol: str) -> Any:
        import ctypes

        import tvm_ffi

        address = ctypes.cast(self._library[symbol], ctypes.c_void_p).value
        assert address is not None
        return tvm_ffi.Function.__from_extern_c__(address)

    def __getitem__(self, name: str) -> Function:
        if name not in self._functions:
            from tscript.runtime.calling import wrap

            if name not in self.manifest.signatures:
                raise no_such_function(name, self)
            self._functions[name] = wrap(name, self.manifest.signatures[name], self._entry(packed_symbol(name)))
        return self._functions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.manifest.signatures)

    def __len__(self) -> int:
        return len(self.manifest.signatures)

    def __repr__(self) -> str:
        return f"<tscript module of {', '.join(self) or 'no functions'}>"


def no_such_function(name: str, module: Mapping[str, Function]) -> KeyError:
    known = f"it has {listed(map(repr, module))}" if len(module) else "it has none"
    return KeyError(f"the module has no public function {name!r}; {did_you_mean(str(name), module) or known}")


def open_library(path: Path) -> Module:
    """Load a copy that is named by its content, so that a file which was replaced is loaded anew."""
    content = path.read_bytes()
    if _is_cut_short(content):
        raise LoadError(f"{path} is cut short")
    manifest = Manifest.inside(content, path)
    return Module(Cache.open().store(content, ".so"), manifest, path)


def _is_cut_short(content: bytes) -> bool:
    """The loader would map such a file and crash. The table of sections comes last in a 64-bit ELF file."""
    start, entry_size, count = (int.from_bytes(content[a:b], "little") for a, b in ((40, 48), (58, 60), (60, 62)))
    return content.startswith(b"\x7fELF\x02\x01") and len(content) < start + entry_size * count
