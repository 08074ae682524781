"""Expressions as the arguments of steps: text in the names that are in scope at a loop."""

from __future__ import annotations

from tscript.core.diagnostics import ScriptError
from tscript.nodes import Block, Buffer, Expr, Node, PrimFunc, Return, Stmt, Var, build
from tscript.nodes.traversal import bodies, bound_by, statements, walk
from tscript.parser import parse
from tscript.schedule.errors import refusal
from tscript.schedule.sites import Site
from tscript.transforms.substitute import defined_variables, free_variables, substitute

Value = Expr | int | str


def names_at(site: Site[Stmt]) -> dict[str, Var | Buffer]:
    """The names defined before a statement and in it. The second of one name gets `_1` after it, and so on."""
    enclosing = set(site.around)
    definers: list[Node] = [*site.func.params, *(s for s in site.earlier() if s in enclosing or not bodies(s))]
    names: dict[str, Var | Buffer] = {}
    seen: set[Node] = set()
    for node in (*definers, *statements(site.stmt)):
        buffer = getattr(node, "buffer", None)
        defined = [axis.var for axis in node.axes] if isinstance(node, Block) else bound_by(node)
        found: list[Var | Buffer] = [buffer] if isinstance(buffer, Buffer) else []
        for each in (*found, *(var for var in defined if var.dtype.is_number)):
            if each not in seen:
                seen.add(each)
                stem = each.name if each.name.isidentifier() and each.name != "T" else "v"
                free = (name for n in range(len(names) + 1) if (name := f"{stem}_{n}" if n else stem) not in names)
                names[next(free)] = each
    return names


def expression(value: Value, site: Site[Stmt]) -> Expr:
    return read(value, names_at(site)) if isinstance(value, str) else build.literal(value)


def read(text: str, names: dict[str, Var | Buffer]) -> Expr:
    try:
        func = parse(f"@T.prim_func\ndef f():\n    return ({text})", extra_vars=names, check=False)
    except ScriptError as error:
        raise refusal(f"in `{text}`: {error.message}", hint=error.hint) from None
    match func:
        case PrimFunc(body=(Return(value=Expr() as value),)):
            return value
    raise refusal(f"`{text}` is not one expression")


def written(value: Expr, names: dict[str, Var | Buffer]) -> str:
    """The text that `read` takes."""
    used = set(walk(value))
    variables = {old: old.replace(name=name) for name, old in names.items() if old in used and isinstance(old, Var)}
    buffers = {old: name for name, old in names.items() if old in used and isinstance(old, Buffer)}
    renamed = {old: build.new_buffer(name, [1] * len(old.shape), old.dtype) for old, name in buffers.items()}
    return substitute(substitute(value, renamed), variables).script().strip().splitlines()[-1]


def integer_before(value: Value, site: Site[Stmt]) -> Expr:
    """An integer that is known before a statement."""
    require_known_before(found := expression(value, site), site)
    if not found.dtype.is_integer:
        raise refusal(f"`{found.script()}` is not an integer", site.stmt)
    return found


def require_known_before(value: Expr, site: Site[Stmt]) -> None:
    """The expression must have one value throughout a statement, and be safe to compute before it."""
    if not value.dtype.is_number or value.dtype.is_vector:
        raise refusal(f"`{value.script()}` is not a number", site.stmt)
    if inner := set(defined_variables(site.stmt)).intersection(free_variables(value)):
        raise refusal(f"`{inner.pop().name}` has no value before the loop", site.stmt)
    if not site.facts.form(value).is_stable:
        raise refusal(f"`{value.script()}` reads data or may fail", site.stmt, "give it a name before the loop")
