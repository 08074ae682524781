"""Writes a small classifier with random weights, for any batch of rows of four numbers: make_onnx.py OUTPUT.onnx"""

import sys

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

random = np.random.default_rng(0)
shapes = {"w1": (4, 16), "b1": (16,), "w2": (16, 3), "b2": (3,)}
weights = [numpy_helper.from_array(random.normal(size=shape).astype("float32"), name) for name, shape in shapes.items()]
layers = [
    helper.make_node("Gemm", ["rows", "w1", "b1"], ["hidden"]),
    helper.make_node("Relu", ["hidden"], ["active"]),
    helper.make_node("Gemm", ["active", "w2", "b2"], ["scores"]),
    helper.make_node("Softmax", ["scores"], ["chances"]),
]
inputs = [helper.make_tensor_value_info("rows", TensorProto.FLOAT, ["batch", 4])]
outputs = [helper.make_tensor_value_info("chances", TensorProto.FLOAT, ["batch", 3])]
graph = helper.make_graph(layers, "classifier", inputs, outputs, weights)
onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), sys.argv[1])
