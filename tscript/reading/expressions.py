"""Evaluates an expression: to a plain value where Python could, and to IR where a run-time value takes part."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from inspect import Signature
from types import GeneratorType
from typing import Any

from tscript import ops
from tscript.core.diagnostics import ScriptError
from tscript.core.dtypes import FLOAT64
from tscript.core.trampoline import Task
from tscript.nodes import Assign, Buffer, Expr, If, IntImm, LetExpr, Local, StringImm, Var, build
from tscript.nodes.build import describe
from tscript.nodes.folding import can_drop
from tscript.reading import arrays, comprehensions, host, lists, members, narrowing, numbers
from tscript.reading.context import MISSING, Context, Names
from tscript.reading.evaluation import HANDLERS, evaluate, placed
from tscript.reading.forms.numpy import NUMPY
from tscript.reading.forms.python import BUILTINS, format_value
from tscript.reading.joins import Joined, share
from tscript.reading.namespaces import USUAL_NAMES
from tscript.reading.reductions import REDUCTIONS
from tscript.reading.routines import routine
from tscript.reading.signatures import bound_arguments, signature_of
from tscript.reading.specials import Special
from tscript.reading.unbound import Unbound, as_function, hidden_by_loop, of_attribute, undefined, unknown
from tscript.reading.values import (
    ConstantArray,
    GrowingList,
    Meta,
    Slices,
    TypeName,
    Unknown,
    as_bool,
    as_dtype,
    names_a_type,
)
from tscript.reading.views import settled
from tscript.syntax import tree

RUN_TIME = (Expr, Slices, Buffer, Meta, arrays.Elementwise)
_MAY_BE_ARRAYS = frozenset({Slices, Buffer, arrays.Elementwise, ConstantArray})
_NOT_ELEMENTWISE = ("is", "is not", "in", "not in", "and", "or")
_UNSHARED = frozenset({Buffer, int, float, bool})
_INDEXED = frozenset({Buffer, list, tuple, dict, ConstantArray})  # only the item that is picked counts as work


def _literal(context: Context, syntax: tree.Literal) -> Any:
    return syntax.value


def _name(context: Context, syntax: tree.Name) -> Any:
    value = context.names.find(syntax.name)
    if type(value) is Var:
        if value in context.hidden_by_loop:
            share(context, syntax.name, value)
            raise hidden_by_loop(syntax)
        return narrowing.as_narrowed(context, value) if context.narrowed else value
    if type(value) in _UNSHARED or isinstance(value, Special):
        return value
    if value is MISSING:
        return _implicit_name(context, syntax)
    if isinstance(value, Joined):
        return value.used(context, syntax.name)
    if isinstance(value, Unknown):
        raise unknown(syntax, value)
    placed(syntax, host.weigh, context, value)
    return value


def _implicit_name(context: Context, syntax: tree.Name) -> Var | Special:
    """A name that no scope has: a size that a string brought in, a namespace, or a builtin."""
    name = syntax.name
    if name in context.sizes:
        return context.sizes[name]
    if (known := USUAL_NAMES.get(name) or BUILTINS.get(name)) and not (context.is_generic and name in context.ended):
        return known
    share(context, name, context.ended.get(name))
    raise undefined(context, syntax)


def _attribute(context: Context, syntax: tree.Attribute) -> Any:
    if type(syntax.owner) is not tree.Name:
        return _nested_attribute(context, syntax)
    try:
        return _member(context, _name(context, syntax.owner), syntax)
    except Unbound as error:
        raise of_attribute(error, syntax) from None


def _nested_attribute(context: Context, syntax: tree.Attribute) -> Task[Any]:
    try:
        return _member(context, (yield evaluate(context, syntax.owner)), syntax)
    except Unbound as error:
        raise of_attribute(error, syntax) from None


def _member(context: Context, owner: Any, syntax: tree.Attribute) -> Any:
    try:
        return members.attribute(context, owner, syntax.name)
    except ScriptError as error:
        raise error.at(syntax.span) from None


def call(context: Context, syntax: tree.Call, is_statement: bool = False) -> Task[Any]:
    try:
        callee = yield evaluate(context, syntax.callee)
    except Unbound as error:
        raise as_function(error, syntax.callee) from None
    argument: Callable[..., Any] = handed_on if getattr(type(callee), "takes_unknowns", False) else evaluate
    if context.is_generic:
        argument = comprehensions.reader_for(callee, syntax) or argument
    args: list[Any] = []
    keywords: dict[str, Any] = {}
    try:
        for arg in syntax.args:
            if type(arg) is tree.Literal and not keywords:
                args.append(arg.value)
            elif type(arg) is tree.Pair:
                for key, value in (yield _entries(context, arg, argument)).items():
                    if key in keywords or not isinstance(key, str):
                        raise ScriptError(f"the keyword {key!r} is given twice, or is not a name", arg.span)
                    keywords[key] = value
            elif type(arg) is tree.Starred:
                args += host.items(context, (yield evaluate(context, arg.value)))
            elif keywords:
                raise ScriptError("an argument without a keyword cannot follow one with a keyword", arg.span)
            else:
                checkpoint = context.checkpoint()
                value = yield argument(context, arg)
                _keep_order(context, checkpoint, args)
                args.append(value)
        if not isinstance(callee, Special):
            hint = "index it with square brackets" if isinstance(callee, Buffer) else None
            raise ScriptError(f"{describe(callee)} cannot be called", hint=hint)
        context.span = syntax.span
        result = (callee.call_as_statement if is_statement else callee.call)(context, args, keywords)
        return (yield result) if type(result) is GeneratorType else result
    except ScriptError as error:
        raise error.at(syntax.span) from None


def handed_on(context: Context, syntax: tree.Syntax) -> Any:
    """A value that only gets another name. A missing argument stays so, until it shows which attribute is wanted."""
    value = context.names.find(syntax.name) if type(syntax) is tree.Name else None
    return value if isinstance(value, Unknown) and value.parameter else evaluate(context, syntax)


def _subscript(context: Context, syntax: tree.Subscript) -> Task[Any]:
    owner = context.names.find(syntax.owner.name) if type(syntax.owner) is tree.Name else None
    if type(owner) not in _INDEXED:
        owner = yield evaluate(context, syntax.owner)
    index = yield evaluate(context, syntax.index)
    try:
        context.span = syntax.span
        return members.subscript(context, owner, index, syntax.span)
    except ScriptError as error:
        raise error.at(syntax.span) from None


def _slice(context: Context, syntax: tree.Slice) -> Task[slice]:
    parts = []
    for part in syntax.parts:
        parts.append(None if part is None else (yield evaluate(context, part)))
    return slice(*parts)


def _sequence(context: Context, syntax: tree.Tuple | tree.List | tree.Set) -> Task[Any]:
    items = []
    for item in syntax.items:
        if type(item) is tree.Starred:
            items += placed(item, host.items, context, (yield evaluate(context, item.value)))
        else:
            checkpoint = context.checkpoint()
            value = yield evaluate(context, item)
            _keep_order(context, checkpoint, items)
            items.append(value)
    if type(syntax) is tree.Set:  # its distinct items, in the order in which they are written
        return tuple(placed(syntax, host.attempt, dict.fromkeys, items))
    if type(syntax) is tree.Tuple:
        return tuple(items)
    return placed(syntax, lists.new, context, syntax, items) if syntax in context.growing else items


def _entries(context: Context, pair: tree.Pair, value_of: Callable[..., Any] = evaluate) -> Task[Any]:
    key = None if pair.key is None else (yield evaluate(context, pair.key))
    value = yield (value_of if pair.key else evaluate)(context, pair.value)
    if pair.key is None and not isinstance(value, dict):
        raise ScriptError(f"`**` unpacks a dict, not {describe(value)}", pair.span)
    return placed(pair, host.attempt, dict, value if pair.key is None else [(key, value)])


def _dict(context: Context, syntax: tree.Dict) -> Task[dict[Any, Any]]:
    result: dict[Any, Any] = {}
    for entry in syntax.entries:
        result |= yield _entries(context, entry)
    return result


def _starred(context: Context, syntax: tree.Starred) -> Any:
    raise ScriptError("`*` unpacks only inside a call, a list or a tuple", syntax.span)


def _keep_order(context: Context, checkpoint: tuple[int, int], earlier: list[Any]) -> None:
    """If an operand needed statements, the `earlier` ones that those might disturb are evaluated before them."""
    if statements := context.prepared_since(checkpoint):
        for position, each in enumerate(earlier):
            if isinstance(each, Expr) and each.dtype.is_number and (context.is_generic or not can_drop(each)):
                earlier[position] = settled(context, each, "operand")
        context.prepare(*statements)


def _unary(context: Context, syntax: tree.Unary) -> Task[Any]:
    value = yield evaluate(context, syntax.operand)
    if not isinstance(value, RUN_TIME):
        return placed(syntax, host.unary, syntax.symbol, value)
    if syntax.symbol != "not":
        return placed(syntax, arrays.mapped, context, partial(_prefixed, context, syntax), [value])
    opposite = placed(syntax, build.prefix, "not", placed(syntax, as_bool, numbers.truth(context, value)), syntax.span)
    return narrowing.note_not(context, opposite, value)


def _prefixed(context: Context, syntax: tree.Unary, value: Any) -> Expr:
    (operand,) = numbers.widened(context, [value], "" if syntax.symbol == "~" else syntax.symbol)
    return build.prefix(syntax.symbol, operand, syntax.span)


def operate(context: Context, syntax: tree.Binary | tree.Update, left: Any, right: Any) -> Any:
    symbol = syntax.symbol
    try:
        may_map = (type(left) in _MAY_BE_ARRAYS or type(right) in _MAY_BE_ARRAYS) and symbol not in _NOT_ELEMENTWISE
        if may_map and (arrays.is_array(context, left) or arrays.is_array(context, right)):
            context.span = syntax.span
            return _on_arrays(context, syntax, left, right)
        if context.is_generic and (result := _as_in_python(context, syntax, left, right)) is not MISSING:
            return result
        is_membership = symbol in ("in", "not in") and isinstance(right, tuple | list)
        if is_membership and any(isinstance(each, Expr) for each in (left, *right)):
            found = _is_among(build.literal(left), right)
            return found if symbol == "in" else build.prefix("not", found)
        if not (isinstance(left, RUN_TIME) or isinstance(right, RUN_TIME)):
            return host.binary(context, symbol, left, right)
        if symbol in ("is", "is not"):
            value, other = (right, left) if left is None else (left, right)
            return narrowing.is_none(context, symbol, value, other)
        return numbers.infix(context, symbol, left, right, syntax.span)
    except ScriptError as error:
        raise error.at(syntax.span) from None


def _on_arrays(context: Context, syntax: tree.Binary | tree.Update, left: Any, right: Any) -> Any:
    """A binary operator on arrays. As in NumPy, `/` on integers gives floats."""
    if any(type(each) is GrowingList or (type(each) is Buffer and each in context.lists) for each in (left, right)):
        raise ScriptError(f"`{syntax.symbol}` does not work on this list", hint="make it an array with `np.array`")
    if syntax.symbol == "@":
        return NUMPY["dot"].call(context, [left, right], {})

    def element(a: Any, b: Any) -> Any:
        if syntax.symbol == "/" and all(build.literal(each).dtype.kind != "float" for each in (a, b)):
            a = build.coerce(a, FLOAT64)
        return numbers.infix(context, syntax.symbol, a, b, syntax.span)

    return arrays.mapped(context, element, [left, right])


def _as_in_python(context: Context, syntax: tree.Binary | tree.Update, left: Any, right: Any) -> Any:
    """The operations of a generic function that need more than one node, or else MISSING."""
    symbol, context.span = syntax.symbol, syntax.span
    if symbol in ("==", "!=") and isinstance(left, tuple) and isinstance(right, tuple) and len(left) == len(right):
        if not any(isinstance(each, Expr) for each in (*left, *right)):
            return MISSING
        equal = build.all_of(numbers.infix(context, "==", *pair, syntax.span) for pair in zip(left, right, strict=True))
        return equal if symbol == "==" else build.negated(equal)
    if symbol in ("==", "!=") and any(isinstance(each, TypeName) or names_a_type(each) for each in (left, right)):
        return (as_dtype(left) is as_dtype(right)) == (symbol == "==")
    if symbol in ("in", "not in") and arrays.is_array(context, right) and not isinstance(right, ConstantArray):
        equal = arrays.mapped(context, lambda a, b: numbers.infix(context, "==", a, b, syntax.span), [left, right])
        among = REDUCTIONS["any"](context, equal)
        return among if symbol == "in" else build.negated(among)
    if symbol == "*" and type(left) is list and len(left) == 1 and isinstance(right, Expr):
        context.lists.add(filled := NUMPY["full"].call(context, [build.apply(ops.MAX, right, 0), left[0]], {}))
        return filled
    is_variable_power = symbol == "**" and isinstance(right, Expr) and not isinstance(right, IntImm)
    if is_variable_power and all(build.literal(each).dtype.is_integer for each in (left, right)):
        return routine("power", context, left, right)
    return MISSING


def _is_among(value: Expr, items: Sequence[Any]) -> Expr:
    sought = value if isinstance(value, Var) else Var("sought", value.dtype)
    found = build.any_of(build.equal(sought, item) for item in items)
    return found if sought is value else LetExpr(value, sought, found)


def _binary(context: Context, syntax: tree.Binary) -> Task[Any]:
    left = yield evaluate(context, syntax.left)
    if syntax.symbol not in ("and", "or"):
        operands, checkpoint = [left], context.checkpoint()
        right = yield evaluate(context, syntax.right)
        _keep_order(context, checkpoint, operands)
        return operate(context, syntax, operands[0], right)
    is_and = syntax.symbol == "and"
    if not isinstance(left, RUN_TIME):
        return (yield evaluate(context, syntax.right)) if bool(left) == is_and else left
    left, right = yield _where(context, left, is_and, syntax.right)
    result = operate(context, syntax, left, right)
    if context.tests:
        narrowing.note_logic(context, result, left, right, is_and=is_and)
    return result


def _where(context: Context, condition: Any, holds: bool, syntax: tree.Syntax) -> Task[Any]:
    """An operand that is evaluated only where a condition has the given truth, and that condition for later use."""
    known, context.narrowed = context.narrowed, narrowing.assuming(context, condition, holds)
    checkpoint = context.checkpoint()
    value = yield evaluate(context, syntax)
    context.narrowed = known
    if not (statements := context.prepared_since(checkpoint)):
        return condition, value
    operand = placed(syntax, build.literal, value)
    condition = settled(context, numbers.unless_list(condition), "condition")
    context.bound.add(result := Var("operand", operand.dtype, mutable=True))
    test = as_bool(numbers.truth(context, condition))
    test = test if holds else build.negated(test)
    first = build.const(0, operand.dtype) if operand.dtype.is_number else None
    context.prepare(Local(first, result), If(test, (*statements, Assign(operand, result)), span=syntax.span))
    return condition, result


def _comparison(context: Context, syntax: tree.Comparison) -> Task[Any]:
    start = context.checkpoint() if context.is_generic else None
    left = yield evaluate(context, syntax.links[0].left)
    conditions: list[Expr] = []
    once: list[tuple[int, Expr, Var]] = []  # a middle operand stands in two comparisons, but is evaluated once
    for link in syntax.links:
        prepared = context.prepared
        right = yield evaluate(context, link.right)
        if start and conditions and context.prepared != prepared:
            context.prepared_since(start)
            return (yield _as_conjunction(context, syntax))
        if link is not syntax.links[-1] and isinstance(right, Expr):
            placed(link, host.weigh, context, right)
            if not can_drop(right):
                middle = Var("middle", right.dtype)
                once.append((len(conditions), right, middle))
                right = middle
        holds = operate(context, link, left, right)
        if isinstance(holds, Expr):
            conditions.append(holds)
        elif not holds:
            return False
        left = right
    for position, value, var in reversed(once):
        conditions[position:] = [LetExpr(value, var, build.all_of(conditions[position:]))]
    return placed(syntax, build.all_of, conditions) if conditions else True


def _as_conjunction(context: Context, syntax: tree.Comparison) -> Task[Any]:
    """`a < b < c` as `a < b and b < c`, so that the statements which `c` needs run only if `a < b`."""
    first, second, *rest = syntax.links
    left = settled(context, (yield evaluate(context, first.left)), "operand")
    middle = settled(context, (yield evaluate(context, first.right)), "middle")
    head = tree.Literal(first.span, operate(context, first, left, middle))
    tail = tree.Comparison(second.span, [replace(second, left=tree.Literal(second.span, middle)), *rest])
    return (yield _binary(context, tree.Binary(syntax.span, "and", head, tail)))


def _conditional(context: Context, syntax: tree.Conditional) -> Task[Any]:
    condition = yield evaluate(context, syntax.condition)
    if not isinstance(condition, RUN_TIME):
        return (yield evaluate(context, syntax.then if condition else syntax.orelse))
    condition, then = yield _where(context, condition, True, syntax.then)
    condition, orelse = yield _where(context, condition, False, syntax.orelse)
    then, orelse = placed(syntax, numbers.widened, context, (then, orelse))
    test = placed(syntax.condition, as_bool, numbers.truth(context, condition))
    return placed(syntax, build.apply, ops.IF_THEN_ELSE, test, then, orelse, span=syntax.span)


def _fstring(context: Context, syntax: tree.FString) -> Task[str | Expr]:
    pieces: list[str | Expr] = []
    for part in syntax.parts:
        if isinstance(part, str):
            pieces.append(part)
            continue
        value = yield evaluate(context, part.value)
        spec = yield _fstring(context, part.spec)
        pieces.append(placed(part, format_value, context, value, spec, part.conversion))
    texts = [piece for piece in pieces if isinstance(piece, str)]
    if len(texts) == len(pieces):
        return "".join(texts)
    return build.join(StringImm(piece) if isinstance(piece, str) else piece for piece in pieces if piece != "")


@dataclass
class Closure(Special):
    """A lambda."""

    syntax: tree.Lambda
    names: Names
    signature: Signature
    description = "a lambda"

    @property
    def params(self) -> list[str]:
        return list(self.signature.parameters)

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Task[Any]:
        context.spend(10 + tree.size(self.syntax))
        with context.scope(Names(self.names)):
            context.names.values.update(bound_arguments(self.signature, args, keywords, "this lambda"))
            return (yield evaluate(context, self.syntax.body))


def _lambda(context: Context, syntax: tree.Lambda) -> Task[Closure]:
    return Closure(syntax, context.names, (yield signature_of(context, syntax.params, "this lambda")))


HANDLERS |= {
    tree.Literal: _literal,
    tree.Name: _name,
    tree.Attribute: _attribute,
    tree.Call: call,
    tree.Subscript: _subscript,
    tree.Slice: _slice,
    tree.Tuple: _sequence,
    tree.List: _sequence,
    tree.Set: _sequence,
    tree.Pair: _entries,
    tree.Dict: _dict,
    tree.Starred: _starred,
    tree.Unary: _unary,
    tree.Binary: _binary,
    tree.Comparison: _comparison,
    tree.Conditional: _conditional,
    tree.FString: _fstring,
    tree.Comprehension: comprehensions.read,
    tree.Lambda: _lambda,
}
