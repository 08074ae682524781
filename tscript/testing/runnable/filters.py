"""A filter whose window reaches past the ends of an axis, in each of the ways that people write its borders."""

from __future__ import annotations

from tscript.testing.runnable.chain import Chain, Size, Tensor

_BORDERS = {  # the lines that make `at` of the position `p` on an axis of length `n`
    "clamped": ["{at} = T.min(T.max({p}, 0), {n} - 1)"],
    "chosen": ["{at} = T.if_then_else({p} >= {n}, {n} - 1, T.if_then_else({p} < 0, 0, {p}))"],
    "assigned": ["{at} = {p}", "if {at} < 0: {at} = 0", "if {at} > {n} - 1: {at} = {n} - 1"],
    "reflected": ["{at} = {p}", "if {at} < 0: {at} = -{at}", "elif {at} >= {n}: {at} = 2 * {n} - 2 - {at}"],
    "folded": ["{at} = {n} - 1 - T.abs({n} - 1 - T.abs({p}))"],
    "wrapped": ["{at} = {p} % {n}"],
    "skipped": ["{at} = {p}", "if {at} < 0 or {at} >= {n}: continue"],
    "counted": ["{at} = {p}", "if {at} == 3: continue", "if not 0 <= {at} < {n}:", " {y} += {one}", " continue"],
}


def bordered(chain: Chain, x: Tensor) -> Tensor:
    dice, text = chain.dice, chain.text
    axis = dice.choice((len(x.shape) - 1,) * 3 + (max(len(x.shape) - 2, 0),))
    taps, reach, step = dice.choice((1, 2, 3, 3, 5)), dice.choice((0, 1, 1, 2)), dice.choice((1, 1, 1, 1, 2, -1))
    y, (i, heads) = chain.output(x.shape, taps * x.bound, (Size(taps),)), chain.nest(x.shape)
    border, tap, at, size = dice.choice(list(_BORDERS)), text.fresh("k"), text.fresh("at"), x.shape[axis]
    text.features.add(f"a {border} border")
    start = f"{size} - 1 - {i[axis]}" if step < 0 else f"{i[axis]} * {step}"
    position = f"({start} + {tap} - {reach})"
    with text.suite(*heads):
        text.line(f"{y.at(*i)} = {chain.constant(0)}")
        with text.suite(f"for {tap} in range({taps})"):
            for line in _BORDERS[border]:
                text.line(line.format(at=at, p=position, n=size, y=y.at(*i), one=chain.constant(1)))
            text.line(f"{y.at(*i)} += {x.at(*i[:axis], at, *i[axis + 1 :])}")
    return y
