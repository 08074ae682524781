"""Calls of C functions, checked against real headers."""

import numpy as np
import pytest

import tscript
from tscript import ScriptError
from tscript.backend_c.externs.checks import check_externs
from tscript.core.options import Options

HEADER = """
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define n "a macro that must not meet the script's names"
#define total total_v2
typedef REAL real;
typedef enum { ONCE = 1, TWICE } times;
struct counter { int value; };
struct other;

static inline real total_v2(const real values[], size_t count, times factor) {
    real sum = 0;
    while (count--) sum += values[count];
    return sum * factor;
}
static inline void fill(float (*rows)[2], float value) { rows[1][1] = value; }
static inline const char *name_of(bool known) { return known ? "a name of C's own" : NULL; }
static inline struct counter *new_counter(void) { static struct counter one; one.value = 41; return &one; }
static inline int bump(struct counter *counter, void (*hook)(int)) { return hook ? 0 : ++counter->value; }
static inline int first_byte(void **table) { return *(unsigned char *)table[0]; }
int use_other(struct other *thing);
int by_value(struct counter counter);
void narrow(int8_t small, float single);
void scribble(char *text);
uint8_t *bytes(void);
void halves(uint16_t *bits);
extern int variable;
"""
SCRIPT = """
@T.prim_func
def total(A: T.Buffer(("n",), "float32")) -> T.float32:
    return T.call_pure_extern("float32", "total", A.data, A.shape[0], 2)

@T.prim_func
def fill(A: T.Buffer((3, 2), "float32"), raw: T.handle("void")):
    T.call_extern("void", "fill", T.address_of(A[1, 0]), 7)
    T.call_extern("int32", "fill", raw, 0.5)

@T.prim_func
def name(known: T.bool) -> T.string:
    T.call_extern("string", "name_of", True)
    return T.call_extern("string", "name_of", known) + "!"

@T.prim_func
def count() -> T.int32:
    counter = T.call_extern("handle", "new_counter")
    return T.call_extern("int32", "bump", counter, 0)

@T.prim_func
def first(table: T.handle("handle")) -> T.int32:
    return T.call_extern("int32", "first_byte", table)

@T.prim_func
def written(word: T.string, x: T.float32, out: T.Buffer((32,), "uint8")) -> T.uint64:
    root = T.call_extern("float64", "sqrt", x)
    T.call_extern("int32", "snprintf", out.data, 32, "%s %.1f %.1f %d", word, x, root, T.int8(-3))
    return T.call_extern("uint64", "strlen", out.data)
"""
PARAMS = (
    'F: T.Buffer((4,), "float32"), D: T.Buffer((4,), "float64"), H: T.Buffer((4,), "float16"), '
    'i: T.int32, x: T.float64, thing: T.handle, raw: T.handle("void"), table: T.handle("handle"), text: T.string'
)
REFUSED = {
    '"float32", "total", F.data, 4': "takes 3 arguments, not 2",
    '"int32", "printf"': "takes at least 1 argument, not 0",
    '"float32", "total", D.data, 4, 1': "as argument 1, but is given a pointer to float64",
    '"float32", "total", T.address_of(D[1]), 4, 1': "a pointer to float64",
    '"float32", "total", D.access_ptr("r"), 4, 1': "a pointer to float64",
    '"float32", "total", table, 4, 1': "a pointer to handle",
    '"float32", "total", thing, 4, 1': "an opaque object",
    '"float32", "total", text, 4, 1': "a string",
    '"float32", "total", i, 4, 1': "a value of type int32",
    '"float32", "total", raw, -1, 1': "takes `size_t count` as argument 2, but is given the number -1",
    '"float32", "total", raw, x, 1': "a value of type float64",
    '"float32", "total", raw, raw, 1': "a pointer to void",
    '"float64", "total", raw, 4, 1': "returns `float`, but is called as float64",
    '"int32", "strlen", text': "returns `unsigned long`, but is called as int32",
    '"string", "new_counter"': "returns `struct counter *`",
    '"int32", "use_other", T.call_extern("handle", "new_counter")': "a pointer to struct counter",
    '"int32", "by_value", raw': "takes `struct counter counter`",
    '"int32", "first_byte", F.data': "a pointer to float32",
    '"void", "narrow", i, 1': "convert it with T.Cast",
    '"void", "narrow", 128, 1': "the number 128",
    '"void", "narrow", 1, x': "a value of type float64",
    '"void", "narrow", 1, i': "a value of type int32",
    '"void", "scribble", text': "must not be written",
    '"int32", "printf", "%f", F[T.Ramp(0, 1, 4)]': "float32x4",
    '"int32", "nowhere"': "no function `nowhere` is declared",
    '"float32", "total_v3"': "did you mean `total_v2`",
    '"int32", "variable"': "no function `variable`",
    '"int32", "real"': "no function `real`",
}
ACCEPTED = ['"void", "halves", H.data', '"void", "free", thing', '"void", "narrow", -128, 0.1', '"void", "bytes"']


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my headers")
    (folder / "mine.h").write_text(HEADER)
    headers = ["math.h", "stdio.h", "stdlib.h", "string.h", "mine.h"]
    return {"headers": headers, "include_dirs": [folder], "defines": {"REAL": "float"}}


