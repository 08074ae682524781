# from tscript import ir as I
# from tscript import tir as T

@I.ir_module
class Module:
    pass
