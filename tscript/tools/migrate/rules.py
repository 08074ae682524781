"""The rules for definitions and statements: what must change in them. The dialects' records say which apply."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tscript.core import dtypes
from tscript.dialects import Binding
from tscript.dialects.records import UNDECLARED_VIEW
from tscript.reading.forms.operators import OpForm
from tscript.reading.specials import FORMS
from tscript.syntax import tree
from tscript.tools.migrate import expressions, scopes
from tscript.tools.migrate.editor import Editor, Stretch
from tscript.tools.migrate.expressions import BUFFER_FORMS, SCOPES, has_slice
from tscript.tools.migrate.respelling import Respelling, keywords_of

_LETS = ("LetStmt", "bind", "Bind")
_NEVER_BINDINGS = (*BUFFER_FORMS, *SCOPES, *_LETS, "meta_var", "allocate", "launch_thread", "env_thread")
_NUMBER_TYPES = frozenset(dtype.name for dtype in dtypes.SCALARS if dtype.is_number)
_GIVE_NUMBERS = ("cast", "ceildiv", "const", "min_value", "max_value")

Rules = dict[type, Callable[[Respelling, Any], None]]


def respell(file: Respelling, root: tree.Syntax) -> None:
    """A function, a macro, or a line of a module. Each rule sees a node before those inside it."""
    for syntax in tree.walk(root):
        if isinstance(syntax, scopes.Suite):
            scopes.check_names(file, syntax)
        _apply(file, syntax, _RULES)


def respell_helper(file: Respelling, root: tree.Syntax) -> None:
    """Its statements are Python's own, so only its expressions change."""
    for syntax in tree.walk(root):
        _apply(file, syntax, _EXPRESSION_RULES)


def _apply(file: Respelling, syntax: tree.Syntax, rules: Rules) -> None:
    if syntax not in file.finished and file.editor.has(syntax.span) and type(syntax) in rules:
        rules[type(syntax)](file, syntax)


# Definitions


def _function(file: Respelling, syntax: tree.Function) -> None:
    for decorator in syntax.decorators:
        callee = decorator.callee if isinstance(decorator, tree.Call) else decorator
        if file.spelled(callee) == "prim_func":
            _decorator(file, callee, file.target.decorator_arguments)
            if file.may_guess and not file.was_read(syntax.span.start, syntax.span.start):
                file.unread.update(tree.walk(syntax))
        else:
            _may_be_unread(file, syntax)
    if syntax.type_params and not file.to_tirx:
        file.lacks(syntax.span, "sizes as type parameters", "declare them with T.int64(), and use T.match_buffer")


def _class(file: Respelling, syntax: tree.ClassHeader) -> None:
    for decorator in syntax.decorators:
        if isinstance(decorator, tree.Call):
            _decorator(file, decorator.callee, ())


def _decorator(file: Respelling, callee: tree.Syntax, wanted: tuple[str, ...]) -> None:
    editor, opener = file.editor, file.editor.at(callee.span) + 1
    if editor.texts[opener] != "(":
        if wanted:
            editor.after(opener - 1, f"({', '.join(wanted)})")
        return
    items = editor.items(opener)
    keywords = [editor.texts[item.first] for item in items]
    missing = ", ".join(each for each in wanted if each.partition("=")[0] not in keywords)
    if missing and items:
        editor.after(items[-1].last, f", {missing}")
    elif missing:
        editor.after(opener, missing)
    for argument in set(file.source.decorator_arguments) - set(file.target.decorator_arguments):
        keyword = argument.partition("=")[0]
        if keywords == [keyword]:
            editor.replace(opener, editor.closers[opener], "")
        elif keyword in keywords:
            editor.remove_item(opener, keywords.index(keyword))


def _may_be_unread(file: Respelling, suite: tree.Clause | tree.Function) -> None:
    """The proof cannot speak for a branch that a constant turns off, or for a macro that nothing calls."""
    inner = [each for statement in suite.body for each in tree.walk(statement)]
    starts = [each.span.start for each in inner]
    if not file.changes_bindings or suite in file.unread or file.was_read(min(starts), max(starts)):
        return
    file.unread.update(inner)
    for each in inner:
        if isinstance(each, tree.Assignment | tree.Declaration | tree.Update):
            target = each.targets[0] if isinstance(each, tree.Assignment) else each.target
            form = file.form(each.value)
            if not (isinstance(target, tree.Subscript) or form in _NEVER_BINDINGS or form.startswith("axis.")):
                message = "no kernel reaches this binding, so its meaning in the other dialect cannot be proved"
                file.doubt(target.span, message)


# Bindings


def _assignment(file: Respelling, syntax: tree.Assignment) -> None:
    editor, target, value = file.editor, syntax.targets[0], syntax.value
    if isinstance(value, tree.Call) and file.form(value) == "Buffer" and UNDECLARED_VIEW in file.target.inexpressible:
        is_view = len(value.args) > 2 or "data" in keywords_of(value)
        if is_view:
            file.rename(value.callee, "decl_buffer")
    if len(syntax.targets) == 1 and _needs_let(file, target, value):
        editor.after(editor.at(target.span), f": {file.namespace}.let")
    elif isinstance(target, tree.Tuple | tree.List) and isinstance(value, tree.Tuple | tree.List):
        for name, part, item in zip(target.items, value.items, _values_of(editor, syntax), strict=False):
            if _needs_let(file, name, part):
                editor.before(item.first, f"{file.namespace}.bind(")
                editor.after(item.last, ")")


