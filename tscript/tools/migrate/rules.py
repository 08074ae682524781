"""What must change in a kernel for the other dialect, and what cannot. The dialects' records say which rules apply."""

from __future__ import annotations

import inspect
from bisect import bisect_left
from collections.abc import Callable, Iterable
from typing import Any

from tscript import nodes as n
from tscript import ops
from tscript.diagnostics import ScriptError, Span
from tscript.dialects import Binding, Dialect
from tscript.dialects.records import UNDECLARED_VIEW
from tscript.nodes.traversal import walk
from tscript.reading.forms.buffers import buffer
from tscript.syntax import tree
from tscript.tools.migrate.editor import Editor, Stretch
from tscript.tools.migrate.imports import Imports, dotted_name
from tscript.writing.literals import annotation

_NATIVE_LAYOUT = tuple(inspect.signature(buffer).parameters)[1:]
# The forms that take T.Buffer's arguments, each with how many come before those.
_BUFFER_FORMS = {"Buffer": 0, "decl_buffer": 0, "alloc_buffer": 0, "alloc_in_place": 0, "match_buffer": 1}
_SCOPES = {"alloc_local": "local", "alloc_shared": "shared"}
_LETS = ("LetStmt", "bind", "Bind")
_NEVER_BINDINGS = (*_BUFFER_FORMS, *_SCOPES, *_LETS, "meta_var", "allocate", "launch_thread", "env_thread")
_TIRX_KEYWORDS = ("layout", "unroll")


