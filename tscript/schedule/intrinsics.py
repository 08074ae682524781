"""Tensor intrinsics, and their registry."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from tscript.core.diagnostics import did_you_mean
from tscript.nodes import PrimFunc


@dataclass(frozen=True)
class TensorIntrin:
    """`desc` describes a small computation on buffers, and `impl` implements it. Their parameters pair in order."""

    desc: PrimFunc
    impl: PrimFunc
    _registry: ClassVar[dict[str, TensorIntrin]] = {}

    def __post_init__(self) -> None:
        sides = {"description": self.desc, "implementation": self.impl}
        for role, func in sides.items():
            if not isinstance(func, PrimFunc):
                raise TypeError(f"the {role} must be a PrimFunc, not {type(func).__name__}")
        counts = {
            "parameters": [len(func.params) for func in sides.values()],
            "buffers": [sum(param.buffer is not None for param in func.params) for func in sides.values()],
        }
        for what, (described, implemented) in counts.items():
            if described != implemented:
                raise ValueError(
                    f"the number of {what} is {described} in the description, and {implemented} in the implementation"
                )
        for role, func in sides.items():
            for param in func.params:
                if param.var.dtype.kind != "handle":
                    raise ValueError(f"the {role} may take only handles, and `{param.name}` is {param.var.dtype}")

    @classmethod
    def register(cls, name: str, desc: PrimFunc, impl: PrimFunc, override: bool = False) -> TensorIntrin:
        """Make an intrinsic that `tensorize` finds by its name."""
        if name in cls._registry and not override:
            raise ValueError(f"the intrinsic {name!r} is already registered; `override=True` replaces it")
        intrin = cls._registry[name] = cls(desc, impl)
        return intrin

    @classmethod
    def get(cls, name: str, allow_missing: bool = False) -> TensorIntrin | None:
        """The intrinsic of that name. With `allow_missing`, None if there is none."""
        return cls._registry.get(name) if allow_missing else cls._named(name)

    @classmethod
    def _named(cls, name: str) -> TensorIntrin:
        if name not in cls._registry:
            advice = did_you_mean(name, cls._registry) or "register it with `TensorIntrin.register`"
            raise ValueError(f"there is no intrinsic {name!r}; {advice}")
        return cls._registry[name]


def resolved(intrin: str | TensorIntrin) -> TensorIntrin:
    return intrin if isinstance(intrin, TensorIntrin) else TensorIntrin._named(intrin)
