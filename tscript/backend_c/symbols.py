"""The names that the files of one library agree on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tscript.backend_c.names import Names, identifier
from tscript.nodes import C_ENTRY, IRModule, PrimFunc, Weight
from tscript.nodes.traversal import walk


@dataclass(frozen=True)
class Symbols:
    """Functions are known by their names in the module."""

    prefix: str  # starts each name
    exported: dict[str, str]  # the entries for C hosts
    titles: dict[str, str]  # what the header calls those functions
    bodies: dict[str, str]
    weights: dict[str, int]  # where each starts in the library's weights
    shared: tuple[str, ...] = ()  # the functions whose bodies other files can call
    stubs: tuple[str, ...] = ()  # those of them that other files define
    cpu: str = ""  # in a library for several CPUs, the one that this code is for

    @classmethod
    def of(cls, functions: Mapping[str, PrimFunc], prefix: str, weights: Mapping[str, int]) -> Symbols:
        names, titles = Names(), {}
        for name, func in functions.items():
            if func.symbol and not func.is_packed:
                entry = func.attrs.get(C_ENTRY)
                titles[entry if isinstance(entry, str) and entry in functions else name] = func.symbol
        exported = {name: names.fresh(f"{prefix}_{title}") for name, title in titles.items()}
        bodies = {
            name: names.fresh(f"{prefix}_{name}_body" if func.symbol and not func.is_packed else f"{prefix}_{name}")
            for name, func in functions.items()
        }
        return cls(prefix, exported, titles, bodies, dict(weights))

    def seen_from(self, module: IRModule, own: Sequence[str], stubs: Sequence[str]) -> Symbols:
        """The symbols that one file needs, so that its C does not depend on the others."""
        used = {node.name for node in walk(module) if type(node) is Weight}
        return replace(
            self,
            exported={name: self.exported[name] for name in own if name in self.exported},
            titles={name: self.titles[name] for name in own if name in self.titles},
            bodies={name: f"ts_{self.bodies[name]}_part{self._ending}" for name in module.names},
            weights={name: offset for name, offset in self.weights.items() if name in used},
            shared=(*own, *stubs),
            stubs=tuple(stubs),
        )

    def entry(self, symbol: str) -> str:
        """What the entry that is exported as `symbol` is called in this CPU's code."""
        return f"ts_{self.prefix}_{symbol}_entry{self._ending}" if self.cpu else symbol

    @property
    def probe(self) -> str:
        return f"ts_{self.prefix}_probe{self._ending}"

    @property
    def _ending(self) -> str:
        return f"_for_{identifier(self.cpu)}" if self.cpu else ""

    @property
    def weights_pointer(self) -> str:
        return f"ts_{self.prefix}_weights"
