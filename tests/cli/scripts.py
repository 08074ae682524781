"""Scripts that several tests of the command line use."""

SIGN = """
@T.prim_func
def sign(x: T.float32) -> T.string:
    if x < 0:
        return "negative"
    return "not negative"
"""

ADD = """
@T.prim_func
def add(a: T.handle, k: T.int8, b: T.handle):
    n = T.int32()
    A = T.match_buffer(a, (n,), "int32")
    B = T.match_buffer(b, (n + 1,), "int32")
    for i in range(n):
        B[i + 1] = A[i] + k
"""

FACTORY = """
import this_is_never_imported

def make(size, dtype):
    last = size - 1

    @T.prim_func
    def ends(B: T.Buffer((size,), dtype)):
        B[0] = 1
        B[last] = 2

    return ends
"""

DUMP = """
# from tvm.script import ir as I
# from tvm.script import tir as T
# from tvm.script import relax as R

@I.ir_module
class Module:
    @T.prim_func(private=True)
    def one() -> T.int32:
        return 1

    @T.prim_func(private=True)
    def next(x: T.int32) -> T.int32:
        assert x != 99, metadata["ir.StringImm"][0]
        return x + Module.one()

    @T.prim_func
    def on_a_gpu():
        T.tvm_storage_sync("shared")

    @R.function
    def main(x: R.Tensor((4,), dtype="float32")):
        return x
"""

PASSES = """
from tscript.passes import For, Store, rewrite

def double(func):
    return rewrite(func, lambda node: node.replace(value=node.value * 2) if isinstance(node, Store) else None)

def repeat(func):
    return rewrite(func, lambda node: [node, node] if isinstance(node, For) else None)

def crash(func):
    return 1 / 0
"""
