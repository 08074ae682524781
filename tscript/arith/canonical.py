"""A function's integers as polynomials, with the range of each atom."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import count
from math import gcd
from typing import Any, Self

from tscript import ops
from tscript.arith.divisions import undivided
from tscript.arith.polynomials import Atom, Interval, Monomial, Polynomial, contains
from tscript.arith.ranges import range_of, upper_bounds
from tscript.core.dtypes import INT64, DType
from tscript.nodes import (
    Block,
    Buffer,
    Call,
    Expr,
    FloatImm,
    For,
    IntImm,
    Let,
    LetExpr,
    MatchBuffer,
    Node,
    PrimFunc,
    Stmt,
    Var,
    build,
)
from tscript.nodes.folding import own_effect
from tscript.nodes.traversal import bottom_up, bound_by, children, statements, with_children
from tscript.ops.records import Effect, Op
from tscript.ops.scalars import wrap

_MAX_TERMS = 16  # a longer sum is an atom, so that work stays linear in the length of a script
_MAX_INLINED = 48
_MAX_INLINED_SIZE = 8  # of a clamp or a quotient that no counter is in, such as the size of a tile
_MAX_ITERATIONS = 2**48  # no loop runs this long, so sums of counters do not wrap in int64
_RING = {ops.ADD: Polynomial.__add__, ops.SUB: Polynomial.__sub__, ops.MUL: Polynomial.__mul__}
_DIVISIONS = {ops.FLOORDIV: ops.FLOORDIV, ops.DIV: ops.FLOORDIV, ops.FLOORMOD: ops.FLOORMOD, ops.MOD: ops.FLOORMOD}


def is_index(dtype: DType) -> bool:
    return dtype.is_integer and not dtype.is_vector


def _operands(node: Node) -> Sequence[Any]:
    if type(node) is Call and node.op.is_elementwise:
        return node.args
    return [child for child in children(node) if type(child) is not Buffer]


def _product(a: Polynomial, b: Polynomial) -> Polynomial | None:
    """Products of data stay as they are written; only those of sizes and counters are multiplied out."""
    if a.terms and b.terms:
        is_small = min(len(a.terms), len(b.terms)) == 1 and a.size + b.size < _MAX_INLINED
        if not (is_small and a.is_stable and b.is_stable):
            return None
    product = a * b
    return product if all(abs(c) < 2**64 for c in (*product.terms.values(), product.constant)) else None


def _digits(form: Polynomial, divisor: int) -> tuple[Polynomial, int, Polynomial] | None:
    """`(high, radix, low)` such that the form is `high * radix + low`, `0 <= low < radix`, and `radix` divides."""
    for radix in sorted({gcd(scale, divisor) for scale in form.terms.values()} - {1, divisor}, reverse=True):
        terms = {monomial: scale // radix for monomial, scale in form.terms.items() if scale % radix == 0}
        high = Polynomial(terms, form.constant // radix)
        if contains((0, radix - 1), range_of(low := form - high * radix)):
            return high, radix, low
    return None


class Canonicalizer:
    """Each variable is defined once, so what `bind` and `bind_loop` record never needs to be taken back."""

    def __init__(self, func: PrimFunc | None = None) -> None:
        self._forms: dict[Node, Polynomial] = {}  # equal to the value modulo the width of its type
        self._atoms: dict[object, Atom] = {}
        self._order = count()
        self.loops: dict[Var, For] = {}
        self.values: dict[Var, Expr] = {}  # of bindings and block axes
        self.views: dict[Expr, MatchBuffer] = {}  # by their pointers
        self.parameters = {param.buffer for param in (func.params if func else ()) if param.buffer}
        self._sizes = {var for param in (func.params if func else ()) for var in bound_by(param)}
        for param in func.params if func else ():
            for size in param.buffer.shape if param.buffer else ():
                if isinstance(size, Var) and size not in self._forms:
                    self._variable(size, (0, size.dtype.largest_size))

    @cached_property
    def _volumes(self) -> set[object]:
        """The element count of each parameter, which is known to fit int64."""
        self._volumes = set()  # empty while they are being computed
        return {self.form(build.product(buffer.shape)).key for buffer in self.parameters}

    @classmethod
    def of(cls, func: PrimFunc) -> Self:
        """An instance that has recorded every loop and binding of the function."""
        facts = cls(func)
        facts.bind_all(func.body)
        return facts

    def bind_all(self, body: Iterable[Stmt]) -> None:
        for stmt in statements(body):
            self.bind_own(stmt)

    def bind_own(self, stmt: Node) -> None:
        """Record what a statement defines, without the statements inside it."""
        if isinstance(stmt, For) and stmt.var not in self.loops:
            self.bind_loop(stmt)
        elif isinstance(stmt, Let) and stmt.var not in self.values:
            self.bind(stmt.var, stmt.value)
        elif isinstance(stmt, Block):
            for axis in (axis for axis in stmt.axes if axis.var not in self.values):
                self.bind(axis.var, build.cast(axis.value, axis.var.dtype))
        elif isinstance(stmt, MatchBuffer):
            self.views[stmt.buffer.data] = stmt

    def is_bound(self, var: Var) -> bool:
        """Whether it is known as a parameter's size, a counter or a binding."""
        return var in self.values or var in self.loops or var in self._sizes

    def _variable(self, var: Var, interval: Interval | None = None) -> Atom:
        least, most = interval or var.dtype.limits
        effect = Effect.READS if var.mutable else Effect.PURE
        atom = Atom(var, next(self._order), (max(least, 0) if var.is_size else least, most), frozenset({var}), effect)
        self._forms[var] = Polynomial.of(atom)
        return atom

    def atom(self, var: Var) -> Atom:
        """The atom of a loop's variable."""
        return next(self.form(var).atoms())

    def bind_loop(self, loop: For) -> None:
        self.loops[loop.var] = loop
        first, stop = self.exact(loop.start), self.exact(loop.stop)
        step = (1, 1) if loop.step is None else self.interval(loop.step)
        least, most = (first, stop - 1) if step[0] > 0 else (stop + 1, first)
        if step[0] <= 0 <= step[1]:
            self._variable(loop.var)
            return
        low, high = range_of(least)[0], min(range_of(most)[1], loop.var.dtype.limits[1])
        if step[0] > 0:
            high = min(high, range_of(first)[1] + step[1] * _MAX_ITERATIONS)
        atom = self._variable(loop.var, (low, max(low, high)))
        atom.least, atom.most = (bound if bound.is_stable else None for bound in (least, most))

    def bind(self, var: Var, value: Expr, *, inlines: bool = True) -> None:
        """Record a binding. Unless `inlines`, forms keep the variable, and only the exact prover sees its value."""
        self.values[var] = value
        if not is_index(var.dtype) or var.mutable:
            return
        form = self.form(value)
        is_intricate = any(atom.size > _MAX_INLINED_SIZE for atom in form.atoms())
        is_kept = is_intricate and form.variables.isdisjoint(self.loops)
        if inlines and form.is_stable and form.size <= _MAX_INLINED and not is_kept:
            self._forms[var] = form
        else:
            self._variable(var, self.interval(value))

    def form(self, expr: Expr) -> Polynomial:
        """A form that gives `expr` when it is wrapped to its type. Anything but an integer is one atom."""
        forms = self._forms
        if expr not in forms:
            for node in bottom_up(expr, forms, _operands):
                forms[node] = self._form_of(node)
        return forms[expr]

    def exact(self, expr: Expr) -> Polynomial:
        """A form with just the value of `expr`: one atom, if its sum may wrap."""
        form = self.form(expr)
        if self._fits(form, expr.dtype):
            return form
        whole = form.expr(expr.dtype)
        if isinstance(whole, IntImm):
            return Polynomial(constant=whole.value)
        wrapped = self._new_atom(whole, ("wrapped", form.key, expr.dtype), [form])
        next(wrapped.atoms()).wraps = form
        return wrapped

    def unwrapped(self, index: Expr, counters: Iterable[Var]) -> Polynomial:
        """An index with each coefficient of the counters wrapped to its type, and their sum not.

        If the index is in range in every iteration from 0 on, then no step wraps, and this sum has the same values.
        """
        form, atoms = self.form(index), set(map(self.atom, counters))
        if index.dtype is INT64 or self._fits(form, index.dtype):
            return form
        coefficients: dict[Monomial, Polynomial] = {(): Polynomial()}
        for monomial, scale in form.terms.items():
            counting, others = (tuple(a for a in monomial if (a in atoms) is side) for side in (True, False))
            term = Polynomial({others: scale}) if others else scale
            coefficients[counting] = coefficients.get(counting, Polynomial()) + term
        total = Polynomial(constant=wrap(form.constant, index.dtype))
        for counting, coefficient in coefficients.items():
            wrapped = self.exact(coefficient.expr(index.dtype))
            total += wrapped * Polynomial({counting: 1}) if counting else wrapped
        return total

    def canonical(self, expr: Expr) -> Expr:
        form = self.form(expr)
        return form.expr(expr.dtype) if is_index(expr.dtype) else next(form.atoms()).expr

    def interval(self, expr: Expr) -> Interval:
        return range_of(self.exact(expr)) if is_index(expr.dtype) else expr.dtype.limits

    def is_plain(self, call: Call) -> bool:
        """Whether C's own operator is right: a sum or product does not overflow, or a division has no sign."""
        if not is_index(call.dtype):
            return False
        a, b = map(self.exact, call.args)
        if call.op.divides:
            return range_of(a)[0] >= 0 and range_of(b)[0] > 0
        return self._fits(_RING[call.op](a, b), call.dtype)

    def _fits(self, form: Polynomial, dtype: DType) -> bool:
        if contains(dtype.limits, form.interval()) or (dtype is INT64 and form.key in self._volumes):
            return True
        return contains(dtype.limits, range_of(form))

    def _form_of(self, node: Any) -> Polynomial:
        if type(node) is Var:
            return Polynomial.of(self._variable(node))
        if type(node) is IntImm and node.dtype.is_integer:
            return Polynomial(constant=node.value)
        operands = [self._forms[child] for child in _operands(node)]
        if type(node) is Call and is_index(node.dtype) and all(form.effect <= Effect.READS for form in operands):
            form = self._arithmetic(node, operands)
            if form is not None and len(form.terms) <= _MAX_TERMS:
                return form
        return self._opaque(node, operands)

    def _opaque(self, node: Expr, operands: list[Polynomial]) -> Polynomial:
        """One atom, which equal expressions share unless they have effects."""
        canonical = with_children(node, lambda child: self.canonical(child) if isinstance(child, Expr) else child)
        buffers = tuple(child for child in children(node) if type(child) is Buffer)
        effect = max(Effect.READS if buffers else Effect.PURE, own_effect(canonical))
        if effect is Effect.FAILS and isinstance(node, Call) and node.op.divides and self.interval(node.args[1])[0] > 0:
            effect = Effect.PURE
        key: object = node
        if effect <= Effect.READS and type(node) is not LetExpr:
            bits = node.value.hex() if type(node) is FloatImm else None  # which tell -0.0 from 0.0
            types = tuple(child.dtype for child in _operands(node))
            key = type(node), bits, node.roles.data(node), buffers, types, *(form.key for form in operands)
        form = self._new_atom(canonical, key, operands, effect, self._natural_range(node))
        if type(node) is Call and is_index(node.dtype):
            self._relate(next(form.atoms()), node)
        return form

    def _relate(self, atom: Atom, call: Call) -> None:
        """Record the bounds of an atom that are other forms."""
        if call.op is ops.CHECKED_INDEX:
            atom.most = self.exact(call.args[1]) - 1
        elif call.op in _DIVISIONS and (divisor := self.exact(call.args[1])).is_stable and divisor.interval()[0] >= 0:
            dividend = self.exact(call.args[0])
            if call.op is ops.FLOORMOD or (call.op is ops.MOD and range_of(dividend)[0] >= 0):
                atom.most = divisor - 1
            elif len(factors := list(divisor.atoms())) == 1 and divisor.key == Polynomial.of(factors[0]).key:
                # Below `k * divisor`, the quotient is below `k`.
                *_, greatest = upper_bounds(dividend, lambda each: each.most is not None)
                quotient, rest = greatest.split(factors[0])
                atom.most = quotient - 1 if rest.value == -1 and quotient.is_stable else None

    def _new_atom(
        self,
        expr: Expr,
        key: object,
        operands: list[Polynomial],
        effect: Effect = Effect.PURE,
        interval: Interval | None = None,
    ) -> Polynomial:
        if key not in self._atoms:
            variables = frozenset[Var]().union(*(form.variables for form in operands))
            effect = max([effect, *(form.effect for form in operands)])
            size = 1 + sum(form.size for form in operands)
            self._atoms[key] = Atom(expr, next(self._order), interval or expr.dtype.limits, variables, effect, size)
        return Polynomial.of(self._atoms[key])

    def _arithmetic(self, node: Call, operands: list[Polynomial]) -> Polynomial | None:
        op = node.op
        if op is ops.CAST:
            source = node.args[0]
            if not is_index(source.dtype):
                return None
            return operands[0] if node.dtype.bits <= source.dtype.bits else self.exact(source)
        if op is ops.ADD or op is ops.SUB:
            return self._rejoined(operands[0] + operands[1] * (1 if op is ops.ADD else -1))
        if op is ops.MUL:
            return _product(*operands)
        if op in _DIVISIONS and (divisor := self.exact(node.args[1]).value) and divisor > 0:
            dividend = self.exact(node.args[0])
            if _DIVISIONS[op] is op or range_of(dividend)[0] >= 0:
                return self._divide(_DIVISIONS[op], dividend, divisor, node.dtype)
        if op is ops.MIN or op is ops.MAX:
            a, b = map(self.exact, node.args)
            least, most = range_of(a - b)
            if least >= 0 or most <= 0:
                return a if (least >= 0) == (op is ops.MAX) else b
        return None

    def _divide(self, op: Op, dividend: Polynomial, divisor: int, dtype: DType) -> Polynomial:
        whole = Polynomial({m: c // divisor for m, c in dividend.terms.items() if c % divisor == 0})
        rest = dividend - whole * divisor
        least, most = range_of(rest)
        if least // divisor == most // divisor:
            return whole + least // divisor if op is ops.FLOORDIV else rest - least // divisor * divisor
        if digits := _digits(rest, divisor):
            high, radix, low = digits
            part = self._divide(op, high, divisor // radix, dtype) if contains(dtype.limits, range_of(high)) else None
            if part is not None:
                return whole + part if op is ops.FLOORDIV else part * radix + low
        if not contains(dtype.limits, (least, most)):
            whole, rest, (least, most) = Polynomial(), dividend, range_of(dividend)
        expr = Call(op, (rest.expr(dtype), IntImm(divisor, dtype)), dtype)
        interval = (least // divisor, most // divisor) if op is ops.FLOORDIV else (0, divisor - 1)
        form = self._new_atom(expr, (op, rest.key, divisor), [rest], interval=interval)
        next(form.atoms()).division = op, rest, divisor
        return whole + form if op is ops.FLOORDIV else form

    def _rejoined(self, form: Polynomial) -> Polynomial:
        """`x // c * c + x % c` is `x`, which makes a fused loop's accesses contiguous again."""
        for (atom, *others), coefficient in list(form.terms.items()):
            if atom.division and atom.division[0] is ops.FLOORMOD and not others:
                _, dividend, divisor = atom.division
                quotient = self._atoms.get((ops.FLOORDIV, dividend.key, divisor))
                if quotient and form.terms.get((quotient,)) == coefficient * divisor:
                    form += (dividend - Polynomial.of(atom) - Polynomial.of(quotient) * divisor) * coefficient
        return undivided(form) or form

    def _natural_range(self, node: Expr) -> Interval | None:
        if not isinstance(node, Call) or not is_index(node.dtype):
            return None
        op = node.op
        if op is ops.CAST:
            return (0, 1) if node.args[0].dtype.kind == "bool" else None
        if op in (ops.SELECT, ops.IF_THEN_ELSE):
            a, b = map(self.interval, node.args[1:])
            return min(a[0], b[0]), max(a[1], b[1])
        if op is ops.ABS:
            most = max(map(abs, self.interval(node.args[0])))
            return (0, most) if most <= node.dtype.limits[1] else None
        if op is ops.CHECKED_DIVISOR:
            least, most = self.interval(node.args[0])
            return least + (least == 0), max(most, least + (least == 0))
        if op is ops.CHECKED_INDEX:
            return 0, max(0, min(self.interval(node.args[0])[1], self.interval(node.args[1])[1] - 1))
        if op not in (ops.MIN, ops.MAX, ops.BIT_AND, ops.SHIFT_RIGHT, *_RING, *_DIVISIONS):
            return None
        a, b = map(self.interval, node.args)
        if op is ops.MIN or op is ops.MAX:
            pick = min if op is ops.MIN else max
            return pick(a[0], b[0]), pick(a[1], b[1])
        if op in _RING:
            x, y = map(self.exact, node.args)
            interval = _RING[op](x, y).interval()
            return interval if contains(node.dtype.limits, interval) else None
        if op is ops.BIT_AND:
            return (0, min(each[1] for each in (a, b) if each[0] >= 0)) if max(a[0], b[0]) >= 0 else None
        if op is ops.SHIFT_RIGHT and 0 <= b[0] == b[1] < node.dtype.bits:
            return a[0] >> b[0], a[1] >> b[0]
        if op is ops.FLOORMOD and b[0] >= 0:
            return 0, max(b[1] - 1, 0)
        if b[0] >= 0:
            return min(a[0], 0), max(a[1], 0)
        most = max(map(abs, a))
        return (-most, most) if op is not ops.FLOORMOD and contains(node.dtype.limits, (-most, most)) else None

    def lane_forms(self, index: Expr) -> list[Polynomial]:
        """Forms between which every lane of an index lies unless it wraps; none, if they are not known."""
        if not index.dtype.is_vector:
            form = self.form(index)
            return [form if index.dtype.kind == "int" and index.dtype.bits >= 32 else self.exact(index)]
        if isinstance(index, Call) and index.op is ops.RAMP and index.dtype.bits >= 32 and not index.dtype.scalable:
            base, stride = map(self.exact, index.args)
            return [base, base + stride * (index.dtype.lanes - 1)]
        return self.lane_forms(index.args[0]) if isinstance(index, Call) and index.op is ops.BROADCAST else []
