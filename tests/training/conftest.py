import json

import numpy as np
import pytest
from PIL import Image

COLOURS = {"dog": (230, 40, 40), "car": (40, 60, 230), "bird": (40, 210, 60)}


def picture(rng, name):
    """A coloured rectangle on noise, and its box as COCO gives it."""
    pixels = rng.integers(90, 160, (64, 80, 3), dtype=np.uint8)
    width, height = rng.integers(20, 40, 2).tolist()
    x, y = int(rng.integers(80 - width)), int(rng.integers(64 - height))
    pixels[y : y + height, x : x + width] = COLOURS[name]
    return Image.fromarray(pixels), [x, y, width, height]


def write_boxed(folder, names, count, seed):
    rng = np.random.default_rng(seed)
    (folder / "images").mkdir(parents=True)
    images, annotations = [], []
    for i in range(count):
        image, box = picture(rng, names[i % len(names)])
        image.save(folder / "images" / f"{i}.png")
        images.append({"id": i, "file_name": f"{i}.png", "width": 80, "height": 64})
        annotations.append({"id": i, "image_id": i, "category_id": i % len(names), "bbox": box})
    categories = [{"id": i, "name": name} for i, name in enumerate(names)]
    (folder / "instances.json").write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    return folder


def write_labelled(folder, names, count, seed):
    rng = np.random.default_rng(seed)
    for name in names:
        (folder / name).mkdir(parents=True)
        for i in range(count):
            picture(rng, name)[0].save(folder / name / f"{i}.png")
    return folder


@pytest.fixture(scope="session")
def boxed(tmp_path_factory):
    """Dogs and cars, with boxes."""
    return write_boxed(tmp_path_factory.mktemp("boxed"), ["dog", "car"], 40, seed=0)


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    """Dogs, cars and birds, without."""
    return write_labelled(tmp_path_factory.mktemp("labelled"), list(COLOURS), 12, seed=1)


@pytest.fixture(scope="session")
def held_out(tmp_path_factory):
    return write_boxed(tmp_path_factory.mktemp("held_out"), list(COLOURS), 15, seed=2)


@pytest.fixture
def small(boxed, labelled, tmp_path):
    """The settings of a joint run that takes a second."""
    return {
        "out": tmp_path / "run",
        "detection": boxed,
        "classification": labelled,
        "backbone": "test_resnet",
        "scratch": True,
        "imgsz": 64,
        "steps": 2,
        "batch": 4,
        "precision": "fp32",
        "device": "cpu",
    }
