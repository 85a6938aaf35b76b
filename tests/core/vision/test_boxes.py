import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from darkloom.vision.boxes import Box, pair_equal, pairwise_iou

boxes = st.builds(Box.between, *[st.integers(0, 12)] * 4)


def mask(box):
    pixels = np.zeros((12, 12), bool)
    pixels[box.top : box.bottom, box.left : box.right] = True
    return pixels


@given(st.lists(boxes, max_size=4), st.lists(boxes, max_size=4))
def test_iou_equals_counting_pixels(first, second):
    expected = [
        [(mask(a) & mask(b)).sum() / max((mask(a) | mask(b)).sum(), 1) for b in second]
        for a in first
    ]
    result = pairwise_iou(first, second)
    assert result.shape == (len(first), len(second))
    np.testing.assert_allclose(result, np.reshape(expected, result.shape))


def test_a_drag_in_any_direction_makes_the_same_box():
    assert Box.between(9, 2, 1, 8) == Box.between(1, 8, 9, 2) == Box(1, 2, 9, 8)


def test_clipping_keeps_the_part_inside():
    assert Box(-5, 10, 700, 500).clipped(640, 480) == Box(0, 10, 640, 480)
    assert Box(650, 10, 700, 20).clipped(640, 480).is_empty


def test_reversed_and_undefined_boxes_are_empty():
    assert Box(5, 5, 1, 1).area == 0
    assert Box(0, 0, float("nan"), 1).is_empty


def test_equal_boxes_are_paired_once_each_also_across_the_cells_of_the_grid():
    others = [Box(3.9, 3.9, 20, 20), Box(3.9, 3.9, 20, 20), Box(3.9, 3.9, 30, 30)]
    boxes = [Box(4.1, 2, 30, 31), Box(4, 4, 20, 22.1), *[Box(5.8, 4.1, 20, 20)] * 3]
    assert pair_equal(boxes, others, 2) == {0: 2, 2: 0, 3: 1}
