import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from tscript.cli import tscript


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in an empty folder, and checks its exit code."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*words, code=0, stdin=None):
        result = CliRunner().invoke(tscript, words, input=stdin, catch_exceptions=False)
        assert result.exit_code == code, result.output
        assert ("Traceback" in result.output) == (code == 3)
        return result.output

    yield run
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)


@pytest.fixture
def write(cli):
    def write_file(name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
        return name

    return write_file
