"""The prototypes of C functions, read from real headers with libclang."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tscript.backend_c.linking import preprocessor_flags
from tscript.core.diagnostics import ScriptError, Source, Span
from tscript.core.options import Options
from tscript.machine.toolchain import find_compiler

_MAIN_FILE = "tscript-headers.c"
_LANGUAGE = ("-std=gnu11", "-O2", "-fno-builtin")
_FEATURE_MACRO = re.compile(r"#define (__(?:AVX|SSE|SSSE|FMA|F16C|BMI|ARM_FEATURE)\w*) (\d+)")
_HALVES = {"_Float16": "float", "__fp16": "float", "__bf16": "bfloat"}  # libclang's bindings have no kind for these
_KINDS = {
    **dict.fromkeys(("SCHAR", "SHORT", "INT", "LONG", "LONGLONG", "INT128"), "int"),
    **dict.fromkeys(("UCHAR", "USHORT", "UINT", "ULONG", "ULONGLONG", "UINT128"), "uint"),
    **dict.fromkeys(("CHAR_S", "CHAR_U", "ENUM"), "integer"),
    **dict.fromkeys(("FLOAT", "DOUBLE", "LONGDOUBLE"), "float"),
    "BOOL": "bool",
    "VOID": "void",
    "POINTER": "pointer",
}
_RUNS = ("CONSTANTARRAY", "INCOMPLETEARRAY", "VARIABLEARRAY", "COMPLEX", "VECTOR")  # in memory, as their elements


@dataclass(frozen=True)
class CType:
    """`kind` is "int", "uint", "integer" (of either sign), "float", "bfloat", "bool", "void", "pointer" or "other"."""

    kind: str
    bits: int = 0
    name: str = ""  # with no typedefs or qualifiers
    pointee: CType | None = None
    is_const: bool = False


@dataclass(frozen=True)
class Prototype:
    text: str
    place: str
    result: CType
    params: tuple[CType, ...]
    declared: tuple[str, ...]  # each parameter as the header has it
    is_variadic: bool


Prototypes = Mapping[str, Prototype]


def macro_definitions(defines: Sequence[str]) -> list[str]:
    pairs = (define.split("=", 1) if "=" in define else (define, "1") for define in defines)
    return [f"#undef {name.partition('(')[0]}\n#define {name} {value}" for name, value in pairs]


def inclusions(options: Options) -> list[str]:
    """The lines of C that bring in the user's headers."""
    return [*macro_definitions(options.defines), *(f'#include "{header}"' for header in options.headers)]


def read_prototypes(names: Sequence[str], options: Options) -> tuple[dict[str, Prototype], list[str]]:
    """The prototypes that the headers have for these functions, and the names of all that they declare."""
    from clang import cindex  # type: ignore[import-untyped]

    lines = "\n".join(["#define _GNU_SOURCE", *inclusions(options)]).split("\n")
    # Naming a function finds it as the compiler will, also through a macro that renames it.
    probes = [f"__typeof__({name}) *ts_probe_{number};" for number, name in enumerate(names)]
    try:
        text = "\n".join([*lines, "typedef int ts_end_of_headers;", *probes])
        unit = cindex.Index.create().parse(_MAIN_FILE, _arguments(options), [(_MAIN_FILE, text)])
    except cindex.TranslationUnitLoadError:
        raise ScriptError("libclang cannot read headers for this compiler's target") from None
    undeclared, doubted = set(), []
    for diagnostic in (each for each in unit.diagnostics if each.severity >= each.Error):
        place = diagnostic.location
        is_ours = place.file is None or place.file.name == _MAIN_FILE
        if is_ours and place.line > len(lines) + 1:
            undeclared.add(place.line - len(lines) - 2)
        elif diagnostic.severity == diagnostic.Fatal or is_ours:
            raise ScriptError(f"cannot read the C headers: {diagnostic.spelling}", None if is_ours else _span(place))
        elif not place.is_in_system_header:
            doubted.append(diagnostic)
    if doubted:
        _raise_confirmed(doubted, lines, options)
    cursors = {cursor.spelling: cursor for cursor in unit.cursor.get_children()}
    found = {}
    for number, name in enumerate(names):
        prototype = None if number in undeclared else _prototype(name, cursors[f"ts_probe_{number}"])
        if prototype:
            found[name] = prototype
        elif name in cursors:
            _check_understood(cursors[name])
    return found, [name for name, cursor in cursors.items() if _kind_name(cursor) == "FUNCTION_DECL"]


