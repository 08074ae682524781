"""The expressions of a loop's body, for one vector of iterations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from tscript import ops
from tscript.arith.analyzer import COMPARISONS, Analyzer
from tscript.arith.canonical import is_index
from tscript.arith.polynomials import Polynomial, contains
from tscript.arith.ranges import range_of
from tscript.core.dtypes import BOOL, INT32, INT64, SIGNED, DType
from tscript.core.trampoline import Task, each
from tscript.nodes import Buffer, Call, Expr, For, IntImm, LetExpr, Load, Node, Shuffle, Store, Var, build
from tscript.nodes.folding import own_effect
from tscript.nodes.traversal import statements, walk
from tscript.ops.records import Effect
from tscript.transforms.widen.affine import AffineLanes, constant_vector
from tscript.transforms.widen.masks import Mask, any_active
from tscript.transforms.widen.obstacles import CHECKS
from tscript.transforms.widen.short_vectors import one_after_another
from tscript.transforms.widen.variance import Variance

_ORDERINGS = (ops.LT, ops.LE, ops.GT, ops.GE)


@dataclass
class Speculation:
    """Which accesses are harmless in inactive lanes too, so that they need no mask."""

    facts: Analyzer
    variance: Variance
    is_partial: bool  # whether some lanes lie past the end of the loop
    touched: list[object] = field(default_factory=list)  # the elements that every lane has accessed

    def __post_init__(self) -> None:
        loop = self.variance.loop
        counters = {s.var for s in statements(loop.body) if isinstance(s, For) and self.variance.diverges(s)}
        # In an inactive lane these may be outside the range that `facts` has for them.
        self._unbounded = (self.variance.varying | counters) - ({loop.var} if not self.is_partial else set())
        self._parameters = {buffer.data for buffer in self.facts.parameters}

    def is_touched(self, access: Load | Store) -> bool:
        return (access.buffer, self.facts.exact(access.indices[0]).key) in self.touched

    def note(self, access: Load | Store, mask: Mask) -> None:
        if mask.lanes is None and (position := self.facts.exact(access.indices[0])).is_stable:
            self.touched.append((access.buffer, position.key))

    def may_read(self, load: Load) -> bool:
        """Whether inactive lanes may load too: the element was accessed already, or lies within a parameter."""
        position = self.facts.exact(load.indices[0])
        is_bounded = position.is_stable and self._unbounded.isdisjoint(position.variables)
        is_known = is_bounded and load.buffer.data in self._parameters
        return self.is_touched(load) or (is_known and self.facts.is_within(position, load.buffer.shape[0]))

    def guarded(self, uniform: Expr, masks: Sequence[Mask]) -> Expr:
        """A uniform expression that, if it could fail, is evaluated only when a lane is active."""
        if masks[0].is_live or not any(map(self._may_fail, walk(uniform, lambda node: isinstance(node, Expr)))):
            return uniform
        return build.call(ops.IF_THEN_ELSE, any_active(masks), uniform, build.const(0, uniform.dtype))

    def _may_fail(self, node: Node) -> bool:
        return not self.may_read(node) if isinstance(node, Load) else own_effect(node) > Effect.PURE


class Vector:
    """Lane `l` does the iteration `base + l`. What is equal in all lanes stays a scalar until `spread` is called."""

    def __init__(self, speculation: Speculation, base: Expr, lanes: int, bits: int) -> None:
        self.speculation, self.facts, self.variance = speculation, speculation.facts, speculation.variance
        self.base, self.lanes, self.bits = base, lanes, bits
        self.affine = AffineLanes(self.facts, self.variance, base, lanes)
        self.variables: dict[Node, Var] = {}
        self.columns: dict[Node, list[Expr]] = {}  # for the variable of a short vector, a vector for each element
        self.temporaries: dict[Node, Buffer] = {}  # by pointer; element `e` of lane `l` is at `e * lanes + l`
        self.uses_masks = False  # whether an access to memory has a mask

    def wide(self, dtype: DType) -> DType:
        return dtype.with_lanes(self.lanes)

    def counting_type(self, reach: int) -> DType:
        """Integers that hold `reach`, and whose comparison gives a mask of the width that the values need."""
        return next(dtype for dtype in SIGNED if dtype.bits >= self.bits and reach <= dtype.limits[1])

    def spread(self, value: Expr) -> Expr:
        return build.broadcast(value, self.wide(value.dtype))

    def define(self, var: Var, dtype: DType) -> Var:
        self.variables[var] = var.replace(dtype=dtype, is_size=False)
        return self.variables[var]

    def vector(self, expr: Expr, mask: Mask) -> Task[Expr]:
        return self.spread((yield self.value(expr, mask)))

    def value(self, expr: Expr, mask: Mask) -> Task[Expr]:
        if not self.variance.varies(expr):
            return self.speculation.guarded(expr, [mask])
        if is_index(expr.dtype) and (affine := self.affine.of(self.facts.form(expr))):
            return affine.expr(expr.dtype)
        if isinstance(expr, Load):
            return (yield from self._load(expr, mask))
        if isinstance(expr, LetExpr):
            value = yield self.value(expr.value, mask)
            var = self.define(expr.var, value.dtype) if self.variance.varies(expr.var) else expr.var
            return LetExpr(value, var, (yield self.value(expr.body, mask)))
        if isinstance(expr, Shuffle):
            return self.columns[expr.vectors[0]][expr.picks[0]]
        if not isinstance(expr, Call):
            return self.variables[expr]
        if expr.op is ops.DOT_PRODUCT:
            factors = [one_after_another(arg, self.affine) for arg in expr.args[:2]]
            return build.call(expr.op, *factors, (yield self.vector(expr.args[2], mask)))
        if expr.op.lazy:
            return (yield from self._lazy(expr, mask))
        if expr.op in CHECKS:
            return (yield from self._check(expr, mask))
        if (promoted := _promoted(expr, self.facts)) is not None:
            return (yield from self.value(promoted, mask))
        if expr.op in _ORDERINGS and (ordering := self._ordering(expr)) is not None:
            return ordering
        expr = _compared_in_int32(expr)
        return self._applied(expr, (yield each(self.value(arg, mask) for arg in expr.args)), mask)

    def _applied(self, call: Call, args: list[Expr], mask: Mask) -> Expr:
        if own_effect(call) is Effect.FAILS:  # the divisor of an inactive lane may be zero
            args = [args[0], mask.select(self.spread(args[1]), build.const(1, self.wide(call.dtype)))]
        if not any(arg.dtype.is_vector for arg in args):
            return call.replace(args=tuple(args))
        if not call.op.is_elementwise:
            return self._by_lane(call, args)
        if (ramp := _as_ramp(call, args)) is not None:
            return ramp
        return call.replace(args=tuple(map(self.spread, args)), dtype=self.wide(call.dtype))

    def _by_lane(self, call: Call, args: list[Expr]) -> Expr:
        names = [Var("operand", arg.dtype) for arg in args]
        calls = (call.replace(args=tuple(lane_of(name, lane) for name in names)) for lane in range(self.lanes))
        result: Expr = Shuffle(tuple(calls), tuple(range(self.lanes)))
        for arg, name in reversed(list(zip(args, names, strict=True))):
            result = LetExpr(arg, name, result)
        return result

    def _ordering(self, comparison: Call) -> Expr | None:
        """A comparison of counters in lanes that are as narrow as a mask's, since counters are often int64."""
        slacks = self.facts.constraints(comparison)
        affine = self.affine.of(slacks[0]) if slacks else None
        if not (affine and affine.distances and contains((-(2**62), 2**62), range_of(affine.first))):
            return None
        reach = max(map(abs, affine.distances)) + 1
        if not 1 < reach < 2**30:
            return None
        slack = build.apply(ops.MAX, build.apply(ops.MIN, affine.first.expr(INT64), reach), -reach)
        dtype = self.counting_type(reach)
        needed = constant_vector(tuple(-each for each in affine.distances), dtype)
        return build.call(ops.LE, needed, self.spread(build.cast(slack, dtype)))

    def _check(self, check: Call, mask: Mask) -> Task[Expr]:
        if check.op is ops.CHECKED_DIVISOR:
            divisor = mask.select((yield self.vector(check.args[0], mask)), build.const(1, self.wide(check.dtype)))
            return build.call(check.op, divisor, check.args[1], span=check.span)
        operand, bound, place = check.args
        is_cast = isinstance(operand, Call) and operand.op is ops.CAST and is_index(operand.args[0].dtype)
        is_narrow = is_cast and contains(INT32.limits, operand.args[0].dtype.limits)
        if is_narrow and contains(INT32.limits, self.facts.interval(bound)):  # half as many vectors to compare
            operand, bound = build.cast(operand.args[0], INT32), self.facts.canonical(build.cast(bound, INT32))
        index = mask.select((yield self.vector(operand, mask)), build.const(0, self.wide(operand.dtype)))
        size = yield self.value(bound, mask)
        if mask.lanes is not None and self.facts.interval(bound)[0] < 1:
            size = mask.select(self.spread(size), build.const(1, self.wide(size.dtype)))
        return build.cast(build.call(check.op, index, size, place, span=check.span), self.wide(check.dtype))

    def _lazy(self, call: Call, mask: Mask) -> Task[Expr]:
        first = yield self.value(call.args[0], mask)
        is_uniform = not first.dtype.is_vector
        arms, known = [], len(self.speculation.touched)
        for position, arm in enumerate(call.args[1:]):
            chosen = first if call.op is not ops.OR and not position else build.negated(first)
            arms.append((yield self.value(arm, mask if is_uniform else mask.narrowed(chosen))))
            del self.speculation.touched[known:]
        if not any(arg.dtype.is_vector for arg in (first, *arms)):
            return call.replace(args=(first, *arms))
        if len(arms) == 1 and not is_uniform:
            return build.call(call.op, first, self.spread(arms[0]))
        if len(arms) == 1:
            arms = [arms[0], build.FALSE] if call.op is ops.AND else [build.TRUE, arms[0]]
        return build.call(ops.IF_THEN_ELSE if is_uniform else ops.SELECT, first, *map(self.spread, arms))

    def place(self, access: Load | Store, mask: Mask) -> Task[tuple[Buffer, Expr]]:
        """The buffer and the index of an access."""
        index = yield self.value(self._with_narrow_offsets(access.indices[0]), mask)
        if (temporary := self.temporaries.get(access.buffer.data)) is None:
            return access.buffer, index
        start = build.cast(index, INT64.like(index.dtype)) * self.lanes
        if index.dtype.is_vector:
            return temporary, start + build.ramp(IntImm(0, INT64), IntImm(1), self.lanes)
        return temporary, build.ramp(start, IntImm(1), self.lanes)

    def _with_narrow_offsets(self, index: Expr) -> Expr:
        """An index from data as a uniform start and offsets in int32, which a gather takes, if those cannot wrap."""
        form = self.facts.form(index)
        if index.dtype is not INT64 or form.effect > Effect.READS or self.affine.of(form):
            return index
        terms = form.terms.items()
        offsets = Polynomial(
            {atoms: scale for atoms, scale in terms if any(self.variance.varies(a.expr) for a in atoms)}
        )
        is_narrow = all(atom.expr.dtype.bits <= 32 for atom in offsets.atoms())
        if not (offsets.terms and is_narrow and contains(INT32.limits, offsets.interval())):
            return index
        return (form - offsets).expr(INT64) + build.cast(offsets.expr(INT32), INT64)

    def _load(self, load: Load, mask: Mask) -> Task[Expr]:
        buffer, index = yield self.place(load, mask)
        self.speculation.note(load, mask)
        if mask.lanes is not None and not self.speculation.may_read(load):
            self.uses_masks = True
            return load.replace(buffer=buffer, indices=(self.spread(index),), predicate=mask.lanes)
        repeated = self._repeated(load) if buffer is load.buffer else None
        return load.replace(buffer=buffer, indices=(index,)) if repeated is None else repeated

    def _repeated(self, load: Load) -> Expr | None:
        """A load whose lanes share a few neighbouring elements, as in `A[i // 2]`."""
        affine = self.affine.of(self.facts.form(load.indices[0]))
        if affine is None or not any(affine.offsets):
            return None
        least, count = min(affine.offsets), len(set(affine.offsets))
        if max(affine.offsets) - least >= count:
            return None
        run = build.ramp((affine.first + least).expr(load.indices[0].dtype), IntImm(1), count)
        return Shuffle((load.replace(indices=(run,)),), tuple(offset - least for offset in affine.offsets))

    def all_lanes(self) -> Expr:
        return build.const(1, self.wide(BOOL))