def _values_of(editor: Editor, syntax: tree.Assignment) -> list[Stretch]:
    value = editor.until(editor.until(editor.at(syntax.span), "=").last + 2)
    return editor.items(value.first) if editor.closers.get(value.first) == value.last else editor.split(value, ",")


def _needs_let(file: Respelling, target: tree.Syntax, value: tree.Syntax) -> bool:
    if not (file.to_tirx and file.changes_bindings and isinstance(target, tree.Name)):
        return False
    if target in file.unread:
        return file.source.binding is Binding.SHADOWS and _looks_like_a_number(file, value)
    let = file.lets.get(target.span.start)
    return let is not None and let.var.dtype.is_number


def _looks_like_a_number(file: Respelling, value: tree.Syntax) -> bool:
    """A name or a helper's result may be a buffer. Left as `x = e`, a number only becomes a mutable local."""
    if isinstance(value, tree.Call):
        form = FORMS.get(name := file.form(value))
        is_cast = isinstance(value.callee, tree.Attribute) and value.callee.name == "astype"
        is_constant = name in _NUMBER_TYPES and any(type(arg) is not tree.Pair for arg in value.args)
        return is_cast or is_constant or isinstance(form, OpForm) or name in _GIVE_NUMBERS
    if isinstance(value, tree.Subscript):
        return not has_slice(value)
    if isinstance(value, tree.Literal):
        return isinstance(value.value, int | float)
    if isinstance(value, tree.Conditional):
        return any(
            _looks_like_a_number(file, arm) for arm in (value.then, value.orelse) if type(arm) is not type(value)
        )
    if isinstance(value, tree.Binary):
        return not any(isinstance(side, tree.Tuple | tree.List) for side in (value.left, value.right))
    return isinstance(value, tree.Unary | tree.Comparison)


def _declaration(file: Respelling, syntax: tree.Declaration) -> None:
    editor, written = file.editor, syntax.annotation
    first, last = editor.until(editor.at(syntax.span) + 2, "=")
    kind = written.owner if isinstance(written, tree.Subscript) else written
    if file.spelled(kind) != "let":
        is_guessed = syntax in file.unread and file.source.binding is Binding.SHADOWS and syntax.value is not None
        is_let = syntax.span.start in file.lets or (is_guessed and file.spelled(written) in _NUMBER_TYPES)
        if file.to_tirx and file.changes_bindings and is_let:
            editor.before(first, f"{file.namespace}.let[")
            editor.after(last, "]")
        elif syntax.value is None and kind is not written and not file.to_tirx:
            file.lacks(syntax.span, "local arrays as annotations", "use T.decl_buffer")
    elif file.target.binding is Binding.SHADOWS and kind is written:
        editor.replace(first - 1, last, "")
    elif file.target.binding is Binding.SHADOWS:
        editor.replace(first, editor.at(kind.span) + 1, "")
        editor.replace(last, last, "")


# Statements


def _statement(file: Respelling, syntax: tree.ExpressionStatement) -> None:
    """`T.ret(e)`, perhaps inside T.evaluate, where the target returns by a statement."""
    call = outer = syntax.value
    if isinstance(outer, tree.Call) and file.form(outer) == "evaluate" and outer.args:
        call = outer.args[0]
    is_return = isinstance(call, tree.Call) and file.form(call) == "ret" and not keywords_of(call)
    if not is_return or file.target.returns.startswith("T."):
        return
    assert isinstance(call, tree.Call)
    editor, opener = file.editor, file.opener(call)
    first, inner = file.first_token(outer), file.first_token(call)
    last = editor.until(first).last
    file.finish(call.callee)
    if editor.tokens[first].row == editor.tokens[last].row:
        editor.replace(first, opener, "return " if call.args else "return")
        editor.replace(editor.closers[opener], last, "")
    elif call is outer:  # the brackets hold the lines together
        editor.replace(first, opener, "return (")
    else:
        editor.replace(first, inner - 1, "return (")
        editor.replace(inner, opener, "(")


def _update(file: Respelling, syntax: tree.Update) -> None:
    if file.to_tirx and isinstance(syntax.target, tree.Subscript) and has_slice(syntax.target):
        file.finished.add(syntax.target)
        file.lacks(syntax.span, f"`{syntax.symbol}=` on a slice", "write out the load and the store")


_EXPRESSION_RULES: Rules = {
    tree.Attribute: expressions.attribute,
    tree.Call: expressions.call,
    tree.Subscript: expressions.subscript,
}
_RULES: Rules = {
    **_EXPRESSION_RULES,
    tree.Function: _function,
    tree.ClassHeader: _class,
    tree.Clause: _may_be_unread,
    tree.Assignment: _assignment,
    tree.Declaration: _declaration,
    tree.ExpressionStatement: _statement,
    tree.With: scopes.with_statement,
    tree.Update: _update,
}
