"""Runs the LALR tables that Lark makes from the grammar. Lark's own loop spends most of its time hashing rules.

The tables are not part of Lark's public interface, so pyproject.toml admits only the versions that were tried.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from lark import Lark
from lark.parsers.lalr_analysis import Reduce

from tscript.syntax.lexer import Token

END = "$END"
_State = dict[str, Any]  # for each symbol a reduction, or the next state
_Reduction = tuple[int, str, Callable[[list[Any]], Any] | None]  # a length, a rule, and what it builds, if anything


class Unexpected(Exception):
    def __init__(self, token: Token, accepted: set[str]) -> None:
        self.token, self.accepted = token, accepted


def _reduction(rule: Any, build: Callable[[list[Any]], Any]) -> _Reduction:
    """A `?rule` of one symbol only passes its child on, so it builds nothing."""
    names = [symbol.name for symbol in rule.expansion]
    passes_on = rule.options.expand1 and not rule.alias and len(names) == 1 and not names[0].startswith("_")
    return len(names), str(rule.origin.name), None if passes_on else build


class Automaton:
    def __init__(self, grammar: Lark) -> None:
        tables = {
            start: grammar.parse_interactive(start=start).parser_state.parse_conf for start in grammar.options.start
        }
        shared = next(iter(tables.values()))
        rules = {id(step): step for row in shared.states.values() for action, step in row.values() if action is Reduce}
        reductions = {key: _reduction(rule, shared.callbacks[rule]) for key, rule in rules.items()}
        states: dict[int, _State] = {number: {} for number in shared.states}
        for number, row in shared.states.items():
            for name, (action, step) in row.items():
                states[number][str(name)] = reductions[id(step)] if action is Reduce else states[step]
        # The first and the last state of each start rule.
        self.ends = {start: (states[each.start_state], states[each.end_state]) for start, each in tables.items()}

    def run(self, start_rule: str, tokens: Iterable[Token]) -> Any:
        state, last = self.ends[start_rule]
        stack = [state]  # the first state, and then one for each value
        values: list[Any] = []
        for token in tokens:
            kind = token.type
            while type(step := state.get(kind)) is tuple:
                length, rule, build = step
                if length == 1:  # as most rules are, and these need no slices
                    if build is not None:
                        values[-1] = build([values[-1]])
                    state = stack[-1] = stack[-2][rule]
                else:
                    start = len(values) - length
                    children = values[start:]
                    del values[start:], stack[start + 1 :]
                    values.append(build(children))
                    stack.append(state := stack[-1][rule])
            if step is None:
                if state is last and kind == END:
                    return values[-1]
                raise Unexpected(token, _accepted(stack))
            stack.append(state := step)
            values.append(token)
        raise AssertionError(f"the tokens must end with {END}")


def _accepted(stack: list[_State]) -> set[str]:
    """The terminals that could really come next. A state alone lists those of every context that it serves."""
    accepted = set()
    for terminal in filter(str.isupper, stack[-1]):
        trial = list(stack)
        while type(step := trial[-1].get(terminal)) is tuple:
            length, rule, _ = step
            trial[len(trial) - length :] = [trial[-length - 1][rule]]
        if step is not None:
            accepted.add(terminal)
    return accepted
