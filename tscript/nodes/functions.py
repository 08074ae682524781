"""Functions and modules."""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NoReturn

from tscript.core.diagnostics import did_you_mean
from tscript.core.dtypes import VOID, DType
from tscript.nodes import graphs
from tscript.nodes.attributes import NO_ATTRIBUTES, Map
from tscript.nodes.base import Node, binder, compared, ignored, node
from tscript.nodes.expressions import Buffer, Expr, Var
from tscript.nodes.statements import Body

if TYPE_CHECKING:
    from tscript.analysis.signatures import Signature

PACKED_PREFIX = "__tvm_ffi_"
PACKED_CONVENTION = 1

# Attributes of a PrimFunc.
C_ENTRY = "tscript.c_entry"  # the name of the function that C hosts call in its place
CONSTANTS = "tscript.constants"  # the positions of the buffers whose elements never change while the process lives
OPTIMIZE = "tscript.optimize"  # False keeps the optimiser from a function, or as an annotation from a loop
THREADS_IF = "tscript.threads_if"  # the annotation of a parallel loop that runs in order unless this condition holds
PREFETCH = "tscript.prefetch"  # the annotation of a loop whose vector loads also ask for what lies so many bytes on
# Those of a loop whose turns ask for a stretch of memory: its first byte in the buffer, and how far each turn goes.
PREFETCH_FROM, PREFETCH_PACE = "tscript.prefetch_from", "tscript.prefetch_pace"
UNROLL_BY = "pragma_unroll"  # the annotation of a loop of which the C compiler takes so many iterations at a time
DISJOINT = "tscript.disjoint"  # its callers never pass buffers that overlap
RUNS_ONCE = "tscript.once"  # its result depends only on its arguments' addresses and values, and is kept


@node
class Param(Node):
    """A parameter. With a buffer, `var` is the handle of the tensor that the buffer matches."""

    var: Var = binder()
    buffer: Buffer | None = binder()
    default: Expr | None = None  # a constant

    @property
    def name(self) -> str:
        return (self.buffer or self.var).name


class _PythonSignature:
    """For `inspect.signature` of a function, which cannot see through a slot. Its class keeps its own."""

    def __get__(self, func: PrimFunc | None, owner: type) -> inspect.Signature | None:
        if func is None:
            return None
        kind, lacking = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
        defaults = {param.name: getattr(param.default, "value", lacking) for param in func.params}
        return inspect.Signature([inspect.Parameter(name, kind, default=each) for name, each in defaults.items()])


class _Callable(Node):
    """`__call__` is a slot, so that a call goes straight to the built function. `reader` is a decorator's own."""

    __slots__ = ("__call__", "__weakref__", "reader")
    __call__: Callable[..., Any]
    __signature__ = _PythonSignature()
    reader: Any


def _first_call(reference: weakref.ref[PrimFunc], /, *args: object, **keywords: object) -> Any:
    func = reference()
    assert func is not None
    return built(func)(*args, **keywords)


def built(func: PrimFunc) -> Callable[..., Any]:
    """What a call of it goes to."""
    if isinstance(func.__call__, partial):
        from tscript.driver import callable_kernel

        object.__setattr__(func, "__call__", callable_kernel(func))
    return func.__call__


@node
class PrimFunc(_Callable):
    """A function. `symbol` is None for a private one; `result` is VOID unless it was annotated.

    Calling it builds it, once. Outside a module, `callees` are the functions that it calls, directly or not.
    """

    name: str = ignored()
    params: tuple[Param, ...]
    body: Body
    result: DType = compared(default=VOID)
    symbol: str | None = compared(default=None)
    attrs: Map = NO_ATTRIBUTES
    callees: tuple[PrimFunc, ...] = ignored(default=())

    def __post_init__(self) -> None:
        object.__setattr__(self, "__call__", partial(_first_call, weakref.ref(self)))

    @property
    def is_packed(self) -> bool:
        """Whether it takes its arguments in the FFI's packed form."""
        convention = self.attrs.get("calling_conv", 0)
        return bool(getattr(convention, "value", convention) == PACKED_CONVENTION)

    @property
    def entry_name(self) -> str:
        """What a host calls it."""
        symbol = self.symbol or self.name
        return symbol.removeprefix(PACKED_PREFIX) if self.is_packed else symbol

    @property
    def signature(self) -> Signature:
        """The types of its parameters and result, and which buffers it writes."""
        from tscript.analysis.effects import Effects
        from tscript.analysis.signatures import signature_of

        return signature_of(self, Effects(as_module(self).prim_funcs))

    def with_name(self, name: str) -> PrimFunc:
        """A copy under another name, which is its symbol too unless it is private."""
        from tscript.nodes.traversal import rename_calls

        renamed, *callees = rename_calls((self, *self.callees), {self.name: name})
        return renamed.replace(name=name, symbol=self.symbol and name, callees=tuple(callees))

    def with_attr(self, key: str, value: Any) -> PrimFunc:
        """A copy with one attribute set."""
        if key == "global_symbol":
            return self.replace(symbol=value)
        return self.replace(attrs=self.attrs.updated({key: value}))


