import itertools

import cv2
import numpy as np
import pytest

from darkloom.datasets.records import Annotation, Picture, Split
from darkloom.inference.tiling import Tiling
from darkloom.training import loader
from darkloom.training.augmentation import Augmenter
from darkloom.training.image_cache import ImageCache
from darkloom.training.recipe_options import Augmentation
from darkloom.training.renderer import BatchRenderer
from darkloom.vision.boxes import Box

SIZE = (128, 96)
POSES = list(itertools.product([False, True], repeat=2))
# Hues far enough apart that no colour change turns one into another.
COLOURS = [(0, 160, 0), (160, 0, 0), (0, 160, 160), (160, 0, 160)]
HUES = [60, 120, 30, 150]


@pytest.fixture
def block(tmp_path):
    numbers = itertools.count()

    def draw(class_index, *places, side=200):
        """Off centre, so that a forgotten flip or swapped axes cannot pass."""
        pixels, labels = np.full((side, 2 * side, 3), 127, np.uint8), []
        for place in places or [(0.1, 0.45, 0.45, 0.85)]:
            left, top, right, bottom = (np.array(place) * side * (2, 1, 2, 1)).round().tolist()
            pixels[int(top) : int(bottom), int(left) : int(right)] = COLOURS[class_index]
            labels.append(Annotation(Box(left, top, right, bottom), class_index))
        cv2.imwrite(file := str(tmp_path / f"{next(numbers)}.png"), pixels)
        return Picture(file, 2 * side, side, Split.TRAIN, annotations=tuple(labels))

    return draw


def loader_of(pictures, tiling=None, size=SIZE, **augmentation):
    renderer = BatchRenderer(ImageCache(pictures, size, pytest.fail, tiling), size, 3)
    renderer.lead = 0
    return loader.Loader(
        renderer, Augmenter(size, Augmentation(**{"mosaic": False} | augmentation)), 0
    )


def augmented(pictures, count, **options):
    with loader_of(pictures, **options) as made:
        return made.batch(0, count, 0)


def assert_boxes_hug_their_blocks(pixels, truth):
    assert pixels.shape == (96, 128, 3) and pixels.dtype == np.uint8 and truth.dtype == np.float32
    hue = cv2.cvtColor(pixels, cv2.COLOR_BGR2HSV)[..., 0].astype(np.int16)
    for x, y, width, height, class_index in truth:
        strength = np.ptp(pixels, axis=2) * (abs(hue - HUES[int(class_index)]) < 8)
        mask = strength > strength.max() / 2  # A blurred edge lies where it is half as strong.
        left, top, across, down = cv2.boundingRect(mask.astype(np.uint8))
        box = np.array([x - width / 2, y - height / 2, x + width / 2, y + height / 2]) * (SIZE * 2)
        np.testing.assert_allclose(box, [left, top, left + across, top + down], atol=0.75)


@pytest.mark.parametrize("options", [{}, {"turn": True, "mosaic": True}, {"tiling": Tiling(2)}])
def test_classes_swap_in_just_the_pictures_that_are_mirrored(block, options):
    images = ImageCache([block(0)], SIZE, pytest.fail, options.get("tiling"))
    augmentation = Augmentation(
        flipped_classes=(1, 0), rot90="turn" in options, mosaic="mosaic" in options
    )
    with loader.Loader(BatchRenderer(images, SIZE, 3), Augmenter(SIZE, augmentation), 0) as made:
        transforms, truths = made.plan(0, 60, augmentation.mosaic)
    is_mirrored, seen = np.linalg.det(transforms.warps[:, :, :2]) < 0, set()
    for canvas, (left, top, right, bottom), mirrored in zip(
        transforms.canvases, transforms.areas / (SIZE * 2), is_mirrored, strict=True
    ):
        seen |= {
            (mirrored, it)
            for x, y, _, _, it in truths[canvas]
            if left < x < right and top < y < bottom
        }
    assert seen == {(False, 0), (True, 1)}


def test_sizes_and_colours_can_be_left_as_they_are(block):
    picture = block(0, (0.375, 0.375, 0.625, 0.625))
    for pixels, truth in zip(*augmented([picture], 10, zoom=False, recolour=False), strict=True):
        np.testing.assert_allclose(truth[0, 2:4], 0.25, atol=1e-6)
        assert tuple(pixels[48, 64]) == COLOURS[0]


@pytest.mark.parametrize(("mirror", "turn"), POSES)
def test_a_box_moves_with_its_object(block, mirror, turn):
    for pixels, truth in zip(*augmented([block(1)], 40, flip=mirror, rot90=turn), strict=True):
        assert len(truth) == 1 or turn
        assert_boxes_hug_their_blocks(pixels, truth)


