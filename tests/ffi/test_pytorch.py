"""PyTorch's tensors. Where it is not installed, a stand-in has the few members that a call looks at."""

import importlib.util
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import tscript

SCRIPT = tscript.parse("""
@T.prim_func
def copy(A: T.Buffer((1,), "float32"), type: T.Buffer((1,), "float32")):
    type[0] = A[0]

@T.prim_func
def clear(p: T.handle("float32")):
    P = T.decl_buffer((1,), "float32", data=p)
    P[0] = 0

@T.prim_func
def ask(callback: T.handle):
    T.call_packed(callback, dtype="void")
""")
HAS_TORCH = importlib.util.find_spec("torch") is not None


class Tensor:
    is_meta, layout, device = False, "torch.strided", "cpu"

    def __init__(self, values, requires_grad=False, negated=False):
        self.array, self.requires_grad, self.negated = np.array(values, "float32"), requires_grad, negated
        self._version = 0

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def is_neg(self):
        return self.negated

    def item(self):
        return self.array.item()

    def increment_version(self):
        self._version += 1


@pytest.fixture(scope="module", params=[tscript.build, tscript.interpret])
def module(request):
    return request.param(SCRIPT)


@pytest.fixture
def torch(module, monkeypatch):
    if not HAS_TORCH:
        stand_in = SimpleNamespace(Tensor=Tensor, tensor=Tensor, autograd=SimpleNamespace(graph=Tensor))
        module["copy"](np.ones(1, "float32"), np.ones(1, "float32"))  # the function may be older than the import
        monkeypatch.setitem(sys.modules, "torch", stand_in)
    return importlib.import_module("torch") if HAS_TORCH else stand_in


def test_a_tensor_that_requires_grad_is_read_but_never_written(module, torch):
    weight, out = torch.tensor([3.0], requires_grad=True), torch.tensor([1.0])
    with pytest.raises(ValueError, match=r"copy\(\): argument `type` requires grad"):
        module["copy"](out, type=weight)
    with pytest.raises(ValueError, match="`p` requires grad"):
        module["clear"](weight)
    module["copy"](weight, out)
    assert (weight.item(), out.item()) == (3, 3)
    assert (weight._version, out._version) == (0, 1)


def test_a_negated_view_is_refused(module, torch):
    negated = torch.tensor([1 + 2j]).conj().imag if HAS_TORCH else Tensor([2], negated=True)
    for args, name in [((negated, np.ones(1, "float32")), "A"), ((torch.tensor([1.0]), negated), "type")]:
        with pytest.raises(ValueError, match=f"`{name}` is a negated view"):
            module["copy"](*args)
    with pytest.raises(ValueError, match="the result of a callback is a negated view"):
        module["ask"](lambda: negated)


@pytest.mark.skipif(not HAS_TORCH, reason="needs PyTorch")
def test_backward_notices_that_a_saved_tensor_was_written(module, torch):
    weight, saved = torch.tensor([3.0], requires_grad=True), torch.tensor([2.0])
    for written in (saved, weight.detach()):
        loss = (weight * weight * saved).sum()
        module["clear"](written)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


@pytest.mark.skipif(not HAS_TORCH, reason="needs PyTorch")
def test_a_tensor_without_plain_memory_is_refused(module, torch):
    for tensor in (torch.ones(1, device="meta"), torch.ones(1).to_sparse()):
        with pytest.raises(ValueError, match="`A` must be a dense tensor on the CPU"):
            module["copy"](tensor, torch.ones(1))
