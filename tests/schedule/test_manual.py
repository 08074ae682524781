"""Each example of docs/primitives.md makes the change that it shows, and keeps the results. `--update` redraws them."""

import difflib
import re
from pathlib import Path
from textwrap import dedent

import pytest
from schedule.programs import assert_keeps_results, program, take

import tscript
from tscript.schedule.steps import PRIMITIVES

PAGE = Path(__file__).parents[2] / "docs/primitives.md"
EXAMPLES = re.findall(r"^```py\n(.*?)^```\n```diff\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module", autouse=True)
def intrinsic():
    head = '@T.prim_func\ndef copy(X: T.Buffer((4,), "int32"), Y: T.Buffer((4,), "int32")):\n    '
    sides = (tscript.parse(head + body) for body in ("for i in range(4): Y[i] = X[i]", "Y[0:4] = X[0:4]"))
    tscript.TensorIntrin.register("copy4", *sides, override=True)


@pytest.mark.parametrize(("steps", "shown"), EXAMPLES, ids=[re.findall(r"sch\.(\w+)", s)[-1] for s, _ in EXAMPLES])
def test_an_example(steps, shown, request):
    before = [line[2:] for line in shown.splitlines() if line[0] != "+"]
    take(steps, sch := tscript.Schedule(func := program("\n".join(before))))
    text = dedent(sch.mod["main"].script().partition("n: T.int32):\n")[2])
    after = [line for line in text.splitlines() if not line.startswith("#")]
    if request.config.getoption("--update"):
        lines = [f"{line[0]} {line[1:]}\n" for line in difflib.unified_diff(before, after, n=99)][3:]
        PAGE.write_text(
            PAGE.read_text().replace(f"{steps}```\n```diff\n{shown}", f"{steps}```\n```diff\n{''.join(lines)}")
        )
    else:
        assert after == [line[2:] for line in shown.splitlines() if line[0] != "-"]
    assert_keeps_results(func, sch.mod)


def test_the_manual_has_every_primitive():
    text = PAGE.read_text() + PAGE.with_name("schedules.md").read_text()
    assert [name for name in PRIMITIVES if not re.search(rf"(`|sch\.){name}[`(]", text)] == []
