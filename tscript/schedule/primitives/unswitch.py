"""`unswitch`."""

from __future__ import annotations

from tscript.analysis.nests import mentions
from tscript.arith.analyzer import Analyzer
from tscript.nodes import Body, Expr, For, If, Scope
from tscript.schedule.counting import if_entered, settled
from tscript.schedule.errors import refusal
from tscript.schedule.handles import Loop, with_new_labels
from tscript.schedule.legality import require_no_break
from tscript.schedule.sites import Site
from tscript.schedule.state import State
from tscript.schedule.steps import primitive
from tscript.transforms.substitute import refresh, substitute


@primitive()
def unswitch(sch: State, loop: Loop) -> None:
    """Move out of a loop the `if` that starts its body: around it if the condition never changes, and before it if
    the condition can hold only in the first iteration.

    for k in range(8):           if i > 0: s[i] = 0
        if k == 0 and i > 0:     for k in range(8):
            s[i] = 0                 s[i] += A[i, k]
        s[i] += A[i, k]
    """
    site = sch.loop(loop)
    facts = site.facts
    bindings, old = settled(site.stmt, facts)
    branch, rest = old.body[0] if old.body else None, old.body[1:]
    if not isinstance(branch, If) or not can_unswitch(site):
        raise refusal("the body must start with an `if` that never changes, or holds only at the start", old)
    body: Body
    if site.scope.variation().is_invariant(branch.condition):
        others = with_new_labels(refresh((old.replace(body=(Scope(branch.orelse), *rest)),))) * bool(
            branch.orelse or rest
        )
        taken = old.replace(body=(Scope(branch.then), *rest) if rest else branch.then)
        body = (branch.replace(then=(taken,), orelse=others),)
        body = body if facts.form(branch.condition).is_stable else if_entered(old, facts, body)
    else:
        require_no_break(old, nor_continue=True)
        body = if_entered(old, facts, (substitute(branch, {old.var: old.start}), old.replace(body=rest)))
    sch.commit(site.replaced(*site.simplified((*bindings, *body))))


def can_unswitch(site: Site[For]) -> bool:
    loop = site.stmt
    if not loop.body or not isinstance(branch := loop.body[0], If):
        return False
    if not mentions(branch.condition, loop.var):
        return not site.scope.inside.opaque and site.scope.variation().is_invariant(branch.condition)
    return not branch.orelse and holds_only_at_start(branch.condition, loop, site.facts)


def holds_only_at_start(condition: Expr, loop: For, facts: Analyzer) -> bool:
    with facts.scope():
        facts.learn(condition)
        return loop.step is None and facts.is_nonnegative(
            facts.exact(loop.start) - facts.exact(loop.var), thoroughly=True
        )
