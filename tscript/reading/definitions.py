"""A kernel or a module that was found in a file, and how several of them become one program."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, count

from tscript.core.diagnostics import ScriptError, Span, raise_all
from tscript.core.trampoline import run
from tscript.dialects import Dialect
from tscript.nodes import ForeignFunc, IRModule, Node, PrimFunc, as_module, to_map
from tscript.nodes.graphs import GraphFunc
from tscript.nodes.traversal import rename_calls
from tscript.reading.context import Context, Names, Outside, Surroundings
from tscript.reading.evaluation import evaluate
from tscript.reading.foreign import foreign_name, looks_like_a_kernel, read_foreign
from tscript.reading.forms.definitions import GRAPH_FUNC, IR_MODULE, JIT, MACRO, PRIM_FUNC, decorator_options
from tscript.reading.functions import Checks, Function, Siblings
from tscript.reading.graphs.functions import Members, read_graph
from tscript.reading.macros import Macro
from tscript.reading.outline import Piece, pieces
from tscript.reading.recovery import MAX_ERRORS
from tscript.reading.statements import read_statements
from tscript.syntax import tree
from tscript.syntax.parsing import parse_class_header, parse_function, parse_line


@dataclass
class FunctionDefinition:
    path: str  # its name, after those of the Python functions that it is nested in
    span: Span
    function: Function

    def read(self) -> PrimFunc | IRModule:
        """The function, or a module of it and those that it calls."""
        return read_together([self])

    def release(self) -> None:
        self.function.release()


@dataclass
class ModuleDefinition:
    path: str
    piece: Piece
    surroundings: Surroundings
    dialect: Dialect
    checks: Checks

    @property
    def span(self) -> Span:
        return self.piece.span

    @property
    def members(self) -> list[Piece]:
        """A Relax function that stands outside any class is the one member of a module."""
        return list(pieces(self.piece.body)) if self.piece.is_class else [self.piece]

    @property
    def functions(self) -> list[Function]:
        """The tensor functions, for a caller that reads them one by one."""
        return self._outline[1]

    def read(self) -> IRModule:
        context, functions, relax, names = self._outline
        tensor_functions = _read_all(functions, taken=relax)
        graphs, preamble = self._read_relax(context, relax, names)
        return IRModule((*tensor_functions, *graphs), to_map(context.attrs), tuple(sorted(preamble)), span=self.span)

    def release(self) -> None:
        for function in self.functions if "_outline" in vars(self) else ():
            function.release()

    @cached_property
    def _outline(self) -> tuple[Context, list[Function], dict[str, Piece], set[str]]:
        """The class's own context, its tensor functions, its Relax functions, and the names of all its members."""
        context, checks = Context(self.dialect, self.surroundings), self.checks
        siblings = Siblings(self.piece.name)
        if self.piece.is_class:
            header = parse_class_header(self.piece.header)
            if not run(decorator_options(context, header.decorators, IR_MODULE))["check_well_formed"]:
                checks = replace(checks, well_formed=False)
            context.names.values[header.name] = siblings
        functions: list[Function] = []
        relax: dict[str, Piece] = {}
        names: set[str] = set()
        for member in self.members:
            name, kind = foreign_name(context, member) or member.name, member.kind(context)
            if name in names:
                raise ScriptError(f"this module has two functions named `{name}`", member.span)
            if name:
                names.add(name)
            if not name:
                _class_statement(context, member)
            elif kind == GRAPH_FUNC or name != member.name:
                relax[name] = member
            elif kind == PRIM_FUNC:
                functions.append(Function(name, member.lines, context.names, self.dialect, checks))
                siblings.members[name] = functions[-1]
            elif kind == JIT:
                generic = Function(name, member.lines, context.names, self.dialect, checks, is_jit=True)
                siblings.members[name] = generic
                functions += filter(None, [generic.alone()])
            elif kind == MACRO:
                macro = Macro(name, partial(parse_function, member.lines), Outside(context.names))
                siblings.members[name] = context.names.values[name] = macro
            elif looks_like_a_kernel(context, member):
                raise ScriptError(f"`{name}` is in a module, so it needs @T.prim_func", member.span)
            else:
                relax[name] = member
        return context, functions, relax, names

    def _read_relax(
        self, context: Context, members: dict[str, Piece], names: set[str]
    ) -> tuple[list[GraphFunc | ForeignFunc], set[str]]:
        """Each member as IR, or else as text, and the lines above the class that the texts need."""
        around = Names(context.names)
        if self.piece.is_class:
            around.values[self.piece.name] = Members(self.piece.name, names)
        functions: list[GraphFunc | ForeignFunc] = []
        preamble: set[str] = set()
        for name, member in members.items():
            reason = ""
            try:
                if member.kind(context) == GRAPH_FUNC:
                    functions.append(read_graph(member.lines, around, self.dialect))
                    continue
            except ScriptError as error:
                reason = f"line {error.at(member.span).line}: {error.message}"
            kept, constants = read_foreign(context, name, member, reason)
            functions.append(kept)
            preamble |= constants
        return functions, preamble


