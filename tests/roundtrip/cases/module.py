# from tscript import ir as I
# from tscript import tir as T

@I.ir_module
class Module:
    I.module_attrs({"levels": [1, 2.5, "three", None, T.int32(4)]})

    @T.prim_func
    def main(x: T.int32) -> T.int32:
        T.func_attr({"global_symbol": "entry", "target": T.target({"kind": "llvm"}, host="c")})
        T.ret(Module.twice(x) + 1)

    @T.prim_func(private=True)
    def twice(x: T.int32) -> T.int32:
        T.ret(x * 2)
