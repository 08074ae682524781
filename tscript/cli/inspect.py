"""`tscript inspect`."""

from __future__ import annotations

from pathlib import Path

import click

from tscript.runtime.manifest import Manifest


@click.command("inspect")
@click.argument("library", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.option("--script", "only_script", is_flag=True, help="Print only the script, which builds again.")
@click.option("--json", "as_json", is_flag=True, help="Print everything as JSON.")
def command(library: Path, only_script: bool, as_json: bool) -> None:
    """Show a library's signatures, options and script.

    It may be a .so, .a or .o file for any machine, since none of its code is run.

    \b
    tscript inspect libgemm.so
    """
    with click.open_file(library, "rb") as file:
        manifest = Manifest.inside(file.read(), library)
    if as_json:
        click.echo(manifest.to_json())
        return
    if not only_script:
        _show_summary(manifest)
    click.echo(manifest.source, nl=False)


def _show_summary(manifest: Manifest) -> None:
    options = [f"{name}={value!r}" for name, value in manifest.options.items() if value not in ("", [])]
    click.echo(f"format: {manifest.format}\noptions: {', '.join(options)}\nfunctions:")
    for name, signature in manifest.signatures.items():
        remark = "  # pure" if signature and signature.pure else ""
        click.echo(f"  {name}{signature or '(*args)'}{remark}")
    if manifest.weights:
        click.echo("weights:")
    for weight in manifest.weights:
        click.echo(f"  {weight.name}: Tensor({weight.shape}, {weight.dtype})")
    click.echo()
