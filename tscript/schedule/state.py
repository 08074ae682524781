"""What a schedule holds: the functions as they are now, and the steps that led there."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random
from typing import TYPE_CHECKING, Any

from tscript.analysis.effects import Effects
from tscript.core.diagnostics import listed
from tscript.nodes import Block, For, PrimFunc, Stmt, Var
from tscript.schedule.errors import ScheduleError, refusal
from tscript.schedule.handles import LABEL, BlockHandle, BlockOrName, Loop, LoopHandle
from tscript.schedule.sites import Site, paths

if TYPE_CHECKING:
    from tscript.schedule.steps import Primitive

_Index = dict[Var | int, list[tuple[tuple[Stmt, ...], Any]]]


@dataclass(frozen=True, eq=False)
class Step:
    primitive: Primitive
    arguments: dict[str, Any]
    result: Any
    before: PrimFunc | None  # the function that it works on
    after: PrimFunc | None


class State:
    """Primitives read it through `loop` and `block`, and change it through `commit`.

    A planner's steps go without the work that only serves a reader: `is_detailed` is false for them.
    """

    def __init__(
        self, functions: dict[str, PrimFunc], effects: Effects, *, seed: int | None, is_detailed: bool
    ) -> None:
        self.functions, self.effects, self.is_detailed = functions, effects, is_detailed
        self.working_on = self._main = _main_of(functions)
        self.steps: list[Step] = []
        self.random = Random(seed)
        self.running: dict[str, Any] | None = None  # the arguments of the step that is being taken
        self.touched: str | None = None  # the function that it has looked into
        self._sites: dict[Var | int, Site[Any]] = {}  # a cache of sites and their proofs, until their function changes
        self._indexes: dict[Stmt, _Index] = {}  # for each statement at the top of a function

    def function(self, name: str | None = None) -> PrimFunc:
        name = (self._main or name) if name == "main" else name or self.working_on
        if name not in self.functions:
            known = listed(f"`{each}`" for each in self.functions) if self.functions else "none"
            problem = f"there is no function `{name}`" if name else "no function is chosen"
            raise refusal(f"{problem}; the module has {known}", hint="choose one with `work_on`")
        self.touched = name
        return self.functions[name]

    def sites(self, name: str | None = None) -> Iterator[Site[Stmt]]:
        func = self.function(name)
        return (Site(func, self.effects, around, stmt) for around, stmt in paths(func.body))

    def loop(self, loop: Loop) -> Site[For]:
        if isinstance(loop, For):
            loop = LoopHandle(self.function().name, loop.var)
        if not isinstance(loop, LoopHandle):
            raise TypeError(f"expected a loop, as `get_loop` and `get_loops` give, not {loop!r}")
        return self._find(loop.function, loop.var, f"the loop over `{loop.var.name}`")

    def block(self, block: BlockOrName) -> Site[Block]:
        if isinstance(block, str):
            from tscript.schedule.primitives.find import get_block

            block = get_block(self, block)
        if not isinstance(block, BlockHandle):
            raise TypeError(f"expected a block or its name, not {block!r}")
        if block.label is None:
            raise refusal("this cannot be done to the root block, which is the whole function")
        return self._find(block.function, block.label, f"the block `{block.name}`")

    def either(self, target: Loop | BlockOrName) -> Site[For] | Site[Block]:
        return self.loop(target) if isinstance(target, LoopHandle | For) else self.block(target)

    def _find(self, name: str, key: Var | int, title: str) -> Site[Any]:
        func = self.function(name) if name in self.functions else None
        if func is not None and (site := self._sites.get(key)) and site.func is func:
            return site
        found = [place for top in (func.body if func else ()) for place in self._index(top).get(key, ())]
        if func is None or not found:
            raise ScheduleError(f"{title} is not in this schedule: an earlier step replaced it, or it is another's")
        if found[1:]:
            raise ScheduleError(f"{title} has been copied by an earlier step", hint="find the copy that is meant")
        self._sites[key] = Site(func, self.effects, *found[0])
        return self._sites[key]

    def _index(self, top: Stmt) -> _Index:
        if top not in self._indexes:
            index = self._indexes[top] = {}
            for around, stmt in paths((top,)):
                if isinstance(stmt, For | Block):
                    key = stmt.var if isinstance(stmt, For) else stmt.attrs.get(LABEL)
                    index.setdefault(key, []).append((around, stmt))
        return self._indexes[top]

    def commit(self, func: PrimFunc) -> None:
        self.functions = self.functions | {func.name: func}

    def loop_handle(self, loop: For) -> LoopHandle:
        """The handle of a loop in the function that this step works on."""
        return LoopHandle(self.touched or "", loop.var)

    def block_handle(self, block: Block) -> BlockHandle:
        return BlockHandle(self.touched or "", block.attrs.get(LABEL), block.name)

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        functions, working_on, count = self.functions, self.working_on, len(self.steps)
        try:
            yield
        except BaseException:
            self.functions, self.working_on = functions, working_on
            del self.steps[count:]
            raise


def _main_of(functions: dict[str, PrimFunc]) -> str | None:
    """The function that a trace means by "main": the one of that name, or the only one, or the only public one."""
    public = [name for name, func in functions.items() if func.symbol and not func.is_packed]
    names = ["main"] if "main" in functions else public or list(functions)
    return names[0] if len(names) == 1 else None