def _raise_confirmed(diagnostics: Sequence[Any], lines: Sequence[str], options: Options) -> None:
    """libclang lacks other compilers' atomics and vector types, so its error counts only if the compiler has it too."""
    compiler = find_compiler(options.compiler, options.cpu)
    report = compiler.errors_in("\n".join(lines), [*_LANGUAGE, *preprocessor_flags(options)])
    for diagnostic in diagnostics:
        place = diagnostic.location
        if re.search(rf"{re.escape(os.path.basename(place.file.name))}:{place.line}:\d+: error", report):
            raise ScriptError(f"cannot read the C headers: {diagnostic.spelling}", _span(place))


def _check_understood(declaration: Any) -> None:
    """libclang takes a type that it does not know for `int`, so a call would be checked against the wrong one."""
    from clang import cindex

    waiting = [declaration]
    for cursor in waiting:
        if cindex.conf.lib.clang_isInvalidDeclaration(cursor):
            message = f"the prototype of `{declaration.spelling}` has a type that only the compiler knows"
            raise ScriptError(message, _span(declaration.location), "call it through a function of plain C types")
        for child in cursor.get_children():
            if _kind_name(child) == "PARM_DECL":
                waiting.append(child)
            elif _kind_name(child) == "TYPE_REF" and _kind_name(child.referenced) == "TYPEDEF_DECL":
                waiting.append(child.referenced)


def _arguments(options: Options) -> list[str]:
    """libclang has no headers of its own, so it reads those of the compiler, for the compiler's target."""
    compiler = find_compiler(options.compiler, options.cpu)
    system = [word for folder in compiler.system_folders() for word in ("-isystem", folder)]
    features = [f"-D{name}={value}" for name, value in _FEATURE_MACRO.findall(compiler.macros)]
    reading = [*_LANGUAGE, "-ferror-limit=0", "-w", "-nostdinc"]
    return [f"--target={compiler.ask('-dumpmachine')}", *reading, *features, *preprocessor_flags(options), *system]


def _span(place: Any) -> Span:
    content = Path(place.file.name).read_bytes()
    source = Source(content.decode(errors="replace"), place.file.name)
    return Span(source, len(content[: place.offset].decode(errors="replace")))


def _prototype(name: str, probe: Any) -> Prototype | None:
    function = probe.type.get_canonical().get_pointee()
    if _kind_name(function) == "POINTER":
        function = function.get_pointee()
    if _kind_name(function) not in ("FUNCTIONPROTO", "FUNCTIONNOPROTO"):
        return None
    is_complete = _kind_name(function) == "FUNCTIONPROTO"
    types = list(function.argument_types()) if is_complete else []
    is_variadic = not is_complete or function.is_function_variadic()
    declaration = list(probe.walk_preorder())[-1].referenced
    _check_understood(declaration)
    declared = [_declarator(param.type.spelling, param.spelling) for param in declaration.get_arguments()]
    if len(declared) != len(types):  # as for a pointer to a function
        declared = [each.spelling for each in types]
    result = declaration.result_type.spelling or function.get_result().spelling
    shown = [*declared, "..."] if is_variadic else declared
    return Prototype(
        text=f"{_declarator(result, name)}({', '.join(shown) or 'void'})",
        place=f"{os.path.normpath(declaration.location.file.name)}:{declaration.location.line}",
        result=_c_type(function.get_result()),
        params=tuple(map(_c_type, types)),
        declared=tuple(declared),
        is_variadic=is_variadic,
    )


def _declarator(spelling: str, name: str) -> str:
    """The name goes after the `(*` of a pointer to an array or a function, or else before any `[`."""
    match = re.fullmatch(r"(.*?\(\*|[^[]*)(.*)", spelling.replace("*restrict", "*"))
    assert match is not None
    before, after = match.groups()
    space = " " if name and not before.endswith("*") else ""
    return before + space + name + after


def _kind_name(type_or_cursor: Any) -> str:
    try:
        return str(type_or_cursor.kind.name)
    except ValueError:
        return "UNKNOWN"


def _c_type(canonical: Any, in_memory: bool = False) -> CType:
    is_const = canonical.is_const_qualified()
    while in_memory and _kind_name(canonical) in _RUNS:
        canonical = canonical.element_type
        is_const |= canonical.is_const_qualified()
    name = re.sub(r"\b(const|volatile|restrict)\b ?", "", canonical.spelling).strip()
    kind = _HALVES.get(name) or _KINDS.get(_kind_name(canonical), "other")
    pointee = _c_type(canonical.get_pointee(), in_memory=True) if kind == "pointer" else None
    return CType(kind, 0 if kind in ("void", "other") else 8 * canonical.get_size(), name, pointee, is_const)
