"""From a cfg or an architecture's name, and a weights file, to a network."""

from contextlib import nullcontext
from pathlib import Path

import wordtree
from yolo9000.darknet.classes import find_classes, locate
from yolo9000.darknet.weights import read_weights, set_weights
from yolo9000.data.disk import read_text
from yolo9000.errors import InputError
from yolo9000.models.blank import Blank
from yolo9000.models.darknet import cfg
from yolo9000.models.darknet.architectures import ARCHITECTURES
from yolo9000.models.darknet.layers import Detection
from yolo9000.models.darknet.net import Net
from yolo9000.models.network import Network
from yolo9000.models.spec import Spec

AnyPath = str | Path


def is_cfg(model: AnyPath) -> bool:
    return Path(model).suffix.lower() == ".cfg"


def is_darknet_model(model: AnyPath | None, weights: AnyPath | None) -> bool:
    """Whether these mean Darknet's files. Without weights, a run's folder wins over an architecture of its name."""
    if weights is not None or model is None:
        return weights is not None
    is_name = str(model) in ARCHITECTURES and not any(Path(model).glob("*.safetensors"))
    return is_name or Path(model).suffix.lower() in (".cfg", ".weights")


def read_net(model: AnyPath | None) -> Net:
    """The network of a cfg file or a named architecture."""
    path = Path(model or "").expanduser()
    if is_cfg(path):
        return cfg.parse(read_text(path, cfg.MAX_BYTES), str(path))
    if path.name not in ARCHITECTURES:
        raise InputError(f"give Darknet weights as --weights, and as --model their .cfg or {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[path.name]


def read_spec(net: Net, model: Path, weights: Path | None, names: AnyPath | None) -> tuple[Spec, list[Path]]:
    """The model without its weights, and the files that its classes came from."""
    home = model if is_cfg(model) else weights or model
    tree, files = find_classes(net, home, names, published=not is_cfg(model))
    boxed = list(tree.ids) if net.detects else []
    if (entry := getattr(net.head, "map", "")) and (path := locate(home, entry)):
        boxed, files = [tree.ids[node] for node in wordtree.read_map(path, tree)], [*files, path]
    stretches = net.detects and (isinstance(net.head, Detection) or not net.letter_box)
    spec = Spec(
        model.stem,
        tree,
        max(net.width, net.height),
        net.anchors,
        boxed=boxed,
        cfg=cfg.write(net),
        resize="stretch" if stretches else "letterbox",
    )
    return spec, files


def read_darknet(
    model: AnyPath | None, weights: AnyPath | None = None, names: AnyPath | None = None, partial: bool = False
) -> tuple[Network, list[Path]]:
    """The network and the files that it came from. With `partial`, layers past the weights' end start at random."""
    net, model = read_net(model), Path(model or "").expanduser()
    path = model.with_suffix(".weights") if weights is None else Path(weights).expanduser()
    if weights is None and not path.is_file():
        raise InputError(f"{model} describes only the layers, and there is no {path}: give its weights as --weights")
    arrays = read_weights(path, net, partial)
    spec, files = read_spec(net, model, path, names)
    with nullcontext() if partial else Blank():
        network = Network(spec)
    set_weights(network, arrays)
    return network, [*([model] if is_cfg(model) else []), path, *filter(Path.is_file, files)]
