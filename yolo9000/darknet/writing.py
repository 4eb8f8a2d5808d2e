"""From a model to the files that Darknet and OpenCV 4 run."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import wordtree
from yolo9000.darknet.weights import get_weights, write_weights
from yolo9000.errors import InputError
from yolo9000.files import replacing
from yolo9000.models.darknet import cfg
from yolo9000.models.darknet.body import DarknetBody
from yolo9000.models.darknet.layers import Layer, Region, Softmax, Yolo

if TYPE_CHECKING:
    from yolo9000.inference.model import Model

MARK = "# Written by yolo9000 export\n"


def export_darknet(model: "Model", out: Path) -> list[Path]:
    """Write NAME.cfg, .weights, .names, .labels and .data, and for a hierarchy .tree and .map. Returns their paths.

    `out` is the cfg or the weights file; anything else is a folder, in which NAME is "model". The files name each
    other without folders, so Darknet must be started where they lie.
    """
    body, tree, out = model.network.body, model.tree, Path(out)
    if model.grafts:
        raise InputError(
            "Darknet's files hold one network, and this model has grafts: export it as ONNX, "
            "or make a model of the new classes alone with finetune --backbone yolov2-tiny"
        )
    if not isinstance(body, DarknetBody):
        raise InputError(
            f"Darknet has no layers for this model's backbone, {model.network.spec.backbone}: export it as ONNX, "
            "or train a Darknet architecture, such as --backbone yolov2-tiny"
        )
    if tree.depth > 1 and isinstance(body.net.head, Yolo):
        raise InputError("no Darknet head has both a tree and scale_x_y: export this model as ONNX")
    named = out if out.suffix.lower() in (".cfg", ".weights") else out / "model.cfg"
    if any(character.isspace() for character in named.name):
        raise InputError(
            f"Darknet drops the spaces from the file names in a cfg: choose another name than {named.name}"
        )

    suffixes = ["cfg", "weights", "names", "labels", "data"]
    if tree.depth > 1:
        suffixes += ["tree", "map"] if model.can_detect and model.boxed else ["tree"]
    paths = {suffix: named.with_suffix(f".{suffix}") for suffix in suffixes}
    _check_replaceable(paths, model.files)
    entries = {suffix: path.name for suffix, path in paths.items()}

    if "tree" in paths:
        wordtree.save(tree, paths["tree"])
    else:
        _write(paths["names"], "".join(f"{' '.join(name.split())}\n" for name in tree.names))
        _write(paths["labels"], "".join(f"{' '.join(id_.split())}\n" for id_ in tree.ids))
    if "map" in paths:
        wordtree.write_map(map(tree.index, model.network.spec.boxed), paths["map"])
    _write(paths["data"], f"classes={len(tree)}\nnames={entries['names']}\nlabels={entries['labels']}\n")
    write_weights(paths["weights"], body.net, get_weights(model.network))
    layers = tuple(_naming_files(layer, entries) for layer in body.net.layers)
    net = replace(body.net, layers=layers, letter_box=model.network.spec.resize == "letterbox")
    _write(paths["cfg"], MARK + cfg.write(net))
    return list(paths.values())


def _check_replaceable(paths: dict[str, Path], inputs: tuple[Path, ...]) -> None:
    """Only an earlier export is replaced: a namesake such as obj.data is likely the user's own work."""
    is_export = paths["cfg"].is_file() and paths["cfg"].read_bytes().startswith(MARK.encode())
    for path in filter(Path.exists, paths.values()):
        if any(map(path.samefile, filter(Path.exists, inputs))):
            raise InputError(f"{path} is one of the model's own files: export to another name or folder")
        if not is_export:
            raise InputError(f"{path} exists and is not from an earlier export: choose another name or folder")


def _naming_files(layer: Layer, entries: dict[str, str]) -> Layer:
    if isinstance(layer, Region):
        return replace(layer, tree=entries.get("tree", ""), map=entries.get("map", ""))
    return Softmax(entries.get("tree", "")) if isinstance(layer, Softmax) else layer


def _write(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")