Definition = FunctionDefinition | ModuleDefinition


def _class_statement(context: Context, member: Piece) -> None:
    if member.body or member.header[1:]:
        raise ScriptError("a module holds functions, constants and attributes, but no other Python", member.span)
    for statement in parse_line(member.header[0]):
        if isinstance(statement, tree.Assignment) and isinstance(statement.targets[0], tree.Name):
            context.bind(statement.targets[0].name, run(evaluate(context, statement.value)))
        else:
            run(read_statements(context, [statement]))


def _read_all(wanted: Iterable[Function], taken: Container[str] = ()) -> list[PrimFunc]:
    """These functions and all that they call. The faults of all of them are raised together."""
    queue = list(wanted)
    seen, asked = set(queue), set(queue)
    read: dict[Function, PrimFunc] = {}
    errors: list[ScriptError] = []
    for function in queue:  # the list grows as calls are found
        with _gathering(errors):
            read[function] = function.read()
        queue += [callee for callee in function.callees.values() if callee not in seen]
        seen.update(function.callees.values())
        if len(errors) >= MAX_ERRORS:
            break
    names = _names(queue, asked, taken, errors)
    raise_all(errors)
    return [_renamed(function, read[function], names, asked) for function in queue]


def _names(
    functions: list[Function], asked: set[Function], taken: Container[str], errors: list[ScriptError]
) -> dict[Function, str]:
    """A variant gets a number after its name, and so does a function of Python's whose name another has."""
    names: dict[Function, str] = {}
    used: set[str] = set()
    for function in sorted(functions, key=lambda each: each not in asked and bool(each.variant or each.is_captured)):
        name, may_change = function.name, function not in asked and bool(function.variant or function.is_captured)
        if may_change:
            numbered = (f"{function.name}_{number}" for number in count(1))
            name = next(each for each in chain([name], numbered) if each not in used and each not in taken)
        elif function not in asked and (name in used or name in taken):
            errors.append(ScriptError(f"two different functions named `{name}` are used", function.lines[0].tokens[0]))
        used.add(names.setdefault(function, name))
    return names


def _renamed(function: Function, func: PrimFunc, names: dict[Function, str], asked: set[Function]) -> PrimFunc:
    if changed := {key: names[callee] for key, callee in function.callees.items() if key != names[callee]}:
        func = rename_calls(func, changed)
    if function not in asked and (function.variant or names[function] != function.name):
        return func.replace(name=names[function], symbol=None)
    return func


def with_its_callees(function: Function) -> PrimFunc:
    """What a decorator gives: the function, which carries those that it calls."""
    first, *others = _read_all([function])
    linked = first.replace(callees=tuple(others))
    if not function.variant:
        object.__setattr__(linked, "reader", function)
    return linked


def read_together(definitions: Sequence[Definition]) -> PrimFunc | IRModule:
    """A lone module as it is, and so a function that calls no other. Anything more makes one module."""
    programs: list[PrimFunc | IRModule] = []
    errors: list[ScriptError] = []
    with _gathering(errors):
        programs += _read_all(each.function for each in definitions if isinstance(each, FunctionDefinition))
    for definition in definitions:
        if isinstance(definition, ModuleDefinition) and len(errors) < MAX_ERRORS:
            with _gathering(errors):
                programs.append(definition.read())
    raise_all(errors)
    return programs[0] if len(programs) == 1 else _merged([as_module(program) for program in programs])


@contextmanager
def _gathering(errors: list[ScriptError]) -> Iterator[None]:
    try:
        yield
    except ScriptError as error:
        errors.append(error)


def _merged(modules: list[IRModule]) -> IRModule:
    functions: dict[str, PrimFunc | GraphFunc | ForeignFunc] = {}
    attrs: dict[str, Node] = {}
    for module in modules:
        attrs.update(zip(module.attrs.keys, module.attrs.values, strict=True))
        for function in module.functions:
            if functions.setdefault(function.name, function) is not function:
                message = f"there are two functions named `{function.name}`, so the file is not one module"
                raise ScriptError(message, function.span, "pick one definition, as in FILE:NAME")
    preamble = sorted({line for module in modules for line in module.preamble})
    return IRModule(tuple(functions.values()), to_map(attrs), tuple(preamble))
