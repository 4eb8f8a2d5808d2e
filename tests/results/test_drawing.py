import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from yolo9000.results.drawing import colour_of, draw_boxes, place_labels


def boxes_in(width, height):
    corner = st.tuples(st.integers(0, width - 1), st.integers(0, height - 1))
    return st.tuples(corner, corner).map(lambda pair: np.sort(pair, axis=0).ravel().tolist())


@given(st.lists(st.tuples(boxes_in(200, 100), st.tuples(st.integers(1, 200), st.integers(1, 30))), max_size=8))
def test_labels_stay_in_the_picture_and_touch_their_boxes(labelled):
    places = place_labels([box for box, _ in labelled], [size for _, size in labelled], (200, 100))
    for ((x1, y1, x2, y2), (width, height)), (left, top) in zip(labelled, places, strict=True):
        assert max(0, x1 - width) <= left <= min(200 - width, x2 + 1)
        assert max(0, y1 - height) <= top <= min(100 - height, y2 + 1)


def test_labels_of_one_box_keep_off_each_other():
    covered = np.zeros((200, 200), int)
    for left, top in place_labels([[0, 0, 99, 150]] * 6, [(80, 20)] * 6, (200, 200)):
        covered[top : top + 20, left : left + 80] += 1
    assert covered.max() == 1


@given(st.integers(1, 60), st.integers(1, 60), st.lists(st.floats(-99, 99), min_size=4, max_size=4), st.text())
def test_any_box_and_name_can_be_drawn_and_the_original_is_untouched(width, height, box, name):
    pixels = np.zeros((height, width, 3), np.uint8)
    drawn = draw_boxes(pixels, np.array([box]), [name], [name])
    assert drawn.size == (width, height)
    assert np.any(drawn)
    assert not pixels.any()


def test_lines_and_labels_grow_with_the_picture():
    def inked(side):
        box = np.array([[0.2, 0.2, 0.8, 0.8]]) * side
        drawn = np.asarray(draw_boxes(np.zeros((side, side, 3), np.uint8), box, ["dog 0.90"], ["n2"]))
        assert tuple(drawn[side // 2, side // 5]) == colour_of("n2")
        return drawn.any(axis=2).mean()

    assert inked(2000) == pytest.approx(inked(500), rel=0.15)


def test_letters_beyond_ascii_have_their_own_shapes():
    blank, box = np.zeros((60, 60, 3), np.uint8), np.array([[0, 30, 50, 50]])
    assert len({draw_boxes(blank, box, [letter], ["key"]).tobytes() for letter in "šжλğא"}) == 5
