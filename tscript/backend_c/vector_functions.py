"""The functions of support/vector_*.h, each written out for just the vector types that a program calls it with.

Those files hold templates, one to a paragraph. In them:

    $T, $S       the vector type, and that of one lane
    $I, $U, $W   vectors with as many lanes: signed and unsigned of the same width, and float64
    $H, $J       the same, of uint16 and int16
    $chars, $shorts, $ushorts   vectors of the same size, of char, int16 and uint16
    $N, $bits    the number of lanes, and their width
    $f           libm's suffix
    $name        another template, for the same type; `name32` or `name64` if there is one for each width
    ${a | b}     `a` for lanes of 32 bits, and `b` for 64
    $lanes(x)    x[0], x[1] and so on. Of a widening that is written so, gcc makes one instruction
    $polynomial(x, c0, c1, ...)   the polynomial c0 + c1 x + ...
"""

from __future__ import annotations

import re
from functools import cache

from tscript.backend_c.support import support_text
from tscript.backend_c.types import computed_as, libm_suffix, padded, scalar_type, short_name
from tscript.backend_c.unit import Unit
from tscript.core import dtypes
from tscript.core.dtypes import DType

_FILES = ("vector_basics", "vector_dots", "vector_halves", "vector_math")
_NARROW = {"chars": "char", "shorts": "int16_t", "ushorts": "uint16_t"}
_COMMENT = re.compile(r" ?/\*.*?\*/", re.S)
_DEFINED = re.compile(r"\$(\w+)\(")
_BY_WIDTH = re.compile(r"\$\{([^|}]*)\|([^}]*)\}")
_POLYNOMIAL = re.compile(r"\$polynomial\((\w+),([^)]*)\)")
_LANES = re.compile(r"\$lanes\((\w+)\)")
_PLACEHOLDER = re.compile(r"\$(\w+)")


@cache
def _templates() -> dict[str, str]:
    paragraphs = [part.strip() for file in _FILES for part in _COMMENT.sub("", support_text(file)).split("\n\n")]
    return {_DEFINED.findall(part)[0]: part for part in paragraphs if part}


def _polynomial(match: re.Match[str]) -> str:
    """Horner's rule over pairs of terms, which halves the chain of dependent steps."""
    x, (first, *rest) = match[1], [text.strip() for text in match[2].split(",")]
    pairs = [f" + {x} * ".join(rest[start : start + 2]) for start in range(0, len(rest), 2)]
    return f"({first} + {x} * (" + f" + {x} * {x} * (".join(pairs) + ")" * (len(pairs) + 1)


def vector_function(unit: Unit, name: str, dtype: DType) -> str:
    """The C name of a template's instance, which the unit then defines after those that it calls."""
    dtype = computed_as(dtype).with_lanes(padded(dtype.lanes))
    c_name = f"ts_{name}_{short_name(dtype)}"
    return unit.define(c_name, lambda: _instance(unit, name, c_name, dtype))


def _instance(unit: Unit, name: str, c_name: str, dtype: DType) -> str:
    elements = {"T": dtype.element.name, "I": f"int{dtype.bits}", "U": f"uint{dtype.bits}", "W": "float64"}
    elements |= {"H": "uint16", "J": "int16"}
    texts = {"S": scalar_type(dtype.element), "N": str(dtype.lanes), "bits": str(dtype.bits)}
    texts |= dict.fromkeys((name, f"{name}{dtype.bits}"), c_name)
    texts["f"] = libm_suffix(dtype)

    def filled(match: re.Match[str]) -> str:
        if match[1] in elements:
            return unit.c_type(dtypes.dtype(elements[match[1]]).like(dtype))
        if narrow := _NARROW.get(match[1]):
            name = f"ts_{match[1]}_{dtype.bytes}"
            return unit.define(name, lambda: f"typedef {narrow} {name} __attribute__((vector_size({dtype.bytes})));")
        return texts[match[1]] if match[1] in texts else vector_function(unit, match[1], dtype)

    template = _templates().get(f"{name}{dtype.bits}") or _templates()[name]
    template = _BY_WIDTH.sub(lambda match: match[2 if dtype.bits == 64 else 1].strip(), template)
    template = _LANES.sub(lambda match: ", ".join(f"{match[1]}[{lane}]" for lane in range(dtype.lanes)), template)
    return _PLACEHOLDER.sub(filled, _POLYNOMIAL.sub(_polynomial, template))