@pytest.fixture(scope="module")
def module(options):
    return tscript.build(tscript.parse(SCRIPT), **options)


def function_of(lines):
    return tscript.parse("\n    ".join([f"@T.prim_func\ndef f({PARAMS}):", *lines]))


def test_typedefs_enums_macros_and_inline_functions(module):
    rows, raw = np.zeros((3, 2), "float32"), np.zeros(4, "float32")
    module["fill"](rows, raw)
    assert (rows.ravel().tolist(), raw.tolist()) == ([0, 0, 0, 0, 0, 7], [0, 0, 0, 0.5])
    assert module["total"](rows[2]) == 14 and module["count"]() == 42


def test_a_const_pointer_is_not_written(module):
    assert module["total"](np.frombuffer(np.float32([1, 2]).tobytes(), "float32")) == 6
    assert module["total"].signature.pure and module["fill"].signature.params[0].written


def test_strings_and_variadic_arguments(module):
    out = np.zeros(32, "uint8")
    assert out[: module["written"]("né", 6.25, out)].tobytes().decode() == "né 6.2 2.5 -3"
    assert module["name"](True) == "a name of C's own!"
    with pytest.raises(ValueError, match="`name_of` returned a null pointer"):
        module["name"](False)


def test_each_mismatch_is_refused_at_its_line_with_the_prototype(options):
    func = function_of(f"T.call_extern({call})" for call in (*REFUSED, *ACCEPTED))
    with pytest.raises(ScriptError) as caught:
        tscript.build(func, **options)
    errors = caught.value.errors
    assert [error.line for error in errors] == list(range(3, 3 + len(REFUSED))), str(caught.value)
    for error, words in zip(errors, REFUSED.values(), strict=True):
        assert words in f"{error.message} {error.hint}"
    assert "real total(const real values[], size_t count, times factor);" in errors[0].message


def test_what_a_result_is_used_as(options):
    lines = ['p: T.handle("float32") = T.call_extern("handle", "bytes")', 'n = T.call_extern("int32", "halves", raw)']
    with pytest.raises(ScriptError) as caught:
        tscript.build(function_of(lines), **options)
    assert [error.message.split("`")[3] for error in caught.value.errors] == ["unsigned char *", "void"]


@pytest.mark.parametrize("after", ["box_handles", "make_packed_api"])
def test_lowered_calls_read_back_and_pass_the_same_check(options, after):
    lowered = tscript.lower(tscript.parse(SCRIPT), after)
    tscript.assert_structural_equal(lowered, tscript.parse(lowered.script()))
    assert "snprintf" in check_externs(lowered.prim_funcs, Options.of(options))


def test_a_faulty_header_gets_clangs_message(tmp_path):
    (header := tmp_path / "bad.h").write_text("int fine(void);\nmystery_t broken(void);\n")
    with pytest.raises(ScriptError, match="unknown type name 'mystery_t'") as caught:
        tscript.build(function_of(["pass"]), headers=[header])
    assert (caught.value.filename, caught.value.line) == (str(header), 2)
    with pytest.raises(ScriptError, match=r"'absent\.h' file not found"):
        tscript.build(function_of(["pass"]), headers=["absent.h"])


@pytest.mark.parametrize("option", [{"headers": 'a.h"\nint x;'}, {"defines": "A=1\nint x;"}, {"cpu": "native -o x"}])
def test_an_option_stays_one_word(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        tscript.build(function_of(["pass"]), **option)