@pytest.mark.parametrize(("mirror", "turn"), POSES)
def test_boxes_move_with_their_objects_in_a_mosaic(block, mirror, turn):
    pictures = [block(n, (0.3, 0.35, 0.65, 0.7)) for n in range(4)]
    with loader_of(pictures, flip=mirror, rot90=turn, mosaic=True, mosaic_share=1) as made:
        sources = made.plan(0, 200, mosaics=True)[0].views[:, 0].reshape(-1, 4)
        pixels, truth = made.batch(0, 200, 0)
    (different,) = np.nonzero([len(set(it)) == 4 for it in sources])
    assert sum(len(truth[it]) for it in different) > 2 * len(different) > 20
    for canvas in different:
        assert_boxes_hug_their_blocks(pixels[canvas], truth[canvas])


def test_most_tiles_are_on_an_object_and_some_views_are_whole(block):
    picture = block(2, (0.7, 0.2, 0.73, 0.28), side=300)
    pixels, truth = augmented([picture], 200, tiling=Tiling(4), rot90=True)
    for canvas in zip(pixels, truth, strict=True):
        assert_boxes_hug_their_blocks(*canvas)
    sizes = np.concatenate(truth)[:, 2:4].prod(axis=1) / (0.03 * 0.08)
    assert 0.08 < np.sum(sizes < 2) / 200 < 0.2
    assert 0.45 < np.sum(sizes > 2) / 200 < 0.7  # A tenth, if tiles lay anywhere.


def test_shrinking_skips_no_pixels(tmp_path):
    """Stripes one pixel wide become an even grey. Samples of them would be black or white."""
    stripes = np.zeros((224, 224, 3), np.uint8)
    stripes[::2] = 160
    cv2.imwrite(file := str(tmp_path / "stripes.png"), stripes)
    picture = Picture(file, 224, 224, Split.TRAIN)
    with loader_of([picture], Tiling(2), (128, 32), mosaic=True, mosaic_share=1) as made:
        transforms, _ = made.plan(0, 20, mosaics=True)
        pixels = made.batch(0, 20, 0).pictures
    assert np.abs(transforms.warps[:, :, :2]).max() <= 2 < transforms.blocks.max()
    for tile in np.flatnonzero(transforms.views[:, 0] == 0):
        left, top, right, bottom = transforms.areas[tile]
        middle = pixels[transforms.canvases[tile], (top + bottom) // 2, (left + right) // 2]
        np.testing.assert_allclose(middle, transforms.colours[tile] @ [80, 80, 80], atol=1)


def test_flips_zooms_and_brightness_cover_the_recipes_ranges(block):
    pixels, truth = augmented([block(0, (0.25, 0.4, 0.35, 0.6))], 300)
    x, _, width, height, _ = np.concatenate(truth).T
    zoom = np.sqrt(width * height / 0.02)
    assert 0.4 < np.mean(x > 0.5) < 0.6
    assert 1 / 1.401 < zoom.min() < 0.75 and 1.35 < zoom.max() < 1.401
    greys = pixels[:, 0, 0, 0]
    assert 127 / 1.5 - 1 <= min(greys) < 90 and 182 < max(greys) <= 127 * 1.5 + 1


def test_boxes_that_are_mostly_cut_off_or_tiny_are_dropped(block):
    at_edge, speck = block(0, (0, 0.4, 0.1, 0.6)), block(0, (0.5, 0.5, 0.505, 0.6))
    draws = augmented([at_edge], 200).truth
    assert 0 < sum(map(len, draws)) < 200
    assert np.concatenate(draws)[:, 2].min() >= 0.25 * 0.1 / 1.4 / 1.08
    assert {it.shape for it in augmented([speck], 20).truth} == {(0, 5)}


@pytest.mark.parametrize(
    ("mirror", "turn", "poses"),
    [(False, False, 1), (True, False, 2), (False, True, 4), (True, True, 8)],
)
def test_pictures_take_only_the_poses_that_are_allowed(block, mirror, turn, poses):
    """Three marks tell all eight apart: one at a corner, one to its right and one below it."""
    marks = [(0.4, 0.4), (0.6, 0.4), (0.4, 0.6)]
    picture = block(0, *((x - 0.04, y - 0.04, x + 0.04, y + 0.04) for x, y in marks))
    centres = [it[:, :2] for it in augmented([picture], 80, flip=mirror, rot90=turn).truth]
    seen = {tuple(np.sign((it[1:] - it[0]).round(3)).ravel()) for it in centres}
    assert len(seen) == poses and (1, 0, 0, 1) in seen
    is_mirrored = {a * d - b * c < 0 for a, b, c, d in seen}
    assert is_mirrored == {False, mirror}


@pytest.mark.parametrize("colour_matters", [True, False])
def test_green_stays_green_only_if_colour_matters(block, colour_matters):
    pixels, _ = augmented([block(0, (0, 0, 1, 1))], 40, colour_matters=colour_matters)
    assert set(pixels[:, 48, 64].argmax(axis=1)) == ({1} if colour_matters else {0, 1, 2})