class Respelling:
    def __init__(
        self, editor: Editor, imports: Imports, source: Dialect, target: Dialect, programs: Iterable[n.Node]
    ) -> None:
        self.editor, self.imports, self.source, self.target = editor, imports, source, target
        self.problems: list[ScriptError] = []
        self.to_tirx = target.binding is Binding.MUTABLE
        self.changes_bindings = self.to_tirx != (source.binding is Binding.MUTABLE)
        self.is_for_tvm, self.namespace = imports.are_for_tvm, imports.namespace
        # The text does not tell which assignments bind a value, or which slices are loads. The IR does.
        self.nodes = [node for node in walk(programs) if node.span is not None]
        self.lets = {_start(node): node for node in self.nodes if isinstance(node, n.Let)}
        self.loads = {_start(node): node for node in self.nodes if isinstance(node, n.Load)}
        self.read = sorted(map(_start, self.nodes))
        self._rewritten: set[tree.Syntax] = set()

    def lacks(self, span: Span | None, what: str, hint: str | None = None) -> None:
        """Something that tscript reads in either dialect, but the other TVM does not."""
        if self.is_for_tvm:
            self.problems.append(ScriptError(f"TVM's {self.target.name} dialect does not have {what}", span, hint))

    def spelled(self, syntax: tree.Syntax) -> str:
        """`x` for `T.x`, and nothing for any other expression."""
        while isinstance(root := syntax, tree.Attribute):
            syntax = root.owner
        if not isinstance(root, tree.Name) or not self.editor.has(root.span):
            return ""
        return ".".join(self.imports.under_namespace(dotted_name(self.editor, self.editor.at(root.span))))

    def form(self, syntax: tree.Syntax | None) -> str:
        """The native name of the form that it calls."""
        is_direct = isinstance(syntax, tree.Call) and isinstance(syntax.callee, tree.Name | tree.Attribute)
        name = self.spelled(syntax.callee) if isinstance(syntax, tree.Call) and is_direct else ""
        return self.source.native_names.get(name, name)

    def new_name(self, name: str) -> str | None:
        """What the target calls `T.<name>`, if it has it."""
        native = self.source.native_names.get(name, name)
        if native == "alloc_in_place" and not self.target.spellings.get(native):
            return "decl_buffer"
        if name.partition(".")[0] in self.source.open_namespaces - self.target.open_namespaces and native == name:
            return None
        return self.target.borrowed.get(name, self.target.spellings.get(native, native))

    def definition(self, root: tree.Syntax) -> None:
        """A function, a macro, or a line of a module. Each rule sees a node before those inside it."""
        for syntax in tree.walk(root):
            if syntax not in self._rewritten and self.editor.has(syntax.span) and type(syntax) in _RULES:
                _RULES[type(syntax)](self, syntax)

    def check_programs(self) -> None:
        """What shows better in the IR than in the text."""
        for node in self.nodes:
            if isinstance(node, n.Var) and node.dtype.pointee is not None:
                try:
                    annotation(node.dtype, self.target)
                except ScriptError as error:
                    self.problems.append(error.at(node.span))
            elif isinstance(node, n.Load | n.Store) and node.predicate is not None:
                if self.source.masked_load != self.target.masked_load:
                    self.lacks(node.span, "this form of masked access", "`tscript print --dialect` shows its own")
            elif isinstance(node, n.Target) and self.to_tirx:
                if any(isinstance(part, n.Const) and " -" in str(part.value) for part in (node.spec, node.host)):
                    self.lacks(node.span, "options in a target's string", 'write a dict, as in {"kind": "llvm", ...}')
            elif isinstance(node, n.Let) and self.to_tirx and _converts_pointer(node):
                self.lacks(node.span, "bindings that change a pointer's type", "convert it with T.reinterpret")
            elif not self.to_tirx:
                self._check_classic(node)

    def _check_classic(self, node: n.Node) -> None:
        if isinstance(node, n.Assign) or (isinstance(node, n.Local) and node.value is None):
            self.lacks(node.span, "mutable variables", f"keep `{node.var.name}` in a buffer of one element")
        elif isinstance(node, n.Assert) and node.kind is not None:
            self.lacks(node.span, "asserts that name their exception", "give the message as one string")
        elif isinstance(node, n.Var) and node.span is not None and node.span.text == "TypeVar":
            self.lacks(node.span, "sizes from TypeVar", "declare it with T.int64(), and use T.match_buffer")

    # Names

    def _rename(self, syntax: tree.Syntax, new: str) -> None:
        last, dots = self.editor.at(syntax.span), self.spelled(syntax).count(".")
        if isinstance(syntax, tree.Attribute):  # a form that was imported by itself is left for the proof to refuse
            self.editor.replace(last - 2 * dots, last, new)
        self._done_with(syntax)

    def _done_with(self, syntax: tree.Syntax) -> None:
        self._rewritten.update(tree.walk(syntax))

    def _attribute(self, syntax: tree.Attribute) -> None:
        if name := self.spelled(syntax):
            new = self.new_name(name)
            if new is None:
                self.lacks(syntax.span, f"T.{name}")
            elif new != name:
                self._rename(syntax, new)
            self._done_with(syntax)
        elif syntax.name in ("view", "ty") and not self.to_tirx:
            self.lacks(syntax.span, f"`.{syntax.name}`")

    # Definitions

    def _function(self, syntax: tree.Function) -> None:
        for decorator in syntax.decorators:
            callee = decorator.callee if isinstance(decorator, tree.Call) else decorator
            if self.spelled(callee) == "prim_func":
                self._decorator(callee, self.target.decorator_arguments)
            else:
                self._may_be_unread(syntax)
        if syntax.type_params and not self.to_tirx:
            self.lacks(syntax.span, "sizes as type parameters", "declare them with T.int64(), and use T.match_buffer")

    def _class(self, syntax: tree.ClassHeader) -> None:
        for decorator in syntax.decorators:
            if isinstance(decorator, tree.Call):
                self._decorator(decorator.callee, ())

    def _decorator(self, callee: tree.Syntax, wanted: tuple[str, ...]) -> None:
        editor, opener = self.editor, self.editor.at(callee.span) + 1
        if editor.texts[opener] != "(":
            editor.after(opener - 1, f"({', '.join(wanted)})" if wanted else "")
            return
        items = editor.items(opener)
        keywords = [editor.texts[item.first] for item in items]
        if missing := ", ".join(each for each in wanted if each.partition("=")[0] not in keywords):
            editor.after(items[-1].last if items else opener, f", {missing}" if items else missing)
        for argument in set(self.source.decorator_arguments) - set(self.target.decorator_arguments):
            if keywords == [keyword := argument.partition("=")[0]]:
                editor.replace(opener, editor.closers[opener], "")
            elif keyword in keywords:
                editor.remove_item(opener, keywords.index(keyword))

    def _may_be_unread(self, suite: tree.Clause | tree.Function) -> None:
        """The proof cannot speak for a branch that a constant turns off, or for a macro that nothing calls."""
        inner = [each for statement in suite.body for each in tree.walk(statement)]
        starts = [each.span.start for each in inner]
        if not self.changes_bindings or bisect_left(self.read, min(starts)) < bisect_left(self.read, max(starts) + 1):
            return
        for each in inner:
            if isinstance(each, tree.Assignment | tree.Declaration | tree.Update):
                target = each.targets[0] if isinstance(each, tree.Assignment) else each.target
                form = self.form(each.value)
                if not (isinstance(target, tree.Subscript) or form in _NEVER_BINDINGS or form.startswith("axis.")):
                    message = "no kernel reaches this binding, so its meaning in the other dialect cannot be proved"
                    self.problems.append(ScriptError(message, target.span))

    # Bindings

    def _assignment(self, syntax: tree.Assignment) -> None:
        editor, target, value = self.editor, syntax.targets[0], syntax.value
        if self.form(value) == "Buffer" and UNDECLARED_VIEW in self.target.inexpressible:
            assert isinstance(value, tree.Call)
            if len(value.args) > 2 or "data" in _keywords(value):
                self._rename(value.callee, "decl_buffer")
        if len(syntax.targets) == 1 and self._needs_let(target):
            editor.after(editor.at(target.span), f": {self.namespace}.let")
        elif isinstance(target, tree.Tuple | tree.List) and isinstance(value, tree.Tuple | tree.List):
            for name, item in zip(target.items, self._values_of(syntax), strict=False):
                if self._needs_let(name):
                    editor.before(item.first, f"{self.namespace}.bind(")
                    editor.after(item.last, ")")

    def _values_of(self, syntax: tree.Assignment) -> list[Stretch]:
        editor = self.editor
        value = editor.until(editor.until(editor.at(syntax.span), "=").last + 2)
        return editor.items(value.first) if editor.closers.get(value.first) == value.last else editor.split(value, ",")

    def _needs_let(self, target: tree.Syntax) -> bool:
        let = self.lets.get(target.span.start) if isinstance(target, tree.Name) else None
        return self.to_tirx and self.changes_bindings and let is not None and let.var.dtype.is_number

    def _declaration(self, syntax: tree.Declaration) -> None:
        editor, written = self.editor, syntax.annotation
        first, last = editor.until(editor.at(syntax.span) + 2, "=")
        kind = written.owner if isinstance(written, tree.Subscript) else written
        if self.spelled(kind) != "let":
            if self.to_tirx and self.changes_bindings and syntax.span.start in self.lets:
                editor.before(first, f"{self.namespace}.let[")
                editor.after(last, "]")
            elif syntax.value is None and kind is not written and not self.to_tirx:
                self.lacks(syntax.span, "local arrays as annotations", "use T.decl_buffer")
        elif self.target.binding is Binding.SHADOWS and kind is written:
            editor.replace(first - 1, last, "")
        elif self.target.binding is Binding.SHADOWS:
            editor.replace(first, editor.at(kind.span) + 1, "")
            editor.replace(last, last, "")

    # Statements

    def _statement(self, syntax: tree.ExpressionStatement) -> None:
        """`T.ret(e)`, perhaps inside T.evaluate, where the target returns by a statement."""
        calls = [syntax.value]
        if isinstance(syntax.value, tree.Call) and self.form(syntax.value) == "evaluate":
            calls += syntax.value.args[:1]
        if self.form(call := calls[-1]) != "ret" or self.target.returns.startswith("T."):
            return
        assert isinstance(call, tree.Call)
        if _keywords(call):
            return
        editor, opener = self.editor, self._opener(call)
        closer, first = editor.closers[opener], self._first(syntax.value)
        last = editor.until(first).last
        self._rewritten.update(tree.walk(call.callee))
        if editor.tokens[first].line == editor.tokens[last].line:
            editor.replace(first, opener, "return " if call.args else "return")
            editor.replace(closer, last, "")
        else:  # the brackets hold the lines together
            editor.replace(first, self._first(call) - 1, "return (")
            editor.replace(self._first(call), opener, "return (" * (call is syntax.value) or "(")

    def _with(self, syntax: tree.With) -> None:
        form = self.form(syntax.manager)
        if form in self.source.scoped_forms - self.target.scoped_forms:
            self._done_with(syntax.manager)
            self.lacks(syntax.span, f"T.{form} under `with`", "write it as a statement, and unindent its body")

    def _update(self, syntax: tree.Update) -> None:
        if self.to_tirx and isinstance(syntax.target, tree.Subscript) and _slices(syntax.target):
            self._rewritten.add(syntax.target)
            self.lacks(syntax.span, f"`{syntax.symbol}=` on a slice", "write out the load and the store")

    # Expressions

    def _first(self, syntax: tree.Syntax) -> int:
        """The first token of a call of a dotted name."""
        while isinstance(syntax, tree.Call | tree.Attribute):
            syntax = syntax.callee if isinstance(syntax, tree.Call) else syntax.owner
        return self.editor.at(syntax.span)

    def _opener(self, call: tree.Call) -> int:
        return self.editor.texts.index("(", self.editor.at(call.callee.span))

    def _call(self, call: tree.Call) -> None:
        form = self.form(call)
        if form in ("func_attr", "block_attr") or getattr(call.callee, "name", "") == "module_attrs":
            self._attribute_keys(call)
        elif form in _BUFFER_FORMS:
            self._buffer_arguments(call, _BUFFER_FORMS[form])
        elif form in _SCOPES and self.new_name(form) is None:
            self._rename(call.callee, "decl_buffer")
            self.editor.after(self.editor.items(self._opener(call))[-1].last, f', scope="{_SCOPES[form]}"')
        elif form == "allocate" and self.new_name(form) is None:
            self._allocation(call)
        elif form in ("Call", "call_intrin") and self.source.prefix != self.target.prefix:
            self.lacks(call.span, "the same names for operators", "call the operator itself, as in T.exp(x)")
        elif form == "attr" and len(call.args) == 1 and not self.to_tirx:
            self.lacks(call.span, "T.attr of a dict", "write T.attr(0, key, value)")
        for keyword in _keywords(call) if form and not self.to_tirx else ():
            if keyword in _TIRX_KEYWORDS:
                self.lacks(call.span, f"`{keyword}=`")

    def _attribute_keys(self, call: tree.Call) -> None:
        for attrs in (arg.value if isinstance(arg, tree.Pair) else arg for arg in call.args):
            for key in (entry.key for entry in attrs.entries) if isinstance(attrs, tree.Dict) else ():
                if isinstance(key, tree.Literal) and isinstance(old := key.value, str):
                    at, new = self.editor.at(key.span), self.target.translate_key(self.source.translate_key(old))
                    self.editor.replace(at, at, key.span.text.replace(old, new))

    def _buffer_arguments(self, call: tree.Call, leading: int) -> None:
        """Arguments get their keywords from the first place at which the two orders differ."""
        old, new = (each.parameters.get("Buffer", _NATIVE_LAYOUT) for each in (self.source, self.target))
        positional = [arg for arg in call.args if not isinstance(arg, tree.Pair)][leading:]
        items = self.editor.items(self._opener(call))[leading:]
        for index, name in enumerate(old[: len(positional)]):
            if old[: index + 1] != new[: index + 1]:
                self.editor.before(items[index].first, f"{name}=")
        sizes = tree.walk(shape) if (shape := next(iter(positional), _keywords(call).get("shape"))) else ()
        if not self.to_tirx and any(isinstance(size, tree.Literal) and isinstance(size.value, str) for size in sizes):
            self.lacks(call.span, "sizes written as strings", "declare them with T.int32(), and use T.match_buffer")

    def _allocation(self, call: tree.Call) -> None:
        """Raw memory becomes the data of a buffer."""
        editor, opener = self.editor, self._opener(call)
        self._rename(call.callee, self.target.spell("alloc_in_place").removeprefix("T."))
        for index, (arg, item) in enumerate(zip(call.args, editor.items(opener), strict=True)):
            if isinstance(arg, tree.Pair) and editor.texts[item.first] == "extents":
                editor.replace(item.first, item.first, "shape")
            elif not isinstance(arg, tree.Pair) and 2 <= index <= 4:
                editor.before(item.first, ("scope=", "condition=", "annotations=")[index - 2])
        editor.after(editor.closers[opener], ".data")

    def _subscript(self, syntax: tree.Subscript) -> None:
        """A slice that is loaded becomes a ramp."""
        editor, load = self.editor, self.loads.get(syntax.span.start)
        if load is None or not self.to_tirx or not _slices(syntax):
            return
        items = editor.items(editor.texts.index("[", editor.at(syntax.span)))
        for item, index in zip(items, load.indices, strict=False):
            start, *rest = editor.split(item, ":")
            if not rest:
                continue
            first, stop, step = (editor.text(s) if s.first <= s.last else "" for s in [start, *rest, Stretch(1, 0)][:3])
            # The start stays where it is, with any edits of its own.
            kept = editor.text(Stretch(start.last, start.last)) if first else "0"
            cut = max(start.last, item.first)
            if not (isinstance(index, n.Call) and index.op is ops.RAMP):
                editor.replace(cut, item.last, kept)
                continue
            lanes = _lanes(first, stop, step) or str(index.dtype.lanes)
            editor.before(item.first, f"{self.namespace}.Ramp(")
            editor.replace(cut, item.last, f"{kept}, {step or 1}, {lanes})")


