"""From a model to the files that Darknet and OpenCV 4 run."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import wordtree
from yolo9000.darknet.weights import get_weights, write_weights
from yolo9000.errors import InputError
from yolo9000.files import is_same_file
from yolo9000.inference.model import Model
from yolo9000.models.darknet import cfg
from yolo9000.models.darknet.body import DarknetBody
from yolo9000.models.darknet.layers import Layer, Region, Softmax, Yolo
from yolo9000.models.darknet.net import Net

MARK = "# Written by yolo9000 export\n"


def export_darknet(model: Model, out: Path) -> list[Path]:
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

    # All are written in full before any takes its place, so a full disk leaves an earlier export as it was.
    named.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=named.parent) as staging:
        _write(model, body.net, {suffix: Path(staging, path.name) for suffix, path in paths.items()})
        for path in paths.values():
            Path(staging, path.name).replace(path)
    return list(paths.values())


def _write(model: Model, net: Net, paths: dict[str, Path]) -> None:
    tree, spec, entries = model.tree, model.network.spec, {suffix: path.name for suffix, path in paths.items()}
    layers = tuple(_naming_files(layer, entries) for layer in net.layers)
    texts = {
        "cfg": MARK + cfg.write(replace(net, layers=layers, letter_box=spec.resize == "letterbox")),
        "data": f"classes={len(tree)}\nnames={entries['names']}\nlabels={entries['labels']}\n",
    }
    if "tree" in paths:
        wordtree.save(tree, paths["tree"])
    else:
        texts |= {"names": _one_a_line(tree.names), "labels": _one_a_line(tree.ids)}
    if "map" in paths:
        wordtree.write_map(map(tree.index, spec.boxed), paths["map"])
    for suffix, text in texts.items():
        paths[suffix].write_text(text, encoding="utf-8", newline="\n")
    write_weights(paths["weights"], net, get_weights(model.network))


def _check_replaceable(paths: dict[str, Path], inputs: tuple[Path, ...]) -> None:
    """Only an earlier export is replaced: a namesake such as obj.data is likely the user's own work."""
    is_export = paths["cfg"].is_file() and paths["cfg"].read_bytes().startswith(MARK.encode())
    for path in filter(Path.exists, paths.values()):
        if any(is_same_file(path, file) for file in inputs):
            raise InputError(f"{path} is one of the model's own files: export to another name or folder")
        if not is_export:
            raise InputError(f"{path} exists and is not from an earlier export: choose another name or folder")


def _naming_files(layer: Layer, entries: dict[str, str]) -> Layer:
    if isinstance(layer, Region):
        return replace(layer, tree=entries.get("tree", ""), map=entries.get("map", ""))
    return Softmax(entries.get("tree", "")) if isinstance(layer, Softmax) else layer


def _one_a_line(entries: Iterable[str]) -> str:
    return "".join(f"{' '.join(entry.split())}\n" for entry in entries)
