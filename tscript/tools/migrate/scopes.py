"""The rules for a declaration under `with`, where the target has it only as a statement."""

from __future__ import annotations

from collections import Counter

from tscript.core.diagnostics import ScriptError
from tscript.syntax import tree
from tscript.tools.migrate.respelling import Respelling

Suite = tree.Function | tree.For | tree.While | tree.Clause | tree.With


def _must_open(file: Respelling, syntax: tree.Syntax) -> bool:
    lacked = file.source.scoped_forms - file.target.scoped_forms
    return isinstance(syntax, tree.With) and file.form(syntax.manager) in lacked


def with_statement(file: Respelling, syntax: tree.With) -> None:
    """The proof refuses a name that comes to hide another."""
    if _must_open(file, syntax) and not (file.is_for_tvm and _as_statement(file, syntax)):
        file.finish(syntax.manager)
        form = file.form(syntax.manager)
        file.lacks(syntax.span, f"T.{form} under `with`", "write it as a statement, and unindent its body")


def _as_statement(file: Respelling, syntax: tree.With) -> bool:
    """`with call as name:` becomes `name = call`, and its body moves out. Gives whether that could be done."""
    assert isinstance(syntax.manager, tree.Call)
    editor, tokens = file.editor, file.editor.tokens
    word, closer = editor.at(syntax.span), editor.closers[file.opener(syntax.manager)]
    name = syntax.target.name if isinstance(syntax.target, tree.Name) else None
    ending = [":"] if name is None else ["as", name, ":"]
    colon = closer + len(ending)
    if file.first_token(syntax.manager) != word + 1 or editor.texts[closer + 1 : colon + 1] != ending:
        return False
    if tokens[word].row != tokens[word + 1].row or tokens[closer].row != tokens[colon].row:
        return False
    is_guessed = file.may_guess and syntax in file.unread
    if not (is_guessed or file.was_read(tokens[word].start, tokens[closer].start)):  # the proof would not see it
        return False
    editor.replace_text(tokens[word].start, tokens[word + 1].start, "" if name is None else f"{name} = ")
    is_one_line = editor.until(word).last > colon
    editor.replace_text(editor.end(closer), editor.end(colon), ";" if is_one_line else "")
    if not is_one_line:
        editor.unindent_body(word)
    return True


def check_names(file: Respelling, suite: Suite) -> None:
    """TVM lets a suite bind a name once, and the names of a `with` that opens join those of the suite around it."""
    if not file.is_for_tvm or _must_open(file, suite):
        return
    opened = [each for each in suite.body if _must_open(file, each)]
    moved: list[tree.Syntax] = []
    for each in opened:  # the list grows as they open in turn
        assert isinstance(each, tree.With)
        opened += [inner for inner in each.body if _must_open(file, inner)]
        moved += [each, *_bindings(each)]
    if not moved:
        return
    header = suite.params if isinstance(suite, tree.Function) else [suite]
    counts = Counter(name for each in (*header, *_bindings(suite), *moved) for name in tree.bound_names(each))
    for each in moved:
        for name in tree.bound_names(each):
            if counts[name] > 1:
                message = f"{file.target.name} has no `with` for this, and without it `{name}` is bound twice"
                file.problems.append(ScriptError(message, each.span, "give each its own name"))


def _bindings(suite: Suite) -> list[tree.Syntax]:
    return [each for each in suite.body if isinstance(each, tree.Assignment | tree.Declaration)]
