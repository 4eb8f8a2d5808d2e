import json
from pathlib import Path

import pytest
from PIL import Image


class Files:
    """Writes small datasets under `root`. Images are 100 x 50 unless told otherwise."""

    def __init__(self, root: Path):
        self.root = root

    def text(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    def image(self, name, size=(100, 50)):
        path = self.text(name, "")
        Image.new("RGB", size).save(path, "JPEG")
        return path

    def xml(self, name, objects, size=(100, 50)):
        """`objects` holds (name, xmin, ymin, xmax, ymax), each on a line of its own from line 3."""
        rows = [
            f"<object><name>{label}</name><bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
            f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
            for label, x1, y1, x2, y2 in objects
        ]
        size = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
        return self.text(name, "\n".join(["<annotation>", size, *rows, "</annotation>"]))

    def coco(self, name, images, annotations, categories=((1, "cat"), (2, "dog"))):
        """`images` get the ids 1, 2, ...; `annotations` holds (image id, category id, bbox, other fields)."""
        document = {
            "images": [{"id": n, "file_name": file, "width": 100, "height": 50} for n, file in enumerate(images, 1)],
            "annotations": [
                {"image_id": image, "category_id": category, "bbox": bbox, **dict(*rest)}
                for image, category, bbox, *rest in annotations
            ],
            "categories": [{"id": id_, "name": label} for id_, label in categories],
        }
        return self.text(name, json.dumps(document, indent=1))

    def voc(self, objects, size=(100, 50)):
        """A VOC dataset of one image; returns its XML file."""
        self.image("JPEGImages/a.jpg")
        return self.xml("Annotations/a.xml", objects, size)

    def yolo(self, rows):
        """A YOLO dataset of one image; returns its label file."""
        self.image("images/train/a.jpg")
        self.text("data.yaml", "train: images/train\nnames: [cat, dog]\n")
        return self.text("labels/train/a.txt", rows)

    def classes(self, *names, under=""):
        for name in names:
            self.image(Path(under, name, "a.jpg"))
        return self.root / under


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("YOLO9000_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path / "pets")


@pytest.fixture
def new_files(tmp_path_factory):
    """For property tests, which need an empty folder for each example."""
    return lambda: Files(tmp_path_factory.mktemp("pets"))
