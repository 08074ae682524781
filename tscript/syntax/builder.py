"""What each rule of the grammar builds. Lark calls these as it reduces, with the rule's children."""

from __future__ import annotations

from typing import Any

from tscript.core.diagnostics import Span
from tscript.syntax import literals, precedence, tree

Children = list[Any]
_CONSTANTS = {"True": True, "False": False, "None": None, "...": ...}


class TreeBuilder:
    def __init__(self, parse_fragment: literals.ParseFragment) -> None:
        self._parse_fragment = parse_fragment

    chain, infix, prefix = map(staticmethod, (precedence.group, precedence.infix, precedence.prefix))

    def line(self, children: Children) -> Children:
        return children

    decorators = parameters = lambda_parameters = with_item = line

    def function(self, children: Children) -> tree.Syntax:
        decorators, name, type_params, params, result, body = children
        return tree.Function(name, name.text, decorators, type_params or [], params, result, body)

    def class_header(self, children: Children) -> tree.Syntax:
        decorators, name, *_ = children
        return tree.ClassHeader(name, name.text, decorators)

    def fragment(self, children: list[tree.Syntax]) -> tree.Syntax:
        return children[0]

    loop = fragment

    def type_parameters(self, names: list[Span]) -> list[str]:
        return [name.text for name in names]

    def lambda_parameter(self, children: Children) -> tree.Syntax:
        stars, name, default = children
        return self.parameter([stars, name, None, default])

    def parameter(self, children: Children) -> tree.Syntax:
        stars, name, annotation, default = children
        return tree.Parameter(name, stars.text if stars else "", name.text, annotation, default)

    def kind_marker(self, children: list[Span]) -> tree.Syntax:
        [stars] = children
        return tree.Parameter(stars, stars.text, "", None, None)

    def suite(self, children: Children) -> list[tree.Syntax]:
        """A line is a list of its statements."""
        return [statement for item in children for statement in (item if type(item) is list else (item,))]

    def if_statement(self, children: Children) -> tree.Syntax:
        word, condition, body, *others = children
        return tree.If(word, [tree.Clause(word, condition, body), *filter(None, others)])

    def elif_clause(self, children: Children) -> tree.Syntax:
        return tree.Clause(*children)

    def else_clause(self, children: Children) -> tree.Syntax:
        word, body = children
        return tree.Clause(word, None, body)

    def for_statement(self, children: Children) -> tree.Syntax:
        word, target, _, iterable, body, orelse = children
        return tree.For(word, target, iterable, body, orelse)

    def while_statement(self, children: Children) -> tree.Syntax:
        return tree.While(*children)

    def with_statement(self, children: Children) -> Any:
        word, *items, body = children
        for manager, target in reversed(items):
            body = [tree.With(word, manager, target, body)]
        return body[0]

    def expression_statement(self, children: Children) -> tree.Syntax:
        [value] = children
        return tree.ExpressionStatement(value.span, value)

    def assignment(self, children: Children) -> tree.Syntax:
        *targets, value = children
        return tree.Assignment(targets[0].span, targets, value)

    def declaration(self, children: Children) -> tree.Syntax:
        target, annotation, value = children
        return tree.Declaration(target.span, target, annotation, value)

    def update(self, children: Children) -> tree.Syntax:
        target, operator, value = children
        return tree.Update(operator, operator.text.removesuffix("="), target, value)

    def return_statement(self, children: Children) -> tree.Syntax:
        return tree.Return(*children)

    def assert_statement(self, children: Children) -> tree.Syntax:
        return tree.Assert(*children)

    def raise_statement(self, children: Children) -> tree.Syntax:
        return tree.Raise(*children[:2])

    def keyword_statement(self, children: Children) -> tree.Syntax:
        return tree.Keyword(*children)

    def import_statement(self, children: Children) -> tree.Syntax:
        """`import a.b` binds `a`, and `import a.b as c` binds `a.b`."""
        word, *imported = children
        paths = [(alias, path if alias else path.partition(".")[0]) for path, alias in imported]
        return tree.Import(word, {alias or path: path for alias, path in paths})

    def from_statement(self, children: Children) -> tree.Syntax:
        word, module, _, *imported = children
        prefix = module if module.endswith(".") else f"{module}."
        return tree.Import(word, {alias or name: prefix + name for name, alias in imported} or {"*": module})

    def module(self, parts: Children) -> str:
        return "".join(part if isinstance(part, str) else part.text for part in parts)

    def imported_name(self, children: Children) -> tuple[str, str | None]:
        path, alias = children
        return path, alias.text if alias else None

    def dotted_name(self, names: list[Span]) -> str:
        return ".".join(name.text for name in names)

    def bare_tuple(self, items: Children) -> tree.Syntax:
        return tree.Tuple(items[0].span, items)

    def empty_tuple(self, children: Children) -> tree.Syntax:
        [bracket] = children
        return tree.Tuple(bracket, [])

    def starred(self, children: Children) -> tree.Syntax:
        [value] = children
        return tree.Starred(value.span, value)

    def conditional(self, children: Children) -> tree.Syntax:
        then, word, condition, _, orelse = children
        return tree.Conditional(word, condition, then, orelse)

    def lambda_function(self, children: Children) -> tree.Syntax:
        return tree.Lambda(*children)

    def name(self, children: list[Span]) -> tree.Syntax:
        [token] = children
        return tree.Name(token, token.text)

    def number(self, children: list[Span]) -> tree.Syntax:
        [token] = children
        return tree.Literal(token, literals.number(token))

    def string(self, tokens: list[Span]) -> tree.Syntax:
        return literals.string(tokens, self._parse_fragment)

    def constant(self, children: list[Span]) -> tree.Syntax:
        [token] = children
        return tree.Literal(token, _CONSTANTS[token.text])

    def attribute(self, children: Children) -> tree.Syntax:
        owner, name = children
        return tree.Attribute(name, owner, name.text)

    def call(self, children: Children) -> tree.Syntax:
        callee, *args = children
        return tree.Call(callee.span, callee, args)

    def subscript(self, children: Children) -> tree.Syntax:
        owner, index = children
        return tree.Subscript(owner.span, owner, index)

    def list_display(self, children: Children) -> tree.Syntax:
        bracket, *items = children
        return tree.List(bracket, items)

    def list_comprehension(self, children: Children) -> Any:
        _, comprehension = children
        comprehension.is_generator = False
        return comprehension

    def dict_display(self, children: Children) -> tree.Syntax:
        bracket, *entries = children
        return tree.Dict(bracket, entries)

    def dict_comprehension(self, children: Children) -> tree.Syntax:
        return self.generator(children[1:])

    def set_display(self, children: Children) -> tree.Syntax:
        bracket, *items = children
        return tree.Set(bracket, items)

    def keyword(self, children: Children) -> tree.Syntax:
        name, value = children
        return tree.Pair(name, tree.Literal(name, name.text), value)

    def keywords(self, children: Children) -> tree.Syntax:
        [value] = children
        return tree.Pair(value.span, None, value)

    def entry(self, children: Children) -> tree.Syntax:
        key, value = children
        return tree.Pair(key.span, key, value)

    def slice(self, children: Children) -> tree.Syntax:
        start, colon, stop, step = children
        return tree.Slice(colon, [start, stop, step])

    def generator(self, children: Children) -> tree.Syntax:
        element, *clauses = children
        return tree.Comprehension(element.span, element, clauses, is_generator=True)

    def for_clause(self, children: Children) -> Children:
        """Every other child is a keyword."""
        return children[1::2]
