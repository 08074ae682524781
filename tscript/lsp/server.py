"""The protocol, and the order of the work after an edit: the edited function, the other functions, then lowering."""

from __future__ import annotations

import asyncio
import gc
import json
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, groupby
from pathlib import Path
from time import monotonic

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from tscript.core.version import VERSION
from tscript.lsp.completion import completions
from tscript.lsp.document import Document, rows_in
from tscript.lsp.hover import hover
from tscript.lsp.navigation import definition
from tscript.lsp.ranges import Place, Range, range_of
from tscript.lsp.remarks import Edit, Remark, remark_of

_PAUSE_BEFORE_LOWERING = 0.3  # seconds without an edit
_READING_SLICE = 0.01  # seconds of reading, after which waiting requests are answered
_TIME_FOR_REQUESTS = 0.002
_LONGEST_REPORT = 1 << 26
_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "information": types.DiagnosticSeverity.Information,
}


@dataclass
class OpenFile:
    """Its remarks are those of the version before, until they are made again."""

    uri: str
    version: int | None
    text: str
    filename: str
    read: list[Remark] = field(default_factory=list)
    lowered: list[Remark] = field(default_factory=list)
    has_diagnostics: bool = False  # in the editor
    work: asyncio.Task[None] | None = None

    @cached_property
    def rows(self) -> list[str]:
        return rows_in(self.text)

    @cached_property
    def document(self) -> Document:
        """Made late, so that of a burst of edits only the last is scanned."""
        return Document(self.text, self.filename)


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("tscript", VERSION, types.TextDocumentSyncKind.Full)
        self.files: dict[str, OpenFile] = {}

    def update(self, uri: str) -> None:
        text = self.workspace.get_text_document(uri)
        file, edited_row = OpenFile(uri, text.version, text.source, text.path), 1
        if old := self.forget(uri):
            edit = Edit.between(old.rows, file.rows)
            file.read, file.lowered, edited_row = edit.carried(old.read), edit.carried(old.lowered), edit.first
            file.has_diagnostics = old.has_diagnostics
        self.files[uri] = file
        file.work = asyncio.create_task(self._analyse(file, edited_row))

    def forget(self, uri: str) -> OpenFile | None:
        file = self.files.pop(uri, None)
        if file and file.work:
            file.work.cancel()
        return file

    async def _analyse(self, file: OpenFile, edited_row: int) -> None:
        await asyncio.sleep(_TIME_FOR_REQUESTS)
        if not file.document.definitions:
            file.lowered = []
        await self._read(file, edited_row)
        if file.document.has_kernels or file.has_diagnostics:
            self.publish(file)
        if file.document.definitions:
            await asyncio.sleep(_PAUSE_BEFORE_LOWERING)
            gc.collect()
            await self._lower(file, edited_row)

    async def _read(self, file: OpenFile, edited_row: int) -> None:
        document, remarks = file.document, list[Remark]()
        if edited := document.unit_at(edited_row):
            own = [remark_of(document, fault, edited.rows) for fault in document.faults(edited)]
            file.read = [*_outside(file.read, edited.rows), *own]
            self.publish(file)
        paused = 0.0
        for unit in document.units:
            if monotonic() - paused > _READING_SLICE:
                await asyncio.sleep(_TIME_FOR_REQUESTS)
                paused = monotonic()
            remarks += [remark_of(document, fault, unit.rows) for fault in document.faults(unit)]
        file.read = remarks

    async def _lower(self, file: OpenFile, edited_row: int) -> None:
        # -P keeps the current folder, which is the user's project, from hiding the modules that tscript imports.
        command = [sys.executable, "-P", "-m", "tscript.lsp.lowering", file.filename, str(edited_row)]
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, limit=_LONGEST_REPORT)
        assert process.stdin and process.stdout
        try:
            process.stdin.write(file.text.encode(errors="replace"))
            process.stdin.close()
            fresh: list[Remark] = []
            async for line in process.stdout:
                start, stop, found = json.loads(line)
                remarks = [Remark.from_json(fields) for fields in found]
                fresh += remarks
                self._show_lowered(file, [*_outside(file.lowered, range(start, stop)), *remarks])
            self._show_lowered(file, fresh)
        finally:
            if process.returncode is None and not process.stdout.at_eof():
                with suppress(ProcessLookupError):
                    process.kill()
            await process.wait()

    def _show_lowered(self, file: OpenFile, remarks: list[Remark]) -> None:
        changed = {remark.kind for remark in set(remarks) ^ set(file.lowered)}
        file.lowered = remarks
        if changed - {"hint"}:
            self.publish(file)
        workspace = self.client_capabilities.workspace
        if "hint" in changed and workspace and workspace.inlay_hint and workspace.inlay_hint.refresh_support:
            self.workspace_inlay_hint_refresh(None)

    def publish(self, file: OpenFile) -> None:
        diagnostics = [
            types.Diagnostic(self.range(file.rows, place), text, _SEVERITIES[kind], source="tscript")
            for kind, text, place in sorted({*file.read, *file.lowered}, key=lambda remark: (remark.range, remark.text))
            if kind != "hint"
        ]
        file.has_diagnostics = bool(diagnostics)
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(file.uri, diagnostics, file.version))

    # The client counts columns in the units that it chose, by default those of UTF-16.

    def position(self, rows: list[str], place: Place) -> types.Position:
        before = rows[place.row - 1][: place.column] if place.row <= len(rows) else ""
        return types.Position(place.row - 1, self.workspace.position_codec.client_num_units(before))

    def range(self, rows: list[str], whole: Range) -> types.Range:
        return types.Range(self.position(rows, whole.start), self.position(rows, whole.end))

    def cursor(self, uri: str, position: types.Position) -> tuple[Document, Place] | None:
        """None in a file that has no kernel."""
        file = self.files.get(uri)
        if not file or position.line >= len(file.rows) or not file.document.has_kernels:
            return None
        ends = accumulate(map(self.workspace.position_codec.client_num_units, file.rows[position.line]))
        return file.document, Place(position.line + 1, sum(end <= position.character for end in ends))


