"""How long the language server takes to answer straight after an edit: `python benchmarks/editor.py [FILE]`.

Without a file, it uses copies of one kernel that add up to 1,000 lines.
"""

import asyncio
import statistics
import sys
import time
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient

KERNEL = """
@T.prim_func
def softmax_{}(A: T.Buffer(("m", "n"), "float32"), B: T.Buffer(("m", "n"), "float32")):
    for i in range(A.shape[0]):
        total = T.float32(0)
        for j in range(A.shape[1]):
            B[i, j] = T.exp(A[i, j])
            total += B[i, j]
        for j in range(A.shape[1]):
            B[i, j] /= total
"""
EDITS = 15


async def measure(text: str) -> None:
    client, published = LanguageClient("benchmark", "1"), asyncio.Queue()
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: published.put_nowait(params))
    await client.start_io(sys.executable, "-m", "tscript", "lsp")
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    file, rows = types.TextDocumentIdentifier("file:///kernels.py"), text.split("\n")
    client.text_document_did_open(types.DidOpenTextDocumentParams(types.TextDocumentItem(file.uri, "python", 0, text)))
    await published.get()
    row = next(at for at in range(len(rows) // 2, len(rows)) if "] = " in rows[at] and "T." in rows[at])
    name = types.Position(row, len(rows[row]) - len(rows[row].lstrip()))
    after_dot = types.Position(row, rows[row].index("T.") + 2)
    version = 0

    async def diagnostic() -> bool:
        while (params := await published.get()).version != version:
            continue
        return any(each.range.start.line == row for each in params.diagnostics)

    for title, ask in {
        "diagnostic": diagnostic,
        "hover": lambda: client.text_document_hover_async(types.HoverParams(file, name)),
        "completion": lambda: client.text_document_completion_async(types.CompletionParams(file, after_dot)),
        "definition": lambda: client.text_document_definition_async(types.DefinitionParams(file, name)),
    }.items():
        times = []
        for _ in range(EDITS):
            await asyncio.sleep(0.25)
            version += 1
            edited = "\n".join([*rows[:row], f"{rows[row]} + typo{version}", *rows[row + 1 :]])
            change = types.TextDocumentContentChangeWholeDocument(edited)
            start = time.perf_counter()
            client.text_document_did_change(
                types.DidChangeTextDocumentParams(types.VersionedTextDocumentIdentifier(version, file.uri), [change])
            )
            assert await ask(), f"no {title}"
            times.append(1000 * (time.perf_counter() - start))
        print(f"{title:12} median {statistics.median(times):4.0f} ms, slowest {max(times):4.0f} ms ({len(rows)} lines)")
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()


if __name__ == "__main__":
    copies = "from tscript import tir as T\n" + "".join(map(KERNEL.format, range(100)))
    asyncio.run(measure(Path(sys.argv[1]).read_text(encoding="utf-8") if sys.argv[1:] else copies))
