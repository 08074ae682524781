"""The state of the reader inside one function."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from tscript.core.diagnostics import ScriptError, Span
from tscript.core.dtypes import DType
from tscript.dialects import NATIVE, Dialect
from tscript.nodes import Axis, Body, Buffer, Expr, For, Region, Scope, Stmt, Var
from tscript.syntax.lexer import MAX_DEPTH

MAX_WORK = 300_000
MISSING: Any = object()
Named = TypeVar("Named", bound=Var | Buffer)
Narrowed = dict[Var, frozenset[DType]]  # the types that each variant can still have


class TooMuchWork(ScriptError):
    """The limit on work is reached, so reading cannot go on."""


class Surroundings(Protocol):
    """Somewhere to look names up. `find` gives MISSING for one that is not there."""

    def find(self, name: str) -> Any: ...

    def names(self) -> list[str]: ...


class Names:
    """One lexical scope."""

    __slots__ = ("parent", "statement", "values")

    def __init__(self, parent: Surroundings | None) -> None:
        self.parent = parent
        self.values: dict[str, Any] = {}
        self.statement: Any = None  # the syntax that is being read directly in this scope

    def owner(self, name: str) -> Surroundings | None:
        """The scope that has `name`, or else what lies outside the function."""
        scope: Surroundings | None = self
        while type(scope) is Names and name not in scope.values:
            scope = scope.parent
        return scope

    def find(self, name: str) -> Any:
        scope: Surroundings | None = self
        while type(scope) is Names:
            if name in scope.values:
                return scope.values[name]
            scope = scope.parent
        return MISSING if scope is None else scope.find(name)

    def names(self) -> list[str]:
        scope: Surroundings | None = self
        found: list[str] = []
        while type(scope) is Names:
            found += scope.values
            scope = scope.parent
        return found + (scope.names() if scope else [])


class Outside:
    """Names that a function sees, but cannot assign. They stay as they are while it is read."""

    def __init__(self, scope: Surroundings, hidden: Iterable[str] = ()) -> None:
        self.scope = scope
        self.found: dict[str, Any] = dict.fromkeys(hidden, MISSING)

    def find(self, name: str) -> Any:
        if name not in self.found:
            self.found[name] = self.scope.find(name)
        return self.found[name]

    def names(self) -> list[str]:
        return self.scope.names()


@dataclass
class BlockParts:
    """What the statements of a block have declared about it."""

    name: str
    axes: list[Axis] = field(default_factory=list)
    predicate: Expr | None = None
    regions: dict[str, tuple[Region, ...]] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)
    description = "a block, which needs `with`"


class Context:
    def __init__(self, dialect: Dialect = NATIVE, surroundings: Surroundings | None = None) -> None:
        self.dialect = dialect
        self.names = Names(surroundings)
        self.span: Span | None = None  # of the call that a form is serving
        self.work = 0
        self.macro_depth = 0  # of the calls of macros and helpers
        self.changeable: dict[int, Any] = {}  # the lists and dicts that the running helpers have made, by identity
        self.faults: list[ScriptError] | None = None  # None where reading stops at the first

        self.body: list[Stmt] | None = None  # None outside a function
        self.frames: list[Any] = []  # those of `frames.py` that a helper has open
        self.block: BlockParts | None = None
        self.loops: dict[Var, For] = {}  # the loops around this point, without their bodies
        self.written_as_with: set[Scope] = set()

        self.result: DType | None = None  # as annotated
        self.result_fields: tuple[DType, ...] | None = None  # of a tuple, as annotated
        self.returned: list[DType | tuple[DType, ...]] = []  # the types that the returns so far give
        self.outputs: list[Buffer] = []  # where a tuple's items go, in a function that another calls
        self.is_jit = False
        self.is_generic = False  # a parameter has no annotation, so numbers are Python's
        self.constants: dict[str, Any] = {}  # the constexpr parameters
        self.outside = Names(surroundings)  # what a default sees
        self.callees: dict[str, Any] = {}
        self.attrs: dict[str, Any] = {}
        self.buffers: dict[Var, Buffer | None] = {}  # for each parameter
        self.sizes: dict[str, Var] = {}  # those that strings name
        self.parameters: dict[str, Var] = {}  # the integer ones, which the shapes before them may use
        self.threads: dict[Var, str] = {}
        self.bound: set[Var] = set()  # variables that have had a name of their own
        self.ended: dict[str, Any] = {}  # names whose scopes are over, for a hint
        self.hidden_by_loop: set[Var] = set()  # locals that in Python would now hold a loop's last counter

        self.integer_math: dict[Expr, Expr] = {}  # each call such as `T.sqrt(n)`, with its integer operand
        self.cuts_math = False  # whether such a call gives an integer instead

        self.prologue: list[Stmt] = []  # what goes at the top of the function
        self.prepared = 0  # how often an expression has needed statements before its own
        self.tables: dict[int, tuple[Any, Buffer]] = {}  # by the identity of their lists
        self.layouts: dict[Buffer, Any] = {}  # of the views and arrays that the reader made
        self.roots: dict[Expr, Expr] = {}  # for the pointer of a matched view, that of its memory
        self.lists: set[Buffer] = set()  # the arrays that stand for Python's lists
        self.growing: Collection[object] = ()  # the list displays whose lists are appended to
        self.unsized: dict[Stmt, Buffer] = {}  # the buffer of each such list, by the stand-in for its size
        self.matches: dict[Var, Any] = {}  # the kind of array that a handle parameter is given

        self.narrowed: Narrowed = {}  # replaced, never changed
        self.tests: dict[Expr, tuple[Narrowed, Narrowed]] = {}  # what a condition tells if true, and if false

        # Whether a binding is mutable shows only later, so a function that assigns a name again is read twice.
        self.sites: dict[Var, object] = {}
        self.aliases: dict[str, object] = {}  # where each name was given to a size
        self.reassigned: set[object] = set()
        self.lessons: dict[tuple[str, object], Any] = {}  # what only later statements reveal, for the next reading
        self.has_swaps = False

    def spend(self, work: int) -> None:
        """Count work that the length of the text does not bound."""
        if self.work + work > MAX_WORK:
            raise TooMuchWork(f"this computes too much while it is read: the limit is {MAX_WORK:,} steps or items")
        self.work += work

    def emit(self, *statements: Stmt) -> None:
        if self.body is None:
            raise ScriptError("this is a statement, so it belongs in the body of a function")
        self.body += statements

    def prepare(self, *statements: Stmt) -> None:
        """Emit statements that the expression which is being read needs."""
        self.emit(*statements)
        self.prepared += 1

    def checkpoint(self) -> tuple[int, int]:
        return self.prepared, len(self.body or ())

    def prepared_since(self, checkpoint: tuple[int, int]) -> list[Stmt]:
        """Take back what an expression needed, where it is not evaluated once at this place."""
        count, length = checkpoint
        if self.prepared == count or self.body is None:
            return []
        statements, self.body[length:] = self.body[length:], []
        return statements

    def current_block(self, form: str) -> BlockParts:
        if self.block is None:
            raise ScriptError(f"{form} belongs inside `with {self.dialect.spell('block')}(...)`")
        return self.block

    def bind(self, name: str, value: Any) -> None:
        if type(value) is Var:
            self.bound.add(christen(value, name))
        elif type(value) is Buffer:
            christen(value, name)
        elif type(value) is list:
            for position, item in enumerate(value):
                if type(item) is Var:
                    self.bound.add(christen(item, f"{name}_{position}"))
        self.names.values[name] = value

    def new_var(self, name: str, dtype: DType, span: Span | None, *, mutable: bool = False) -> Var:
        var = Var(name, dtype, mutable=mutable, span=span)
        self.bind(name, var)
        return var

    @contextmanager
    def scope(self, names: Names | None = None) -> Iterator[None]:
        outer, self.names = self.names, names or Names(self.names)
        try:
            yield
        finally:
            self.ended |= self.names.values
            self.names = outer

    @contextmanager
    def expansion(self, dialect: Dialect | None) -> Iterator[None]:
        """Around the body of a macro or a helper, whose file may be in another dialect."""
        if self.macro_depth >= MAX_DEPTH:
            raise ScriptError(f"macros and functions call each other more than {MAX_DEPTH} levels deep")
        outer = self.dialect
        self.dialect = dialect if dialect and dialect.name != outer.name else outer
        self.macro_depth += 1
        body, frames = self.body, list(self.frames)
        try:
            yield
            if self.frames != frames:
                raise ScriptError("a function must close the frames that it opens, such as T.If, and no others")
        finally:
            self.dialect, self.body, self.frames = outer, body, frames
            self.macro_depth -= 1
            if not self.macro_depth:
                self.changeable.clear()

    @contextmanager
    def nested_body(self) -> Iterator[list[Stmt]]:
        outer = self.body, self.names, self.narrowed
        self.body, self.names = [], Names(self.names)
        try:
            yield self.body
        finally:
            self.ended |= self.names.values
            self.body, self.names, self.narrowed = outer

    def finished(self, body: list[Stmt]) -> Body:
        """A `with` in last place means what the flat form does."""
        last = body[-1] if body else None
        if isinstance(last, Scope) and last in self.written_as_with:
            return (*body[:-1], *last.body)
        return tuple(body)


def christen(node: Named, name: str) -> Named:
    """Name a variable or buffer after its first target. Only the reader holds it so far, so it may still change."""
    if not node.name:
        object.__setattr__(node, "name", name)
        if isinstance(node, Buffer) and isinstance(node.data, Var):
            christen(node.data, name)
    return node


# Set while a decorator calls a function that it captured, so that the function's own `T.` calls find the reader.
ACTIVE: ContextVar[Context | None] = ContextVar("reader", default=None)
# Set by the language server. It is told of each statement before it is read, and with True after.
WATCHER: ContextVar[Callable[[Context, Any, bool], None] | None] = ContextVar("watcher", default=None)