def lane_of(value: Expr, lane: int) -> Expr:
    return Shuffle((value,), (lane,)) if value.dtype.is_vector else value


def _promoted(cast: Call, facts: Analyzer) -> Expr | None:
    """A cast of an integer that goes through int32, from which every CPU converts whole vectors.

    A field of a narrow integer is taken after it is widened, so that its fields share one widening.
    """
    if cast.op is not ops.CAST or not (inner := cast.args[0]).dtype.is_integer:
        return None
    if cast.dtype.kind == "float" and inner.dtype is not INT32 and contains(INT32.limits, facts.interval(inner)):
        return build.cast(build.cast(inner, INT32), cast.dtype)
    if not isinstance(inner, Call) or inner.op not in (ops.BIT_AND, ops.SHIFT_RIGHT):
        return None
    keeps_values = inner.dtype.bits < 32 and cast.dtype.is_integer and contains(cast.dtype.limits, inner.dtype.limits)
    if not (keeps_values and isinstance(inner.args[1], IntImm)):
        return None
    return build.call(inner.op, *(build.cast(arg, cast.dtype) for arg in inner.args))


def _compared_in_int32(call: Call) -> Call:
    """A comparison in int64 of operands that were narrower needs only half the registers."""
    if call.op not in COMPARISONS or call.args[0].dtype is not INT64:
        return call
    operands = [arg.args[0] if isinstance(arg, Call) and arg.op is ops.CAST else arg for arg in call.args]
    ranges = ((each.value, each.value) if isinstance(each, IntImm) else each.dtype.limits for each in operands)
    if not all(each.dtype.is_integer for each in operands) or not all(contains(INT32.limits, each) for each in ranges):
        return call
    return call.replace(args=tuple(build.cast(each, INT32) for each in operands))


def _as_ramp(call: Call, args: list[Expr]) -> Expr | None:
    """The sum of a ramp and a scalar that has no stable form, such as a checked index of a row."""
    ramps = [arg for arg in args if isinstance(arg, Call) and arg.op is ops.RAMP]
    if call.op not in (ops.ADD, ops.SUB) or not ramps or all(arg.dtype.is_vector for arg in args):
        return None
    (ramp,) = ramps
    first = call.replace(args=tuple(ramp.args[0] if arg is ramp else arg for arg in args))
    is_subtracted = call.op is ops.SUB and ramp is args[1]
    return build.ramp(first, IntImm(0, first.dtype) - ramp.args[1] if is_subtracted else ramp.args[1], ramp.dtype.lanes)
