"""The loop nests that kernels are made of. Each writes its text into a chain, and gives the tensor that it fills."""

from __future__ import annotations

import math

from tscript.testing.runnable.chain import GREATEST_DATUM, Chain, Size, Tensor
from tscript.testing.runnable.loops import Indices

_MATH_TOLERANCE = 1e-5


def elementwise(chain: Chain, x: Tensor) -> Tensor:
    dice, two, zero = chain.dice, chain.constant(2), chain.constant(0)
    axes = dice.choice((range(len(x.shape)), [len(x.shape) - 1], [0]))
    shape = tuple(x.shape[axis] for axis in axes)
    y = dice.choice([each for each in chain.made if each.shape == shape] or [None]) or chain.input(*shape)
    forms = ["{x} + {y}", "{x} * {y}", "{x} * {two} - {y}", "T.max({x} + {y}, {zero})", "{x} * {x} + {y}"]
    if "float" in chain.dtype:
        forms.append("T.pow({x}, {two}) - {y}")
    form = dice.choice((*forms, "T.if_then_else({x} > {zero}, {x}, {y} * {two})", "T.min({x}, {y})"))

    def term(i: Indices, _: Indices) -> str:
        return "(" + form.format(x=x.at(*i), y=y.at(*(i[axis] for axis in axes)), two=two, zero=zero) + ")"

    return chain.compute(x.shape, 2 * max(x.bound, y.bound) ** 2, term)


def stencil(chain: Chain, x: Tensor) -> Tensor:
    axes = chain.dice.sample(range(len(x.shape)), chain.dice.randint(1, len(x.shape)))

    def term(i: Indices, _: Indices) -> str:
        def moved(axis: int, step: int) -> str:
            return x.at(*i[:axis], f"T.max(T.min({i[axis]} + {step}, {x.shape[axis]} - 1), 0)", *i[axis + 1 :])

        def ahead(axis: int, step: int) -> str:
            return x.at(*i[:axis], f"{i[axis]} + {step}", *i[axis + 1 :])

        return " + ".join(moved(a, s - 1) if clamps else ahead(a, s) for a in axes for s in (0, 1, 2))

    clamps = chain.dice.one_in(3) or any(x.shape[axis].value < 3 for axis in axes)
    shape = tuple(size + (-2 if axis in axes and not clamps else 0) for axis, size in enumerate(x.shape))
    return chain.compute(shape, 3 * len(axes) * x.bound, term)


def transpose(chain: Chain, x: Tensor) -> Tensor:
    order = list(range(len(x.shape)))[::-1] if chain.dice.one_in(2) else [*range(1, len(x.shape)), 0]
    shape = tuple(x.shape[axis] for axis in order)
    return chain.compute(shape, x.bound, lambda i, _: x.at(*(i[order.index(axis)] for axis in range(len(order)))))


def padding(chain: Chain, x: Tensor, widths: list[int] | None = None) -> Tensor:
    widths = widths or [chain.dice.choice((0, 1, 1, 2)) for _ in x.shape[1:]] + [1]

    def term(i: Indices, _: Indices) -> str:
        axes = list(zip(i, widths, x.shape, strict=True))
        inside = " and ".join(f"{w} <= {v} and {v} < {size} + {w}" for v, w, size in axes if w)
        return f"T.if_then_else({inside}, {x.at(*(f'{v} - {w}' for v, w, _ in axes))}, {chain.constant(0)})"

    return chain.compute(tuple(size + 2 * w for size, w in zip(x.shape, widths, strict=True)), x.bound, term)


def pooling(chain: Chain, x: Tensor) -> Tensor:
    """Over a window along the first axis, which is padded."""
    padded, taps = padding(chain, x, [1] + [0] * (len(x.shape) - 1)), Size(chain.dice.choice((2, 3)))

    def term(i: Indices, k: Indices) -> str:
        return padded.at(f"{i[0]} + {k[0]}", *i[1:])

    return chain.compute(x.shape, x.bound, term, (taps,), chain.dice.choice(("", "max")))


