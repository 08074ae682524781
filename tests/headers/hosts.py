"""What the tests of C hosts share."""

import platform
import shutil
import subprocess

import pytest

WARNINGS = "-Wall -Wextra -Werror"
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {' and '.join(programs)}")


def run(command):
    job = subprocess.run(command.split(), capture_output=True, text=True)
    assert job.returncode == 0, job.stderr
    return job.stdout
