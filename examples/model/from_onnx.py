"""Has TVM import a model, and print it with its weights: from_onnx.py INPUT.onnx OUTPUT.py"""

import sys
from pathlib import Path

import onnx
from tvm import relax  # type: ignore[import]
from tvm.relax.frontend.onnx import from_onnx  # type: ignore[import]

module = from_onnx(onnx.load(sys.argv[1]))  # pyright: ignore[reportArgumentType]
module = relax.transform.DecomposeOpsForInference()(module)
module = relax.transform.LegalizeOps()(module)
Path(sys.argv[2]).write_text(module.script(show_meta=True))