def _converts_pointer(let: n.Let) -> bool:
    """In tirx the address of an element is a typed pointer."""
    if isinstance(let.value, n.Call) and let.value.op is ops.ADDRESS_OF:
        return let.var.dtype.pointee is not let.value.args[0].dtype
    return let.var.dtype.kind == "handle" and let.var.dtype is not let.value.dtype


def _lanes(start: str, stop: str, step: str) -> str | None:
    """The length of a slice in the author's own words, where they give it, so that a named constant stays."""
    length = stop if start in ("", "0") else stop.removeprefix(start).lstrip().removeprefix("+").lstrip()
    is_sum = start in ("", "0") or "".join(stop.split()) == "".join(f"{start}+{length}".split())
    return length if length and is_sum and not step else None


def _slices(syntax: tree.Subscript) -> bool:
    return any(isinstance(index, tree.Slice) for index in getattr(syntax.index, "items", [syntax.index]))


def _keywords(call: tree.Call) -> dict[str, tree.Syntax]:
    return {arg.key.span.text: arg.value for arg in call.args if isinstance(arg, tree.Pair) and arg.key}


def _start(node: n.Node) -> int:
    assert node.span is not None
    return node.span.start


_RULES: dict[type, Callable[[Respelling, Any], None]] = {
    tree.Attribute: Respelling._attribute,
    tree.Function: Respelling._function,
    tree.ClassHeader: Respelling._class,
    tree.Clause: Respelling._may_be_unread,
    tree.Assignment: Respelling._assignment,
    tree.Declaration: Respelling._declaration,
    tree.ExpressionStatement: Respelling._statement,
    tree.With: Respelling._with,
    tree.Update: Respelling._update,
    tree.Call: Respelling._call,
    tree.Subscript: Respelling._subscript,
}
