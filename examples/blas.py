"""A kernel that calls OpenBLAS, checked against its real header. On Debian: apt install libopenblas-dev.

python blas.py
tscript build blas.py -o libproduct.so --header cblas.h -l openblas
"""

import numpy as np

import tscript
from tscript import tir as T

ROW_MAJOR, AS_IT_IS = 101, 111  # CblasRowMajor and CblasNoTrans


@T.prim_func
def product(A: T.Buffer(("m", "k"), "float32"), B: T.Buffer(("k", "n"), "float32"), C: T.Buffer(("m", "n"), "float32")):
    m, n, k = C.shape[0], C.shape[1], A.shape[1]
    T.call_extern("void", "cblas_sgemm", ROW_MAJOR, AS_IT_IS, AS_IT_IS, m, n, k, 1, A.data, k, B.data, n, 0, C.data, n)


if __name__ == "__main__":
    module = tscript.build(product, headers=["cblas.h"], libraries=["openblas"])
    random = np.random.default_rng(0)
    a, b, c = (random.random(shape, "float32") for shape in ((64, 48), (48, 32), (64, 32)))
    module["product"](a, b, c)
    np.testing.assert_allclose(c, a @ b, rtol=1e-5)
    print(f"product{module['product'].signature} agrees with NumPy")
