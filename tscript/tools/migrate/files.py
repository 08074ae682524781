"""The two ways in which a new text leaves: as a patch, or in its file's place."""

from __future__ import annotations

import difflib
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path


def patch(old: bytes, new: bytes, filename: str) -> Iterator[bytes]:
    """The lines of a unified diff, in the file's own bytes, so that `patch` can apply it."""
    before, after, name = old.splitlines(keepends=True), new.splitlines(keepends=True), os.fsencode(filename)
    for line in difflib.diff_bytes(difflib.unified_diff, before, after, name, name):
        yield line if line.endswith((b"\n", b"\r")) else line + b"\n\\ No newline at end of file\n"


def replace_file(path: Path, content: bytes) -> None:
    """The file keeps its permissions, and changes only once the new one is whole. A link stays a link."""
    file = path.resolve()
    if not os.access(file, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), str(file))
    with tempfile.TemporaryDirectory(prefix=".tscript-", dir=file.parent) as folder:
        partial = Path(folder, file.name)
        partial.write_bytes(content)
        shutil.copymode(file, partial)
        partial.replace(file)
