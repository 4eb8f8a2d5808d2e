import json

import numpy as np
import pytest
from PIL import Image

import yolo9000

COLOURS = {"apple": (230, 40, 40), "acme/symbol": (40, 60, 230), "acme/text": (40, 210, 60), "Mini": (240, 220, 30)}


def picture(rng, name=None):
    """Noise with a rectangle of the class's colour, and its box as COCO gives it."""
    pixels = rng.integers(90, 160, (64, 80, 3), dtype=np.uint8)
    width, height = rng.integers(20, 40, 2).tolist()
    x, y = int(rng.integers(80 - width)), int(rng.integers(64 - height))
    if name:
        pixels[y : y + height, x : x + width] = COLOURS[name]
    return Image.fromarray(pixels), [x, y, width, height]


@pytest.fixture(scope="session")
def write_boxed(tmp_path_factory):
    def write(names, count):
        rng, folder = np.random.default_rng(count), tmp_path_factory.mktemp("boxed")
        (folder / "images").mkdir()
        images, annotations = [], []
        for i in range(count):
            image, box = picture(rng, names[i % len(names)])
            image.save(folder / "images" / f"{i}.png")
            images.append({"id": i, "file_name": f"{i}.png", "width": 80, "height": 64})
            annotations.append({"id": i, "image_id": i, "category_id": i % len(names), "bbox": box})
        categories = [{"id": i, "name": name} for i, name in enumerate(names)]
        record = {"images": images, "annotations": annotations, "categories": categories}
        (folder / "instances.json").write_text(json.dumps(record))
        return folder

    return write


@pytest.fixture(scope="session")
def write_folders(tmp_path_factory):
    def write(names, count):
        rng, root = np.random.default_rng(count), tmp_path_factory.mktemp("folders")
        for name in names:
            (root / name).mkdir(parents=True)
            for i in range(count):
                key = next((key for key in COLOURS if key.lower().startswith(name.split("/")[-1].lower())), None)
                picture(rng, key)[0].save(root / name / f"{i}.png")
        return root

    return write


@pytest.fixture(scope="session")
def logos(write_boxed):
    """One class is also a fruit of COCO's, and two are levels of one brand."""
    return write_boxed(["apple", "acme/symbol", "acme/text"], 45)


@pytest.fixture(scope="session")
def base(tiny_spec, tmp_path_factory):
    """The default model in small, with a prior and a trunk to share. Its random weights find boxes in any picture."""
    from dataclasses import replace

    import torch

    from yolo9000.models.checkpoint import Checkpoint, own_weights
    from yolo9000.models.network import Network

    ids = tiny_spec.tree.ids
    prior = {id_: [row] for row, id_ in enumerate(ids)}
    spec = replace(tiny_spec, backbone="test_efficientnet", prior=prior, learned=list(ids[::2]))
    torch.manual_seed(0)
    network = Network(spec)
    with torch.no_grad():
        for _ in range(30):  # settles batch norm
            network(torch.randint(90, 160, (2, 64, 64, 3), dtype=torch.uint8))
        network.classifier.weight.normal_(std=0.5)
        for head in network.box_heads:
            head.weight[4].normal_(std=0.1)
            head.bias[4] = -1.5
    path = tmp_path_factory.mktemp("base") / "base.safetensors"
    Checkpoint(spec, own_weights(network)).save(path)
    return path


@pytest.fixture(scope="session")
def grafted(base, logos, tmp_path_factory):
    """A run that has learned the logos."""
    out = tmp_path_factory.mktemp("grafted")
    return yolo9000.finetune(data=logos, under="logo", model=base, out=out, steps=80, lr=3e-3, device="cpu")


@pytest.fixture
def quick(base, logos, tmp_path):
    """The options of a run that learns next to nothing."""
    return {"data": logos, "under": "logo", "model": base, "out": tmp_path / "run", "steps": 1, "device": "cpu"}
