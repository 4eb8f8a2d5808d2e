# mypy: disable-error-code="valid-type"
"""`media.letterbox` as two ONNX graphs: from a picture to the network's canvas, and from its boxes back."""

import onnx
from onnxscript import DOUBLE, FLOAT, INT64, UINT8, script
from onnxscript import opset18 as op
from onnxscript.optimizer import optimize

from yolo9000.media.letterbox import GREY


def to_canvas(limit: tuple[int, int], grid: int | None, stretch: bool) -> onnx.ModelProto:
    """Gives `canvas` [1, H, W, 3] for `image`, and the `size`, `scale` and `offset` of `Letterbox`, as x, y.

    The picture is made as large as fits the width and height `limit`, then padded to multiples of `grid`, or without
    one to `limit`.
    """
    largest = list(limit[::-1])
    steps = [grid, grid] if grid else largest

    @script()
    def letterbox(image: UINT8[None, None, 3]) -> tuple[UINT8[1, None, None, 3], DOUBLE[2], DOUBLE[2], DOUBLE[2]]:
        sides = op.Cast(op.Shape(image, end=2), to=DOUBLE.dtype)
        room = op.Cast(op.Constant(value_ints=largest), to=DOUBLE.dtype)
        tight = op.ArgMin(room / sides)
        fitted = op.Clip(op.Round(sides * op.Gather(room, tight) / op.Gather(sides, tight)), 1.0)
        inner = op.Where(stretch, largest, op.Cast(fitted, to=INT64.dtype))
        margin = op.Mod(-inner, steps)
        before = margin / 2

        x = op.Cast(op.Unsqueeze(image, [0]), to=FLOAT.dtype)
        is_large = op.ReduceMin(op.Shape(x, start=1, end=3) - 2 * inner, keepdims=0) > 0
        while is_large:
            # OpenCV rounds half a side to the even number, so a side of 4k + 3 keeps its last pixel.
            extra = op.Mod(op.Shape(x, start=1, end=3), 4) / 3
            x = op.Pad(x, op.Concat(0 * extra, extra, axis=0), None, [1, 2], mode="edge")
            x = op.Floor(op.Resize(x, None, [1.0, 0.5, 0.5, 1.0], mode="linear") + 0.5)
            is_large = op.ReduceMin(op.Shape(x, start=1, end=3) - 2 * inner, keepdims=0) > 0
        x = op.Resize(x, None, None, op.Concat([1], inner, [3], axis=0), mode="linear")
        x = op.Pad(x, op.Concat(before, margin - before, axis=0), GREY, [1, 2])
        canvas = op.Cast(x + 0.5, to=UINT8.dtype)

        size = op.Gather(sides, [1, 0])
        scale = op.Gather(op.Cast(inner, to=DOUBLE.dtype), [1, 0]) / size
        offset = op.Gather(op.Cast(before, to=DOUBLE.dtype), [1, 0])
        return canvas, size, scale, offset

    return optimize(letterbox.to_model_proto())


def to_picture() -> onnx.ModelProto:
    """Moves the boxes that were found into the picture's pixels, and drops those that lay in the margin."""

    @script()
    def unletterbox(
        size: DOUBLE[2],
        scale: DOUBLE[2],
        offset: DOUBLE[2],
        found_boxes: FLOAT[None, 4],
        found_scores: FLOAT[None],
        found_labels: INT64[None],
        found_path_probs: FLOAT[None, None],
    ) -> tuple[FLOAT[None, 4], FLOAT[None], INT64[None], FLOAT[None, None]]:
        corners = (op.Cast(op.Reshape(found_boxes, [-1, 2, 2]), to=DOUBLE.dtype) - offset) / scale
        corners = op.Cast(op.Min(op.Clip(corners, 0.0), size), to=FLOAT.dtype)
        extent = op.Gather(corners, 1, axis=1) - op.Gather(corners, 0, axis=1)
        rows = op.Squeeze(
            op.NonZero(op.And(op.Gather(extent, 0, axis=1) > 0.0, op.Gather(extent, 1, axis=1) > 0.0)), [0]
        )
        boxes = op.Flatten(op.Gather(corners, rows))
        scores = op.Gather(found_scores, rows)
        labels = op.Gather(found_labels, rows)
        path_probs = op.Gather(found_path_probs, rows)
        return boxes, scores, labels, path_probs

    return optimize(unletterbox.to_model_proto())
