"""`annotate`, `unannotate` and `enter_postproc`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tscript.nodes import For, Map, to_map
from tscript.schedule.errors import refusal
from tscript.schedule.finishing import ROOT
from tscript.schedule.handles import BlockHandle, BlockOrName, Loop
from tscript.schedule.primitives.find import get_block
from tscript.schedule.state import State
from tscript.schedule.steps import primitive


@primitive("Annotate", "block_or_loop ann_val", "ann_key")
def annotate(sch: State, block_or_loop: Loop | BlockOrName, ann_key: str, ann_val: Any) -> None:
    """Give a block or a loop an annotation.

    for i in range(4):           for i in T.serial(4, annotations={"pragma_auto_unroll_max_step": 16}):
    """
    _change(sch, block_or_loop, lambda old: old.updated({ann_key: _plain(ann_val)}))


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return int(value) if isinstance(value, int) and not isinstance(value, bool) else value


@primitive("Unannotate", "block_or_loop", "ann_key")
def unannotate(sch: State, block_or_loop: Loop | BlockOrName, ann_key: str) -> None:
    """Take an annotation away again."""

    def without(old: Map) -> Map:
        if ann_key not in old.keys:
            raise refusal(f"there is no annotation {ann_key!r} here")
        return old.without(ann_key)

    _change(sch, block_or_loop, without)


def _change(sch: State, target: Loop | BlockOrName, change: Callable[[Map], Map]) -> None:
    target = get_block(sch, target) if isinstance(target, str) else target
    if isinstance(target, BlockHandle) and target.label is None:
        func = sch.function(target.function)
        sch.commit(func.with_attr(ROOT, change(to_map(func.attrs.get(ROOT, {})))))
        return
    site = sch.either(target)
    field = "annotations" if isinstance(site.stmt, For) else "attrs"
    sch.commit(site.replaced(site.stmt.replace(**{field: change(getattr(site.stmt, field))})))


@primitive("EnterPostproc", "")
def enter_postproc(sch: State) -> None:
    """Mark where the steps that MetaSchedule adds after its search begin. It changes nothing."""
