import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from yolo9000.training.augment import ZOOM_BOXED, ZOOM_TILE, augment


def white_box_on_black(rng):
    width, height = rng.integers(60, 300, 2)
    x1, y1 = rng.integers(0, (width // 2, height // 2))
    x2, y2 = rng.integers((x1 + 20, y1 + 20), (width, height))
    image = np.zeros((height, width, 3), np.uint8)
    image[y1:y2, x1:x2] = 255
    return image, np.array([[x1, y1, x2, y2]], np.float32)


@given(st.integers(0, 10**6), st.sampled_from([(1, ZOOM_BOXED), (4, ZOOM_TILE)]))
def test_boxes_follow_their_pixels(seed, kind):
    rng, (count, zoom) = np.random.default_rng(seed), kind
    placed = augment([white_box_on_black(rng) for _ in range(count)], 128, zoom, True, rng)
    white = placed.pixels.min(2) > 160  # brighter than the canvas, at the lowest exposure too
    covered = np.zeros_like(white)
    for x1, y1, x2, y2 in placed.boxes[placed.present].round().astype(int):
        assert white[y1 + 2 : max(0, y2 - 2), x1 + 2 : max(0, x2 - 2)].all()
        covered[max(0, y1 - 2) : y2 + 2, max(0, x1 - 2) : x2 + 2] = True
    assert not (white & ~covered).any()


def test_no_flip_never_mirrors():
    image = np.zeros((100, 100, 3), np.uint8)
    boxes = np.array([[30, 40, 40, 60], [60, 40, 70, 60]], np.float32)

    def mirrored(flip):
        draws = (augment([(image, boxes)], 96, (1, 1), flip, np.random.default_rng(seed)) for seed in range(40))
        return sum(placed.boxes[0, 0] > placed.boxes[1, 0] for placed in draws)

    assert mirrored(False) == 0
    assert 10 < mirrored(True) < 30


def test_a_box_that_vanishes_is_no_target():
    speck = np.array([[1000, 1000, 1004, 1004]], np.float32)
    placed = augment([(np.zeros((2000, 2000, 3), np.uint8), speck)], 64, (1, 1), False, np.random.default_rng(0))
    assert placed.cut.all()
