"""The sizes of a CPU's data caches."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

_LINUX_CACHES = Path("/sys/devices/system/cpu/cpu0/cache")


@dataclass(frozen=True)
class Caches:
    """The L1 and L2 caches of one core, and a cache line, in bytes."""

    l1: int
    l2: int
    line: int = 64


def host_caches(typical: Caches, folder: Path = _LINUX_CACHES) -> Caches:
    """What Linux reports of this machine, and `typical` for whatever it does not."""
    found: dict[str, int] = {}
    for cache in sorted(folder.glob("index*")):
        with suppress(OSError, ValueError):
            kind, level, size, line = (
                (cache / name).read_text(encoding="ascii").strip()
                for name in ("type", "level", "size", "coherency_line_size")
            )
            if kind != "Instruction" and level in ("1", "2"):
                found[f"l{level}"] = int(size.removesuffix("K")) << 10
                found.setdefault("line", int(line))
    return replace(typical, **{name: size for name, size in found.items() if size})
