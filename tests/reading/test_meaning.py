"""Sugar reads as the plain program that it stands for."""

import textwrap

import pytest

import tscript

NATIVE, CLASSIC, TIRX = "tscript import tir", "tvm.script import tir", "tvm.script import tirx"
PARAMS = 'A: T.Buffer((4, 4), "int32"), i: T.int32, x: T.int32 | T.string, y: T.int32 | T.string | None'
IS_INT, AS_INT = 'T.holds(x, T.type_annotation("int32"))', 'T.unbox("int32", x)'
AS_TEXT = 'T.unbox("string", x)'


def read(body, header=NATIVE, above=""):
    return tscript.parse(
        f"from {header} as T\n{above}\n@T.prim_func\ndef f({PARAMS}):\n{textwrap.indent(body, '    ')}"
    )


@pytest.mark.parametrize(
    ("sugar", "plain"),
    [
        ("return 0x10 + 0b11 + 0o7 + 1_000", "return 1026"),
        ("return -2 ** 2 + 7 // 2 * 3 - (1 << 2 | 1)", "return 0"),
        (r"""return 'a' "\x41\101\N{BULLET}" r'\n' f'{3:>2}{{'""", r'return "aAA•\\n 3{"'),
        ("return sum([k * k for k in range(4) if k != 2])", "return 10"),
        ("return 0 < i < 4", "return T.And(T.LT(0, i), T.LT(i, 4))"),
        ("if i:\n  ...", "if i:\n  pass"),
        ("return not i", "return not T.NE(i, 0)"),
        ("return 1 if i else 2", "return 1 if i != 0 else 2"),
        ("return i in (1, 5)", "return i == 1 or i == 5"),
        ("return i not in [A[0, 0]]", "return not i == A[0, 0]"),
        ("return any([i > 1, 0, i])", "return i > 1 or i != 0"),
        ("return all(A[k, 0] > 0 for k in range(2))", "return A[0, 0] > 0 and A[1, 0] > 0"),
        ('return f"{i=}"', 'return "i=" + str(i)'),
        ("return -i", "return T.Mul(i, -1)"),
        ("return T.max(i, 1, i + 1)", "return T.Max(T.Max(i, 1), i + 1)"),
        ("a, b = T.meta_var((i + 1, 2))\nA[a, b] += a", "A[i + 1, 2] = A[i + 1, 2] + (i + 1)"),
        ("for ij in T.grid(4, 2):\n  A[ij] = 0", "for a in range(4):\n  for b in range(2):\n    A[a, b] = 0"),
        ("if len(A.shape) == 1:\n  return 1\nelse:\n  return 2", "return 2"),
        ("t = 0\nif i:\n  t += i\nreturn t", "t: T.local[T.int32] = 0\nif i:\n  t = t + i\nreturn t"),
        ('return T.load("int32", A.data, i)', 'return T.Buffer(T.int64(16), "int32", A.data)[i]'),
        ("B = A.view(2, -1)", 'B = T.decl_buffer((2, 8), "int32", A.data)'),
        ('B = A.view("int8")', 'B = T.decl_buffer((4, 16), "int8", A.data)'),
        (
            'with T.block():\n  T.block_attr({"a": {"b": 1}})\n  T.block_attr({"a": {"c": 2}})',
            'with T.block():\n  T.block_attr({"a": {"b": 1, "c": 2}})',
        ),
        ("return isinstance(i, int) and not isinstance(i, T.int64)", "return True"),
        (
            "if isinstance(x, T.int32):\n  return x\nelse:\n  return len(x)",
            f"if {IS_INT}:\n  return {AS_INT}\nelse:\n  return len({AS_TEXT})",
        ),
        ("if not isinstance(x, int):\n  return 0\nreturn x", f"if not {IS_INT}:\n  return 0\nreturn {AS_INT}"),
        ("if isinstance(x, int):\n  print(1)\nreturn x", f"if {IS_INT}:\n  print(1)\nreturn x"),
        ("assert isinstance(x, int), x\nreturn x", f"assert {IS_INT}, {AS_TEXT}\nreturn {AS_INT}"),
        ("return x if isinstance(x, int) else 0", f"return {AS_INT} if {IS_INT} else 0"),
        ("return isinstance(x, int) and x > 1", f"return {IS_INT} and {AS_INT} > 1"),
        ('return isinstance(x, int) or x == "a"', f'return {IS_INT} or {AS_TEXT} == "a"'),
        ("if isinstance(x, int) and i < 1:\n  return 0\nreturn x", f"if {IS_INT} and i < 1:\n  return 0\nreturn x"),
        (
            "for k in range(i):\n  if isinstance(x, int):\n    break\n  print(x)\nreturn x",
            f"for k in range(i):\n  if {IS_INT}:\n    break\n  print({AS_TEXT})\nreturn x",
        ),
        (
            "if y is None or isinstance(y, str):\n  return 0\nreturn y",
            'if T.holds(y, T.type_annotation("void")) or T.holds(y, T.type_annotation("string")):\n'
            '  return 0\nreturn T.unbox("int32", y)',
        ),
    ],
)
def test_native_sugar(sugar, plain):
    tscript.assert_structural_equal(read(sugar), read(plain))


