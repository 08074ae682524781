"""The examples of these pages run, in order, in a folder of their own.

A block whose first line is a comment that names a file is saved as that file. Other Python is run. In a console
block each `$` line is run, and must print the lines under it, if there are any.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|c|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|/\*) (\w+\.\w+)(?: \*/)?\n")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run(command, folder):
    path = os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"]))
    done = subprocess.run(
        command, shell=True, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
@pytest.mark.slow
def test_the_examples_run(page, tmp_path):
    program = ""
    for language, text in BLOCK.findall(page.read_text()):
        if named := FILE_NAME.match(text):
            (tmp_path / named[1]).write_text(text)
        elif language == "python":
            program += text
        elif language == "console":
            for command, expected in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
                printed = run(command, tmp_path)
                assert not expected or printed == expected
    if program:
        (tmp_path / "examples_of_the_page.py").write_text(program)
        run("python examples_of_the_page.py", tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", re.sub(r"`.*?`", "", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
