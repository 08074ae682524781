"""What steps give and take. A handle stays good for as long as its loop or block exists."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import count

from tscript.core.dtypes import INT32
from tscript.nodes import Block, For, Var
from tscript.nodes.traversal import Tree, rewrite_statements

LABEL = "tscript.label"  # the attribute by which a block is found again, after rewrites have copied its node
IMPLICIT = "tscript.implicit"  # marks a block that only holds plain statements while they are scheduled
_LABELS = count()


@dataclass(frozen=True)
class LoopHandle:
    function: str
    var: Var

    def __repr__(self) -> str:
        return f"<loop {self.var.name}>"


@dataclass(frozen=True)
class BlockHandle:
    function: str
    label: int | None  # None for the root, which is the whole function
    name: str

    def __repr__(self) -> str:
        return f"<block {self.name}>"


class Sampled(int):
    """A number that a sampling step chose. A trace names it, so that another decision changes its uses too."""


Loop = LoopHandle | For
BlockOrName = BlockHandle | str

# The places, other than loops, that `sample_compute_location` can choose.
AT_ROOT, INLINED = (LoopHandle("", Var(name, INT32)) for name in ("root", "inlined"))


def labelled(block: Block) -> Block:
    return block.replace(attrs=block.attrs.updated({LABEL: next(_LABELS)}))


def is_implicit(block: Block) -> bool:
    return IMPLICIT in block.attrs.keys


def with_new_labels(tree: Tree) -> Tree:
    return rewrite_statements(tree, lambda stmt: labelled(stmt) if isinstance(stmt, Block) else None)
