import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from darkloom.training.augmentation import Example, augment, mosaic

SIZE = (128, 96)
SEEDS = st.integers(0, 10**6)
# Hues far enough apart that no colour change turns one into another.
COLOURS = [(0, 160, 0), (160, 0, 0), (0, 160, 160), (160, 0, 160)]
HUES = [60, 120, 30, 150]


def block(class_index, left=0.1, top=0.45, right=0.45, bottom=0.85, side=200):
    """Off centre, so that a forgotten flip or swapped axes cannot pass."""
    pixels = np.full((side, 2 * side, 3), 127, np.uint8)
    rows = slice(round(top * side), round(bottom * side))
    pixels[rows, round(left * 2 * side) : round(right * 2 * side)] = COLOURS[class_index]
    return Example(pixels, np.array([[left, top, right, bottom, class_index]]))


def assert_boxes_hug_their_blocks(pixels, truth):
    assert pixels.shape == (96, 128, 3) and pixels.dtype == np.uint8 and truth.dtype == np.float32
    hue, saturation, _ = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_BGR2HSV).astype(np.int16))
    for x, y, width, height, class_index in truth:
        mask = (abs(hue - HUES[int(class_index)]) < 8) & (saturation > 100)
        left, top, across, down = cv2.boundingRect(mask.astype(np.uint8))
        box = np.array([x - width / 2, y - height / 2, x + width / 2, y + height / 2]) * (SIZE * 2)
        np.testing.assert_allclose(box, [left, top, left + across, top + down], atol=0.9)


@given(SEEDS)
def test_a_box_moves_with_its_object(seed):
    pixels, truth = augment(block(1), SIZE, np.random.default_rng(seed))
    assert len(truth) == 1
    assert_boxes_hug_their_blocks(pixels, truth)


@given(SEEDS)
def test_boxes_move_with_their_objects_in_a_mosaic(seed):
    examples = [block(n, 0.3, 0.35, 0.65, 0.7) for n in range(4)]
    pixels, truth = mosaic(examples, SIZE, np.random.default_rng(seed))
    assert len(truth) > 0
    assert_boxes_hug_their_blocks(pixels, truth)


def test_flips_zooms_and_brightness_cover_the_recipes_ranges():
    example = block(0, 0.25, 0.4, 0.35, 0.6)
    results = [augment(example, SIZE, np.random.default_rng(seed)) for seed in range(300)]
    x, _, width, height, _ = np.concatenate([truth for _, truth in results]).T
    zoom = np.sqrt(width * height / 0.02)
    assert 0.4 < np.mean(x > 0.5) < 0.6
    assert 1 / 1.401 < zoom.min() < 0.75 and 1.35 < zoom.max() < 1.401
    brightest = [int(pixels.max()) for pixels, _ in results]
    assert 106 <= min(brightest) < 115 and 230 < max(brightest) <= 240


def test_boxes_that_are_mostly_cut_off_or_tiny_are_dropped():
    at_edge, speck = block(0, 0, 0.4, 0.1, 0.6), block(0, 0.5, 0.5, 0.505, 0.6)
    draws = [augment(at_edge, SIZE, np.random.default_rng(seed))[1] for seed in range(200)]
    assert 0 < sum(map(len, draws)) < 200
    assert np.concatenate(draws)[:, 2].min() >= 0.25 * 0.1 / 1.4 / 1.08
    assert augment(speck, SIZE, np.random.default_rng(0))[1].shape == (0, 5)
