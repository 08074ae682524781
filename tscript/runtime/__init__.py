"""Load a library and call it. `tvm_ffi` is imported only when one is loaded."""