def _outside(remarks: list[Remark], rows: range) -> list[Remark]:
    return [remark for remark in remarks if remark.range.start.row not in rows]


def _markdown(text: str) -> types.MarkupContent:
    return types.MarkupContent(types.MarkupKind.Markdown, text)


server = Server()


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def _opened(params: types.DidOpenTextDocumentParams) -> None:
    server.update(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def _changed(params: types.DidChangeTextDocumentParams) -> None:
    server.update(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def _saved(params: types.DidSaveTextDocumentParams) -> None:
    """The other open files may import this one."""
    saved = Path(server.workspace.get_text_document(params.text_document.uri).path).stem
    for uri, file in list(server.files.items()):
        if uri != params.text_document.uri and saved in file.text:
            server.update(uri)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: types.DidCloseTextDocumentParams) -> None:
    if (file := server.forget(params.text_document.uri)) and file.has_diagnostics:
        file.read = file.lowered = []
        server.publish(file)


@server.feature(types.TEXT_DOCUMENT_HOVER)
def _hover(params: types.HoverParams) -> types.Hover | None:
    if not (cursor := server.cursor(params.text_document.uri, params.position)):
        return None
    document, place = cursor
    found = hover(document, document.offset(*place))
    return found and types.Hover(_markdown(found[0]), server.range(document.rows, found[1]))


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=["."]))
def _complete(params: types.CompletionParams) -> list[types.CompletionItem]:
    if not (cursor := server.cursor(params.text_document.uri, params.position)):
        return []
    kinds = types.CompletionItemKind
    return [
        types.CompletionItem(name, kind=kinds.Function if "(" in call else kinds.Class, detail=call, documentation=text)
        for name, call, text in completions(cursor[0], *cursor[1])
    ]


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def _define(params: types.DefinitionParams) -> types.Location | None:
    if not (cursor := server.cursor(params.text_document.uri, params.position)):
        return None
    document, place = cursor
    if not (span := definition(document, document.offset(*place))):
        return None
    uri = params.text_document.uri if span.source is document.source else Path(span.source.filename).absolute().as_uri()
    return types.Location(uri, server.range(span.source.text.split("\n"), range_of(span)))


@server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
def _hints(params: types.InlayHintParams) -> list[types.InlayHint]:
    if not (file := server.files.get(params.text_document.uri)):
        return []
    rows = range(params.range.start.line + 1, params.range.end.line + 2)
    hints = [remark for remark in file.lowered if remark.kind == "hint" and remark.range.start.row in rows]
    hints.sort(key=lambda hint: hint.range)
    return [
        types.InlayHint(server.position(file.rows, place), "; ".join(hint.text for hint in own), padding_left=True)
        for place, own in groupby(hints, key=lambda hint: hint.range.start)
    ]


def serve() -> None:
    # A full collection would cost more than an answer may, so it waits for a pause in the typing.
    gc.freeze()
    gc.set_threshold(10_000, 1, 1000)
    server.start_io()
