"""Where tscript keeps files between runs."""

import os
from pathlib import Path


def user_cache() -> Path:
    """A folder of this user's own, so a pickle or a library in it can be trusted."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "tscript")
