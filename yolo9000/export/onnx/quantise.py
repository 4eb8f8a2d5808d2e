"""Static int8 quantisation of a traced graph's body."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from yolo9000.export.onnx.tracing import quiet

KINDS = ["Conv", "MaxPool", "LeakyRelu", "Relu", "Sigmoid", "Mul", "Add", "Concat", "Resize"]


class _Canvases(quantization.CalibrationDataReader):
    def __init__(self, canvases: Iterable[np.ndarray]) -> None:
        self._feeds = ({"canvas": canvas[None]} for canvas in canvases)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def quantise(traced: onnx.ModelProto, canvases: Iterable[np.ndarray]) -> onnx.ModelProto:
    """`traced` with its body in 8 bits, scaled to the values that `canvases`, each uint8 [H, W, 3], bring about."""
    with tempfile.TemporaryDirectory() as folder, quiet():
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(traced, source)
        quantization.quantize_static(
            source,
            target,
            _Canvases(canvases),
            nodes_to_quantize=_body(traced.graph),
            op_types_to_quantize=KINDS,
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # full-range weights overflow the 16-bit sums of x86 processors without VNNI
            extra_options={"CalibMovingAverage": True},  # one odd picture must not coarsen every step
        )
        return onnx.load(target)


def _body(graph: onnx.GraphProto) -> list[str]:
    """The nodes from the first convolution to the inputs of the last ones. Box heads, and all after, stay in float."""
    nodes = [node for node in graph.node if node.op_type != "Shape"]
    feeding: set[str] = set()
    for node in reversed(nodes):
        if node.op_type == "Conv" or feeding.intersection(node.output):
            feeding.update(node.input)
    maps: set[str] = set()
    for node in nodes:
        if node.op_type == "Conv" or maps.intersection(node.input):
            maps.update(feeding.intersection(node.output))
    return [node.name for node in nodes if maps.intersection(node.output)]
