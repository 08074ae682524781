"""Input past a limit is refused, with its line."""

import pytest

import tscript
from tscript.parser import MAX_TEXT

WORK = "computes too much"
MACRO = "@T.macro\ndef again(n):\n"


@pytest.mark.parametrize(
    ("above", "body", "message"),
    [
        ("", "y = " + "(" * 201 + "1" + ")" * 201, "200 levels"),
        ("", "".join(f"if x:\n{' ' * depth}" for depth in range(1, 202)) + "pass", "200 levels"),
        ("", "y = 9**9**9", "4096 bits"),
        ("", "y = 1 << 10**10", "4096 bits"),
        ("", "y = " + "9" * 5000, "too many digits"),
        ("", "y = [0] * 10**10", WORK),
        ("", "y = f'{x:{10**10}}'", WORK),
        ("", "y = '%9999999999d' % 1", WORK),
        ("", "y = [a for a in range(9999) for b in range(9999)]", WORK),
        ("", "y = (lambda g: g(g))(lambda g: g(g))", WORK),
        ("", "y = T.meta_var(x)\n" + "y = T.meta_var(y + y)\n" * 60, WORK),
        ("", "y = " + "T.ceildiv(x, " * 60 + "x" + ")" * 60, WORK),
        ("a = [1]\n" + "a = [a, a]\n" * 60, "T.func_attr({'a': a})", WORK),
        (f"{MACRO}  again(n)\n", "again(1)", "200 levels"),
        (f"{MACRO}  if n:\n    again(n - 1)\n    again(n - 1)\n", "again(60)", WORK),
    ],
    ids=lambda text: text[:24],
)
def test_past_a_limit(above, body, message):
    with pytest.raises(tscript.ScriptError, match=message) as caught:
        tscript.parse(f"{above}@T.prim_func\ndef f(x: T.int32):\n " + body.replace("\n", "\n "))
    assert caught.value.line


def test_too_much_text():
    with pytest.raises(tscript.ScriptError, match="64 MB"):
        tscript.parse("#" * (MAX_TEXT + 1))


def test_a_large_table_costs_only_the_items_that_are_used():
    stores = "".join(f"  A[{k}] = TABLE[{k}]\n" for k in range(100))
    function = tscript.parse(
        f'TABLE = list(range(5, 10_000))\n@T.prim_func\ndef f(A: T.Buffer(100, "int32")):\n{stores}'
    )
    assert function.body[-1].value.value == 104
