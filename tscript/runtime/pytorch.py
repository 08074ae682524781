"""What a PyTorch tensor knows and DLPack does not carry: a pending negation, and its place in autograd's graph."""

from __future__ import annotations

import sys
from typing import Any


class _TensorTypes(dict[type, bool]):
    """Whether a type is PyTorch's tensor. A look-up is quicker than `isinstance`, and never imports PyTorch."""

    def __missing__(self, kind: type) -> bool:
        self[kind] = issubclass(kind, getattr(sys.modules.get("torch"), "Tensor", ()))
        return self[kind]


IS_TENSOR = _TensorTypes()


def check_tensor(tensor: Any, written: bool, place: str) -> None:
    """Refuses a tensor whose memory is not its values, or that autograd does not let a kernel write."""
    if tensor.is_neg():
        raise ValueError(f"{place} is a negated view, whose memory has the other sign: pass its `.resolve_neg()`")
    if written and tensor.requires_grad:
        raise ValueError(f"{place} requires grad, but the function writes it: pass its `.detach()` if that is meant")


def check_memory(tensor: Any, place: str) -> None:
    """For such a tensor, PyTorch's own error is a trace of its C++ stack."""
    if tensor.is_meta or str(tensor.layout) != "torch.strided":
        raise ValueError(f"{place} must be a dense tensor on the CPU, not {tensor.layout} on {tensor.device}") from None
