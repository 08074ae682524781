"""The cache of what the compiler built, and of the grammar's tables.

A file is named by its content, which is checked before each use. A record says which file a command gave, and what
the files that it read were like. Everything appears whole, by a rename, so builds need no locks.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import stat
import tempfile
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from tscript.core.diagnostics import BuildError

_DEFAULT_MEGABYTES = 512
_IN_USE_SECONDS = 60  # another process may be about to load an entry that is this new
_ABANDONED_SECONDS = 24 * 3600  # the workspace of a build that was killed
_HASHED_BYTES = 1 << 20  # a larger input is known by its times and its size
_CLOCK_TICK_NANOSECONDS = 10_000_000  # how far the times of files may lag
_NOEXEC_FLAG = getattr(os, "ST_NOEXEC", 0)  # only Linux has it


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def configured_folder() -> Path:
    """A folder of its own inside the one that the user names, which may hold other things."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "tscript")
    return Path(os.environ.get("TSCRIPT_CACHE") or default).absolute() / "builds"


def size_limit() -> int:
    setting = os.environ.get("TSCRIPT_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not setting.isdecimal():
        raise BuildError(f"TSCRIPT_CACHE_MB must be a whole number of megabytes, not {setting!r}")
    return int(setting) << 20


@cache
def _warn_once(unusable: Path, reason: str) -> None:
    advice = "so nothing is kept after this run; name another folder in TSCRIPT_CACHE"
    warnings.warn(f"cannot use the cache {unusable} ({reason}), {advice}", RuntimeWarning, stacklevel=1)


@cache
def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="tscript-", ignore_cleanup_errors=True)


def is_noexec(path: Path) -> bool:
    """Whether the mount forbids running code, so that no library on it can be loaded."""
    return bool(os.statvfs(path).f_flag & _NOEXEC_FLAG)


@contextmanager
def _writing(path: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BuildError(f"cannot write {path}: {error.strerror}") from None


def write_whole(path: Path, content: bytes) -> None:
    """The file is replaced only once the new one is whole."""
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    with _writing(path):
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def _stamp(path: str) -> str:
    """Changes when the file does, or when it appears."""
    try:
        status = os.stat(path)
        if status.st_size < _HASHED_BYTES:
            return digest(Path(path).read_bytes())
    except OSError:
        return "missing"
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _changed_since(path: str, nanoseconds: int) -> bool:
    return os.path.exists(path) and os.stat(path).st_ctime_ns > nanoseconds - _CLOCK_TICK_NANOSECONDS


class Cache:
    def __init__(self, folder: Path, *, trims: bool = True) -> None:
        """Raises OSError unless the folder is this user's alone, since a library or a pickle in it is trusted."""
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o022:
            raise PermissionError(0, "others could write to it")
        if not os.access(folder, os.W_OK):
            raise PermissionError(0, "it is read-only")
        self.folder = folder
        self.trims = trims  # which lists the whole folder, so a build of many parts does it only at its end

    @classmethod
    def open(cls, *, trims: bool = True) -> Cache:
        """The user's cache or, if it is not safe to use, a temporary one."""
        folder = configured_folder()
        try:
            return cls(folder, trims=trims)
        except OSError as error:
            _warn_once(folder, str(error.strerror))
            return cls.temporary()

    @classmethod
    def temporary(cls) -> Cache:
        """One that lasts as long as this process."""
        with _writing("a temporary folder"):
            return cls(Path(_temporary_folder().name, "builds"))

    def _is_whole(self, path: Path) -> bool:
        """Also notes that it was used."""
        try:
            os.utime(path)
            return digest(path.read_bytes()) == path.stem
        except OSError:
            return False

    def store(self, content: bytes, suffix: str) -> Path:
        """A path at which there is never any other content, as the system's loader needs."""
        path = self.folder / (digest(content) + suffix)
        if not self._is_whole(path):
            write_whole(path, content)
            if self.trims:
                self._trim()
        return path

    def find(self, key: str) -> Path | None:
        """What was remembered under `key`, unless it is damaged or its inputs have changed."""
        record = self.folder / f"{key}.json"
        try:
            name, stamps = json.loads(record.read_bytes())
            path, is_current = self.folder / name, all(_stamp(file) == stamp for file, stamp in stamps)
            os.utime(record)
        except (OSError, ValueError, TypeError):
            return None
        return path if is_current and self._is_whole(path) else None

    def remember(self, key: str, output: Path, inputs: Iterable[str] = (), started_ns: int = 0) -> None:
        """Nothing is noted if an input changed while the command ran, since it may have read either version."""
        stamps = {file: _stamp(file) for file in inputs if not Path(file).is_relative_to(self.folder)}
        if not any(_changed_since(file, started_ns) for file in stamps):
            write_whole(self.folder / f"{key}.json", json.dumps([output.name, list(stamps.items())]).encode())

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        with (
            _writing(self.folder),
            tempfile.TemporaryDirectory(prefix=".", dir=self.folder, ignore_cleanup_errors=True) as name,
        ):
            yield Path(name)

    def entries(self) -> list[tuple[Path, os.stat_result]]:
        """The most recently used first."""
        found = []
        for path in self.folder.iterdir():
            with suppress(FileNotFoundError):
                found.append((path, path.lstat()))
        return sorted(found, key=lambda entry: -entry[1].st_mtime)

    def _trim(self) -> None:
        room, now = size_limit(), time.time()
        for path, status in self.entries():
            room -= status.st_size
            age = now - status.st_mtime
            if path.name.startswith("."):
                if age > _ABANDONED_SECONDS:
                    _remove(path)
            elif room < 0 and age > _IN_USE_SECONDS:
                _remove(path)

    def clear(self) -> None:
        for path, _ in self.entries():
            _remove(path)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
