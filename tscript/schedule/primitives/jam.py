"""`jam`."""

from __future__ import annotations

from itertools import groupby

from tscript import ops
from tscript.analysis.accesses import Accesses
from tscript.analysis.control import jumps
from tscript.analysis.nests import has_loops
from tscript.arith.analyzer import Analyzer
from tscript.core.dtypes import INT64
from tscript.nodes import Body, Expr, For, If, IntImm, LoopKind, Node, Stmt, Var, build
from tscript.nodes.traversal import bodies, children, rewrite
from tscript.schedule.bindings import stable_bindings, without_bindings
from tscript.schedule.counting import count_of, counter_value, if_entered, settled
from tscript.schedule.errors import conflict
from tscript.schedule.fission import separated, slots
from tscript.schedule.handles import Loop, LoopHandle
from tscript.schedule.legality import require_no_break, require_seen
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.substitute import defined_variables, free_variables, substitute

_MAX_DEPTH = 32


@primitive()
def jam(sch: State, loop: Loop, pad: bool = False) -> list[LoopHandle]:
    """Move an independent loop inside the serial loops and the branches that are the same in all of its iterations.

        for i in range(4):           s = T.alloc_buffer((4,))
            s = T.float32(0)         for i in range(4): s[i] = 0
            for k in range(n):       for k in range(n):
                s += A[i, k]             for i in range(4): s[i] += A[i, k]
            B[i] = s                 for i in range(4): B[i] = s[i]

    It gives the loops that it has become. With `pad`, those that only work on the new buffers always run for the
    largest count, and repeat their last iteration.
    """
    site = sch.loop(loop)
    require_no_break(site.stmt, nor_continue=True)
    require_seen(site, site.scope.inside)
    for found in site.carried:
        raise conflict(found, f"the iterations may depend on each other through `{found.first.buffer.name}`")
    bindings, old = settled(site.stmt, site.facts)
    jammer = _Jammer(old, site.facts)
    body = jammer.jammed(without_bindings(old.body, stable_bindings(old.body, site.facts)), 0)
    loops = jammer.finished(body, pad)
    body = rewrite(body, loops.get, lambda node: node not in loops and not isinstance(node, Expr))
    sch.commit(site.replaced(*bindings, *if_entered(old, site.facts, body)))
    return list(map(sch.loop_handle, loops.values()))


class _Jammer:
    def __init__(self, loop: For, facts: Analyzer) -> None:
        self.loop, self.facts = loop, facts
        self.size, self.slot = slots(loop, facts), Var("slot", INT64)
        self.varying = set(defined_variables(loop))
        self.pieces: list[For] = []
        self.own: set[Expr] = set()  # the memory of the new buffers

    def jammed(self, body: Body, depth: int) -> Body:
        kinds = [
            position if depth < _MAX_DEPTH and self._is_shared(stmt) else None for position, stmt in enumerate(body)
        ]
        runs = [(key, next(group)[0]) for key, group in groupby(enumerate(kinds), key=lambda pair: pair[1])]
        cuts = [start for _, start in runs[1:]]
        allocations, parts = separated(self.loop, body, cuts, self.facts, self.size, self.slot)
        self.own.update(Accesses(allocations).defined)
        result = list(allocations)
        for (key, _), part in zip(runs, parts, strict=False):
            if key is not None:
                (shared,) = part
                self.varying.difference_update([shared.var] if isinstance(shared, For) else [])
                inner = {name: self.jammed(each, depth + 1) for name, each in bodies(shared).items()}
                result.append(shared.replace(**inner))
            elif part:
                self.pieces.append(self.loop.replace(body=part))
                result.append(self.pieces[-1])
        return tuple(result)

    def _is_shared(self, stmt: Stmt) -> bool:
        is_loop = (
            isinstance(stmt, For) and stmt.kind in (LoopKind.SERIAL, LoopKind.UNROLL) and not any(jumps(stmt.body))
        )
        if not is_loop and not (isinstance(stmt, If) and has_loops((stmt,))):
            return False
        operands = [
            each for each in children(stmt) if isinstance(each, Expr) and each is not getattr(stmt, "var", None)
        ]
        is_stable = all(self.facts.form(each).is_stable for each in operands)
        return is_stable and self.varying.isdisjoint(free_variables(tuple(operands)))

    def finished(self, body: Body, pad: bool) -> dict[Node, For]:
        """Each piece with a counter of its own. Padding needs every element of the new buffers to be filled alike."""
        written = [(inside := Accesses([piece])).written - inside.defined for piece in self.pieces]
        ends_in_piece = self.pieces[-1:] == list(body[-1:])  # nothing reads the last piece's stores
        followed = written[:-1] if ends_in_piece else written
        is_apart = all(each <= self.own or each.isdisjoint(self.own) for each in followed)
        pads = pad and is_apart and isinstance(self.size, IntImm)
        return {
            piece: self._counted(piece, pads and bool(each) and each <= self.own)
            for piece, each in zip(self.pieces, written, strict=True)
        }

    def _counted(self, piece: For, is_padded: bool) -> For:
        counter, count = Var(piece.var.name, INT64), count_of(self.loop, self.facts)
        is_padded = is_padded and count.value is None
        number = build.apply(ops.MIN, counter, (count - 1).expr(INT64)) if is_padded else counter
        body = substitute(piece.body, {piece.var: counter_value(self.loop, number), self.slot: counter})
        stop = self.size if is_padded else count.expr(INT64)
        return piece.replace(start=IntImm(0, INT64), stop=stop, step=None, var=counter, body=body)
