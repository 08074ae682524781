"""`tscript lsp`."""

from __future__ import annotations

from importlib.util import find_spec

import click

from tscript.tools.errors import Misuse


@click.command("lsp")
@click.option("--stdio", is_flag=True, expose_value=False, help="Changes nothing: some editors always pass it.")
def command() -> None:
    """Serve an editor, by the Language Server Protocol on standard input and output.

    It needs the extra `lsp`, as in `pip install 'tscript[lsp]'`.

    \b
    tscript lsp
    """
    if find_spec("pygls") is None:
        raise Misuse("the language server needs pygls: install tscript with its extra, as `tscript[lsp]`")
    from tscript.lsp.server import serve

    serve()
