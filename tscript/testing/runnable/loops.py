"""One computation of an array, written as loops in the ways that people and TVM's schedules write them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tscript.testing.runnable.samples import Dice, Text

Indices = Sequence[str]


@dataclass(frozen=True)
class Stage:
    """`target[spatial] = term(spatial, [])`, or with `reduced` sizes, the terms combined from `identity` on."""

    target: str
    dtype: str
    shape: Sequence[str]
    term: Callable[[Indices, Indices], str]
    reduced: Sequence[str] = ()
    combine: str = "{} + {}"
    identity: str = "0"
    condition: Callable[[Indices, Indices], str] | None = None  # under which a term counts

    def element(self, spatial: Indices) -> str:
        return f"{self.target}[{', '.join(spatial) or '()'}]"

    def update(self, spatial: Indices, reduced: Indices, total: str | None = None) -> str:
        total, term = total or self.element(spatial), self.term(spatial, reduced)
        line = f"{total} = {self.combine.format(total, term) if self.reduced else term}"
        return f"if {self.condition(spatial, reduced)}: {line}" if self.condition else line

    def start(self, spatial: Indices) -> str:
        return f"{self.element(spatial)} = T.{self.dtype}({self.identity})"


def _heads(names: Indices, sizes: Sequence[str]) -> list[str]:
    return [f"for {name} in range({size})" for name, size in zip(names, sizes, strict=True)]


def write_stage(dice: Dice, text: Text, stage: Stage) -> None:
    spatial, reduced = [text.fresh("i") for _ in stage.shape], [text.fresh("k") for _ in stage.reduced]
    outer, inner = _heads(spatial, stage.shape), _heads(reduced, stage.reduced)
    style = dice.choice(("plain", "plain", "plain", "local", "apart", "block", "block", "scheduled"))
    if dice.one_in(5):
        dice.shuffle(outer)
    if style in ("block", "scheduled") and spatial:
        return _write_block(dice, text, stage, [*spatial, *reduced], style == "scheduled")
    if reduced and style == "apart":
        text.features.add("a reduction started in a nest of its own")
        with text.suite(*outer):
            text.line(stage.start(spatial))
        with text.suite(*dice.sample(outer + inner, len(outer + inner))):
            return text.line(stage.update(spatial, reduced))
    total = text.fresh("total") if reduced and style == "local" else None
    with text.suite(*outer):
        if total:
            text.features.add("a reduction into a local")
            text.line(f"{total}: T.local[T.{stage.dtype}] = T.{stage.dtype}({stage.identity})")
        elif reduced:
            text.line(stage.start(spatial))
        with text.suite(*inner):
            text.line(stage.update(spatial, reduced, total))
        return text.line(f"{stage.element(spatial)} = {total}") if total else None


def _write_block(dice: Dice, text: Text, stage: Stage, names: list[str], is_scheduled: bool) -> None:
    text.features.add("scheduled blocks" if is_scheduled else "blocks")
    sizes, rank = [*stage.shape, *stage.reduced], len(stage.shape)
    heads, values, guards = _heads(names, sizes), list(names), []
    if is_scheduled:
        tiles = []
        for axis in sorted({rank - 1, dice.randrange(len(sizes))}, key=lambda axis: axis == rank - 1):
            name, factor = names[axis], dice.choice((2, 3, 4, 4, 8))
            kind = dice.choice(("T.vectorized", "T.vectorized", "range") if axis == rank - 1 else ("T.unroll", "range"))
            heads[axis] = f"for {name} in range(({sizes[axis]} + {factor - 1}) // {factor})"
            tiles.append(f"for {name}_inner in {kind}({factor})")
            values[axis] = f"{name} * {factor} + {name}_inner"
            guards.append(f"{values[axis]} < {sizes[axis]}")
        heads = [heads[0].replace("range", dice.choice(("T.parallel", "range"))), *heads[1:], *tiles]
    axes = [f"v{name}" for name in names]
    with text.suite(*heads, f"with T.block({stage.target!r})"):
        for position, (var, size, value) in enumerate(zip(axes, sizes, values, strict=True)):
            text.line(f"{var} = T.axis.{'spatial' if position < rank else 'reduce'}({size}, {value})")
        if guards:
            text.line(f"T.where({' and '.join(guards)})")
        if stage.reduced:
            with text.suite("with T.init()"):
                text.line(stage.start(axes[:rank]))
        text.line(stage.update(axes[:rank], axes[rank:]))
