"""`tscript lsp` as clients see it: pygls's own, and Neovim with the set-up of the manual."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.lsp.client import LanguageClient

ROOT = Path(__file__).parent.parent.parent
# An emoji is one character, two units of UTF-16 and four bytes. A form feed ends no line.
FAULTY = """\
from tscript import tir as T
\f
@T.prim_func
def double(A: T.Buffer((4096,), "float32")):
    for i in range(4096):
        A[i] = len("\U0001f600") * T.exp(A[i], 2)
""".replace("\n", "\r\n")
MENDED = FAULTY.replace(", 2)", ")")


async def session(folder):
    client, published, refreshed = LanguageClient("test", "1"), asyncio.Queue(), asyncio.Event()
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: published.put_nowait(params))
    client.feature(types.WORKSPACE_INLAY_HINT_REFRESH)(lambda params: refreshed.set())
    await client.start_io(sys.executable, "-m", "tscript", "lsp")
    refreshes = types.WorkspaceClientCapabilities(inlay_hint=types.InlayHintWorkspaceClientCapabilities(True))
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities(workspace=refreshes)))
    client.initialized(types.InitializedParams())
    plain, kernels = (types.TextDocumentIdentifier((folder / name).as_uri()) for name in ("plain.py", "my k.py"))

    def change(version, text):
        changed = types.VersionedTextDocumentIdentifier(version, kernels.uri)
        whole = types.TextDocumentContentChangeWholeDocument(text)
        client.text_document_did_change(types.DidChangeTextDocumentParams(changed, [whole]))

    async def diagnostics(version, count):
        while True:
            params = await published.get()
            assert params.uri == kernels.uri
            if (params.version, len(params.diagnostics)) == (version, count):
                return params.diagnostics

    async def hints():
        everything = types.Range(types.Position(0, 0), types.Position(99, 0))
        found = await client.text_document_inlay_hint_async(types.InlayHintParams(kernels, everything))
        return [(hint.position.line, hint.position.character, hint.label) for hint in found]

    for file, text in ((plain, "@decorated\ndef f(T):\n    return (T."), (kernels, FAULTY)):
        item = types.TextDocumentItem(file.uri, "python", 1, text)
        client.text_document_did_open(types.DidOpenTextDocumentParams(item))
    [fault] = await diagnostics(1, 1)
    assert fault.range == types.Range(types.Position(5, 27), types.Position(5, 41))
    assert fault.severity == types.DiagnosticSeverity.Error and "exp" in fault.message

    assert not await client.text_document_completion_async(types.CompletionParams(plain, types.Position(2, 14)))
    offered = await client.text_document_completion_async(types.CompletionParams(kernels, types.Position(5, 29)))
    assert "T.exp(x)" in [item.detail for item in offered]
    shown = await client.text_document_hover_async(types.HoverParams(kernels, types.Position(5, 35)))
    assert "i: int32" in shown.contents.value
    place = await client.text_document_definition_async(types.DefinitionParams(kernels, types.Position(5, 33)))
    assert (place.uri, place.range.start) == (kernels.uri, types.Position(3, 11))

    change(2, MENDED)
    await diagnostics(2, 0)
    await refreshed.wait()
    [(line, character, label)] = await hints()
    assert (line, character) == (4, 25) and "vector" in label

    change(3, "# a new line\r\n" + MENDED)
    assert await hints() == [(5, 25, label)]
    change(4, "# a new line\r\n" + MENDED.replace("A[i] =", "A[4096] ="))
    [fault] = await diagnostics(4, 1)
    assert fault.range == types.Range(types.Position(6, 8), types.Position(6, 15))

    change(5, "print('no kernel now')")
    await diagnostics(5, 0)
    assert await hints() == []
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()


def test_a_session(tmp_path):
    asyncio.run(asyncio.wait_for(session(tmp_path), 120))


IN_NEOVIM = """
assert(vim.wait(60000, function() return #vim.diagnostic.get(0) > 0 end))
local function ask(method, line, character)
  local at = { textDocument = { uri = vim.uri_from_bufnr(0) }, position = { line = line, character = character } }
  local _, answer = next(vim.lsp.buf_request_sync(0, "textDocument/" .. method, at, 60000))
  return answer.result
end
local fault = vim.diagnostic.get(0)[1]
io.stdout:write(vim.json.encode({
  marked = vim.api.nvim_buf_get_text(0, fault.lnum, fault.col, fault.end_lnum, fault.end_col, {}),
  hover = ask("hover", 5, 8).contents.value,
  offered = vim.tbl_map(function(item) return item.label end, ask("completion", 2, 3)),
}))
"""


def neovim_version():
    printed = shutil.which("nvim") and subprocess.run(["nvim", "--version"], capture_output=True, text=True).stdout
    return tuple(map(int, re.findall(r"\d+", printed or "")[:2]))


@pytest.mark.skipif(neovim_version() < (0, 11), reason="needs Neovim 0.11")
def test_neovim(tmp_path):
    [setup] = re.findall(r"```lua\n(.*?)```", (ROOT / "docs/editors.md").read_text(), re.DOTALL)
    for name, text in {"init.lua": setup, "ask.lua": IN_NEOVIM, "k.py": FAULTY}.items():
        (tmp_path / name).write_bytes(text.encode())
    homes = {f"XDG_{kind}_HOME": str(tmp_path) for kind in ("CONFIG", "DATA", "STATE")}
    env = os.environ | homes | {"PATH": os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"]))}
    command = ["nvim", "--headless", "-n", "-u", "init.lua", "k.py", "-c", "luafile ask.lua", "-c", "qa!"]
    done = subprocess.run(command, cwd=tmp_path, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
    assert done.stdout, done.stderr
    seen = json.loads(done.stdout)
    assert seen["marked"] == ["T.exp(A[i], 2)"]
    assert 'A: T.Buffer((4096,), "float32")' in seen["hover"]
    assert {"prim_func", "vectorized"} <= set(seen["offered"])
