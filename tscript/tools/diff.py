"""The differences between two programs, one for each function."""

from __future__ import annotations

from tscript.comparison import difference_report
from tscript.nodes import IRModule, PrimFunc, as_module


def differences(
    left: PrimFunc | IRModule, right: PrimFunc | IRModule, titles: tuple[str, str], *, loose: bool = False
) -> list[str]:
    """A report for each part that differs. The functions of modules are paired by name."""
    if isinstance(left, PrimFunc) and isinstance(right, PrimFunc):
        report = difference_report(left, right, titles, loose=loose)
        return [report] if report else []
    first, second = ({function.name: function for function in as_module(side).functions} for side in (left, right))
    reports = []
    for name in sorted(first | second):
        if name not in first or name not in second:
            reports.append(f"`{name}` is only in {titles[name in second]}")
        elif report := difference_report(first[name], second[name], titles, loose=loose):
            reports.append(f"in `{name}`, {report}")
    shells = as_module(left).replace(functions=()), as_module(right).replace(functions=())
    if report := difference_report(*shells, titles, loose=loose):
        reports.append(f"outside the functions, {report}")
    return reports
