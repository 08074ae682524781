"""Whether linear constraints over bounded integers have a solution, found with a bounded effort."""

from __future__ import annotations

from collections.abc import Hashable
from math import gcd

from tscript.arith.polynomials import Interval

Sum = dict[Hashable, int]  # coefficients by unknown; the constant is under the key None
_ROUNDS = 12
_BRANCHES = 150


class System:
    def __init__(self) -> None:
        self.ranges: dict[Hashable, Interval] = {None: (1, 1)}
        self._rows: list[list[tuple[Hashable, int]]] = []
        self._contradictory = False

    def at_least_zero(self, total: Sum) -> None:
        divisor = gcd(*(c for unknown, c in total.items() if unknown is not None)) or 1
        self._rows.append([(unknown, c // divisor) for unknown, c in total.items() if c // divisor])

    def is_zero(self, total: Sum) -> None:
        divisor = gcd(*(c for unknown, c in total.items() if unknown is not None))
        self._contradictory |= bool(total.get(None, 0) % divisor if divisor else total.get(None, 0))
        self.at_least_zero(total)
        self.at_least_zero(combine({}, total, -1))

    def solvable(self) -> bool | None:
        """None where the search gave up."""
        pending = [] if self._contradictory else [dict(self.ranges)]
        for _ in range(_BRANCHES):
            if not pending:
                return False
            ranges = pending.pop()
            if not self._narrow(ranges):
                continue
            unsettled = [row for row in self._rows if sum(c * ranges[unknown][c < 0] for unknown, c in row) < 0]
            if not unsettled:
                return True
            widths = {
                u: ranges[u][1] - ranges[u][0] for row in unsettled for u, _ in row if ranges[u][0] < ranges[u][1]
            }
            if widths:
                unknown = min(widths, key=widths.__getitem__)
                low, high = ranges[unknown]
                near = max(low, min(high, 0))
                pieces = (low, near - 1), (near + 1, high), (near, near)
                pending += [ranges | {unknown: piece} for piece in pieces if piece[0] <= piece[1]]
        return None

    def _narrow(self, ranges: dict[Hashable, Interval]) -> bool:
        for _ in range(_ROUNDS):
            changed = False
            for row in self._rows:
                slack = sum(c * ranges[unknown][c > 0] for unknown, c in row)
                if slack < 0:
                    return False
                for unknown, c in row:
                    low, high = ranges[unknown]
                    if (room := slack // abs(c)) < high - low:
                        ranges[unknown] = (high - room, high) if c > 0 else (low, low + room)
                        changed = True
            if not changed:
                break
        return True


def combine(first: Sum, second: Sum, factor: int = 1) -> Sum:
    """`first + second * factor`."""
    return first | {unknown: first.get(unknown, 0) + c * factor for unknown, c in second.items()}
