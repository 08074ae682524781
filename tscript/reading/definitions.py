"""A kernel or a module that was found in a file, and how several of them become one program."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from tscript.core.diagnostics import ScriptError, Span, raise_all
from tscript.core.trampoline import run
from tscript.dialects import Dialect
from tscript.nodes import ForeignFunc, IRModule, Node, PrimFunc, as_module, to_map
from tscript.nodes.graphs import GraphFunc
from tscript.reading.context import Context, Outside, Surroundings
from tscript.reading.evaluation import evaluate
from tscript.reading.foreign import foreign_name, read_foreign
from tscript.reading.forms.definitions import IR_MODULE, MACRO, PRIM_FUNC, decorator_options
from tscript.reading.functions import Checks, Function, Siblings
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

    def read(self) -> IRModule:
        header = parse_class_header(self.piece.header)
        context = Context(self.dialect, self.surroundings)
        options = run(decorator_options(context, header.decorators, IR_MODULE))
        checks = self.checks if options["check_well_formed"] else replace(self.checks, well_formed=False)
        siblings = Siblings(header.name)
        context.names.values[header.name] = siblings
        functions: list[Function] = []
        foreign: list[ForeignFunc] = []
        names: set[str] = set()
        preamble: set[str] = set()
        for member in pieces(self.piece.body):
            relax_name = foreign_name(context, member)
            name, kind = relax_name or member.name, member.kind(context)
            if name in names:
                raise ScriptError(f"this module has two functions named `{name}`", member.span)
            if name:
                names.add(name)
            if relax_name:
                kept, constants = read_foreign(context, name, member)
                foreign.append(kept)
                preamble |= constants
            elif not name:
                _class_statement(context, member)
            elif kind == PRIM_FUNC:
                functions.append(Function(name, member.lines, context.names, self.dialect, checks))
                siblings.members[name] = functions[-1]
            elif kind == MACRO:
                macro = Macro(name, partial(parse_function, member.lines), Outside(context.names))
                siblings.members[name] = context.names.values[name] = macro
            else:
                raise ScriptError(f"`{name}` is in a module, so it needs @T.prim_func", member.span)
        tensor_functions = _read_all(functions, taken={each.name for each in foreign})
        return IRModule((*tensor_functions, *foreign), to_map(context.attrs), tuple(sorted(preamble)), span=self.span)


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
    seen = {function.name: function for function in queue}
    functions: list[PrimFunc] = []
    errors: list[ScriptError] = []
    for function in queue:
        with _gathering(errors):
            functions.append(function.read())
        for name, callee in function.callees.items():
            if name in taken or seen.get(name, callee) is not callee:
                place = callee.lines[0].tokens[0]
                errors.append(ScriptError(f"two different functions named `{name}` are used", place))
            elif name not in seen:
                queue.append(seen.setdefault(name, callee))
        if len(errors) >= MAX_ERRORS:
            break
    raise_all(errors)
    return functions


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
