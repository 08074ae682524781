"""The rules for names, calls and subscripts."""

from __future__ import annotations

import inspect
import re

from tscript import nodes as n
from tscript import ops
from tscript.reading.forms.buffers import buffer
from tscript.syntax import tree
from tscript.tools.migrate.editor import Stretch
from tscript.tools.migrate.respelling import Respelling, keywords_of
from tscript.transforms.loosen import target_settings
from tscript.writing.literals import plain

_NATIVE_LAYOUT = tuple(inspect.signature(buffer).parameters)[1:]
# The forms that take T.Buffer's arguments, each with how many come before those.
BUFFER_FORMS = {"Buffer": 0, "decl_buffer": 0, "alloc_buffer": 0, "alloc_in_place": 0, "match_buffer": 1}
SCOPES = {"alloc_local": "local", "alloc_shared": "shared"}
_ALLOCATION_KEYWORDS = {2: "scope", 3: "condition", 4: "annotations"}  # by their positions in T.allocate
_TIRX_KEYWORDS = ("layout", "unroll")
_NO_SIZES = "tirx has no size variables, so this one is no longer known to be 0 or more"
_WITH_PLAIN_OPTIONS = re.compile(r"""\w+( +--?[\w-]+(=[^\s'"\\]+)?)+""")


def attribute(file: Respelling, syntax: tree.Attribute) -> None:
    if name := file.spelled(syntax):
        new = file.new_name(name)
        if name == "SizeVar" and _drops_sizes(file):
            file.doubt(syntax.span, _NO_SIZES)
            file.rename(syntax, "Var")
        elif new is None:
            file.lacks(syntax.span, f"T.{name}")
        elif new != name:
            file.rename(syntax, new)
        file.finish(syntax)
    elif syntax.name in ("view", "ty") and not file.to_tirx:
        file.lacks(syntax.span, f"`.{syntax.name}`")


def call(file: Respelling, syntax: tree.Call) -> None:
    form = file.form(syntax)
    if form in ("func_attr", "block_attr") or getattr(syntax.callee, "name", "") == "module_attrs":
        _attribute_keys(file, syntax)
    elif form in BUFFER_FORMS:
        _buffer_arguments(file, syntax, BUFFER_FORMS[form])
    elif form in SCOPES and file.new_name(form) is None:
        file.rename(syntax.callee, "decl_buffer")
        file.editor.after(file.editor.items(file.opener(syntax))[-1].last, f', scope="{SCOPES[form]}"')
    elif form == "allocate" and file.new_name(form) is None:
        _allocation(file, syntax)
    elif form == "target" and file.to_tirx and file.is_for_tvm:
        _target(file, syntax)
    elif form in ("Call", "call_intrin") and file.source.prefix != file.target.prefix:
        file.lacks(syntax.span, "the same names for operators", "call the operator itself, as in T.exp(x)")
    elif form == "attr" and len(syntax.args) == 1 and not file.to_tirx:
        file.lacks(syntax.span, "T.attr of a dict", "write T.attr(0, key, value)")
    if form and "is_size_var" in keywords_of(syntax) and _drops_sizes(file):
        file.doubt(syntax.span, _NO_SIZES)
        position = next(at for at, arg in enumerate(syntax.args) if arg.span.text == "is_size_var")
        file.editor.remove_item(file.opener(syntax), position)
    if form and not file.to_tirx:
        for keyword in keywords_of(syntax).keys() & _TIRX_KEYWORDS:
            file.lacks(syntax.span, f"`{keyword}=`")


def _drops_sizes(file: Respelling) -> bool:
    return file.may_guess and "is_size_var" in file.target.inexpressible


def _values(syntax: tree.Call) -> list[tree.Syntax]:
    """Its arguments, without their keywords."""
    return [arg.value if isinstance(arg, tree.Pair) else arg for arg in syntax.args]


def _string(syntax: tree.Syntax | None) -> str | None:
    return syntax.value if isinstance(syntax, tree.Literal) and isinstance(syntax.value, str) else None


def _attribute_keys(file: Respelling, syntax: tree.Call) -> None:
    dicts = [value for value in _values(syntax) if isinstance(value, tree.Dict)]
    for key in (entry.key for each in dicts for entry in each.entries):
        old = _string(key)
        if key is not None and old is not None:
            at, new = file.editor.at(key.span), file.target.translate_key(file.source.translate_key(old))
            file.editor.replace(at, at, key.span.text.replace(old, new))


