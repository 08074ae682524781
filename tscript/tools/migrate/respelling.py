"""One file on its way to the other dialect: what its names mean, its edits so far, and what stands in the way."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable

from tscript import dialects
from tscript import nodes as n
from tscript.core.diagnostics import ScriptError, ScriptWarning, Source, Span
from tscript.dialects import Binding
from tscript.nodes.traversal import walk
from tscript.reading.files import file_dialect
from tscript.syntax import tree
from tscript.syntax.documents import code_blocks
from tscript.tools.migrate.editor import Editor
from tscript.tools.migrate.imports import Imports, dotted_name


class Respelling:
    def __init__(self, file: Source, dialect: str | None, to: str, *, may_guess: bool) -> None:
        code, self.blocks = code_blocks(file)
        lines = [line for block in self.blocks for line in block]
        self.filename, self.may_guess = file.filename, may_guess
        self.editor, self.imports = Editor(lines), Imports(lines, file)
        self.is_for_tvm, self.namespace = self.imports.are_for_tvm, self.imports.namespace
        self.source = source = file_dialect(code, self.blocks, dialect)
        self.target = dialects.CLASSIC if to == "classic" and self.is_for_tvm else dialects.named(to)
        self.to_tirx = self.target.binding is Binding.MUTABLE
        self.changes_bindings = self.to_tirx != (source.binding is Binding.MUTABLE)
        self.problems: list[ScriptError] = []
        self.doubts: list[ScriptWarning] = []  # what was respelled without a proof
        self.unread: set[tree.Syntax] = set()  # the bindings that no IR speaks for
        self.imported: dict[str, Span] = {}  # the other files whose code the kernels use
        self.finished: set[tree.Syntax] = set()  # what no further rule is to see
        self.respelled_targets: set[tuple[int, str]] = set()  # strings that became dicts, by where their call starts
        self.nodes: list[n.Node] = []
        self.lets: dict[int, n.Let] = {}  # by where their text starts
        self.loads: dict[int, n.Load] = {}
        self._starts: list[int] = []

    def learn_from(self, programs: Iterable[n.Node]) -> None:
        """The text does not tell which assignments bind a value, or which slices are loads. The IR does."""
        for node in walk(programs):
            if node.span is not None and node.span.source.filename != self.filename:
                self.imported.setdefault(node.span.source.filename, node.span)
            elif node.span is not None:
                self.nodes.append(node)
                self._starts.append(node.span.start)
                if isinstance(node, n.Let):
                    self.lets[node.span.start] = node
                elif isinstance(node, n.Load):
                    self.loads[node.span.start] = node
        self._starts.sort()

    def was_read(self, first: int, last: int) -> bool:
        """Whether any IR comes from the text between two offsets."""
        return bisect_left(self._starts, first) < bisect_left(self._starts, last + 1)

    def lacks(self, span: Span | None, what: str, hint: str | None = None) -> None:
        """Something that tscript reads in either dialect, but the other TVM does not."""
        if self.is_for_tvm:
            self.problems.append(ScriptError(f"TVM's {self.target.name} dialect does not have {what}", span, hint))

    def doubt(self, span: Span, message: str, hint: str | None = None) -> None:
        """Something that cannot be proved."""
        if self.may_guess:
            self.doubts.append(ScriptWarning(f"not proved: {message}", span, hint))
        else:
            self.problems.append(ScriptError(message, span, "--unproved respells it anyway"))

    def spelled_at(self, position: int) -> str:
        """`x`, if `T.x` starts at this token."""
        return ".".join(self.imports.under_namespace(dotted_name(self.editor, position)))

    def spelled(self, syntax: tree.Syntax) -> str:
        """`x` for `T.x`, and nothing for any other expression."""
        while isinstance(syntax, tree.Attribute):
            syntax = syntax.owner
        if not isinstance(syntax, tree.Name) or not self.editor.has(syntax.span):
            return ""
        return self.spelled_at(self.editor.at(syntax.span))

    def form(self, syntax: tree.Syntax | None) -> str:
        """The native name of the form that it calls, if it calls one."""
        name = self.spelled(syntax.callee) if isinstance(syntax, tree.Call) else ""
        return self.source.native_names.get(name, name)

    def new_name(self, name: str) -> str | None:
        """What the target calls `T.<name>`, if it has it."""
        native = self.source.native_names.get(name, name)
        if native == "alloc_in_place" and not self.target.spellings.get(native):
            return "decl_buffer"
        if name.partition(".")[0] in self.source.open_namespaces - self.target.open_namespaces and native == name:
            return None
        return self.target.borrowed.get(name, self.target.spellings.get(native, native))

    def rename(self, syntax: tree.Syntax, new: str) -> None:
        """`T.x` becomes `T.<new>`. A form that was imported by itself is left for the proof to refuse."""
        if isinstance(syntax, tree.Attribute):
            last, dots = self.editor.at(syntax.span), self.spelled(syntax).count(".")
            self.editor.replace(last - 2 * dots, last, new)
        self.finish(syntax)

    def finish(self, syntax: tree.Syntax) -> None:
        self.finished.update(tree.walk(syntax))

    def first_token(self, syntax: tree.Syntax) -> int:
        """The position at which a call of a dotted name starts."""
        while isinstance(syntax, tree.Call | tree.Attribute):
            syntax = syntax.callee if isinstance(syntax, tree.Call) else syntax.owner
        return self.editor.at(syntax.span)

    def opener(self, call: tree.Call) -> int:
        """The position of its bracket."""
        return self.editor.texts.index("(", self.editor.at(call.callee.span))


def keywords_of(call: tree.Call) -> dict[str, tree.Syntax]:
    return {arg.key.span.text: arg.value for arg in call.args if isinstance(arg, tree.Pair) and arg.key}
