"""Darknet's layers as plain values. A field has the name and the default of its option in a cfg file."""

from dataclasses import dataclass, fields
from math import inf, isfinite
from typing import ClassVar, NamedTuple

from yolo9000.errors import InputError

ACTIVATIONS = ("leaky", "linear", "logistic", "relu", "mish", "swish")
MAX_WINDOW = 64
"""The largest size, stride or padding of a layer."""

Arrays = dict[str, tuple[int, ...]]
"""The names and shapes of a layer's arrays, in the order of a weights file."""


class Shape(NamedTuple):
    channels: int
    height: int
    width: int
    stride: float = 1
    """The input pixels from one cell to the next."""

    @property
    def values(self) -> int:
        return self.channels * self.height * self.width

    def __str__(self) -> str:
        return f"{self.width} x {self.height} x {self.channels}"


def require(condition: object, fault: str) -> None:
    if not condition:
        raise InputError(fault)


_RANGES = {
    **dict.fromkeys(("filters", "output", "groups", "classes", "num", "side"), (1, inf)),
    **dict.fromkeys(("size", "stride"), (1, MAX_WINDOW)),
    "padding": (0, MAX_WINDOW),
    "probability": (0, 1),
    "scale_x_y": (1, 4),
}


@dataclass(frozen=True)
class Layer:
    section: ClassVar[str]

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if name == "activation":
                require(
                    value in ACTIVATIONS, f"activation={value:.40} is not implemented: use {', '.join(ACTIVATIONS)}"
                )
            elif name == "anchors":
                require(all(0 < side < 1e6 for side in value), "anchors must lie between 0 and 1,000,000")
            elif isinstance(value, int | float):
                low, high = _RANGES.get(name, (-inf, inf))
                require(isfinite(value) and low <= value <= high, f"{name}={value} is outside {low} to {high}")

    @property
    def sources(self) -> tuple[int, ...]:
        """The layers that it reads: by number, or if negative counted back from itself."""
        return (-1,)

    def shape(self, *inputs: Shape) -> Shape:
        return inputs[0]

    def arrays(self, x: Shape) -> Arrays:
        return {}

    def products(self, x: Shape) -> int:
        """The multiplications of one pass. Darknet and the papers count two operations for each."""
        return 0

    def scales(self, x: Shape) -> bool:
        """Whether an input of twice the size gives an output of twice the size, with the same weights."""
        return True


