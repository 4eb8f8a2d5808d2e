import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from yolo9000.data import open_dataset
from yolo9000.errors import InputError

NAMES = ("ant", "bee", "cat", "dog")


@given(st.lists(st.lists(st.integers(0, 3), max_size=4), min_size=1, max_size=5), st.data())
def test_views_agree_with_plain_lists(new_files, images, data):
    files = new_files()
    for number in range(len(images)):
        files.image(f"{number}.jpg")
    annotations = [(n, label, [0, 0, k + 1, 5]) for n, labels in enumerate(images, 1) for k, label in enumerate(labels)]
    view = open_dataset(
        files.coco("a.json", [f"{n}.jpg" for n in range(len(images))], annotations, enumerate(NAMES)), "val"
    )
    expected = [[(NAMES[label], k + 1) for k, label in enumerate(labels)] for labels in images]
    for _ in range(2):
        rows = data.draw(st.lists(st.sampled_from(range(len(expected))), max_size=6)) if expected else []
        hidden = data.draw(st.sets(st.sampled_from(view.classes), max_size=2))
        expected = [[box for box in expected[row] if box[0] not in hidden] for row in rows]
        view = view.subset(rows).without_boxes_of(map(view.classes.index, hidden))
        assert not hidden & set(view.classes)
    view = pickle.loads(pickle.dumps(view))

    assert [
        [(view.classes[label], box[2]) for label, box in zip(s.labels, s.boxes, strict=True)] for s in view
    ] == expected
    boxes = [box for image in expected for box in image]
    assert view.counts().tolist() == [sum(name == each for each, _ in boxes) for name in view.classes]
    assert view.class_ids == tuple(map(NAMES.index, view.classes))
    assert view.backgrounds() == expected.count([])
    np.testing.assert_allclose(view.box_sizes(), np.reshape([(w / 100, 0.05) for _, w in boxes], (-1, 2)), rtol=1e-6)


def test_positions_and_hidden_labels_of_class_folders(files):
    dataset = open_dataset(files.classes("cat", "dog"), "train").without_boxes_of([0])
    assert (dataset[0].label, dataset[-1].label, dataset.counts().tolist()) == (-1, 0, [1])
    assert dataset.box_sizes().shape == (0, 2)
    with pytest.raises(IndexError):
        dataset[2]


def test_boxes_follow_an_image_that_was_resized(files):
    files.voc([("dog", 21, 21, 120, 80)], size=(200, 100))
    image, boxes = open_dataset(files.root, "train")[0].load()
    assert (image.shape, boxes.dtype, boxes.tolist()) == ((50, 100, 3), np.float32, [[10, 10, 60, 40]])


def test_boxes_are_not_stretched_over_an_image_that_was_turned(files):
    files.voc([("dog", 11, 6, 40, 20)], size=(50, 100))
    with pytest.raises(InputError, match="is 100 x 50 pixels, but was annotated as 50 x 100"):
        open_dataset(files.root, "train")[0].load()


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_drawn_on_stored_pixels_turn_with_the_image(files, orientation):
    files.voc([("dog", 11, 6, 40, 20)])
    stored, exif = Image.new("RGB", (100, 50)), Image.Exif()
    stored.paste("white", (10, 5, 40, 20))
    exif[ExifTags.Base.Orientation] = orientation
    stored.save(files.root / "JPEGImages/a.jpg", exif=exif, quality=95)
    image, boxes = open_dataset(files.root, "train")[0].load()
    upright = Image.fromarray(image[..., 0] > 128).getbbox()
    np.testing.assert_allclose(boxes, [upright], atol=1e-4)

    x1, y1, x2, y2 = upright
    files.xml("Annotations/a.xml", [("dog", x1 + 1, y1 + 1, x2, y2)], size=(50, 100))
    assert open_dataset(files.root, "train")[0].load()[1].tolist() == [list(upright)]