def resampling(chain: Chain, x: Tensor) -> Tensor:
    """Along one axis, at positions that are computed in floats: from the counter, or from the data."""
    dice, axis = chain.dice, chain.dice.randrange(len(x.shape))
    size, scale = x.shape[axis], dice.choice((0.25, 0.5, 1.5))
    places = chain.input(size) if dice.one_in(3) else None
    rounding, taps = dice.choice(("floor", "ceil", "trunc", "round")), dice.choice((1, 2))

    def term(i: Indices, _: Indices) -> str:
        place = f"T.{rounding}(T.Cast('float32', {places.at(i[axis]) if places else i[axis]}) * {scale} - 0.5)"
        nearest = (f"T.max(T.min(T.Cast('int32', {place}) + {tap}, {size} - 1), 0)" for tap in range(taps))
        return f"({' + '.join(x.at(*i[:axis], index, *i[axis + 1 :]) for index in nearest)})"

    return chain.compute(x.shape, taps * x.bound, term)


def reshape(chain: Chain, x: Tensor) -> Tensor:
    """To one axis or two, with the digits of an index taken in either order. It may repeat or move elements."""
    dice, sizes = chain.dice, [size.value for size in x.shape]
    repeats, shift, is_nested = dice.choice((1, 1, 1, 2, 8)), dice.choice((0, 0, 0, 1, 8)), dice.one_in(2)
    total = math.prod(sizes) * repeats
    width = dice.choice([each for each in range(1, total + 1) if total % each == 0])
    shape = dice.choice(((Size(total),), (Size(total // width), Size(width))))

    def term(i: Indices, _: Indices) -> str:
        flat = f"(({' + '.join([*(f'{row} * {width}' for row in i[:-1]), i[-1]])} + {shift}) // {repeats})"
        spans = [(math.prod(sizes[axis + 1 :]), size) for axis, size in enumerate(sizes)]
        return x.at(*(f"{flat} // {low} % {n}" if is_nested else f"{flat} % {low * n} // {low}" for low, n in spans))

    return chain.compute(shape, x.bound, term)


def clip_in_place(chain: Chain, x: Tensor) -> Tensor:
    """A store under a condition, which may or may not read the same element."""
    y, (i, heads) = chain.compute(x.shape, x.bound, lambda i, _: x.at(*i)), chain.nest(x.shape)
    tested = chain.dice.choice((y, y, x)).at(*i)
    with chain.text.suite(*heads, f"if {tested} > {chain.constant(1)}"):
        chain.text.line(f"{y.at(*i)} = {chain.constant(1)}")
    return y


def concatenation(chain: Chain, x: Tensor) -> Tensor:
    """Along the last axis, with the seam written in any of the ways to compare."""
    size, extra = x.shape[-1], chain.dice.choice((1, 3, 8, 17))
    y = chain.input(*x.shape[:-1], Size(extra))
    seam = chain.dice.choice(("{j} < {n}", "{n} > {j}", "{j} * 2 <= {n} * 2 - 1", "not {j} * 3 >= {n} * 3 - 2"))

    def term(i: Indices, _: Indices) -> str:
        is_first = seam.format(j=i[-1], n=f"({size})")
        return f"T.if_then_else({is_first}, {x.at(*i)}, {y.at(*i[:-1], f'{i[-1]} - ({size})')})"

    return chain.compute((*x.shape[:-1], size + extra), max(x.bound, y.bound), term)


def gather(chain: Chain, x: Tensor) -> Tensor:
    keys, size = chain.input(chain.size(len(x.shape) + 0.3)), x.shape[0]
    index = chain.dice.choice(("T.Cast('int32', {}) % " + str(size),) * 3 + ("T.abs(T.Cast('int32', {}))",))
    return chain.compute((*keys.shape, *x.shape[1:]), x.bound, lambda i, _: x.at(index.format(keys.at(i[0])), *i[1:]))


def reduction(chain: Chain, x: Tensor) -> Tensor:
    dice, rank = chain.dice, len(x.shape)
    gone = sorted(dice.sample(range(rank), dice.choice((1, 1, 1, rank))))
    kept, squares = [axis for axis in range(rank) if axis not in gone], dice.one_in(4)

    def term(i: Indices, k: Indices) -> str:
        element = x.at(*(index for _, index in sorted(zip(kept + gone, (*i, *k), strict=True))))
        return f"{element} * {element}" if squares else element

    shape, reduced = (tuple(x.shape[axis] for axis in axes) for axes in (kept, gone))
    return chain.compute(shape, x.bound ** (1 + squares), term, reduced, dice.choice(("", "", "", "max", "min")))


def contraction(chain: Chain, x: Tensor) -> Tensor:
    dice, axis = chain.dice, chain.dice.choice((len(x.shape) - 1,) * 3 + (max(len(x.shape) - 2, 0),))
    rest, columns = (*x.shape[:axis], *x.shape[axis + 1 :]), chain.size(len(x.shape) + 1)
    batch, order = int(len(rest) == 2 and dice.one_in(2)), dice.choice((1, 1, -1))
    y = chain.input(*rest[:batch], *(x.shape[axis], columns)[::order])
    form = dice.choice(("{0} * {1}",) * 4 + ("{1} * {0}", "({0} - {1}) * ({0} - {1})", "T.min({0}, {1})"))

    def term(i: Indices, k: Indices) -> str:
        return form.format(x.at(*i[:axis], k[0], *i[axis:-1]), y.at(*i[:batch], *(k[0], i[-1])[::order]))

    return chain.compute((*rest, columns), (x.bound + y.bound) ** 2, term, (x.shape[axis],))


def layer_by_rows(chain: Chain, x: Tensor) -> Tensor:
    """A product and its activation under one loop. A row may start from the one before, which keeps them there."""
    if len(x.shape) != 2:
        return contraction(chain, x)
    text, zero, (rows, depth), columns = chain.text, chain.constant(0), x.shape, chain.size(3)
    weights, bound = chain.input(depth, columns), rows.value * depth.value * x.bound * GREATEST_DATUM
    y, z = chain.output((rows, columns), bound, (depth,)), chain.output((rows, columns), bound)
    (i, j, k), (by_row, by_column, by_depth) = chain.nest((rows, columns, depth))
    start = f"T.if_then_else({i} > 0, {z.at(f'{i} - 1', j)}, {zero})" if chain.dice.one_in(3) else zero
    with text.suite(by_row):
        with text.suite(by_column):
            text.line(f"{y.at(i, j)} = {start}")
        with text.suite(*chain.dice.sample((by_column, by_depth), 2)):
            text.line(f"{y.at(i, j)} += {x.at(i, k)} * {weights.at(k, j)}")
        with text.suite(by_column):
            text.line(f"{z.at(i, j)} = T.max({y.at(i, j)}, {zero})")
    return z


def convolution(chain: Chain, x: Tensor) -> Tensor:
    """Over the one axis or the two beside the channels, which come first or last."""
    dice, order = chain.dice, chain.dice.choice((1, -1))
    if dice.one_in(3):
        x = padding(chain, x)
    count = max(len(x.shape) - 1, 1)
    places, channels = x.shape[::order][:count], x.shape[::order][count:]
    taps = [Size(min(dice.choice((1, 2, 3, 3)), size.value)) for size in places]
    stride = 2 if dice.one_in(4) and not chain.is_symbolic else 1
    shape = [
        size + (1 - tap.value) if stride == 1 else Size((size.value - tap.value) // stride + 1)
        for size, tap in zip(places, taps, strict=True)
    ]
    reduced, filters = (*taps, *channels), [chain.size(len(x.shape) + 2)] * len(channels)
    weights = chain.input(*(*reduced, *filters)[::order])

    def term(i: Indices, k: Indices) -> str:
        i = i[::order]
        window = [f"{i[axis]} * {stride} + {k[axis]}" for axis in range(len(taps))] + list(k[len(taps) :])
        return f"{x.at(*window[::order])} * {weights.at(*(*k, *i[len(taps) :])[::order])}"

    return chain.compute((*shape, *filters)[::order], x.bound * weights.bound, term, reduced)


def running_sum(chain: Chain, x: Tensor) -> Tensor:
    text, axis = chain.text, chain.dice.randrange(len(x.shape))
    y, (i, heads) = chain.output(x.shape, x.bound * x.shape[axis].value), chain.nest(x.shape)
    if chain.dice.one_in(2):
        before = f"T.if_then_else({i[axis]} > 0, {y.at(*i[:axis], i[axis] + ' - 1', *i[axis + 1 :])}, {{}})"
        with text.suite(*heads):
            text.line(f"{y.at(*i)} = {before.format(chain.constant(0))} + {x.at(*i)}")
        return y
    total = text.fresh("total")
    with text.suite(*heads[:axis], *heads[axis + 1 :]):
        text.line(f"{total}: T.local[T.{chain.dtype}] = {chain.constant(0)}")
        with text.suite(heads[axis]):
            text.line(f"{total} = {total} + {x.at(*i)}")
            text.line(f"{y.at(*i)} = {total}")
    return y


def skewed(chain: Chain, x: Tensor) -> Tensor:
    """Updates a copy in place, from neighbours that earlier or later iterations write."""
    dice, text = chain.dice, chain.text
    y = chain.compute(x.shape, x.bound * (2 + sum(size.value for size in x.shape)), lambda i, _: x.at(*i))
    i, steps = [text.fresh("i") for _ in x.shape], [dice.choice((-1, -1, 0, 1, 1, -2, 4)) for _ in x.shape]
    axes = list(zip(i, steps, x.shape, strict=True))
    heads = [f"for {v} in range({max(-step, 0)}, {size} - {max(step, 0)})" for v, step, size in axes]
    with text.suite(*dice.sample(heads, len(heads))):
        text.line(f"{y.at(*i)} = {y.at(*(f'{v} + {step}' for v, step, _ in axes))} + {x.at(*i)}")
    return y


def compensated_sum(chain: Chain, x: Tensor) -> Tensor:
    """Kahan's. No build may regroup it, so its data need not be whole."""
    chain.has_whole_data, text = False, chain.text
    y, (i, heads) = chain.output(x.shape[:-1], 0, x.shape[-1:]), chain.nest(x.shape)
    with text.suite(*heads[:-1]):
        for name in ("total", "lost"):
            text.line(f"{name}: T.local[T.{chain.dtype}] = {chain.constant(0)}")
        with text.suite(heads[-1]):
            for line in f"term = {x.at(*i)} - lost", "more = total + term", "lost = more - total - term":
                text.line(line)
            text.line("total = more")
        text.line(f"{y.at(*i[:-1])} = total")
    return y


def math_function(chain: Chain, x: Tensor) -> Tensor:
    chain.tolerance = _MATH_TOLERANCE
    forms = ("exp({} / 16)", "log(T.abs({}) + 2)", "tanh({})", "erf({})", "sigmoid({})", "sin({})", "cos({})")
    form = chain.dice.choice(
        (*forms, "sqrt(T.abs({}))", f"pow(T.abs({{}}), {chain.constant(chain.dice.choice((2, 3)))})")
    )
    return chain.compute(x.shape, 0, lambda i, _: f"T.{form.format(x.at(*i))}")


def softmax(chain: Chain, x: Tensor) -> Tensor:
    chain.tolerance = _MATH_TOLERANCE if chain.dtype != "float16" else 0.05
    rows, row = x.shape[:-1], x.shape[-1:]
    top = chain.compute(rows, x.bound, lambda i, k: x.at(*i, *k), row, "max")
    powers = chain.compute(x.shape, 0, lambda i, _: f"T.exp({x.at(*i)} - {top.at(*i[:-1])})")
    total = chain.compute(rows, 0, lambda i, k: powers.at(*i, *k), row)
    return chain.compute(x.shape, 0, lambda i, _: f"{powers.at(*i)} / {total.at(*i[:-1])}")


def guarded_window(chain: Chain, x: Tensor) -> Tensor:
    """A convolution along one axis whose padding is a condition around the update."""
    dice, axis = chain.dice, chain.dice.randrange(len(x.shape))
    taps, filters, reach = Size(dice.choice((2, 3))), chain.size(len(x.shape) + 2), dice.choice((1, 1, 2))
    repeats, place = Size(dice.choice((1, 2, 2))), dice.choice((0, len(x.shape)))
    weights = chain.input(taps, repeats, filters)

    def parts(i: Indices, k: Indices) -> tuple[list[str], str]:
        position = [*i[:place], *i[place + 1 :]]
        position[axis] = f"{position[axis]} + {k[0]} - {reach}"
        return position, i[place]

    def term(i: Indices, k: Indices) -> str:
        position, number = parts(i, k)
        return f"{x.at(*position)} * {weights.at(*k, number)}"

    def is_inside(i: Indices, k: Indices) -> str:
        index = parts(i, k)[0][axis]
        return f"0 <= {index} and {index} < {x.shape[axis]}"

    shape = (*x.shape[:place], filters, *x.shape[place:])
    return chain.compute(shape, x.bound * weights.bound, term, (taps, repeats), condition=is_inside)


def rounds(chain: Chain, x: Tensor) -> Tensor:
    """Temporaries of one shape that cannot be fused, of which some outlive the next."""
    earlier = [x]
    for _ in range(4):
        latest, other = earlier[-1], chain.dice.choice((earlier[-1], chain.dice.choice(earlier)))

        def term(i: Indices, _: Indices, latest: Tensor = latest, other: Tensor = other) -> str:
            mirrored, halved = latest.at(f"{x.shape[0]} - 1 - {i[0]}", *i[1:]), other.at(f"{i[0]} // 2", *i[1:])
            return f"{mirrored} - {halved} + {latest.at(*i)}"

        earlier.append(chain.compute(x.shape, 2 * latest.bound + other.bound, term))
    return earlier[-1]


def tiled_product(chain: Chain) -> Tensor:
    """A matrix product as an expert schedules it: panels, then rows, then the sum around a tile of vectors."""
    dice, text, dtype = chain.dice, chain.text, chain.dtype
    height, width, panels = dice.choice((1, 1, 2)), dice.choice((4, 4, 8, 6)), dice.choice((1, 2, 2))
    tiles, depth = dice.choice((2, 12, 12)), dice.choice((9, 16, 17))
    x, y = chain.input(Size(tiles * height), Size(depth)), chain.input(Size(depth), Size(panels * width))
    z = chain.output((x.shape[0], y.shape[1]), depth * x.bound * y.bound)
    row, column = f"tile * {height} + r", f"panel * {width} + c"
    across = [f"for panel in range({panels})", f"for tile in range({tiles})"][:: dice.choice((1, -1))]
    within = f"for r in T.unroll({height})", f"for c in T.vectorized({width})"
    is_local, changes_operand = dice.one_in(2), dice.one_in(8)
    total = "local[r, c]" if is_local else z.at(row, column)
    with text.suite(across[0] if changes_operand else across[0].replace("range", "T.parallel"), across[1]):
        if is_local:
            text.line(f"local = T.alloc_buffer(({height}, {width}), {dtype!r})")
        start, starts_inside = f"{total} = {chain.constant(0)}", dice.one_in(3)
        if not starts_inside:
            with text.suite(*within):
                text.line(start)
        with text.suite(f"for k in range({depth})", *within):
            if starts_inside:
                text.line(f"if k == 0: {start}")
            text.line(f"{total} += {x.at(row, 'k')} * {y.at('k', column)}")
        if is_local:
            with text.suite(*within):
                text.line(f"{z.at(row, column)} = {total}")
        if changes_operand:
            text.line(f"{y.at(1, 1)} = {x.at('tile', 0)}")
    return z


def wide_vectors(chain: Chain) -> Tensor:
    """Slices that may be wider than the target's vectors, and may overlap the one that is stored."""
    dice, lanes = chain.dice, chain.dice.choice((8, 16, 32))
    x = chain.input(Size(lanes * 3))
    y = chain.compute(x.shape, 4 * x.bound, lambda i, _: x.at(*i))
    with chain.text.suite("for part in range(2)"):
        target, source = (f"part * {lanes} + {dice.choice((0, 0, 1, 5))}" for _ in range(2))
        slices = [f"{start} : {start} + {lanes}" for start in (target, source)]
        chain.text.line(f"{y.at(slices[0])} = {y.at(slices[1])} + {x.at(slices[0])}")
    return y
