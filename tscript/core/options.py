"""The options of `lower` and `build`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, TypedDict

from tscript.core.diagnostics import did_you_mean, listed

VECTOR_WIDTHS = (128, 256, 512)
NATIVE = "native"

# What stays one word of a command, or one line of C.
_FORMS = {
    "cpu": (r"\w[\w.+-]*(,\w[\w.+-]*)*", "the names of CPUs or levels, such as x86-64-v3 or x86-64-v2,x86-64-v3"),
    "headers": (r'[^"\r\n\0]+', "the names of headers, with no quotes"),
    "defines": (r"[A-Za-z_]\w*(\([\w, .]*\))?(=[^\r\n\0]*(?<!\\))?", "NAME or NAME=VALUE, on one line"),
}


_Text = str | os.PathLike[str]


class Keywords(TypedDict, total=False):
    """For type checkers: the fields of `Options` as users may give them, and the two that bind and pick functions."""

    exact: bool
    checked: bool
    optimize: bool
    vector_bits: int
    compiler: _Text
    cpu: str | Iterable[str]
    threads: bool
    headers: _Text | Iterable[_Text]
    include_dirs: _Text | Iterable[_Text]
    defines: str | Iterable[str] | Mapping[str, object]
    sources: _Text | Iterable[_Text]
    libraries: _Text | Iterable[_Text]
    library_dirs: _Text | Iterable[_Text]
    params: Mapping[str, Any] | None
    all_functions: bool


@dataclass(frozen=True)
class Options:
    exact: bool = False  # no fused multiply-add, regrouping or vector math
    checked: bool = True  # check the accesses that are not proved in range
    optimize: bool = True  # reorder, fuse, tile, vectorise and thread the loops that are not scheduled
    vector_bits: int = 128  # the target's vector width; the driver fills in that of `cpu`
    compiler: str = ""  # a command; by default CC, or else `cc`
    cpu: str = NATIVE  # or several, with commas between them
    threads: bool = True  # otherwise parallel loops run in order, and nothing needs pthreads
    headers: tuple[str, ...] = ()  # calls of C functions are checked against these
    include_dirs: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()  # for the headers and the sources
    sources: tuple[str, ...] = ()  # C files to compile and link
    libraries: tuple[str, ...] = ()  # names as for -l, or files
    library_dirs: tuple[str, ...] = ()

    @property
    def cpus(self) -> tuple[str, ...]:
        return tuple(self.cpu.split(","))

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Options:
        """Options from a user's keywords, which are checked."""
        defaults = {field.name: field.default for field in fields(cls)}
        chosen = dict(given)
        for name, value in given.items():
            if name not in defaults:
                advice = did_you_mean(name, defaults) or f"there are {listed(defaults)}"
                raise TypeError(f"there is no option `{name}`; {advice}")
            if isinstance(defaults[name], tuple):
                chosen[name] = value = _texts(name, value)
            elif name == "cpu":
                cpus = (cpu.strip() for text in _texts(name, value) for cpu in text.split(","))
                chosen[name] = value = ",".join(dict.fromkeys(cpus))
            elif isinstance(value, os.PathLike):
                chosen[name] = value = os.fspath(value)
            if type(value) is not type(defaults[name]):
                raise TypeError(f"the option `{name}` must be of type {type(defaults[name]).__name__}, not {value!r}")
        options = cls(**chosen)
        for name, (form, wanted) in _FORMS.items():
            for text in _texts(name, getattr(options, name)):
                if not re.fullmatch(form, text):
                    raise ValueError(f"`{name}` takes {wanted}, not {text!r}")
        if options.vector_bits not in VECTOR_WIDTHS:
            widths = listed(map(str, VECTOR_WIDTHS), "or")
            raise ValueError(f"`vector_bits` must be {widths}, not {options.vector_bits}")
        return options


def _texts(name: str, value: Any) -> tuple[str, ...]:
    """From one string or path, from several, or for `defines` from a dict."""
    if name == "defines" and isinstance(value, Mapping):
        value = [_define(macro, text) for macro, text in value.items()]
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise TypeError(f"the option `{name}` must be a list of strings or paths, not {value!r}")
    return tuple(map(os.fspath, items))


def _define(macro: str, value: object) -> str:
    if value is None or value is True:
        return macro
    return f"{macro}={0 if value is False else value}"
