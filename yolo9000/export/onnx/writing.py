"""Putting the parts of an ONNX file together."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from PIL import Image, ImageOps

from yolo9000.errors import InputError
from yolo9000.export.onnx import framing
from yolo9000.export.onnx.description import OUTPUTS, USAGE, Description
from yolo9000.export.onnx.quantise import quantise
from yolo9000.export.onnx.running import OnnxModel
from yolo9000.export.onnx.tracing import trace
from yolo9000.files import is_same_file, replacing
from yolo9000.inference.classes import ClassList
from yolo9000.inference.model import Model
from yolo9000.inference.options import Classes, DetectOptions
from yolo9000.media.sources import frames

CALIBRATION_PICTURES = 200
MAX_SIDE = 16384


def export_onnx(
    model: Model,
    out: str | os.PathLike[str],
    *,
    conf: float = DetectOptions.conf,
    hier: float = DetectOptions.hier,
    iou: float = DetectOptions.iou,
    classes: Classes | None = None,
    imgsz: int | None = None,
    max_det: int = DetectOptions.max_det,
    shape: tuple[int, int] | None = None,
    calibration: Any = None,
) -> Path:
    """Write one ONNX file that does to a picture what `model.detect` does with these options.

    It takes pictures of any size, unless `shape` fixes their width and height. With `calibration`, which is a folder,
    glob or list of typical pictures, the network's body is quantised to int8.
    """
    out, options = Path(out).expanduser(), DetectOptions(conf, hier, iou, None, imgsz, max_det)
    _check(model, out, shape, classes)
    imgsz = imgsz or model.network.spec.imgsz
    wanted = model.class_list(classes)
    canvases = [] if calibration is None else [model.fit(x, imgsz).pixels for x in _sample(calibration, shape)]
    description = Description(
        names=list((wanted or model.tree).names),
        ids=[model.tree.ids[node] for node in wanted.nodes] if wanted else list(model.tree.ids),
        tree=model.tree,
        boxed=sorted(model.boxed),
        listed=wanted is not None,
        options={"conf": conf, "hier": hier, "iou": iou, "imgsz": imgsz, "max_det": max_det},
        int8=bool(canvases),
    )
    with replacing(out) as temporary:
        whole = _build(model, options, wanted, shape, canvases)
        onnx.helper.set_model_props(whole, description.to_metadata())
        temporary.write_bytes(whole.SerializeToString())
    return out


def _build(
    model: Model,
    options: DetectOptions,
    wanted: ClassList | None,
    shape: tuple[int, int] | None,
    canvases: list[np.ndarray],
) -> onnx.ModelProto:
    network = model.network
    imgsz, stretch = options.imgsz or network.spec.imgsz, network.spec.resize == "stretch"
    grid = None if stretch else network.body.grid
    to_canvas = framing.to_canvas((imgsz, imgsz) if grid else network.input_size(imgsz), grid, stretch)
    width, height = shape or (1, 1)  # without a grid, every picture gives the same canvas
    sides = None if grid and not shape else model.fit(np.zeros((height, width, 3), np.uint8), imgsz).pixels.shape[:2]

    detector = trace(model, options, wanted, sides)
    whole = _chain(to_canvas, quantise(detector, canvases) if canvases else detector, framing.to_picture())
    inputs = {"image": [*(shape or ("width", "height"))[::-1], 3], "canvas": [1, *(sides or ("rows", "columns")), 3]}
    _declare(whole.graph, inputs | OUTPUTS)
    return whole


def _check(model: Model, out: Path, shape: tuple[int, int] | None, classes: Classes | None) -> None:
    if isinstance(model, OnnxModel):
        raise InputError(f"{model.path} is an export already: start from the model that it came from")
    if not model.can_detect:
        raise InputError("this model is an image classifier: only detectors export to ONNX")
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise InputError(f"{out} is no name for the export: name a file that ends in .onnx")
    inputs = [*model.files, *([Path(classes).expanduser()] if isinstance(classes, str | os.PathLike) else [])]
    if any(is_same_file(out, path) for path in inputs):
        raise InputError(f"{out} is one of this export's inputs: choose another name")
    if shape and not all(1 <= side <= MAX_SIDE for side in shape):
        raise InputError(f"shape must be a width and a height from 1 to {MAX_SIDE}, not {shape}")


def _sample(calibration: Any, shape: tuple[int, int] | None) -> Iterator[np.ndarray]:
    """The pictures, or `CALIBRATION_PICTURES` files spread evenly over them, cropped and scaled to any `shape`."""
    pictures = frames(calibration)
    if pictures.kind == "video":
        raise InputError("calibration takes still pictures: save some frames of the video in a folder, and name that")
    if (count := len(pictures.files)) > CALIBRATION_PICTURES:
        pictures = frames([pictures.files[k * count // CALIBRATION_PICTURES] for k in range(CALIBRATION_PICTURES)])
    frame = None
    for frame in pictures:
        yield np.asarray(ImageOps.fit(Image.fromarray(frame.pixels), shape)) if shape else frame.pixels
    if frame is None:
        raise InputError("no calibration picture could be read: name a folder of typical pictures")


def _chain(first: onnx.ModelProto, detector: onnx.ModelProto, last: onnx.ModelProto) -> onnx.ModelProto:
    """One model, in which each part's inputs are the earlier parts' outputs of the same names."""
    graph, *others = map(_prefixed, ("letterbox/", "detector/", "picture/"), (first.graph, detector.graph, last.graph))
    for other in others:
        graph = onnx.compose.merge_graphs(graph, other, [(x.name, x.name) for x in other.input], name="yolo9000")
    return onnx.helper.make_model(
        graph,
        ir_version=detector.ir_version,
        opset_imports=detector.opset_import,
        producer_name="yolo9000",
        doc_string=USAGE,
    )


def _prefixed(prefix: str, graph: onnx.GraphProto) -> onnx.GraphProto:
    constants = {tensor.name: prefix + tensor.name for tensor in graph.initializer}  # or loops keep the old names
    return onnx.compose.add_prefix_graph(
        graph, prefix, rename_inputs=False, rename_outputs=False, inplace=True, name_map=constants
    )


def _declare(graph: onnx.GraphProto, shapes: Mapping[str, Sequence[int | str]]) -> None:
    """State the named tensors' shapes. A phone's accelerator takes only nodes whose shapes are known numbers."""
    for value in (*graph.input, *graph.value_info, *graph.output):
        if value.name in shapes:
            value.type.CopyFrom(
                onnx.helper.make_tensor_type_proto(value.type.tensor_type.elem_type, shapes[value.name])
            )
