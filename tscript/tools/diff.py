"""The differences between two programs, one for each function."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import pairwise

from tscript.nodes import Node, PrimFunc, Program, as_module
from tscript.nodes.equality import Difference, first_difference
from tscript.nodes.traversal import rename_calls, walk
from tscript.tools.sources import Input, Script, Watch, scripts_in
from tscript.transforms.comparison import described, difference_report
from tscript.transforms.loosen import loosened


def between_inputs(left: Input, right: Input, *, loose: bool) -> list[str]:
    """Two functions that the user has picked are a pair, whatever their names."""
    first, second = left.program(), right.program()
    one, other = left.function, right.function
    swapped = {one: other, other: one} if one and other and one != other else {}
    return list(_differences(first, second, (left.title, right.title), swapped, loose))


def between_folders(left: Script, right: Script, watch: Watch, *, loose: bool) -> Iterator[str]:
    """File by file."""
    unpaired = {_place(script, right): script for script in scripts_in(right)}
    for script in scripts_in(left, watch):
        name = _place(script, left)
        if name in unpaired:
            yield from between_inputs(script, unpaired.pop(name), loose=loose)
        else:
            yield f"{name} is only in {left.title}"
    yield from (f"{name} is only in {right.title}" for name in unpaired)


def _place(script: Script, whole: Script) -> str:
    """A log's dump goes by the name that its file would have."""
    return f"{script.stage}.py" if script.dump else str(script.path.relative_to(whole.path))


def between_passes(folder: Script, watch: Watch, *, loose: bool) -> Iterator[tuple[str, list[str]]]:
    """Each dump but the first, with how it differs from the one before."""
    dumps = ((script, script.program()) for script in scripts_in(folder.unchecked(), watch))
    for (earlier, before), (later, after) in pairwise(dumps):
        yield later.stage, list(_differences(before, after, (earlier.title, later.title), {}, loose))


def _differences(
    left: Program, right: Program, titles: tuple[str, str], renamed: Mapping[str, str], loose: bool
) -> Iterator[str]:
    """The functions of modules are paired by name, once those of `right` are `renamed`."""
    if isinstance(left, PrimFunc) and isinstance(right, PrimFunc):
        yield from _between_functions(left, right, titles, renamed, loose)
        return
    first = {func.name: func for func in as_module(left).functions}
    second = {renamed.get(func.name, func.name): func for func in as_module(right).functions}
    for name in sorted(first | second):
        if name not in second:
            yield f"`{name}` is only in {titles[0]}"
        elif name not in first:
            yield f"`{second[name].name}` is only in {titles[1]}"
        else:
            for report in _between_functions(first[name], second[name], titles, renamed, loose):
                yield f"in `{name}`, {report}"
    shells = as_module(left).replace(functions=()), as_module(right).replace(functions=())
    if outside := difference_report(*shells, titles, loose=loose):
        yield f"outside the functions, {outside}"


def _between_functions(
    left: Node, right: Node, titles: tuple[str, str], renamed: Mapping[str, str], loose: bool
) -> Iterator[str]:
    """A copy of `right` with the new names is compared, but `right` itself is shown."""
    if loose:
        left, right = loosened(left), loosened(right)
    compared = rename_calls(right, renamed) if renamed else right
    if isinstance(left, PrimFunc) and isinstance(compared, PrimFunc) and compared.name in renamed:
        compared = compared.replace(symbol=left.symbol)
    if difference := first_difference(left, compared):
        originals = dict(zip(walk(compared), walk(right), strict=True))
        path = [originals[node] for node in difference.right]
        yield described(Difference(difference.reason, difference.left, path), titles)