def _slid(x: Shape, channels: int, size: int, stride: int, margin: int) -> Shape:
    height, width = ((side + margin - size) // stride + 1 for side in (x.height, x.width))
    require(min(height, width) > 0, f"size={size} is larger than its input of {x}")
    return Shape(channels, height, width, x.stride * stride)


def _norm(count: int, wanted: bool) -> Arrays:
    return dict.fromkeys(("scale", "mean", "variance"), (count,)) if wanted else {}


@dataclass(frozen=True)
class Convolutional(Layer):
    section = "convolutional"
    filters: int = 1
    size: int = 1
    stride: int = 1
    padding: int = 0
    groups: int = 1
    batch_normalize: bool = False
    activation: str = "logistic"

    def shape(self, *inputs: Shape) -> Shape:
        (x,) = inputs
        fault = f"groups={self.groups} must divide its {x.channels} inputs and {self.filters} filters"
        require(x.channels % self.groups == self.filters % self.groups == 0, fault)
        return _slid(x, self.filters, self.size, self.stride, 2 * self.padding)

    def arrays(self, x: Shape) -> Arrays:
        kernel = (self.filters, x.channels // self.groups, self.size, self.size)
        return {"bias": (self.filters,), **_norm(self.filters, self.batch_normalize), "kernel": kernel}

    def products(self, x: Shape) -> int:
        return self.shape(x).values * x.channels // self.groups * self.size**2

    def scales(self, x: Shape) -> bool:
        return self.size - self.stride <= 2 * self.padding < self.size


@dataclass(frozen=True)
class Connected(Layer):
    section = "connected"
    output: int = 1
    batch_normalize: bool = False
    activation: str = "logistic"

    def shape(self, *inputs: Shape) -> Shape:
        return Shape(self.output, 1, 1, inputs[0].stride)

    def arrays(self, x: Shape) -> Arrays:
        return {"bias": (self.output,), "matrix": (self.output, x.values), **_norm(self.output, self.batch_normalize)}

    def products(self, x: Shape) -> int:
        return self.output * x.values

    def scales(self, x: Shape) -> bool:
        return x.stride == inf


@dataclass(frozen=True)
class Local(Layer):
    """A convolution with another kernel at each position."""

    section = "local"
    filters: int = 1
    size: int = 1
    stride: int = 1
    pad: bool = False
    activation: str = "logistic"

    def shape(self, *inputs: Shape) -> Shape:
        require(self.size == 3 or not self.pad, "pad=1 is implemented only for size=3")
        return _slid(inputs[0], self.filters, self.size, self.stride, 2 * self.pad)

    def arrays(self, x: Shape) -> Arrays:
        _, height, width, _ = self.shape(x)
        kernel = (height * width, self.filters, x.channels * self.size**2)
        return {"bias": (self.filters, height, width), "kernel": kernel}

    def products(self, x: Shape) -> int:
        return self.shape(x).values * x.channels * self.size**2

    def scales(self, x: Shape) -> bool:
        return False


@dataclass(frozen=True)
class MaxPool(Layer):
    section = "maxpool"
    stride: int
    size: int
    padding: int
    """In all, for each axis. The odd one goes to the bottom and the right."""

    def shape(self, *inputs: Shape) -> Shape:
        require(self.padding <= 2 * (self.size - 1), f"padding={self.padding} leaves some windows empty")
        return _slid(inputs[0], inputs[0].channels, self.size, self.stride, self.padding)

    def scales(self, x: Shape) -> bool:
        return self.size - self.stride <= self.padding < self.size


@dataclass(frozen=True)
class AvgPool(Layer):
    section = "avgpool"

    def shape(self, *inputs: Shape) -> Shape:
        return Shape(inputs[0].channels, 1, 1, inf)


@dataclass(frozen=True)
class Route(Layer):
    section = "route"
    layers: tuple[int, ...]
    groups: int = 1
    group_id: int = 0

    @property
    def sources(self) -> tuple[int, ...]:
        return self.layers

    def shape(self, *inputs: Shape) -> Shape:
        _require_same_size(inputs)
        require(0 <= self.group_id < self.groups, f"group_id must lie from 0 to {self.groups - 1}")
        require(all(x.channels % self.groups == 0 for x in inputs), f"groups={self.groups} must divide the channels")
        return inputs[0]._replace(channels=sum(x.channels for x in inputs) // self.groups)


@dataclass(frozen=True)
class Shortcut(Layer):
    section = "shortcut"
    from_: int
    activation: str = "linear"
    alpha: float = 1.0
    beta: float = 1.0

    @property
    def sources(self) -> tuple[int, ...]:
        return (-1, self.from_)

    def shape(self, *inputs: Shape) -> Shape:
        _require_same_size(inputs)
        return inputs[0]


def _require_same_size(inputs: tuple[Shape, ...]) -> None:
    require(len({x[1:3] for x in inputs}) == 1, f"its inputs differ in size: {', '.join(map(str, inputs[:8]))}")


@dataclass(frozen=True)
class Upsample(Layer):
    section = "upsample"
    stride: int = 2
    scale: float = 1.0

    def shape(self, *inputs: Shape) -> Shape:
        (x,) = inputs
        return Shape(x.channels, x.height * self.stride, x.width * self.stride, x.stride / self.stride)


@dataclass(frozen=True)
class Reorg(Layer):
    section = "reorg"
    stride: int = 1

    def shape(self, *inputs: Shape) -> Shape:
        (x,), s = inputs, self.stride
        require(x.channels % s**2 == x.height % s == x.width % s == 0, f"stride={s} does not divide its input of {x}")
        return Shape(x.channels * s**2, x.height // s, x.width // s, x.stride * s)


@dataclass(frozen=True)
class Dropout(Layer):
    section = "dropout"
    probability: float = 0.5


@dataclass(frozen=True)
class Cost(Layer):
    """Matters only to Darknet's own trainer."""

    section = "cost"


@dataclass(frozen=True)
class Softmax(Layer):
    """The end of an image classifier."""

    section = "softmax"
    tree: str = ""

    def shape(self, *inputs: Shape) -> Shape:
        require(inputs[0].values == inputs[0].channels, f"its input is {inputs[0]}: put [avgpool] before it")
        return inputs[0]


@dataclass(frozen=True)
class Anchored(Layer):
    """A detection head whose input holds, for each anchor, tx, ty, tw, th, objectness and the classes."""

    anchors: tuple[float, ...] = ()
    classes: int = 20
    num: int = 1

    def used(self, stride: float) -> list[list[float]]:
        """The width and height, in input pixels, of each anchor that this head predicts."""
        raise NotImplementedError

    def shape(self, *inputs: Shape) -> Shape:
        require(len(self.anchors) == 2 * self.num, f"num={self.num} needs {2 * self.num} numbers in anchors")
        count, found = len(self.used(1)), inputs[0].channels
        needed = count * (5 + self.classes)
        require(found == needed, f"{count} anchors and classes={self.classes} need filters={needed} above, not {found}")
        return inputs[0]


@dataclass(frozen=True)
class Region(Anchored):
    """The head of YOLOv2 and YOLO9000. Its anchors are in cells."""

    section = "region"
    softmax: bool = False
    tree: str = ""
    map: str = ""

    def used(self, stride: float) -> list[list[float]]:
        return [[side * stride for side in self.anchors[2 * k : 2 * k + 2]] for k in range(self.num)]


@dataclass(frozen=True)
class Yolo(Anchored):
    """A head of YOLOv3. Its anchors are in pixels, and it uses those in `mask`."""

    section = "yolo"
    mask: tuple[int, ...] = ()
    scale_x_y: float = 1.0

    def used(self, stride: float) -> list[list[float]]:
        require(all(0 <= k < self.num for k in self.mask), f"mask must hold numbers from 0 to {self.num - 1}")
        return [list(self.anchors[2 * k : 2 * k + 2]) for k in self.mask or range(self.num)]


@dataclass(frozen=True)
class Detection(Layer):
    """The head of YOLOv1: `num` boxes and one set of classes for each of `side` x `side` cells."""

    section = "detection"
    classes: int = 1
    num: int = 1
    side: int = 7
    softmax: bool = False
    sqrt: bool = False

    def shape(self, *inputs: Shape) -> Shape:
        shape, found = Shape(self.classes + 5 * self.num, self.side, self.side), inputs[0].values
        require(found == shape.values, f"side, num and classes need {shape.values} inputs, not {found}")
        return shape

    def scales(self, x: Shape) -> bool:
        return False
