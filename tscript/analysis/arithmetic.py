"""What is known about a function's integers: their linear forms, their ranges, and which conditions hold."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

from tscript import ops
from tscript.analysis.linear import Atom, Interval, Linear, contains
from tscript.diagnostics import ScriptError
from tscript.dtypes import INT64, DType
from tscript.nodes import Body, Buffer, Call, Expr, FloatImm, For, IntImm, Let, LetExpr, Node, PrimFunc, Var, build
from tscript.nodes.folding import own_effect
from tscript.nodes.traversal import bottom_up, children, statements, with_children
from tscript.ops.records import Effect, Op

_MAX_TERMS = 16  # a longer sum is an atom, so that work stays linear in the length of a script
_MAX_INLINED = 48
_RECENT_FACTS = 16
_RING = (ops.ADD, ops.SUB, ops.MUL)
_DIVISIONS = {ops.FLOORDIV: ops.FLOORDIV, ops.DIV: ops.FLOORDIV, ops.FLOORMOD: ops.FLOORMOD, ops.MOD: ops.FLOORMOD}


def is_index(dtype: DType) -> bool:
    return dtype.is_integer and not dtype.is_vector


def _operands(node: Node) -> Sequence[Node]:
    if type(node) is Call and node.op.is_elementwise:
        return node.args
    return [child for child in children(node) if type(child) is not Buffer]


class Arithmetic:
    """Each variable is defined once, so what `bind` and `bind_loop` record never needs to be taken back."""

    def __init__(self, func: PrimFunc | None = None) -> None:
        self._forms: dict[Node, Linear] = {}  # equal to the value modulo the width of its type
        self._atoms: dict[Any, Atom] = {}
        self._order = count()
        self._volumes: set[object] = set()  # how many elements each parameter has, which int64 holds
        self._bound: set[Var] = set()
        self._facts: list[Linear] = []  # each is at least 0
        for param in func.params if func else ():
            for size in param.buffer.shape if param.buffer else ():
                if isinstance(size, Var) and size not in self._forms:
                    self._variable(size, (0, size.dtype.largest_size))
            if param.buffer:
                self._volumes.add(self.form(build.product(param.buffer.shape)).key)

    @classmethod
    def of(cls, func: PrimFunc) -> Arithmetic:
        """With every loop and binding of the function recorded."""
        facts = cls(func)
        facts.bind_all(func.body)
        return facts

    def bind_all(self, body: Body) -> None:
        for stmt in statements(body):
            if isinstance(stmt, For) and stmt.var not in self._bound:
                self.bind_loop(stmt)
            elif isinstance(stmt, Let) and stmt.var not in self._bound:
                self.bind(stmt.var, stmt.value)

    def _variable(self, var: Var, interval: Interval | None = None) -> Atom:
        least, most = interval or var.dtype.limits
        effect = Effect.READS if var.mutable else Effect.PURE
        atom = Atom(var, next(self._order), (max(least, 0) if var.is_size else least, most), frozenset({var}), effect)
        self._forms[var] = Linear.of(atom)
        return atom

    def atom(self, var: Var) -> Atom:
        """The atom of a loop's variable."""
        return next(self.form(var).atoms())

    def bind_loop(self, loop: For) -> None:
        self._bound.add(loop.var)
        first, stop = self.exact(loop.start), self.exact(loop.stop)
        step = (1, 1) if loop.step is None else self.interval(loop.step)
        least, most = (first, stop - 1) if step[0] > 0 else (stop + 1, first)
        if step[0] <= 0 <= step[1]:
            self._variable(loop.var)
            return
        low = self.range_of(least)[0]
        atom = self._variable(loop.var, (low, max(low, min(self.range_of(most)[1], loop.var.dtype.limits[1]))))
        atom.least, atom.most = (bound if bound.is_stable else None for bound in (least, most))

    def bind(self, var: Var, value: Expr) -> None:
        self._bound.add(var)
        if not is_index(var.dtype) or var.mutable:
            return
        form = self.form(value)
        if form.is_stable and form.size <= _MAX_INLINED:
            self._forms[var] = form
        else:
            self._variable(var, self.interval(value))

    def form(self, expr: Expr) -> Linear:
        """A form that gives `expr` when it is wrapped to its type. Anything but an integer is one atom."""
        forms = self._forms
        if expr not in forms:
            for node in bottom_up(expr, forms, _operands):
                forms[node] = self._form_of(node)
        return forms[expr]

    def exact(self, expr: Expr) -> Linear:
        """A form with just the value of `expr`: one atom, if its sum may wrap."""
        form = self.form(expr)
        if self._fits(form, expr.dtype):
            return form
        whole = form.expr(expr.dtype)
        return (
            Linear(constant=whole.value)
            if isinstance(whole, IntImm)
            else self._new_atom(whole, ("wrapped", form.key, expr.dtype), [form])
        )

    def canonical(self, expr: Expr) -> Expr:
        form = self.form(expr)
        return form.expr(expr.dtype) if is_index(expr.dtype) else next(form.atoms()).expr

    def interval(self, expr: Expr) -> Interval:
        return self.range_of(self.exact(expr)) if is_index(expr.dtype) else expr.dtype.limits

    def is_plain(self, call: Call) -> bool:
        """Whether C's own operator is right: a sum or product does not overflow, or a division has no sign."""
        if not is_index(call.dtype):
            return False
        a, b = map(self.exact, call.args)
        if call.op.divides:
            return self.range_of(a)[0] >= 0 and self.range_of(b)[0] > 0
        return self._fits(a + b if call.op is ops.ADD else a - b if call.op is ops.SUB else a * b, call.dtype)

    def _fits(self, form: Linear, dtype: DType) -> bool:
        if contains(dtype.limits, form.interval()) or (dtype is INT64 and form.key in self._volumes):
            return True
        return contains(dtype.limits, self.range_of(form))

    def _form_of(self, node: Any) -> Linear:
        if type(node) is Var:
            return Linear.of(self._variable(node))
        if type(node) is IntImm and node.dtype.is_integer:
            return Linear(constant=node.value)
        operands = [self._forms[child] for child in _operands(node)]
        if type(node) is Call and is_index(node.dtype) and all(form.effect <= Effect.READS for form in operands):
            form = self._arithmetic(node, operands)
            if form is not None and len(form.terms) <= _MAX_TERMS:
                return form
        canonical = with_children(node, lambda child: child if type(child) is Buffer else self.canonical(child))  # type: ignore[arg-type]
        buffers = tuple(child for child in children(node) if type(child) is Buffer)
        types = tuple(child.dtype for child in _operands(node))  # type: ignore[attr-defined]
        key = (
            type(node),
            node.value.hex() if type(node) is FloatImm else None,
            node.roles.data(node),
            buffers,
            types,
            *(form.key for form in operands),
        )
        effect = max(Effect.READS if buffers else Effect.PURE, own_effect(canonical))
        is_unique = effect > Effect.READS or type(node) is LetExpr
        form = self._new_atom(canonical, node if is_unique else key, operands, effect, self._natural_range(node))
        if type(node) is Call and is_index(node.dtype):
            self._relate(next(form.atoms()), node)
        return form

    def _relate(self, atom: Atom, call: Call) -> None:
        """Record the bounds of an atom that are other forms."""
        if call.op is ops.MIN or call.op is ops.MAX:
            atom.extreme = call.op, [self.exact(arg) for arg in call.args]
        elif call.op is ops.CHECKED_INDEX:
            atom.most = self.exact(call.args[1]) - 1
        elif call.op in _DIVISIONS and (divisor := self.exact(call.args[1])).is_stable and divisor.interval()[0] >= 0:
            dividend = self.exact(call.args[0])
            if call.op is ops.FLOORMOD or (call.op is ops.MOD and self.range_of(dividend)[0] >= 0):
                atom.most = divisor - 1
            elif len(factors := list(divisor.atoms())) == 1 and divisor.key == Linear.of(factors[0]).key:
                # Below `k * divisor`, the quotient is below `k`.
                quotient, rest = list(self._upper_bounds(dividend, lambda each: each.most is not None))[-1].split(
                    factors[0]
                )
                atom.most = quotient - 1 if rest.value == -1 and quotient.is_stable else None

    def _new_atom(
        self,
        expr: Expr,
        key: Any,
        operands: list[Linear],
        effect: Effect = Effect.PURE,
        interval: Interval | None = None,
    ) -> Linear:
        if key not in self._atoms:
            variables = frozenset[Var]().union(*(form.variables for form in operands))
            effect = max([effect, *(form.effect for form in operands)])
            size = 1 + sum(form.size for form in operands)
            self._atoms[key] = Atom(expr, next(self._order), interval or expr.dtype.limits, variables, effect, size)
        return Linear.of(self._atoms[key])

    def _arithmetic(self, node: Call, operands: list[Linear]) -> Linear | None:
        op = node.op
        if op is ops.CAST:
            source = node.args[0]
            return (
                None
                if not is_index(source.dtype)
                else operands[0]
                if node.dtype.bits <= source.dtype.bits
                else self.exact(source)
            )
        if op is ops.ADD or op is ops.SUB:
            return self._rejoined(operands[0] + operands[1] * (1 if op is ops.ADD else -1))
        if op is ops.MUL:
            a, b = operands
            # Products of data stay as they are written; only those of sizes and counters are multiplied out.
            expands = (
                min(len(a.terms), len(b.terms)) == 1 and a.is_stable and b.is_stable and a.size + b.size < _MAX_INLINED
            )
            product = a * b if not a.terms or not b.terms or expands else None
            return (
                product
                if product and all(abs(c) < 2**64 for c in (*product.terms.values(), product.constant))
                else None
            )
        if op in _DIVISIONS and (divisor := self.exact(node.args[1]).value) and divisor > 0:
            dividend = self.exact(node.args[0])
            if _DIVISIONS[op] is op or self.range_of(dividend)[0] >= 0:
                return self._divide(_DIVISIONS[op], dividend, divisor, node.dtype)
        if op is ops.MIN or op is ops.MAX:
            a, b = map(self.exact, node.args)
            least, most = self.range_of(a - b)
            if least >= 0 or most <= 0:
                return a if (least >= 0) == (op is ops.MAX) else b
        return None

    def _divide(self, op: Op, dividend: Linear, divisor: int, dtype: DType) -> Linear:
        whole = Linear({m: c // divisor for m, c in dividend.terms.items() if c % divisor == 0})
        rest = dividend - whole * divisor
        least, most = self.range_of(rest)
        if least // divisor == most // divisor:
            return whole + least // divisor if op is ops.FLOORDIV else rest - least // divisor * divisor
        if not contains(dtype.limits, (least, most)):
            whole, rest, (least, most) = Linear(), dividend, self.range_of(dividend)
        expr = Call(op, (rest.expr(dtype), IntImm(divisor, dtype)), dtype)
        interval = (least // divisor, most // divisor) if op is ops.FLOORDIV else (0, divisor - 1)
        form = self._new_atom(expr, (op, rest.key, divisor), [rest], interval=interval)
        next(form.atoms()).division = op, rest, divisor
        return whole + form if op is ops.FLOORDIV else form

    def _rejoined(self, form: Linear) -> Linear:
        """`x // c * c + x % c` is `x`, which makes a fused loop's accesses contiguous again."""
        for (atom, *others), coefficient in list(form.terms.items()):
            if atom.division and atom.division[0] is ops.FLOORMOD and not others:
                _, dividend, divisor = atom.division
                quotient = self._atoms.get((ops.FLOORDIV, dividend.key, divisor))
                if quotient and form.terms.get((quotient,)) == coefficient * divisor:
                    form += (dividend - Linear.of(atom) - Linear.of(quotient) * divisor) * coefficient
        return form

    def _natural_range(self, node: Expr) -> Interval | None:
        if not isinstance(node, Call) or not is_index(node.dtype):
            return None
        op = node.op
        if op is ops.CAST:
            return (0, 1) if node.args[0].dtype.kind == "bool" else None
        if op in (ops.SELECT, ops.IF_THEN_ELSE):
            a, b = map(self.interval, node.args[1:])
            return min(a[0], b[0]), max(a[1], b[1])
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
            interval = (x + y if op is ops.ADD else x - y if op is ops.SUB else x * y).interval()
            return interval if contains(node.dtype.limits, interval) else None
        if op is ops.BIT_AND:
            return (0, min(each[1] for each in (a, b) if each[0] >= 0)) if max(a[0], b[0]) >= 0 else None
        if op is ops.FLOORMOD and b[0] >= 0:
            return 0, max(b[1] - 1, 0)
        return (0, a[1]) if a[0] >= 0 and b[0] >= 0 else None

    def range_of(self, form: Linear) -> Interval:
        """Its least and greatest value, with loop bounds taken into account."""
        if not any(
            atom.division or (atom.most and atom.most.terms) or (atom.least and atom.least.terms)
            for atom in form.atoms()
        ):
            return form.interval()
        return -self._greatest(form * -1), self._greatest(form)

    def _greatest(self, form: Linear) -> int:
        return min(bound.interval()[1] for bound in self._upper_bounds(form, lambda atom: True))

    def _upper_bounds(self, form: Linear, removes: Callable[[Atom], bool]) -> Iterator[Linear]:
        """The form, then ever looser bounds with one atom fewer, latest first."""
        yield form
        kept: set[Atom] = set()
        while len(form.terms) <= 2 * _MAX_TERMS and (
            atoms := [a for a in form.atoms() if a not in kept and removes(a)]
        ):
            atom = max(atoms, key=lambda atom: atom.order)
            factor, rest = form.split(atom)
            least, most = factor.interval()
            if atom.division and atom.division[0] is ops.FLOORDIV and least == most and least % atom.division[2] == 0:
                _, dividend, divisor = atom.division
                form = rest + (dividend if least > 0 else dividend - (divisor - 1)) * (least // divisor)
            elif least >= 0:
                form = rest + factor * (atom.most or atom.interval[1])
            elif most <= 0:
                form = rest + factor * (atom.least or atom.interval[0])
            else:
                kept.add(atom)
                continue
            yield form

    def box(self, form: Linear, varies: Callable[[Atom], bool]) -> tuple[Linear, Linear] | None:
        """The least and greatest value as the atoms that vary run through their ranges, in terms of the others."""
        (*_, low), (*_, high) = self._upper_bounds(form * -1, varies), self._upper_bounds(form, varies)
        return None if any(map(varies, (*low.atoms(), *high.atoms()))) else (low * -1, high)

    def constraints(self, condition: Expr, holds: bool = True) -> list[Linear]:
        """Forms that are at least 0 wherever the condition is `holds`."""
        found: list[Linear] = []
        pending = [(condition, holds)]
        for _ in range(4 * _RECENT_FACTS):
            if not pending:
                break
            node, holds = pending.pop()
            if not isinstance(node, Call):
                continue
            if node.op is ops.NOT or node.op is ops.LIKELY:
                pending.append((node.args[0], holds == (node.op is ops.LIKELY)))
            elif node.op is (ops.AND if holds else ops.OR):
                pending += [(arg, holds) for arg in node.args]
            else:
                found += [form for form in self._comparison(node, holds) or () if form.is_stable]
        return found

    def _comparison(self, node: Call, holds: bool) -> list[Linear] | None:
        """Forms that are all at least 0 just when the comparison is `holds`."""
        if node.op not in (ops.LT, ops.LE, ops.GT, ops.GE, ops.EQ, ops.NE) or not is_index(node.args[0].dtype):
            return None
        gap = self.exact(node.args[1]) - self.exact(node.args[0])
        if node.op is ops.EQ or node.op is ops.NE:
            return [gap, gap * -1] if holds == (node.op is ops.EQ) else None
        slack = gap * (1 if node.op in (ops.LT, ops.LE) else -1) - (node.op in (ops.LT, ops.GT))
        return [slack if holds else slack * -1 - 1]

    def learn(self, condition: Expr, holds: bool = True) -> None:
        """Take a condition as known, until the enclosing `scope` ends."""
        self._facts += self.constraints(condition, holds)

    def learn_entered(self, loop: For) -> None:
        """Inside a loop, its range is not empty; so no size is zero of which its count is a product."""
        atom = self.atom(loop.var)
        if atom.least and atom.most and (room := atom.most - atom.least).terms:
            (factors, coefficient), *others = room.terms.items()
            is_product = not others and coefficient > 0 > room.constant and all(f.interval[0] >= 0 for f in factors)
            self._facts += [room, *(Linear.of(factor) - 1 for factor in factors if is_product and factors[1:])]

    @contextmanager
    def scope(self) -> Iterator[None]:
        known = len(self._facts)
        try:
            yield
        finally:
            del self._facts[known:]

    def is_nonnegative(self, form: Linear, effort: int = 4) -> bool:
        if self.range_of(form)[0] >= 0:
            return True
        lowered = [bound * -1 for bound in self._upper_bounds(form * -1, lambda atom: bool(atom.least or atom.most))]
        for bound in (form, lowered[-1]) if lowered[1:] else (form,):
            atoms = set(bound.atoms())
            related = (fact for fact in self._facts[-_RECENT_FACTS:] if not atoms.isdisjoint(fact.atoms()))
            if any(self.range_of(bound - fact)[0] >= 0 for fact in related):
                return True
        divisor = next(
            (atom.division[2] for atom in form.atoms() if atom.division and atom.division[0] is ops.FLOORDIV), 1
        )
        if divisor > 1 and self.range_of(form * divisor)[0] > -divisor:  # a multiple has no quotient left to round
            return True
        for bound in lowered if effort else ():
            for atom in bound.atoms():
                factor, rest = bound.split(atom)
                if atom.extreme and factor.value:
                    op, operands = atom.extreme
                    needs = all if (op is ops.MIN) == (factor.value > 0) else any
                    return needs(self.is_nonnegative(rest + factor * each, effort - 1) for each in operands)
        return False

    def is_within(self, index: Linear, size: Expr) -> bool:
        return self.is_nonnegative(index) and self.is_nonnegative(self.exact(size) - index - 1)

    def lane_forms(self, index: Expr) -> list[Linear]:
        """Forms between which every lane of an index lies unless it wraps; none, if they are not known."""
        if not index.dtype.is_vector:
            form = self.form(index)
            return [form if index.dtype.kind == "int" and index.dtype.bits >= 32 else self.exact(index)]
        if isinstance(index, Call) and index.op is ops.RAMP and index.dtype.bits >= 32 and not index.dtype.scalable:
            base, stride = map(self.exact, index.args)
            return [base, base + stride * (index.dtype.lanes - 1)]
        return self.lane_forms(index.args[0]) if isinstance(index, Call) and index.op is ops.BROADCAST else []

    def decide(self, comparison: Call) -> bool | None:
        """The value of a comparison of integers, where the ranges and the known conditions settle it."""
        for outcome in (True, False):
            forms = self._comparison(comparison, outcome)
            if forms is None or any(form.effect > Effect.READS for form in forms):
                continue
            if all(map(self.is_nonnegative, forms)):
                return outcome
            if len(forms) == 2 and any(self.is_nonnegative(form * -1 - 1) for form in forms):
                return not outcome
        return None


def lanes_between(start: Expr, stop: Expr, step: int) -> tuple[int, bool]:
    """How many elements a slice has, and whether that is to be multiplied by `T.vscale()`."""
    facts = Arithmetic()
    length = facts.form(stop) - facts.form(start)
    scales = [atom for atom in length.atoms() if isinstance(atom.expr, Call) and atom.expr.op is ops.VSCALE]
    if len(scales) == 1 and not length.constant and len(length.terms) == 1:
        length = length.split(scales[0])[0]
    if length.value is None or step == 0 or (lanes := -(-length.value // step)) < 1:
        raise ScriptError("a slice that is loaded or stored must have a constant, positive length", hint="use a loop")
    return lanes, bool(scales)
