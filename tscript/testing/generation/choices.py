"""Where the generator's decisions come from."""

from __future__ import annotations

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


class Choices(ABC):
    @abstractmethod
    def below(self, limit: int) -> int:
        """An integer from 0 up to, but not including, `limit`."""

    def part(self, make: Callable[[], Item]) -> Item:
        """`make()`, whose choices belong together: shrinking may delete them, or put an inner part in their place."""
        return make()

    def pick(self, options: Sequence[Item]) -> Item:
        return options[self.below(len(options))]

    def one_in(self, count: int) -> bool:
        return self.below(count) == count - 1

    def maybe(self, make: Callable[[], Item], one_in: int = 4) -> Item | None:
        return self.part(lambda: make() if self.one_in(one_in) else None)

    def several(self, make: Callable[[], Item], most: int) -> tuple[Item, ...]:
        """Up to `most` items. Each says that it is there, so deleting its choices leaves the others as they are."""
        items: list[Item] = []
        for _ in range(most):
            made = self.part(lambda: [make()] if self.below(most + 1) else [])
            if not made:
                break
            items += made
        return tuple(items)


class SeededChoices(Choices):
    """Many times faster than Hypothesis, for long runs, but with no shrinking."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)

    def below(self, limit: int) -> int:
        return self._random.randrange(limit)
