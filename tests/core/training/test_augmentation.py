import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from darkloom.training.augmentation import Augmenter, Example
from darkloom.training.recipe_options import Variety

SIZE = (128, 96)
USUAL = Augmenter(SIZE, Variety())
VARIETIES = st.builds(Variety, mirror=st.booleans(), turn=st.booleans())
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
    pixels, truth = USUAL.single(block(1), np.random.default_rng(seed))
    assert len(truth) == 1
    assert_boxes_hug_their_blocks(pixels, truth)


@given(SEEDS, VARIETIES)
def test_boxes_move_with_their_objects_in_a_mosaic(seed, variety):
    examples = [block(n, 0.3, 0.35, 0.65, 0.7) for n in range(4)]
    pixels, truth = Augmenter(SIZE, variety).mosaic(examples, np.random.default_rng(seed))
    assert len(truth) > 0
    assert_boxes_hug_their_blocks(pixels, truth)


def test_flips_zooms_and_brightness_cover_the_recipes_ranges():
    example = block(0, 0.25, 0.4, 0.35, 0.6)
    results = [USUAL.single(example, np.random.default_rng(seed)) for seed in range(300)]
    x, _, width, height, _ = np.concatenate([truth for _, truth in results]).T
    zoom = np.sqrt(width * height / 0.02)
    assert 0.4 < np.mean(x > 0.5) < 0.6
    assert 1 / 1.401 < zoom.min() < 0.75 and 1.35 < zoom.max() < 1.401
    greys = [int(pixels[0, 0, 0]) for pixels, _ in results]
    assert 127 / 1.5 - 1 <= min(greys) < 90 and 182 < max(greys) <= 127 * 1.5 + 1


def test_boxes_that_are_mostly_cut_off_or_tiny_are_dropped():
    at_edge, speck = block(0, 0, 0.4, 0.1, 0.6), block(0, 0.5, 0.5, 0.505, 0.6)
    draws = [USUAL.single(at_edge, np.random.default_rng(seed))[1] for seed in range(200)]
    assert 0 < sum(map(len, draws)) < 200
    assert np.concatenate(draws)[:, 2].min() >= 0.25 * 0.1 / 1.4 / 1.08
    assert USUAL.single(speck, np.random.default_rng(0))[1].shape == (0, 5)


@pytest.mark.parametrize(
    ("mirror", "turn", "poses"),
    [(False, False, 1), (True, False, 2), (False, True, 4), (True, True, 8)],
)
def test_pictures_take_only_the_poses_that_are_allowed(mirror, turn, poses):
    """Three marks tell all eight apart: one at a corner, one to its right and one below it."""
    marks = [(0.4, 0.4), (0.6, 0.4), (0.4, 0.6)]
    objects = np.array([[x - 0.04, y - 0.04, x + 0.04, y + 0.04, 0] for x, y in marks])
    example = Example(block(0).pixels, objects)
    augmenter, seen = Augmenter(SIZE, Variety(mirror=mirror, turn=turn)), set()
    for seed in range(80):
        centres = augmenter.single(example, np.random.default_rng(seed))[1][:, :2]
        seen.add(tuple(np.sign((centres[1:] - centres[0]).round(3)).ravel()))
    assert len(seen) == poses and (1, 0, 0, 1) in seen
    is_mirrored = {a * d - b * c < 0 for a, b, c, d in seen}
    assert is_mirrored == {False, mirror}


@pytest.mark.parametrize("colour_matters", [True, False])
def test_green_stays_green_only_if_colour_matters(colour_matters):
    augmenter = Augmenter(SIZE, Variety(colour_matters=colour_matters))
    example = block(0, 0, 0, 1, 1)
    middles = [augmenter.single(example, np.random.default_rng(n))[0][48, 64] for n in range(40)]
    assert {int(it.argmax()) for it in middles} == ({1} if colour_matters else {0, 1, 2})