@node
class ForeignFunc(Node):
    """A member of a Relax module that the reader does not know. It is kept as text, and never built."""

    name: str = ignored()
    text: str = compared()
    metadata: str = compared(default="")  # the JSON that its `metadata[key][index]` index, if the script has it
    reason: str = ignored(default="")  # why a function could not be read

    @property
    def complaint(self) -> str:
        return f"the Relax function `{self.name}` is only kept as text, because of {self.reason}"


def _with_callees(functions: Sequence[Any]) -> list[Any]:
    """The functions, and once each of those that they carry."""
    carried = [callee for function in functions for callee in getattr(function, "callees", ())]
    if not carried:
        return list(functions)
    from tscript.nodes.equality import first_difference

    members = [each.replace(callees=()) if getattr(each, "callees", ()) else each for each in functions]
    by_name = {each.name: each for each in members}
    for callee in carried:
        known = by_name.get(callee.name)
        if not isinstance(known, PrimFunc) or first_difference(known.replace(symbol=callee.symbol), callee):
            members.append(by_name.setdefault(callee.name, callee) if known is None else callee)
    return members


class _WithMembers(Node):
    __slots__ = ("_members",)
    _members: dict[str, Any]  # what `module.name` has given, which keeps its build


@node
class IRModule(_WithMembers):
    """Functions that may call each other, sorted by name."""

    functions: tuple[PrimFunc | graphs.GraphFunc | ForeignFunc, ...] = ()
    attrs: Map = NO_ATTRIBUTES
    preamble: tuple[str, ...] = compared(default=())  # lines above the class that its Relax functions need
    names: tuple[str, ...] = compared(init=False)

    def __post_init__(self) -> None:
        functions = tuple(sorted(_with_callees(self.functions), key=lambda function: function.name))
        names = tuple(function.name for function in functions)
        if repeated := [name for name, following in pairwise(names) if name == following]:
            raise ValueError(f"two functions are named {repeated[0]!r}: rename one with `with_name`")
        object.__setattr__(self, "functions", functions)
        object.__setattr__(self, "names", names)
        object.__setattr__(self, "_members", {})

    @classmethod
    def of(cls, functions: dict[str, PrimFunc]) -> IRModule:
        """A module of the functions, each under the name that it is given."""
        return cls(tuple(function.with_name(name) for name, function in functions.items()))

    @property
    def prim_funcs(self) -> dict[str, PrimFunc]:
        """Its tensor functions, by name."""
        return {function.name: function for function in self.functions if isinstance(function, PrimFunc)}

    @property
    def graph_funcs(self) -> dict[str, graphs.GraphFunc]:
        """Its Relax functions, by name."""
        return {function.name: function for function in self.functions if isinstance(function, graphs.GraphFunc)}

    def __getitem__(self, name: str) -> Any:
        if name not in self.names:
            raise KeyError(f"the module has no function {name!r}; {did_you_mean(name, self.names) or self.names}")
        return self.functions[self.names.index(name)]

    def _member(self, name: str) -> Any:
        """`module.name`: the function with those that it calls, so that it can be called, printed or built."""
        if name.startswith("__") or name in ("names", "_members") or name not in self.names:
            raise AttributeError(f"the module has no attribute or function {name!r}")
        if name not in self._members:
            from tscript.analysis.effects import reachable

            func = self[name]
            callees = reachable(func, self.prim_funcs)[1:] if isinstance(func, PrimFunc) else ()
            self._members[name] = func.replace(callees=tuple(callees)) if callees else func
        return self._members[name]

    if not TYPE_CHECKING:  # which would take any misspelt attribute for a function
        __getattr__ = _member

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __call__(self, *args: object, **keywords: object) -> NoReturn:
        name = next(iter(self.prim_funcs), "name")
        raise TypeError(f"a module holds functions, so pick one to call: `module.{name}(...)`")


Program = PrimFunc | IRModule


def as_module(program: Program) -> IRModule:
    if not isinstance(program, PrimFunc | IRModule):
        source = "`.specialize(...)`" if hasattr(program, "specialize") else "`tscript.parse`"
        raise TypeError(f"expected a PrimFunc or an IRModule, as {source} gives, not {type(program).__name__}")
    return program if isinstance(program, IRModule) else IRModule((program,))


def as_printed(root: Node) -> Node:
    """A function that carries its callees prints and compares as a module."""
    return IRModule((root,)) if isinstance(root, PrimFunc) and root.callees else root
