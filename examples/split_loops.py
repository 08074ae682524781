"""A pass of one's own. Try `tscript lower examples/softmax.py --pass examples.split_loops:split_loops --each`."""

from tscript.passes import Break, For, If, IntImm, LoopKind, PrimFunc, Var, const, rewrite, substitute, walk

FACTOR = 4


def split_loops(func: PrimFunc) -> PrimFunc:
    """Turn each plain `for i in range(n)` into a loop over tiles and a loop inside each tile."""
    return rewrite(func, lambda node: split(node) if can_split(node) else None)


def can_split(node) -> bool:
    if not isinstance(node, For) or node.kind is not LoopKind.SERIAL or node.step is not None:
        return False
    starts_at_zero = isinstance(node.start, IntImm) and node.start.value == 0
    has_fixed_stop = isinstance(node.stop, IntImm) or (isinstance(node.stop, Var) and not node.stop.mutable)
    return starts_at_zero and has_fixed_stop and not any(isinstance(each, Break) for each in walk(node.body))


def split(loop: For) -> For:
    dtype = loop.var.dtype
    outer, inner = Var(f"{loop.var.name}_outer", dtype), Var(f"{loop.var.name}_inner", dtype)
    zero, one, factor = (const(value, dtype) for value in (0, 1, FACTOR))
    index = outer * factor + inner
    guarded = If(index < loop.stop, substitute(loop.body, {loop.var: index}))
    tile = For(zero, factor, None, inner, (guarded,))
    return loop.replace(var=outer, stop=(loop.stop - one) // factor + one, body=(tile,))
