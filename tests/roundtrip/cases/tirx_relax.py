# from tvm.script import tirx as T

rows = TypeVar("rows")
@I.ir_module
class Model:
    I.module_global_infos({"vdevice": [I.vdevice("llvm")]})

    @T.prim_func(private=True, s_tir=True)
    def clear(A: T.Buffer((rows, T.int64(4)), "float32")):
        flat = A.view(-1)
        flat[0] = 0.0

    @T.prim_func(s_tir=True)
    def check(A: T.Buffer((rows,), "float32")):
        assert rows > 0, ("ValueError", ["no rows", metadata["ir.StringImm"][0]])

    @R.function
    def forward(x: R.Tensor((rows, 4), dtype="float32")):
        cls = Model
        return R.call_tir(cls.clear, (x, metadata["ir.GenericConst"][0]), out_ty=R.Tensor((rows, 4)))
