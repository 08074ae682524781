"""What each rule of the grammar builds. Lark calls these as it reduces, with the rule's children."""

from __future__ import annotations

from typing import Any

from tscript.diagnostics import Span
from tscript.syntax import literals, precedence, tree

Children = list[Any]
_CONSTANTS = {"True": True, "False": False, "None": None}


class TreeBuilder:
    def __init__(self, parse_fragment: literals.ParseFragment) -> None:
        self._parse_fragment = parse_fragment

    chain, infix, prefix = map(staticmethod, (precedence.group, precedence.infix, precedence.prefix))

    def line(self, c: Children) -> Children:
        return c

    decorators = parameters = with_item = line

    def function(self, c: Children) -> tree.Syntax:
        decorators, name, type_params, params, result, body = c
        return tree.Function(name, name.text, decorators, type_params or [], params, result, body)

    def class_header(self, c: Children) -> tree.Syntax:
        return tree.ClassHeader(c[1], c[1].text, c[0])

    def fragment(self, c: Children) -> Any:
        return c[0]

    def type_parameters(self, c: list[Span]) -> list[str]:
        return [name.text for name in c]

    lambda_parameters = type_parameters

    def parameter(self, c: Children) -> tree.Syntax:
        stars, name, annotation, default = c
        return tree.Parameter(name, stars.text if stars else "", name.text, annotation, default)

    def keyword_only_marker(self, c: Children) -> tree.Syntax:
        return tree.Parameter(c[0], c[0].text, "", None, None)

    def suite(self, c: Children) -> list[tree.Syntax]:
        return [statement for item in c for statement in (item if type(item) is list else (item,))]

    def if_statement(self, c: Children) -> tree.Syntax:
        return tree.If(c[0], [tree.Clause(*c[:3]), *filter(None, c[3:])])

    def elif_clause(self, c: Children) -> tree.Syntax:
        return tree.Clause(*c)

    def else_clause(self, c: Children) -> tree.Syntax:
        return tree.Clause(c[0], None, c[1])

    def for_statement(self, c: Children) -> tree.Syntax:
        return tree.For(c[0], c[1], *c[3:])

    def while_statement(self, c: Children) -> tree.Syntax:
        return tree.While(*c)

    def with_statement(self, c: Children) -> Any:
        span, *items, body = c
        for manager, target in reversed(items):
            body = [tree.With(span, manager, target, body)]
        return body[0]

    def expression_statement(self, c: Children) -> tree.Syntax:
        return tree.ExpressionStatement(c[0].span, c[0])

    def assignment(self, c: Children) -> tree.Syntax:
        return tree.Assignment(c[0].span, c[:-1], c[-1])

    def declaration(self, c: Children) -> tree.Syntax:
        return tree.Declaration(c[0].span, *c)

    def update(self, c: Children) -> tree.Syntax:
        return tree.Update(c[1], c[1].text[:-1], c[0], c[2])

    def return_statement(self, c: Children) -> tree.Syntax:
        return tree.Return(*c)

    def assert_statement(self, c: Children) -> tree.Syntax:
        return tree.Assert(*c)

    def keyword_statement(self, c: Children) -> tree.Syntax:
        return tree.Keyword(c[0])

    def import_statement(self, c: Children) -> tree.Syntax:
        # `import a.b` binds `a`, and `import a.b as c` binds `a.b`.
        paths = [(alias, path if alias else path.partition(".")[0]) for path, alias in c[1:]]
        return tree.Import(c[0], {alias or path: path for alias, path in paths})

    def from_statement(self, c: Children) -> tree.Syntax:
        return tree.Import(c[0], {alias or name: f"{c[1]}.{name}" for name, alias in c[3:]})

    def imported_name(self, c: Children) -> tuple[str, str | None]:
        return c[0], c[1] and c[1].text

    def dotted_name(self, c: list[Span]) -> str:
        return ".".join(name.text for name in c)

    def bare_tuple(self, c: Children) -> tree.Syntax:
        return tree.Tuple(c[0].span, c)

    def empty_tuple(self, c: Children) -> tree.Syntax:
        return tree.Tuple(c[0], [])

    def starred(self, c: Children) -> tree.Syntax:
        return tree.Starred(c[0].span, c[0])

    def conditional(self, c: Children) -> tree.Syntax:
        return tree.Conditional(c[1], c[2], c[0], c[4])

    def lambda_function(self, c: Children) -> tree.Syntax:
        return tree.Lambda(*c)

    def name(self, c: Children) -> tree.Syntax:
        return tree.Name(c[0], c[0].text)

    def number(self, c: Children) -> tree.Syntax:
        return tree.Literal(c[0], literals.number(c[0]))

    def string(self, c: Children) -> tree.Syntax:
        return literals.string(c, self._parse_fragment)

    def constant(self, c: Children) -> tree.Syntax:
        return tree.Literal(c[0], _CONSTANTS[c[0].text])

    def attribute(self, c: Children) -> tree.Syntax:
        return tree.Attribute(c[1], c[0], c[1].text)

    def call(self, c: Children) -> tree.Syntax:
        return tree.Call(c[0].span, c[0], c[1:])

    def subscript(self, c: Children) -> tree.Syntax:
        return tree.Subscript(c[0].span, c[0], c[1])

    def list_display(self, c: Children) -> tree.Syntax:
        return tree.List(c[0], c[1:])

    def list_comprehension(self, c: Children) -> Any:
        return c[1]

    def dict_display(self, c: Children) -> tree.Syntax:
        return tree.Dict(c[0], c[1:])

    def keyword(self, c: Children) -> tree.Syntax:
        return tree.Pair(c[0], tree.Literal(c[0], c[0].text), c[1])

    def keywords(self, c: Children) -> tree.Syntax:
        return tree.Pair(c[0].span, None, c[0])

    def entry(self, c: Children) -> tree.Syntax:
        return tree.Pair(c[0].span, c[0], c[1])

    def slice(self, c: Children) -> tree.Syntax:
        return tree.Slice(c[1], [c[0], c[2], c[3]])

    def generator(self, c: Children) -> tree.Syntax:
        return tree.Comprehension(c[0].span, c[0], c[1:])

    def for_clause(self, c: Children) -> Children:
        return c[1::2]
