"""One C function while it is written: its lines, its variables, and the temporaries that it needs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from tscript.arith.analyzer import Analyzer
from tscript.backend_c.code import MASK_BITS, NOTHING, Code, Level, called, compound, prefixed, quoted
from tscript.backend_c.functions import CFunction
from tscript.backend_c.lines import Indented, Lines, braced, flattened
from tscript.backend_c.names import Names
from tscript.backend_c.types import declaration, padded
from tscript.backend_c.unit import Unit
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import INT32, VOID, DType
from tscript.nodes import Var

LANE = Code("lane", INT32)
MAX_NESTED_CHOICES = 8

_NOT_A_READ = re.compile(r'"(?:[^"\\]|\\.)*"|^[\w *]+(?:\[\d+\] __attribute__| = )', re.M)  # strings, and what is set
_READ_NAME = re.compile(r"(?<![.\w])\w+")


class Branch(NamedTuple):
    before: Lines  # what the condition needs
    condition: Code
    body: Lines


@dataclass
class Prefetching:
    """What the vector loads of the current loop also ask for."""

    ahead: int = 0  # the memory so many bytes after each load
    offset: str = ""  # and, for the second cache, the memory at this byte of the first load's buffer
    done: set[str] = field(default_factory=set)  # the addresses of the loads so far


class Writer:
    def __init__(self, unit: Unit, c_function: CFunction, c_functions: dict[str, CFunction], names: Names) -> None:
        self.unit = unit
        self.c_function = c_function
        self.func = c_function.func
        self.c_functions = c_functions  # of every function, by its name in the module
        self.names = names
        self.facts = Analyzer(c_function.func)
        self.lines: Lines = []
        self.hoisted: Lines = []  # stands before the current statement, outside its conditional arms
        self.tasks: Lines = []  # the closures and tasks of parallel loops, which go before the function
        self.writes = 0  # how many statements inside expressions may have changed memory
        self.stack_bytes = self.scratch_bytes = 0  # for temporaries of constant and of symbolic size
        self.prefetching = Prefetching()
        self.variables: dict[Var, Code] = {}
        self._excuses: dict[str, Lines] = {}  # where each variable is cast to void, if nothing reads it

    def line(self, text: str) -> None:
        self.lines.append(text)

    @contextmanager
    def aside(self) -> Iterator[Lines]:
        """Collect lines for the caller to place."""
        outer, self.lines = self.lines, []
        try:
            yield self.lines
        finally:
            self.lines = outer

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        with self.aside() as body:
            yield
        self.lines += braced(head, body)

    def start_statement(self) -> None:
        self.hoisted = []
        self.lines.append(self.hoisted)

    def bind(self, var: Var, name: str, mask_bits: int = MASK_BITS) -> None:
        """Note a variable that was just declared."""
        self.variables[var] = Code(name, var.dtype, mask_bits=mask_bits)
        self.may_be_unused(name)

    def read(self, var: Var) -> Code:
        if var not in self.variables:
            raise ScriptError(f"`{var.name}` is used where it is not defined", var.span)
        return self.variables[var]

    def may_be_unused(self, name: str) -> None:
        if name not in self._excuses:
            self.lines.append(self._excuses.setdefault(name, []))

    def finish(self) -> Lines:
        """The body, in which each variable that nothing reads is cast to void."""
        read = set(_READ_NAME.findall(_NOT_A_READ.sub("", "\n".join(flattened(self.lines)))))
        for name in self._excuses.keys() - read:
            self._excuses[name].append(f"(void){name};")
        return self.lines

    def declared(self, value: Code, hint: str) -> tuple[str, Code]:
        """The line that gives a value a name, and that name."""
        name = self.names.fresh(hint)
        line = f"{declaration(self.unit.c_type(value.dtype, value.mask_bits), name)} = {value};"
        return line, Code(name, value.dtype, mask_bits=value.mask_bits)

    def copy(self, value: Code, hint: str = "t") -> Code:
        """The value in a new variable."""
        line, name = self.declared(value, hint)
        self.line(line)
        self.may_be_unused(name.text)
        return name

    def named(self, value: Code, hint: str = "t") -> Code:
        """The value in a form that may be repeated."""
        return value if value.level is Level.ATOM or value.number is not None else self.copy(value, hint)

    def zeroed(self, dtype: DType, hint: str = "t") -> Code:
        return self.copy(Code("{0}" if dtype.is_vector or dtype.is_tagged else "0", dtype), hint)

    def kept(self, value: Code, attribute: str = "") -> Code:
        """A tagged value in a variable that lasts as long as the body of the current statement."""
        name = self.names.fresh("held")
        self.hoisted.append(f"{attribute} tscript_value {name} = TS_NONE;".lstrip())
        self.line(f"{name} = {value};")
        return Code(name, value.dtype)

    def address(self, value: Code) -> Code:
        """Where a tagged value lies. The text of a short string is inside it."""
        return prefixed("&", value if value.level is Level.ATOM else self.kept(value), value.dtype)

    def attempt(self, function: str, args: Sequence[object], result: DType = VOID, hint: str = "t") -> Code:
        """Call a function that may fail, and give its result."""
        value, texts = NOTHING, [str(arg) for arg in args]
        if result is not VOID:
            value = self.zeroed(result, hint)
            texts.append(f"&{value}")
        self.line(f"if ({function}({', '.join([*texts, 'error'])})) return -1;")
        return value

    def fail(self, condition: str | None, kind: str, template: str, *args: str) -> None:
        """`template` is printf's."""
        failure = f"return TS_FAIL({', '.join([quoted(kind), quoted(template), *args])});"
        self.line(f"if ({condition}) {failure}" if condition else failure)

    def each_lane(self, lanes: int) -> AbstractContextManager[None]:
        """A loop whose counter is LANE."""
        return self.block(f"for (int lane = 0; lane < {lanes}; lane++)")

    def by_lane(self, dtype: DType, value: Callable[[], Code]) -> Code:
        """A vector made of `value`, which is written in terms of LANE."""
        vector = self.zeroed(dtype)
        with self.each_lane(dtype.lanes):
            element = value()
            text = f"{element.at(Level.UNARY)} ? -1 : 0" if dtype.kind == "bool" else element.text
            self.line(f"{vector}[lane] = {text};")
        return vector

    def branches(self, branches: Sequence[Branch], otherwise: Lines) -> None:
        """Run the body of the first branch whose condition holds.

        Compilers are slow on a long chain of `else if`, so that becomes a row of `if`s which jump to its end.
        """
        if len(branches) <= MAX_NESTED_CHOICES and not any(branch.before for branch in branches):
            keyword = "if"
            for branch in branches:
                self.lines += [f"{keyword} ({branch.condition}) {{", Indented(branch.body)]
                keyword = "} else if"
            if otherwise:
                self.lines += ["} else {", Indented(otherwise)]
            self.line("}")
            return
        end = self.names.fresh("done")
        for branch in branches:
            taken = braced(f"if ({branch.condition})", [*branch.body, f"goto {end};"])
            self.lines += braced("", branch.before + taken) if branch.before else taken
        if otherwise:
            self.lines += braced("", otherwise)
        self.line(f"{end}:;")

    def mask_bits(self, dtype: DType) -> int:
        """The width of lanes with which a vector of bools fills a register, as those that it chooses between do."""
        return max(8, min(self.unit.machine.vector_bits // padded(dtype.lanes), 64))

    def mask(self, value: Code, bits: int = MASK_BITS) -> Code:
        """A value that, if it is a vector of bools, has lanes of this width."""
        if value.mask_bits == bits or value.dtype.kind != "bool":
            return value
        if bits > value.mask_bits and bits * value.dtype.lanes <= self.unit.machine.vector_bits:
            named = self.named(value)  # gcc makes one instruction of a widening that is written lane by lane
            lanes = ", ".join(f"{named}[{lane}]" for lane in range(value.dtype.lanes))
            text = f"(({self.unit.c_type(value.dtype, bits)}){{{lanes}}})"
            return compound(text, value.dtype, Level.POSTFIX, named)._replace(mask_bits=bits)
        # gcc goes lane by lane if the width more than doubles or halves.
        value = self.mask(value, max(bits // 2, min(bits * 2, value.mask_bits)))
        target = Code(self.unit.c_type(value.dtype, bits), value.dtype)
        return called("__builtin_convertvector", value.dtype, value, target)._replace(mask_bits=bits)


def lane_of(vector: Code, index: object = LANE) -> Code:
    """One lane of a named vector. A scalar stands for every lane."""
    if not vector.dtype.is_vector:
        return vector
    text = f"{vector}[{index}]"
    return compound(f"({text} != 0)" if vector.dtype.kind == "bool" else text, vector.dtype.element, Level.POSTFIX)
