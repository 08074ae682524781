"""A flat chain of operands and operators, grouped by Python's precedence."""

from __future__ import annotations

from typing import Any, NamedTuple

from tscript.core.diagnostics import ScriptError, Span
from tscript.ops.records import BINARY_PRECEDENCE, PREFIX_PRECEDENCE, Precedence
from tscript.syntax import tree


class Operator(NamedTuple):
    span: Span
    symbol: str
    precedence: Precedence
    is_prefix: bool


def infix(tokens: list[Span]) -> Operator:
    symbol = tokens[0].text if len(tokens) == 1 else "not in"
    return Operator(tokens[0], symbol, BINARY_PRECEDENCE[symbol], False)


def prefix(tokens: list[Span]) -> Operator:
    return Operator(tokens[0], tokens[0].text, PREFIX_PRECEDENCE[tokens[0].text], True)


def group(chain: list[Any]) -> tree.Syntax:
    if len(chain) == 3 and type(chain[0]) is not Operator:
        return tree.Binary(chain[1].span, chain[1].symbol, chain[0], chain[2])
    operands: list[tree.Syntax] = []
    waiting: list[Operator] = []
    for item in chain:
        if type(item) is not Operator:
            operands.append(item)
        elif not item.is_prefix:
            groups_left = item.precedence not in (Precedence.POWER, Precedence.COMPARE)
            while waiting and waiting[-1].precedence + groups_left > item.precedence:
                _reduce(waiting, operands)
            waiting.append(item)
        elif item.symbol == "not" and waiting and waiting[-1].symbol == "is":
            waiting[-1] = waiting[-1]._replace(symbol="is not")
        elif item.symbol == "not" and waiting and waiting[-1].precedence > Precedence.NOT:
            raise ScriptError(f"`not` needs brackets after `{waiting[-1].symbol}`", item.span)
        else:
            waiting.append(item)
    while waiting:
        _reduce(waiting, operands)
    return operands[0]


def _reduce(waiting: list[Operator], operands: list[tree.Syntax]) -> None:
    operator, right = waiting.pop(), operands.pop()
    if operator.is_prefix:
        operands.append(tree.Unary(operator.span, operator.symbol, right))
        return
    links = [tree.Binary(operator.span, operator.symbol, operands.pop(), right)]
    while operator.precedence is Precedence.COMPARE and waiting and waiting[-1].precedence is Precedence.COMPARE:
        operator = waiting.pop()
        links.append(tree.Binary(operator.span, operator.symbol, operands.pop(), links[-1].left))
    operands.append(links[0] if len(links) == 1 else tree.Comparison(operator.span, links[::-1]))