def _target(file: Respelling, syntax: tree.Call) -> None:
    """A string with options, such as "llvm -mcpu=znver3", becomes a dict."""
    for value, item in zip(_values(syntax), file.editor.items(file.opener(syntax)), strict=True):
        text = _string(value)
        if text is not None and _WITH_PLAIN_OPTIONS.fullmatch(text):
            entries = (f"{plain(key)}: {_setting(setting)}" for key, setting in target_settings(text).items())
            first = item.first + 2 if file.editor.texts[item.first + 1] == "=" else item.first
            file.editor.replace(first, item.last, f"{{{', '.join(entries)}}}")
            file.respelled_targets.add((syntax.span.start, text))


def _setting(value: object) -> str:
    return f"[{', '.join(map(plain, value))}]" if isinstance(value, list) else plain(value)


def _buffer_arguments(file: Respelling, syntax: tree.Call, leading: int) -> None:
    """Arguments get their keywords from the first place at which the two orders differ."""
    old, new = (each.parameters.get("Buffer", _NATIVE_LAYOUT) for each in (file.source, file.target))
    positional = [arg for arg in syntax.args if not isinstance(arg, tree.Pair)][leading:]
    items = file.editor.items(file.opener(syntax))[leading:]
    for index, name in enumerate(old[: len(positional)]):
        if old[: index + 1] != new[: index + 1]:
            file.editor.before(items[index].first, f"{name}=")
    shape = positional[0] if positional else keywords_of(syntax).get("shape")
    if shape is not None and not file.to_tirx and any(_string(size) is not None for size in tree.walk(shape)):
        file.lacks(syntax.span, "sizes written as strings", "declare them with T.int32(), and use T.match_buffer")


def _allocation(file: Respelling, syntax: tree.Call) -> None:
    """Raw memory becomes the data of a buffer."""
    editor, opener = file.editor, file.opener(syntax)
    file.rename(syntax.callee, file.target.spell("alloc_in_place").removeprefix("T."))
    for index, (arg, item) in enumerate(zip(syntax.args, editor.items(opener), strict=True)):
        if isinstance(arg, tree.Pair) and editor.texts[item.first] == "extents":
            editor.replace(item.first, item.first, "shape")
        elif not isinstance(arg, tree.Pair) and index in _ALLOCATION_KEYWORDS:
            editor.before(item.first, f"{_ALLOCATION_KEYWORDS[index]}=")
    editor.after(editor.closers[opener], ".data")


def subscript(file: Respelling, syntax: tree.Subscript) -> None:
    editor, load = file.editor, file.loads.get(syntax.span.start)
    if load is not None and file.to_tirx and has_slice(syntax):
        items = editor.items(editor.texts.index("[", editor.at(syntax.span)))
        for item, index in zip(items, load.indices, strict=False):
            _loaded_slice(file, item, index)


def _loaded_slice(file: Respelling, item: Stretch, index: n.Expr) -> None:
    """A slice becomes a ramp, or its start if it has one element."""
    editor = file.editor
    parts = editor.split(item, ":")
    if len(parts) == 1:
        return
    start, stop, step = [*map(editor.text, parts), ""][:3]
    # The start stays where it is, with any edits of its own.
    cut, kept = (parts[0].last, editor.texts[parts[0].last]) if start else (item.first, "0")
    if isinstance(index, n.Call) and index.op is ops.RAMP:
        lanes = _lanes(start, stop, step) or index.dtype.lanes
        editor.before(item.first, f"{file.namespace}.Ramp(")
        editor.replace(cut, item.last, f"{kept}, {step or 1}, {lanes})")
    else:
        editor.replace(cut, item.last, kept)


def _lanes(start: str, stop: str, step: str) -> str | None:
    """The length of a slice in the author's own words, where they give it, so that a named constant stays."""
    if step:
        return None
    if start in ("", "0"):
        return stop
    length = stop.removeprefix(start).lstrip().removeprefix("+").lstrip()
    return length if "".join(stop.split()) == "".join(f"{start}+{length}".split()) else None


def has_slice(syntax: tree.Subscript) -> bool:
    return any(isinstance(index, tree.Slice) for index in getattr(syntax.index, "items", [syntax.index]))
