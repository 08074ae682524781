"""The shipped examples do what they say."""

import runpy
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_they_round_trip(cli):
    assert "lowered stages" in cli("roundtrip", str(EXAMPLES), "--lowered")


def test_they_run(cli, capsys):
    assert cli("run", str(EXAMPLES / "sign.py"), "-2.5") == "negative\n"
    assert cli("run", str(EXAMPLES / "softmax.py"), "[[3, 3, 3, 3]]") == "Y = [[0.25, 0.25, 0.25, 0.25]]\n"
    runpy.run_path(str(EXAMPLES / "matmul.py"), run_name="__main__")
    assert "agrees with NumPy" in capsys.readouterr().out