@pytest.mark.parametrize(
    ("tirx", "native"),
    [
        ("t = i", "t: T.local[T.int32] = i"),
        ("t: T.let = i + 1", "t = i + 1"),
        ("t: T.i64 = i", 't: T.local[T.int64] = T.Cast("int64", i)'),
        ("B: T.float32[4]", 'B = T.decl_buffer(4, scope="local")'),
        ("B = T.alloc_buffer(1)\nB = 2", "B = T.decl_buffer(1)\nB[0] = 2"),
        (
            "B = T.sblock_alloc_buffer(4)\nT.func_attr(dict(s_tir=1))",
            "B = T.alloc_buffer(4)\nT.func_attr({'s_tir': 1})",
        ),
        ('T.func_attr({"tirx.noalias": True})', 'T.func_attr({"tir.noalias": True})'),
        ('p: T.let[T.handle("void")] = A.data', "p: T.handle = A.data"),
        ("return T.RShift(i, 2)", "return i >> 2"),
        ("T.metal.simdgroup_load(A.data, i)", "T.simdgroup_load(A.data, i)"),
        (
            "for k in T.serial(4, unroll=True):\n  pass",
            'for k in T.serial(4, annotations={"pragma_unroll": True}):\n  pass',
        ),
        ('with T.sblock("of TVM 0.24"):\n  t = i + 1', "with T.block():\n  t = i + 1"),
    ],
)
def test_tirx_reads_into_the_same_ir(tirx, native):
    tscript.assert_structural_equal(read(tirx, TIRX), read(native))


def test_classic_tvm_shadows_with_a_warning():
    with pytest.warns(tscript.ScriptWarning, match="the outer one keeps its value"):
        shadowed = read("t = 0\nif i:\n  t = t + i\nreturn t", CLASSIC)
    tscript.assert_structural_equal(shadowed, read("t = 0\nif i:\n  u = t + i\nreturn t"))


@pytest.mark.parametrize(
    ("above", "options", "line", "is_tirx"),
    [
        ("", {}, "pass", False),
        ("", {"dialect": "tirx"}, "pass", True),
        ("# from tvm.script import tirx as T", {}, "pass", True),
        ("# from tvm.script import tirx as T\nfrom tscript import tir as T", {}, "pass", False),
        ("import tvm.script.tirx as T", {}, "pass", True),
        ("from tvm.script import tirx as T", {"dialect": "classic"}, "pass", False),
        ("", {}, "u: T.let = 1", True),
        ("", {}, "pass  # u: T.let = 1", False),
        ('n = TypeVar("n")', {}, "pass", True),
        ('n = TypeVar("n")', {}, "T.ret(1)", False),
    ],
)
def test_the_dialect_comes_from_the_strongest_evidence(above, options, line, is_tirx):
    function = tscript.parse(f"{above}\n@T.prim_func\ndef f():\n    t = 1\n    {line}\n", **options)
    assert function.body[0].var.mutable == is_tirx


@pytest.mark.parametrize(
    ("above", "body", "plain"),
    [
        ("@T.macro\ndef put(B, *at, v=1, **more):\n  B[at] = v + more['w']", "put(A, i, 0, w=2)", "A[i, 0] = 3"),
        ("i = 3\n@T.macro\ndef put(B):\n  B[0, 0] = i\ni = 2", "put(A)", "A[0, 0] = 3"),
        ("i = 3\n@T.macro(hygienic=False)\ndef put():\n  A[0, 0] = i", "put()", "A[0, 0] = i"),
        ("@T.macro\ndef own():\n  i = 1", "own()\nreturn i", "other = 1\nreturn i"),
        ("@T.macro\ndef leave(v):\n  return v", "leave(i)\nreturn 0", "return i\nreturn 0"),
        (
            "@T.macro\ndef fill(B, n):\n  if n:\n    fill(B, n - 1)\n    B[n, 0] = n",
            "fill(A, 2)",
            "A[1, 0] = 1\nA[2, 0] = 2",
        ),
        ("", "t = 0\n@T.inline\ndef add(v):\n  t += v\nadd(i)\nadd(2)", "t = 0\nt += i\nt += 2"),
    ],
)
def test_macros(above, body, plain):
    tscript.assert_structural_equal(read(body, above=above), read(plain))


def test_a_macro_in_a_module_is_not_a_member():
    module = tscript.parse(
        "@I.ir_module\nclass M:\n  @T.macro\n  def leave(v):\n    return v + 1\n"
        "  @T.prim_func\n  def f(i: T.int32):\n    M.leave(i)\n"
    )
    assert list(module) == ["f"]
    assert "T.ret(i + 1)" in module.script()
