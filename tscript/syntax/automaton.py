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
        self.ends: dict[str, tuple[int, int]] = {}  # the first and the last state of each start rule
        for start in grammar.options.start:
            tables = grammar.parse_interactive(start=start).parser_state.parse_conf
            self.ends[start] = tables.start_state, tables.end_state
        rules = {id(step): step for row in tables.states.values() for action, step in row.values() if action is Reduce}
        reductions = {key: _reduction(rule, tables.callbacks[rule]) for key, rule in rules.items()}
        # For each state and symbol: a reduction, or the next state.
        self.states: dict[int, dict[str, Any]] = {
            state: {str(name): reductions[id(step)] if act is Reduce else step for name, (act, step) in row.items()}
            for state, row in tables.states.items()
        }

    def run(self, start_rule: str, tokens: Iterable[Token]) -> Any:
        states, (state, last) = self.states, self.ends[start_rule]
        stack = [state]  # the first state, and then one for each value
        values: list[Any] = []
        for token in tokens:
            kind = token.type
            while type(step := states[state].get(kind)) is tuple:
                length, rule, build = step
                if build is None:
                    state = stack[-1] = states[stack[-2]][rule]
                    continue
                start = len(values) - length
                values[start:] = [build(values[start:])]
                state = states[stack[start]][rule]
                stack[start + 1 :] = [state]
                if state == last and kind == END:
                    return values[-1]
            if step is None:
                raise Unexpected(token, self._accepted(stack))
            state = step
            stack.append(state)
            values.append(token)
        raise AssertionError(f"the tokens must end with {END}")

    def _accepted(self, stack: list[int]) -> set[str]:
        """The terminals that could really come next. A state alone lists those of every context that it serves."""
        accepted = set()
        for terminal in filter(str.isupper, self.states[stack[-1]]):
            trial = list(stack)
            while type(step := self.states[trial[-1]].get(terminal)) is tuple:
                length, rule, _ = step
                trial[len(trial) - length :] = [self.states[trial[-length - 1]][rule]]
            if step is not None:
                accepted.add(terminal)
        return accepted
